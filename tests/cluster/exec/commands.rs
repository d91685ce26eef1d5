//! Commands under `zoocrat exec`.

use std::time::Duration;

use crate::support::{fixtures::*, *};

const A: &str = "node-a";

#[tokio::test]
async fn no_two_runs_overlap_however_the_leader_goes() {
    scenario("exec-alone", async |w| {
        let _operator = w.operator().await;
        let journal = w.workers(&[A; 4], STUBBORN, grants(6)).await;
        let waiting = w.await_condition("web", "LeaderElected", "False", "AwaitingGrant").await;
        assert!(waiting.starts_with("an earlier leader may still be at work"), "{waiting}");
        let mut run = journal.await_run_after(0).await;

        for reason in ["SteppedDown", "PodDeleted", "SeatLost"] {
            match reason {
                "SteppedDown" => w.step_down("web", run.token, None).await,
                "PodDeleted" => w.force_delete(&format!("pods/{}", run.pod)).await,
                _ => {
                    let znodes = w.znodes("/web").await;
                    let first = format!("{}/{}", znodes.path, znodes.seats().await[0].name);
                    znodes.client.delete(&first, None).await.unwrap();
                }
            }
            let past = w.past_term("web", &run).await;
            assert_eq!(past["reason"], reason);
            // A pod that is deleted by force cannot say how its command has ended.
            assert_eq!(past["detail"].to_string().contains("SIGKILL"), reason != "PodDeleted", "{past}");
            run = journal.await_run_after(run.token).await;
        }

        // A paused election does not keep a leader whose command has exited. The container ends with the command.
        w.annotate("leaderelections/web", json!({"zoocrat.io/paused": "true"})).await;
        w.await_condition("web", "Paused", "True", "Paused").await;
        w.kubectl(&["exec", &run.pod, "--", "sh", "-c", "kill -KILL $(cat /tmp/pid)"]).await;
        let past = w.past_term("web", &run).await;
        assert_eq!(past["reason"], "GrantLost");
        assert_eq!(past["detail"], "the command had to be killed with SIGKILL; the command exited with status 137");
        let exit_code = "/status/containerStatuses/0/lastState/terminated/exitCode";
        w.await_field(&format!("pods/{}", run.pod), exit_code, json!(137)).await;
        journal.await_run_after(run.token).await;
        journal.await_more().await;
        assert_eq!(journal.runs(), w.witness.terms("web").await);
    })
    .await;
}

