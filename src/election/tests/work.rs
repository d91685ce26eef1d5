//! When the election is Ready, on a clock that the test sets.

use k8s_openapi::jiff::SignedDuration;

use super::*;
use crate::api::{Condition, ProblemReason, Status};

struct Script {
    facts: Facts,
    memory: Memory,
    start: Now,
}

impl Script {
    /// The settled latch, with this added to its spec.
    fn new(spec: serde_json::Value) -> Self {
        let start = origin();
        let mut facts = settled(start);
        let mut whole = json!(facts.election.spec);
        whole.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        Arc::make_mut(&mut facts.election).spec = serde_json::from_value(whole).unwrap();
        facts.zookeeper.safe_until = start.instant + Duration::from_secs(9999);
        Self { facts, memory: Memory::default(), start }
    }

    fn now(&self, second: u64) -> Now {
        Now { wall: self.start.wall + SignedDuration::from_secs(second as i64), ..later(self.start, second) }
    }

    fn status(&mut self) -> &mut Status {
        &mut Arc::make_mut(&mut self.facts.election).status
    }

    /// Stores the status as it should be at this second, with no other work done. Returns when the rules want to be woken.
    fn report(&mut self, second: u64) -> Option<u64> {
        let now = self.now(second);
        let view = view::View::new(&self.facts, &self.memory, &held::HeldSeats, now);
        *self.status() = status::current(&term::State::of(&view), &[]).unwrap();
        let view = view::View::new(&self.facts, &self.memory, &held::HeldSeats, now);
        term::State::of(&view).next_change().map(|at| at.as_second() as u64)
    }

    /// The condition Ready at this second, as `True Reason` or `False Reason`.
    fn ready_at(&mut self, second: u64) -> String {
        self.report(second);
        let ready = self.status().condition(Condition::READY).unwrap();
        format!("{:?} {}", ready.status, ready.reason)
    }

    fn change_pods(&mut self, change: impl Fn(&mut Pod)) {
        self.facts.pods.iter_mut().for_each(|pod| change(Arc::make_mut(pod)));
    }

    /// Ends the running term in the history, as a later claim does.
    fn end_term(&mut self, reason: EndReason, second: u64) {
        let (to, status) = (MicroTime(self.now(second).wall), self.status());
        let (term, from) = (status.term.unwrap(), status.claim.as_ref().unwrap().since.clone());
        status
            .history
            .insert(0, PastTerm { term, pod: "web-0".into(), from, to, reason, detail: None, not_started: false });
        status.leader = None;
    }

    /// Gives web-0 another term.
    fn begin_term(&mut self, second: u64) {
        let (since, status) = (MicroTime(self.now(second).wall), self.status());
        status.term = status.term.map(Token::next);
        status.claim.as_mut().unwrap().since = since;
        let token = status.term;
        Arc::make_mut(&mut self.facts.pods[0]).election_keys.get_mut("web").unwrap().set(PodKey::Term, token);
    }
}

#[test]
fn ready_turns_false_within_thirty_seconds_also_for_a_replica_that_has_just_taken_over() {
    let mut script = Script::new(json!({}));
    assert_eq!(script.ready_at(0), "True Running");
    script.change_pods(|pod| pod.ready = false);
    script.end_term(EndReason::PodNotReady, 100);
    assert_eq!(script.report(100), Some(127));
    let unchanged = script.status().clone();
    script.memory = Memory::default();
    assert_eq!((script.ready_at(126).as_str(), &*script.status()), ("True Running", &unchanged));
    assert_eq!(script.ready_at(127), "False NoWorkingLeader");
    let unchanged = script.status().clone();
    assert_eq!((script.report(500), &*script.status()), (None, &unchanged));

    // Scaling to zero ends the need for a leader, and new members get the whole time again.
    script.change_pods(|pod| pod.terminating = true);
    assert_eq!(script.ready_at(600), "True Running");
    script.change_pods(|pod| pod.terminating = false);
    assert_eq!(script.report(610), Some(637));
}

