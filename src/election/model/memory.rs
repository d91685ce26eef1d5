//! What one replica has learnt from its own steps.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use litemap::LiteMap;

use super::{
    answers::Answers,
    call::{ProbeCall, Question, Reply, SentState, Topic},
    facts::Now,
    grants::Grants,
    outcome::{Fault, FaultKind, Outcome},
    plan::{Attempts, Ending, Plan},
    probes::Probes,
    step::{ApiStep, Lane, SeatStep, Step},
};
use crate::{
    api::{Event, Status, Token, Uid, Version},
    util::Shrink,
};

/// A conflict brings fresh facts, so this many in a row are retried at once and are not worth reporting.
const FREE_CONFLICTS: u32 = 5;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
/// A step that was not tried again for this long is no longer wanted.
const FORGET_AFTER: Duration = Duration::from_secs(15);
/// The API server's default request timeout. A write that has not landed by then never will.
const LATEST_LANDING: Duration = Duration::from_secs(60);

/// Losing it may repeat a step, but breaks no promise.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Boxed, because a step is large, and a map keeps the room that it once needed.
    pub(in crate::election) in_flight: LiteMap<Lane, Box<Step>>,
    setbacks: LiteMap<String, Setback>,
    /// Since when there has been work that the status does not describe.
    pub(in crate::election) busy_since: Option<Instant>,
    /// The pods that had a role when they were listed.
    pub(in crate::election) listed: Option<BTreeMap<Uid, Version>>,
    /// The claimed pod, once the API server has said that it is gone.
    pub(in crate::election) gone: Option<Uid>,
    pub(in crate::election) ending: Option<Ending>,
    /// The ending for which a release was sent that got no answer. It may have landed, or may yet.
    pub(in crate::election) unanswered: Option<Ending>,
    /// Whether the queue had a foreign seat, if this replica has ever seen it.
    pub(in crate::election) saw_foreign_seats: Option<bool>,
    /// Since when the queue has been empty whenever this replica saw it.
    pub(in crate::election) empty_since: Option<Instant>,
    /// ZooKeeper has answered since a voluntary end of the term was first wanted.
    pub(in crate::election) confirmed: bool,
    /// The latest term that was seen to be over.
    pub(in crate::election) over: Option<Token>,
    /// A foreign contender has led since this term.
    pub(in crate::election) superseded: Option<Token>,
    /// The latest term that this replica has seen or claimed. A later one is another replica's work.
    known_term: Option<Token>,
    /// Until then a write that opens a Service may still land: one of ours had no answer, or another replica made it.
    openings_land_by: Option<Instant>,
    /// A seat, and the token of a write after which it was first.
    pub(in crate::election) ticket: Option<(String, Token)>,
    /// A claim, by its token and its start, for which no promotion has landed and none can: this replica began the term,
    /// and the API server has said no to each that it sent.
    pub(in crate::election) unpromoted: Option<(Token, Timestamp)>,
    /// The term that this replica has tried to give up for that cause. It promotes its pod no more.
    pub(in crate::election) given_up: Option<Token>,
    /// The claim for this term was stored after the pod had this version. Good for one attempt to promote it.
    pub(in crate::election) clearance: Option<(Token, Version)>,
    /// How this term's `isLeader` or `takeLeadership` ended.
    pub(in crate::election) welcomed: Option<(Token, Reply)>,
    /// The term whose `notLeader` has ended, in any way.
    pub(in crate::election) bade_farewell: Option<Token>,
    /// For each pod, the latest term whose `notLeader` it has answered.
    pub(in crate::election) heard_farewell: LiteMap<Uid, Token>,
    pub(in crate::election) grants: Grants,
    pub(in crate::election) probes: Probes,
    pub(in crate::election) answers: Answers,
    pub(in crate::election) attempts: Vec<Attempts>,
    pub(in crate::election) inquiry: Inquiry,
    /// The status as it should be, and why it could not be stored.
    unstored: Option<Box<(Status, Fault)>>,
    pub(in crate::election) sent_states: LiteMap<Uid, SentState>,
}

/// The questions to an earlier release that runs the election.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::election) struct Inquiry {
    pub open_since: Option<Instant>,
    /// When the latest was answered, and how many have been.
    pub answered: Option<(Instant, u32)>,
}

