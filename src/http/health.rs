//! The health and metrics endpoints of the operator and of the agent.

use std::{fmt, future::ready, sync::Arc};

use anyhow::Context;
use hyper::{
    Method, StatusCode,
    header::{ALLOW, CONTENT_TYPE, HeaderName, HeaderValue},
};
use tracing::info;

use super::{
    listen::Listen,
    server::{self, ConnectionLimits, ServerRequest, ServerResponse},
};

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const LIMITS: ConnectionLimits = ConnectionLimits { keep_alive: true, max_head: 408 << 10 };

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
    tokio::spawn(async move {
        loop {
            let (stream, program) = (server::accept(&listener).await, program.clone());
            tokio::spawn(server::serve(stream, LIMITS, move |request| ready(respond(&request, &*program))));
        }
    });
    Ok(())
}

fn respond(request: &ServerRequest, program: &dyn Monitored) -> ServerResponse {
    let page = match request.uri().path() {
        "/healthz" => healthz,
        "/readyz" => readyz,
        "/metrics" => metrics,
        "/report" => report,
        _ => return response(StatusCode::NOT_FOUND, None, String::new()),
    };
    match *request.method() {
        // Hyper leaves the body out of a response to HEAD.
        Method::GET | Method::HEAD => page(program),
        _ => response(StatusCode::METHOD_NOT_ALLOWED, Some((ALLOW, "GET,HEAD")), String::new()),
    }
}

/// Liveness depends on no server. A restart cures no outage, and would end the operator's session, which holds the seats.
fn healthz(_: &dyn Monitored) -> ServerResponse {
    response(StatusCode::OK, Some((CONTENT_TYPE, PLAIN_TEXT)), "ok\n".to_owned())
}

fn readyz(program: &dyn Monitored) -> ServerResponse {
    let (is_ready, problems) = program.readiness();
    let lines: String = problems.iter().flat_map(|problem| [problem, "\n"]).collect();
    let (status, text) =
        if is_ready { (StatusCode::OK, format!("ok\n{lines}")) } else { (StatusCode::SERVICE_UNAVAILABLE, lines) };
    response(status, Some((CONTENT_TYPE, PLAIN_TEXT)), text)
}

fn metrics(program: &dyn Monitored) -> ServerResponse {
    match program.metrics() {
        Ok(page) => response(StatusCode::OK, Some((CONTENT_TYPE, OPEN_METRICS)), page),
        Err(fmt::Error) => response(StatusCode::INTERNAL_SERVER_ERROR, None, String::new()),
    }
}

fn report(program: &dyn Monitored) -> ServerResponse {
    match program.report() {
        Some(page) => response(StatusCode::OK, Some((CONTENT_TYPE, "application/json")), page),
        None => response(StatusCode::NOT_FOUND, None, String::new()),
    }
}

fn response(status: StatusCode, header: Option<(HeaderName, &'static str)>, body: String) -> ServerResponse {
    let mut response = ServerResponse::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::{TcpListener, TcpStream},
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

    #[tokio::test]
    async fn each_page_takes_get_and_head_and_nothing_else_is_served() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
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
            let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            client.write_all(format!("{line} HTTP/1.1\r\nConnection: close\r\n\r\n").as_bytes()).await.unwrap();
            server::serve(server::accept(&listener).await, LIMITS, |request| ready(respond(&request, &Unready))).await;
            let mut text = String::new();
            client.read_to_string(&mut text).await.unwrap();
            let (head, rest) = text.split_once("\r\n\r\n").unwrap();
            assert!(head.starts_with(&format!("HTTP/1.1 {status} ")) && head.contains(header), "{line}: {head}");
            assert_eq!(rest, body, "{line}");
        }
    }
}
