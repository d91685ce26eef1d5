//! Pods and real Curator clients in one queue.

use zookeeper_client::{Acls, CreateMode};

use crate::support::{fixtures::*, *};

async fn pods_and_java_share_a_queue(w: &World, recipe: &str, spec: Value) {
    let _operator = w.operator().await;
    let mut java = w.java(recipe, "/web", "java").await;
    java.send("join").await;
    java.await_leading().await;
    w.ready_pods(2).await;
    w.apply(&election("web", spec)).await;
    w.await_agreement(&mut java, &["java", "web-0", "web-1"]).await;
    w.await_no_leader("web").await;

    for _ in 0..3 {
        java.send("leave").await;
        java.await_following().await;
        let first = w.await_leader("web", "web-0").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "web-1", "java"]).await;
        let second = w.hand_over(&first, "web-1").await;
        w.await_agreement(&mut java, &["web-1", "java", "web-0"]).await;
        assert_eq!(java.events().await.last().unwrap(), "notLeader");

        let java_leads = async {
            java.await_leading().await;
            tokio::join!(w.list("pods", "role.zoocrat.io/web=leader"), w.get("services/web-leader"))
        };
        let ((labelled, service), ()) = tokio::join!(java_leads, w.step_down("web", second.token, None));
        assert_eq!((labelled.len(), &service["spec"]["selector"]), (0, &json!({"member.zoocrat.io/web": "none"})));
        w.await_agreement(&mut java, &["java", "web-0", "web-1"]).await;
    }
}

#[tokio::test]
async fn pods_and_a_java_latch_hand_over_in_both_directions() {
    scenario("java-latch", async |w| pods_and_java_share_a_queue(w, "latch", json!({})).await).await;
}

#[tokio::test]
async fn pods_and_a_java_selector_hand_over_in_both_directions() {
    let spec = json!({"mode": "Selector", "turns": {"autoRequeue": true}});
    scenario("java-selector", async |w| pods_and_java_share_a_queue(w, "selector", spec).await).await;
}

#[tokio::test]
async fn nobody_succeeds_a_leader_that_cannot_be_unlabelled_and_the_status_says_why() {
    scenario("frozen", async |w| {
        let (_operator, first) = w.standard(2).await;
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "web-1", "java"]).await;

        let mut blocked_handover = async |leader: &Leader, queue: &[&str]| {
            w.freeze(&leader.pod).await;
            w.step_down("web", leader.token, None).await;
            let why = w.await_condition("web", "Ready", "False", "WriteFailed").await;
            assert!(
                why.starts_with(&format!("cannot demote pod {}: ", leader.pod)) && why.contains("this pod is frozen. "),
                "{why}"
            );
            w.await_agreement(&mut java, queue).await;
            assert_eq!(java.events().await, [""; 0]);
            assert_eq!(w.witness.terms("web").await.last(), Some(leader));
            w.await_answer("web-leader", &leader.pod).await;
            w.thaw().await;
        };
        blocked_handover(&first, &["web-0", "web-1", "java"]).await;
        blocked_handover(&w.await_leader("web", "web-1").await, &["web-1", "java", "web-0"]).await;
        java.await_leading().await;
        w.await_condition("web", "Ready", "True", "Running").await;
    })
    .await;
}

#[tokio::test]
async fn a_new_id_for_the_seat_ahead_leaves_a_java_latch_able_to_lead() {
    scenario("java-watch", async |w| {
        let (_operator, leader) = w.standard(1).await;
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "java"]).await;
        w.apply(&election("web", json!({"participantId": "new-{name}"}))).await;
        w.await_agreement(&mut java, &["new-web-0", "java"]).await;
        assert_eq!(java.events().await, [""; 0]);
        w.step_down("web", leader.token, None).await;
        java.await_leading().await;
    })
    .await;
}

#[tokio::test]
async fn odd_children_are_ordered_as_curator_does_and_the_status_names_the_problem() {
    scenario("odd-children", async |w| {
        let (_operator, first) = w.standard(1).await;
        let mut observer = w.java("latch", "/web", "observer").await;
        let znodes = w.znodes("/web").await;
        let persistent = CreateMode::Persistent.with_acls(Acls::anyone_all());
        let child = |name: &str| format!("{}/{name}", znodes.path);

        let mut selector = w.java("selector", "/web", "java").await;
        selector.send("join").await;
        selector.await_leading().await;
        assert_eq!(
            w.await_condition("web", "Stalled", "True", "MixedRecipes").await,
            "\"java\" uses another recipe than Latch on this path, and each recipe elects a leader of its own. Use the same recipe, or another path."
        );
        w.await_agreement(&mut observer, &["web-0", "java"]).await;
        selector.send("leave").await;

        znodes.client.create(&child("config"), b"settings", &persistent).await.unwrap();
        let odd_seats = [znodes.sit(b"").await, znodes.sit(b"\xff\x00\x1b[2J").await, znodes.sit(&[b'x'; 100_000]).await];
        w.await_queue("web", &["web-0", "", r"\xff\x00\x1b[2J", &("x".repeat(511) + "…"), ""]).await;
        for seat in odd_seats {
            znodes.client.delete(&seat, None).await.unwrap();
        }
        // Curator shows the content of a child that is no seat, and the status does not.
        w.await_queue("web", &["web-0", ""]).await;
        assert_eq!(
            w.await_condition("web", "Ready", "True", "Running").await,
            "the election has no problem; the child \"config\" of the path is not a seat, and Curator lists it as a participant"
        );
        assert_eq!(w.await_leader("web", "web-0").await, first);

        znodes.client.create(&child(".meta"), b"first", &persistent).await.unwrap();
        assert_eq!(
            w.await_condition("web", "Stalled", "True", "StrayNode").await,
            "the child \".meta\" of the path is not a seat, but sorts before seats and blocks them. Delete that znode."
        );
        w.await_queue("web", &["", "web-0", ""]).await;
        assert_eq!(observer.list().await, "first first,web-0,settings");
        w.await_no_leader("web").await;
        znodes.client.delete(&child(".meta"), None).await.unwrap();
        w.await_term_after("web", first.token).await;
    })
    .await;
}
