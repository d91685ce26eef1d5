//! ZooKeeper loses data, servers and links.

use std::time::Duration;

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn a_deleted_seat_a_deleted_path_and_an_empty_server_each_give_a_later_term() {
    scenario("data-loss", async |w| {
        let mut zookeeper = w.zookeeper().await;
        let _operator = w.operator_on(json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 10})).await;
        let first = w.elect(json!({}), 2).await;
        let znodes = w.znodes_on(&zookeeper.address, "/web").await;
        let path_of = |seat: &SeatNode| format!("{}/{}", znodes.path, seat.name);

        znodes.client.delete(&path_of(&znodes.seats().await[0]), None).await.unwrap();
        let second = w.await_leader("web", "web-1").await;
        assert_eq!(w.end_reason("web", &first).await, "SeatLost");

        let mut multi = znodes.client.new_multi_writer();
        for seat in znodes.await_ids(&["web-1", "web-0"]).await {
            multi.add_delete(&path_of(&seat), None).unwrap();
        }
        multi.add_delete(&znodes.path, None).unwrap();
        multi.commit().await.unwrap();
        let third = w.await_term_after("web", second.token).await;
        znodes.await_ids(&["web-1", "web-0"]).await;

        zookeeper.restart_empty().await;
        assert_eq!(w.await_term_after("web", third.token).await.pod, "web-1");
        w.znodes_on(&zookeeper.address, "/web").await.await_ids(&["web-1", "web-0"]).await;
    })
    .await;
}

/// Damages the operator's way to ZooKeeper while Java waits next in the queue.
async fn leader_is_demoted_before_java_leads(
    w: &World,
    operators_server: &str,
    javas_server: &str,
    damage: impl Fn(bool),
) {
    let _operator = w.operator_on(json!({"connectString": operators_server, "sessionTimeoutSeconds": 10})).await;
    let leader = w.elect(json!({}), 1).await;
    let mut java = w.java_on(javas_server, "latch", "/web", "java").await;
    java.send("join").await;
    w.await_agreement(&mut java, &["web-0", "java"]).await;

    damage(true);
    java.await_leading().await;
    let (labelled, service) = tokio::join!(w.list("pods", "role.zoocrat.io/web=leader"), w.get("services/web-leader"));
    assert_eq!((labelled.len(), &service["spec"]["selector"]), (0, &json!({"member.zoocrat.io/web": "none"})));
    assert_eq!(w.end_reason("web", &leader).await, "Disconnected");

    damage(false);
    w.await_agreement(&mut java, &["java", "web-0"]).await;
    java.send("leave").await;
    w.await_term_after("web", leader.token).await;
}

#[tokio::test]
async fn with_its_server_cut_from_the_quorum_the_leader_is_demoted_before_java_leads() {
    scenario("minority", async |w| {
        // The follower goes on answering for 20 seconds, twice as long as the session lives.
        let quorum = w.quorum(40).await;
        let leader = quorum.await_whole().await;
        let follower = (leader + 1) % 3;
        let isolate = |cut: bool| quorum.isolate(cut.then_some(follower));
        leader_is_demoted_before_java_leads(
            w,
            &quorum.servers[follower].address,
            &quorum.servers[leader].address,
            isolate,
        )
        .await;
    })
    .await;
}

#[tokio::test]
async fn with_its_server_cut_from_the_quorum_and_another_to_go_to_no_leader_moves() {
    scenario("moves-on", async |w| {
        // The follower goes on answering for longer than a proof lasts, so the operator must leave it unprompted.
        let quorum = w.quorum(120).await;
        let leading = quorum.await_whole().await;
        let _operator =
            w.operator_on(json!({"connectString": quorum.connect_string(), "sessionTimeoutSeconds": 30})).await;
        let leader = w.elect(json!({}), 1).await;
        let znodes = w.znodes_on(&quorum.servers[leading].address, "/web").await;
        let mut seats = znodes.seats().await;
        // A session's id begins with the id of the server that made it. Only a follower can be cut off without making
        // ZooKeeper elect a new leader.
        let server_of = |seats: &[SeatNode]| usize::try_from(seats[0].session >> 56).unwrap() - 1;
        for _ in 0..30 {
            if server_of(&seats) != leading {
                break;
            }
            w.delete("leases/zoocrat").await;
            seats = znodes.await_adoption(&seats).await;
        }
        quorum.isolate(Some(server_of(&seats)).filter(|server| *server != leading));
        znodes.await_adoption(&seats).await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
    })
    .await;
}

#[tokio::test]
async fn with_its_connection_black_holed_the_leader_is_demoted_before_java_leads() {
    scenario("black-hole", async |w| {
        let link = Link::to(SHARED_ZOOKEEPER).await;
        leader_is_demoted_before_java_leads(w, &link.address, SHARED_ZOOKEEPER, |cut| link.set_cut(cut)).await;
    })
    .await;
}

