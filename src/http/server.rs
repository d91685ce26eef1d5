//! Accepts connections and speaks HTTP/1.1 on them.

use std::{convert::Infallible, time::Duration};

use futures::FutureExt;
use http_body_util::Full;
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    time::sleep,
};

const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub type ServerRequest = hyper::Request<Incoming>;
pub type ServerResponse = hyper::Response<Full<Bytes>>;

/// What a client may do on one connection.
#[derive(Clone, Copy)]
pub struct ConnectionLimits {
    /// Whether the client may send more than one request.
    pub keep_alive: bool,
    /// The most bytes that a request's head may have.
    pub max_head: usize,
}

/// Waits for the next connection. An error, such as a lack of file descriptors, only delays it.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => sleep(ACCEPT_RETRY).await,
        }
    }
}

/// Responds to requests until the connection ends. A connection that breaks concerns only its client, and is not reported.
pub async fn serve<F>(stream: TcpStream, limits: ConnectionLimits, respond: impl Fn(ServerRequest) -> F)
where
    F: Future<Output = ServerResponse>,
{
    let service = service_fn(move |request| respond(request).map(Ok::<_, Infallible>));
    let _ = http1::Builder::new()
        .keep_alive(limits.keep_alive)
        .max_buf_size(limits.max_head)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
