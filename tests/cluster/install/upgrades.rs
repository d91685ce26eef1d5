//! Upgrades of the chart under traffic: to other values, and from the first release and back.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn solo_helm_upgrade_moves_no_leader_and_fails_no_request_while_java_waits() {
    solo_scenario("upgrade", async |w| {
        w.ready_pods(1).await;
        w.install_chart_on_shared_zookeeper(&[]).await;
        w.apply(&election("web", json!({}))).await;
        let leader = w.await_leader("web", "web-0").await;
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "java"]).await;
        let (znodes, traffic) = (w.znodes("/web").await, w.traffic("web-leader").await);

        for values in
            [&["--set=logLevel=debug"][..], &["--set=replicaCount=1"], &["--set=replicaCount=1,logLevel=debug"]]
        {
            let seats = znodes.seats().await;
            w.install_chart_on_shared_zookeeper(values).await;
            znodes.await_adoption(&seats).await;
        }
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        assert_eq!(java.events().await, [""; 0]);
        traffic.assert_went_to(&["web-0"]).await;
        w.step_down("web", leader.token, None).await;
        java.await_leading().await;
    })
    .await;
}

/// The build and the chart of the first release, as `make cluster-test` lays them out.
const RELEASED: &str = "target/lab/released";

/// What must be the same after an upgrade, and after rolling it back.
#[derive(Debug, PartialEq)]
struct Stored {
    statuses: Vec<Value>,
    keys: Vec<Value>,
    seats: Vec<(String, String)>,
}

/// Elections of each mode that the first release runs, with Java contenders beside them.
struct Estate<'a> {
    w: &'a World,
    waiting: Java,
    _observed: Java,
    traffic: Vec<Traffic>,
}

const ELECTIONS: [&str; 3] = ["web", "turns", "observed"];

impl<'a> Estate<'a> {
    async fn install(w: &'a World, values: &[&str]) -> Self {
        w.remove_crd().await;
        run("lab", &["load-image", &format!("{RELEASED}/zoocrat")]).await;
        w.ready_pods(2).await;
        let chart = format!("{RELEASED}/charts/zoocrat");
        w.helm(&[&["install", "zoocrat", &chart, "--wait", "--timeout=4m", PREFIX_BY_NAMESPACE], values].concat())
            .await;
        let servers = w.advertised_servers().await;
        // As the upgrade notes say: that release's three servers make this Curator swap their names for addresses.
        let flags = Vec::from_iter(servers.contains(',').then_some("-DnoTracker=true"));

        // The first release took these braces as they stood.
        w.apply(&election("web", json!({"path": "/{namespace}/web"}))).await;
        w.apply(&service("mine", json!({}))).await;
        let first = w.await_leader("web", "web-0").await;
        w.hand_over(&first, "web-1").await;
        w.await_answer("mine", "web-1").await;
        let mut waiting = w.java_in(&w.namespace, &servers, "/{namespace}/web", "java", &flags).await;
        waiting.send("join").await;
        w.await_agreement(&mut waiting, &["web-1", "web-0", "java"]).await;

        let turns = json!({"autoRequeue": true, "maxSeconds": 1, "intervalSeconds": 3600});
        w.apply(&election("turns", json!({"mode": "Selector", "turns": turns}))).await;
        w.await_condition("turns", "LeaderElected", "False", "BetweenTurns").await;
        w.await_queue("turns", &["web-1", "web-0"]).await;

        let mut observed = w.java_in(&w.namespace, &servers, "/observed", "web-0", &flags).await;
        observed.send("join").await;
        w.apply(&election("observed", json!({"mode": "Observe"}))).await;
        w.await_leader("observed", "web-0").await;

        let mut traffic = Vec::new();
        for service in ["web-leader", "mine", "observed-leader"] {
            traffic.push(w.traffic(service).await);
        }
        Self { w, waiting, _observed: observed, traffic }
    }

    async fn stored(&self) -> Stored {
        let (w, mut stored) = (self.w, Stored { statuses: Vec::new(), keys: Vec::new(), seats: Vec::new() });
        for name in ELECTIONS {
            let mut status = w.election(name).await["status"].clone();
            // A restart of ZooKeeper's servers shows there, as it should.
            if w.bundled_servers().await.len() > 1 {
                w.await_field(&format!("leaderelections/{name}"), "/status/conditions/2/status", json!("True")).await;
                status["conditions"][2] = Value::Null;
            }
            // This release adds who is next and when, and a status that is written names its writer.
            for added in ["next", "notNext", "turns", "operator"] {
                status[added] = Value::Null;
            }
            let seats = Znodes::connect(&servers(w).await, text(&status["path"])).await.seats().await;
            stored.seats.extend(seats.into_iter().map(|seat| (seat.name, seat.id)));
            stored.statuses.push(status);
        }
        for pod in ["web-0", "web-1"] {
            stored.keys.push(w.keys(pod).await);
        }
        stored
    }

