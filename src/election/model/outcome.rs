//! How a step can turn out.

use std::fmt;

use crate::api::{Reading, Token, Uid, Version};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// The pod does not exist, or another has its name.
    Gone,
    Listed(Vec<(Uid, Version)>),
    Token(Token),
    /// A probe has passed, with an answer that its user should know of.
    Remark(String),
    /// A check has passed, and its body is this integer.
    Number(i128),
    /// A listener has answered 2xx, with this reading.
    Reading(Reading),
    /// A listener has answered `notLeader` with 2xx and a reading, and says that its work ended only by SIGKILL.
    Killed,
    /// A plan has cancelled the step.
    Cancelled,
    Failed(Fault),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: FaultCause,
    pub message: String,
    /// The start of a pod's own reply. Unlike the message, it may be different every time.
    pub body: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The facts were out of date, and have been read again.
    Conflict,
    /// The server understood, and said no.
    Refused,
    /// No answer. The write may have landed, or may still land.
    Unavailable,
}

/// What went wrong, as far as that decides the remedy. The rules go by [`FaultKind`] alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultCause {
    Other,
    /// The API server answered 401 or 403. It gives the same code for a missing right and for some admission policies.
    Forbidden,
    /// The API server refused the content of a write.
    Rejected,
    /// The API server accepted a write, and stored no change.
    Dropped,
    DisruptionBudget,
    /// The path would be a new child of a path that has foreign contenders.
    BelowContenders,
    /// Nothing came from the pod.
    Silence,
    ClosedPort,
    UnknownPortName,
    NotHttp,
    NotTls,
    NotGrpc,
    /// The pod answered with this HTTP status.
    Status(u16),
}

impl Outcome {
    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Failed(fault) = self { Some(fault) } else { None }
    }

    pub fn is_silence(&self) -> bool {
        self.fault().is_some_and(|fault| fault.kind == FaultKind::Unavailable)
    }
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl ToString) -> Self {
        Self { kind, cause: FaultCause::Other, message: message.to_string(), body: None }
    }

    pub fn caused_by(self, cause: FaultCause) -> Self {
        Self { cause, ..self }
    }

    /// The pod's own words, as they follow the message.
    pub fn quote(&self) -> String {
        self.body.as_ref().map(|body| format!(", saying \"{body}\"")).unwrap_or_default()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.message, self.quote())
    }
}
