//! Users' Services as Helm, kustomize and server-side apply make them.

use crate::support::{fixtures::*, *};

/// Waits until the Service reaches only this pod, and the operator has let go of the selector's ownership. Before that,
/// a tool that applies a selector on the server's side is refused.
async fn await_disowned(w: &World, service: &str, pod: &str) {
    w.await_only(service, pod).await;
    eventually("the operator has let go of the selector", async || {
        let managers = w.get(&format!("services/{service}")).await["metadata"]["managedFields"].clone();
        let has = |field: &str, value: &str| managers.as_array().unwrap().iter().any(|it| it[field] == value);
        want!(has("operation", "Apply") && has("manager", "zoocrat"), false);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_chart_can_give_up_its_selector_and_be_rolled_back() {
    scenario("helm-service", async |w| {
        let (_operator, first) = w.standard(2).await;
        let chart = w.folder.join("app");
        std::fs::create_dir_all(chart.join("templates")).unwrap();
        std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
        let upgrade = async |service: Value| {
            std::fs::write(chart.join("templates/service.yaml"), serde_yaml::to_string(&service).unwrap()).unwrap();
            w.helm(&["upgrade", "--install", "app", chart.to_str().unwrap()]).await;
        };

        upgrade(unmarked_service("app", json!({"selector": {"app": "web"}}))).await;
        upgrade(service("app", json!({}))).await;
        await_disowned(w, "app", "web-0").await;
        w.step_down("web", first.token, None).await;
        await_disowned(w, "app", "web-1").await;
        w.helm(&["rollback", "app", "1"]).await;
        w.await_field("services/app", "/spec/selector", json!({"app": "web"})).await;
        w.helm(&["rollback", "app", "2"]).await;
        await_disowned(w, "app", "web-1").await;

        // A template that ranges over no labels gives an empty selector.
        let traffic = w.traffic("app").await;
        for round in ["1", "2", "3"] {
            upgrade(with(
                service("app", json!({"selector": {}})),
                json!({"metadata": {"annotations": {"round": round}}}),
            ))
            .await;
            w.await_field(
                "services/app",
                "/spec/selector",
                w.get("services/web-leader").await["spec"]["selector"].clone(),
            )
            .await;
            await_disowned(w, "app", "web-1").await;
        }
        traffic.assert_went_to(&["web-1"]).await;
        w.await_leader("web", "web-1").await;
    })
    .await;
}

#[tokio::test]
async fn a_selector_that_an_earlier_tool_left_is_reported_with_the_command_that_removes_it() {
    scenario("left-selector", async |w| {
        let (_operator, _) = w.standard(2).await;
        let old = unmarked_service("app", json!({"selector": {"app": "web"}}));
        w.try_kubectl(&["create", "-f", "-"], &old.to_string()).await.unwrap();
        w.apply(&service("app", json!({}))).await;
        let message = w.await_condition("web", "LeaderElected", "False", "ServiceConflict").await;
        assert!(message.starts_with("Service app has a selector that kubectl-create manages"), "{message}");

        let remedy =
            text(&w.await_finding("web", "problem", "ServiceConflict: Service app has a selector", 1).await["remedy"]);
        run("sh", &["-c", remedy.split_once(": ").unwrap().1]).await;
        await_disowned(w, "app", "web-0").await;

        // The Service is the user's again once the election is gone.
        w.delete("leaderelections/web").await;
        eventually("a selector can be applied", async || w.try_apply(&old).await).await;
    })
    .await;
}

#[tokio::test]
async fn what_kustomize_does_to_a_service_is_named_and_the_manuals_cure_works() {
    scenario("kustomized", async |w| {
        let _operator = w.operator().await;
        std::fs::copy("manifests/examples/active-standby.yaml", w.folder.join("shop.yaml")).unwrap();
        let apply = async |fields: &str| {
            std::fs::write(w.folder.join("kustomization.yaml"), format!("resources: [shop.yaml]\n{fields}")).unwrap();
            w.kubectl(&["apply", "-k", w.folder.to_str().unwrap()]).await;
        };
        let await_leader_alone = async |name: &str| {
            w.await_rollout(&format!("deployment/{name}")).await;
            let leader = eventually("a pod leads", async || w.labelled_leader(name).await).await;
            w.await_only(name, &leader.pod).await;
            w.await_finding(name, "ok", &leader.pod, 0).await;
        };

        apply("commonLabels: {team: billing}").await;
        let message = w.await_condition("shop", "LeaderElected", "False", "ServiceConflict").await;
        assert!(
            message.contains("kustomize adds a selector for commonLabels, and for labels with includeSelectors"),
            "{message}"
        );
        let finding = w.await_finding("shop", "problem", "ServiceConflict: Service shop has a selector", 1).await;
        assert!(text(&finding["message"]).contains("team=billing"), "{finding}");
        apply(&format!("commonLabels: {{team: billing}}\n{}", manual_block("docs/services.md", "transformers:"))).await;
        assert_eq!(w.get("deployments/shop").await["metadata"]["generation"], 1);
        await_leader_alone("shop").await;

        w.kubectl(&["delete", "-k", w.folder.to_str().unwrap()]).await;
        apply("namePrefix: prod-").await;
        w.await_finding("prod-shop", "problem", r#"Service prod-shop is marked for the election "shop", which"#, 1)
            .await;
        w.delete("leaderelections/prod-shop").await;
        let (code, report, _) = w.plugin(&["doctor"]).await;
        assert!(code == 1 && report.contains("Service prod-shop is marked for the election"), "{report}");
        std::fs::write(w.folder.join("zoocrat.yaml"), manual_block("docs/services.md", "nameReference:")).unwrap();
        apply("namePrefix: prod-\nconfigurations: [zoocrat.yaml]").await;
        await_leader_alone("prod-shop").await;
    })
    .await;
}
