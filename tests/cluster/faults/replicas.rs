//! The operator's own failover.

use crate::support::*;

/// Waits until a new active replica runs the election, and asserts that all objects keep these versions.
async fn assert_writes_nothing(w: &World, replica: &OperatorProcess, versions: &[(String, String)]) {
    replica.await_metric_at_least("election_info", &[], 1).await;
    w.assert_throughout(STATUS_DELAY, async || {
        assert_eq!(w.versions().await, versions, "a failover should write nothing to Kubernetes");
    })
    .await;
}

#[tokio::test]
async fn a_standby_adopts_the_seats_after_sigterm_and_after_sigkill() {
    scenario("failover", async |w| {
        let (mut active, leader) = w.standard(2).await;
        let znodes = w.znodes("/web").await;
        w.annotate("pods/web-1", json!({"retired.zoocrat.io/web": ""})).await;
        w.await_queue("web", &["web-0"]).await;
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "java"]).await;
        w.annotate("pods/web-1", json!({"retired.zoocrat.io/web": null})).await;
        w.await_agreement(&mut java, &["web-0", "java", "web-1"]).await;
        let mut seats = znodes.seats().await;
        let traffic = w.traffic("web-leader").await;
        w.await_decisions().await;
        let versions = w.versions().await;

        for signal in ["TERM", "KILL"] {
            let standby = w.operator().await;
            assert_eq!(http_get(&standby.address, "/healthz").await.unwrap(), "ok");
            assert_eq!(w.active_replica().await.unwrap(), active.name);
            let exit = active.end(signal).await;
            if signal == "TERM" {
                assert!(exit.success());
                assert_ne!(w.active_replica().await.unwrap(), active.name, "the replica did not resign");
            }
            w.await_active(&standby).await;
            seats = znodes.await_adoption(&seats).await;
            active = standby;
        }

        // A single replica that restarts adopts the seats too.
        for signal in ["TERM", "KILL"] {
            active.end(signal).await;
            active = w.operator().await;
            seats = znodes.await_adoption(&seats).await;
        }

        assert_writes_nothing(w, &active, &versions).await;
        assert_eq!(java.events().await, [""; 0]);
        traffic.assert_went_to(&["web-0"]).await;
        w.step_down("web", leader.token, None).await;
        java.await_leading().await;
        assert_eq!(w.witness.terms("web").await, [leader]);
    })
    .await;
}

#[tokio::test]
async fn members_rejoin_with_the_last_leader_first_after_their_seats_expired() {
    scenario("expired", async |w| {
        let short_session = json!({"sessionTimeoutSeconds": 8});
        let mut operator = w.operator_on(short_session).await;
        let first = w.elect(json!({}), 3).await;
        w.step_down("web", first.token, Some("web-2")).await;
        let second = w.await_leader("web", "web-2").await;
        w.await_queue("web", &["web-2", "web-1", "web-0"]).await;
        let traffic = w.traffic("web-leader").await;

        operator.end("TERM").await;
        let znodes = w.znodes("/web").await;
        w.force_delete("pods/web-1").await;
        w.apply(&fixtures::pod("web-1", json!({}))).await;
        w.await_ready(&["web-1"]).await;
        znodes.await_ids(&[]).await;
        let _operator = w.operator().await;
        assert_eq!(w.await_term_after("web", second.token).await.pod, "web-2");
        assert_eq!(w.end_reason("web", &second).await, "SeatLost");
        // The new web-1 does not inherit the old one's place.
        znodes.await_ids(&["web-2", "web-0", "web-1"]).await;
        traffic.assert_went_to(&["web-2"]).await;
    })
    .await;
}

#[tokio::test]
async fn a_deleted_lease_moves_no_leader() {
    scenario("lease-deleted", async |w| {
        let (_operator, leader) = w.standard(2).await;
        let _standby = w.operator().await;
        let znodes = w.znodes("/web").await;
        let seats = znodes.seats().await;
        w.delete("leases/zoocrat").await;
        znodes.await_adoption(&seats).await;
        w.await_decisions().await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
    })
    .await;
}