#[derive(Clone, Debug)]
struct Setback {
    /// The step is of a kind that can be wanted though the plan is settled.
    beside_plan: bool,
    fault: Fault,
    count: u32,
    retry_at: Instant,
}

impl Setback {
    fn is_free(&self) -> bool {
        self.fault.kind == FaultKind::Conflict && self.count <= FREE_CONFLICTS
    }
}

impl Memory {
    /// For a replica that has probed the leader before it took over.
    pub fn with_probes(probes: Probes) -> Self {
        Self { probes, ..Self::default() }
    }

    /// Puts into the plan each wanted step whose lane is free and whose back-off has passed. Of two that want one lane,
    /// the earlier gets it.
    pub(in crate::election) fn schedule(&self, mut plan: Plan, wanted: Vec<Step>, now: Now) -> Plan {
        let mut taken = BTreeSet::new();
        for step in wanted {
            let lane = step.lane();
            match self.retry_at(&step) {
                Some(at) if at > now.instant => plan.wake(at),
                _ if !self.in_flight.contains_key(&lane) && taken.insert(lane) => plan.steps.push(step),
                _ => {}
            }
        }
        plan
    }

    /// The same for the plan of a whole decision, which also cancels the repeated probes that it does not want.
    pub(in crate::election) fn schedule_all(&self, mut plan: Plan, wanted: Vec<Step>, now: Now) -> Plan {
        let is_outdated = |running: &Step| {
            matches!(running, Step::Repeat { .. }) && !wanted.iter().any(|step| step.repeats_the_same(running))
        };
        plan.cancel.extend(self.in_flight.iter().filter(|(_, step)| is_outdated(step)).map(|(lane, _)| lane.clone()));
        self.schedule(plan, wanted, now)
    }

    /// Call with every plan, before starting its steps.
    pub fn begin(&mut self, plan: &Plan, now: Now) {
        self.busy_since = if plan.settled { None } else { self.busy_since.or(Some(now.instant)) };
        self.setbacks.retain(|_, setback| setback.beside_plan || !plan.settled);
        for pod in &plan.departed {
            self.sent_states.remove(pod);
            self.heard_farewell.remove(pod);
        }
        self.ending.clone_from(&plan.ending);
        self.over = plan.term.filter(|_| plan.term_is_over);
        if let Some(probed) = &plan.probed {
            self.probes.retain(plan.round, probed);
        }
        if plan.saw_queue {
            self.saw_foreign_seats = Some(plan.has_foreign_seats);
            self.empty_since = plan.is_queue_empty.then(|| self.empty_since.unwrap_or(now.instant));
        }
        self.confirmed &= plan.needs_confirmation;
        self.answers.begin(&plan.choosing, now.instant);
        self.attempts.clone_from(&plan.attempts);
        if plan.foreign_contender_leads {
            self.superseded = self.over;
        }
        self.unstored.take_if(|_| plan.is_reported);
        let Inquiry { open_since, answered } = &mut self.inquiry;
        if plan.is_asking {
            open_since.get_or_insert(now.instant);
        } else if open_since.take().is_some() {
            *answered = Some((now.instant, answered.map_or(1, |(_, count)| count.saturating_add(1))));
        }
        if plan.term > self.known_term {
            self.known_term = plan.term;
            self.openings_land_by = Some(now.instant + LATEST_LANDING);
        }
        self.grants.front.clone_from(&plan.front);
        if plan.is_anothers {
            self.grants.stood_back = Some(now.instant);
        }
        self.begin_steps(&plan.steps, now);
    }

    /// The same for a plan of `renew`, which has only steps.
    pub fn begin_steps(&mut self, steps: &[Step], now: Now) {
        for step in steps {
            match step {
                Step::Call(call) => self.grants.begin(call, now.instant),
                Step::Api(ApiStep::Claim { status, .. }) => self.known_term = self.known_term.max(status.term),
                Step::Api(ApiStep::Promote { .. }) => self.clearance = None,
                Step::Seats(SeatStep::Adopt(_)) | Step::Seats(SeatStep::Reseat(_)) => self.ticket = None,
                Step::Api(ApiStep::Report { .. }) => self.busy_since = None,
                Step::Api(ApiStep::GiveUp { status, .. }) => self.given_up = status.term,
                _ => {}
            }
            self.in_flight.insert(step.lane(), Box::new(step.clone()));
        }
    }

