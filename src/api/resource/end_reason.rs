//! Why a term ends, and all that follows from each reason.

use serde::{Deserialize, Serialize};

/// The status stores it. The schema leaves the list open, so that one version of zoocrat can read what another wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum EndReason {
    /// Somebody asked for a step-down.
    SteppedDown,
    /// A more preferred member was able to lead for `returnAfterSeconds`.
    Returned,
    /// The leader's node was cordoned.
    NodeCordoned,
    /// The leader lacked a named port or belonged to a Job, and another member could serve.
    CannotServe,
    /// A pod of a new release was tried.
    NewRelease,
    /// The pod was deleted.
    PodDeleted,
    /// The pod was not Ready.
    PodNotReady,
    /// A container of the pod restarted.
    ContainerRestarted,
    /// The pod was taken out of the election.
    Retired,
    /// The pod no longer matched `podSelector`.
    Deselected,
    /// The pod lost its first place in ZooKeeper's queue.
    SeatLost,
    /// The operator lost ZooKeeper.
    Disconnected,
    /// The election was deleted.
    ElectionDeleted,
    /// The leader failed the probe.
    ProbeFailed,
    /// The leader's node stopped answering.
    NodeLost,
    /// The pod failed `isLeader` or its promote hook, or the connection of `takeLeadership` broke.
    ListenerFailed,
    /// The command failed, or the grant was not renewed in time.
    GrantLost,
    /// In mode Latch, the command exited with 0.
    CommandFinished,
    /// The turn succeeded.
    TurnFinished,
    /// The turn failed.
    TurnFailed,
    /// The turn took longer than `turns.maxSeconds`.
    TimeUp,
    /// The API server refused to label the pod, so the pod never led.
    PromotionRefused,
    /// The operator stopped before it could record the reason.
    #[serde(other)]
    Unknown,
}

/// What a reason means to the rules. They ask this, and do not list reasons themselves.
#[derive(Clone, Copy, Debug)]
pub struct EndPolicy {
    pub cause: Cause,
    pub pause: InPause,
    pub pod: EndedPod,
    pub turn: EndedTurn,
    pub rejoin: Rejoin,
    pub detail: EndDetail,
    pub alert: Flapping,
}

impl EndReason {
    /// The table has no default, so a new reason does not compile until it has a whole row.
    #[rustfmt::skip]
    pub fn policy(self) -> EndPolicy {
        use self::{Cause::*, EndDetail::*, EndedPod::*, EndedTurn::*, Flapping::*, InPause::*, Rejoin::*};
        let (cause, pause, pod, turn, rejoin, detail, alert) = match self {
            Self::SteppedDown =>        (StepDown,   Ends, SentAway,     Stopped,   AtOnce,     Requester,  Expected),
            Self::Returned =>           (Relocation, Held, SentAway,     CutShort,  AtOnce,     Nothing,    Expected),
            Self::NodeCordoned =>       (Relocation, Held, SentAway,     CutShort,  AtOnce,     NodeName,   Expected),
            Self::CannotServe =>        (Relocation, Held, SentAway,     CutShort,  AtOnce,     Nothing,    Expected),
            Self::NewRelease =>         (Relocation, Held, SentAway,     CutShort,  AtOnce,     Nothing,    Expected),
            Self::PodDeleted =>         (Pod,        Ends, SentAway,     CutShort,  AtOnce,     Nothing,    Expected),
            Self::PodNotReady =>        (Pod,        Held, Blameless,    CutShort,  AtOnce,     Nothing,    Counts),
            Self::ContainerRestarted => (Pod,        Held, Blameless,    CutShort,  AtOnce,     Nothing,    Counts),
            Self::Retired =>            (Pod,        Ends, Closed,       CutShort,  AtOnce,     Annotation, Expected),
            Self::Deselected =>         (Pod,        Held, SentAway,     CutShort,  AtOnce,     Nothing,    Expected),
            Self::SeatLost =>           (ZooKeeper,  Ends, SentAway,     CutShort,  AtOnce,     Nothing,    Counts),
            Self::Disconnected =>       (ZooKeeper,  Ends, SentAway,     CutShort,  AtOnce,     Ensemble,   Counts),
            Self::ElectionDeleted =>    (Pod,        Ends, Closed,       CutShort,  AtOnce,     Nothing,    Expected),
            Self::ProbeFailed =>        (Pod,        Held, Unresponsive, CutShort,  IfUnproven, Probe,      Counts),
            Self::NodeLost =>           (Pod,        Held, Unresponsive, CutShort,  AtOnce,     NodeName,   Counts),
            Self::ListenerFailed =>     (Pod,        Held, NeverLed,     Failed,    Backoff,    Listener,   Counts),
            Self::GrantLost =>          (Pod,        Ends, SentAway,     CutShort,  ShortPause, Grant,      Counts),
            Self::CommandFinished =>    (Pod,        Ends, SentAway,     Succeeded, AtOnce,     Nothing,    Expected),
            Self::TurnFinished =>       (Pod,        Held, SentAway,     Succeeded, IfBrief,    Nothing,    Expected),
            Self::TurnFailed =>         (Pod,        Held, SentAway,     Failed,    IfBrief,    Listener,   Expected),
            Self::TimeUp =>             (Pod,        Held, SentAway,     TimedOut,  AtOnce,     Nothing,    Expected),
            Self::PromotionRefused =>   (ApiServer,  Ends, NeverLed,     CutShort,  AtOnce,     Nothing,    Counts),
            Self::Unknown =>            (Pod,        Ends, SentAway,     CutShort,  AtOnce,     Nothing,    Counts),
        };
        EndPolicy { cause, pause, pod, turn, rejoin, detail, alert }
    }
}

