//! Equal, nested and crowded paths.

use zookeeper_client::{Acls, CreateMode};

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
async fn a_later_election_stays_out_of_another_namespaces_path_unless_both_say_that_they_share_it() {
    scenario("collision-z", async |a| {
        a.beside("collision-b", async |b| {
            let operator = operator_for(a, b);
            let spec = |shared: bool| json!({"path": format!("/{}", a.namespace), "sharedPath": shared});
            let first = a.elect(spec(false), 1).await;
            b.ready_pods(1).await;
            b.apply(&election("web", spec(true))).await;
            b.apply(&election("spy", with(spec(true), json!({"mode": "Observe"})))).await;

            let message =
                format!("the earlier election {}/web has this path, so this election does not run", a.namespace);
            for name in ["web", "spy"] {
                assert!(b.await_condition(name, "Stalled", "True", "SharedPath").await.starts_with(&message));
                b.await_condition(name, "Ready", "False", "SharedPath").await;
                let status = b.election(name).await["status"].to_string();
                assert!(!status.contains("web-0"), "{status}");
            }
            b.await_finding("web", "problem", &format!("SharedPath: {message}"), 1).await;
            b.delete("leaderelections/spy").await;
            let labels = format!(r#"{{namespace="{}",election="web",other="{}/web"}} 1"#, b.namespace, a.namespace);
            assert!(collisions(&operator).await.iter().any(|line| line.ends_with(&labels)));
            a.await_queue("web", &["web-0"]).await;
            a.await_problems("web", &[]).await;
            assert_eq!(a.await_leader("web", "web-0").await, first);

            a.apply(&election("web", spec(true))).await;
            b.await_condition("web", "Ready", "True", "Running").await;
            a.await_queue("web", &["web-0", "web-0"]).await;
            assert_eq!(collisions(&operator).await, [""; 0]);
            // Both pods are named web-0, and no table about namespace b may show the pod of namespace a as its own.
            let table = b.kubectl(&["get", "leaderelections"]).await;
            assert!(table.contains("ForeignLeader") && !table.contains("web-0"), "{table}");
            a.step_down("web", first.token, None).await;
            b.await_leader("web", "web-0").await;

            // To stop sharing takes the path from nobody who was there first.
            b.apply(&election("web", spec(false))).await;
            a.await_term_after("web", first.token).await;
            b.await_problems("web", &["SharedPath"]).await;
            a.delete("leaderelections/web").await;
            b.await_condition("web", "Ready", "True", "Running").await;
            b.await_leader("web", "web-0").await;

            b.apply(&election("twin", spec(false))).await;
            b.await_finding("twin", "warning", "the path is also that of election web", 0).await;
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

async fn await_removal(znodes: &Znodes, path: &str) {
    eventually(&format!("{path} is gone"), async || {
        want!(znodes.client.check_stat(path).await, Ok(None));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn nested_paths_disturb_nobody_in_either_order_and_go_with_their_elections() {
    scenario("nested-a", async |a| {
        a.beside("nested-b", async |b| {
            let (_operator, znodes) = (operator_for(a, b), a.znodes("/apps/web").await);
            let intrude = async |name: &str, path: String| {
                b.apply(&election(name, json!({"path": path}))).await;
            };
            b.ready_pods(1).await;
            intrude("early-below", format!("{}/0/deep", znodes.path)).await;
            intrude("early-above", format!("/{}", a.namespace)).await;
            b.await_leader("early-below", "web-0").await;
            let first = a.elect(json!({"path": znodes.path}), 2).await;
            intrude("late-below", format!("{}/latch-0000000000", znodes.path)).await;
            intrude("late-above", format!("/{}/apps", a.namespace)).await;
            for name in ["early-below", "early-above", "late-below", "late-above"] {
                b.await_leader(name, "web-0").await;
                b.await_queue(name, &["web-0"]).await;
            }
            // A znode with the name of the next seat would keep that seat from being made.
            let seat = znodes.seats().await.into_iter().find(|seat| seat.id == "web-0").unwrap().name;
            intrude("squatter", format!("{}/{}0000000005", znodes.path, &seat[..seat.len() - 10])).await;
            b.await_condition("squatter", "Stalled", "True", "ReservedPath").await;

            let second = a.hand_over(&first, "web-1").await;
            a.await_queue("web", &["web-1", "web-0"]).await;
            a.await_problems("web", &[]).await;
            assert_eq!(a.witness.terms("web").await, [first, second]);

            // Curator would count a nested path, so none is made beside its clients, and an older one is reported.
            let foreign = znodes.sit(b"java").await;
            a.await_problems("web", &["StrayNode"]).await;
            intrude("beside-java", format!("{}/new/deep", znodes.path)).await;
            let message = b.await_condition("beside-java", "Stalled", "True", "ReservedPath").await;
            assert!(message.contains("has foreign contenders"), "{message}");
            b.kubectl(&["delete", "leaderelections", "--all"]).await;
            a.await_problems("web", &[]).await;
            znodes.await_ids(&["web-1", "web-0", "java"]).await;

            znodes.client.delete(&foreign, None).await.unwrap();
            a.delete("leaderelections/web").await;
            await_removal(&znodes, &format!("/{}", a.namespace)).await;
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn an_applications_settings_are_neither_shown_nor_removed() {
    scenario("settings", async |w| {
        let (_operator, znodes) = (w.operator().await, w.znodes("/settings").await);
        let create = async |name: &str, mode: CreateMode| {
            let path = format!("{}/{name}", znodes.path);
            znodes.client.create(&path, b"hunter2", &mode.with_acls(Acls::anyone_all())).await.unwrap();
            path
        };
        znodes.client.mkdir(&znodes.path, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.unwrap();
        let children = [
            create("database", CreateMode::Persistent).await,
            create("file-lock-0000000001", CreateMode::Persistent).await,
            create("session", CreateMode::Ephemeral).await,
        ];
        for (name, mode) in [("latch", "Latch"), ("observer", "Observe")] {
            w.apply(&election(name, json!({"path": "/settings", "mode": mode}))).await;
            w.await_field(&format!("leaderelections/{name}"), "/status/participantCount", json!(3)).await;
        }
        assert!(!w.kubectl(&["get", "leaderelections,events", "-o=yaml"]).await.contains("hunter2"));

        for child in children {
            znodes.client.delete(&child, None).await.unwrap();
        }
        w.elect(json!({"path": "/settings/web"}), 1).await;
        w.kubectl(&["delete", "leaderelections", "--all"]).await;
        await_removal(&znodes, &format!("{}/web", znodes.path)).await;
        w.assert_throughout(MARGIN, async || assert!(znodes.client.check_stat(&znodes.path).await.unwrap().is_some()))
            .await;
    })
    .await;
}

#[tokio::test]
async fn slow_thousands_of_large_foreign_seats_take_little_memory_and_too_many_stall_only_their_namespace() {
    scenario("large-seats", async |w| {
        let other = format!("--watch-namespace=large-other-{}", std::process::id());
        let operator =
            w.spawn_operator(json!({"ensembles": {"default": ensemble(json!({}))}}), &[&other, "--log=warn"]);
        let znodes = w.znodes("/crowd").await;
        let join = async |index: usize| {
            let name = format!("e{index}");
            w.apply(&election(&name, json!({"path": "/crowd", "service": null}))).await;
            w.await_field(&format!("leaderelections/{name}"), "/status/observedGeneration", json!(1)).await;
        };
        w.elect(json!({}), 1).await;
        let before = peak_megabytes(operator.pid());
        for _ in 0..3000 {
            znodes.sit(&[b'x'; 8192]).await;
        }
        for index in 0..4 {
            join(index).await;
            w.await_field(
                &format!("leaderelections/e{index}"),
                "/status/participants/99/id",
                json!("x".repeat(511) + "…"),
            )
            .await;
        }
        let growth = peak_megabytes(operator.pid()) - before;
        println!("the peak of memory has grown by {growth} MB");
        assert!(growth < 30, "{growth} MB");

        for index in 4..17 {
            join(index).await;
        }
        let message = w.await_condition("e16", "Stalled", "True", "TooManySeats").await;
        assert!(message.contains("more than 50000 foreign seats"), "{message}");
        w.beside("large-other", async |other| {
            let znodes = other.znodes("/web").await;
            znodes.sit(b"java").await;
            other.apply(&election("web", json!({}))).await;
            other.await_queue("web", &["java"]).await;
        })
        .await;
    })
    .await;
}
