//! Receives events over HTTP, and passes on those that the operator has signed for this pod.

use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, header::HeaderValue};
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use super::{
    message::{Message, Serial},
    verifier::{Rejection, Verifier},
};
use crate::{
    api::{
        Reading,
        grant::{KILLED_HEADER, READING_HEADER},
        signature,
    },
    http::server::{ServerRequest, ServerResponse, Visitor},
};

/// A body of this size holds an event with a full list of participants.
const MAX_BODY: usize = 512 << 10;

const UNSEEN: &str =
    "the operator finds no sidecar, or other gates, in the pod's spec; write them plainly in the container's command";

/// The response to an event.
pub struct EventResponse {
    pub status: StatusCode,
    pub text: String,
    pub reading: Option<Reading>,
    pub was_killed: bool,
}

/// Carries the response to one event back to the connection that the event came on.
pub type Responder = oneshot::Sender<EventResponse>;
pub type Inbox = mpsc::Sender<(Message, Responder)>;

#[derive(Deserialize)]
struct Addressed {
    #[serde(rename = "podUID")]
    pod_uid: String,
}

pub struct EventServer {
    pub uid: String,
    pub verifier: Verifier,
    /// The ports of the gates, if the operator must know of this listener. `exec` with no gate is like any listener.
    pub gates: Option<Vec<u16>>,
    pub inbox: Inbox,
}

impl EventServer {
    /// A stranger learns nothing: not the nonce, and not whether the command runs.
    pub async fn respond(&self, request: ServerRequest, visitor: Visitor) -> EventResponse {
        let refuse = |status: StatusCode, text: &dyn ToString| EventResponse {
            status,
            text: text.to_string(),
            reading: None,
            was_killed: false,
        };
        let (head, body) = request.into_parts();
        let header = head.headers.get(signature::HEADER).and_then(|value| value.to_str().ok());
        let mut body = Limited::new(body, MAX_BODY);
        let signed = match self.verifier.admit(header.unwrap_or_default()).await {
            Ok(signed) => signed,
            Err(rejection) => {
                // Closing a connection with unread data would reset it, and the response could be lost.
                while let Some(Ok(_)) = body.frame().await {}
                return refuse(StatusCode::UNAUTHORIZED, &rejection);
            }
        };
        let Ok(body) = body.collect().await.map(|body| body.to_bytes()) else {
            return refuse(StatusCode::PAYLOAD_TOO_LARGE, &"the body is too long, or has broken off");
        };
        if !signed.covers(&body) {
            return refuse(StatusCode::UNAUTHORIZED, &Rejection::Unsigned);
        }
        if !serde_json::from_slice(&body).is_ok_and(|Addressed { pod_uid }| pod_uid == self.uid) {
            return refuse(
                StatusCode::FORBIDDEN,
                &"the event is for another pod, or ZOOCRAT_POD_UID is not metadata.uid",
            );
        }
        visitor.trust();
        let message = match serde_json::from_slice(&body) {
            Ok(message) => Message { serial: Serial { sender: signed.sender, number: signed.number }, ..message },
            Err(error) => return refuse(StatusCode::BAD_REQUEST, &error),
        };
        let is_known = |gates: &Vec<u16>| message.member.ip.is_some() && *message.member.gates == **gates;
        if !self.gates.as_ref().is_none_or(is_known) {
            return refuse(StatusCode::CONFLICT, &UNSEEN);
        }
        let (responder, response) = oneshot::channel();
        let _ = self.inbox.send((message, responder)).await;
        response.await.unwrap_or_else(|_| refuse(StatusCode::SERVICE_UNAVAILABLE, &"zoocrat is exiting"))
    }
}

impl From<EventResponse> for ServerResponse {
    fn from(EventResponse { status, text, reading, was_killed }: EventResponse) -> Self {
        let mut response = Self::new(text.into());
        *response.status_mut() = status;
        // A reading has only letters, digits and punctuation, so it is always a valid value.
        if let Some(Ok(value)) = reading.map(|reading| HeaderValue::try_from(reading.to_string())) {
            response.headers_mut().insert(READING_HEADER, value);
        }
        if was_killed {
            response.headers_mut().insert(KILLED_HEADER, HeaderValue::from_static("true"));
        }
        response
    }
}
