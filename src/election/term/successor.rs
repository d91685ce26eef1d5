//! Who leads next.

use std::{
    cmp::Reverse,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    rank::Rank,
    shortlist::{Contender, Shortlist},
    stage::Term,
};
use crate::election::{
    model::{Pod, ProbeRecord, Topic},
    view::View,
};

/// How long a handover waits for a new replica's first list of the nodes.
const NODES_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Choice<'a> {
    /// There is nothing to choose: a term runs, or no member is ahead of a foreign contender.
    Queue,
    /// An answer that could change the result has yet to come.
    Open,
    /// The best member must get a seat first.
    Unseated,
    /// The member is brought to the front of the queue.
    Member(&'a Arc<Pod>),
    /// The members ahead of a foreign contender are left out, and go behind it.
    Foreign,
    /// All members fail the check.
    Nobody,
}

/// `named` is the member that the step-down names.
pub fn choose<'a>(view: &View<'a>, term: Option<Term<'a>>, list: &Shortlist<'a>, named: Option<&Pod>) -> Choice<'a> {
    if !list.is_vacant || list.contenders.is_empty() || view.places().first().is_some_and(|head| !head.ours) {
        return Choice::Queue;
    }
    let is_named = |it: &&Contender<'_>| named.is_some_and(|named| named.uid == it.pod.uid) && !it.rank.is_unwritable;
    if let Some(named) = list.contenders.iter().find(is_named) {
        match passes_check(view, list, named.pod) {
            Some(true) => return seat(named),
            None => return Choice::Open,
            Some(false) => {}
        }
    }
    // The first term can wait, for no client does.
    if view.facts.nodes.are_awaited && (term.is_none() || nodes_deadline(view) > view.now.instant) {
        return Choice::Open;
    }
    let gives_way = view.foreign_contender_waits();
    let Some((best, is_certain)) = best(view, list) else {
        return if gives_way { Choice::Foreign } else { Choice::Nobody };
    };
    // The leader was deposed because some member passes the probe. If none here does, it is behind the foreign contender.
    let was_deposed = |last: Term<'_>| last.was_deposed() && !last.is_superseded(view);
    let must_pass_probe = list.asks_probe && gives_way && term.is_some_and(was_deposed);
    match list.fresh(view, Topic::Probe, best.pod) {
        _ if !best.is_seated => Choice::Unseated,
        _ if !is_certain => Choice::Open,
        None if must_pass_probe => Choice::Open,
        Some(answer) if must_pass_probe && answer.fault().is_some() => Choice::Foreign,
        _ => Choice::Member(best.pod),
    }
}

pub fn nodes_deadline(view: &View<'_>) -> Instant {
    view.memory.members.vacant_since.unwrap_or(view.now.instant) + NODES_PATIENCE
}

fn seat<'a>(contender: &Contender<'a>) -> Choice<'a> {
    if contender.is_seated { Choice::Member(contender.pod) } else { Choice::Unseated }
}

/// Whether the member passes the check. `None` until it has answered.
pub fn passes_check<'a>(view: &View<'a>, list: &Shortlist<'a>, pod: &Pod) -> Option<bool> {
    if list.asks_check { Some(list.fresh(view, Topic::Check, pod)?.fault().is_none()) } else { Some(true) }
}

/// The member that wins if all missing answers are good, and whether it wins whatever they are.
pub fn best<'a>(view: &View<'a>, list: &Shortlist<'a>) -> Option<(Contender<'a>, bool)> {
    let at_best = |contender: &Contender<'a>| with_answers(view, list, contender, true);
    let best = list.contenders.iter().min_by_key(|it| at_best(it)).filter(|it| !at_best(it).fails_check)?;
    let at_worst = with_answers(view, list, best, false);
    let mut rivals = list.contenders.iter().filter(|rival| rival.pod.uid != best.pod.uid);
    Some((*best, !at_worst.fails_check && rivals.all(|rival| at_worst < at_best(rival))))
}

/// A missing answer counts as the best that it could be, or as the worst.
fn with_answers<'a>(view: &View<'a>, list: &Shortlist<'a>, contender: &Contender<'a>, hopes: bool) -> Rank {
    let answer = |topic: Topic| list.fresh(view, topic, contender.pod);
    let fails = |topic: Topic| list.asks(topic) && answer(topic).map_or(!hopes, |answer| answer.fault().is_some());
    let has_body = view.election.spec.candidates().check.as_ref().is_some_and(|check| check.handler.http_get.is_some());
    let number = answer(Topic::Check).map_or((hopes && has_body).then_some(i128::MAX), ProbeRecord::number);
    Rank {
        fails_check: fails(Topic::Check),
        number: Reverse(number),
        fails_probe: fails(Topic::Probe),
        ..contender.rank
    }
}
