//! A lost node and a faulty link, in a lab with `LAB_NODES=3`. The faults strike node-b.

use std::time::{Duration, Instant};

use crate::support::{fixtures::*, *};

/// Starts the election `worker`, whose command first runs on the first of these nodes.
async fn workers(w: &World, nodes: [&str; 2]) -> Journal {
    let (journal, labels) = (w.journal("journal"), json!({"app": "worker"}));
    let names = [0, 1].map(|index| format!("worker-{index}"));
    for (name, node) in names.iter().zip(nodes) {
        w.apply(&with(journal.worker(name, node, STUBBORN), json!({"metadata": {"labels": labels}}))).await;
    }
    w.await_ready(&names).await;
    w.apply(&election("worker", with(grants(20), json!({"podSelector": {"matchLabels": labels}})))).await;
    assert_eq!(journal.await_run_after(0).await.pod, "worker-0");
    journal
}

async fn time_until_another_answers(address: &str, cut: Instant) -> Duration {
    eventually("another node's pod answers", async || {
        // A request that still went to the unplugged pod would wait for seconds.
        let answer = tokio::time::timeout(Duration::from_millis(100), http_get(address, "/")).await;
        want!(answer.is_ok_and(|pod| pod.is_ok_and(|pod| pod != "on-b")), true);
        Ok(cut.elapsed())
    })
    .await
}

#[tokio::test]
async fn slow_a_lost_nodes_leaders_are_replaced_before_kubernetes_notices_whatever_else_the_node_held() {
    solo_scenario("lost-node", async |w| {
        w.install_with_two_elections().await;
        let journal = workers(w, ["node-a", "node-c"]).await;
        for leading_server in [false, true] {
            for replica in [Replica::Neither, Replica::Standby, Replica::Active] {
                w.put_on_node_b(replica, leading_server).await;
                let (probed, plain) = (w.lead_with("probed", "on-b").await, w.lead_with("plain", "on-b").await);
                let addresses = [w.address("probed-leader").await.unwrap(), w.address("plain-leader").await.unwrap()];
                run("lab", &["cut"]).await;
                let cut = Instant::now();
                let took =
                    futures::future::join_all(addresses.iter().map(|it| time_until_another_answers(it, cut))).await;
                println!("{replica:?}, ZooKeeper's leader: {leading_server}: {took:.2?} with and without a probe");
                assert_eq!(condition(&w.get("pods/on-b").await, "Ready")["status"], "True");
                // Which of the two shows first depends on when ZooKeeper is back.
                assert!(["ProbeFailed", "NodeLost"].contains(&w.end_reason("probed", &probed).await.as_str()));
                let past = w.past_term("plain", &plain).await;
                assert_eq!((&past["reason"], &past["detail"]), (&json!("NodeLost"), &json!("node node-b")));
                let lost =
                    json!({"pod": "on-b", "reason": "CannotServe", "detail": "it is on a node that does not answer"});
                w.await_field("leaderelections/plain", "/status/notNext/0", lost).await;
                w.await_finding("plain", "warning", "pod on-b cannot serve: it is on a node that does not", 0).await;
                heal_node_b().await;
            }
        }
        journal.await_more().await;
        assert_eq!(journal.runs().len(), 1, "the command on another node was stopped");
    })
    .await;
}

