//! One HTTP/1.1 request on a connection of its own. Dropping the future, or the response, hangs up.
//!
//! Hyper reads the response. A connection of hyper's holds 25 kB, and thousands of calls may be waiting for slow pods.
//! So this module writes the request itself, and makes hyper's connection only when the response begins to arrive.
//! The caller's task drives that connection, so a call needs no task of its own and may borrow its stream.

use std::{error::Error, future::poll_fn, io, iter::successors, net::SocketAddr, pin::pin};

use http_body_util::{BodyExt, Empty};
use hyper::{
    Method, StatusCode,
    body::{Body, Bytes, Incoming},
    client::conn::http1,
    header::{self, HeaderMap, HeaderValue},
    http::uri::PathAndQuery,
};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{connection::refused, lenient::Lenient, metered::Stream};
use crate::{
    election::{Fault, FaultCause},
    util::text::printable,
};

pub const USER_AGENT: &str = concat!("zoocrat/", env!("CARGO_PKG_VERSION"));
const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
/// How many characters of an error's body are kept for people to read.
const EXCERPT: usize = 120;
/// How many bytes of any body are kept. The rest of the body is discarded as it arrives.
const KEPT: usize = 1024;
/// How many bytes a call that waits for its response has room for. Most responses to probes and events fit.
const FIRST_READ: usize = 512;

pub struct PodResponse<S: Stream> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The start of the body, as far as the body has been read.
    pub start: Vec<u8>,
    /// The unread part of the body, or `None` once the body has ended.
    rest: Option<Incoming>,
    connection: PodConnection<S>,
    port: u16,
}

/// Builds a request. Each of `headers` replaces the default header of the same name.
pub fn request(method: Method, to: SocketAddr, path: &str, headers: &HeaderMap, body: &[u8]) -> Result<Vec<u8>, Fault> {
    let path = PathAndQuery::try_from(path).map_err(|error| refused(format!("the path cannot be sent: {error}")))?;
    let defaults = [
        (header::HOST, Some(HeaderValue::try_from(to.to_string()).map_err(refused)?)),
        (header::USER_AGENT, Some(HeaderValue::from_static(USER_AGENT))),
        (header::CONNECTION, Some(HeaderValue::from_static("close"))),
        (header::CONTENT_LENGTH, (!body.is_empty()).then(|| body.len().into())),
    ];
    let defaults = defaults.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    // A framing header would announce a body that is not sent. The kubelet leaves such headers out too.
    let given = headers.iter().filter(|(name, _)| ![header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(name));

    let mut request = format!("{method} {path} HTTP/1.1\r\n").into_bytes();
    for (name, value) in defaults.filter(|(name, _)| !headers.contains_key(*name)).chain(given) {
        // Header names are capitalized as Go writes them, for the listeners that mind.
        for letter in name.as_str().bytes() {
            let begins_word = matches!(request.last(), Some(b'\n' | b'-'));
            request.push(if begins_word { letter.to_ascii_uppercase() } else { letter });
        }
        request.extend([b": ", value.as_bytes(), b"\r\n"].into_iter().flatten());
    }
    Ok([&request, &b"\r\n"[..], body].concat())
}

/// Sends the request, and returns once the head of the response has arrived.
pub async fn send<S: Stream>(stream: S, port: u16, request: Vec<u8>) -> Result<PodResponse<S>, Fault> {
    let mut stream = BufReader::with_capacity(FIRST_READ, stream);
    stream.write_all(&request).await.map_err(|error| broken(port, &error))?;
    stream.flush().await.map_err(|error| broken(port, &error))?;
    drop(request);
    stream.fill_buf().await.map_err(|error| broken(port, &error))?;
    let (connection, response) = Box::pin(async {
        let (mut sender, connection) = http1::Builder::new()
            .allow_obsolete_multiline_headers_in_responses(true)
            .max_buf_size(MAX_HEAD)
            .max_headers(MAX_HEADERS)
            .handshake(TokioIo::new(Lenient::new(stream)))
            .await?;
        let mut connection = PodConnection(Some(Box::new(connection)));
        // Hyper reads a response only after a request of its own, which `Lenient` discards.
        let response = sender.send_request(hyper::Request::default());
        // The first poll only writes. Without a second poll at once, hyper's buffers would wait in the run queue.
        connection.drive(async {}).await;
        let response = connection.drive(response).await?;
        Ok((connection, response))
    })
    .await
    .map_err(|error: hyper::Error| broken(port, &error))?;
    let (head, body) = response.into_parts();
    let rest = (!body.is_end_stream()).then_some(body);
    Ok(PodResponse { status: head.status, headers: head.headers, start: Vec::new(), rest, connection, port })
}

impl<S: Stream> PodResponse<S> {
    pub fn has_ended(&self) -> bool {
        self.rest.is_none()
    }

    /// Reads to the end of the body, or until `most` bytes have arrived. It is safe to cancel this future.
    pub async fn read(&mut self, most: usize) -> Result<(), Fault> {
        let mut count = 0;
        while count < most
            && let Some(rest) = &mut self.rest
        {
            let frame = self.connection.drive(rest.frame()).await;
            let frame = frame.transpose().map_err(|error| broken(self.port, &error))?;
            self.rest.take_if(|rest| frame.is_none() || rest.is_end_stream());
            let data = frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default();
            self.start.extend_from_slice(&data[..data.len().min(KEPT - self.start.len())]);
            count += data.len();
        }
        Ok(())
    }

    /// Describes a status that is not 2xx. The query is left out, because it may hold a secret.
    pub fn refusal(&self, path: &str) -> Fault {
        let words = String::from_utf8_lossy(&self.start).split_whitespace().collect::<Vec<_>>().join(" ");
        let message = format!("{} from {}", self.status.as_u16(), path.split('?').next().unwrap_or(path));
        let body = (!words.is_empty()).then(|| printable(&words, EXCERPT));
        Fault { body, cause: FaultCause::Status(self.status.as_u16()), ..refused(message) }
    }
}

/// Hyper's connection, until it has finished. It is boxed, so that a future that has not yet connected stays small.
struct PodConnection<S: Stream>(Option<Box<HyperConnection<S>>>);
type HyperConnection<S> = http1::Connection<TokioIo<Lenient<BufReader<S>>>, Empty<Bytes>>;

impl<S: Stream> PodConnection<S> {
    /// Reads until `work` is done. Hyper reports an error of the connection through `work`.
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.0.take_if(|driver| driver.poll_without_shutdown(context).is_ready());
            work.as_mut().poll(context)
        })
        .await
    }
}

