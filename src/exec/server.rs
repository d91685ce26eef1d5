//! Takes events over HTTP, and passes on those that carry this pod's UID.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::Context;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Request, Response, StatusCode,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{mpsc, oneshot},
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::holder::Message;
use crate::api::{Reading, grant::READING_HEADER};

/// More than an event with a full list of participants.
const MAX_BODY: usize = 512 << 10;
const MAX_HEAD: usize = 16 << 10;
/// Of more connections that have yet to show the UID, the oldest is closed. So idle ones cannot shut the operator out.
const MAX_STRANGERS: usize = 32;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub struct Answer {
    pub status: StatusCode,
    pub text: String,
    pub reading: Option<Reading>,
}

pub type Inbox = mpsc::Sender<(Message, oneshot::Sender<Answer>)>;

#[derive(Deserialize)]
struct Addressed {
    #[serde(rename = "podUID")]
    pod_uid: String,
}

/// Never returns.
pub async fn serve(listener: TcpListener, uid: Arc<str>, inbox: Inbox, connections: TaskTracker) {
    let mut strangers = VecDeque::<Visit>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        strangers.retain(|visit| !visit.is_settled.is_cancelled());
        if strangers.len() >= MAX_STRANGERS {
            strangers.pop_front().inspect(|oldest| oldest.is_unwelcome.cancel());
        }
        let visit = Visit::default();
        strangers.push_back(visit.clone());
        connections.spawn(visit.attend(stream, uid.clone(), inbox.clone()));
    }
}

/// One connection, for one request.
#[derive(Clone, Default)]
struct Visit {
    /// It has shown the UID, or has ended.
    is_settled: CancellationToken,
    is_unwelcome: CancellationToken,
}

impl Visit {
    async fn attend(self, stream: TcpStream, uid: Arc<str>, inbox: Inbox) {
        let service = service_fn(|request| async { response(self.answer(request, &uid, &inbox).await) });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(stream), service);
        self.is_unwelcome.run_until_cancelled(connection).await;
        self.is_settled.cancel();
    }

    /// A stranger learns nothing: no UID, no nonce, and not whether the command runs.
    async fn answer(&self, request: Request<Incoming>, uid: &str, inbox: &Inbox) -> Answer {
        let refuse = |status: StatusCode, text: &str| Answer { status, text: text.to_owned(), reading: None };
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
        let answer = async {
            let (reply, answer) = oneshot::channel();
            inbox.send((serde_json::from_slice(&body)?, reply)).await.context("zoocrat exec is exiting")?;
            answer.await.context("zoocrat exec is exiting")
        };
        answer.await.unwrap_or_else(|error| refuse(StatusCode::SERVICE_UNAVAILABLE, &error.to_string()))
    }
}

fn response(Answer { status, text, reading }: Answer) -> hyper::http::Result<Response<Full<Bytes>>> {
    let head = Response::builder().status(status);
    reading.iter().fold(head, |head, reading| head.header(READING_HEADER, reading.to_string())).body(text.into())
}
