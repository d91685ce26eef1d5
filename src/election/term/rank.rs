//! The order among the members that could lead next. A rule for choosing is a field here.

use std::cmp::Reverse;

use super::release::Release;
use crate::api::Objection;

/// The least is the best, and the first field that differs decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// A member that fails the check is not chosen, even if there is no other.
    pub fails_check: bool,
    /// The API server refuses the writes that would make the member lead.
    pub is_unwritable: bool,
    pub is_node_lost: bool,
    /// See [`Handicap`](crate::election::view::Handicap).
    pub cannot_serve: bool,
    pub fails_probe: bool,
    pub release: Release,
    /// The member stepped down or failed as the leader this many terms ago. Without this field it would often win
    /// again.
    pub was_sent_away: Option<Reverse<usize>>,
    /// The number that the member's check answered.
    pub number: Reverse<Option<i128>>,
    /// The member's term has just ended because it restarted or was unready. It may still have the best data.
    pub has_just_led: bool,
    /// False for a leader that only ZooKeeper's trouble has interrupted, and that is first again.
    pub is_not_incumbent: bool,
    pub is_cordoned: bool,
    /// How soon a rollout replaces the member.
    pub goes_soon: Option<u32>,
    pub preference: usize,
    pub position: usize,
}

impl Rank {
    /// Why this rank is behind the winner's.
    pub fn objection(self, winner: Self) -> Objection {
        let objections = [
            (self.fails_check, Objection::FailsCheck),
            (self.is_unwritable != winner.is_unwritable, Objection::PromotionRefused),
            (
                (self.is_node_lost, self.cannot_serve) != (winner.is_node_lost, winner.cannot_serve),
                Objection::CannotServe,
            ),
            (self.fails_probe, Objection::FailsProbe),
            (self.release > Release::Accepted.max(winner.release), Objection::ReleaseNotAccepted),
            (self.release != winner.release, Objection::AboutToBeReplaced),
            (self.was_sent_away != winner.was_sent_away, Objection::HasJustLed),
            (self.number != winner.number, Objection::LowerNumber),
            (self.has_just_led != winner.has_just_led, Objection::HasJustLed),
            (self.is_not_incumbent != winner.is_not_incumbent, Objection::LaterInQueue),
            (self.is_cordoned != winner.is_cordoned, Objection::NodeCordoned),
            (self.goes_soon != winner.goes_soon, Objection::AboutToBeReplaced),
            (self.preference != winner.preference, Objection::LessPreferred),
        ];
        objections
            .into_iter()
            .find_map(|(applies, reason)| applies.then_some(reason))
            .unwrap_or(Objection::LaterInQueue)
    }
}