#[tokio::test]
async fn a_silent_server_in_the_connect_string_costs_no_term_at_a_restart() {
    scenario("silent-server", async |w| {
        let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let settings = json!({"connectString": format!("{},{SHARED_ZOOKEEPER}", silent.local_addr().unwrap())});
        let mut operator = w.operator_on(settings.clone()).await;
        let leader = w.elect(json!({}), 1).await;
        let znodes = w.znodes("/web").await;
        let mut seats = znodes.seats().await;
        for _ in 0..8 {
            operator.end("TERM").await;
            operator = w.operator_on(settings.clone()).await;
            seats = znodes.await_adoption(&seats).await;
        }
        assert_eq!(w.await_leader("web", "web-0").await, leader);
    })
    .await;
}

#[tokio::test]
async fn a_paused_replica_that_wakes_after_another_took_over_changes_nothing() {
    scenario("paused", async |w| {
        let (sleeper, first) = w.standard(3).await;
        let mut standby = w.operator().await;
        // The paused replica wakes with a request in hand, and with a view that is two terms old.
        tokio::join!(w.step_down("web", first.token, None), sleeper.signal("STOP"));
        w.await_active(&standby).await;
        let second = w.await_leader("web", "web-1").await;
        let third = w.hand_over(&second, "web-2").await;
        let znodes = w.znodes("/web").await;
        let seats = znodes.seats().await;

        sleeper.signal("CONT").await;
        sleeper.await_log("lost the Lease").await;
        // If the woken replica had kept its session, the next round trip would show it that its marker is gone.
        w.assert_throughout(ROUND_TRIP_PERIOD, async || assert_eq!(znodes.seats().await, seats)).await;
        standby.end("TERM").await;
        znodes.await_adoption(&seats).await;
        assert_eq!(w.await_leader("web", "web-2").await, third);
        assert_eq!(w.witness.terms("web").await, [first, second, third]);
    })
    .await;
}

#[tokio::test]
async fn a_session_too_short_for_a_failover_is_reported() {
    scenario("short-session", async |w| {
        let zookeeper = w.zookeeper_with("maxSessionTimeout=6000").await;
        let _operator = w.operator_on(json!({"connectString": zookeeper.address})).await;
        w.elect(json!({}), 1).await;
        let message = w.await_condition("web", "Ready", "True", "ShortSession").await;
        assert!(message.starts_with("ZooKeeper granted a session of 6s, too short for a standby"), "{message}");
        w.await_event("Warning", "ShortSession", &message).await;
    })
    .await;
}

#[tokio::test]
async fn a_standby_adopts_the_seats_though_its_list_of_pods_outlasts_the_session() {
    adopts_without_a_list_of("pods").await;
}

#[tokio::test]
async fn a_standby_adopts_the_seats_though_its_list_of_elections_outlasts_the_session() {
    adopts_without_a_list_of("leaderelections").await;
}

