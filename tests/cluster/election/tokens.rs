//! Tokens rise, whichever store loses its data. The witness fails a test in which a token does not rise.

use zookeeper_client::{Acls, CreateMode};

use crate::support::{fixtures::*, *};

async fn raise_zxid(znodes: &Znodes, by: usize) {
    let node = format!("/{}", uuid::Uuid::new_v4());
    znodes.client.create(&node, &[], &CreateMode::Ephemeral.with_acls(Acls::anyone_all())).await.unwrap();
    for _ in 0..by.div_ceil(1000) {
        futures::future::try_join_all((0..1000).map(|_| znodes.client.set_data(&node, &[], None))).await.unwrap();
    }
}

async fn create_again(w: &World) {
    w.kubectl(&["delete", "le", "web", "--cascade=orphan"]).await;
    w.apply(&election("web", json!({}))).await;
}

#[tokio::test]
async fn an_election_that_is_created_again_goes_on_rising_after_zookeeper_and_then_the_lease_were_lost() {
    scenario("tokens", async |w| {
        let (mut zookeeper, other) = (w.zookeeper().await, w.zookeeper().await);
        let settings = json!({"ensembles": {
            "default": ensemble(json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 8})),
            "other": ensemble(json!({"connectString": other.address})),
        }});
        let mut operator = w.operator_with(settings.clone()).await;
        let first = w.elect(json!({}), 2).await;

        // The zxid passes the mark that the Lease has reserved, and the replica dies with the term's first write.
        raise_zxid(&w.znodes_on(&zookeeper.address, "").await, 101_000).await;
        w.step_down("web", first.token, None).await;
        w.await_role("web-1", Some("leader")).await;
        operator.end("KILL").await;
        let second = w.witness.terms("web").await.pop().unwrap();
        assert!(second.token > 101_000);
        create_again(w).await;
        zookeeper.restart_empty().await;
        let mut operator = w.operator_with(settings.clone()).await;
        let third = w.await_term_after("web", second.token).await;

        w.apply(&election("apart", json!({"ensemble": "other"}))).await;
        assert!(w.await_leader("apart", "web-0").await.token < 1000, "one ensemble's mark has reached another");

        // Now Kubernetes knows nothing, as in a new cluster.
        operator.end("TERM").await;
        w.delete("leases/zoocrat").await;
        create_again(w).await;
        let _operator = w.operator_with(settings).await;
        w.await_term_after("web", third.token).await;
    })
    .await;
}

#[tokio::test]
async fn two_installations_on_one_path_take_up_each_others_offset() {
    scenario("offset-a", async |a| {
        a.beside("offset-b", async |b| {
            let zookeeper = a.zookeeper().await;
            let settings = json!({"connectString": zookeeper.address, "namespace": null});
            let _operators = [a.operator_on(settings.clone()).await, b.operator_on(settings).await];
            let first = a.elect(json!({}), 1).await;
            b.ready_pods(1).await;
            b.apply(&election("web", json!({}))).await;
            a.await_queue("web", &["web-0", "web-0"]).await;

            // The status gets a high token, as in an election that was restored from another cluster's backup.
            a.step_down("web", first.token, None).await;
            let second = b.await_term_after("web", first.token).await;
            a.end_reason("web", &first).await;
            a.patch_status("leaderelections/web", json!({"term": 5_000_000, "claim": null})).await;
            b.step_down("web", second.token, None).await;
            let third = a.await_term_after("web", 5_000_000).await;
            a.step_down("web", third.token, None).await;
            b.await_term_after("web", third.token).await;
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn slow_the_operator_recovers_alone_when_etcd_is_restored_to_lower_versions() {
    solo_scenario("etcd-restored", async |outer| {
        outer.witness.accept_gaps();
        let w = &outer.unwitnessed().await;
        let (operator, first) = w.standard(3).await;
        run("lab", &["save-etcd"]).await;
        for count in 0..600 {
            w.annotate("pods/web-0", json!({"count": count.to_string()})).await;
        }
        let second = w.hand_over(&first, "web-1").await;
        let third = w.hand_over(&second, "web-2").await;

        run("lab", &["restore-etcd"]).await;
        let fourth = w.await_term_after("web", third.token).await;
        assert_eq!(fourth.pod, "web-2");
        w.hand_over(&fourth, "web-0").await;
        assert!(operator.log().contains("restored from a backup"));
        w.oracle(w.prometheus_for(&[&operator])).await_quiet().await;
        w.kubectl(&["delete", "namespace", &w.namespace]).await;
    })
    .await;
}

#[tokio::test]
async fn slow_an_old_token_does_not_lead_again_after_a_restore_though_a_private_ensemble_has_no_seats_left() {
    solo_scenario("etcd-old-token", async |outer| {
        outer.witness.accept_gaps();
        let w = &outer.unwitnessed().await;
        let settings = json!({"private": true, "sessionTimeoutSeconds": 8});
        let mut operator = w.operator_on(settings.clone()).await;
        let first = w.elect(json!({}), 2).await;
        run("lab", &["save-etcd"]).await;
        let second = w.hand_over(&first, "web-1").await;
        operator.end("KILL").await;
        w.znodes("/web").await.await_ids(&[]).await;

        run("lab", &["restore-etcd"]).await;
        assert_eq!(w.labelled_leader("web").await, Ok(first.clone()));
        let _operator = w.operator_on(settings).await;
        w.await_term_after("web", second.token).await;
        assert_eq!(w.end_reason("web", &first).await, "SeatLost");
        w.kubectl(&["delete", "namespace", &w.namespace]).await;
    })
    .await;
}
