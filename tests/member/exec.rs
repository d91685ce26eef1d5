//! `zoocrat exec` and `zoocrat copy`.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::pod::*;

/// A command that notes SIGTERM but goes on running. It has a child that does likewise, and that has left its session
/// and its parent.
const STUBBORN: &str = "(setsid sh -c 'trap \"\" TERM; echo $$ >detached; exec sleep 300' &); \
    trap 'echo TERM >>signals' TERM; echo $PPID >guard; echo $$ >command; while :; do sleep 300 & wait $!; done";

fn exec(arguments: &[&str]) -> Command {
    zoocrat("exec", arguments)
}

#[test]
fn not_leader_is_answered_once_the_whole_tree_is_gone_and_no_earlier_grant_starts_it_again() {
    let pod = Pod::start(&["--grace=1s"], &format!("echo $ZOOCRAT_TERM >>terms; {STUBBORN}"));
    assert_eq!(pod.call("stillLeader", 7, &pod.grant(7, LONG)).status, 409, "a renewal starts nothing");
    let grant = pod.lead(7, LONG);
    assert_eq!(pod.running(), [true; 2]);
    assert_eq!(pod.call("isLeader", 7, &grant).status, 200, "a repeat");
    assert_eq!(pod.call("isLeader", 8, &grant).status, 409);
    assert_eq!(pod.call("notLeader", 6, &Value::Null).status, 409, "a late one");
    assert_eq!((pod.running(), pod.file("signals")), ([true; 2], String::new()));

    let calls = [(); 2].map(|()| pod.send("notLeader", 7, &Value::Null));
    assert!(
        calls.map(read_reply).iter().all(|reply| reply.status == 200 && reply.reading.is_some() && reply.was_killed)
    );
    assert_eq!((pod.running(), pod.file("signals")), ([false; 2], "TERM\n".to_owned()));
    for (event, term) in [("isLeader", 7), ("stillLeader", 7), ("isLeader", 8)] {
        assert_eq!(pod.call(event, term, &grant).status, 409);
    }
    assert_eq!(pod.call("isLeader", 9, &pod.grant(9, 500)).body, "the grant came too late");
    pod.lead(9, LONG);
    eventually("it runs again", || (pod.file("terms") == "7\n9\n").then_some(()));
}

#[test]
fn an_older_term_starts_only_if_it_is_of_another_election() {
    let pod = Pod::start(&[], "echo $ZOOCRAT_TERM >>terms; exec sleep 300");
    let lead = |election: &str, term: u64| {
        let event = json!({"event": "isLeader", "reason": "", "podUID": UID, "electionUID": election, "term": term, "grant": pod.grant(term, LONG)});
        read_reply(pod.send_raw(&event.to_string()))
    };
    assert_eq!(lead("first", 50).status, 200);
    pod.await_file("terms");
    assert_eq!(pod.call("notLeader", 50, &Value::Null).status, 200);
    let refusal = lead("first", 10);
    assert!(refusal.status == 409 && refusal.body.contains("the later term 50"), "{refusal:?}");
    assert_eq!(lead("second", 11).status, 200);
    eventually("the second term has begun", || (pod.file("terms") == "50\n11\n").then_some(()));
}

#[test]
fn a_grant_that_is_not_renewed_stops_the_command_and_one_that_is_does_not() {
    let (pod, renewed) = (Pod::start(&[], STUBBORN), Pod::start(&[], STUBBORN));
    renewed.lead(1, 4000);
    assert_eq!(renewed.call("stillLeader", 1, &renewed.grant(1, LONG)).status, 200);
    let grant = pod.lead(1, 5000);
    assert_eq!(pod.await_file("signals"), "TERM\n");
    assert_eq!(
        pod.call("stillLeader", 1, &json!({"nonce": grant["nonce"], "until": u64::MAX, "seconds": 10})).status,
        409
    );
    eventually("the tree is gone", || (pod.running() == [false; 2]).then_some(()));
    assert_eq!(pod.call("notLeader", 1, &Value::Null).status, 200, "it stands by");
    assert_eq!((renewed.running(), renewed.file("signals")), ([true; 2], String::new()));
}

