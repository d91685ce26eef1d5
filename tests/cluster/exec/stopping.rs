//! A command starts and stops under `zoocrat exec` as it does in a plain container.

use std::os::unix::fs::{PermissionsExt, chown};

use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::support::{fixtures::*, *};

/// After SIGTERM it goes on writing for 8 seconds, which is longer than the grants here. It then counts its clean end.
const FLUSHES: &str = "trap 'stop=$(($(date +%s) + 9))' TERM; \
    until [ $(date +%s) -ge ${stop:-9999999999} ]; do echo $POD $ZOOCRAT_TERM >>/shared; sleep 0.05; done; echo >>/shared-ends";

/// Starts a worker on each of these nodes, with the usual grace period, and then their election.
async fn start(w: &World, nodes: &[&str], script: &str, change: impl Fn(&mut Value)) -> (Journal, Journal) {
    let (journal, ends) = (w.journal("journal"), w.journal("ends"));
    for (index, node) in nodes.iter().enumerate() {
        let name = format!("web-{index}");
        let mut pod = journal.worker(&name, node, script);
        mount(&mut pod["spec"], &w.folder.join("ends").display().to_string(), "/shared-ends");
        pod["spec"]["terminationGracePeriodSeconds"] = json!(30);
        change(&mut pod["spec"]);
        w.apply(&pod).await;
    }
    w.await_ready(&Vec::from_iter((0..nodes.len()).map(|index| format!("web-{index}")))).await;
    w.apply(&election("web", grants(6))).await;
    (journal, ends)
}

fn mount(spec: &mut Value, from: &str, to: &str) {
    let name = to.trim_start_matches('/');
    spec["volumes"].as_array_mut().unwrap().push(json!({"name": name, "hostPath": {"path": from}}));
    spec["containers"][0]["volumeMounts"].as_array_mut().unwrap().push(json!({"name": name, "mountPath": to}));
}

#[tokio::test]
async fn a_command_gets_the_pods_grace_period_and_its_hook_and_the_next_starts_after_it() {
    scenario("exec-flush", async |w| {
        let _operator = w.operator().await;
        let hook =
            json!({"preStop": {"exec": {"command": ["sh", "-c", "sleep 1; [ -e /tmp/told ] || echo >>/shared-ends"]}}});
        let script = FLUSHES.replace("trap '", "trap 'touch /tmp/told; ");
        let (journal, ends) =
            start(w, &["node-a"; 2], &script, |spec| spec["containers"][0]["lifecycle"] = hook.clone()).await;
        let first = journal.await_run_after(0).await;
        w.step_down("web", first.token, None).await;
        eventually("the status says what the handover waits for", async || {
            let message = w.await_condition("web", "LeaderElected", "False", "HandingOver").await;
            want!(message, "the handover waits for the work in pod web-0 to stop");
            Ok(())
        })
        .await;
        let second = journal.await_run_after(first.token).await;
        assert_eq!((ends.length(), &w.past_term("web", &first).await["detail"]), (1, &json!("asked by annotation")));
        w.delete("pods/web-1").await;
        journal.await_run_after(second.token).await;
        assert_eq!((ends.length(), &w.past_term("web", &second).await["detail"]), (3, &Value::Null));
    })
    .await;
}