#[tokio::test]
async fn slow_a_faulty_link_of_the_active_replica_deposes_nobody_wherever_the_standby_is() {
    solo_scenario("faulty-link", async |w| {
        w.install_with_two_elections().await;
        // The standby is on node-a, so it has no say about a leader there.
        for leader in ["on-c", "on-a"] {
            let before = [w.lead_with("probed", leader).await, w.lead_with("plain", leader).await];
            for (fault, milliseconds) in
                [(&["cut"][..], 2200), (&["cut"], 2200), (&["lose", "10"], 15_000), (&["lose", "30"], 30_000)]
            {
                w.put_on_node_b(Replica::Active, false).await;
                w.outlast(Duration::from_secs(2)).await;
                run("lab", fault).await;
                await_clock(k8s_openapi::jiff::Timestamp::now() + Duration::from_millis(milliseconds)).await;
                run("lab", &["heal"]).await;
                w.outlast(Duration::from_secs(3)).await;
                let after = [w.await_term_after("probed", 0).await, w.await_term_after("plain", 0).await];
                assert_eq!(after, before, "{fault:?}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn slow_a_replica_that_reaches_no_other_nodes_pods_gives_way_to_a_standby_that_reaches_the_leader() {
    solo_scenario("give-way", async |w| {
        w.install_with_two_elections().await;
        w.put_on_node_b(Replica::Active, false).await;
        let before = [w.lead_with("probed", "on-c").await, w.lead_with("plain", "on-a").await];
        let (standby, _) = w.replica(false).await;
        // The API server and ZooKeeper stay within reach.
        let drop = "add table inet apart; add chain inet apart out { type filter hook forward priority 0; }; \
             add rule inet apart out oifname cable tcp dport { 8080, 64999 } drop";
        on_node("node-b", &["nft", drop]).await;
        eventually("the standby has the Lease", async || {
            want!(w.active_replica().await?, standby);
            Ok(())
        })
        .await;
        w.outlast(Duration::from_secs(3)).await;
        on_node("node-b", &["nft", "delete table inet apart"]).await;
        assert_eq!([w.await_term_after("probed", 0).await, w.await_term_after("plain", 0).await], before);
    })
    .await;
}

#[tokio::test]
async fn slow_a_command_outlasts_the_api_server_and_any_order_in_which_the_servers_come_back_empty() {
    solo_scenario("either-proof", async |w| {
        w.install_on_three_nodes().await;
        let journal = workers(w, ["node-a", "node-c"]).await;
        let (first, clock) = (journal.await_more().await, w.znodes("/clock").await);

        w.witness.accept_gaps();
        run("lab", &["stop-api"]).await;
        clock.outlast_a_session(45).await;
        assert_eq!(journal.await_more().await, first);
        run("lab", &["heal"]).await;
        // The kubelets' watches come back up to a minute late.
        for node in NODES {
            w.apply(&pod(node, json!({"metadata": {"labels": null}, "spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&NODES).await;

        // The server on node-b gets a later epoch than the history that the other two then begin without it.
        w.put_on_node_b(Replica::Neither, false).await;
        w.put_on_node_b(Replica::Neither, true).await;
        run("lab", &["cut"]).await;
        for name in ["zoocrat-zookeeper-0", "zoocrat-zookeeper-1"] {
            w.replace_server(name).await;
        }
        eventually("the two empty servers have a quorum", async || w.server_mode("zoocrat-zookeeper-1").await).await;
        heal_node_b().await;
        w.await_field(&format!("pods/{SERVER_ON_B}"), "/status/containerStatuses/0/restartCount", json!(1)).await;
        w.await_whole_ensemble().await;

        for index in 0..3 {
            w.force_delete(&format!("pods/zoocrat-zookeeper-{index}")).await;
        }
        w.await_whole_ensemble().await;
        w.await_finding("worker", "warning", "ZooKeeper's server zoocrat-zookeeper-0 is not ready", 0).await;
        clock.outlast_a_session(20).await;
        assert_eq!((journal.await_more().await, journal.runs().len()), (first, 1));
        assert_eq!(w.plugin(&["step-down", "worker"]).await.0, 0);
        assert_eq!(journal.await_more().await.pod, "worker-1");
    })
    .await;
}

#[tokio::test]
async fn slow_a_command_that_is_cut_off_with_the_active_replica_is_waited_for_longer_if_a_server_is_replaced() {
    solo_scenario("second-quorum", async |w| {
        w.install_on_three_nodes().await;
        let journal = workers(w, ["node-b", "node-a"]).await;
        for replaces_server in [false, true] {
            w.put_on_node_b(Replica::Active, false).await;
            let old = w.lead_with("worker", "worker-0").await;
            eventually("the servers are listed", async || {
                let lease = w.try_get("leases/zoocrat").await?;
                want!(lease["metadata"]["annotations"]["zoocrat.io/servers"].is_string(), true);
                Ok(())
            })
            .await;
            run("lab", &["cut"]).await;
            if replaces_server {
                w.force_delete(&format!("pods/{SERVER_ON_B}")).await;
                let problem = w
                    .await_finding(
                        "worker",
                        "problem",
                        "NoWorkingLeader: no leader is working: pod worker-0 may still be at work: the last",
                        1,
                    )
                    .await;
                assert_eq!(journal.runs().last(), Some(&old));
                run_remedy(&text(&problem["remedy"])).await;
            }
            assert_eq!(journal.await_run_after(old.token).await.pod, "worker-1");
            // The call of notLeader times out, and the old leader is known to have stopped all the same.
            w.outlast(Duration::from_secs(11)).await;
            w.await_problems("worker", &[]).await;
            heal_node_b().await;
        }
    })
    .await;
}

#[tokio::test]
async fn slow_draining_every_node_fails_no_request_and_doctor_says_how_to_spread_the_servers_again() {
    solo_scenario("drains", async |w| {
        w.install_for_drains().await;
        let traffic = w.traffic("web-leader").await;
        w.drain_every_node().await;
        traffic.assert_none_failed();
        let shared = w.await_finding("web", "warning", "a majority of ZooKeeper's servers run on node", 0).await;
        run_remedy(&text(&shared["remedy"])).await;
        w.await_servers_spread().await;
        eventually("the warning has gone", async || {
            want!(w.plugin(&["doctor", "web"]).await.1.contains("majority"), false);
            Ok(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_drain_of_the_leader_with_the_active_replica_and_zookeepers_leader_fails_no_request() {
    solo_scenario("worst-drain", async |w| {
        w.install_with_two_elections().await;
        for name in ["drained-0", "drained-1"] {
            w.put_on_node_b(Replica::Active, true).await;
            w.apply(&pod(name, with(template(2), json!({"spec": {"nodeName": "node-b"}})))).await;
            w.await_ready(&[name]).await;
            w.lead_with("plain", name).await;
            w.await_answer("plain-leader", name).await;
            let traffic = w.traffic("plain-leader").await;
            w.drain_node_b().await;
            traffic.assert_none_failed();
        }
    })
    .await;
}