/// What ended the term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Someone asked for the end, and the leader could have gone on.
    StepDown,
    /// The spec asked for a better leader, and the leader could have gone on. The rules count such moves when they miss.
    Relocation,
    /// The pod cannot go on, or has had its turn.
    Pod,
    /// The API server kept the pod from leading. That counts as a miss for a move that was meant for the pod.
    ApiServer,
    /// The trouble is ZooKeeper's, so a latch's pod keeps its place in the queue.
    ZooKeeper,
}

impl Cause {
    pub fn is_voluntary(self) -> bool {
        matches!(self, Self::StepDown | Self::Relocation)
    }
}

/// What the reason does to the term of a leader while the election is paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InPause {
    Ends,
    /// The term goes on until the pause ends, unless the pod has finished or has lost its grant.
    Held,
}

/// How the pod is treated afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndedPod {
    /// If the pod has lost its place, it ranks behind all other members in the next choice.
    SentAway,
    /// The pod may still have the best data, so it ranks behind only those whose check gives as high a number.
    Blameless,
    /// The handover does not wait for the pod's `notLeader`. The pod must pass the probe before it serves as a follower,
    /// and its successor should pass the probe too.
    Unresponsive,
    /// Services never moved to the pod, so it is not evicted and does not count as having led.
    NeverLed,
    /// This is Curator's `close()`, so `closeMode: Silent` sends no `notLeader`.
    Closed,
}

/// What the end makes of a Selector's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndedTurn {
    Succeeded,
    Failed,
    /// The turn has failed if it has a schedule or an interval. Otherwise it was interrupted, and another follows at once.
    CutShort,
    /// The turn was cut short if there is a listener. With no listener it has no result.
    TimedOut,
    /// The turn was interrupted if there is a listener. With no listener it has no result.
    Stopped,
}

/// Whether pods that have led wait before they join the queue again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejoin {
    AtOnce,
    /// They wait for a moment, which does not grow when the reason repeats.
    ShortPause,
    /// They back off in a latch, and in a Selector if the turn was brief.
    Backoff,
    /// They back off if the turn was brief.
    IfBrief,
    /// They back off from the second term in a row that ended before its pod had proven that it passes the probe.
    IfUnproven,
}

/// Where the `detail` of the history's entry comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndDetail {
    /// There is no detail, or the step that ends the term gives it.
    Nothing,
    Requester,
    NodeName,
    Annotation,
    Ensemble,
    Probe,
    Listener,
    Grant,
}

/// Whether the end is a fault, which the alert `ZoocratLeaderFlapping` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flapping {
    Counts,
    Expected,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use strum::VariantNames;

    use super::*;

    #[test]
    fn the_alert_for_flapping_leaves_out_the_expected_reasons_and_no_others() {
        let alerts = std::fs::read_to_string("charts/zoocrat/files/alerts.yaml").unwrap();
        let (_, rest) = alerts.split_once("alert: ZoocratLeaderFlapping").unwrap().1.split_once("reason!~\"").unwrap();
        let left_out = BTreeSet::from_iter(rest.split_once('"').unwrap().0.split('|'));
        let policy = |name: &str| serde_json::from_value::<EndReason>(name.into()).unwrap().policy();
        let expected = EndReason::VARIANTS.iter().copied().filter(|name| policy(name).alert == Flapping::Expected);
        assert_eq!(left_out, expected.collect());
    }
}
