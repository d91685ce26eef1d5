//! The part of the stored status that `stateChanged` passes on to the members.

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{Condition, NoticeLeader, Participant},
    election::view::View,
};

pub struct Published<'a> {
    /// The leader, and since when it leads.
    pub leader: Option<(NoticeLeader, Timestamp)>,
    pub is_handing_over: bool,
    pub connection: &'a str,
    pub participants: &'a [Participant],
}

/// `None` before the first report.
pub fn published<'a>(view: &View<'a>) -> Option<Published<'a>> {
    let status = &view.election.status;
    let leader = status.leader.as_ref().map(|leader| {
        let ip = leader.pod.as_ref().and(view.record.claim()).and_then(|claim| view.pod(&claim.pod_uid)?.ip);
        (NoticeLeader { id: leader.id.clone(), pod: leader.pod.clone(), ip }, leader.since.0)
    });
    Some(Published {
        leader,
        is_handing_over: false,
        connection: &status.condition(Condition::CONNECTED)?.reason,
        participants: &status.participants,
    })
}
