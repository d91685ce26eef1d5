//! `kubectl zoocrat`

use tokio::process::Command;

use crate::support::{fixtures::*, *};

async fn says(w: &World, args: &[&str]) -> String {
    let (code, output, error) = w.plugin(args).await;
    assert_eq!((code, error.as_str()), (0, ""), "{args:?} printed {output}");
    output
}

async fn fails(w: &World, args: &[&str], expected_code: i32) -> String {
    let (code, output, error) = w.plugin(args).await;
    assert_eq!((code, output.as_str()), (expected_code, ""), "{args:?} printed {error}");
    error.trim().to_owned()
}

fn words(text: &str) -> Vec<Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect()).collect()
}

#[tokio::test]
async fn status_and_watch_show_the_election_and_print_foreign_ids_safely() {
    scenario("cli-status", async |w| {
        assert_eq!(fails(w, &["status"], 0).await, format!("No elections in namespace {}.", w.namespace));
        assert_eq!(
            fails(w, &["status", "web"], 1).await,
            format!("error: there is no election web in namespace {}", w.namespace)
        );
        let (_operator, first) = w.standard(1).await;
        let mut command = Command::new(env!("CARGO_BIN_EXE_zoocrat"));
        let watch = Daemon::start(&format!("{}-watch", w.namespace), command.args(["watch", "-n", &w.namespace]));
        let watched = async |line: &str| {
            eventually("watch prints the line", async || {
                Some(watch.log()).filter(|log| log.contains(line)).ok_or(watch.log())
            })
            .await
        };
        let node = text(&w.get("pods/web-0").await["spec"]["nodeName"]);
        watched(&format!("web  PodLeads          leader=web-0  term={}  queue=[web-0]  node={node}\n", first.token))
            .await;

        let overview = says(w, &["status"]).await;
        assert_eq!(words(&overview)[0], ["NAME", "MODE", "LEADER", "TERM", "FOR", "PARTICIPANTS", "STATE", "NODE"]);
        assert_eq!(words(&overview)[1][..4], ["web", "Latch", "web-0", &first.token.to_string()]);
        // Other tests' elections may be worth a warning.
        assert!(words(&w.plugin(&["status", "-A"]).await.1).iter().any(|row| row[..2] == [&w.namespace, "web"]));
        let kubeconfig = lab_folder().join("kubeconfig").display().to_string();
        let listed: Value = serde_json::from_str(
            &says(w, &["status", "-o", "json", "--context=lab", "--kubeconfig", &kubeconfig]).await,
        )
        .unwrap();
        let one: Value = serde_yaml::from_str(&says(w, &["status", "le/web", "-oyaml"]).await).unwrap();
        assert_eq!((&listed["items"][0], &one["status"]), (&one, &w.election("web").await["status"]));
        assert!(fails(w, &["status", "--context=other"], 1).await.contains("other"));

        let znodes = w.znodes("/web").await;
        znodes.sit(b"vm\x1b]0;title\x07\n\tweb-9").await;
        let shown = r"vm\u{1b}]0;title\u{7}\n\tweb-9";
        w.await_queue("web", &["web-0", shown]).await;
        assert_eq!(says(w, &["step-down"]).await, format!("\"{shown}\" (foreign) leads web\n"));
        let details = says(w, &["status", "web"]).await;
        let rows = words(&details);
        assert!(
            rows.contains(&vec!["1", shown, "<foreign>", "leader"])
                && rows.contains(&vec!["2", "web-0", "web-0", "waiting"]),
            "{details}"
        );
        assert!(rows.iter().any(|row| row.starts_with(&["Ready", "True", "Running"])), "{details}");
        assert!(
            rows.iter()
                .any(|row| row.starts_with(&[&first.token.to_string(), "web-0"]) && row.contains(&"SteppedDown")),
            "{details}"
        );
        assert!(fails(w, &["step-down"], 1).await.ends_with("only the election's own pods can be asked to step down"));

        w.kubectl(&["delete", "le", "web"]).await;
        let log = watched("web  Deleted\n").await;
        assert!(log.contains(&format!("ForeignLeader     leader=\"{shown}\" (foreign)")), "{log}");
        assert!(
            !(log + &details + &overview).contains(|c: char| c.is_control() && c != '\n'),
            "no colour in a pipe, and nothing to act on"
        );
    })
    .await;
}

