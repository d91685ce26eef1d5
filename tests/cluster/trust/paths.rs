//! One path in several namespaces.

use crate::support::{fixtures::*, *};

/// An operator for both namespaces, whose ensemble has no prefix to keep them apart, as in the default chart.
fn operator_for(a: &World, b: &World) -> OperatorProcess {
    let settings = json!({"ensembles": {"default": ensemble(json!({"namespace": null}))}});
    a.spawn_operator(settings, &["--watch-namespace", &b.namespace])
}

async fn collisions(operator: &OperatorProcess) -> Vec<String> {
    let page = http_get(&operator.address, "/metrics").await.unwrap();
    page.lines().filter(|line| line.starts_with("zoocrat_election_path_collision")).map(str::to_owned).collect()
}

#[tokio::test]
async fn the_example_in_two_namespaces_has_a_leader_in_each() {
    scenario("example-a", async |a| {
        a.beside("example-b", async |b| {
            let _operator = operator_for(a, b);
            for w in [a, b] {
                w.kubectl(&["apply", "-f", "manifests/examples/web.yaml"]).await;
                w.await_rollout("deployment/web").await;
            }
            let (of_a, of_b) = (a.await_term_after("web", 0).await, b.await_term_after("web", 0).await);
            a.kubectl(&["rollout", "restart", "deployment/web"]).await;
            a.kubectl(&["rollout", "status", "deployment/web"]).await;
            a.await_term_after("web", of_a.token).await;
            assert_eq!(b.await_leader("web", &of_b.pod).await, of_b);
            for w in [a, b] {
                w.await_condition("web", "Ready", "True", "Running").await;
                assert_eq!(w.election("web").await["status"]["path"], format!("/services/{}/web", w.namespace));
            }
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_path_that_two_namespaces_share_is_one_queue_and_is_loud_until_both_say_that_it_is_meant() {
    scenario("collision-a", async |a| {
        a.beside("collision-b", async |b| {
            let operator = operator_for(a, b);
            let spec = |shared: bool| json!({"path": format!("/{}", a.namespace), "sharedPath": shared});
            let first = a.elect(spec(false), 1).await;
            b.ready_pods(1).await;
            b.apply(&election("web", spec(false))).await;

            for (w, other) in [(a, b), (b, a)] {
                let message = format!(
                    "the path is also that of election {}/web, so only one of their pods leads",
                    other.namespace
                );
                let in_full = format!(
                    "{message}. Create this election again with {{namespace}} in its path. If sharing is meant, set \
                     sharedPath: true on each."
                );
                w.await_condition("web", "Degraded", "True", "SharedPath").await;
                w.await_event("Warning", "SharedPath", &in_full).await;
                w.await_finding("web", "problem", &format!("SharedPath: {message}"), 1).await;
                let labels =
                    format!(r#"{{namespace="{}",election="web",other="{}/web"}} 1"#, w.namespace, other.namespace);
                assert!(collisions(&operator).await.iter().any(|line| line.ends_with(&labels)));
            }

            // Both pods are named web-0, and no table about namespace b may show the pod of namespace a as its own.
            b.await_condition("web", "LeaderElected", "True", "ForeignLeader").await;
            // That leader is not meant to be there, so it does not make the election Ready.
            b.await_condition("web", "Ready", "False", "Progressing").await;
            b.await_problems("web", &["NoWorkingLeader", "SharedPath"]).await;
            let table = b.kubectl(&["get", "leaderelections"]).await;
            assert!(table.contains("NoWorkingLeader   ForeignLeader") && !table.contains("web-0"), "{table}");
            let (_, table, _) = b.plugin(&["status"]).await;
            assert!(table.contains(r#""web-0" (foreign)"#) && table.contains("NoWorkingLeader"), "{table}");

            a.apply(&election("web", spec(true))).await;
            a.await_field("leaderelections/web", "/status/observedGeneration", json!(2)).await;
            a.await_condition("web", "Ready", "True", "SharedPath").await;
            b.apply(&election("web", spec(true))).await;
            for w in [a, b] {
                w.await_condition("web", "Ready", "True", "Running").await;
            }
            assert_eq!(collisions(&operator).await, [""; 0]);
            a.step_down("web", first.token, None).await;
            b.await_leader("web", "web-0").await;

            // Deleting one of the two elections also ends the warning.
            b.apply(&election("web", spec(false))).await;
            a.await_condition("web", "Ready", "True", "SharedPath").await;
            b.delete("leaderelections/web").await;
            a.await_condition("web", "Ready", "True", "Running").await;
            a.await_leader("web", "web-0").await;

            a.apply(&election("twin", spec(false))).await;
            a.await_finding("twin", "warning", "the path is also that of election web", 0).await;
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn only_the_exact_placeholder_is_filled_in_and_a_path_that_grows_too_long_is_refused() {
    scenario("placeholder", async |w| {
        let _operator = w.operator().await;
        w.elect(json!({"path": "/{namespace}-{name}/{Namespace}/{namespace}"}), 1).await;
        w.znodes(&format!("/{0}-{{name}}/{{Namespace}}/{0}", w.namespace)).await.await_ids(&["web-0"]).await;
    })
    .await;
    scenario(&"n".repeat(50), async |w| {
        let _operator = w.operator().await;
        w.apply(&election("web", json!({"path": "/{namespace}".repeat(42)}))).await;
        let message = w.await_condition("web", "Stalled", "True", "InvalidSpec").await;
        assert!(message.contains("it has more than 2048 characters. "), "{message}");
    })
    .await;
}
