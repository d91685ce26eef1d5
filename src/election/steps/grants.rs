//! The calls and proofs that start a grant and keep it going.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::events;
use crate::{
    api::{Claim, Event, Grant, GrantRecord, Mode, Token, grant::RENEW_EVERY, keys::PodKey},
    election::{
        model::{Call, Grantee, Lane, Plan, Pod, Step, Work},
        term::{
            grants::{self, PROOF_CHECK},
            stopping,
        },
        view::View,
    },
};

const BEAT: Duration = Duration::from_millis(100);

/// The call that starts the term's work, with its grant. Before that, the proofs that it needs.
///
/// Either proof alone could be a stale replica's: the next writer takes the Lease and the marker at different times.
pub fn start(view: &View<'_>, token: Token, claim: &Claim, mut call: Call) -> Option<Work> {
    if let Some(record) = claim.grant {
        let grantee = view.term_memory.grantee.as_deref()?;
        if grantee.was_started && !grantee.must_repeat {
            // The call is outstanding until it returns.
            return view
                .memory
                .lanes
                .step_in(&Lane::Call(call.pod.uid.clone()))
                .map(|open| Work::Waiting(open.purpose()));
        }
        let (reading, received) = grantee.reading.as_ref().filter(|_| grants::in_doubt_until(view).is_none())?;
        if grantee.proved < Some(*received) {
            return view.connection().is_up().then_some(Step::Prove { term: token, began: view.now.instant }.into());
        }
        grants::has_its_seat(view, claim, record).then_some(())?;
        call.notice.grant = Some(record.grant_from(reading));
    }
    Some(Step::Call(Box::new(call)).into())
}

/// `stillLeader`, if it is due. The plan is told when to look again. `may_start` says whether [`start`] is being asked too.
pub fn renew(view: &View<'_>, may_start: bool, plan: &mut Plan) -> Option<Step> {
    let ((token, claim), now) = (view.record.term()?, view.now.instant);
    let (record, pod) = claim.grant.zip(grant_holder(view, token, claim))?;
    let Some(grantee) = view.term_memory.grantee.as_deref() else { return still_leader(view, pod, None) };
    if grantee.has_stopped || grants::verdict(view, claim).is_some() {
        return None;
    }
    if let Some(due) = due(grantee).map(|due| on_a_beat(view, due)).filter(|due| *due > now) {
        plan.wake(due);
        return None;
    }
    let Some((reading, received)) = &grantee.reading else { return still_leader(view, pod, None) };
    let is_started = grantee.was_started || is_inherited(view, may_start) || is_inherited_stop(view, pod, token);
    if is_started && may_grant(view, claim, record, *received) {
        return still_leader(view, pod, Some(record.grant_from(reading)));
    }
    plan.wake(now + PROOF_CHECK);
    None
}

fn may_grant(view: &View<'_>, claim: &Claim, record: GrantRecord, received: Instant) -> bool {
    grants::is_proved_after(view, record, received) && grants::has_its_seat(view, claim, record)
}

/// The term's pod, from its promotion until its demotion, and then while its command stops. While the demotion fails, the
/// pod keeps its work and its traffic.
fn grant_holder<'a>(view: &View<'a>, token: Token, claim: &Claim) -> Option<&'a Arc<Pod>> {
    let is_over = view.term_memory.is_over || view.record.is_term_over();
    view.pod(&claim.pod_uid).filter(|pod| {
        let keys = view.keys_of(pod);
        let is_demoted = keys.token(PodKey::Ended) >= Some(token);
        !is_over && if is_demoted { stopping::is_renewed(view, pod) } else { keys.has_term(token) }
    })
}

/// Whether the pod may be stopping a command that an earlier replica has started.
fn is_inherited_stop(view: &View<'_>, pod: &Pod, token: Token) -> bool {
    !view.term_memory.began_here && pod.keys_of(&view.election.name).token(PodKey::Ended) >= Some(token)
}

/// Whether an earlier replica has started the work, and this one will not repeat that call now.
fn is_inherited(view: &View<'_>, may_start: bool) -> bool {
    let may_start = may_start && view.connection().is_up() && grants::in_doubt_until(view).is_none();
    let repeats = view.election.spec.mode == Mode::Selector && may_start;
    !repeats && view.record.has_leader_accepted()
}

/// When the next renewal is due. `None` means at once.
fn due(grantee: &Grantee) -> Option<Instant> {
    if let Some((_, failed)) = grantee.failure {
        return Some(failed + PROOF_CHECK);
    }
    // A renewal is made from the reply to the one before. If it was late, the next makes up for that.
    let (_, received) = grantee.reading.as_ref()?;
    Some((*received).min(grantee.used? + RENEW_EVERY) + RENEW_EVERY)
}

/// Moves the moment a little earlier, so that the renewals of many elections share one waking of the process.
fn on_a_beat(view: &View<'_>, moment: Instant) -> Instant {
    let past_the_beat = moment.saturating_duration_since(view.facts.lease.taken).subsec_nanos() % BEAT.subsec_nanos();
    moment - Duration::from_nanos(past_the_beat.into())
}

fn still_leader(view: &View<'_>, pod: &Arc<Pod>, grant: Option<Grant>) -> Option<Step> {
    let mut call = events::to_leader(view, pod, Event::StillLeader)?;
    (call.notice.grant, call.needs_reading, call.timeout) = (grant, true, call.timeout.min(RENEW_EVERY));
    call.notice.may_finish = stopping::may_finish_until(view, pod).is_some();
    Some(Step::Call(Box::new(call)))
}
