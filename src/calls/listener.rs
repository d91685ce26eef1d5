//! Posts a listener event.

use std::{sync::Arc, time::Duration};

use hyper::{
    Method,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
};
use tokio::{net::TcpStream, time::timeout};

use super::{
    connection::{address, connect, keep_alive, refused, within},
    http::{self, PodResponse},
    metered::{MAX_REPLY, Metered},
};
use crate::{
    api::{
        Event, Reading, Signer,
        grant::{KILLED_HEADER, READING_HEADER},
        signature,
    },
    election::{Call, Fault, FaultKind, Outcome},
};

/// A body that is longer than this counts as ended.
const MAX_BODY: usize = 1 << 20;
/// The limit on the whole reply to `takeLeadership`, with its heads and its framing.
const MAX_TURN_REPLY: usize = 2 * MAX_BODY;
/// An error's body is quoted if it comes this soon after the head.
const EXCERPT_WAIT: Duration = Duration::from_millis(20);
/// How long the body is still read after the head has given the answer, so that the listener's writes do not fail.
const DRAIN: Duration = Duration::from_secs(1);

/// Posts the event. Only a reply from the pod counts as a refusal. After any other failure, the event counts as not
/// received.
pub async fn deliver(call: &Call, signer: Arc<Signer>) -> Result<Outcome, Fault> {
    let mut reply = post(call, &signer).await.map_err(|fault| Fault { kind: FaultKind::Unavailable, ..fault })?;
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

async fn post(call: &Call, signer: &Signer) -> Result<PodResponse<Metered<TcpStream>>, Fault> {
    let to = address(&call.pod, &call.port)?;
    let body = serde_json::to_vec(&call.notice).map_err(refused)?;
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    headers.insert(signature::HEADER, signer.sign(&body).try_into().map_err(refused)?);
    let request = http::request(Method::POST, to, &call.path, &headers, &body)?;
    if call.notice.event != Event::TakeLeadership && call.notice.stop.is_none() {
        return within(call.timeout, async {
            http::send(Metered::new(connect(to).await?, MAX_REPLY), to.port(), request).await
        })
        .await;
    }
    let stream = within(call.timeout, connect(to)).await?;
    keep_alive(&stream)?;
    if let Some(times) = call.notice.stop {
        let limit = call.timeout + Duration::from_millis(times.limit_milliseconds);
        return within(limit, http::send(Metered::new(stream, MAX_REPLY), to.port(), request)).await;
    }
    // A server may send its head at once and go on working, so the turn lasts to the end of the body.
    let mut reply = http::send(Metered::new(stream, MAX_TURN_REPLY), to.port(), request).await?;
    reply.read(MAX_BODY).await?;
    Ok(reply)
}