#[test]
fn the_command_ends_if_either_process_is_killed_and_with_its_grant_if_either_is_stopped() {
    let faults = [(Signal::KILL, LONG), (Signal::STOP, 5000)];
    let cases = ["exec", "guard"].map(|victim| faults.map(|(signal, left)| (victim, signal, left))).concat();
    let pods = Vec::from_iter(cases.into_iter().map(|(victim, signal, left)| {
        let pod = Pod::start(&[], STUBBORN);
        pod.lead(1, left);
        assert_eq!(pod.running(), [true; 2]);
        kill_process(if victim == "exec" { Pid::from_child(&pod.process) } else { pod.pid("guard") }, signal).unwrap();
        pod
    }));
    for pod in &pods {
        eventually("the tree is gone", || (pod.running() == [false; 2]).then_some(()));
    }
    pods[1].signal(Signal::CONT);
    assert_eq!(pods[1].call("notLeader", 1, &Value::Null).status, 200, "it stands by when it wakes");
}

#[test]
fn a_latchs_command_gets_signals_and_its_exit_ends_the_term_and_then_the_container() {
    let script = "trap 'exit 3' HUP; sleep 300 & echo $! >left; wait";
    let mut pod = Pod::start(&[], script);
    let grant = pod.lead(1, LONG);
    let left = pod.pid("left");
    pod.signal(Signal::HUP);
    let refusal =
        eventually("a renewal is refused", || Some(pod.call("stillLeader", 1, &grant)).filter(|it| it.status != 200));
    assert_eq!(refusal.body, "the command exited with status 3");
    assert!(!Path::new(&format!("/proc/{left}")).exists());
    assert_eq!(pod.call("notLeader", 1, &Value::Null).status, 200);
    assert_eq!(pod.await_exit(), Some(3));
}

#[test]
fn after_sigterm_it_waits_for_not_leader_or_the_end_of_the_grant_and_a_standby_does_not() {
    let [mut told, mut untold, mut standby] = [(); 3].map(|()| Pod::start(&[], "echo $$ >command; exec sleep 300"));
    for (pod, left) in [(&told, LONG), (&untold, 4000)] {
        pod.lead(1, left);
        pod.pid("command");
    }
    [&told, &untold, &standby].iter().for_each(|pod| pod.signal(Signal::TERM));
    assert_eq!([standby.await_exit(), untold.await_exit()], [Some(0), Some(143)]);
    assert_eq!(told.call("notLeader", 1, &Value::Null).status, 200);
    assert_eq!(told.await_exit(), Some(143));
}

#[test]
fn a_turn_runs_once_however_often_it_is_given_and_its_status_is_the_result() {
    let script = "echo $ZOOCRAT_TERM >>runs; until [ -e go ]; do sleep 0.01; done; exit $((ZOOCRAT_TERM - 1))";
    let pod = Pod::start(&[], script);
    let first = pod.send("takeLeadership", 1, &pod.grant(1, LONG));
    pod.await_file("runs");
    drop(first);
    let repeat = pod.send("takeLeadership", 1, &pod.grant(1, LONG));
    fs::write(pod.folder.path().join("go"), "").unwrap();
    assert_eq!(read_reply(repeat).status, 200);
    assert_eq!(pod.call("stillLeader", 1, &pod.grant(1, LONG)).status, 200, "the grant outlasts the run");
    assert_eq!(pod.call("takeLeadership", 1, &pod.grant(1, LONG)).status, 200);
    assert_eq!(pod.call("notLeader", 1, &Value::Null).status, 200);
    assert_eq!(pod.call("takeLeadership", 1, &pod.grant(1, LONG)).status, 200);

    let failed = pod.call("takeLeadership", 2, &pod.grant(2, LONG));
    assert_eq!((failed.status, failed.body.as_str()), (409, "the command exited with status 1"));
    assert_eq!(pod.file("runs"), "1\n2\n");
}

