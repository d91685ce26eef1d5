//! Deleting elections.

use crate::support::{fixtures::*, *};

async fn await_clean(w: &World) {
    eventually("no trace of the election is left", async || {
        want!([w.keys("web-0").await, w.keys("web-1").await], [json!({}), json!({})]);
        w.is_closed("mine", "web").await
    })
    .await;
    w.await_gone("services/web-leader").await;
}

#[tokio::test]
async fn a_deleted_election_leaves_nothing_behind_also_if_the_operator_was_down() {
    scenario("delete", async |w| {
        let mut operator = w.operator_on(json!({"sessionTimeoutSeconds": 10})).await;
        let first = w.elect(json!({}), 2).await;
        let znodes = w.znodes("/web").await;
        w.apply(&service("mine", json!({}))).await;
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "yes"})).await;
        w.await_answer("mine", "web-1").await;
        let foreign = znodes.sit(b"vm").await;

        w.kubectl(&["delete", "le", "web"]).await;
        await_clean(w).await;
        znodes.await_ids(&["vm"]).await;
        znodes.client.delete(&foreign, None).await.unwrap();

        w.apply(&election("web", json!({}))).await;
        w.await_term_after("web", first.token).await;
        w.await_answer("mine", "web-0").await;
        operator.end("TERM").await;
        w.kubectl(&["delete", "le", "web"]).await;
        let _operator = w.operator().await;
        await_clean(w).await;
        znodes.await_ids(&[]).await;
    })
    .await;
}

#[tokio::test]
async fn an_election_is_deleted_while_zookeeper_is_down() {
    scenario("delete-blind", async |w| {
        let mut zookeeper = w.zookeeper().await;
        let _operator = w.operator_on(json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 30})).await;
        w.elect(json!({}), 2).await;
        w.apply(&service("mine", json!({}))).await;
        w.await_answer("mine", "web-0").await;

        zookeeper.kill().await;
        w.kubectl(&["delete", "le", "web"]).await;
        await_clean(w).await;
        zookeeper.start().await;
        w.znodes_on(&zookeeper.address, "/web").await.await_ids(&[]).await;
    })
    .await;
}

#[tokio::test]
async fn an_election_that_is_created_again_starts_a_later_term() {
    scenario("recreate", async |w| {
        let settings = json!({"sessionTimeoutSeconds": 10});
        let mut operator = w.operator_on(settings.clone()).await;
        let first = w.elect(json!({}), 2).await;
        let recreate = async |path: &str, cascade: &str| {
            w.kubectl(&["delete", "le", "web", cascade]).await;
            w.apply(&election("web", json!({"path": path}))).await
        };
        let created = recreate("/web", "--cascade=orphan").await;
        let second = w.await_term_after("web", first.token).await;
        w.await_field("services/web-leader", "/metadata/ownerReferences/0/uid", created["metadata"]["uid"].clone())
            .await;
        w.znodes("/web").await.await_ids(&["web-0", "web-1"]).await;

        let third = w.hand_over(&second, "web-1").await;
        operator.end("TERM").await;
        // With web-1 retired, another pod leads next. No claim names web-1, so the operator must find and demote it.
        w.annotate("pods/web-1", json!({"retired.zoocrat.io/web": "yes"})).await;
        recreate("/elsewhere", "--cascade=background").await;
        let _operator = w.operator_on(settings).await;
        assert_eq!(w.await_term_after("web", third.token).await.pod, "web-0");
        assert_eq!(w.keys("web-1").await["ended.zoocrat.io/web"], third.token.to_string());
    })
    .await;
}

#[tokio::test]
async fn a_follower_that_cannot_be_unlabelled_holds_up_neither_the_seats_nor_the_next_election() {
    scenario("delete-refused", async |w| {
        let (_operator, first) = w.standard(2).await;
        w.freeze("web-1").await;
        w.kubectl(&["delete", "le", "web"]).await;
        w.znodes("/web").await.await_ids(&[]).await;
        w.apply(&election("web", json!({}))).await;
        assert!(
            w.await_condition("web", "Ready", "False", "WriteFailed").await.starts_with("cannot label pod web-1: ")
        );
        w.thaw().await;
        w.await_term_after("web", first.token).await;
    })
    .await;
}

#[tokio::test]
async fn elections_that_are_created_again_together_each_find_their_own_pods_in_the_lists_that_they_share() {
    scenario("recreate-many", async |w| {
        let mut operator = w.operator_on(json!({"sessionTimeoutSeconds": 10})).await;
        let pods = w.ready_pods(2).await;
        w.label("pods/web-0", json!({"parity": "0"})).await;
        w.label("pods/web-1", json!({"parity": "1"})).await;
        let apply_all = async |path: &str| {
            for index in 0..8 {
                let selector = json!({"matchLabels": {"parity": (index % 2).to_string()}});
                let spec = json!({"path": format!("/{path}/{index}"), "podSelector": selector, "service": null});
                w.apply(&election(&format!("e{index}"), spec)).await;
            }
        };
        let await_all = async || {
            for index in 0..8 {
                eventually("a pod leads", async || w.labelled_leader(&format!("e{index}")).await).await;
            }
        };
        apply_all("old").await;
        await_all().await;
        operator.end("TERM").await;
        w.kubectl(&["delete", "le", "--all"]).await;
        apply_all("new").await;

        let operator = w.operator().await;
        await_all().await;
        for index in 0..8 {
            let uid = text(&w.get(&format!("pods/{}", pods[index % 2])).await["metadata"]["uid"]);
            let (log, start) = (operator.log(), format!("/e{index}}}: list pods: "));
            let found = log.lines().find_map(|line| line.split_once(&start)).unwrap().1;
            assert!(found.contains(&uid) && found.matches("Uid").count() == 1, "e{index} found {found}");
        }
    })
    .await;
}
