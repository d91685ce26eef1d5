//! Several ensembles, namespaces and installations.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn two_ensembles_on_one_server_keep_their_sessions_and_admit_only_their_namespaces() {
    scenario("ensembles", async |w| {
        let ours = ensemble(json!({"namespace": "/{namespace}/ours/", "allowedNamespaces": [w.namespace]}));
        let theirs = ensemble(json!({"allowedNamespaces": ["billing"]}));
        let operator = w
            .operator_with(json!({"ensembles": {"default": ensemble(json!({})), "ours": ours, "theirs": theirs}}))
            .await;
        w.elect(json!({"ensemble": "ours"}), 1).await;
        w.znodes("/ours/web").await.await_ids(&["web-0"]).await;

        w.apply(&election("intruder", json!({"ensemble": "theirs"}))).await;
        let message = w.await_condition("intruder", "Stalled", "True", "ForbiddenEnsemble").await;
        let start = format!("the ensemble's allowedNamespaces do not include {}. Add", w.namespace);
        assert!(message.starts_with(&start), "{message}");
        let znodes = w.znodes("/intruder").await;
        assert_eq!(znodes.client.check_stat(&znodes.path).await, Ok(None));
        w.assert_throughout(ROUND_TRIP_PERIOD + MARGIN, async || {
            assert!(!operator.log().contains("marker was deleted"), "{}", operator.log());
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn two_namespace_only_installs_share_a_secured_ensemble_and_adding_another_moves_no_leader() {
    scenario("tenant-a", async |a| {
        let pki = a.pki().await;
        let (zookeeper, secure) = a.secure_zookeeper(&pki, "need").await;
        let install = async |w: &World, more: Value| {
            let values = json!({
                "crds": {"enabled": false}, "replicaCount": 1, "watchNamespaces": [w.namespace], "logFormat": "json",
                "zookeeper": {
                    "connectString": secure, "namespace": "{namespace}", "acl": "CreatorWorldReadable",
                    "tls": {"caSecret": "ca", "clientSecret": "client"}, "auth": {"scheme": "Digest", "secret": "login"},
                },
            });
            let file = w.folder.join("values.json");
            std::fs::write(&file, with(values, more).to_string()).unwrap();
            w.install_chart(&["--values", file.to_str().unwrap()]).await;
        };
        let move_in = async |w: &World| {
            w.ready_pods(2).await;
            w.kubectl(&["create", "secret", "generic", "ca", "--from-file", &pki.path("ca.crt")]).await;
            w.kubectl(&["create", "secret", "tls", "client", "--cert", &pki.path("client.crt"), "--key", &pki.path("client.key")]).await;
            w.kubectl(&["create", "secret", "generic", "login", "--from-literal=username=a", "--from-literal=password=b"]).await;
            install(w, json!({})).await;
            assert!(!w.helm(&["get", "manifest", "zoocrat"]).await.contains("ClusterRole"));
            w.apply(&election("web", json!({}))).await;
            w.await_leader("web", "web-0").await
        };

        a.beside("tenant-b", async |b| {
            let (of_a, of_b) = tokio::join!(move_in(a), move_in(b));
            let account = format!("--as=system:serviceaccount:{}:zoocrat", a.namespace);
            assert!(a.try_kubectl(&["get", "pods", &account], "").await.is_ok());
            assert!(b.try_kubectl(&["get", "pods", &account], "").await.unwrap_err().contains("Forbidden"));
            let (znodes_a, znodes_b) = (a.znodes_on(&zookeeper.address, "/web").await, b.znodes_on(&zookeeper.address, "/web").await);
            let (seats_a, seats_b) = (znodes_a.await_ids(&["web-0", "web-1"]).await, znodes_b.await_ids(&["web-0", "web-1"]).await);

            install(a, json!({"ensembles": {"extra": {"connectString": SHARED_ZOOKEEPER, "namespace": "{namespace}"}}})).await;
            znodes_a.await_adoption(&seats_a).await;
            a.apply(&election("extra", json!({"ensemble": "extra"}))).await;
            a.await_leader("extra", "web-0").await;
            assert_eq!((a.await_leader("web", "web-0").await, b.await_leader("web", "web-0").await), (of_a, of_b));
            assert_eq!(znodes_b.seats().await, seats_b);
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn the_operator_and_the_agent_watch_two_hundred_namespaces() {
    scenario("zz-many", async |w| {
        // A namespace need not exist to be watched. This test's own namespace is the last in order.
        let others = Vec::from_iter((1..200).map(|number| format!("--watch-namespace=absent-{number}")));
        let flags = Vec::from_iter(others.iter().map(String::as_str));
        let _operator = w.spawn_operator(json!({"ensembles": {"default": ensemble(json!({}))}}), &flags);
        let _agent = w.agent_with(Placement::default(), &flags).await;
        let first = w.elect_redis(&["node-a"; 2], json!({"staleConnections": "Reset"})).await;
        let kept = KeptConnection::open(&w.redis_address("web-leader").await, &first.pod).await;
        w.hand_over(&first, "web-1").await;
        kept.await_reset().await;
    })
    .await;
}