#[tokio::test]
async fn slow_a_command_goes_on_stopping_through_a_takeover_and_is_killed_in_time_if_it_is_then_cut_off() {
    solo_scenario("exec-stop-cut", async |w| {
        let mut first = w.operator().await;
        w.await_active(&first).await;
        let second = w.operator().await;
        let long = |spec: &mut Value| spec["terminationGracePeriodSeconds"] = json!(3600);
        let (journal, _) = start(w, &["node-b", "node-a"], STUBBORN, long).await;
        w.await_condition("web", "Ready", "True", "Running").await;
        w.step_down("web", journal.await_run_after(0).await.token, Some("web-1")).await;
        w.await_role("web-0", Some("follower")).await;
        let (old, grant) = (journal.await_more().await, std::time::Duration::from_secs(6));
        first.end("TERM").await;
        w.await_active(&second).await;
        w.assert_throughout(6 * grant, async || assert_eq!(journal.await_more().await, old)).await;
        assert_eq!(condition(&w.election("web").await, "Ready")["status"], "True");

        run("lab", &["cut"]).await;
        let new = journal.await_run_after(old.token).await;
        assert_eq!((journal.await_more().await, new.pod.as_str()), (new.clone(), "web-1"));
        heal_node_b().await;
        let killed = json!("the command had to be killed with SIGKILL; asked by annotation");
        w.await_field("leaderelections/web", "/status/history/0/detail", killed).await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_command_that_exec_may_not_signal_ends_with_its_container_before_its_grant_does() {
    solo_scenario("exec-setuid", async |w| {
        let _operator = w.operator().await;
        let helper = w.folder.join("setpriv");
        std::fs::copy("/usr/bin/setpriv", &helper).unwrap();
        std::fs::set_permissions(&helper, PermissionsExt::from_mode(0o4755)).unwrap();
        let script = format!("exec /become --reuid=4242 sh -c '{OBEDIENT}'");
        let add_helper = |spec: &mut Value| mount(spec, helper.to_str().unwrap(), "/become");
        let (journal, _) = start(w, &["node-b", "node-a"], &script, add_helper).await;
        let old = journal.await_run_after(0).await;
        run("lab", &["cut"]).await;
        let new = journal.await_run_after(old.token).await;
        assert_eq!((journal.await_more().await, new.pod.as_str()), (new.clone(), "web-1"));
        heal_node_b().await;
        w.await_field("pods/web-0", "/status/containerStatuses/0/restartCount", json!(1)).await;
        assert!(w.kubectl(&["logs", "--previous", "web-0"]).await.contains("cannot be killed"));
    })
    .await;
}

#[tokio::test]
async fn postgresql_needs_no_crash_recovery_after_a_step_down_with_an_idle_client() {
    scenario("exec-postgres", async |w| {
        let (_operator, data) = (w.operator().await, w.folder.join("data"));
        std::fs::create_dir(&data).unwrap();
        chown(&data, Some(65534), None).unwrap();
        let script = "PATH=$(echo /opt/postgresql/usr/lib/postgresql/*/bin):$PATH; export PGDATA=/shared/data; \
            [ -e $PGDATA ] || { initdb --no-sync -U test && echo host all all all trust >>$PGDATA/pg_hba.conf; }; \
            exec postgres -h '*' -k /tmp -F >>/shared/log 2>&1";
        let programs = format!("{}/postgresql", lab_setting("LAB_CACHE"));
        for name in ["web-0", "web-1"] {
            let files = [(programs.as_str(), "/opt/postgresql"), (data.to_str().unwrap(), "/shared")];
            let mut pod = pod_with_host_files(name, "node-a", &files);
            let changes =
                json!({"command": ["sh", "-c", script], "lifecycle": null, "ports": [{"containerPort": 5432}]});
            pod["spec"]["containers"][0] = with(pod["spec"]["containers"][0].take(), changes);
            pod["spec"]["terminationGracePeriodSeconds"] = json!(30);
            w.apply(&injected(&pod, &["--stop-signal=INT"]).await).await;
        }
        w.await_ready(&["web-0", "web-1"]).await;
        // The program opens its port only after initdb, which takes longer than the probe allows a leader that has passed.
        w.apply(&election("web", with(grants(6), json!({"probe": {"tcpSocket": {"port": 5432}, "leaderOnly": true}}))))
            .await;
        let log = || std::fs::read_to_string(data.join("log")).unwrap_or_default();
        for starts in 1..=3 {
            eventually("PostgreSQL has started", async || {
                want!(log().matches("ready to accept connections").count(), starts);
                Ok(())
            })
            .await;
            let leader = eventually("the leader works", async || w.labelled_leader("web").await).await;
            let mut idle = TcpStream::connect(socket_address(&w.pod_ip(&leader.pod).await, 5432)).await.unwrap();
            idle.write_all(b"\0\0\0\x25\0\x03\0\0user\0test\0database\0postgres\0\0").await.unwrap();
            idle.readable().await.unwrap();
            w.step_down("web", leader.token, None).await;
            let past = w.past_term("web", &leader).await;
            assert_eq!((&past["reason"], &past["detail"]), (&json!("SteppedDown"), &json!("asked by annotation")));
        }
        let log = log();
        assert_eq!(log.matches("terminating connection due to administrator command").count(), 3, "{log}");
        assert!(!log.contains("recovery"), "{log}");
    })
    .await;
}

#[tokio::test]
async fn a_command_has_the_terminal_and_one_that_exits_cleanly_hands_over_with_no_restart() {
    scenario("exec-terminal", async |w| {
        let _operator = w.operator().await;
        let script = "stty -echo && stty echo </dev/tty && echo $POD $ZOOCRAT_TERM >>/shared";
        let with_terminal = |spec: &mut Value| {
            spec["containers"][0] = with(spec["containers"][0].take(), json!({"tty": true, "stdin": true}));
        };
        let (journal, _) = start(w, &["node-a"; 2], script, with_terminal).await;
        w.await_field("leaderelections/web", "/status/history/3/reason", json!("CommandFinished")).await;
        assert_eq!(
            Vec::from_iter(journal.runs()[..4].iter().map(|run| &run.pod)),
            ["web-0", "web-1", "web-0", "web-1"]
        );
        assert_eq!(w.get("pods/web-0").await["status"]["containerStatuses"][0]["restartCount"], 0);
        w.await_condition("web", "Ready", "True", "Running").await;

        let mut probed = journal.worker("probed", "node-a", OBEDIENT);
        probed["spec"]["containers"][0]["livenessProbe"] = json!({"httpGet": {"port": 8080}});
        w.apply(&probed).await;
        w.await_finding("web", "problem", "StandbyIsProbed: container web of pod probed has a probe", 1).await;

        let mut rooted = with(journal.worker("rooted", "node-a", OBEDIENT), json!({"spec": {"securityContext": null}}));
        let security = json!({"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["SETUID", "SETGID"]}});
        rooted["spec"]["containers"][0]["securityContext"] = security;
        w.apply(&rooted).await;
        eventually("exec has named the missing capability", async || {
            let log = w.try_kubectl(&["logs", "rooted"], "").await?;
            want!(log.contains("add KILL to the container's securityContext") && !log.contains("standing by"), true);
            Ok(())
        })
        .await;
    })
    .await;
}
