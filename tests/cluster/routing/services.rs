//! Steered Services.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_elections_own_service_follows_the_spec_and_is_repaired() {
    scenario("own-service", async |w| {
        let (_operator, leader) = w.standard(2).await;
        let original = w.get("services/web-leader").await;
        for damage in [
            json!({"spec": {"selector": null}}),
            json!({"spec": {"selector": {"member.zoocrat.io/web": null, "app": "web"}}}),
            json!({"spec": {"type": "NodePort", "ports": [{"port": 81}]}}),
            json!({"metadata": {"labels": {"zoocrat.io/election": null}, "ownerReferences": null}}),
        ] {
            w.patch("services/web-leader", damage).await;
            for pointer in ["/spec", "/metadata/labels", "/metadata/ownerReferences"] {
                w.await_field("services/web-leader", pointer, original.pointer(pointer).unwrap().clone()).await;
            }
        }
        w.delete("services/web-leader").await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        assert_ne!(w.get("services/web-leader").await["metadata"]["uid"], original["metadata"]["uid"]);

        let ports = json!([
            {"name": "http", "port": 80, "targetPort": "http", "protocol": "TCP", "appProtocol": "http"},
            {"name": "dns", "port": 53, "targetPort": 53, "protocol": "UDP"},
        ]);
        w.apply(&election("web", json!({"service": {"ports": ports}}))).await;
        w.await_field("services/web-leader", "/spec/ports", ports).await;
        w.await_answer("web-leader", "web-0").await;

        w.apply(&election("web", json!({"service": null}))).await;
        w.await_gone("services/web-leader").await;
        assert_eq!(w.witness.terms("web").await, [leader]);
    })
    .await;
}

#[tokio::test]
async fn a_users_service_gets_a_selector_and_one_annotation_and_nothing_else() {
    scenario("user-service", async |w| {
        let (_operator, first) = w.standard(2).await;
        let mine = service("mine", json!({"type": "NodePort", "sessionAffinity": "None"}));
        let created = w.apply(&mine).await;
        let followers = with(
            service("followers", json!({"selector": {"role.zoocrat.io/web": "follower"}})),
            json!({"metadata": {"labels": null}}),
        );
        w.apply(&followers).await;
        w.await_answer("mine", "web-0").await;
        w.await_answer("followers", "web-1").await;
        let steered = w.get("services/mine").await;
        assert_eq!(with(steered["spec"].clone(), json!({"selector": null})), created["spec"]);
        assert_eq!(steered["metadata"]["annotations"], json!({"zoocrat.io/term": first.token.to_string()}));
        assert_eq!(steered["metadata"]["labels"], created["metadata"]["labels"]);

        w.patch("services/mine", json!({"spec": {"selector": {"app": "web"}}})).await;
        w.await_field("services/mine", "/spec/selector", steered["spec"]["selector"].clone()).await;

        w.step_down("web", first.token, None).await;
        w.await_answer("mine", "web-1").await;
        w.await_answer("followers", "web-0").await;

        // A Service that loses its mark is closed. Otherwise it would stay with web-1 after that pod's term.
        w.label("services/mine", json!({"zoocrat.io/election": null})).await;
        eventually("the Service is closed", async || w.is_closed("mine", "web").await).await;

        w.apply(&service("returned", json!({}))).await;
        w.await_answer("returned", "web-1").await;
        let take_back =
            json!({"metadata": {"labels": {"zoocrat.io/election": null}}, "spec": {"selector": {"app": "web"}}});
        w.patch("services/returned", take_back).await;
        w.await_field("services/returned", "/spec/selector", json!({"app": "web"})).await;
    })
    .await;
}

#[tokio::test]
async fn a_service_that_someone_else_manages_is_left_alone_and_reported() {
    scenario("conflict", async |w| {
        let (_operator, first) = w.standard(2).await;
        let contested = w.apply(&service("theirs", json!({"selector": {"app": "web"}}))).await;
        let message = w.await_condition("web", "Stalled", "True", "ServiceConflict").await;
        let start =
            "Service theirs has a selector that tests manages (app=web), so it does not follow the leader. Remove";
        assert!(message.starts_with(start), "{message}");
        w.await_condition("web", "Ready", "False", "ServiceConflict").await;
        w.await_condition("web", "LeaderElected", "False", "ServiceConflict").await;
        w.step_down("web", first.token, None).await;
        w.await_answer("web-leader", "web-1").await;
        assert_eq!(w.get("services/theirs").await, contested);

        // The contested Service reaches the election's pods whoever leads.
        let znodes = w.znodes("/web").await;
        let foreign = znodes.sit(b"vm").await;
        w.await_queue("web", &["web-1", "web-0", "vm"]).await;
        for _ in 0..2 {
            let (code, _, error) = w.plugin(&["step-down"]).await;
            assert!(code == 1 && error.contains(" leads web") && error.contains("but Service theirs"), "{error}");
        }
        let (code, _, error) = w.plugin(&["await", "--timeout=0"]).await;
        let expected = r#"no working leader yet: "vm" (foreign) leads web, but Service theirs"#;
        assert!(code == 1 && error.starts_with(expected), "{error}");
        znodes.client.delete(&foreign, None).await.unwrap();

        w.apply(&service("theirs", json!({}))).await;
        w.await_condition("web", "Stalled", "False", "NotStalled").await;
        w.await_answer("theirs", "web-1").await;

        let squatter = w.apply(&unmarked_service("api-leader", json!({}))).await;
        w.apply(&election("api", json!({}))).await;
        assert_eq!(
            w.await_condition("api", "Stalled", "True", "ServiceConflict").await,
            "Service api-leader exists and was not made by zoocrat. Delete that Service, or remove spec.service."
        );
        assert_eq!(w.get("services/api-leader").await, squatter);
        w.delete("services/api-leader").await;
        w.await_leader("api", "web-0").await;
    })
    .await;
}