    /// Call while the steps wait for other elections' steps. Reporting that would only lengthen the wait for all.
    pub fn put_off_report(&mut self, plan: &mut Plan) {
        (self.busy_since, plan.report_at) = (None, None);
    }

    /// Call once for every step begun, after the facts have taken in what the step changed or found.
    pub fn record(&mut self, step: &Step, outcome: Outcome, now: Now) {
        self.in_flight.remove(&step.lane());
        let earlier = self.setbacks.remove(&step.purpose());
        self.record_doubt(step, &outcome, now);
        match (step, &outcome) {
            (Step::Call(call), outcome) => self.grants.record(call, outcome, now.instant),
            (Step::Prove { term, began }, Outcome::Done) => self.grants.record_proof(*term, *began),
            (Step::Seats(SeatStep::Reseat(change)), Outcome::Token(_)) => self.grants.pass_front_on(change),
            _ => {}
        }
        match (step, outcome) {
            (_, Outcome::Cancelled) => {}
            (Step::Call(call), _) if call.notice.event == Event::StillLeader => {}
            (Step::Probe(ProbeCall { pod, round, began, .. }), outcome) => {
                self.answers.record(Topic::Probe, &pod.uid, *began, outcome.clone(), now.instant);
                self.probes.record(*round, &pod.uid, *began, outcome, now.instant);
            }
            (Step::Ask(Question { pod, topic, began, .. }), outcome) => {
                self.answers.record(*topic, &pod.uid, *began, outcome, now.instant);
            }
            (Step::Call(call), outcome) if call.notice.event == Event::NotLeader => {
                self.bade_farewell = self.bade_farewell.max(call.notice.term);
                match outcome {
                    Outcome::Failed(fault) if fault.kind != FaultKind::Refused || call.needs_reading => {
                        self.set_back(step, earlier, fault, now)
                    }
                    _ => self.heard_farewell.extend(call.notice.term.map(|term| (call.pod.uid.clone(), term))),
                }
            }
            // These are never tried again: how they end is the answer.
            (Step::Call(call), outcome) if call.notice.event != Event::StateChanged => {
                let reply = match outcome {
                    Outcome::Failed(fault) if fault.kind == FaultKind::Refused => Reply::Failure(fault.to_string()),
                    Outcome::Failed(fault) => Reply::Silence(fault.to_string()),
                    _ => Reply::Success,
                };
                self.welcomed = call.notice.term.map(|token| (token, reply));
            }
            (_, Outcome::Failed(fault)) => {
                if let Step::Call(call) = step {
                    self.sent_states.entry(call.pod.uid.clone()).and_modify(|state| state.in_doubt = true);
                }
                self.set_back(step, earlier, fault, now);
            }
            (Step::Call(call), _) => {
                self.sent_states.extend(call.state.clone().map(|told| (call.pod.uid.clone(), told)));
                self.sent_states.shrink_to_fit();
            }
            (Step::ListPods, Outcome::Listed(pods)) => self.listed = Some(pods.into_iter().collect()),
            (Step::Api(ApiStep::FindPod { uid, .. }), Outcome::Gone) => self.gone = Some(uid.clone()),
            (Step::Api(ApiStep::Demote { pod, .. }), Outcome::Gone) => self.gone = Some(pod.uid.clone()),
            (Step::Api(ApiStep::Report { status, .. }), Outcome::Done)
                if status.operator.as_ref().is_some_and(|operator| operator.asked_by.is_some()) =>
            {
                self.inquiry.open_since = Some(now.instant)
            }
            (Step::Seats(SeatStep::Confirm), _) => self.confirmed = true,
            (Step::Seats(step), Outcome::Token(token)) => {
                self.ticket = step.token_for().map(|seat| (seat.clone(), token))
            }
            (Step::Api(ApiStep::Claim { election, status, pod }), Outcome::Done) => {
                self.ticket = None;
                self.clearance = status.term.map(|token| (token, pod.version));
                let is_ours = status.term != election.status.term || self.unpromoted == election.status.claim_stamp();
                self.unpromoted = status.claim_stamp().filter(|_| is_ours);
            }
            _ => {}
        }
    }

