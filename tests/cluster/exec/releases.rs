//! Converting a workload to `zoocrat exec`, and rolling out good and broken releases of it.

use crate::support::{fixtures::*, *};

const BROKEN: &str = "exit 1";

/// The program of a good release. With no `exec`, its lines have the token 1. It takes a second to stop.
fn good(release: u32) -> String {
    format!(
        "release={release}; trap 'left=20' TERM; until [ \"$left\" = 0 ]; do echo $POD ${{ZOOCRAT_TERM:-1}} >>/shared; \
         sleep 0.05; left=${{left:+$((left - 1))}}; done"
    )
}

async fn roll_out(w: &World, journal: &Journal, kind: &str, replicas: u32, script: &str) {
    let workload = injected(&journal.plain_workload(kind, replicas, script), &[]).await;
    let own =
        if kind == "StatefulSet" { json!({"serviceName": "web"}) } else { json!({"progressDeadlineSeconds": 60}) };
    let manifest = with(workload, json!({"spec": own})).to_string();
    w.try_kubectl(&["apply", "--server-side", "--force-conflicts", "-f", "-"], &manifest).await.unwrap();
}

async fn reasons_after(w: &World, token: i64) -> Vec<String> {
    let history = w.election("web").await["status"]["history"].take();
    let ended = history.as_array().into_iter().flatten().rev().filter(|past| past["term"].as_i64() >= Some(token));
    ended.map(|past| text(&past["reason"])).collect()
}

async fn pod_names(w: &World) -> Vec<String> {
    let pods = w.list("pods", "app=web").await;
    let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    staying.map(|pod| text(&pod["metadata"]["name"])).collect()
}

/// Waits until a trial has failed and an old pod works again.
async fn await_stall(w: &World, journal: &Journal, before: &Leader) -> Leader {
    let finding = w.await_finding("web", "problem", "ReleaseFailed: the rollout is held", 1).await;
    assert!(text(&finding["message"]).contains("exited with status 1"), "{finding}");
    journal.await_run_after(before.token).await
}

