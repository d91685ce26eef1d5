//! The hooks, the probe and the check of `zoocrat sidecar`.

use std::{fs, io::Write, net::TcpStream};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::pod::*;

/// Each hook notes its start and its end, and waits in between while the file `hold` exists.
fn noting() -> Pod {
    let hook = |name: &str| {
        format!(
            "--on-{name}=echo \"{name} $ZOOCRAT_TERM $ZOOCRAT_LEADER_POD $ZOOCRAT_LEADER_IP\" >>hooks; \
             while [ -e hold ]; do sleep 0.01; done; echo end >>hooks"
        )
    };
    Pod::sidecar(&[&hook("promote"), &hook("demote"), &hook("follow")])
}

/// The hooks that have run. It fails if two have overlapped.
fn hooks(pod: &Pod) -> Vec<String> {
    let lines = Vec::from_iter(pod.file("hooks").lines().map(|line| line.trim().to_owned()));
    assert!(lines.chunks(2).all(|run| run[0] != "end" && run.get(1).is_none_or(|end| end == "end")), "{lines:?}");
    lines.into_iter().step_by(2).collect()
}

fn member(timeout_seconds: u64) -> Value {
    json!({"ip": "10.0.0.1", "timeoutSeconds": timeout_seconds})
}

fn announce(pod: &Pod, term: u64, leader: &str, member: &Value) -> TcpStream {
    pod.send_member("stateChanged", term, member, json!({"leader": {"id": leader, "pod": leader, "ip": "10.0.0.2"}}))
}

fn get(pod: &Pod, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", pod.port)).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nHost: pod\r\nConnection: close\r\n\r\n").unwrap();
    stream
}

#[test]
fn a_leader_that_hears_of_its_successor_before_its_own_end_is_demoted_and_then_follows() {
    let (pod, member, name) = (noting(), member(30), "b; $(touch injected)");
    assert_eq!(pod.promote(5, &member).status, 200);
    assert_eq!(read_reply(announce(&pod, 6, name, &member)).status, 200);
    assert_eq!(pod.tell("notLeader", 5, &member).status, 200, "the late event");
    assert_eq!(read_reply(announce(&pod, 6, name, &member)).status, 200, "a repeat");
    assert_eq!(pod.promote(5, &member).status, 409);
    let later = format!("6 {name} 10.0.0.2");
    assert_eq!(
        hooks(&pod),
        ["promote 5 own 10.0.0.1".to_owned(), format!("demote {later}"), format!("follow {later}")]
    );
    assert!(!pod.folder.path().join("injected").exists());
}

#[test]
fn a_sidecar_is_ready_once_its_server_has_had_its_role_and_stays_ready() {
    let is_ready = |pod: &Pod| read_reply(get(pod, "/ready")).status == 200;
    let (pod, member) = (noting(), member(30));
    assert!(!is_ready(&pod), "it has heard nothing");
    let mut handover = member.clone();
    handover["handingOver"] = json!(true);
    pod.tell("stateChanged", 1, &handover);
    assert_eq!(pod.tell("notLeader", 1, &handover).status, 200);
    assert!(!is_ready(&pod), "it is demoted, and a leader is about to come");

    let hold = pod.folder.path().join("hold");
    fs::write(&hold, "").unwrap();
    let announcement = announce(&pod, 2, "b", &member);
    eventually("the follow hook runs", || pod.file("hooks").contains("follow").then_some(()));
    assert!(!is_ready(&pod));
    fs::remove_file(&hold).unwrap();
    assert_eq!(read_reply(announcement).status, 200);
    assert!(is_ready(&pod));
    pod.tell("stateChanged", 2, &handover);
    assert!(is_ready(&pod));

    let first = noting();
    first.tell("stateChanged", 1, &member);
    eventually("with no leader, a demoted server is ready to become the first", || is_ready(&first).then_some(()));
}

#[test]
fn one_hook_runs_at_a_time_and_only_the_latest_role_is_reached() {
    let (pod, member) = (noting(), member(30));
    fs::write(pod.folder.path().join("hold"), "").unwrap();
    let first = announce(&pod, 1, "b", &member);
    pod.await_file("hooks");
    let later = [announce(&pod, 2, "c", &member), announce(&pod, 3, "d", &member)];
    eventually("the last term has been heard", || (pod.tell("stillLeader", 2, &member).status == 409).then_some(()));
    fs::remove_file(pod.folder.path().join("hold")).unwrap();
    assert_eq!((read_reply(first).status, later.map(read_reply)[1].status), (200, 200));
    assert_eq!(hooks(&pod), ["demote 1 b 10.0.0.2", "follow 3 d 10.0.0.2"]);

    let mut restarted = member;
    restarted["restarts"] = json!(1);
    assert_eq!(read_reply(announce(&pod, 3, "d", &restarted)).status, 200);
    assert_eq!(hooks(&pod)[2..], ["demote 3 d 10.0.0.2", "follow 3 d 10.0.0.2"]);
}

#[test]
fn a_promotion_for_an_earlier_process_or_with_no_nonce_runs_no_hook() {
    let (earlier, pod, mut member) = (noting(), noting(), member(30));
    assert_eq!(pod.tell("isLeader", 5, &member).status, 409);
    member["nonce"] = json!(earlier.tell("stillLeader", 5, &member).reading.unwrap().0);
    assert_eq!([&earlier, &pod].map(|pod| pod.tell("isLeader", 5, &member).status), [200, 409]);
    assert_eq!(hooks(&pod), [""; 0]);
}

