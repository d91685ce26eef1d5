//! Probes a pod as the kubelet does.
//!
//! A fault is `Unavailable` only if nothing came from the pod, not even a refusal of the connection.

use std::{net::SocketAddr, time::Duration};

use futures::FutureExt;
use hyper::{
    Method,
    header::{ACCEPT, HOST, HeaderMap, HeaderName, HeaderValue, USER_AGENT},
};
use tokio::net::TcpStream;

use super::{
    connection::{address, connect, refused, within},
    grpc,
    http::{self, Reply},
    tls,
};
use crate::{
    api::{Handler, HttpGet, Scheme},
    election::{Fault, Outcome, Pod},
};

/// The kubelet reads as much.
const MAX_BODY: usize = 10 << 10;

pub async fn probe(pod: &Pod, handler: &Handler, timeout: Duration) -> Result<Outcome, Fault> {
    let ask = async {
        let to = address(pod, handler.port().ok_or_else(|| refused("there is no handler"))?)?;
        let stream = connect(to).await?;
        match (&handler.http_get, &handler.grpc) {
            (Some(get), _) => Ok(judge(&fetch(stream, to, get).await?, get)),
            (_, Some(health)) => grpc::check_health(stream, to, health).boxed().await.map(|()| Outcome::Done),
            (None, None) => Ok(Outcome::Done),
        }
    };
    within(timeout, ask).await
}

async fn fetch(stream: TcpStream, to: SocketAddr, get: &HttpGet) -> Result<Reply, Fault> {
    let request = http::request(Method::GET, to, &get.path, headers(get)?, Vec::new())?;
    let mut reply = match get.scheme {
        Some(Scheme::Https) => {
            http::send(tls::handshake(stream, to).boxed().await?, to.port(), request).boxed().await?
        }
        Some(Scheme::Http) | None => http::send(stream, to.port(), request).await?,
    };
    reply.read(MAX_BODY).await?;
    Ok(reply)
}

fn judge(reply: &Reply, get: &HttpGet) -> Outcome {
    match reply.status {
        status if status.is_success() => Outcome::Done,
        status if status.is_redirection() => Outcome::Remark(reply.refusal(&get.path).message),
        _ => Outcome::Failed(reply.refusal(&get.path)),
    }
}

/// A value may be a secret, so no error quotes one.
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
