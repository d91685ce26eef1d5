//! Posts a listener event.

use std::time::Duration;

use hyper::{
    Method,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
};
use tokio::{net::TcpStream, time::timeout};

use super::{
    connection::{address, connect, keep_alive, refused, within},
    http::{self, PodResponse},
};
use crate::{
    api::{
        Event, Reading,
        grant::{KILLED_HEADER, READING_HEADER},
    },
    election::{Call, Fault, FaultKind, Outcome},
};

/// A body that is longer than this counts as ended.
const MAX_BODY: usize = 1 << 20;
/// An error's body is quoted if it comes this soon after the head.
const EXCERPT_WAIT: Duration = Duration::from_millis(20);
/// How long the body is still read after the head has given the answer, so that the listener's writes do not fail.
const DRAIN: Duration = Duration::from_secs(1);

/// Posts the event. Only a reply from the pod counts as a refusal. After any other failure, the event counts as not
/// received.
pub async fn deliver(call: &Call) -> Result<Outcome, Fault> {
    let mut reply = post(call).await.map_err(|fault| Fault { kind: FaultKind::Unavailable, ..fault })?;
    let result = if reply.status.is_success() {
        let outcome =
            if call.needs_reading { reading(&reply.headers).map(Outcome::Reading) } else { Ok(Outcome::Done) };
        let was_killed = call.notice.event == Event::NotLeader && reply.headers.contains_key(KILLED_HEADER);
        outcome.map(|outcome| if was_killed { Outcome::Killed } else { outcome })
    } else {
        let _ = timeout(EXCERPT_WAIT, reply.read(1)).await;
        Err(reply.refusal(&call.path))
    };
    if !reply.has_ended() {
        tokio::spawn(async move { timeout(DRAIN, reply.read(MAX_BODY)).await });
    }
    result
}

fn reading(headers: &HeaderMap) -> Result<Reading, Fault> {
    let value = headers.get(READING_HEADER).ok_or_else(|| {
        refused("the reply has no header Zoocrat-Reading; use zoocrat exec, or remove listener.grantSeconds")
    })?;
    let reading = value.to_str().unwrap_or_default().parse();
    reading.map_err(|error| refused(format!("the header Zoocrat-Reading cannot be read: {error}")))
}

async fn post(call: &Call) -> Result<PodResponse<TcpStream>, Fault> {
    let to = address(&call.pod, &call.port)?;
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let body = serde_json::to_vec(&call.notice).map_err(refused)?;
    let request = http::request(Method::POST, to, &call.path, &headers, &body)?;
    if call.notice.event != Event::TakeLeadership && call.notice.stop.is_none() {
        return within(call.timeout, async { http::send(connect(to).await?, to.port(), request).await }).await;
    }
    let stream = within(call.timeout, connect(to)).await?;
    keep_alive(&stream)?;
    if let Some(times) = call.notice.stop {
        let limit = call.timeout + Duration::from_millis(times.limit_milliseconds);
        return within(limit, http::send(stream, to.port(), request)).await;
    }
    // A server may send its head at once and go on working, so the turn lasts to the end of the body.
    let mut reply = http::send(stream, to.port(), request).await?;
    reply.read(MAX_BODY).await?;
    Ok(reply)
}