#[test]
fn a_grant_that_runs_out_and_a_stop_with_no_operator_both_demote() {
    let ([lapsed, mut stopped], member) = ([noting(), noting()], member(30));
    assert_eq!(lapsed.grant_member("isLeader", 5, &member, 5000).status, 200);
    assert_eq!(stopped.promote(5, &member).status, 200);
    stopped.signal(Signal::TERM);
    assert_eq!(stopped.await_exit(), Some(0));
    assert_eq!(hooks(&stopped)[1..], ["demote 5"]);
    eventually("the pod has demoted itself", || (hooks(&lapsed)[1..] == ["demote 5"]).then_some(()));
}

#[test]
fn a_hook_that_hangs_fails_floods_or_leaves_children_is_named_and_leaves_no_process() {
    let children = "(setsid sh -c 'trap \"\" TERM; echo $$ >detached; exec sleep 300' &); echo $$ >command; \
                    until [ -s detached ]; do sleep 0.01; done";
    for (script, seconds, status, words) in [
        ("trap '' TERM; echo waiting; sleep 300", 3, 500, "the promote hook was killed after 2.5s: waiting"),
        (
            "echo one; printf 'no \\033[1mspace\\n\\n' >&2; exit 7",
            30,
            500,
            "the promote hook exited with status 7: no ",
        ),
        ("yes flood", 3, 500, "the promote hook was killed after 2.5s: f"),
        ("head -c 50000000 /dev/zero | tr '\\0' x; exit 1", 30, 500, "the promote hook exited with status 1: xxx"),
        ("no-such-program", 30, 500, "the promote hook exited with status 127: "),
        ("true", 30, 200, ""),
    ] {
        let pod = Pod::sidecar(&[&format!("--on-promote={children}; {script}"), "--on-demote=echo >demoted"]);
        let (before, reply) = (pod.memory(), pod.promote(1, &member(seconds)));
        assert!(reply.status == status && reply.body.starts_with(words), "{script}: {reply:?}");
        assert!(reply.body.len() < 300 && !reply.body.contains('\u{1B}'), "{reply:?}");
        assert_eq!(pod.running(), [false; 2], "{script}");
        assert!(pod.memory() < before + 4000 && pod.file("log").len() < 100_000, "{script}");
        if status != 200 {
            pod.await_file("demoted");
        }
    }
}

#[test]
fn demote_and_follow_are_tried_again_with_no_event() {
    let once = |name: &str| format!("--on-{name}=echo {name} >>hooks; [ -e {name} ] || {{ touch {name}; exit 1; }}");
    let pod = Pod::sidecar(&[&once("demote"), &once("follow")]);
    assert_eq!(read_reply(announce(&pod, 1, "b", &member(30))).body, "the demote hook exited with status 1");
    eventually("both have succeeded", || (pod.file("hooks") == "demote\ndemote\nfollow\nfollow\n").then_some(()));
}

#[test]
fn the_probe_and_the_check_are_commands_and_many_requests_share_one_run() {
    let probe = "--probe=echo >>runs; while [ -e hold ]; do sleep 0.01; done; [ ! -e ill ] || { cat ill; exit 1; }";
    let pod = Pod::sidecar(&[probe, "--check=echo 'a warning' >&2; echo ' 42 '\r\necho done"]);
    let ask = |path: &str| Some(read_reply(get(&pod, path))).map(|reply| (reply.status, reply.body)).unwrap();
    assert_eq!((ask("/probe"), ask("/check")), ((200, String::new()), (200, "42".to_owned())));
    assert_eq!(ask("/other").0, 404);
    for (output, status) in [("PONG", 200), ("0/6007E8", 503), ("1.5", 503)] {
        let reply = read_reply(get(&Pod::sidecar(&[&format!("--check=echo {output}")]), "/check"));
        assert!(reply.status == status && reply.body.ends_with(output) == (status == 503), "{reply:?}");
    }
    assert_eq!(read_reply(get(&noting(), "/probe")).body, "the sidecar has no --probe");

    fs::write(pod.folder.path().join("hold"), "").unwrap();
    fs::write(pod.folder.path().join("ill"), "no PONG\n").unwrap();
    let requests = [(); 20].map(|()| get(&pod, "/probe"));
    assert_eq!(ask("/check").0, 200);
    fs::remove_file(pod.folder.path().join("hold")).unwrap();
    for reply in requests.map(read_reply) {
        assert_eq!((reply.status, reply.body.as_str()), (503, "the probe exited with status 1: no PONG"));
    }
    assert!(pod.file("runs").len() <= 4, "{:?}", pod.file("runs"));
}

#[test]
fn bad_use_is_named() {
    for (flags, words) in [
        (&["--gate=6379"][..], "write LISTEN_PORT:SERVER_PORT"),
        (&["--gate=6379:6379"], "needs a port of its own"),
        (&["--gate=9090:6379"], "port 9090 is given twice"),
        (&["--gate=1000:2000", "--gate=2000:3000"], "port 2000 is given twice"),
        (&["--on-promote= "], "the command is empty"),
    ] {
        let output = zoocrat("sidecar", flags).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(words), "{flags:?}: {error}");
    }
    let pod = noting();
    assert!(pod.call("stillLeader", 1, &Value::Null).body.contains("finds no sidecar"));
    assert!(pod.tell("takeLeadership", 1, &member(30)).body.contains("takes no turns"));
}
