//! The health and metrics endpoints of the operator and of the agent.

use std::{fmt, sync::Arc};

use anyhow::Context;
use hyper::{
    Method, StatusCode,
    body::Bytes,
    header::{ALLOW, CONTENT_TYPE, HeaderName, HeaderValue},
};
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;
use tracing::info;

use super::{
    listen::Listen,
    pages::Pages,
    server::{self, ServerRequest, ServerResponse},
};

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What a program reports about itself.
pub trait Monitored: Send + Sync + 'static {
    /// Returns whether the program can do its work, and a line for each problem that the program has.
    fn readiness(&self) -> (bool, Vec<String>);
    /// Returns the program's metrics in the OpenMetrics text format.
    fn metrics(&self) -> Result<String, fmt::Error>;
    /// Returns the page `/report`, as JSON, if the program has one.
    fn report(&self) -> Option<String> {
        None
    }
}

/// Serves `/healthz`, `/readyz`, `/metrics` and `/report` in the background.
pub async fn serve(listen: &Listen, program: Arc<impl Monitored>) -> anyhow::Result<()> {
    let listener = listen.bind().await.context("cannot listen on the address that --listen gives")?;
    info!(address = %listener.local_addr()?, "listening");
    tokio::spawn(serve_on(listener, program));
    Ok(())
}

async fn serve_on(listener: TcpListener, program: Arc<impl Monitored>) {
    let pages = Arc::<Pages>::default();
    server::serve(listener, TaskTracker::new(), move |request, _| respond(request, program.clone(), pages.clone()))
        .await
}

async fn respond(request: ServerRequest, program: Arc<impl Monitored>, pages: Arc<Pages>) -> ServerResponse {
    // Hyper leaves the body out of a response to HEAD.
    let may_read = matches!(*request.method(), Method::GET | Method::HEAD);
    match request.uri().path() {
        "/healthz" | "/readyz" | "/metrics" | "/report" if !may_read => {
            response(StatusCode::METHOD_NOT_ALLOWED, Some((ALLOW, "GET,HEAD")), "")
        }
        "/healthz" => healthz(),
        "/readyz" => readyz(&*program),
        "/metrics" => match pages.get(|| program.metrics()).await {
            Ok(page) => response(StatusCode::OK, Some((CONTENT_TYPE, OPEN_METRICS)), page),
            Err(fmt::Error) => response(StatusCode::INTERNAL_SERVER_ERROR, None, ""),
        },
        "/report" if let Some(page) = program.report() => {
            response(StatusCode::OK, Some((CONTENT_TYPE, "application/json")), page)
        }
        _ => response(StatusCode::NOT_FOUND, None, ""),
    }
}

/// Liveness depends on no server. A restart cures no outage, and would end the operator's session, which holds the seats.
fn healthz() -> ServerResponse {
    response(StatusCode::OK, Some((CONTENT_TYPE, PLAIN_TEXT)), "ok\n")
}

fn readyz(program: &dyn Monitored) -> ServerResponse {
    let (is_ready, problems) = program.readiness();
    let lines: String = problems.iter().flat_map(|problem| [problem, "\n"]).collect();
    let (status, text) =
        if is_ready { (StatusCode::OK, format!("ok\n{lines}")) } else { (StatusCode::SERVICE_UNAVAILABLE, lines) };
    response(status, Some((CONTENT_TYPE, PLAIN_TEXT)), text)
}

fn response(status: StatusCode, header: Option<(HeaderName, &'static str)>, body: impl Into<Bytes>) -> ServerResponse {
    let mut response = ServerResponse::new(body.into().into());
    *response.status_mut() = status;
    response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::{TcpSocket, TcpStream},
    };

    use super::*;

    struct Unready;

    impl Monitored for Unready {
        fn readiness(&self) -> (bool, Vec<String>) {
            (false, vec!["starting".to_owned()])
        }

        fn metrics(&self) -> Result<String, fmt::Error> {
            Ok("# EOF\n".to_owned())
        }
    }

    async fn start() -> std::net::SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve_on(listener, Arc::new(Unready)));
        address
    }

    #[tokio::test]
    #[cfg(target_os = "linux")]
    async fn a_flood_closes_only_its_own_connections() {
        let address = start().await;
        let mut slow = TcpStream::connect(address).await.unwrap();
        slow.write_all(b"GET /healthz HTTP/1.1\r\n").await.unwrap();
        let mut flood = Vec::new();
        for _ in 0..200 {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind("127.0.0.2:0".parse().unwrap()).unwrap();
            flood.push(socket.connect(address).await.unwrap());
        }
        assert_eq!(flood[130].read(&mut [0]).await.unwrap(), 0);
        slow.write_all(b"\r\n").await.unwrap();
        let mut text = String::new();
        slow.read_to_string(&mut text).await.unwrap();
        assert!(text.starts_with("HTTP/1.1 200 "), "{text}");
    }

    #[tokio::test]
    async fn each_page_takes_get_and_head_and_nothing_else_is_served() {
        let address = start().await;
        let cases = [
            ("GET /healthz?verbose", "200", "content-type: text/plain; charset=utf-8", "ok\n"),
            ("HEAD /healthz", "200", "content-length: 3", ""),
            ("GET /readyz", "503", "content-type: text/plain; charset=utf-8", "starting\n"),
            ("GET /metrics", "200", OPEN_METRICS, "# EOF\n"),
            ("POST /metrics", "405", "allow: GET,HEAD", ""),
            ("GET /", "404", "content-length: 0", ""),
            ("POST /healthz/", "404", "content-length: 0", ""),
        ];
        for (line, status, header, body) in cases {
            let mut client = TcpStream::connect(address).await.unwrap();
            client.write_all(format!("{line} HTTP/1.1\r\nConnection: close\r\n\r\n").as_bytes()).await.unwrap();
            let mut text = String::new();
            client.read_to_string(&mut text).await.unwrap();
            let (head, rest) = text.split_once("\r\n\r\n").unwrap();
            assert!(head.starts_with(&format!("HTTP/1.1 {status} ")) && head.contains(header), "{line}: {head}");
            assert_eq!(rest, body, "{line}");
        }
    }
}