#[tokio::test]
async fn a_running_deployment_is_converted_and_then_keeps_its_old_pod_until_a_release_works() {
    scenario("exec-release", async |w| {
        let (_operator, journal) = (w.operator().await, w.journal("journal"));
        w.apply(&journal.plain_workload("Deployment", 1, &good(0))).await;
        journal.await_run_after(0).await;
        roll_out(w, &journal, "Deployment", 1, &good(0)).await;
        w.apply(&election("web", grants(6))).await;
        w.await_condition("web", "LeaderElected", "False", "UnguardedPod").await;
        let first = journal.await_run_after(1).await;
        assert_eq!((pod_names(w).await, reasons_after(w, 0).await), (vec![first.pod.clone()], vec![]));

        roll_out(w, &journal, "Deployment", 1, BROKEN).await;
        let back = await_stall(w, &journal, &first).await;
        assert_eq!(
            (&back.pod, reasons_after(w, 0).await),
            (&first.pod, ["NewRelease", "GrantLost"].map(String::from).into())
        );

        roll_out(w, &journal, "Deployment", 1, &good(1)).await;
        w.await_rollout("deployment/web").await;
        let last = journal.await_more().await;
        assert_eq!(
            (pod_names(w).await, reasons_after(w, back.token).await),
            (vec![last.pod], vec!["NewRelease".into()])
        );
        w.await_problems("web", &[]).await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_broken_release_fails_kubectls_wait_also_while_the_operator_is_down_and_a_good_one_costs_one_handover() {
    scenario("exec-rollout", async |w| {
        let (mut operator, journal) = (w.operator().await, w.journal("journal"));
        roll_out(w, &journal, "Deployment", 3, &good(0)).await;
        w.apply(&election("web", with(grants(20), json!({"service": {"ports": [{"port": 9090}]}})))).await;
        w.await_rollout("deployment/web").await;
        let (first, old_pods) = (journal.await_run_after(0).await, pod_names(w).await);

        operator.end("TERM").await;
        roll_out(w, &journal, "Deployment", 3, BROKEN).await;
        let error = w.try_kubectl(&["rollout", "status", "deployment/web", "--timeout=3m"], "").await.unwrap_err();
        assert!(error.contains("exceeded its progress deadline"), "{error}");
        let _operator = w.operator().await;
        let back = await_stall(w, &journal, &first).await;
        w.assert_throughout(std::time::Duration::from_secs(30), async || {
            let pods = pod_names(w).await;
            assert!(old_pods.iter().all(|pod| pods.contains(pod)), "{pods:?}");
            assert_eq!(journal.await_more().await, back);
        })
        .await;

        w.step_down("web", back.token, None).await;
        let back = await_stall(w, &journal, &back).await;
        assert_eq!(
            w.election("web").await["status"]["history"][0]["reason"],
            "GrantLost",
            "the release was tried again"
        );
        w.kubectl(&["rollout", "undo", "deployment/web"]).await;
        w.await_rollout("deployment/web").await;
        assert_eq!((pod_names(w).await, journal.await_more().await), (old_pods, back.clone()));

        roll_out(w, &journal, "Deployment", 3, &good(1)).await;
        let on_trial = journal.await_run_after(back.token).await;
        w.await_ready(&[&on_trial.pod]).await;
        let conditions = w.get(&format!("pods/{}", on_trial.pod)).await["status"]["conditions"].to_string();
        assert!(conditions.contains("OnTrial"), "a Service can reach the leader during its trial: {conditions}");
        w.await_rollout("deployment/web").await;
        assert_eq!(
            (journal.await_more().await, reasons_after(w, back.token).await),
            (on_trial, vec!["NewRelease".into()])
        );
    })
    .await;
}

#[tokio::test]
async fn slow_a_statefulset_stalls_on_a_broken_release_and_hands_over_once_for_a_good_one() {
    scenario("exec-set", async |w| {
        let (_operator, journal) = (w.operator().await, w.journal("journal"));
        w.apply(&election("web", grants(6))).await;
        roll_out(w, &journal, "StatefulSet", 2, &good(0)).await;
        w.await_rollout("statefulset/web").await;
        let first = journal.await_run_after(0).await;

        roll_out(w, &journal, "StatefulSet", 2, BROKEN).await;
        let back = await_stall(w, &journal, &first).await;
        w.try_kubectl(&["rollout", "status", "statefulset/web", "--timeout=30s"], "").await.unwrap_err();
        assert_eq!((journal.await_more().await, back.pod.as_str()), (back.clone(), "web-0"));

        roll_out(w, &journal, "StatefulSet", 2, &good(1)).await;
        w.delete("pods/web-1").await;
        w.await_rollout("statefulset/web").await;
        assert_eq!(
            (journal.await_more().await.pod, reasons_after(w, back.token).await),
            ("web-1".into(), vec!["NewRelease".into()])
        );
    })
    .await;
}

#[tokio::test]
async fn slow_helm_waits_in_vain_for_a_broken_release_and_inject_filters_what_helm_and_kustomize_print() {
    scenario("exec-helm", async |w| {
        let (_operator, journal, chart) = (w.operator().await, w.journal("journal"), w.folder.join("chart"));
        std::fs::create_dir_all(chart.join("templates")).unwrap();
        std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}").unwrap();
        std::fs::write(chart.join("kustomization.yaml"), "resources: [templates/web.yaml]").unwrap();
        let (folder, file) = (chart.to_str().unwrap(), chart.join("templates/web.yaml"));
        let release = async |render: &str, script: &str| {
            std::fs::write(&file, serde_yaml::to_string(&journal.plain_workload("Deployment", 1, script)).unwrap())
                .unwrap();
            let filter = format!("{render} \"$0\" | \"$1\" inject --image=zoocrat:{} exec", env!("CARGO_PKG_VERSION"));
            std::fs::write(&file, run("sh", &["-c", &filter, folder, env!("CARGO_BIN_EXE_zoocrat")]).await).unwrap();
            w.try_helm(&["upgrade", "--install", "web", folder, "--wait", "--timeout=45s"]).await
        };
        w.apply(&election("web", grants(6))).await;
        release("helm template", &good(0)).await.unwrap();
        let first = journal.await_run_after(0).await;
        release("kubectl kustomize", "sleep 5; exit 1").await.unwrap_err();
        assert_eq!(await_stall(w, &journal, &first).await.pod, first.pod);
    })
    .await;
}
