//! Jobs under `zoocrat exec`.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::support::{fixtures::*, *};

/// Works until `/tmp/status` has the status to exit with.
const UNTIL_TOLD: &str = "until [ -s /tmp/status ]; do echo $POD $ZOOCRAT_TERM >>/shared; sleep 0.05; done; s=$(cat /tmp/status); rm /tmp/status; exit $s";
const ONLY_BY_HAND: &str = "0 0 31 2 *";

fn job(turns: Value) -> Value {
    with(grants(6), json!({"mode": "Selector", "turns": turns}))
}

async fn finish(w: &World, run: &Leader, status: u8) {
    w.kubectl(&["exec", &run.pod, "--", "sh", "-c", &format!("echo {status} >/tmp/status")]).await;
}

async fn turns(w: &World) -> Value {
    w.election("web").await["status"]["turns"].take()
}

#[tokio::test]
async fn run_now_waits_for_the_result_of_the_last_try_also_while_the_job_is_suspended() {
    scenario("job-now", async |w| {
        let _operator = w.operator().await;
        let spec = job(json!({"schedule": "* * * * *", "suspend": true, "retries": 1}));
        let journal = w.workers(&["node-a"; 2], UNTIL_TOLD, spec).await;
        assert_eq!(w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await, "turns are suspended");
        let run_now = async |statuses: [u8; 2]| {
            let work = async {
                let mut token = journal.runs().last().map_or(0, |run| run.token);
                for status in statuses {
                    let run = journal.await_run_after(token).await;
                    // A connection that breaks must not end the turn.
                    let ip = w.pod_ip(&run.pod).await;
                    let broken = try_run("ss", &["--kill", "--no-header", "dst", &socket_address(&ip, 9090)], "").await;
                    assert!(broken.unwrap().contains(&ip));
                    assert_eq!(journal.await_more().await, run);
                    finish(w, &run, status).await;
                    token = run.token;
                }
            };
            futures::join!(w.plugin(&["run-now"]), work).0
        };
        let (code, _, error) = run_now([3, 4]).await;
        assert!(
            code == 1
                && error
                    .contains("web-1 ended with TurnFailed (the command exited with status 4), and no retry is left"),
            "{error}"
        );
        let (code, output, _) = run_now([3, 0]).await;
        assert!(code == 0 && output.starts_with("the turn in pod web-1 succeeded"), "{output}");
        assert_eq!(journal.runs().len(), 4);

        assert!(w.plugin(&["resume"]).await.2.contains("the job stays suspended"));
        let shown = w.plugin(&["status", "web"]).await.1;
        for part in ["* * * * * (UTC), suspended", "Succeeded", "kubectl logs web-1"] {
            assert!(shown.contains(part), "{shown}");
        }
        let command =
            shown.lines().find(|line| line.starts_with("Last log:")).unwrap().split("kubectl ").nth(1).unwrap();
        assert!(run("kubectl", &Vec::from_iter(command.split(' '))).await.contains("starting the command"));
        w.await_condition("web", "Ready", "True", "Running").await;

        // A job with `autoRequeue: false`, as 0.2.0 stored it, runs out of pods.
        w.edit_spec(json!({"turns": {"autoRequeue": false, "suspend": null, "schedule": null, "intervalSeconds": 1}}))
            .await;
        for _ in 0..2 {
            finish(
                w,
                &journal
                    .await_run_after(w.election("web").await["status"]["history"][0]["term"].as_i64().unwrap())
                    .await,
                0,
            )
            .await;
            w.await_field("leaderelections/web", "/status/history/0/term", json!(journal.runs().pop().unwrap().token))
                .await;
        }
        let message = w.await_condition("web", "LeaderElected", "False", "NoEligibleMember").await;
        assert!(message.contains("Set turns.autoRequeue: true"), "{message}");
        w.await_finding("web", "problem", "0 of 2 selected pods are eligible", 1).await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_turn_that_a_dead_pod_never_started_passes_on_with_no_retry() {
    solo_scenario("job-dead-pod", async |w| {
        let _operator = w.operator().await;
        let journal = w.workers(&["node-b", "node-a"], UNTIL_TOLD, job(json!({"schedule": ONLY_BY_HAND}))).await;
        w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
        w.outlast(std::time::Duration::from_secs(7)).await;

        // The turn is due before the node is known to be lost.
        run("lab", &["cut"]).await;
        let work = async { finish(w, &journal.await_run_after(0).await, 0).await };
        assert_eq!(futures::join!(w.plugin(&["run-now"]), work).0.0, 0);
        let first = w.election("web").await["status"]["history"][1].take();
        assert_eq!((&first["pod"], &first["notStarted"]), (&json!("web-0"), &json!(true)));

        heal_node_b().await;
        // The pod on the lost node was passed over, and is put first again.
        w.annotate("pods/web-1", json!({"retired.zoocrat.io/web": "by hand"})).await;
        w.await_queue("web", &["web-0"]).await;
        eventually("the operator reaches web-0 again", async || {
            want!(w.election("web").await["status"]["oldLeaders"], Value::Null);
            Ok(())
        })
        .await;
        w.outlast(SLOWEST_RETRY + MARGIN).await;
        w.annotate("pods/web-1", json!({"retired.zoocrat.io/web": null})).await;
        w.await_queue("web", &["web-0", "web-1"]).await;
        let due = Timestamp::from_second((Timestamp::now().as_second() + 70) / 60 * 60).unwrap();
        w.edit_spec(json!({"turns": {"schedule": due.strftime("%M %H * * *").to_string()}})).await;
        await_clock(due - SignedDuration::from_secs(1)).await;
        run("lab", &["cut"]).await;
        let scheduled = journal.await_run_after(journal.runs()[0].token).await;
        finish(w, &scheduled, 0).await;
        assert_eq!((w.end_reason("web", &scheduled).await.as_str(), scheduled.pod.as_str()), ("TurnFinished", "web-1"));
        w.await_field("leaderelections/web", "/status/turns/nextStart", json!(due + SignedDuration::from_hours(24)))
            .await;
        heal_node_b().await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_rollout_lets_a_turn_finish_and_a_retry_goes_to_a_new_pod() {
    scenario("job-rollout", async |w| {
        let (_operator, journal) = (w.operator().await, w.journal("journal"));
        let roll_out = async |grace: u32| {
            let set = injected(&journal.plain_workload("StatefulSet", 2, UNTIL_TOLD), &[]).await;
            let template = json!({"spec": {"terminationGracePeriodSeconds": grace}});
            w.apply(&with(set, json!({"spec": {"serviceName": "web", "minReadySeconds": 0, "template": template}})))
                .await;
        };
        let turn_in_web_1 = async || {
            w.await_rollout("statefulset/web").await;
            let (after, asks) = (journal.runs().last().map_or(0, |run| run.token), ["run-now", "--timeout=0"]);
            w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "by hand"})).await;
            w.await_queue("web", &["web-1"]).await;
            assert_eq!(w.plugin(&asks).await.0, 0);
            let run = journal.await_run_after(after).await;
            w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": null})).await;
            w.await_queue("web", &["web-1", "web-0"]).await;
            run
        };
        w.apply(&election("web", job(json!({"schedule": ONLY_BY_HAND, "retries": 1})))).await;
        roll_out(3600).await;
        let long = turn_in_web_1().await;
        roll_out(20).await;
        w.await_field("pods/web-1", "/metadata/deletionGracePeriodSeconds", json!(3600)).await;
        w.assert_throughout(std::time::Duration::from_secs(20), async || assert_eq!(journal.await_more().await, long))
            .await;
        assert_eq!(w.plugin(&["await", "--timeout=1"]).await.0, 0);
        finish(w, &long, 0).await;
        assert_eq!(
            (w.end_reason("web", &long).await.as_str(), &turns(w).await["lastResult"]),
            ("TurnFinished", &json!("Succeeded"))
        );

        let cut_short = turn_in_web_1().await;
        roll_out(21).await;
        let past = w.past_term("web", &cut_short).await;
        assert_eq!((&past["reason"], &past["detail"]), (&json!("PodDeleted"), &Value::Null));
        let retry = journal.await_run_after(cut_short.token).await;
        assert_eq!(w.get(&format!("pods/{}", retry.pod)).await["spec"]["terminationGracePeriodSeconds"], 21);
        w.await_rollout("statefulset/web").await;
        assert_eq!(journal.await_more().await, retry);
    })
    .await;
}
