//! What a replica knows that bears on a leader's silence: its own health, the nodes' answers, and the standby's opinion.

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use litemap::LiteMap;

use super::pod::Pod;

#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// Since when this replica's tasks have run on time, and it has reached the API server. `None` if that is not so now.
    pub well_since: Option<Instant>,
    /// The members' nodes that are pinged, by their address.
    pub nodes: LiteMap<IpAddr, Pulse>,
    /// The latest answer to [`Interest::doubt`].
    pub opinion: Option<Opinion>,
}

/// What a node's answers to pings add up to. Each time is the moment at which a ping was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pulse {
    /// The latest ping that was answered.
    pub answered: Option<Instant>,
    /// The latest ping that was not answered.
    pub missed: Option<Instant>,
    /// The first ping that was not answered, after the latest that was.
    pub silent_since: Option<Instant>,
    /// The latest ping that was not answered, though a later one was.
    pub flapped: Option<Instant>,
}

/// What the other replica says of a leader from which this replica hears nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opinion {
    Reaches,
    DoesNotReach,
    /// No standby has answered in time, or the standby runs on the leader's own node.
    Missing,
}

/// What an election wants to have found out.
#[derive(Clone, Debug, Default)]
pub struct Interest {
    /// The nodes to ping.
    pub nodes: Vec<IpAddr>,
    pub doubt: Option<Doubt>,
}

/// A leader that has fallen silent.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub leader: Arc<Pod>,
    /// The probe's timeout. Without a probe, the doubt is about the leader's node.
    pub probe_timeout: Option<Duration>,
}

impl Reach {
    pub fn pulse_of(&self, pod: &Pod) -> Pulse {
        pod.host_ip.and_then(|ip| self.nodes.get(&ip).copied()).unwrap_or_default()
    }
}

impl Pulse {
    /// Pings overlap, so an answer can be recorded before an earlier ping times out.
    pub fn record(&mut self, sent: Instant, is_answered: bool) {
        if is_answered {
            self.answered = self.answered.max(Some(sent));
            self.silent_since = self.silent_since.filter(|since| *since > sent);
        } else {
            self.missed = self.missed.max(Some(sent));
            self.silent_since = self.silent_since.or(Some(sent).filter(|sent| Some(*sent) > self.answered));
        }
        self.flapped = self.flapped.max(self.missed.filter(|missed| Some(*missed) < self.answered));
    }

    /// Since when a node that has answered before has been silent.
    pub fn fell_silent(self) -> Option<Instant> {
        self.answered.and(self.silent_since)
    }

    /// Whether the node has answered after this moment, and has missed no ping since that moment.
    pub fn is_steady_since(self, moment: Instant) -> bool {
        self.answered >= Some(moment) && self.missed < Some(moment)
    }
}
