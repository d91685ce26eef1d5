//! What the operator's requests have that the agent's do not: a field manager, and errors that the rules can judge.

use crate::{
    apiserver::request::ApiError,
    election::{Fault, FaultCause, FaultKind},
};

/// The field manager of the operator's writes, and the source of its Events.
pub const MANAGER: &str = "zoocrat";

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        let (kind, cause) = match error.code() {
            Some(409) => (FaultKind::Conflict, FaultCause::Other),
            Some(401 | 403) => (FaultKind::Refused, FaultCause::Forbidden),
            Some(400..=407 | 410..=428) => (FaultKind::Refused, FaultCause::Rejected),
            _ => (FaultKind::Unavailable, FaultCause::Other),
        };
        Self::new(kind, error).caused_by(cause)
    }
}
