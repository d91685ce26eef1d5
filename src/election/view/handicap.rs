//! Members that are eligible, but cannot serve. They come after all other members.

use std::fmt;

use super::indexed::View;
use crate::{
    api::Event,
    election::model::{Pod, Purpose},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Handicap<'a> {
    NodeLost,
    LacksPort(&'a str),
    LacksGate(u16),
    RunsToCompletion,
    HasNotAccepted(Event),
}

impl<'a> Handicap<'a> {
    pub fn of(view: &View<'a>, pod: &Pod) -> Option<Self> {
        let lost = view.node_lost_since(pod).map(|_| Self::NodeLost);
        lost.or_else(|| Self::lasting(view, pod)).or_else(|| refused_event(view, pod).map(Self::HasNotAccepted))
    }

    /// Whether this replica has yet to hear how the pod's listener answers.
    pub fn is_unknown(view: &View<'_>, pod: &Pod) -> bool {
        let is_untold = view.record.old_leaders().iter().any(|old| old.pod_uid == pod.uid && old.awaits_not_leader);
        view.election.spec.listener.is_some() && (is_untold || !view.memory.members.sent_states.contains_key(&pod.uid))
    }

    /// A handicap that lies in the pod's spec, and so lasts as long as the pod.
    pub fn lasting(view: &View<'a>, pod: &Pod) -> Option<Self> {
        let (election, spec) = (view.election, &view.election.spec);
        let called = [spec.probe.as_ref().and_then(|it| it.handler.port()), spec.listener.as_ref().map(|it| &it.port)];
        let steered = view.facts.services.iter().filter(|service| service.election.as_ref() == Some(&election.name));
        let mut ports = called.into_iter().flatten().chain(steered.flat_map(|it| &it.tcp_targets));
        let lacked = ports.find_map(|port| pod.lacks_name(port)).map(Self::LacksPort);
        let lacked = lacked.or_else(|| spec.gate_ports().find(|port| !pod.gates.contains(port)).map(Self::LacksGate));
        lacked.or(pod.runs_to_completion.then_some(Self::RunsToCompletion))
    }
}

fn refused_event(view: &View<'_>, pod: &Pod) -> Option<Event> {
    view.election.spec.listener.as_ref()?;
    let untold = view.record.old_leaders().iter().find(|old| old.pod_uid == pod.uid && old.awaits_not_leader);
    let untold = untold.map(|old| Purpose::DeliverNotLeader(old.pod.clone(), old.term));
    if untold.is_some_and(|purpose| view.memory.lanes.fault(&purpose).is_some()) {
        return Some(Event::NotLeader);
    }
    view.failed_state(pod).map(|_| Event::StateChanged)
}

impl fmt::Display for Handicap<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LacksPort(name) => write!(formatter, "lacks the port named {name}"),
            Self::LacksGate(port) => write!(formatter, "has no gate on port {port}"),
            Self::NodeLost => write!(formatter, "is on a node that does not answer"),
            Self::RunsToCompletion => write!(formatter, "runs to completion"),
            Self::HasNotAccepted(event) => write!(formatter, "has not accepted {}", event.name()),
        }
    }
}