#[tokio::test]
async fn the_command_has_stopped_before_a_java_latch_leads_also_if_the_election_is_deleted() {
    scenario("exec-java", async |w| {
        let _operator = w.operator().await;
        let journal = w.workers(&[A], STUBBORN, grants(6)).await;
        w.await_queue("web", &["web-0"]).await;
        let mut java = w.java_joins(&["web-0", "java"]).await;
        journal.await_run_after(0).await;
        w.delete("leaderelections/web").await;
        java.await_leading().await;
        let length = journal.length();
        w.assert_throughout(GRANT_RENEWAL, async || assert_eq!(journal.length(), length)).await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_turn_runs_once_and_on_through_a_killed_replica_and_a_shorter_grant() {
    scenario("exec-still", async |w| {
        let mut first = w.operator().await;
        let spec = with(grants(20), json!({"mode": "Selector", "turns": {"autoRequeue": true}}));
        let journal = w.workers(&[A; 2], OBEDIENT, spec).await;
        w.await_active(&first).await;
        let second = w.operator().await;
        let run = journal.await_run_after(0).await;

        w.edit_spec(grants(6)).await;
        first.end("KILL").await;
        w.await_active(&second).await;
        // The takeover took the Lease's duration, and the first replica's last grant runs out in the rest of this time.
        w.assert_throughout(Duration::from_secs(20) - LEASE_DURATION, async || {
            assert_eq!(journal.runs(), std::slice::from_ref(&run));
        })
        .await;
        assert_eq!(journal.await_more().await, run);
        w.step_down("web", run.token, None).await;
        let next = journal.await_run_after(run.token).await;
        assert_eq!(w.election("web").await["status"]["claim"]["grant"]["seconds"], 6);
        assert_eq!(journal.runs(), [run, next]);
    })
    .await;
}

#[tokio::test]
async fn bad_use_is_named_in_the_status_and_the_copy_runs_in_an_image_with_nothing_else() {
    scenario("exec-bad", async |w| {
        let (_operator, journal) = (w.operator().await, w.journal("journal"));
        let _listener = w.listening_pods(1).await;
        let worker = |name: &str, change: &dyn Fn(&mut Value)| {
            let mut pod = with(journal.worker(name, A, OBEDIENT), json!({"metadata": {"labels": {"app": name}}}));
            change(&mut pod["spec"]);
            pod
        };
        let flagged = json!(["/opt/zoocrat", "exec", "--grace=3s", "--", "sh", "-c", OBEDIENT]);
        let another = json!({"name": "ZOOCRAT_POD_UID", "value": "0b9d6f0e-6f0c-4c55-9d53-0f3f1c0a7a11"});
        w.apply(&worker("ungranted", &|_| {})).await;
        w.apply(&worker("nameless", &|spec| {
            let changes = json!({"env": null, "terminationMessagePolicy": "FallbackToLogsOnError"});
            spec["containers"][0] = with(spec["containers"][0].take(), changes);
        }))
        .await;
        w.apply(&worker("brief", &|spec| spec["containers"][0]["command"][5] = json!("exit 3"))).await;
        w.apply(&worker("slow", &|spec| spec["containers"][0]["command"] = flagged.clone())).await;
        w.apply(&worker("other", &|spec| spec["containers"][0]["env"][1] = another.clone())).await;
        w.apply(&worker("bare", &|spec| {
            let image = concat!("zoocrat:", env!("CARGO_PKG_VERSION"));
            let mounts = json!([{"name": "it", "mountPath": "/it"}, {"name": "key", "mountPath": "/run/zoocrat"}]);
            spec["volumes"] = json!([{"name": "it", "emptyDir": {}}, spec["volumes"].as_array().unwrap().last()]);
            spec["initContainers"] =
                json!([{"name": "copy", "image": image, "args": ["copy", "/it"], "volumeMounts": mounts}]);
            let command = ["/it/zoocrat", "exec", "--", "/zoocrat", "--version"];
            let changes = json!({"image": image, "volumeMounts": mounts, "command": command});
            spec["containers"][0] = with(spec["containers"][0].take(), changes);
        }))
        .await;
        let cases = [
            ("ungranted", json!({"listener": {"grantSeconds": null}}), "set listener.grantSeconds in the election"),
            ("slow", json!({}), "--grace is too long: a grant of 6 s leaves at most 1500 ms"),
            ("web", json!({}), "the reply has no header Zoocrat-Reading"),
        ];
        let elect = async |name: &str, spec: Value| {
            let own = json!({"podSelector": {"matchLabels": {"app": name}}});
            w.apply(&election(name, with(with(grants(6), own), spec))).await;
        };
        elect("bare", json!({"mode": "Selector"})).await;
        elect("nameless", json!({})).await;
        elect("brief", json!({})).await;
        elect("other", json!({})).await;
        let copy = json!({"initContainers": [{"name": "copy", "image": "zoocrat:missing"}]});
        w.apply(&pod("imageless", json!({"metadata": {"labels": {"app": "imageless"}}, "spec": copy}))).await;
        elect("imageless", json!({})).await;
        for (name, spec, _) in &cases {
            elect(name, spec.clone()).await;
        }
        for (name, _, cause) in cases {
            w.await_field(&format!("leaderelections/{name}"), "/status/history/0/reason", json!("ListenerFailed"))
                .await;
            let finding = w.await_finding(name, "problem", "TermsKeepFailing: ", 1).await;
            assert!(text(&finding["message"]).contains(cause), "{finding}");
        }
        let finding = w.await_finding("other", "problem", "StateChangedFailed: ", 1).await;
        assert!(text(&finding["message"]).contains("ZOOCRAT_POD_UID is not metadata.uid"), "{finding}");
        w.await_finding("ungranted", "warning", "this election gives no grants", 1).await;
        assert_eq!(journal.runs(), []);
        eventually("doctor quotes why exec has exited", async || {
            let message = text(&w.await_finding("nameless", "problem", "not ready", 1).await["message"]);
            if message.contains("ZOOCRAT_POD_UID is needed") { Ok(()) } else { Err(message) }
        })
        .await;
        w.await_finding("imageless", "problem", "not ready: imageless; container copy cannot start: ", 1).await;
        // The pod must get no term while it exits, because the end of such a term would hide the exit status.
        w.await_field("leaderelections/brief", "/status/history/1/reason", json!("GrantLost")).await;
        let history = w.election("brief").await["status"]["history"].clone();
        assert!(history.as_array().unwrap().iter().all(|past| text(&past["detail"]).contains("status 3")), "{history}");
        w.await_field("leaderelections/bare", "/status/turns/lastResult", json!("Succeeded")).await;
        assert!(w.kubectl(&["logs", "bare"]).await.contains(concat!("zoocrat ", env!("CARGO_PKG_VERSION"))));
    })
    .await;
}
