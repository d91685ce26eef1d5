//! Applications that run their own election.

use tokio::process::Command;
use zookeeper_client::{Acls, CreateMode};

use crate::support::{fixtures::*, *};

pub fn observed(spec: Value) -> Value {
    election("web", with(json!({"mode": "Observe"}), spec))
}

struct Application {
    example: &'static str,
    election: &'static str,
    labels: Value,
    port: u16,
    recipe: &'static str,
    path: &'static str,
    /// The participant id, which the shell in the pod expands.
    id: &'static str,
}

/// Runs real Curator in two pods, with the application's path and form of id, under its example manifest.
async fn traffic_follows_curator_in_pods(w: &World, app: Application) {
    let Application { example, election, labels, port, recipe, path, id } = app;
    let _operator = w.operator().await;
    w.kubectl(&["apply", "-f", &format!("manifests/examples/observe-{example}.yaml")]).await;
    w.await_condition(election, "LeaderElected", "False", "NoContenders").await;

    // The lab's ZooKeeper image has a Java runtime.
    let classpath = contender_classpath().await;
    let java = format!(
        "java {} -Dsession=15000 -cp {classpath} Contender {SHARED_ZOOKEEPER} $NS {recipe} '{path}' \"{id}\"",
        JAVA_FLAGS.join(" ")
    );
    let script = format!(
        "trap 'exit 0' TERM; (echo join; sleep 9999) | {java} & hostname >/tmp/index.html; httpd -f -p {port} -h /tmp & wait $!"
    );
    let folders = ["/usr/share/java", classpath.split(':').next().unwrap()].into_iter().zip(["jars", "classes"]);
    let mut template = with(template(0), json!({"metadata": {"labels": labels}}));
    template["spec"]["volumes"] =
        folders.clone().map(|(path, name)| json!({"name": name, "hostPath": {"path": path}})).collect();
    template["spec"]["containers"] = json!([{
        "name": "app", "image": "zookeeper:3.9.4", "command": ["sh", "-c", script],
        "env": [{"name": "NS", "value": w.namespace}, {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "volumeMounts": folders.map(|(path, name)| json!({"name": name, "mountPath": path, "readOnly": true})).collect::<Value>(),
    }]);
    let set = with(
        workload("StatefulSet", 2, template),
        json!({"spec": {"serviceName": "web", "selector": {"matchLabels": labels}}}),
    );
    w.apply(&set).await;

    let service = text(&w.get(&format!("services/{election}-leader")).await["spec"]["clusterIP"]);
    let await_winner = async |after: i64| {
        eventually("traffic reaches the pod where Curator says that it leads", async || {
            let leader = w.labelled_leader(election).await?;
            want!(leader.token > after, true);
            want!(http_get(&format!("{service}:{port}"), "/").await?, leader.pod);
            let log = w.try_kubectl(&["logs", &leader.pod], "").await?;
            want!(log.lines().last(), Some("isLeader"));
            want!(w.list("pods", &format!("role.zoocrat.io/{election}=follower")).await.len(), 1);
            Ok(leader)
        })
        .await
    };
    let first = await_winner(0).await;
    let znodes = w.znodes(path).await;
    let seat = format!("{}/{}", znodes.path, znodes.seats().await[0].name);
    assert_eq!(znodes.client.check_stat(&seat).await.unwrap().unwrap().czxid, first.token);

    // The deleted leader's seat stays first for the rest of its session, while a new pod has its name.
    w.force_delete(&format!("pods/{}", first.pod)).await;
    let second = await_winner(first.token).await;
    assert_ne!(second.pod, first.pod);
    assert_eq!(w.witness.terms(election).await, [first, second]);
}

#[tokio::test]
async fn traffic_follows_a_latch_with_druids_path_and_ids() {
    let labels = json!({"app": "druid", "component": "coordinator"});
    let (path, id) = ("/druid/coordinator/_COORDINATOR", "http://$IP:8081");
    let app = Application { example: "druid", election: "coordinator", labels, port: 8081, recipe: "latch", path, id };
    scenario("druid", async |w| traffic_follows_curator_in_pods(w, app).await).await;
}

#[tokio::test]
async fn traffic_follows_a_selector_with_nifis_path_and_ids() {
    let (path, id) = ("/nifi/leaders/Primary Node", "$(hostname).web.$NS.svc.cluster.local:11443");
    let app = Application {
        example: "nifi",
        election: "primary",
        labels: json!({"app": "nifi"}),
        port: 8443,
        recipe: "selector",
        path,
        id,
    };
    scenario("nifi", async |w| traffic_follows_curator_in_pods(w, app).await).await;
}

#[tokio::test]
async fn traffic_follows_a_latch_whose_ids_need_a_template() {
    let (path, id) = ("/services/billing/leader", "billing/$(hostname)");
    let app = Application {
        example: "curator",
        election: "billing",
        labels: json!({"app": "billing"}),
        port: 8080,
        recipe: "latch",
        path,
        id,
    };
    scenario("billing", async |w| traffic_follows_curator_in_pods(w, app).await).await;
}

#[tokio::test]
async fn traffic_follows_kazoo_when_its_winner_is_killed() {
    scenario("kazoo", async |w| {
        let _operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&observed(json!({}))).await;
        let znodes = w.znodes("/web").await;
        let script = "import sys, time, kazoo.client\n\
                      client = kazoo.client.KazooClient(sys.argv[1], timeout=6)\n\
                      client.start()\n\
                      client.Election(sys.argv[2], sys.argv[3]).run(time.sleep, 600)";
        let contend = |id: &str| {
            let mut python = Command::new("/usr/bin/python3");
            Daemon::start(
                &format!("{}-kazoo-{id}", w.namespace),
                python.args(["-c", script, SHARED_ZOOKEEPER, &znodes.path, id]),
            )
        };
        let mut winner = contend("web-1");
        w.await_leader("web", "web-1").await;
        // kazoo passes over a child that would block Curator.
        znodes
            .client
            .create(&format!("{}/.meta", znodes.path), &[], &CreateMode::Ephemeral.with_acls(Acls::anyone_all()))
            .await
            .unwrap();
        let _second = contend("web-0");
        w.await_queue("web", &["web-1", "web-0"]).await;
        winner.end("KILL").await;
        w.await_leader("web", "web-0").await;
    })
    .await;
}

#[tokio::test]
async fn an_observer_writes_nothing_waits_for_its_path_and_follows_go_and_single_node_elections() {
    scenario("read-only", async |w| {
        let mut zookeeper = w.zookeeper().await;
        let znodes = w.znodes_on(&zookeeper.address, "/web").await;
        let (client, path) = (&znodes.client, &znodes.path);
        let open = |mode: CreateMode| mode.with_acls(Acls::anyone_all());
        let _operator = w.operator_on(json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 10})).await;
        w.ready_pods(2).await;
        w.apply(&observed(json!({"whenDisconnected": "Demote"}))).await;
        w.await_condition("web", "LeaderElected", "False", "NoContenders").await;
        assert_eq!(client.list_children("/").await.unwrap(), ["zookeeper"]);

        client.mkdir(path, &open(CreateMode::Persistent)).await.unwrap();
        client.set_acl("/", &Acls::anyone_read(), None).await.unwrap();
        let mut seats = Vec::new();
        for (uuid, id) in [("f", "web-1"), ("0", "web-0:80")] {
            let prefix = format!("{path}/_c_{}-lock-", uuid.repeat(32));
            let (_, sequence) =
                client.create(&prefix, id.as_bytes(), &open(CreateMode::EphemeralSequential)).await.unwrap();
            seats.push(format!("{prefix}{sequence}"));
        }
        w.await_leader("web", "web-1").await;
        // An election that needs to write is refused, and the observer goes on.
        w.apply(&election("writer", json!({}))).await;
        w.await_condition("writer", "Stalled", "True", "AccessDenied").await;
        client.delete(&seats[0], None).await.unwrap();
        w.await_leader("web", "web-0").await;
        client.delete(&seats[1], None).await.unwrap();
        client.delete(path, None).await.unwrap();
        w.await_no_leader("web").await;

        // The path comes back as Patroni's is: one ephemeral node that names the leader.
        client.create(path, b"web-1", &open(CreateMode::Ephemeral)).await.unwrap();
        let leader = w.await_leader("web", "web-1").await;
        client.set_data(path, b"web-0", None).await.unwrap();
        let last = w.await_term_after("web", leader.token).await;
        assert_eq!(last.pod, "web-0");

        zookeeper.kill().await;
        w.await_no_leader("web").await;
        assert_eq!(w.end_reason("web", &last).await, "Disconnected");
    })
    .await;
}

