//! A private ensemble goes away, and which policy applies when `whenDisconnected` is not set.

use std::time::Instant;

use crate::support::{fixtures::*, servers::ZooKeeperServer, *};

fn private(zookeeper: &ZooKeeperServer) -> Value {
    json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 8, "private": true})
}

#[tokio::test]
async fn the_leader_keeps_its_term_and_its_traffic_while_the_server_freezes_and_comes_back_empty() {
    scenario("private", async |w| {
        let mut zookeeper = w.zookeeper().await;
        let mut operator = w.operator_on(private(&zookeeper)).await;
        let first = w.elect(json!({}), 3).await;
        w.step_down("web", first.token, Some("web-2")).await;
        let leader = w.await_leader("web", "web-2").await;
        let (traffic, oracle) = (w.traffic("web-leader").await, w.oracle(w.prometheus_for(&[&operator])));
        let (claim, follower) = (w.election("web").await["status"]["claim"].clone(), w.get("pods/web-1").await);

        // The connection still looks alive when the step-down is asked for.
        zookeeper.pause().await;
        let assert_step_down_is_refused = async || {
            let (code, _, error) = w.plugin(&["step-down"]).await;
            let refusal = "error: refused: nobody can be promoted until ensemble default is back";
            assert_eq!((code, error.trim()), (1, refusal));
        };
        assert_step_down_is_refused().await;
        oracle.await_warning("ZoocratDisconnected", &["does not reach ensemble default", "Bring ZooKeeper back"]).await;

        // The next replica has only the status to go by.
        operator.end("TERM").await;
        let operator = w.operator_on(private(&zookeeper)).await;
        w.scrape(&[&operator]);
        oracle.prometheus.await_values("zoocrat_zookeeper_session_state{state='Lost'}", &["1"]).await;
        operator.await_metric_at_least("zookeeper_session_state", &[r#"state="Lost""#], 1).await;
        // The refusal shows that the new replica has decided what to do without a session.
        assert_step_down_is_refused().await;
        zookeeper.restart_empty().await;
        let seats = w.znodes_on(&zookeeper.address, "/web").await.await_ids(&["web-2", "web-1", "web-0"]).await;
        w.await_field("leaderelections/web", "/status/claim", with(claim, json!({"seat": seats[0].name}))).await;
        assert_eq!(w.await_leader("web", "web-2").await, leader);
        assert_eq!(w.get("pods/web-1").await, follower);
        oracle.await_quiet().await;

        assert_eq!(w.plugin(&["step-down"]).await.0, 0);
        let next = w.await_leader("web", "web-1").await;
        traffic.assert_went_to(&["web-2", "web-1"]).await;

        // Nobody is promoted without ZooKeeper.
        zookeeper.kill().await;
        w.await_condition("web", "Connected", "False", "Lost").await;
        w.force_delete("pods/web-1").await;
        oracle.await_outage("ZoocratNoLeader", &["does not reach ensemble default"]).await;
        assert_eq!(w.witness.terms("web").await, [first, leader, next]);
    })
    .await;
}

#[tokio::test]
async fn a_foreign_seat_or_a_stated_demote_ends_the_term_and_an_observed_leader_stays() {
    scenario("private-demote", async |w| {
        let mut zookeeper = w.zookeeper().await;
        let settings = json!({"ensembles": {
            "default": ensemble(private(&zookeeper)),
            "shared": ensemble(with(private(&zookeeper), json!({"private": false}))),
        }});
        let mut operator = w.operator_with(settings.clone()).await;
        let joined = w.elect(json!({}), 1).await;
        let (foreign, application) =
            (w.znodes_on(&zookeeper.address, "/web").await, w.znodes_on(&zookeeper.address, "/observed").await);
        application.sit(b"web-0").await;
        w.apply(&election("stated", json!({"whenDisconnected": "Demote"}))).await;
        w.apply(&election("cleared", json!({"whenDisconnected": "Demote"}))).await;
        w.apply(&election("shared", json!({"ensemble": "shared"}))).await;
        w.apply(&election("observed", json!({"ensemble": "shared", "mode": "Observe"}))).await;
        let [stated, cleared, shared, observed] = futures::future::join_all(
            ["stated", "cleared", "shared", "observed"].map(|name| w.await_leader(name, "web-0")),
        )
        .await
        .try_into()
        .unwrap();

        w.patch("leaderelections/cleared", json!({"spec": {"whenDisconnected": null}})).await;
        for name in ["web", "cleared"] {
            w.await_field(&format!("leaderelections/{name}"), "/status/whenDisconnected", json!("Keep")).await;
        }
        foreign.sit(b"vm").await;
        w.await_field("leaderelections/web", "/status/whenDisconnected", json!("Demote")).await;

        operator.end("TERM").await;
        zookeeper.kill().await;
        let _operator = w.operator_with(settings).await;
        for (name, leader) in [("web", joined), ("stated", stated), ("shared", shared)] {
            assert_eq!(w.end_reason(name, &leader).await, "Disconnected");
            w.await_no_leader(name).await;
        }
        for (name, leader) in [("cleared", cleared), ("observed", observed)] {
            w.await_condition(name, "Connected", "False", "Lost").await;
            assert_eq!(w.keys("web-0").await[format!("term.zoocrat.io/{name}")], leader.token.to_string());
            w.await_answer(&format!("{name}-leader"), "web-0").await;
        }
    })
    .await;
}

const SERVER: &str = "pods/zoocrat-zookeeper-0";

/// Has the chart's single server start again on node-b, and gives its UID.
async fn move_server_to_node_b(w: &World) -> Value {
    run("kubectl", &["uncordon", "node-b"]).await;
    run("kubectl", &["cordon", "node-a"]).await;
    w.kubectl(&["delete", SERVER]).await;
    w.await_field(SERVER, "/spec/nodeName", json!("node-b")).await;
    run("kubectl", &["uncordon", "node-a"]).await;
    await_seats_on_the_new_server(w).await;
    w.get(SERVER).await["metadata"]["uid"].clone()
}

/// The server is Ready before the operator has connected to it, and until then the operator refuses a step-down.
async fn await_seats_on_the_new_server(w: &World) {
    w.await_ready(&["zoocrat-zookeeper-0"]).await;
    eventually("the pods are seated on the new server", async || {
        want!(w.bundled_znodes("zoocrat-zookeeper-0", "/web").await.seats().await.len(), 2);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn slow_a_single_bundled_server_is_replaced_when_its_node_is_drained_and_when_it_is_lost_for_good() {
    solo_scenario("server-lost", async |w| {
        for name in ["web-0", "web-1"] {
            w.apply(&pod(name, json!({"spec": {"nodeName": "node-a"}}))).await;
        }
        w.await_ready(&["web-0", "web-1"]).await;
        w.install_chart(&["--set=crds.enabled=false,zookeeper.replicas=1"]).await;
        w.apply(&election("web", json!({}))).await;
        let mut terms = vec![w.await_leader("web", "web-0").await];
        let (traffic, oracle) = (w.traffic("web-leader").await, w.oracle(w.prometheus_for_chart()));

        let drain =
            ["drain", "node-b", "--pod-selector=app.kubernetes.io/component=zookeeper", "--delete-emptydir-data"];
        for (program, fault, next) in [("kubectl", &drain[..], "web-1"), ("lab", &["cut"], "web-0")] {
            let old = move_server_to_node_b(w).await;
            w.make_active_on("node-b").await;
            oracle.await_quiet().await;
            let began = Instant::now();
            run(program, fault).await;
            w.await_field(SERVER, "/spec/nodeName", json!("node-a")).await;
            assert_ne!(w.get(SERVER).await["metadata"]["uid"], old);
            await_seats_on_the_new_server(w).await;
            let leader = w.await_leader("web", &terms.last().unwrap().pod).await;
            terms.push(w.hand_over(&leader, next).await);
            println!("after {program} {}, a handover was done in {:.0?}", fault[0], began.elapsed());
        }
        traffic.assert_went_to(&["web-0", "web-1", "web-0"]).await;
        assert_eq!(w.witness.terms("web").await, terms);
        run("lab", &["heal"]).await;
        run("kubectl", &["wait", "--for=condition=Ready", "--timeout=2m", "node/node-b"]).await;
    })
    .await;
}
