//! Who is next, and why each other member is not.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    api::{self, Next, NotNext, Objection, Status},
    election::{
        model::{Pod, Topic},
        term::{Contender, State},
        view::{Handicap, Ineligibility, View},
    },
    util::text::printable,
};

/// Sets `next` and `notNext`. Without the queue they stay as they were, like the participants.
pub fn describe(state: &State<'_>, status: &mut Status) {
    let view = state.view;
    if view.seats.movable(view).is_none() || view.facts.nodes.are_awaited {
        return;
    }
    let order = state.shortlist.forecast(view);
    let winner = order.first().filter(|best| !best.rank.fails_check);
    let foreign = || view.places().iter().skip(1).find(|place| place.is_foreign_contender());
    status.next = match winner {
        Some(Contender { pod, rank, .. }) => {
            let detail = detail(view, pod, Objection::FailsProbe).filter(|_| rank.fails_probe);
            Some(Next { id: view.shown_id(pod), pod: Some(pod.name.clone()), detail })
        }
        None => foreign().map(|place| Next { id: place.shown_id(), pod: None, detail: None }),
    };

    let winner_rank = winner.map(|winner| winner.rank).unwrap_or_default();
    let objection = |it: &Contender<'_>| match it.rank.objection(winner_rank) {
        Objection::PromotionRefused if view.awaits_key(it.pod) => Objection::AwaitsKey,
        objection => objection,
    };
    let outranked = order.iter().skip(winner.is_some().into()).map(|it| (it.pod, objection(it)));
    let leader = state.term.filter(|term| !term.is_over()).and_then(|term| view.pod(&term.claim.pod_uid));
    let mut named: BTreeSet<_> = leader.into_iter().chain(winner.map(|it| it.pod)).map(|pod| pod.tag).collect();
    let others = outranked.chain(seated(view)).chain(unseated(view)).filter(|(pod, _)| named.insert(pod.tag));
    let entry = |(pod, reason): (&Arc<Pod>, Objection)| NotNext {
        pod: pod.name.clone(),
        reason: reason.to_string(),
        detail: detail(view, pod, reason),
    };
    status.not_next = others.take(api::MAX_PARTICIPANTS).map(entry).collect();
}

fn seated<'a>(view: &View<'a>) -> impl Iterator<Item = (&'a Arc<Pod>, Objection)> {
    let mut reason = Objection::LaterInQueue;
    view.places().iter().enumerate().filter_map(move |(position, place)| {
        if position > 0 && !place.ours {
            reason = Objection::BehindForeignContender;
        }
        Some((place.pod.filter(|pod| view.is_eligible(pod))?, reason))
    })
}

fn unseated<'a>(view: &View<'a>) -> impl Iterator<Item = (&'a Arc<Pod>, Objection)> {
    view.facts.pods.iter().filter(|pod| view.election.selects(pod)).map(|pod| match view.ineligibility(pod) {
        Some(Ineligibility::Terminating) => (pod, Objection::Terminating),
        Some(Ineligibility::Retired) => (pod, Objection::Retired),
        Some(Ineligibility::NotReady | Ineligibility::Deselected | Ineligibility::ElectionDeleted) => {
            (pod, Objection::NotReady)
        }
        Some(Ineligibility::Unguarded) => (pod, Objection::Unguarded),
        None => (pod, Objection::NotSeated),
    })
}

/// What the member's check or probe got. The pod's own words may change with every answer, and each change would be a
/// write, so the first words are kept.
fn detail(view: &View<'_>, pod: &Pod, reason: Objection) -> Option<String> {
    let stored = view.election.status.objection_to(&pod.name).filter(|(stored, _)| *stored == reason);
    let stored = stored.and_then(|(_, detail)| detail.cloned());
    let topic = match reason {
        Objection::FailsCheck => Topic::Check,
        Objection::FailsProbe => Topic::Probe,
        Objection::CannotServe => return Handicap::of(view, pod).map(|handicap| format!("it {handicap}")).or(stored),
        _ => return None,
    };
    let Some(fault) = view.memory.members.probes.latest(topic, &pod.uid).and_then(|answer| answer.fault()) else {
        return stored;
    };
    let is_current =
        |stored: &String| stored.starts_with(printable(&fault.message, api::MAX_DETAIL / 2).trim_end_matches('…'));
    stored.filter(is_current).or_else(|| Some(printable(&fault.to_string(), api::MAX_DETAIL)))
}