#[test]
fn a_command_gets_its_own_stop_signal_once_and_more_than_the_short_grace_while_its_grant_is_renewed() {
    let script = "trap 'echo INT >>signals' INT; echo $$ >command; until [ -e flushed ]; do sleep 0.01; done";
    let pod = Pod::start(&["--stop-signal=sigint", "--grace=10ms"], script);
    pod.lead(1, 3000);
    pod.pid("command");
    let (stop, began) = (pod.dismiss(1, 0, LONG), Instant::now());
    pod.await_file("signals");
    pod.signal(Signal::INT);
    eventually("the first grant has run out", || {
        assert_eq!(pod.call("stillLeader", 1, &pod.grant(1, 3000)).status, 200);
        (began.elapsed() > Duration::from_secs(3)).then_some(())
    });
    fs::write(pod.folder.path().join("flushed"), "").unwrap();
    let reply = read_reply(stop);
    assert_eq!((reply.status, reply.was_killed, pod.file("signals").as_str()), (200, false, "INT\n"));
}

#[test]
fn a_command_that_is_stopping_is_killed_at_its_limit_or_with_its_grant_whichever_comes_first() {
    for (left, limit) in [(LONG, 500), (3000, LONG)] {
        let pod = Pod::start(&["--grace=10ms"], STUBBORN);
        let grant = pod.lead(1, left);
        assert_eq!(pod.running(), [true; 2]);
        let (first, repeat) = (pod.dismiss(1, 0, limit), pod.dismiss(1, 0, LONG));
        assert!(read_reply(first).was_killed && read_reply(repeat).was_killed);
        assert_eq!((pod.running(), pod.call("isLeader", 1, &grant).status), ([false; 2], 409));
    }
}

#[test]
fn a_program_behind_a_shell_gets_the_stop_signal_and_its_whole_time() {
    let program = "trap \"sleep 0.5; echo >flushed; exit\" TERM; echo >started; while :; do sleep 0.01; done";
    let pod = Pod::start(&["--grace=10ms"], &format!("sh -c '{program}'; true"));
    pod.lead(1, LONG);
    pod.await_file("started");
    assert!(!read_reply(pod.dismiss(1, 0, LONG)).was_killed);
    assert_eq!(pod.file("flushed"), "\n");
}

#[test]
fn a_command_reads_the_containers_input_and_a_clean_exit_leaves_a_standby() {
    let mut pod = Pod::start(&[], "read line; echo $line >>lines");
    pod.process.stdin.as_mut().unwrap().write_all(b"one\ntwo\n").unwrap();
    for term in [1, 2] {
        let grant = pod.lead(term, LONG);
        eventually("the work has finished", || (pod.call("stillLeader", term, &grant).status == 410).then_some(()));
        assert_eq!(pod.call("notLeader", term, &Value::Null).status, 200);
    }
    assert_eq!(pod.file("lines"), "one\ntwo\n");
}

#[test]
fn a_command_that_stays_suspended_ends_its_term() {
    let pod = Pod::start(&[], "sh -c 'kill -STOP $$'; true");
    let grant = pod.lead(1, LONG);
    let refusal =
        eventually("a renewal is refused", || Some(pod.call("stillLeader", 1, &grant)).filter(|it| it.status != 200));
    assert_eq!(refusal.body, "the command was suspended for 10 seconds");
}

#[test]
fn after_sigterm_a_turn_goes_on_only_if_the_operator_lets_it_finish() {
    let script = "echo >started; until [ -e go ]; do sleep 0.01; done";
    let [finishing, stopping] = [(); 2].map(|()| Pod::start(&[], script));
    let turns = [&finishing, &stopping].map(|pod| {
        let turn = pod.send("takeLeadership", 1, &pod.grant(1, LONG));
        pod.await_file("started");
        pod.signal(Signal::TERM);
        turn
    });
    let [finished, stopped] = turns;
    let renewal = json!({"event": "stillLeader", "reason": "", "podUID": UID, "term": 1, "grant": finishing.grant(1, LONG), "mayFinish": true});
    eventually("the other turn is stopped", || {
        assert_eq!(read_reply(finishing.send_raw(&renewal.to_string())).status, 200);
        stopping.file("log").contains("the command has ended").then_some(())
    });
    assert_eq!(read_reply(stopped).body, "the command was stopped, since its container is stopping");
    fs::write(finishing.folder.path().join("go"), "").unwrap();
    assert_eq!(read_reply(finished).status, 200);
}

