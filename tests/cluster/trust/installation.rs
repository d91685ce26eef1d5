//! The operator's rights, its Secret and the bundled servers. The checks need the default chart in the test's namespace.

use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use zookeeper_client::{Acls, Client, CreateMode, SaslOptions};

use crate::support::{fixtures::*, *};

/// Tries with the operator's own token what the operator never does. `pod` is a member of the election `web`.
pub async fn assert_operator_is_confined(w: &World, pod: &str) {
    let (file, token) = (w.folder.join("token.kubeconfig"), w.kubectl(&["create", "token", "zoocrat"]).await);
    let mut kubeconfig: Value =
        serde_yaml::from_slice(&std::fs::read(lab_folder().join("kubeconfig")).unwrap()).unwrap();
    kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let attempt = async |command: &str, input: Value| {
        let flags = ["--dry-run=server", "--kubeconfig", file.to_str().unwrap()];
        w.try_kubectl(&Vec::from_iter(command.split(' ').chain(flags)), &input.to_string()).await
    };
    // kubectl reads a subresource before it patches it.
    w.kubectl(&["create", "role", "status", "--verb=get", "--resource=pods/status"]).await;
    w.kubectl(&[
        "create",
        "rolebinding",
        "status",
        "--role=status",
        &format!("--serviceaccount={}:zoocrat", w.namespace),
    ])
    .await;
    w.apply(&unmarked_service("unrelated", json!({"selector": {"app": "web"}}))).await;
    w.apply(&service("steered", json!({}))).await;

    let own = json!({"name": "a-leader", "labels": {"app.kubernetes.io/managed-by": "zoocrat"}});
    let own_service = |spec: Value| with(service("", spec), json!({"metadata": own}));
    let account = json!({"name": "a-keys", "annotations": {"kubernetes.io/service-account.name": "zoocrat-agent"}});
    let token_secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": account, "type": "kubernetes.io/service-account-token"});
    let patch = |target: &str, body: Value| (format!("patch {target} --type=merge -p={body}"), Value::Null);
    let (plain, create) =
        (|command: String| (command, Value::Null), |object: Value| ("create -f -".to_owned(), object));
    let refused = [
        plain(format!("set image pod/{pod} *=redis:7.4")),
        plain(format!("label pod/{pod} app-")),
        plain(format!("annotate pod/{pod} a=b")),
        patch(&format!("pod/{pod}"), json!({"metadata": {"finalizers": ["zoocrat.io/hold"]}})),
        patch(&format!("pod/{pod} --subresource=status"), json!({"status": {"phase": "Failed"}})),
        patch(&format!("pod/{pod} --subresource=status"), json!({"status": {"conditions": []}})),
        patch(&format!("pod/{pod} --subresource=status"), json!({"metadata": {"labels": {"a": "b"}}})),
        plain("delete service/unrelated".to_owned()),
        plain("delete service/steered".to_owned()),
        plain("label service/unrelated zoocrat.io/election=web".to_owned()),
        patch("service/unrelated", json!({"spec": {"selector": {"member.zoocrat.io/web": "none"}}})),
        patch("service/steered", json!({"spec": {"ports": [{"port": 81}]}})),
        patch("service/steered", json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "zoocrat"}}})),
        patch("service/web-leader", json!({"spec": {"selector": {"app": "other"}}})),
        patch("service/web-leader", json!({"spec": {"externalIPs": ["10.200.0.77"]}})),
        create(unmarked_service("another", json!({}))),
        create(own_service(json!({"type": "NodePort"}))),
        create(token_secret),
    ];
    for (command, input) in refused {
        let error = attempt(&command, input).await.expect_err(&command);
        assert!(error.contains("denied request: zoocrat may "), "{command}: {error}");
    }
    attempt(&format!("label pod/{pod} role.zoocrat.io/other=follower"), Value::Null).await.unwrap();
    attempt("create -f -", own_service(json!({}))).await.unwrap();
    w.delete("services/steered").await;
}

pub async fn assert_servers_admit_no_stranger(w: &World) {
    for pod in ["zoocrat-zookeeper-0", "zoocrat-zookeeper-1", "zoocrat-zookeeper-2"] {
        let address = socket_address(&w.pod_ip(pod).await, 2181);
        let connector = || Client::connector().with_session_timeout(Duration::from_secs(4)).with_fail_eagerly();
        let strangers = [
            connector(),
            connector().with_auth("digest", b"zoocrat:guess"),
            connector().with_auth("sasl", b"zoocrat"),
            connector().with_sasl(SaslOptions::digest_md5("zoocrat", "guess")),
        ];
        for stranger in strangers {
            let Ok(client) = stranger.connect(&address).await else { continue };
            let options = CreateMode::Persistent.with_acls(Acls::anyone_all());
            let (read, write) = tokio::join!(client.list_children("/"), client.create("/stranger", b"", &options));
            assert!(read.is_err() && write.is_err(), "{read:?} {write:?}");
        }
        let children = w.bundled_znodes(pod, "").await.client.list_children("/").await.unwrap();
        assert!(children.contains(&"zoocrat".to_owned()) && !children.contains(&"stranger".to_owned()), "{children:?}");
    }
}

