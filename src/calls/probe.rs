//! Probes a pod as the kubelet does.
//!
//! A fault is `Unavailable` only if nothing came from the pod, not even a refusal of the connection.

use std::{net::SocketAddr, time::Duration};

use futures::FutureExt;
use hyper::{
    Method,
    header::{ACCEPT, HOST, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING, USER_AGENT},
};

use super::{
    connection::{address, connect, forget, refused, within},
    grpc, http,
    metered::{MAX_REPLY, Metered, Stream},
    tls,
};
use crate::{
    api::{Handler, HttpGet, Scheme},
    election::{Fault, Outcome, Pod},
};

/// How many bytes of a body are read. The kubelet has the same limit.
const MAX_BODY: usize = 10 << 10;

pub async fn probe(pod: &Pod, handler: &Handler, timeout: Duration) -> Result<Outcome, Fault> {
    within(timeout, ask(pod, handler, |_| Outcome::Done)).await
}

/// Runs a candidate check. A check works like a probe, except that a body which is an integer becomes the outcome.
pub async fn check(pod: &Pod, handler: &Handler, timeout: Duration) -> Result<Outcome, Fault> {
    within(timeout, ask(pod, handler, |body| number(body).map_or(Outcome::Done, Outcome::Number))).await
}

async fn ask(pod: &Pod, handler: &Handler, pass: fn(&[u8]) -> Outcome) -> Result<Outcome, Fault> {
    let to = address(pod, handler.port().ok_or_else(|| refused("there is no handler"))?)?;
    let mut stream = connect(to).await?;
    // A request that follows a handshake must not wait for the acknowledgement of the handshake's last message.
    if handler.grpc.is_some() || handler.http_get.as_ref().is_some_and(|get| get.scheme == Some(Scheme::Https)) {
        stream.set_nodelay(true).map_err(refused)?;
    }
    if let Some(health) = &handler.grpc {
        return grpc::check_health(Metered::new(stream, MAX_REPLY), to, health).boxed().await.map(|()| Outcome::Done);
    }
    let Some(get) = &handler.http_get else { return Ok(Outcome::Done) };
    let metered = Metered::new(&mut stream, MAX_REPLY);
    let result = match get.scheme {
        Some(Scheme::Https) => async { fetch(tls::handshake(metered, to).await?, to, get, pass).await }.boxed().await,
        Some(Scheme::Http) | None => fetch(metered, to, get, pass).await,
    };
    tokio::spawn(forget(stream));
    result
}

pub(super) fn number(body: &[u8]) -> Option<i128> {
    str::from_utf8(body).ok()?.trim_start_matches('\u{FEFF}').trim().parse().ok()
}

pub(super) async fn fetch(
    stream: impl Stream,
    to: SocketAddr,
    get: &HttpGet,
    pass: fn(&[u8]) -> Outcome,
) -> Result<Outcome, Fault> {
    let request = http::request(Method::GET, to, &get.path, &headers(get)?, &[])?;
    let mut reply = http::send(stream, to.port(), request).await?;
    if reply.headers.get_all(TRANSFER_ENCODING).iter().any(|it| !it.as_bytes().eq_ignore_ascii_case(b"chunked")) {
        return Err(refused("the reply has a Transfer-Encoding other than chunked"));
    }
    reply.read(MAX_BODY).await?;
    match reply.status {
        status if status.is_success() => Ok(pass(&reply.start)),
        status if status.is_redirection() => Ok(Outcome::Remark(reply.refusal(&get.path).message)),
        _ => Err(reply.refusal(&get.path)),
    }
}

/// Builds the probe's headers. A header's value may be a secret, so no error quotes a value.
fn headers(get: &HttpGet) -> Result<HeaderMap, Fault> {
    let mut headers = HeaderMap::new();
    for header in &get.http_headers {
        let parsed = HeaderName::try_from(&header.name).ok().zip(HeaderValue::try_from(header.value.trim()).ok());
        let (name, value) = parsed.ok_or_else(|| refused(format!("the header {:?} cannot be sent", header.name)))?;
        headers.append(name, value);
    }
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    for name in [ACCEPT, HOST, USER_AGENT] {
        if headers.get(&name).is_some_and(HeaderValue::is_empty) {
            headers.remove(name);
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_a_number_only_if_it_is_one_whole_integer() {
        for body in ["42", "42\n", " +0042\r\n", "\u{FEFF}42"] {
            assert_eq!(number(body.as_bytes()), Some(42), "{body:?}");
        }
        assert_eq!(number(b"18446744073709551615"), Some(u64::MAX.into()));
        assert_eq!(["", "ok", "4.2", "42 43", "0/2A"].map(|body| number(body.as_bytes())), [None; 5]);
    }
}
