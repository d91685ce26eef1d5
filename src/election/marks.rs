//! The keys on every pod that is not the claimed leader.

use std::sync::Arc;

use super::{Pod, Step, lineup::Lineup, scene::Scene, term::Term};
use crate::api::{
    Token,
    keys::{self, PodKey},
};

/// The most writes in one plan, beside those that are failing. Only a few can start, and each one's end brings a new plan.
const MOST_WRITES: usize = 32;

/// The next writes that make those keys true: removals of the leader role first, then the labels of the next leader.
pub fn tidy<'a>(scene: &Scene<'a>, term: Option<Term<'a>>, lineup: Option<&Lineup<'a>>, can_seat: bool) -> Vec<Step> {
    let must_list = term.is_none() && scene.memory.listed.is_none();
    // A deleted election's seats, and its successor, wait for this. What is not urgent is left to `dissolve`.
    let urgent_only = must_list || scene.election.deleted;
    let mut pods: Vec<&Arc<Pod>> = others(scene, term).filter(|pod| !urgent_only || scene.marks(pod).leads()).collect();
    let next = lineup.and_then(Lineup::next_member).map(|next| next.tag);
    pods.sort_by_cached_key(|pod| (!scene.marks(pod).leads(), Some(pod.tag) != next));

    let correct = |pod: &'a Arc<Pod>| {
        let old = scene.marks(pod);
        let follows = scene.is_eligible(pod)
            && match lineup {
                // A pod that is about to get a new seat keeps its role, so that a Service of followers sees no gap.
                Some(lineup) => lineup.is_seated(pod) || (old.has(PodKey::Role) && can_seat && lineup.is_joining(pod)),
                None => old.has(PodKey::Role) && scene.facts.zookeeper.problem.is_none(),
            };
        let member = scene.election.selects(pod) && (follows || old.has(PodKey::Member));
        let role = follows.then_some(keys::FOLLOWER);
        let member = (member && !is_unfenced(scene, term, pod)).then_some(pod.uid.0.as_str());
        if (old.get(PodKey::Role), old.get(PodKey::Member), old.get(PodKey::Term)) == (role, member, None) {
            return None;
        }
        let mut marks = old.clone();
        marks.set(PodKey::Role, role);
        marks.set(PodKey::Member, member);
        marks.set(PodKey::Term, None::<Token>);
        if term.is_none() && old.token(PodKey::Term) > old.token(PodKey::Ended) {
            marks.set(PodKey::Ended, old.token(PodKey::Term));
        }
        Some(Step::Mark { pod: pod.clone(), marks })
    };
    let mut count = 0;
    let fits = |step: &Step| {
        count += usize::from(!scene.memory.is_failing(step));
        count <= MOST_WRITES
    };
    pods.into_iter().filter_map(correct).take_while(fits).chain(must_list.then_some(Step::ListPods)).collect()
}

/// Whether no pod but the claimed leader has the leader role, or can still get it.
pub fn is_clear<'a>(scene: &Scene<'a>, term: Option<Term<'a>>) -> bool {
    (term.is_some() || scene.memory.listed.is_some())
        && others(scene, term).all(|pod| !scene.marks(pod).leads() && !is_unfenced(scene, term, pod))
}

fn others<'a>(scene: &Scene<'a>, term: Option<Term<'a>>) -> impl Iterator<Item = &'a Arc<Pod>> {
    let claimed = term.filter(|term| !term.is_released()).map(|term| &term.claim.pod_uid);
    scene.facts.pods.iter().filter(move |pod| Some(&pod.uid) != claimed)
}

/// With no claim, an earlier election of this name may have a promotion in flight to any pod that it had labelled.
/// Any change to the pod defeats that write, and taking the member label off for a moment is a harmless one.
fn is_unfenced<'a>(scene: &Scene<'a>, term: Option<Term<'a>>, pod: &'a Pod) -> bool {
    let listed = scene.memory.listed.as_ref().and_then(|listed| listed.get(&pod.uid));
    term.is_none() && listed == Some(&pod.version) && scene.marks(pod).has(PodKey::Member)
}
