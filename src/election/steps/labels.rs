//! The keys on every pod that is not the claimed leader.

use std::sync::Arc;

use crate::{
    api::{
        Token,
        keys::{self, PodKey},
    },
    election::{
        model::{ApiStep, Pod, Step, Work},
        term::{Seating, State, Term},
        view::View,
    },
};

/// The most writes in one plan, beside those that are failing. Only a few can start, and each one's end brings a new plan.
const MOST_WRITES: usize = 32;

/// The next writes that correct the keys: removals of the leader role first, then the labels of the next leader.
pub fn correct<'a>(state: &State<'a>, seating_fails: bool) -> Vec<Step> {
    let (view, term, seating) = (state.view, state.term, state.seating.as_ref());
    let must_list = term.is_none() && view.memory.members.listed.is_none();
    // Removing a deleted election's seats waits for the leader role's removal, and so does a new election of this name.
    // What is not urgent is left to `dissolve`.
    let urgent_only = must_list || view.election.deleted;
    let mut pods: Vec<&Arc<Pod>> = others(view, term).filter(|pod| !urgent_only || view.keys_of(pod).leads()).collect();
    let next = seating.and_then(Seating::next_member).map(|next| next.tag);
    pods.sort_by_cached_key(|pod| (!view.keys_of(pod).leads(), Some(pod.tag) != next));

    let correct = |pod: &'a Arc<Pod>| {
        let old = view.keys_of(pod);
        // An observed winner may be terminating, and needs a member's labels all the same.
        let follows = (view.is_eligible(pod) || seating.is_some_and(|seating| seating.winner == Some(pod.tag)))
            && !view.awaits_key(pod)
            && match seating {
                // A pod that is about to get a new seat keeps its role, so that a Service of followers sees no gap.
                Some(seating) => {
                    seating.is_seated(pod) || (old.has(PodKey::Role) && !seating_fails && seating.is_joining(pod))
                }
                None => old.has(PodKey::Role) && view.facts.zookeeper.problem.is_none(),
            };
        let member = view.election.selects(pod) && (follows || old.has(PodKey::Member));
        let role = follows.then_some(keys::FOLLOWER);
        let member = (member && !may_get_late_promotion(view, term, pod)).then_some(&*pod.uid.0);
        if (old.get(PodKey::Role), old.get(PodKey::Member), old.get(PodKey::Term)) == (role, member, None) {
            return None;
        }
        let mut keys = old.clone();
        keys.set(PodKey::Role, role);
        keys.set(PodKey::Member, member);
        keys.set(PodKey::Term, None::<Token>);
        if term.is_none() && old.token(PodKey::Term) > old.token(PodKey::Ended) {
            keys.set(PodKey::Ended, old.token(PodKey::Term));
        }
        Some(Step::from(ApiStep::Label { pod: pod.clone(), keys }))
    };
    let mut steps = first_few(view, pods.into_iter().filter_map(correct));
    steps.extend(must_list.then_some(Step::ListPods));
    steps
}

/// Writes the key that checks events on each member that lacks it.
pub fn give_keys(view: &View<'_>) -> Vec<Step> {
    let give = |pod: &Arc<Pod>| Some(ApiStep::GiveKey { key: view.key_for(pod)?.clone(), pod: pod.clone() }.into());
    first_few(view, view.members().filter(|pod| !pod.terminating && !pod.finished).filter_map(give))
}

pub fn first_few(view: &View<'_>, writes: impl Iterator<Item = Step>) -> Vec<Step> {
    let mut count = 0;
    let fits = |step: &Step| {
        count += usize::from(!view.memory.is_failing(step));
        count <= MOST_WRITES
    };
    writes.take_while(fits).collect()
}

/// Mends a deletion cost that does not go with the pod's role, as after an edit by hand. Every write of a role sets the
/// cost too.
pub fn correct_deletion_costs(state: &State<'_>) -> Vec<Step> {
    let view = state.view;
    let correct = |pod: &Arc<Pod>| {
        let keys = pod.keys_of(&view.election.name);
        let is_wrong = pod.deletion_cost_with(&view.election.name, keys) != pod.deletion_cost;
        is_wrong.then(|| ApiStep::Adjust { pod: pod.clone(), keys: keys.clone() }.into())
    };
    let is_at_rest = state.term.and_then(|term| term.serving(view)).is_some() && !state.wants_voluntary_end();
    view.facts.pods.iter().filter(|_| is_at_rest).filter_map(correct).collect()
}

/// Whether a handover is stuck if this work fails. A member's answer does not hold it up, nor do the labels of a member
/// further back that cannot become leader.
pub fn holds_up_handover(state: &State<'_>, work: &Work) -> bool {
    let pod = match work.step() {
        Some(Step::Api(ApiStep::Label { pod, .. })) => pod,
        Some(Step::Probe(_) | Step::Api(ApiStep::GiveKey { .. })) => return false,
        _ => return true,
    };
    let next = state.seating.as_ref().and_then(Seating::next_member);
    can_lead(state.view, state.term, pod) || next.is_some_and(|next| next.uid == pod.uid)
}

/// Whether no pod but the claimed leader has the leader role, or can still get it.
pub fn no_other_leader(state: &State<'_>) -> bool {
    let (view, term) = (state.view, state.term);
    (term.is_some() || view.memory.members.listed.is_some()) && others(view, term).all(|pod| !can_lead(view, term, pod))
}

/// Whether the pod has the leader role, or can still get it by a write that is in flight.
fn can_lead<'a>(view: &View<'a>, term: Option<Term<'a>>, pod: &'a Pod) -> bool {
    view.keys_of(pod).leads() || may_get_late_promotion(view, term, pod)
}

fn others<'a>(view: &View<'a>, term: Option<Term<'a>>) -> impl Iterator<Item = &'a Arc<Pod>> {
    let claimed = term.filter(|term| !term.is_demoted()).map(|term| &term.claim.pod_uid);
    view.facts.pods.iter().filter(move |pod| Some(&pod.uid) != claimed)
}

/// With no claim, an earlier election of this name may have a promotion in flight to any pod that it had labelled.
/// Any change to the pod defeats that write, and taking the member label off for a moment is a harmless one.
fn may_get_late_promotion<'a>(view: &View<'a>, term: Option<Term<'a>>, pod: &'a Pod) -> bool {
    let listed = view.memory.members.listed.as_ref().and_then(|listed| listed.get(&pod.uid));
    term.is_none() && listed == Some(&pod.version) && view.keys_of(pod).has(PodKey::Member)
}