    /// Runs Helm, and waits until only this version runs and its session has every seat of the operator's.
    async fn change_to(&self, version: &str, command: &[&str]) {
        let w = self.w;
        let seats = async |path| w.znodes_on(&servers(w).await, path).await.seats().await;
        let old_session = seats("/turns").await[0].session;
        w.helm(&[command, &["--timeout=280s"]].concat()).await;
        eventually("only the new replicas are left", async || {
            let replicas = w.list("pods", "app.kubernetes.io/component=operator").await;
            let images: Vec<_> = replicas.iter().map(|pod| text(&pod["spec"]["containers"][0]["image"])).collect();
            want!(images, vec![format!("zoocrat:{version}"); 2]);
            let active = w.active_replica().await?;
            want!(replicas.iter().any(|pod| pod["metadata"]["name"] == active), true);
            Ok(())
        })
        .await;
        if !w.bundled_servers().await.is_empty() {
            w.await_rollout("statefulset/zoocrat-zookeeper").await;
        }
        w.outlast(std::time::Duration::from_secs(2)).await;
        eventually("the seats are adopted", async || {
            let seats = [seats("/{namespace}/web").await, seats("/turns").await].concat();
            want!(seats.iter().filter(|seat| seat.session == old_session).count(), 0);
            Ok(())
        })
        .await;
    }

    /// The manual's command, for the chart in this folder and the release in the test's namespace.
    async fn upgrade(&self) {
        let manual = std::fs::read_to_string("docs/upgrading.md").unwrap();
        let line = manual.lines().find(|line| line.starts_with("helm upgrade")).unwrap();
        let words =
            line.split_whitespace().skip(1).map(|word| if word.contains("oci://") { "charts/zoocrat" } else { word });
        self.change_to(env!("CARGO_PKG_VERSION"), &Vec::from_iter(words)).await;
    }

    async fn survives_an_upgrade_and_a_rollback(mut self) {
        let (w, before) = (self.w, self.stored().await);
        self.upgrade().await;
        assert_eq!(self.stored().await, before);
        let spec =
            json!({"path": "/{namespace}/new", "sharedPath": true, "podSelector": {"matchLabels": {"app": "none"}}});
        w.apply(&election("new", spec)).await;
        w.await_field("leaderelections/new", "/status/path", json!(format!("/{0}/{0}/new", w.namespace))).await;

        self.change_to("0.1.0", &["rollback", "zoocrat", "--wait"]).await;
        assert_eq!(self.stored().await, before);
        // What the upgrade notes say that an election with the new features loses.
        w.await_field("leaderelections/new", "/status/path", json!(format!("/{}/{{namespace}}/new", w.namespace)))
            .await;
        assert_eq!(w.election("new").await["spec"]["sharedPath"], Value::Null);
        assert_eq!(w.election("new").await["spec"]["whenDisconnected"], "Demote");
        if w.bundled_servers().await.len() <= 1 {
            self.upgrade().await;
            assert_eq!(self.stored().await, before);
        }

        assert_eq!(self.waiting.events().await, [""; 0]);
        for (traffic, pod) in self.traffic.into_iter().zip(["web-1", "web-1", "web-0"]) {
            traffic.assert_went_to(&[pod]).await;
        }
        // The queue still works, in its old order.
        for next in ["web-0", "java"] {
            w.step_down("web", w.election("web").await["status"]["term"].clone(), None).await;
            w.await_field("leaderelections/web", "/status/leader/id", json!(next)).await;
        }
        self.waiting.await_leading().await;
    }
}

/// The release's ZooKeeper, as the test itself reaches it now.
async fn servers(w: &World) -> String {
    let bundled = w.bundled_servers().await;
    bundled.first().map_or(SHARED_ZOOKEEPER.to_owned(), |pod| socket_address(&text(&pod["status"]["podIP"]), 2181))
}

#[tokio::test]
async fn solo_the_first_release_upgrades_and_rolls_back_on_an_outside_zookeeper() {
    solo_scenario("released-outside", async |w| {
        let connect = format!("--set=zookeeper.connectString={}", shared_zookeeper_for_pods());
        Estate::install(w, &[&connect]).await.survives_an_upgrade_and_a_rollback().await;
    })
    .await;
}

#[tokio::test]
async fn solo_the_first_release_upgrades_and_rolls_back_on_the_bundled_server() {
    solo_scenario("released-bundled", async |w| {
        let estate = Estate::install(w, &[]).await;
        let server = async || w.bundled_servers().await[0]["metadata"]["uid"].clone();
        let before = server().await;
        estate.survives_an_upgrade_and_a_rollback().await;
        assert_eq!(server().await, before, "the server was restarted");
    })
    .await;
}

#[tokio::test]
async fn slow_the_first_release_upgrades_and_rolls_back_on_three_bundled_servers() {
    solo_scenario("released-three", async |w| {
        let three = w.three_servers_with_volumes().await;
        Estate::install(w, &[&three]).await.survives_an_upgrade_and_a_rollback().await;
    })
    .await;
}