#[tokio::test]
async fn a_rolling_restart_with_one_name_that_does_not_resolve_moves_no_leader() {
    scenario("rolling", async |w| {
        let mut quorum = w.quorum(10).await;
        let _operator =
            w.operator_on(json!({"connectString": format!("nowhere.invalid:2181,{}", quorum.connect_string()), "sessionTimeoutSeconds": 40})).await;
        let leader = w.elect(json!({}), 2).await;
        let traffic = w.traffic("web-leader").await;
        for index in 0..3 {
            quorum.servers[index].kill().await;
            quorum.servers[index].start().await;
            quorum.await_whole().await;
        }
        w.await_condition("web", "Connected", "True", "Reconnected").await;
        let next = w.hand_over(&leader, "web-1").await;
        traffic.assert_went_to(&["web-0", "web-1"]).await;
        assert_eq!(w.witness.terms("web").await, [leader, next]);
    })
    .await;
}

#[tokio::test]
async fn a_lost_reply_leaves_one_seat_for_each_pod() {
    scenario("lost-reply", async |w| {
        let link = Link::to(SHARED_ZOOKEEPER).await;
        let _operator = w.operator_on(json!({"connectString": link.address})).await;
        let leader = w.elect(json!({}), 1).await;
        let znodes = w.znodes("/web").await;

        link.lose_reply_to("web-1");
        w.apply(&pod("web-1", json!({}))).await;
        w.await_queue("web", &["web-0", "web-1"]).await;
        assert!(link.has_lost_reply());
        link.lose_reply_to("web-0");
        w.hand_over(&leader, "web-1").await;
        assert!(link.has_lost_reply());

        // The sequence numbers show that no create was sent twice.
        let seats = znodes.await_ids(&["web-1", "web-0"]).await;
        assert!(seats[0].name.ends_with("0000000001") && seats[1].name.ends_with("0000000002"), "{seats:?}");
    })
    .await;
}

#[tokio::test]
async fn keep_leaves_the_leader_in_place_promotes_nobody_and_objects_to_foreign_seats() {
    scenario("keep", async |w| {
        let link = Link::to(SHARED_ZOOKEEPER).await;
        let _operator = w.operator_on(json!({"connectString": link.address, "sessionTimeoutSeconds": 10})).await;
        let first = w.elect(json!({"whenDisconnected": "Keep"}), 2).await;
        let znodes = w.znodes("/web").await;
        let traffic = w.traffic("web-leader").await;

        link.set_cut(true);
        znodes.await_ids(&[]).await;
        w.await_condition("web", "Connected", "False", "Lost").await;
        w.await_condition("web", "LeaderElected", "True", "PodLeads").await;
        assert_eq!(w.keys("web-0").await["term.zoocrat.io/web"], first.token.to_string());
        link.set_cut(false);
        let second = w.await_term_after("web", first.token).await;
        traffic.assert_went_to(&["web-0"]).await;

        link.set_cut(true);
        w.await_condition("web", "Connected", "False", "Lost").await;
        w.delete("pods/web-0").await;
        w.await_no_leader("web").await;
        w.await_condition("web", "LeaderElected", "False", "Disconnected").await;
        assert_eq!(w.witness.terms("web").await, [first, second]);
        link.set_cut(false);
        w.await_leader("web", "web-1").await;

        znodes.sit(b"vm").await;
        assert_eq!(
            w.await_condition("web", "Stalled", "True", "KeepWithForeignSeats").await,
            "whenDisconnected is Keep, so the foreign contender \"vm\" could lead beside a kept leader. Set whenDisconnected: Demote."
        );
    })
    .await;
}

#[tokio::test]
async fn a_session_that_has_just_opened_rides_out_as_long_an_outage_as_any() {
    scenario("young-session", async |w| {
        w.ready_pods(1).await;
        w.apply(&fixtures::election("web", json!({}))).await;
        let link = Link::to(SHARED_ZOOKEEPER).await;
        let _operator = w.operator_on(json!({"connectString": link.address, "sessionTimeoutSeconds": 50})).await;
        w.await_role("web-0", Some("leader")).await;

        // The first proof is worth 15 s for seats that another session holds, and 30 s for the session's own seats.
        link.set_cut(true);
        w.assert_throughout(Duration::from_secs(15) + 2 * MARGIN, async || {
            assert_eq!(w.keys("web-0").await["role.zoocrat.io/web"], "leader");
        })
        .await;
        link.set_cut(false);
        w.await_condition("web", "Connected", "True", "Reconnected").await;
        assert_eq!([w.await_leader("web", "web-0").await], *w.witness.terms("web").await);
    })
    .await;
}
