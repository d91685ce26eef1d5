//! Calls to a pod's listener.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{apimachinery::pkg::util::intstr::IntOrString, jiff::Timestamp};

use super::{
    outcome::{Fault, FaultCause},
    pod::Pod,
    seat::Tag,
};
use crate::api::{MemberNotice, Notice, grant};

/// Posts a listener event. A reply other than 2xx is a refusal.
#[derive(Clone, Debug)]
pub struct Call {
    pub pod: Arc<Pod>,
    pub port: IntOrString,
    pub path: String,
    pub timeout: Duration,
    pub notice: Notice,
    /// What the member knows once this call has succeeded, if it is a `stateChanged`.
    pub state: Option<SentState>,
    /// A reply with no reading is a refusal too.
    pub needs_reading: bool,
    /// The reading is for a sidecar's promotion in a term that has no grants.
    pub asks_for_nonce: bool,
}

impl Call {
    pub fn concerns_a_grant(&self) -> bool {
        (self.needs_reading && !self.asks_for_nonce) || self.notice.grant.is_some()
    }

    /// Changes what only a pod with a sidecar or a gate is told.
    pub fn with_member(mut self, change: impl FnOnce(&mut MemberNotice)) -> Self {
        self.notice.member.as_deref_mut().map(change);
        self
    }

    /// Whether this failure of `takeLeadership` shows that the call has started no work. That call has no time limit once
    /// it is connected, so silence means that it never was.
    pub fn has_started_nothing(&self, fault: &Fault) -> bool {
        matches!(fault.cause, FaultCause::Silence | FaultCause::ClosedPort | FaultCause::UnknownPortName)
            || (self.pod.exec.is_some() && fault.cause == FaultCause::Status(grant::NOT_STARTED))
    }
}

/// How `isLeader` or `takeLeadership` ended, and what it got if it failed.
#[derive(Clone, Debug, PartialEq)]
pub enum StartReply {
    Success,
    Failure(Fault),
    Silence(Fault),
}

/// What a member has been told by `stateChanged`.
#[derive(Clone, Debug, PartialEq)]
pub struct SentState {
    /// The leader's id, and since when it leads.
    pub leader: Option<(String, Timestamp)>,
    /// Only a pod with a sidecar or a gate is told this.
    pub is_handing_over: bool,
    pub connection: String,
    /// A restarted container has forgotten, and a new seat is a new joining.
    pub restarts: i64,
    pub seat: Option<String>,
    /// Stands for the listener's port and path. An edited listener is called at once, which shows a mistake in the edit.
    pub endpoint: Tag,
    /// A member that is not eligible may not be listening yet, so its failures are not held against it.
    pub is_eligible: bool,
    /// A later call failed, and the member may have acted on it all the same.
    pub in_doubt: bool,
}
