//! When a grant may be given, when it is lost, and when none can be left. "Why it holds" in `docs/rules.md` argues these
//! rules, and the simulator takes each of them out in turn.

use std::time::{Duration, Instant};

use super::listener;
use crate::{
    api::{Claim, EndReason, GrantRecord, Mode, grant::WORK_FINISHED},
    election::{
        model::{EitherProof, FaultCause, FirstSeat, Lane, Pod, seat::Tag, with_drift},
        view::View,
    },
};

/// How often to look again for a proof. Nothing wakes an election when one succeeds.
pub const PROOF_CHECK: Duration = Duration::from_millis(250);

/// The grants that the claim of a new term records.
pub fn record(view: &View<'_>) -> Option<GrantRecord> {
    let seconds = view.election.spec.grant_seconds()?;
    Some(GrantRecord { seconds, private: view.facts.zookeeper.private && view.facts.either_proof.is_none() })
}

/// Lets a term that began with only the Lease as its proof use either proof, once that is stored.
pub fn widen(view: &View<'_>, record: &mut GrantRecord) {
    record.private &= view.facts.either_proof.is_none();
}

/// What a renewal needs as its proof.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    /// A private ensemble can be replaced while the old one lives, so a marker there proves nothing by itself.
    Lease,
    Marker,
    /// `private` has changed during the term, and other replicas may go by either proof.
    Both,
    /// Every replica waits out both proofs for such a claim. See [`EitherProof`].
    Either,
}

fn proof(view: &View<'_>, record: GrantRecord) -> Proof {
    match (record.private, view.facts.zookeeper.private) {
        (true, true) => Proof::Lease,
        (false, false) => Proof::Marker,
        (false, true) if view.facts.either_proof.is_some() => Proof::Either,
        _ => Proof::Both,
    }
}

/// Whether this replica has shown to be the writer by a request that it sent after this moment.
pub fn is_proved_after(view: &View<'_>, record: GrantRecord, moment: Instant) -> bool {
    let by_lease = view.facts.lease.renewed >= moment;
    let found = view.facts.zookeeper.marker.and_then(|marker| marker.found).filter(|found| *found >= moment);
    match proof(view, record) {
        Proof::Lease => by_lease,
        Proof::Marker => found.is_some(),
        Proof::Both => by_lease && found.is_some(),
        Proof::Either => by_lease || found.is_some_and(|found| holds(view, |it| it.marker_counts_at(found))),
    }
}

fn holds(view: &View<'_>, question: impl FnOnce(&EitherProof) -> bool) -> bool {
    view.facts.either_proof.as_ref().is_some_and(question)
}

/// Whether the term's seat is first, by all that ZooKeeper has said. A private ensemble may be away.
pub fn has_its_seat(view: &View<'_>, claim: &Claim, record: GrantRecord) -> bool {
    let may_be_away = matches!(proof(view, record), Proof::Lease | Proof::Either);
    let is_away = may_be_away && (!view.connection().is_up() || view.is_cut_off());
    let Some(queue) = &view.queue else { return is_away };
    let is_first = queue.first().map_or(view.outlives_its_seat(), |head| {
        let is_reseated = view.outlives_its_seat() && head.seat.occupant(view.tag) == Some(Tag::of(&claim.pod_uid));
        // Another installation that has adopted the seat has a marker of its own.
        (head.seat.name == claim.seat || is_reseated) && (head.seat.held || may_be_away)
    });
    is_first && !view.is_claim_outdated() && (view.facts.zookeeper.are_children_current || is_away)
}

/// When the pod begins to stop by itself, unless a renewal reaches it.
pub fn lapses_at(view: &View<'_>, claim: &Claim) -> Option<Instant> {
    let (record, grantee) = claim.grant.zip(view.term_memory.grantee.as_deref())?;
    let silence = grantee.accepted + record.length() * 4 / 5;
    // The pod has only the grant of the replica before, which may be seconds older than this replica's first call.
    let is_inherited = grantee.used.is_none() && !must_start(view) && proof(view, record) == Proof::Lease;
    Some(if is_inherited { silence.min(takeover(view) + record.length()) } else { silence })
}

/// Whether this replica has yet to send, or to repeat, the call that starts the work.
fn must_start(view: &View<'_>) -> bool {
    view.election.spec.mode == Mode::Selector || !listener::has_accepted(view)
}

/// The moment since which no other replica has renewed its Lease, as far as this election is concerned.
fn takeover(view: &View<'_>) -> Instant {
    view.memory.other_installation.last_seen.into_iter().fold(view.facts.lease.taken, Instant::max)
}

/// When to look again whether a grant of this length has run out, whose last proof was sent at this moment or by an
/// earlier replica's marker. `None` once it has run out.
fn runs_out(view: &View<'_>, since: Instant, length: Duration) -> Option<Instant> {
    let (now, either_proof) = (view.now.instant, view.facts.either_proof.as_ref());
    if holds(view, |it| it.is_in_doubt(now)) {
        return Some(now + PROOF_CHECK);
    }
    let since = either_proof.and_then(EitherProof::earlier_markers_end).into_iter().fold(since, Instant::max);
    Some(since + with_drift(length)).filter(|end| *end > now)
}