#[tokio::test]
async fn await_step_down_close_and_requeue_act_and_report() {
    scenario("cli-act", async |w| {
        let (mut operator, first) = w.standard(3).await;
        let leads = |leader: &Leader| format!("{} leads web (term {})\n", leader.pod, leader.token);
        assert_eq!(says(w, &["await", "--timeout=0"]).await, leads(&first));
        assert_eq!(
            fails(w, &["await", "--pod=web-2", "--timeout=0"], 1).await,
            format!("web-2 does not lead: {}", leads(&first).trim())
        );
        fails(w, &["await", "--pod=web-2", "--timeout=300ms"], 1).await;
        fails(w, &["await", "nothing"], 2).await;

        let (awaited, stepped) =
            tokio::join!(says(w, &["await", "web", "--pod=web-2"]), says(w, &["step-down", "--to=web-2"]));
        let second = w.labelled_leader("web").await.unwrap();
        assert_eq!([awaited, stepped], [leads(&second), leads(&second)]);
        assert_eq!(says(w, &["step-down", "--to=web-2"]).await, "web-2 already leads web\n");

        assert_eq!(says(w, &["close", "pod/web-0"]).await, "web-0 is out of web until it is requeued\n");
        assert_eq!(w.keys("web-0").await["role.zoocrat.io/web"], Value::Null);
        assert_eq!(
            fails(w, &["step-down", "--to=web-0"], 1).await,
            "error: refused: the successor web-0 is not eligible: Retired"
        );
        assert_eq!(says(w, &["requeue", "web-0"]).await, "web-0 is requeued in web\n");
        assert_eq!(says(w, &["requeue", "web-0"]).await, "web-0 is not retired from web\n");
        assert!(says(w, &["step-down", "--to=web-0"]).await.starts_with("web-0 leads web"));

        w.apply(&election("api", json!({}))).await;
        assert_eq!(
            fails(w, &["close", "web-1"], 1).await,
            "error: pod web-1 is in several elections; give --election with one of: api, web"
        );
        assert!(fails(w, &["step-down"], 1).await.ends_with("has several elections; name one of: api, web"));
        says(w, &["close", "web-1", "--election=api"]).await;
        assert_eq!(w.keys("web-1").await["role.zoocrat.io/web"], "follower");

        operator.end("TERM").await;
        assert!(
            fails(w, &["step-down", "web", "--timeout=1s"], 1)
                .await
                .starts_with("error: the handover did not finish within 1s")
        );
    })
    .await;
}

#[tokio::test]
async fn doctor_explains_why_there_is_no_leader_or_no_traffic() {
    scenario("cli-doctor", async |w| {
        let finds = async |severity, message, code| w.await_finding("web", severity, message, code).await;
        w.apply(&election("web", json!({}))).await;
        finds("problem", "no operator is running for this namespace", 1).await;
        let mut operator = w.operator().await;
        finds("problem", r#"no pod matches podSelector {"matchLabels":{"app":"web"}}"#, 1).await;
        w.apply(&pod("pending", json!({"spec": {"schedulerName": "none"}}))).await;
        finds("problem", "not ready: pending; Pending, and no scheduler", 1).await;
        w.delete("pods/pending").await;

        w.ready_pods(1).await;
        let leader = w.await_leader("web", "web-0").await;
        finds("warning", "no probe, so a leader that hangs stays", 0).await;
        w.apply(&election("web", json!({"probe": {"httpGet": {"port": "http"}, "timeoutMilliseconds": 5000}}))).await;
        w.await_field("leaderelections/web", "/status/observedGeneration", json!(2)).await;
        let report = says(w, &["doctor"]).await;
        assert!(
            report.contains(&format!("ok   web-0 leads web (term {})", leader.token)) && !report.contains("warning"),
            "{report}"
        );

        let mut abrupt = pod("abrupt", json!({}));
        abrupt["spec"]["containers"][0]["lifecycle"] = Value::Null;
        w.apply(&abrupt).await;
        finds("warning", "no preStop delay, so a deleted leader may stop before traffic has moved: abrupt", 0).await;
        w.force_delete("pods/abrupt").await;
        w.apply(&service("mine", json!({"ports": [{"port": 80, "targetPort": "htp"}]}))).await;
        finds("problem", "Service mine uses the port named htp, which these pods lack: web-0", 1).await;
        w.apply(&service("mine", json!({"ports": [{"port": 80}]}))).await;
        finds("warning", "Service mine uses port 80, but these pods declare only others: web-0", 0).await;
        w.apply(&service("theirs", json!({"selector": {"app": "web"}}))).await;
        finds("problem", "ServiceConflict: Service theirs has a selector", 1).await;
        w.delete("services/theirs").await;

        let znodes = w.znodes("/web").await;
        znodes.sit(b"vm").await;
        w.await_queue("web", &["web-0", "vm"]).await;
        w.step_down("web", leader.token, None).await;
        finds("warning", "\"vm\" (foreign) leads web", 0).await;

        // The status still looks well.
        operator.end("KILL").await;
        finds("problem", "no operator is running for this namespace", 1).await;
    })
    .await;
}

#[tokio::test]
async fn await_sees_a_brief_turn_and_step_down_fails_if_its_successor_does() {
    scenario("cli-brief", async |w| {
        let _operator = w.operator().await;
        let listener = w.listening_pods(2).await;
        listener.answer(|pod, event| Reaction::with(if (pod, event) == ("web-1", "isLeader") { ERROR } else { OK }));
        w.apply(&election("web", json!({"listener": {"port": 9090}}))).await;
        w.await_leader("web", "web-0").await;
        assert!(fails(w, &["step-down", "web", "--to=web-1"], 1).await.contains("but web-1 did not take over"));

        w.apply(&election("brief", json!({"mode": "Selector", "listener": {"port": 9090}}))).await;
        w.await_condition("brief", "LeaderElected", "False", "NoEligibleMember").await;
        let take_turns = async {
            for _ in 0..100 {
                w.annotate("pods/web-1", json!({"retired.zoocrat.io/brief": null})).await;
                eventually("web-1 has had its turn, and has retired", async || {
                    want!(w.keys("web-1").await["retired.zoocrat.io/brief"].is_null(), false);
                    Ok(())
                })
                .await;
            }
        };
        tokio::select! {
            said = says(w, &["await", "brief", "--pod=web-1"]) => assert!(said.starts_with("web-1 le"), "{said}"),
            () = take_turns => panic!("await missed every turn"),
        }
    })
    .await;
}