#[test]
fn terms_that_each_fail_at_once_are_no_work_however_many_there_are() {
    let mut script = Script::new(json!({}));
    assert_eq!(script.ready_at(100), "True Running");
    script.end_term(EndReason::SteppedDown, 100);
    // Each status is written while the term's pod leads, and more terms fail than the history holds.
    for second in (100..160).step_by(2) {
        script.begin_term(second);
        let expected = match second {
            ..104 => "True Running",
            104..127 => "True TermsKeepFailing",
            _ => "False NoWorkingLeader",
        };
        assert_eq!(script.ready_at(second), expected, "at {second} s");
        script.end_term(EndReason::GrantLost, second + 1);
        script.status().history.truncate(crate::api::MAX_HISTORY);
    }
    script.begin_term(160);
    assert_eq!(script.report(160), Some(170));
    assert_eq!([169, 170].map(|second| script.ready_at(second)), ["False NoWorkingLeader", "True Running"]);

    // The old failures do not count against a leader that has worked since.
    script.change_pods(|pod| pod.ready = false);
    assert_eq!(script.report(1000), Some(1027));
}

#[test]
fn the_time_that_a_command_takes_to_stop_does_not_count() {
    let mut script = Script::new(json!({"listener": {"port": 9090, "grantSeconds": 300}}));
    let grant = term::grants::record(&view::View::new(&script.facts, &script.memory, &held::HeldSeats, script.start));
    let (leader, since) = (Some("web-0".to_owned()), MicroTime(script.start.wall));
    script.status().claim.as_mut().unwrap().grant = grant;
    script.status().leader = Some(Leader { id: "web-0".into(), pod: leader, node: None, since });
    assert_eq!([2, 3].map(|second| script.ready_at(second)), ["False Progressing", "True Running"]);

    Arc::make_mut(&mut script.facts.pods[0]).terminating = true;
    let ending = decide(&script.facts, &script.memory, script.now(20));
    script.memory.begin(&Plan { steps: Vec::new(), ..ending }, script.now(20));
    demote_web_0(&mut script.facts);
    let plan = decide(&script.facts, &script.memory, script.now(20));
    let call = plan.steps.iter().find(|step| matches!(step, Step::Call(_))).unwrap().clone();
    script.memory.begin(&plan, script.now(20));
    assert_eq!([20, 200].map(|second| script.ready_at(second)), ["True Running"; 2]);

    // A pod that does not answer was not stopping.
    script.memory.record(&call, &failure(FaultKind::Unavailable), script.now(200));
    assert_eq!(script.ready_at(200), "False NoWorkingLeader");
}

#[test]
fn a_job_between_turns_is_ready_and_says_when_no_member_could_take_the_next() {
    let mut script = Script::new(json!({"mode": "Selector", "turns": {"autoRequeue": true, "intervalSeconds": 3600}}));
    script.facts.zookeeper.children = Some([].into());
    script.end_term(EndReason::TurnFinished, 1);
    assert_eq!([1, 100].map(|second| script.ready_at(second)), ["True Running"; 2]);
    script.change_pods(|pod| pod.ready = false);
    assert_eq!([200, 227].map(|second| script.ready_at(second)), ["True Running", "True NoMemberForNextTurn"]);
    assert_eq!(script.ready_at(3600), "False NoWorkingLeader");
}

#[test]
fn a_status_that_cannot_be_written_still_counts_the_time_for_the_metrics() {
    let mut script = Script::new(json!({}));
    script.report(0);
    script.change_pods(|pod| pod.ready = false);
    script.end_term(EndReason::PodNotReady, 100);
    for second in [100, 115, 130] {
        let stored = script.status().clone();
        script.report(second);
        let status = std::mem::replace(script.status(), stored).into();
        let write = ApiStep::Report { election: script.facts.election.clone(), status }.into();
        script.memory.record(&write, &failure(FaultKind::Refused), script.now(second));
    }
    assert!(script.memory.unstored().unwrap().0.problem(ProblemReason::NoWorkingLeader).is_some());
}
