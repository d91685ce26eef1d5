//! The hooks of `zoocrat sidecar`, as the operator and the user see them.

use crate::{
    install::examples::await_labelled,
    support::{fixtures::*, *},
};

/// Each hook notes its run, and fails while the file /tmp/fail-HOOK exists.
async fn elect(w: &World, nodes: [&str; 2], spec: Value) -> Leader {
    let hook = |name: &str| {
        format!(
            "--on-{name}=if [ -e /tmp/fail-{name} ]; then echo starting; echo 'the disk is full' >&2; exit 3; fi; \
             echo $(echo {name}) $ZOOCRAT_TERM $ZOOCRAT_LEADER_POD $ZOOCRAT_LEADER_IP >>/tmp/hooks"
        )
    };
    let flags = ["promote", "demote", "follow"].map(hook);
    for (name, node) in ["web-0", "web-1"].into_iter().zip(nodes) {
        let pod = pod(name, json!({"spec": {"nodeName": node}}));
        w.apply(&with_sidecar(&pod, &flags.each_ref().map(String::as_str)).await).await;
    }
    w.apply(&election("web", with(json!({"listener": {"port": 9090}}), spec))).await;
    w.await_ready(&["web-0", "web-1"]).await;
    let first = await_labelled(w, "web", 0).await;
    w.await_follower(other_than(&first)).await;
    if first.pod == "web-0" { first } else { w.hand_over(&first, "web-0").await }
}

async fn in_sidecar(w: &World, pod: &str, command: &[&str]) -> Result<String, String> {
    w.try_kubectl(&[&["exec", pod, "--container=zoocrat-sidecar", "--"], command].concat(), "").await
}

/// Waits until the pod's last two hooks were a demote hook, and the follow hook for this leader.
async fn await_following(w: &World, pod: &str, leader: &Leader) {
    let follow = format!("follow {} {} {}", leader.token, leader.pod, w.pod_ip(&leader.pod).await);
    eventually(&format!("{pod} has been demoted, and follows"), async || {
        let hooks = in_sidecar(w, pod, &["tail", "-2", "/tmp/hooks"]).await?;
        (hooks.starts_with("demote") && hooks.lines().last() == Some(&follow)).then_some(()).ok_or(hooks)
    })
    .await;
}

#[tokio::test]
async fn a_hook_that_fails_shows_with_its_last_line_in_the_history_and_as_a_problem() {
    scenario("hooks-fail", async |w| {
        let _operator = w.operator().await;
        let first = elect(w, ["node-a", "node-b"], json!({"staleConnections": "Keep"})).await;
        await_following(w, "web-1", &first).await;

        in_sidecar(w, "web-1", &["touch", "/tmp/fail-promote"]).await.unwrap();
        w.step_down("web", first.token, None).await;
        let second = w.await_term_after("web", first.token).await;
        assert_eq!(second.pod, "web-0");
        let words = "the promote hook exited with status 3: the disk is full";
        let problems = w.await_problems("web", &["PromoteHookFailed"]).await;
        assert!(text(&problems[0]["message"]).contains(words), "{problems:?}");
        let history = w.election("web").await["status"]["history"].to_string();
        assert!(history.contains(words), "{history}");
        await_following(w, "web-1", &second).await;

        in_sidecar(w, "web-1", &["rm", "/tmp/fail-promote"]).await.unwrap();
        in_sidecar(w, "web-0", &["touch", "/tmp/fail-demote"]).await.unwrap();
        w.step_down("web", second.token, Some("web-1")).await;
        let words = "the demote hook exited with status 3: the disk is full";
        eventually("a problem names the demote hook", async || {
            let problems = w.election("web").await["status"]["problems"].to_string();
            problems.contains(words).then_some(()).ok_or(problems)
        })
        .await;
        in_sidecar(w, "web-0", &["rm", "/tmp/fail-demote"]).await.unwrap();
        await_following(w, "web-0", &w.await_leader("web", "web-1").await).await;
    })
    .await;
}

/// A rollout goes by readiness, and would otherwise delete the servers that have the data.
#[tokio::test]
async fn a_new_pod_is_ready_only_once_it_has_followed_the_leader() {
    scenario("hooks-ready", async |w| {
        let _operator = w.operator().await;
        elect(w, ["node-a", "node-b"], json!({"staleConnections": "Keep"})).await;
        let follow = "--on-follow=echo tried >>/tmp/tries; test -e /tmp/copied";
        w.apply(&with_sidecar(&pod("web-2", json!({})), &[follow]).await).await;
        eventually("the hook has failed three times", async || {
            let tries = in_sidecar(w, "web-2", &["cat", "/tmp/tries"]).await?;
            (tries.lines().count() >= 3).then_some(()).ok_or(tries)
        })
        .await;
        w.await_finding("web", "warning", "not ready: web-2; the hooks have not given the server its role yet", 0)
            .await;

        in_sidecar(w, "web-2", &["touch", "/tmp/copied"]).await.unwrap();
        w.await_ready(&["web-2"]).await;
        w.await_role("web-2", Some("follower")).await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_leader_whose_node_was_cut_off_runs_the_demote_hook_and_then_the_follow_hook() {
    solo_scenario("hooks-cut", async |w| {
        let _operator = w.operator().await;
        elect(w, ["node-b", "node-a"], json!({"probe": {"httpGet": {"port": 8080}}})).await;
        run("lab", &["cut"]).await;
        let second = eventually("the other pod leads", async || {
            let status = w.election("web").await["status"].take();
            want!(status["leader"]["pod"], "web-1");
            Ok(Leader { pod: "web-1".into(), token: status["term"].as_i64().unwrap() })
        })
        .await;
        w.await_answer("web-leader", "web-1").await;
        heal_node_b().await;
        await_following(w, "web-0", &second).await;
    })
    .await;
}
