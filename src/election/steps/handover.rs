//! The only code that changes who leads, and why two pods never have the leader role together.
//!
//! 1. Only a `Promote` gives the leader role. It can be made only from a clearance, which this replica gets by storing
//!    the claim (`model/promotion.rs`). The write is conditional on a version of the pod that was read before the claim
//!    was stored.
//! 2. The claim is stored conditionally, so there is one at a time. [`claim`] replaces it only once its term is over,
//!    and only while no other pod has the role or can still get it (`labels::no_other_leader`).
//! 3. A term is over only after [`demote`] has changed its pod, or the pod is gone (`term/stage.rs`). The exception is a
//!    term for which no promotion can land at all: see [`give_up`].
//!
//! So a promotion that lands late either lands before the demotion, which undoes it, or fails on the pod's version.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};

use super::labels;
use crate::{
    api::{
        self, Claim, EndReason, Token,
        keys::{self, PodKey},
    },
    election::{
        model::{ApiStep, Fault, Lane, Pod, Purpose, SeatStep, Step, Work, seat::Seat},
        status,
        term::{Choice, Stage, State, Term, grants, next_turn, turns},
        view::View,
    },
    util::text::printable,
};

/// Makes sure of ZooKeeper before a voluntary end of the term. A connection that has just died still looks alive for seconds.
pub fn confirm(state: &State<'_>) -> Option<Step> {
    let view = state.view;
    let is_due = state.wants_voluntary_end() && !view.term_memory.is_confirmed;
    (is_due && view.queue.is_some() && view.connection().is_up()).then(|| SeatStep::Confirm.into())
}

/// Ends the claimed term on its pod, if it must end.
pub fn demote(state: &State<'_>) -> Option<Step> {
    let (view, Term { token, claim, stage }) = (state.view, state.term?);
    let pod = match stage {
        Stage::Ending(pod, _) => pod,
        // Only the API server itself can say that there is no pod left to demote.
        Stage::Unseen => return Some(ApiStep::FindPod { name: claim.pod.clone(), uid: claim.pod_uid.clone() }.into()),
        _ => return None,
    };
    let mut keys = view.keys_of(pod).clone();
    // This write retires the pod too, so that no crash can give it a second turn. A turn that never began does not count.
    if turns::leads_once(view) && keys.has_term(token) && !turns::is_unstarted(view) && !keys.has(PodKey::Retired) {
        keys.set(PodKey::Retired, Some(format!("after turn {token}")));
    }
    keys.set(PodKey::Role, (view.is_eligible(pod) && !keys.has(PodKey::Retired)).then_some(keys::FOLLOWER));
    keys.set(PodKey::Term, None::<Token>);
    keys.set(PodKey::Ended, Some(token));
    let demotion = Step::from(ApiStep::Demote { pod: pod.clone(), keys });
    let refusal = view.memory.lanes.refusal(&demotion.purpose());
    refusal.and_then(|refusal| give_up(state, pod, Some(refusal))).or(Some(demotion))
}

/// Gets a token for the next term, unless deleting the old leader's seat has already returned one.
pub fn take_token(state: &State<'_>) -> Option<Step> {
    let (view, (seat, _)) = (state.view, next_leader(state)?);
    let above = view.record.token();
    (view.seats.token(view, seat).is_none() && !is_claiming(view))
        .then(|| SeatStep::TakeToken { seat: seat.name.clone(), above }.into())
}

pub fn is_claiming(view: &View<'_>) -> bool {
    matches!(view.memory.lanes.step_in(&Lane::Status), Some(Step::Api(ApiStep::Claim { .. })))
}

/// Begins the next term, by storing in the status whose it is.
pub fn claim(state: &State<'_>) -> Option<Step> {
    let (view, (seat, pod)) = (state.view, next_leader(state)?);
    let token = view.seats.token(view, seat)?;
    if view.keys_of(pod).token(PodKey::Ended) >= Some(token) {
        // The pod's `ended` is at or above the new token, so the new term would look over. It is cleared first.
        let mut keys = view.keys_of(pod).clone();
        keys.set(PodKey::Ended, None::<Token>);
        return Some(ApiStep::Label { pod: pod.clone(), keys }.into());
    }
    let container = view.election.spec.candidates().container.clone();
    let claim = Claim {
        pod: pod.name.clone(),
        pod_uid: pod.uid.clone(),
        seat: seat.name.clone(),
        restarts: pod.restarts_of(container.as_deref()),
        container,
        grant: grants::record(view),
        retry: next_turn::retry(view, state.term),
        scheduled: next_turn::due(view, state.term)
            .filter(|at| *at <= view.now.wall && view.election.schedule.is_some())
            .map(Time),
        since: MicroTime(view.now.wall),
    };
    let status = status::with_claim(view, state.term, token, claim);
    Some(ApiStep::Claim { election: view.election.clone(), status: status.into(), pod: pod.clone() }.into())
}

