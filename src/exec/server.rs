//! Receives events over HTTP, and passes on the events that carry this pod's UID.

use std::{collections::VecDeque, sync::Arc};

use anyhow::Context;
use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, header::HeaderValue};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{mpsc, oneshot},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::holder::Message;
use crate::{
    api::{
        Reading,
        grant::{KILLED_HEADER, READING_HEADER},
    },
    http::server::{self, ConnectionLimits, ServerRequest, ServerResponse},
};

/// A body of this size holds an event with a full list of participants.
const MAX_BODY: usize = 512 << 10;
const LIMITS: ConnectionLimits = ConnectionLimits { keep_alive: false, max_head: 16 << 10 };
/// When more connections than this have yet to show the UID, the oldest is closed. Idle connections therefore cannot shut
/// the operator out.
const MAX_UNAUTHENTICATED: usize = 32;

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

/// Accepts connections until the future is dropped.
pub async fn serve(listener: TcpListener, uid: Arc<str>, inbox: Inbox, connections: TaskTracker) {
    let mut unauthenticated = VecDeque::<EventConnection>::new();
    loop {
        let stream = server::accept(&listener).await;
        unauthenticated.retain(|connection| !connection.is_settled.is_cancelled());
        if unauthenticated.len() >= MAX_UNAUTHENTICATED {
            unauthenticated.pop_front().inspect(|oldest| oldest.must_close.cancel());
        }
        let connection = EventConnection::default();
        unauthenticated.push_back(connection.clone());
        connections.spawn(connection.serve(stream, uid.clone(), inbox.clone()));
    }
}

/// A connection, which carries one request.
#[derive(Clone, Default)]
struct EventConnection {
    /// This token is cancelled once the connection has shown the UID or has ended.
    is_settled: CancellationToken,
    must_close: CancellationToken,
}

impl EventConnection {
    async fn serve(self, stream: TcpStream, uid: Arc<str>, inbox: Inbox) {
        let respond = |request| async { self.respond(request, &uid, &inbox).await.into() };
        self.must_close.run_until_cancelled(server::serve(stream, LIMITS, respond)).await;
        self.is_settled.cancel();
    }

    /// A client without the UID learns nothing: not the UID, not the nonce, and not whether the command runs.
    async fn respond(&self, request: ServerRequest, uid: &str, inbox: &Inbox) -> EventResponse {
        let refuse = |status: StatusCode, text: &str| EventResponse {
            status,
            text: text.to_owned(),
            reading: None,
            was_killed: false,
        };
        let Ok(body) = Limited::new(request.into_body(), MAX_BODY).collect().await.map(|body| body.to_bytes()) else {
            return refuse(StatusCode::PAYLOAD_TOO_LARGE, "the body is too long, or has broken off");
        };
        let Ok(Addressed { pod_uid }) = serde_json::from_slice(&body) else {
            return refuse(StatusCode::BAD_REQUEST, "this is zoocrat exec, which takes only the operator's events");
        };
        if !bool::from(pod_uid.as_bytes().ct_eq(uid.as_bytes())) {
            return refuse(
                StatusCode::FORBIDDEN,
                "the event is for another pod, or ZOOCRAT_POD_UID is not metadata.uid",
            );
        }
        self.is_settled.cancel();
        let response = async {
            let (responder, response) = oneshot::channel();
            inbox.send((serde_json::from_slice(&body)?, responder)).await.context("zoocrat exec is exiting")?;
            response.await.context("zoocrat exec is exiting")
        };
        response.await.unwrap_or_else(|error| refuse(StatusCode::SERVICE_UNAVAILABLE, &error.to_string()))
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
