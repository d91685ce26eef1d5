//! Members that check the signatures of events. The kubelet hands the key to a pod up to a minute after the operator has
//! written it, and until then the pod refuses every event.

use std::{sync::Arc, time::Duration};

use super::indexed::View;
use crate::{
    api::signature::UNSIGNED,
    election::model::{Fault, FaultCause, Pod, Purpose, seat::Tag},
};

/// A pod that refuses signatures for longer than this has a fault.
const KEY_ARRIVES_WITHIN: Duration = Duration::from_secs(100);

impl<'a> View<'a> {
    /// The key, if it has yet to be written on the pod.
    pub fn key_for(&self, pod: &Pod) -> Option<&'a Arc<str>> {
        let key = self.facts.capabilities.key.as_ref().filter(|_| self.election.spec.listener.is_some())?;
        (pod.key != Some(Tag::of_bytes(key.as_bytes()))).then_some(key)
    }

    /// Whether the pod mounts the key, and has yet to accept an event. It gets a member's labels only after that, so
    /// the labels tell a later replica.
    pub fn awaits_key(&self, pod: &Pod) -> bool {
        pod.mounts_key
            && self.election.spec.listener.is_some()
            && !self.is_member_labelled(pod)
            && !self.memory.members.sent_states.contains_key(&pod.uid)
    }

    /// How the latest `stateChanged` to an eligible pod failed, unless the pod's key may still be on its way.
    pub fn failed_state(&self, pod: &Pod) -> Option<&'a Fault> {
        let fault = self.memory.members.failed_states.get(&pod.uid)?;
        let since = || self.memory.lanes.failing_since(&Purpose::DeliverState(pod.name.clone(), true));
        let is_early = || since().is_none_or(|since| self.now.instant < since + KEY_ARRIVES_WITHIN);
        (fault.cause != FaultCause::Status(UNSIGNED) || !self.awaits_key(pod) || !is_early()).then_some(fault)
    }
}