#[test]
fn only_a_fresh_signed_event_for_this_pod_starts_or_stops_anything_and_no_other_reply_tells_anything() {
    let pod = Pod::start(&[], STUBBORN);
    let event = |name: &str, uid: &str| {
        json!({"event": name, "reason": "", "podUID": uid, "term": 1, "grant": pod.grant(1, LONG)}).to_string()
    };
    let refuses_forgeries_of = |name: &str| {
        let (body, elsewhere) = (event(name, UID), event(name, &UID.replace('0', "1")));
        for (signature, body, status) in [
            (String::new(), &body, 401),
            (sign(&key(2), &body), &body, 401),
            (sign(&key(1), &elsewhere), &body, 401),
            (sign(&key(1), &elsewhere), &elsewhere, 403),
        ] {
            let reply = read_reply(pod.send_with(&signature, body));
            assert_eq!((reply.status, reply.reading), (status, None));
        }
    };
    refuses_forgeries_of("isLeader");
    assert!(!pod.file("log").contains("starting the command"));

    // If this event counted twice, the second time it would stop the command.
    let recorded = event("notLeader", UID);
    let signature = sign(&key(1), &recorded);
    assert_eq!(read_reply(pod.send_with(&signature, &recorded)).status, 200);
    let idle = Vec::from_iter((0..100).map(|_| TcpStream::connect(("127.0.0.1", pod.port)).unwrap()));
    pod.lead(1, LONG);
    assert_eq!(read_reply(pod.send_with(&signature, &recorded)).body, "this event has come before");
    refuses_forgeries_of("notLeader");
    assert_eq!((pod.running(), pod.file("signals")), ([true; 2], String::new()));
    idle[0].set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    assert_eq!((&idle[0]).read(&mut [0]).unwrap(), 0, "idle connections do not pile up");
}

#[test]
fn bad_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (command, cause) in [
        (&mut exec(&[]), "<COMMAND>"),
        (exec(&["true"]).env_remove("ZOOCRAT_POD_UID"), "ZOOCRAT_POD_UID is needed; set it in the container's env"),
        (exec(&["true"]).env("ZOOCRAT_POD_UID", "web-0"), "\"web-0\", which is no UID"),
        (exec(&["true"]).env_remove("ZOOCRAT_KEY_FILE"), "pass the workload through zoocrat inject"),
        (&mut exec(&["--", "sleep 5"]), "there is no program \"sleep 5\""),
        (&mut exec(&["/etc/passwd"]), "there is no program \"/etc/passwd\""),
        (&mut exec(&["--stop-signal=KILL", "true"]), "write one of HUP, INT"),
        (&mut exec(&["--grace=soon", "true"]), "write a time such as"),
        (&mut exec(&["--port", &port, "true"]), "give another with --port: Address already in use"),
    ] {
        let output = command.output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(cause), "{command:?}: {error}");
    }
    let pod = Pod::start(&["--grace=5s"], "echo >ran");
    for (grant, cause) in [(Value::Null, "set listener.grantSeconds"), (pod.grant(1, LONG), "--grace is too long")] {
        assert!(pod.call("isLeader", 1, &grant).body.contains(cause) && pod.file("log").contains(cause));
    }
    assert_eq!(pod.file("ran"), "");
}

#[test]
fn the_copy_runs_and_can_be_made_again_while_it_does() {
    let folder = TempDir::new().unwrap();
    let copy = |to: &Path| Command::new(env!("CARGO_BIN_EXE_zoocrat")).arg("copy").arg(to).output().unwrap();
    assert!(copy(folder.path()).status.success());
    let mut command = Command::new(folder.path().join("zoocrat"));
    assert!(command.arg("copy").arg(folder.path()).status().unwrap().success());
    let error = String::from_utf8(copy(&folder.path().join("missing")).stderr).unwrap();
    assert!(error.contains("mount an emptyDir volume"), "{error}");
}