    fn set_back(&mut self, step: &Step, earlier: Option<Setback>, fault: Fault, now: Now) {
        let count = earlier.map_or(1, |setback| setback.count.saturating_add(1));
        let beside_plan = matches!(
            step,
            Step::Call(_)
                | Step::Api(
                    ApiStep::Report { .. } | ApiStep::Disown { .. } | ApiStep::Adjust { .. } | ApiStep::Evict { .. }
                )
        );
        let mut setback = Setback { beside_plan, fault, count, retry_at: now.instant };
        if !setback.is_free() {
            setback.retry_at += backoff(FIRST_RETRY, SLOWEST_RETRY, count);
        }
        self.setbacks.retain(|_, old| old.retry_at + FORGET_AFTER > now.instant);
        self.setbacks.insert(step.purpose(), setback);
    }

    /// Notes the writes that are not known to have landed.
    fn record_doubt(&mut self, step: &Step, outcome: &Outcome, now: Now) {
        let Step::Api(step) = step else { return };
        let is_unanswered = matches!(outcome, Outcome::Failed(Fault { kind: FaultKind::Unavailable, .. }));
        match step {
            ApiStep::Steer { member: Some(_), .. } if is_unanswered => {
                self.openings_land_by = Some(now.instant + LATEST_LANDING)
            }
            ApiStep::Demote { .. } if is_unanswered => self.unanswered.clone_from(&self.ending),
            ApiStep::Demote { .. } if *outcome == Outcome::Done => self.unanswered = None,
            ApiStep::Promote { .. } if is_unanswered || *outcome == Outcome::Done => self.unpromoted = None,
            ApiStep::Report { status, .. } => match outcome {
                Outcome::Failed(fault) if fault.kind == FaultKind::Conflict => {}
                Outcome::Failed(fault) => self.unstored = Some(Box::new((Status::clone(status), fault.clone()))),
                _ => self.unstored = None,
            },
            _ => {}
        }
    }

    /// What the status should say, and why it does not. Metrics must not repeat a status that is out of date.
    pub fn unstored(&self) -> Option<&(Status, Fault)> {
        self.unstored.as_deref()
    }

    /// Whether all that is in flight can be dropped, given a plan that is settled.
    pub fn is_at_rest(&self) -> bool {
        self.busy_lanes().all(|lane| !matches!(lane, Lane::List | Lane::Pod(_) | Lane::Status | Lane::Service(_)))
    }

    pub fn is_failing(&self, step: &Step) -> bool {
        match step {
            Step::Probe(probe) => self.probes.is_failing(&probe.pod.uid),
            Step::Ask(Question { pod, topic, .. }) => {
                self.answers.of(*topic, &pod.uid).is_some_and(|it| it.fault().is_some())
            }
            Step::Call(call) if let (Event::StillLeader, Some(term)) = (call.notice.event, call.notice.term) => {
                self.grants.holder(term).is_some_and(|holder| holder.failure.is_some())
            }
            _ => self.fault(&step.purpose()).is_some(),
        }
    }

    /// Whether the server said no to the latest step with this one's purpose.
    pub(in crate::election) fn was_refused(&self, step: &Step) -> bool {
        self.refusal(&step.purpose()).is_some()
    }

    pub(in crate::election) fn refusal(&self, purpose: &str) -> Option<&Fault> {
        self.fault(purpose).filter(|fault| fault.kind == FaultKind::Refused)
    }

    /// Whether a Service that looks closed could yet be opened by a write that was sent earlier.
    pub(in crate::election) fn fears_late_opening(&self, now: Now) -> bool {
        self.openings_land_by.is_some_and(|by| now.instant < by)
    }

    pub(in crate::election) fn busy_lanes(&self) -> impl Iterator<Item = &Lane> {
        self.in_flight.keys()
    }

    /// Why the latest step with this purpose failed, unless it was only a passing conflict.
    pub(in crate::election) fn fault(&self, purpose: &str) -> Option<&Fault> {
        self.setbacks.get(purpose).filter(|setback| !setback.is_free()).map(|setback| &setback.fault)
    }

    pub(in crate::election) fn retry_at(&self, step: &Step) -> Option<Instant> {
        self.setbacks.get(&step.purpose()).map(|setback| setback.retry_at)
    }
}

/// The pause after `count` failures in a row.
pub fn backoff(first: Duration, longest: Duration, count: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(count.saturating_sub(1))).min(longest)
}
