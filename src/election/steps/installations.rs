//! Two installations that watch one namespace. The earlier installation runs the election, and the later stands back.
//!
//! They meet in the election's status, which both may write and no tenant may. An installation that is removed leaves
//! its name there. So the later installation asks from time to time whether the earlier is still there, and takes over
//! if it gets no answer.

use std::time::Duration;

use super::seats;
use crate::{
    api::InstallationRef,
    election::{
        model::{ApiStep, Learned, OtherInstallation, Plan, Work, backoff},
        status,
        view::View,
    },
};

/// This is longer than a standby of the earlier installation takes to replace its active replica.
const ANSWER_WITHIN: Duration = Duration::from_secs(15);
/// If the earlier installation has gone, as when only its name has changed, its seats must not expire during the wait.
const ADOPT_AFTER: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_secs(4);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The installation that the status names, unless that is this installation.
pub fn other<'a>(view: &View<'a>) -> Option<&'a InstallationRef> {
    view.record.installation().filter(|it| it.lease != view.facts.operator.lease && !view.election.deleted)
}

/// All that is to be done while the status names another installation.
pub fn give_precedence(view: &View<'_>) -> Option<(Plan, Vec<Work>)> {
    let (own, now, memory) = (&*view.facts.operator, view.now.instant, view.memory.other_installation);
    let other = other(view)?;
    let write = |operator: InstallationRef| {
        let status = status::with_installation(view, operator);
        vec![Work::from(ApiStep::Report { election: view.election.clone(), status: status.into() })]
    };
    let is_asked = other.asked_by.is_some();
    let learned =
        Learned { is_reported: true, other_installation: Some(OtherInstallation { is_asked }), ..Learned::default() };
    let mut plan = Plan { settled: true, learned, ..Plan::default() };
    let asked = memory.asked_since.filter(|_| is_asked).unwrap_or(now);
    if (own.since.0, &own.lease) < (other.since.0, &other.lease) || now >= asked + ANSWER_WITHIN {
        return Some((plan, write(own.clone())));
    }

    plan.stands_back_for = Some(other.lease.clone());
    let next_question = match (memory.asked_since, memory.answered) {
        // `Memory` has yet to learn of this answer.
        (Some(_), _) => now + FIRST_PAUSE,
        (None, Some((at, count))) => at + backoff(FIRST_PAUSE, LONGEST_PAUSE, count),
        (None, None) => now,
    };
    let (wake_at, wanted) = match is_asked {
        true if now < asked + ADOPT_AFTER => (Some(asked + ADOPT_AFTER), Vec::new()),
        true => (Some(asked + ANSWER_WITHIN), Vec::from_iter(seats::adopt(view).map(Work::from))),
        false if now < next_question => (Some(next_question), Vec::new()),
        false => (None, write(InstallationRef { asked_by: Some(own.lease.clone()), ..other.clone() })),
    };
    Some((Plan { wake_at, ..plan }, wanted))
}