async fn adopts_without_a_list_of(kind: &str) {
    scenario(&format!("slow-{kind}"), async |w| {
        w.ready_pods(2).await;
        let watched = format!("--set=watchNamespaces={{{}}},zookeeper.sessionTimeoutSeconds=10", w.namespace);
        w.install_chart_on_shared_zookeeper(&[&watched]).await;
        w.apply(&fixtures::election("web", json!({}))).await;
        let (leader, znodes) = (w.await_leader("web", "web-0").await, w.znodes("/web").await);
        let seats = znodes.await_ids(&["web-0", "web-1"]).await;
        w.apply(&fixtures::election("doomed", json!({}))).await;
        w.await_leader("doomed", "web-0").await;

        // A list that is refused takes as long as the refusal does.
        let roles = w.kubectl(&["get", "roles", "-o=json"]).await;
        let mut narrowed: Value = serde_json::from_str(&roles).unwrap();
        for role in narrowed["items"].as_array_mut().unwrap() {
            let rules = role["rules"].as_array_mut().unwrap().iter_mut();
            for rule in rules.filter(|rule| rule["resources"].as_array().unwrap().contains(&json!(kind))) {
                rule["verbs"].as_array_mut().unwrap().retain(|verb| verb != "list");
            }
        }
        let replace_roles = async |roles: String, may_list: bool| {
            let roles = roles.replace("resourceVersion", "ignored");
            w.try_kubectl(&["replace", "--validate=false", "-f", "-"], &roles).await.unwrap();
            let account = format!("--as=system:serviceaccount:{}:zoocrat", w.namespace);
            eventually("the Role has changed", async || {
                want!(w.try_kubectl(&["get", kind, &account], "").await.is_ok(), may_list);
                Ok(())
            })
            .await;
        };
        replace_roles(narrowed.to_string(), false).await;
        w.delete(&format!("pods/{}", w.active_replica().await.unwrap())).await;
        znodes.await_adoption(&seats).await;
        znodes.outlast_a_session(10).await;
        let doomed = w.znodes("/doomed").await;
        doomed.await_ids(&["web-0", "web-1"]).await;
        w.delete("leaderelections/doomed").await;
        w.await_gone("services/doomed-leader").await;

        replace_roles(roles, true).await;
        doomed.await_ids(&[]).await;
        w.hand_over(&leader, "web-1").await;
        assert_eq!(w.end_reason("web", &leader).await, "SteppedDown");
    })
    .await;
}

#[tokio::test]
async fn a_standby_that_has_missed_the_replacement_of_an_election_leaves_the_new_ones_leader_alone() {
    scenario("stale-standby", async |w| {
        let (mut active, old) = w.standard(2).await;
        let link = Link::to("127.0.0.1:6443").await;
        let placement = Placement { api_server: Some(&link.address), ..Placement::default() };
        let standby = w.place_operator(json!({"ensembles": {"default": ensemble(json!({}))}}), &[], placement);
        eventually("the standby is ready", async || http_get(&standby.address, "/readyz").await).await;
        // A standby lists the elections once it has read the Lease. Nothing outside the standby shows that list.
        w.outlast(LEASE_RENEWAL).await;

        // The stopped standby neither hears of the change nor finds out that its watch is dead.
        standby.signal("STOP").await;
        link.strand(HTTP2);
        w.delete("leaderelections/web").await;
        w.znodes("/web").await.await_ids(&[]).await;
        w.apply(&fixtures::election("web", json!({}))).await;
        let new = w.await_term_after("web", old.token).await;
        let seats = w.znodes("/web").await.await_ids(&["web-0", "web-1"]).await;
        w.await_decisions().await;
        let versions = w.versions().await;
        active.end("TERM").await;
        standby.signal("CONT").await;

        w.znodes("/web").await.await_adoption(&seats).await;
        assert_writes_nothing(w, &standby, &versions).await;
        assert_eq!(w.witness.terms("web").await, [old, new]);
    })
    .await;
}

#[tokio::test]
async fn a_list_of_several_pages_goes_on_once_the_seats_are_adopted_or_cannot_be() {
    scenario("long-list", async |w| {
        // These pods sort before the members, and so push the members off the first page.
        let idle =
            json!({"metadata": {"labels": {"app": "other"}}, "spec": {"nodeName": null, "schedulerName": "none"}});
        let pods = Vec::from_iter((0..110).map(|index| fixtures::pod(&format!("other-{index}"), idle.clone())));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": pods});
        w.try_kubectl(&["create", "-f", "-"], &list.to_string()).await.unwrap();
        let (mut active, first) = w.standard(2).await;

        active.end("TERM").await;
        let link = Link::to(SHARED_ZOOKEEPER).await;
        active = w.operator_on(json!({"connectString": link.address})).await;
        let second = w.hand_over(&first, "web-1").await;

        active.end("TERM").await;
        link.set_cut(true);
        let _last = w.operator_on(json!({"connectString": link.address})).await;
        w.await_no_leader("web").await;
        assert_eq!(w.end_reason("web", &second).await, "Disconnected");
    })
    .await;
}
