//! Receives events over HTTP, and passes on those that the operator has signed for this pod.

use std::sync::Arc;

use anyhow::Context;
use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, header::HeaderValue};
use serde::Deserialize;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
};
use tokio_util::task::TaskTracker;

use super::{
    holder::Message,
    verifier::{Rejection, Verifier},
};
use crate::{
    api::{
        Reading,
        grant::{KILLED_HEADER, READING_HEADER},
        signature,
    },
    http::server::{self, ServerRequest, ServerResponse, Visitor},
};

/// A body of this size holds an event with a full list of participants.
const MAX_BODY: usize = 512 << 10;

/// What `exec` responds to an event.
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
    pub inbox: Inbox,
}

impl EventServer {
    /// Accepts connections until the future is dropped.
    pub async fn serve(self, listener: TcpListener, connections: TaskTracker) {
        let shared = Arc::new(self);
        let respond = move |request, visitor| {
            let server = shared.clone();
            async move { server.respond(request, visitor).await.into() }
        };
        server::serve(listener, connections, respond).await
    }

    /// A stranger learns nothing: not the nonce, and not whether the command runs.
    async fn respond(&self, request: ServerRequest, visitor: Visitor) -> EventResponse {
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
        let response = async {
            let (responder, response) = oneshot::channel();
            self.inbox.send((serde_json::from_slice(&body)?, responder)).await.context("zoocrat exec is exiting")?;
            response.await.context("zoocrat exec is exiting")
        };
        response.await.unwrap_or_else(|error| refuse(StatusCode::SERVICE_UNAVAILABLE, &error))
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
