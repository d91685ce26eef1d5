//! One call of `grpc.health.v1.Health/Check`, over HTTP/2 without TLS.

use std::net::SocketAddr;

use http_body_util::{BodyExt, Full, Limited};
use hyper::{HeaderMap, Request, body::Bytes, client::conn::http2, header};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::task::JoinSet;
use tower::BoxError;

use super::{
    connection::refused,
    http::{USER_AGENT, root_cause},
    metered::Stream,
};
use crate::{
    api::Grpc,
    election::{Fault, FaultCause},
};

const MAX_REPLY: usize = 10 << 10;
/// The length of a message's prefix: one byte says whether the message is compressed, and four give its length.
const PREFIX: usize = 5;

#[derive(Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

pub async fn check_health(stream: impl Stream + Send + 'static, to: SocketAddr, grpc: &Grpc) -> Result<(), Fault> {
    let not_grpc = |why: BoxError| {
        refused(format!("no gRPC reply from port {}: {}", to.port(), root_cause(&*why))).caused_by(FaultCause::NotGrpc)
    };
    let request = HealthCheckRequest { service: grpc.service.clone().unwrap_or_default() };
    let (metadata, body) = call(stream, to, &request.encode_to_vec()).await.map_err(not_grpc)?;
    let code = metadata.get("grpc-status").and_then(|code| code.to_str().ok()?.parse::<u8>().ok());
    match code.ok_or_else(|| not_grpc("it has no status".into()))? {
        0 => {}
        5 => return Err(refused(format!("gRPC health does not know the service {:?}", request.service))),
        12 => return Err(refused("gRPC health is not implemented")),
        code => return Err(refused(format!("gRPC health fails with code {code}"))),
    }
    let response = HealthCheckResponse::decode(body.get(PREFIX..).unwrap_or_default());
    match response.map_err(|error| not_grpc(error.into()))?.status {
        1 => Ok(()),
        2 => Err(refused("gRPC health says NOT_SERVING")),
        _ => Err(refused("gRPC health says UNKNOWN")),
    }
}

/// Returns the headers merged with the trailers, and the body. An error's status may be in the headers or in the
/// trailers.
async fn call(
    stream: impl Stream + Send + 'static,
    to: SocketAddr,
    message: &[u8],
) -> Result<(HeaderMap, Bytes), BoxError> {
    let framed = [&[0][..], &u32::try_from(message.len())?.to_be_bytes(), message].concat();
    let request = Request::post(format!("http://{to}/grpc.health.v1.Health/Check"))
        .header(header::CONTENT_TYPE, "application/grpc")
        .header(header::TE, "trailers")
        .header(header::USER_AGENT, USER_AGENT)
        .body(Full::new(Bytes::from(framed)))?;
    let (mut sender, driver) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    let mut connection = JoinSet::new();
    connection.spawn(driver);
    let (mut head, body) = sender.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_REPLY).collect().await?;
    head.headers.extend(body.trailers().cloned().unwrap_or_default());
    Ok((head.headers, body.to_bytes()))
}