/// Hyper's own text for an error of I/O says only what hyper was doing.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}

fn broken(port: u16, error: &(dyn Error + 'static)) -> Fault {
    let (cause, from_hyper) = (root_cause(error), error.downcast_ref::<hyper::Error>());
    let is_cut_short = cause.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::UnexpectedEof);
    let why = if from_hyper.is_some_and(hyper::Error::is_incomplete_message) || is_cut_short {
        "the connection closed before the reply was complete".to_owned()
    } else if from_hyper.is_some_and(hyper::Error::is_parse_too_large) {
        "its head is too large".to_owned()
    } else {
        cause.to_string()
    };
    refused(format!("no HTTP reply from port {port}: {why}")).caused_by(FaultCause::NotHttp)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, duplex};

    use super::*;

    fn get(path: &str, headers: &HeaderMap) -> Result<Vec<u8>, Fault> {
        request(Method::GET, "[::1]:80".parse().unwrap(), path, headers, &[])
    }

    async fn read_head(server: &mut impl Stream) -> io::Result<String> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(server.read_u8().await?.into());
        }
        Ok(head)
    }

    /// The server sends `text` in pieces of `piece` bytes, and hangs up only if it `closes`.
    async fn hear(text: &str, piece: usize, closes: bool) -> Result<(u16, String), String> {
        let ((client, mut server), text) = (duplex(piece), text.to_owned());
        tokio::spawn(async move {
            read_head(&mut server).await?;
            server.write_all(text.as_bytes()).await?;
            if closes { Ok::<(), io::Error>(()) } else { std::future::pending().await }
        });
        let mut reply = send(client, 80, get("/", &HeaderMap::new()).unwrap()).await.map_err(|fault| fault.message)?;
        reply.read(1 << 20).await.map_err(|fault| fault.message)?;
        Ok((reply.status.as_u16(), String::from_utf8(reply.start).unwrap()))
    }

    #[tokio::test]
    async fn a_reply_ends_where_its_framing_says_however_it_arrives() {
        let long = "x".repeat(5000);
        let cases = [
            ("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n42", false, 200, "42"),
            ("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", false, 200, ""),
            ("HTTP/1.1 204 No Content\r\n\r\n", false, 204, ""),
            (
                "HTTP/1.1 503 \r\nTransfer-Encoding: chunked\r\n\r\n1\r\n4\r\n1;a=b\r\n2\r\n0\r\nA: b\r\n\r\n",
                false,
                503,
                "42",
            ),
            ("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 200 OK\r\n\r\n42", true, 200, "42"),
            ("HTTP/1.0 200\n\n42", true, 200, "42"),
            ("HTTP/1.1 302 Found\r\nLocation: /\r\nContent-Length: 0\r\n\r\n", false, 302, ""),
            (
                &format!("HTTP/1.1 200 OK\r\nCookie: {long}\r\nContent-Length: 5000\r\n\r\n{long}"),
                false,
                200,
                &long[..KEPT],
            ),
        ];
        for (text, closes, status, body) in cases {
            for piece in [1, 7, 1 << 16] {
                assert_eq!(hear(text, piece, closes).await, Ok((status, body.to_owned())), "{text:?} by {piece}");
            }
        }
    }

    #[tokio::test]
    async fn a_reply_that_is_cut_short_endless_or_not_http_fails() {
        let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
        let cases = [
            (String::new(), true, "closed before"),
            ("HTTP/1.1 200 OK\r\n".to_owned(), true, "closed before"),
            ("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n42".to_owned(), true, "closed before"),
            (format!("{chunked}2\r\n42\r\n"), true, "closed before"),
            ("-ERR unknown command\r\n".to_owned(), false, "invalid HTTP version"),
            (format!("HTTP/1.1 200 OK\r\nA: {}\r\n\r\n", "x".repeat(MAX_HEAD)), false, "too large"),
            (format!("{chunked}0\r\n{}", "A: b\r\n".repeat(MAX_HEAD)), false, "trailers"),
        ];
        for (text, closes, words) in cases {
            let error = hear(&text, 4096, closes).await.unwrap_err();
            assert!(error.starts_with("no HTTP reply from port 80: ") && error.contains(words), "{error}");
        }
    }

    #[tokio::test]
    async fn a_reply_that_arrives_before_the_request_is_sent_counts() {
        let (client, mut server) = duplex(4096);
        server.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
        let response = send(client, 80, get("/", &HeaderMap::new()).unwrap()).await.unwrap();
        assert_eq!(response.status, 204);
    }

    #[tokio::test]
    async fn the_server_receives_the_request_with_its_body_and_nothing_else() {
        let ((client, mut server), mut received) = (duplex(4096), String::new());
        server.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
        let post = request(Method::POST, "[::1]:80".parse().unwrap(), "/a", &HeaderMap::new(), b"{}").unwrap();
        drop(send(client, 80, post).await.unwrap());
        server.read_to_string(&mut received).await.unwrap();
        let head = format!("POST /a HTTP/1.1\r\nHost: [::1]:80\r\nUser-Agent: {USER_AGENT}\r\nConnection: close\r\n");
        assert_eq!(received, head + "Content-Length: 2\r\n\r\n{}");
    }

    #[tokio::test]
    async fn given_headers_replace_the_usual_ones_and_a_path_cannot_add_any() {
        let ((client, mut server), mut headers) = (duplex(4096), HeaderMap::new());
        for (name, value) in [("user-agent", "me"), ("x-a-b", "1"), ("x-a-b", "2"), ("content-length", "9")] {
            headers.append(name, HeaderValue::from_static(value));
        }
        tokio::spawn(send(client, 80, get("/a?b", &headers).unwrap()));
        assert_eq!(
            read_head(&mut server).await.unwrap(),
            "GET /a?b HTTP/1.1\r\nHost: [::1]:80\r\nConnection: close\r\nUser-Agent: me\r\nX-A-B: 1\r\nX-A-B: 2\r\n\r\n"
        );
        assert!(get("/ HTTP/1.1\r\nA: b", &headers).is_err());
    }
}