/// A drain does this when it evicts the leader and then the leader's successor.
#[tokio::test]
async fn a_service_stays_open_when_the_successor_is_deleted_before_it_has_the_traffic() {
    scenario("deleted-successor", async |w| {
        let (_operator, listener) = (w.operator().await, w.listening_pods(4).await);
        w.apply(&election("web", json!({"listener": {"port": 9090, "timeoutSeconds": 300}}))).await;
        let first = w.await_leader("web", "web-0").await;
        w.await_queue("web", &["web-0", "web-1", "web-2", "web-3"]).await;
        w.await_answer("web-leader", "web-0").await;
        let (service, traffic) = (w.get("services/web-leader").await, w.traffic("web-leader").await);

        listener.hold("isLeader");
        w.step_down("web", first.token, None).await;
        listener.await_call("web-1", "isLeader", |_| true).await;
        w.delete("pods/web-1").await;
        listener.await_call("web-2", "isLeader", |_| true).await;
        w.force_delete("pods/web-2").await;
        listener.await_call("web-3", "isLeader", |_| true).await;
        assert_eq!(w.get("services/web-leader").await["spec"]["selector"], service["spec"]["selector"]);

        listener.answer_all();
        traffic.assert_went_to(&["web-0", "web-3"]).await;
    })
    .await;
}

#[tokio::test]
async fn manifests_applied_in_a_loop_during_failovers_show_no_conflict_and_no_diff() {
    scenario("gitops", async |w| {
        let _operator = w.operator().await;
        let tracked = json!({"metadata": {
            "labels": {"app.kubernetes.io/instance": "shop"},
            "annotations": {"argocd.argoproj.io/tracking-id": "shop:zoocrat.io/LeaderElection:shop/web"},
        }});
        let items = [
            with(election("web", json!({})), tracked),
            service("mine", json!({})),
            workload("Deployment", 3, template(0)),
        ];
        let manifests = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        let kubectl = async |args: &[&str]| w.try_kubectl(&[args, &["-f", "-"]].concat(), &manifests).await.unwrap();
        kubectl(&["apply", "--server-side"]).await;
        w.await_rollout("deployment/web").await;

        let mut leader = w.await_term_after("web", 0).await;
        for round in 0..6 {
            let fail_over = async {
                if round % 2 == 0 {
                    w.step_down("web", leader.token, None).await
                } else {
                    w.delete(&format!("pods/{}", leader.pod)).await
                }
                w.await_term_after("web", leader.token).await
            };
            let sync = async {
                for _ in 0..3 {
                    kubectl(&["apply", "--server-side"]).await;
                }
            };
            leader = tokio::join!(fail_over, sync).0;
            w.await_answer("mine", &leader.pod).await;
        }
        w.await_rollout("deployment/web").await;
        // `kubectl diff --server-side` reads an object twice, and shows a status that changes in between as a
        // difference. The status changes until the deleted pods are gone and their replacements are in the queue.
        eventually("the status lists the three pods and no other", async || {
            let status = w.election("web").await["status"].clone();
            let reasons = Vec::from_iter(status["notNext"].as_array().into_iter().flatten().map(|it| &it["reason"]));
            want!(json!([status["participantCount"], reasons]), json!([3, ["LaterInQueue"]]));
            Ok(())
        })
        .await;
        assert_eq!(kubectl(&["diff", "--server-side"]).await, "");
        kubectl(&["apply"]).await;
        assert_eq!(kubectl(&["diff"]).await, "");
        assert_eq!(w.await_leader("web", &leader.pod).await, leader);

        let own = w.get("services/web-leader").await["metadata"].clone();
        assert_eq!(own["labels"], json!({"zoocrat.io/election": "web", "app.kubernetes.io/managed-by": "zoocrat"}));
        assert_eq!(own["annotations"], json!({"zoocrat.io/term": leader.token.to_string()}));
    })
    .await;
}
