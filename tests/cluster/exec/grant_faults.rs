//! Commands under `zoocrat exec`, while nodes, replicas and both stores fail.

use std::time::Duration;

use crate::support::{fixtures::*, *};

const NEAR: &str = "node-a";
const FAR: &str = "node-b";

#[tokio::test]
async fn slow_a_worker_on_an_unplugged_node_has_stopped_before_the_next_starts() {
    solo_scenario("exec-cut", async |w| {
        let settings = json!({"ensembles": {"default": ensemble(json!({}))}});
        let far = w.place_operator(settings, &["--log=debug"], Placement { on_node_b: true, ..Placement::default() });
        let probed = with(grants(12), json!({"probe": {"tcpSocket": {"port": 9090}}}));
        let journal = w.workers(&[FAR, NEAR], STUBBORN, probed.clone()).await;
        let mut on_far_node = "web-0".to_owned();
        for then in ["nothing", "a shorter grant", "a forced deletion", "a new election"] {
            w.await_active(&far).await;
            let mut near = w.operator().await;
            let old = journal.await_run_after(0).await;
            w.await_queue("web", &[&on_far_node, "web-1"]).await;
            assert_eq!(journal.await_more().await.pod, on_far_node);

            run("lab", &["cut"]).await;
            match then {
                "a shorter grant" => drop(w.patch("leaderelections/web", json!({"spec": grants(6)})).await),
                "nothing" => {}
                _ => w.force_delete(&format!("pods/{on_far_node}")).await,
            }
            if then == "a new election" {
                w.delete("leaderelections/web").await;
                w.apply(&election("web", probed.clone())).await;
            }
            let new = journal.await_run_after(old.token).await;
            assert_eq!((journal.await_more().await, new.pod.as_str()), (new.clone(), "web-1"), "{then}");

            heal_node_b().await;
            if w.try_get(&format!("pods/{on_far_node}")).await.is_err() {
                on_far_node += "0";
                w.apply(&journal.worker(&on_far_node, FAR, STUBBORN)).await;
            }
            w.await_queue("web", &["web-1", &on_far_node]).await;
            w.edit_spec(grants(12)).await;
            near.end("TERM").await;
            w.await_active(&far).await;
            w.step_down("web", journal.await_more().await.token, None).await;
            eventually("the far pod works", async || {
                want!(journal.runs().pop().unwrap().pod, on_far_node);
                Ok(())
            })
            .await;
        }
    })
    .await;
}

#[tokio::test]
async fn slow_a_command_outlasts_a_minute_without_the_store_that_is_not_its_proof_and_stops_without_the_other() {
    solo_scenario("exec-stores", async |w| {
        let (shared, own) = (w.zookeeper().await, w.zookeeper().await);
        let settings = json!({"ensembles": {
            "default": ensemble(json!({"connectString": shared.address})),
            "own": ensemble(json!({"connectString": own.address, "private": true})),
        }});
        let _replicas = [w.operator_with(settings.clone()).await, w.operator_with(settings).await];
        let by_marker = w.workers(&[NEAR, FAR], STUBBORN, grants(10)).await;
        let by_lease = w.journal("own");
        for name in ["own-0", "own-1"] {
            w.apply(&with(by_lease.worker(name, NEAR, STUBBORN), json!({"metadata": {"labels": {"app": "own"}}})))
                .await;
        }
        let spec = json!({"ensemble": "own", "podSelector": {"matchLabels": {"app": "own"}}});
        w.apply(&election("own", with(grants(10), spec))).await;
        let (clock, first) = (w.znodes("/clock").await, by_lease.await_run_after(0).await);
        by_marker.await_run_after(0).await;

        // Half a minute is longer than any grant here, and in the other half nothing may be written.
        let outlast = async |going_on: &Journal, stopping: &Journal| {
            let run = going_on.await_more().await;
            clock.outlast_a_session(30).await;
            let length = stopping.length();
            clock.outlast_a_session(30).await;
            assert_eq!((going_on.await_more().await, stopping.length()), (run, length));
        };
        futures::join!(shared.pause(), own.pause());
        outlast(&by_lease, &by_marker).await;
        futures::join!(shared.resume(), own.resume());
        by_marker.await_more().await;
        w.await_condition("own", "Ready", "True", "Running").await;
        assert_eq!(by_lease.await_more().await, first);

        w.witness.accept_gaps();
        run("lab", &["stop-api"]).await;
        outlast(&by_marker, &by_lease).await;
        let kept = by_marker.await_more().await;
        run("lab", &["heal"]).await;
        by_lease.await_run_after(first.token).await;
        assert_eq!(w.end_reason("own", &first).await, "GrantLost");
        // The kubelets' watches come back up to a minute late, so wait here and not in the next test.
        for node in [NEAR, FAR] {
            w.apply(&pod(node, json!({"metadata": {"labels": null}, "spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&[NEAR, FAR]).await;
        assert_eq!(by_marker.await_more().await, kept);
    })
    .await;
}

#[tokio::test]
async fn slow_a_command_runs_on_through_an_upgrade_and_a_frozen_replica_and_stops_with_no_replica() {
    solo_scenario("exec-upgrade", async |w| {
        w.install_chart_on_shared_zookeeper(&[]).await;
        w.allow_privileged_pods().await;
        let journal = w.workers(&[NEAR, FAR], STUBBORN, grants(10)).await;
        let first = journal.await_run_after(0).await;
        let before = w.active_replica().await.unwrap();
        w.helm(&["upgrade", "zoocrat", "charts/zoocrat", "--reuse-values", "--set=logLevel=debug", "--wait"]).await;
        w.await_gone(&format!("pods/{before}")).await;
        // The old replica's last grant runs out in this time.
        w.assert_throughout(Duration::from_secs(10), async || assert_eq!(journal.runs(), std::slice::from_ref(&first)))
            .await;
        assert_eq!(journal.await_more().await, first);

        w.kubectl(&["scale", "deployment/zoocrat", "--replicas=0"]).await;
        w.znodes("/clock").await.outlast_a_session(15).await;
        let length = journal.length();
        w.patch("leaderelections/web", json!({"spec": grants(20)})).await;
        w.znodes("/clock").await.outlast_a_session(4).await;
        assert_eq!(journal.length(), length);

        let frozen = w.operator().await;
        w.await_active(&frozen).await;
        let (standby, second) = (w.operator().await, journal.await_run_after(first.token).await);
        frozen.signal("STOP").await;
        w.await_active(&standby).await;
        // The takeover took the Lease's duration, and the frozen replica's last grant runs out in the rest of this
        // time.
        w.assert_throughout(Duration::from_secs(20) - LEASE_DURATION, async || {
            assert_eq!(journal.runs().last(), Some(&second));
        })
        .await;
        assert_eq!(journal.await_more().await, second);
        // The frozen replica wakes in the belief that the second term runs.
        w.step_down("web", second.token, None).await;
        let third = journal.await_run_after(second.token).await;
        frozen.signal("CONT").await;
        frozen.await_log("lost the Lease").await;
        assert_eq!(journal.await_more().await, third);
        assert_eq!(journal.runs(), [first, second, third]);
    })
    .await;
}
