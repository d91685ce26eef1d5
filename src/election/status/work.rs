//! Whether the election has a working leader, and the problems of having none.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::wording::whole_seconds;
use crate::{
    api::{EndDetail, EndedPod, LeaderState, PastTerm, ProblemReason},
    election::{
        model::{Effect, Leadership, Problem},
        term::{
            State,
            next_turn::{self, Wait},
            probe, working,
        },
    },
};

pub struct Assessment {
    pub needs_leader: bool,
    /// A leader works, or has just finished its turn.
    pub has_worked: bool,
    /// Since when no leader has worked though one was needed, or no member could have taken the next turn.
    pub lacking_since: Option<Time>,
}

impl Assessment {
    pub fn of(state: &State<'_>, leadership: &Leadership) -> Self {
        let (view, term) = (state.view, state.term);
        let stored = view.last_judged().no_working_leader_since();
        let success = working::last_success(view, term);
        let lacking_since =
            || Some(stored.unwrap_or_else(|| working::last_worked(view, term))).max(success).map(whole_seconds);
        if is_leaderless_by_design(state, leadership) {
            return Self { needs_leader: false, has_worked: false, lacking_since: None };
        }
        if term.is_none_or(|term| term.is_over())
            && let Some(wait) = next_turn::wait(view, term)
        {
            let lacks_members = leadership.is(LeaderState::NoEligibleMember) && !matches!(wait, Wait::Suspended);
            let lacking_since = lacks_members.then(lacking_since).flatten();
            return Self { needs_leader: false, has_worked: false, lacking_since };
        }
        let leader = term.and_then(|term| term.serving(view)).filter(|_| leadership.holds());
        let (has_worked, lacking_since) = match leader {
            _ if working::is_in_doubt(view, term) => (false, lacking_since()),
            Some(leader) => {
                let awaits_probe = view.election.spec.probe.is_some() && !probe::passes(view, leader);
                (!awaits_probe && working::trial_ends(view, term).is_none(), None)
            }
            None if state.stopping_pod().is_some() => (false, stored.map(whole_seconds)),
            None => (success.is_some(), lacking_since()),
        };
        Self { needs_leader: true, has_worked, lacking_since }
    }

    pub fn problems(&self, state: &State<'_>, leadership: &Leadership) -> impl Iterator<Item = Problem> + use<> {
        let series = working::series(state.view, state.term);
        let failing = series.first().filter(|_| self.needs_leader && series.len() > 1).map(terms_keep_failing);
        let overdue_at = self.lacking_since.as_ref().map(|since| working::overdue_after(since.0));
        let is_overdue = overdue_at.is_some_and(|at| at <= state.view.now.wall);
        let overdue = is_overdue.then(|| {
            let (cause, remedy) = match &failing {
                Some(_) if !leadership.is(LeaderState::NoEligibleMember) => pointer_to(ProblemReason::TermsKeepFailing),
                _ => explain(leadership),
            };
            let (reason, lack) = if self.needs_leader {
                (ProblemReason::NoWorkingLeader, "no leader is working")
            } else {
                (ProblemReason::NoMemberForNextTurn, "the next turn could not start")
            };
            Problem::new(reason, Effect::Degrades, format!("{lack}: {cause}"), remedy)
        });
        [failing, overdue].into_iter().flatten()
    }
}

fn is_leaderless_by_design(state: &State<'_>, leadership: &Leadership) -> bool {
    let view = state.view;
    let has_foreign_leader = match leadership {
        // An id that matches nobody may be a mistake in the election, until some id has matched a member.
        Leadership::Unmatched(_) => view.record.token().is_some() || view.places().iter().any(|place| place.ours),
        _ => leadership.is(LeaderState::ForeignLeader),
    };
    has_foreign_leader || view.members().all(|pod| pod.terminating) || view.facts.is_finished()
}

fn terms_keep_failing(latest: &PastTerm) -> Problem {
    let (pod, policy) = (&latest.pod, latest.reason.policy());
    let detail = latest.detail.as_ref().map(|detail| format!("; {detail}")).unwrap_or_default();
    let message = format!(
        "two or more terms in a row have failed soon after they began, the latest in pod {pod}: {}{detail}",
        latest.reason
    );
    let remedy = match policy.detail {
        EndDetail::Listener => {
            format!(
                "Look at the log of pod {pod}, or of its container zoocrat-sidecar. A listener of your own must answer \
                 with 2xx at listener.port and listener.path."
            )
        }
        _ if policy.pod == EndedPod::NeverLed => {
            "Look for an admission policy or webhook that refuses writes to pods.".into()
        }
        _ => format!("Look at the log of pod {pod}, also with kubectl logs --previous."),
    };
    Problem::new(ProblemReason::TermsKeepFailing, Effect::Degrades, message, remedy)
}

/// Why no leader works, and the remedy.
fn explain(leadership: &Leadership) -> (String, String) {
    match leadership {
        Leadership::Problem(problem) | Leadership::Unmatched(problem) => pointer_to(problem.reason),
        Leadership::State { message, remedy: Some(remedy), .. } => (message.clone(), remedy.clone()),
        Leadership::State { state, message, remedy: None } => {
            let remedy = match state {
                LeaderState::NoEligibleMember => "Mend those pods. kubectl describe pod and their logs show the cause.",
                LeaderState::Blocked => "Solve the problem that stalls the election.",
                _ => {
                    "Solve any other problem first. kubectl zoocrat history and the operator's log say what was tried."
                }
            };
            (message.clone(), remedy.to_owned())
        }
    }
}

fn pointer_to(cause: ProblemReason) -> (String, String) {
    (format!("the cause is the problem {cause}"), format!("Follow the remedy for {cause}."))
}
