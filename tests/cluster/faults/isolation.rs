//! One bad thing stops only itself.

use std::time::Duration;

use zookeeper_client::{Acl, AuthId, Permission};

use crate::support::{fixtures::*, *};

/// A second installation takes an election over if the first leaves its question unanswered for this long.
const ANSWER_WITHIN: Duration = Duration::from_secs(15);

#[tokio::test]
async fn a_deleted_elections_seats_go_once_its_path_can_be_read_again() {
    scenario("unreadable", async |w| {
        let (_operator, first) = w.standard(2).await;
        let znodes = w.znodes("/web").await;
        let allow =
            async |rights| znodes.client.set_acl(&znodes.path, &[Acl::new(rights, AuthId::anyone())], None).await;
        allow(Permission::ADMIN).await.unwrap();
        w.kubectl(&["delete", "le", "web"]).await;
        w.await_role("web-0", None).await;
        w.apply(&election("web", json!({}))).await;
        w.await_condition("web", "Stalled", "True", "AccessDenied").await;

        allow(Permission::ALL).await.unwrap();
        w.await_term_after("web", first.token).await;
        znodes.await_ids(&["web-0", "web-1"]).await;
    })
    .await;
}

#[tokio::test]
async fn a_member_that_cannot_be_written_is_passed_over_and_holds_up_no_foreign_contender() {
    scenario("passed-over", async |w| {
        let (_operator, first) = w.standard(3).await;
        w.freeze("web-1").await;
        let second = w.hand_over(&first, "web-2").await;
        w.await_queue("web", &["web-2", "web-0", "web-1"]).await;
        let past = w.election("web").await["status"]["history"][0].clone();
        assert_eq!((&past["pod"], &past["reason"]), (&json!("web-1"), &json!("PromotionRefused")));
        assert!(text(&past["detail"]).ends_with("this pod is frozen"), "{past}");

        // With no other member left, the promotion of the frozen pod is retried for as long as it takes.
        w.force_delete("pods/web-0").await;
        w.force_delete("pods/web-2").await;
        let message = w.await_condition("web", "Stalled", "True", "WriteFailed").await;
        assert!(message.starts_with("cannot promote pod web-1: "), "{message}");
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        java.await_leading().await;

        // A new election has yet to give the pod a member's labels.
        w.apply(&pod("web-2", json!({}))).await;
        w.await_ready(&["web-2"]).await;
        w.apply(&election("other", json!({}))).await;
        w.await_answer("other-leader", "web-2").await;
        w.await_condition("other", "Ready", "True", "WriteFailed").await;

        w.thaw().await;
        w.await_condition("other", "Ready", "True", "Running").await;
        java.send("leave").await;
        assert_eq!(w.await_term_after("web", second.token).await.pod, "web-1");
    })
    .await;
}

#[tokio::test]
async fn a_watched_namespace_that_is_deleted_is_reported_and_the_other_runs_on() {
    scenario("kept", async |w| {
        w.ready_pods(2).await;
        let gone = format!("{}-gone", w.namespace);
        run("kubectl", &["create", "namespace", &gone]).await;
        w.install_chart_on_shared_zookeeper(&[&format!("--set=watchNamespaces={{{},{gone}}}", w.namespace)]).await;
        w.apply(&election("web", json!({}))).await;
        let (leader, prometheus) = (w.await_leader("web", "web-0").await, w.prometheus_for_chart());

        run("kubectl", &["delete", "namespace", &gone]).await;
        w.kubectl(&["rollout", "restart", "deployment/zoocrat"]).await;
        w.await_rollout("deployment/zoocrat").await;
        prometheus.await_values(&format!("max(ALERTS{{alertname='ZoocratWatchDown', scope='{gone}'}})"), &["1"]).await;
        eventually("a new replica is ready, and names the namespace", async || {
            want!(w.list("pods", "app.kubernetes.io/component=operator").await.len(), 2);
            let answer = w.readiness().await?;
            answer.starts_with(&format!("ok\n{gone}: cannot watch leaderelections: ")).then_some(()).ok_or(answer)
        })
        .await;
        let next = w.hand_over(&leader, "web-1").await;
        assert_eq!(w.plugin(&["doctor"]).await.0, 0);
        assert_eq!(w.witness.terms("web").await, [leader, next]);
    })
    .await;
}

#[tokio::test]
async fn a_second_installation_stands_back_says_why_and_takes_over_once_the_first_is_gone() {
    scenario("two-installations", async |w| {
        let (mut first, leader) = w.standard(2).await;
        let (zookeeper, traffic) = (w.zookeeper().await, w.traffic("web-leader").await);
        let settings = json!({"ensembles": {"default": ensemble(json!({"connectString": zookeeper.address}))}});
        let second = w.spawn_operator(settings, &["--lease=another"]);
        let oracle = w.oracle(w.prometheus_for(&[&first, &second]));

        let runs = format!("{}/zoocrat runs this election", w.namespace);
        oracle.await_warning("ZoocratSecondRelease", &["several operators", &runs, "Remove all but one"]).await;
        let (log, readiness) = (second.log(), http_get(&second.address, "/readyz").await.unwrap());
        assert!(log.contains(&runs) && readiness.contains(&runs), "{log}{readiness}");
        let its_znodes = w.znodes_on(&zookeeper.address, "/web").await;
        w.assert_throughout(ANSWER_WITHIN + MARGIN, async || assert_eq!(its_znodes.seats().await, [])).await;
        let next = w.hand_over(&leader, "web-1").await;
        assert_eq!(w.witness.terms("web").await, [leader, next.clone()]);
        assert_eq!(its_znodes.seats().await, []);

        first.end("TERM").await;
        assert_eq!(w.await_term_after("web", next.token).await.pod, "web-1");
        traffic.assert_went_to(&["web-0", "web-1"]).await;
        oracle.await_quiet().await;
    })
    .await;
}

#[tokio::test]
async fn solo_a_spec_from_a_later_release_freezes_the_election_as_it_is() {
    solo_scenario("later-spec", async |w| {
        let (mut operator, leader) = w.standard(2).await;
        let (znodes, traffic) = (w.znodes("/web").await, w.traffic("web-leader").await);
        let (seats, keys) = (znodes.seats().await, [w.keys("web-0").await, w.keys("web-1").await]);
        let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/whenDisconnected/enum/-";
        let patch = json!([{"op": "add", "path": path, "value": "Later"}]).to_string();
        run("kubectl", &["patch", "crd", "leaderelections.zoocrat.io", "--type=json", "-p", &patch]).await;
        let set = async |value| w.try_patch("leaderelections/web", json!({"spec": {"whenDisconnected": value}})).await;
        eventually("the later schema is served", async || set(json!("Later")).await).await;

        let message = w.await_condition("web", "Stalled", "True", "InvalidSpec").await;
        assert!(message.contains("unknown variant `Later`"), "{message}");
        operator.end("TERM").await;
        let operator = w.operator().await;
        znodes.await_adoption(&seats).await;
        let oracle = w.oracle(w.prometheus_for(&[&operator]));
        oracle.await_warning("ZoocratElectionStalled", &["cannot read the spec", "upgrade the operator"]).await;
        assert_eq!([w.keys("web-0").await, w.keys("web-1").await], keys);
        traffic.assert_went_to(&["web-0"]).await;

        w.force_delete("pods/web-0").await;
        w.await_field("leaderelections/web", "/status/leader", Value::Null).await;
        set(Value::Null).await.unwrap();
        let next = w.await_leader("web", "web-1").await;
        assert_eq!(w.witness.terms("web").await, [leader, next]);
    })
    .await;
}
