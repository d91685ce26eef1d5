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
    /// A plan has cancelled the step.
    Cancelled,
    Failed(Fault),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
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
        Self { kind, message: message.to_string(), body: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.body.iter().try_for_each(|body| write!(f, ", saying \"{body}\""))
    }
}