#[tokio::test]
async fn a_winner_that_cannot_be_told_or_is_not_fit_gets_no_label_and_the_status_says_why() {
    scenario("unmatched", async |w| {
        let _operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&observed(json!({}))).await;
        let znodes = w.znodes("/web").await;
        let leave = async |seat: String| znodes.client.delete(&seat, None).await.unwrap();

        let seat = znodes.sit(b"node-7").await;
        let unmatched = "the leader's id \"node-7\" matches no member";
        assert!(w.await_condition("web", "LeaderElected", "True", "UnmatchedLeader").await.starts_with(unmatched));
        let doctor = Command::new(env!("CARGO_BIN_EXE_zoocrat")).args(["doctor", "-n", &w.namespace]).output().await.unwrap();
        assert!(doctor.status.code() == Some(1) && String::from_utf8_lossy(&doctor.stdout).contains(unmatched), "{doctor:?}");
        leave(seat).await;

        let on_host = json!({"spec": {"hostNetwork": true, "nodeName": "node-a", "containers": [{"name": "a", "image": "pause:lab"}]}});
        for name in ["host-0", "host-1"] {
            w.apply(&pod(name, on_host.clone())).await;
        }
        w.await_ready(&["host-0", "host-1"]).await;
        let seat = znodes.sit(b"10.200.0.1:8081").await;
        let message = w.await_condition("web", "LeaderElected", "False", "AmbiguousLeader").await;
        let finding = "the leader's id \"10.200.0.1:8081\" matches several members, such as host-0 and host-1. Narrow";
        assert!(message.starts_with(finding), "{message}");
        leave(seat).await;
        assert_eq!(w.witness.terms("web").await, []);

        // Retiring and stepping down do not apply.
        let (seat, waiting) = (znodes.sit(b"web-0").await, znodes.sit(b"web-1").await);
        let leader = w.await_leader("web", "web-0").await;
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "yes"})).await;
        w.step_down("web", leader.token, None).await;
        w.await_event("Warning", "StepDownRefused", "in mode Observe the application decides who leads, so a step-down does not apply").await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);

        // Both pods come back under their names: the leader, and a follower whose seat was not first while it lived.