/// Gives the claimed pod the leader role, or first gets the clearance for that.
pub fn promote(state: &State<'_>) -> Option<Work> {
    let Term { stage: Stage::Claimed(pod), token, claim } = state.term? else { return None };
    unopposed_head(state)?;
    let (view, purpose) = (state.view, Purpose::Promote(pod.name.clone()));
    let (promotion, lanes) = (&view.term_memory.promotion, &view.memory.lanes);
    let refusal = lanes.refusal(&purpose);
    if (promotion.is_given_up() || (refusal.is_some() && view.another_could_lead()))
        && let Some(withdrawal) = give_up(state, pod, refusal)
    {
        return Some(withdrawal.into());
    }
    if let Some(clearance) = promotion.clearance(pod) {
        return Some(ApiStep::Promote(clearance.promote(&view.election.name, view.facts.zookeeper.safe_until)).into());
    }
    // A clearance that could not be used at once would cost a write for nothing.
    if lanes.is_busy(&Lane::Pod(pod.uid.clone())) || lanes.backs_off_until(&purpose, view.now.instant).is_some() {
        return Some(Work::Waiting(purpose));
    }
    // Storing the claim again proves that it still stood after the pod had this version. Changing `claim.since` changes
    // the election's version, so another replica's attempt to give the term up fails. A term whose pod has led cannot
    // be given up, and keeps its `since`.
    let has_led = view.keys_of(pod).has_term(token);
    let since =
        if has_led { claim.since.0 } else { view.now.wall.max(turns::after(claim.since.0, Duration::from_micros(1))) };
    let status = status::with_same_term(view, Claim { since: MicroTime(since), ..claim.clone() });
    Some(ApiStep::Claim { election: view.election.clone(), status: status.into(), pod: pod.clone() }.into())
}

/// Ends a term whose pod has never led, and cannot be written.
///
/// The pod cannot be demoted either, so this is safe only if no promotion can land. All of this replica's promotions
/// were rejected. Another replica changes the claim before it promotes, and then this write fails.
fn give_up(state: &State<'_>, pod: &Pod, refusal: Option<&Fault>) -> Option<Step> {
    let (view, term) = (state.view, state.term?);
    if !view.term_memory.promotion.cannot_land(term.claim.since.0)
        || view.memory.lanes.is_busy(&Lane::Pod(pod.uid.clone()))
    {
        return None;
    }
    let detail = refusal.map(|fault| printable(&fault.message, api::MAX_DETAIL));
    let status = status::with_past_term(view, term.entry(view, EndReason::PromotionRefused, detail, view.now.wall));
    Some(ApiStep::GiveUp { election: view.election.clone(), status: status.into() }.into())
}

/// The first seat and its pod, if this session holds that seat and no other pod has the leader role or can still get it.
fn unopposed_head<'a>(state: &State<'a>) -> Option<(&'a Seat, &'a Arc<Pod>)> {
    let (view, (seat, pod)) = (state.view, state.seating.as_ref()?.head()?);
    let is_held = view.seats.vouches_for(seat) && view.connection().is_up() && !is_being_deleted(view, seat);
    (is_held && labels::no_other_leader(state)).then_some((seat, pod))
}

/// The unopposed first seat and its pod, once a new term may begin for that pod.
fn next_leader<'a>(state: &State<'a>) -> Option<(&'a Seat, &'a Arc<Pod>)> {
    let view = state.view;
    let is_chosen = matches!(state.choice, Choice::Queue | Choice::Member(_));
    if !is_chosen || state.term.is_some_and(|term| !term.is_over()) || next_turn::must_wait(view, state.term) {
        return None;
    }
    if view.unguarded_members().next().is_some() {
        return None;
    }
    // The member label comes first, so that moving a Service to the pod is the only write that endpoints wait for.
    let (seat, pod) = unopposed_head(state).filter(|(_, pod)| view.has_members_labels(pod))?;
    grants::is_clear(view, state.first_seat.as_ref(), &seat.name).then_some((seat, pod))
}

fn is_being_deleted(view: &View<'_>, seat: &Seat) -> bool {
    let in_flight = view.memory.lanes.step_in(&Lane::Seats);
    matches!(in_flight, Some(Step::Seats(SeatStep::Reseat(change))) if change.leave.contains(&seat.name))
}
