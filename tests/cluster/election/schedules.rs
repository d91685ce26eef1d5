//! Turns on a schedule, turns that fail, and their retries.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::support::{fixtures::*, *};

fn turns(turns: Value) -> Value {
    json!({"mode": "Selector", "turns": turns})
}

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

/// A daily schedule that is next due in half a day, in a zone that is 5:45 hours ahead of UTC, and that time.
fn distant() -> (Value, Timestamp) {
    let due = Timestamp::from_second((Timestamp::now().as_second() / 60 + 12 * 60) * 60).unwrap();
    let local = due + SignedDuration::from_mins(345);
    (json!({"schedule": local.strftime(" %M  %H * * *\n").to_string(), "timeZone": "Asia/Kathmandu"}), due)
}

/// Changes the status as if the last turn had begun three days ago. The operator must be down.
async fn let_days_pass(w: &World) {
    let since = format!("{:.6}", Timestamp::now() - SignedDuration::from_hours(72));
    w.patch_status("leaderelections/web", json!({"claim": {"since": since}, "turns": {"scheduleSince": null}})).await;
}

#[tokio::test]
async fn missed_starts_come_to_one_late_turn_which_never_overlaps_another() {
    scenario("schedule", async |w| {
        let (mut operator, listener) = (w.operator().await, w.listening_pods(2).await);
        listener.hold("takeLeadership");
        let (schedule, due) = distant();
        w.apply(&election("web", with(turns(schedule.clone()), json!({"listener": {"port": 9090}})))).await;
        let waiting = w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
        assert_eq!(waiting, format!("pod web-0 takes the next turn at {due}"));
        assert_eq!(w.election("web").await["status"]["turns"]["nextStart"], json!(due));

        w.edit_spec(json!({"turns": {"schedule": "0 0 31 2 *"}})).await;
        w.await_field("leaderelections/web", "/status/turns/nextStart", Value::Null).await;
        w.await_condition("web", "Ready", "True", "Running").await;

        for (mistake, cause) in [
            (json!({"schedule": "0 25 * * *"}), "turns.schedule \"0 25 * * *\" cannot be read"),
            (json!({"schedule": "@daily", "timeZone": "Mars/Base"}), "turns.timeZone \"Mars/Base\" is not known"),
        ] {
            w.edit_spec(json!({"turns": mistake})).await;
            assert!(w.await_condition("web", "Stalled", "True", "InvalidSchedule").await.contains(cause));
        }
        assert_eq!(w.witness.terms("web").await, []);

        // A turn is still running when the next two starts are due.
        w.edit_spec(json!({"turns": {"schedule": null, "timeZone": null, "autoRequeue": true}})).await;
        w.await_leader("web", "web-0").await;
        w.edit_spec(json!({"turns": schedule})).await;
        operator.end("TERM").await;
        let_days_pass(w).await;
        operator = w.operator().await;
        w.await_decisions().await;
        assert_eq!(w.witness.terms("web").await.len(), 1);
        listener.answer_all();
        w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
        assert_eq!(w.witness.terms("web").await.len(), 2);

        operator.end("TERM").await;
        let_days_pass(w).await;
        operator = w.operator().await;
        w.await_field("leaderelections/web", "/status/history/2/reason", json!("TurnFinished")).await;
        w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
        assert_eq!(w.witness.terms("web").await.len(), 3);
        let shown = w.plugin(&["status", "web"]).await.1;
        assert!(shown.contains(&due.to_string()) && shown.contains("Succeeded"), "{shown}");

        // Neither a start that is too late, nor one before an edit, is made up for.
        let just_now = (Timestamp::now() - SignedDuration::from_mins(1)).strftime("%M %H * * *").to_string();
        let moved = json!({"startingDeadlineSeconds": null, "schedule": just_now, "timeZone": null});
        for edit in [json!({"startingDeadlineSeconds": 3600}), moved] {
            operator.end("TERM").await;
            let_days_pass(w).await;
            w.patch("leaderelections/web", json!({"spec": {"turns": edit}})).await;
            operator = w.operator().await;
            w.await_decisions().await;
            w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
            assert_eq!(w.witness.terms("web").await.len(), 3);
        }

        // A schedule that has run out of pods has not finished.
        w.edit_spec(json!({"turns": {"autoRequeue": false}})).await;
        for pod in ["pods/web-0", "pods/web-1"] {
            w.annotate(pod, json!({"retired.zoocrat.io/web": "by hand"})).await;
        }
        w.await_finding("web", "warning", "each pod retires after one turn", 1).await;
    })
    .await;
}

#[tokio::test]
async fn slow_turns_start_on_the_minute() {
    scenario("every-minute", async |w| {
        let _operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&election("web", turns(json!({"schedule": "* * * * *", "maxSeconds": 1})))).await;
        w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
        for count in 0..2 {
            let due = time(&w.election("web").await["status"]["turns"]["nextStart"]);
            w.await_field("leaderelections/web", &format!("/status/history/{count}/reason"), json!("TimeUp")).await;
            let late = time(&w.election("web").await["status"]["history"][0]["from"]).duration_since(due);
            assert!(due.as_second() % 60 == 0 && (0..30).contains(&late.as_secs()) && !late.is_negative());
        }
    })
    .await;
}

#[tokio::test]
async fn a_turn_that_is_cut_short_passes_on_and_one_that_keeps_failing_raises_an_alert() {
    scenario("retries", async |w| {
        let operator = w.operator().await;
        let oracle = w.oracle(w.prometheus_for(&[&operator]));
        // The command hangs, unless it is told to succeed.
        let script = format!("[ -e /tmp/succeed ] && exit 0; {STUBBORN}");
        let spec = turns(json!({"intervalSeconds": 3600, "retries": 2}));
        let journal = w.workers(&["node-a"; 3], &script, with(grants(6), spec)).await;
        let first = journal.await_run_after(0).await;
        w.delete("pods/web-0").await;
        assert_eq!(journal.await_run_after(first.token).await.pod, "web-1");
        assert_eq!(w.election("web").await["status"]["turns"]["lastResult"], Value::Null);

        w.edit_spec(json!({"turns": {"maxSeconds": 4}})).await;
        w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
        let message = w.await_condition("web", "Ready", "True", "LastTurnFailed").await;
        assert!(
            message.starts_with("the turn of pod web-2 did not finish its work: TimeUp; the command had to be killed"),
            "{message}"
        );
        oracle.await_warning("ZoocratTurnFailed", &["LastTurnFailed", "web-2", "turns.retries"]).await;
        assert_eq!(w.witness.terms("web").await.len(), 3);
        journal.runs();

        w.kubectl(&["exec", "web-1", "--", "touch", "/tmp/succeed"]).await;
        w.edit_spec(json!({"turns": {"maxSeconds": null}})).await;
        w.patch_status("leaderelections/web", json!({"claim": {"since": "2020-01-01T00:00:00.000000Z"}})).await;
        w.await_field("leaderelections/web", "/status/turns/lastResult", json!("Succeeded")).await;
        let success = time(&w.election("web").await["status"]["turns"]["lastSuccess"]).as_second().to_string();
        oracle.prometheus.await_values("max(zoocrat_election_last_success_timestamp_seconds)", &[&success]).await;
        oracle.await_quiet().await;
    })
    .await;
}
