//! The bodies of listener events.

use std::sync::Arc;

use crate::{
    api::{EndReason, Event, MemberNotice, Notice, NoticeLeader, NoticeReason, Token},
    election::{
        model::{Call, Pod},
        status,
        view::View,
    },
};

/// `isLeader`, `takeLeadership` or `stillLeader`.
pub fn to_leader(view: &View<'_>, pod: &Arc<Pod>, event: Event) -> Option<Call> {
    let mut call = bare(view, pod, event, NoticeReason::Elected.to_string())?;
    call.notice.leader = Some(leader(view, pod));
    if event != Event::StillLeader {
        call.notice.participants = status::participants(view, Some(Some(&pod.name)));
    }
    Some(call)
}

pub fn leader(view: &View<'_>, pod: &Pod) -> NoticeLeader {
    NoticeLeader { id: view.shown_id(pod), pod: Some(pod.name.clone()), ip: pod.ip }
}

pub fn not_leader(view: &View<'_>, pod: &Arc<Pod>, token: Token, reason: EndReason) -> Option<Call> {
    let mut call = bare(view, pod, Event::NotLeader, reason.to_string())?;
    (call.notice.term, call.notice.participants) = (Some(token), status::participants(view, None));
    Some(call)
}

/// With no leader and no participants. `None` if there is no listener.
pub fn bare(view: &View<'_>, pod: &Arc<Pod>, event: Event, reason: String) -> Option<Call> {
    let (election, listener) = (view.election, view.election.spec.listener.as_ref()?);
    Some(Call {
        pod: pod.clone(),
        port: listener.port.clone(),
        path: listener.path.clone(),
        timeout: listener.timeout(),
        notice: Notice {
            event,
            reason,
            election: election.name.clone(),
            election_uid: election.uid.clone(),
            namespace: election.namespace.clone(),
            pod_uid: pod.uid.clone(),
            term: view.record.token(),
            connection: view.connection().reason().to_string(),
            leader: None,
            participants: Vec::new(),
            grant: None,
            stop: None,
            may_finish: false,
            member: pod.has_sidecar_or_gate().then(|| {
                let (ip, restarts, timeout_seconds) = (pod.ip, pod.restarts, listener.timeout().as_secs());
                Box::new(MemberNotice {
                    ip,
                    gates: pod.gates.clone(),
                    restarts,
                    timeout_seconds,
                    ..MemberNotice::default()
                })
            }),
        },
        state: None,
        needs_reading: false,
        asks_for_nonce: false,
    })
}