await_next_second().await;
        for name in ["web-0", "web-1"] {
            w.force_delete(&format!("pods/{name}")).await;
            w.apply(&pod(name, json!({"metadata": {"finalizers": ["test.zoocrat.io/hold"]}}))).await;
        }
        w.await_ready(&["web-0", "web-1"]).await;
        for (seat, pod) in [(seat, "web-0"), (waiting, "web-1")] {
            eventually("the seat is known to be stale", async || {
                let message = w.await_condition("web", "LeaderElected", "False", "StaleSeat").await;
                message.contains(&format!("is from before pod {pod} last started")).then_some(()).ok_or(message)
            })
            .await;
            leave(seat).await;
        }
        assert_eq!(w.witness.terms("web").await, [leader]);

        znodes.sit(b"web-1").await;
        w.await_leader("web", "web-1").await;
        w.delete("pods/web-1").await;
        w.await_condition("web", "LeaderElected", "False", "LeaderNotReady").await;
        w.await_no_leader("web").await;
        for name in ["web-0", "web-1"] {
            w.patch(&format!("pods/{name}"), json!({"metadata": {"finalizers": null}})).await;
        }

        w.kubectl(&["delete", "le", "web"]).await;
        w.await_gone("services/web-leader").await;
        znodes.await_ids(&["web-1"]).await;
    })
    .await;
}
