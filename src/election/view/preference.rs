//! What `candidates` says about where a member runs, and how well it is liked.

use super::indexed::View;
use crate::{
    api::{LabelSelector, Preference},
    election::model::{Node, Pod},
};

/// The index of the first entry of `prefer` that the pod matches, or else one past the last.
pub fn rank(view: &View<'_>, pod: &Pod) -> usize {
    let prefer = &view.election.spec.candidates().prefer;
    prefer.iter().position(|entry| matches(view, entry, pod)).unwrap_or(prefer.len())
}

/// An entry that selects by this election's own keys matches nobody, or leadership would chase its own labels.
pub fn matches(view: &View<'_>, entry: &Preference, pod: &Pod) -> bool {
    let by_pod = |it: &LabelSelector| it.matches(&pod.labels) && it.key_written_by(&view.election.name).is_none();
    let by_node = |it: &LabelSelector| node(view, pod).is_some_and(|node| it.matches(&node.labels));
    entry.pod_selector.as_ref().is_none_or(by_pod) && entry.node_selector.as_ref().is_none_or(by_node)
}

/// Whether the pod is on a cordoned node, and the election minds.
pub fn is_cordoned(view: &View<'_>, pod: &Pod) -> bool {
    view.election.spec.candidates().leave_cordoned_nodes && node(view, pod).is_some_and(|node| node.cordoned)
}

fn node<'a>(view: &View<'a>, pod: &Pod) -> Option<&'a Node> {
    view.facts.nodes.by_name.get(pod.node.as_ref()?)
}
