//! Whether a pod's node is lost, by the pings that this replica sends to the node.

use std::time::{Duration, Instant};

use super::indexed::View;
use crate::election::model::Pod;

/// A node is lost once it has missed pings that were sent this far apart, and all between. With the timeout of the last
/// ping, that is about three seconds of silence.
pub const LOST_AFTER: Duration = Duration::from_millis(2500);

impl View<'_> {
    /// Since when the pod's node has been silent while this replica was well, if that is long enough to count as lost.
    pub fn node_lost_since(&self, pod: &Pod) -> Option<Instant> {
        let (reach, pulse) = (&self.facts.reach, self.facts.reach.pulse_of(pod));
        let since = pulse.fell_silent()?.max(reach.well_since?);
        (pulse.missed? >= since + LOST_AFTER).then_some(since)
    }

    /// Whether the pod's node has been pinged for some seconds, and has never answered. `None` until that is known.
    pub fn node_never_answers(&self, pod: &Pod) -> Option<bool> {
        let pulse = self.facts.reach.pulse_of(pod);
        match pulse.answered {
            Some(_) => Some(false),
            None => (pulse.missed? >= pulse.silent_since? + LOST_AFTER).then_some(true),
        }
    }
}