/// Why the grant ends the term.
pub fn verdict(view: &View<'_>, claim: &Claim) -> Option<EndReason> {
    let (lapses_at, grantee) = lapses_at(view, claim).zip(view.term_memory.grantee.as_deref())?;
    // After a takeover the work may be running, and one lost call must not end it.
    let has_failed = grantee.refusal().is_some() || (grantee.failure.is_some() && view.term_memory.began_here);
    match grantee.refusal().map(|fault| fault.cause) {
        _ if must_start(view) && grantee.reading.is_none() && has_failed => Some(EndReason::ListenerFailed),
        Some(FaultCause::Status(WORK_FINISHED)) if view.election.spec.mode == Mode::Latch => {
            Some(EndReason::CommandFinished)
        }
        Some(_) => Some(EndReason::GrantLost),
        None => (lapses_at <= view.now.instant).then_some(EndReason::GrantLost),
    }
}

/// What went wrong with the grant, for the history.
pub fn failure(view: &View<'_>, claim: &Claim, pod: &Pod) -> Option<String> {
    let (record, grantee) = claim.grant.zip(view.term_memory.grantee.as_deref())?;
    Some(match &grantee.failure {
        Some((fault, _)) => pod.describe_listener_fault(fault),
        None if view.election.spec.listener.is_none() => "the listener was removed".to_owned(),
        None => match proof(view, record) {
            Proof::Marker | Proof::Both => "the operator was paused, or did not reach ZooKeeper".to_owned(),
            Proof::Lease | Proof::Either => "the operator was paused, or did not reach the API server".to_owned(),
        },
    })
}

/// When to look again whether the pod of an ended term has stopped. `None` once it is sure to have stopped.
pub fn may_act_until(view: &View<'_>, claim: &Claim) -> Option<Instant> {
    let (record, grantee) = (claim.grant?, view.term_memory.grantee.as_deref());
    if grantee.is_some_and(|grantee| grantee.has_stopped) || view.term_memory.is_over {
        return None;
    }
    let since = grantee.and_then(|grantee| grantee.used).into_iter().fold(takeover(view), Instant::max);
    if let Some(end) = runs_out(view, since, record.length()) {
        return Some(end);
    }
    // An earlier replica could prolong the grant for as long as its marker stood.
    let is_shut_out = match view.facts.zookeeper.marker {
        _ if proof(view, record) == Proof::Lease || holds(view, EitherProof::has_shut_out_the_others) => true,
        Some(marker) => marker.found >= Some(marker.made + with_drift(record.length())),
        // This replica cannot remove the seat, and whoever follows it waits for a whole grant.
        None => view.election.deleted,
    };
    (!is_shut_out).then_some(view.now.instant + PROOF_CHECK)
}

/// Until when the pod of a later term may be at work, of which the status knows nothing.
///
/// A restored etcd brings back an old claim. If a private ensemble has lost its data too, the old claim's seat is made
/// again, and so proves nothing. The claim is the latest if ZooKeeper has its token, or if its pod still has its grant.
pub fn in_doubt_until(view: &View<'_>) -> Option<Instant> {
    let has_its_grant = view.term_memory.grantee.as_deref().is_some_and(|grantee| grantee.was_prolonged);
    let is_latest = has_its_grant || view.facts.zookeeper.last_token == view.record.token();
    runs_out(view, takeover(view), longest(view)?).filter(|_| view.facts.zookeeper.private && !is_latest)
}

/// What to remember of the first seat. `running` is the claim of a term whose pod has not been demoted.
pub fn first_seat(view: &View<'_>, running: Option<&Claim>) -> Option<FirstSeat> {
    longest(view).filter(|_| view.connection().is_up() && !view.is_cut_off())?;
    let known = view.memory.queue.first_seat.clone();
    // The queue can show a change before its outcome says who made it.
    if view.queue.is_none() || (view.memory.lanes.is_busy(&Lane::Seats) && known.is_some()) {
        return known;
    }
    let seat = &view.places().first().filter(|head| head.ours)?.seat.name;
    if running.is_some_and(|claim| claim.grant.is_some() && claim.seat == *seat) {
        return Some(FirstSeat { name: seat.clone(), since: in_doubt_until(view).map(|_| takeover(view)) });
    }
    known.filter(|known| known.name == *seat).or(Some(FirstSeat { name: seat.clone(), since: Some(view.now.instant) }))
}

/// Until when no term may begin, because a pod that this replica knows nothing of may have led before the first seat.
pub fn next_term_waits_until(view: &View<'_>, first_seat: &FirstSeat) -> Option<Instant> {
    runs_out(view, first_seat.since?, longest(view)?)
}

/// Whether the wait for earlier grants is over for this seat.
pub fn is_clear(view: &View<'_>, first_seat: Option<&FirstSeat>, seat: &str) -> bool {
    longest(view).is_none() || first_seat.is_some_and(|it| it.name == seat && next_term_waits_until(view, it).is_none())
}

/// The length of the next term's grants or of the last term's, whichever is longer.
fn longest(view: &View<'_>) -> Option<Duration> {
    let last = view.record.claim().and_then(|claim| claim.grant);
    [record(view), last].into_iter().flatten().map(GrantRecord::length).max()
}
