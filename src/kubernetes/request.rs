//! What the operator's requests have that the agent's do not: a field manager, and errors that the rules can judge.

use crate::{
    apiserver::request::ApiError,
    election::{Fault, FaultKind},
};

/// The field manager of the operator's writes, and the source of its Events.
pub const MANAGER: &str = "zoocrat";

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        let kind = match error.code() {
            Some(409) => FaultKind::Conflict,
            Some(400..=407 | 410..=428) => FaultKind::Refused,
            _ => FaultKind::Unavailable,
        };
        Self::new(kind, error)
    }
}