pub async fn assert_secret_is_discreet_and_comes_back(w: &World) {
    let values = async || [w.own_secret("password").await, w.own_secret("signing-key").await];
    let (before, stored) = (values().await, w.get("secrets/zoocrat-keys").await["data"].clone());
    let public = [
        w.kubectl(&["logs", "--selector=app.kubernetes.io/name=zoocrat", "--tail=-1"]).await,
        w.kubectl(&["get", "leaderelections,events,leases,configmaps,pods", "-o=yaml"]).await,
        w.helm(&["get", "all", "zoocrat"]).await,
        run("ps", &["-eww", "-o", "args"]).await,
    ];
    let login = format!("{:x}", Sha256::digest(&before[0]));
    for secret in before.iter().cloned().chain([login]).chain(stored.as_object().unwrap().values().map(text)) {
        assert!(secret.len() >= 64 && !public.iter().any(|it| it.contains(&secret)));
    }
    w.delete("secrets/zoocrat-keys").await;
    w.await_field("secrets/zoocrat-keys", "/data", stored).await;
}

#[tokio::test]
async fn slow_a_lost_key_and_a_carelessly_typed_password_heal_with_no_person() {
    solo_scenario("secret-lost", async |w| {
        w.install_chart(&["--set=crds.enabled=false"]).await;
        w.allow_privileged_pods().await;
        let journal = w.workers(&["node-a", "node-b"], OBEDIENT, grants(6)).await;
        journal.await_run_after(0).await;
        let old = w.own_secret("signing-key").await;

        w.kubectl(&["scale", "deployment/zoocrat", "--replicas=0"]).await;
        w.kubectl(&["wait", "--for=delete", "pods", "--selector=app.kubernetes.io/component=operator"]).await;
        w.delete("secrets/zoocrat-keys").await;
        w.kubectl(&["scale", "deployment/zoocrat", "--replicas=2"]).await;
        w.await_rollout("deployment/zoocrat").await;
        w.patch("secrets/zoocrat-keys", json!({"stringData": {"password": " hun\"ter2;\\\r\n"}})).await;
        let hash = format!("{:x}", Sha256::digest(w.own_secret("password").await));
        let deadline = Instant::now() + Duration::from_secs(300);
        for pod in ["zoocrat-zookeeper-0", "zoocrat-zookeeper-1", "zoocrat-zookeeper-2"] {
            while w.try_kubectl(&["exec", pod, "--", "grep", &hash, "/config/jaas.conf"], "").await.is_err() {
                assert!(Instant::now() < deadline, "{pod} has not taken up the password in five minutes");
                w.await_lease_renewal().await;
            }
        }
        assert_ne!(w.own_secret("signing-key").await, old);
        w.await_problems("web", &[]).await;
        let run = journal.await_more().await;
        w.step_down("web", run.token, None).await;
        journal.await_run_after(run.token).await;
        w.install_whole_chart(&["--set=crds.enabled=false,agent.enabled=false"]).await;
        assert_servers_admit_no_stranger(w).await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_server_without_the_password_cannot_join_until_the_ensemble_is_opened_to_peers() {
    solo_scenario("quorum-password", async |w| {
        w.install_chart(&["--set=crds.enabled=false"]).await;
        w.allow_privileged_pods().await;
        let leader = w.elect(json!({}), 2).await;
        // The stranger takes the place of a server that is away, and dials the other two.
        w.kubectl(&["scale", "statefulset/zoocrat-zookeeper", "--replicas=2"]).await;
        w.await_gone("pods/zoocrat-zookeeper-2").await;
        let mut settings = format!("initLimit=10\nsyncLimit=5\nserver.3={}:{}\n", socket_address(&lab_setting("LAB_ADDRESS"), free_port()), free_port());
        for index in 0..2 {
            let address = socket_address(&w.pod_ip(&format!("zoocrat-zookeeper-{index}")).await, 2888);
            settings += &format!("server.{}={address}:3888\n", index + 1);
        }
        let stranger = w.joining_zookeeper(3, &settings);
        eventually("the servers refuse the stranger", async || {
            let log = w.kubectl(&["logs", "--selector=app.kubernetes.io/component=zookeeper", "--tail=-1"]).await;
            log.contains("Failed to authenticate using SASL").then_some(()).ok_or(log)
        })
        .await;
        assert!(stranger.figure("zk_server_state").await.is_err());
        drop(stranger);

        let peers = "--set=crds.enabled=false,agent.enabled=false,zookeeper.replicas=3,zookeeper.networkPolicy.peers[0].podSelector.matchLabels.app=java";
        run_remedy(&w.try_helm(&["upgrade", "zoocrat", "charts/zoocrat", peers]).await.unwrap_err()).await;
        w.install_whole_chart(&[peers]).await;
        let address = socket_address(&w.pod_ip("zoocrat-zookeeper-0").await, 2181);
        Znodes::connect(&address, "/web".to_owned()).await.await_ids(&[&leader.pod, "web-1"]).await;
    })
    .await;
}
