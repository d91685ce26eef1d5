//! What the task that keeps a session shares with the elections that use it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::session::Session;
use crate::election::{Connection, Problem};

#[derive(Clone)]
pub struct EnsembleState {
    pub connection: Connection,
    /// Until when the seats are sure to exist. Moving this deadline wakes no election. When it passes, `connection`
    /// changes, and that change wakes the elections.
    pub safe_until: Instant,
    /// An earlier deadline, for seats that are not yet adopted. No update of this state is sent when the deadline
    /// passes.
    pub inherited_until: Option<Instant>,
    /// When the last round trip that succeeded was sent.
    pub proved: Instant,
    pub session: Option<Arc<Session>>,
    pub short_timeout: Option<Duration>,
    pub problem: Option<Problem>,
}
