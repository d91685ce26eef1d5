//! One HTTP/1.1 request on a connection of its own. Dropping the future, or the reply, hangs up.
//!
//! Thousands may be open at once. Hyper's client would take a task and some 25 kB for each, so this uses only a parser.

use std::{fmt::Display, io, net::SocketAddr};

use hyper::{
    Method, StatusCode,
    header::{self, HeaderMap, HeaderValue},
    http::uri::PathAndQuery,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use ureq_proto::{
    BodyMode,
    client::{
        Call, RecvResponseResult, SendRequestResult,
        state::{RecvBody, RecvResponse},
    },
};

use super::connection::refused;
use crate::{api::answer, election::Fault, util::text::printable};

pub const USER_AGENT: &str = concat!("zoocrat/", env!("CARGO_PKG_VERSION"));
/// Also the room for a body's trailers.
const MAX_HEAD: usize = 64 << 10;
/// The most that the parser accepts around a chunk's data.
const PER_CHUNK: usize = 24;
/// So many characters of an error's body are kept for people to read.
const EXCERPT: usize = 120;
/// So many bytes of any body are kept. The rest is discarded as it comes.
const KEPT: usize = 1024;
/// Most replies fit, and each call that waits holds this much.
const READ_AT_ONCE: usize = 512;

pub struct Reply<S> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The start of the body, as far as it has been read.
    pub start: Vec<u8>,
    /// `None` once it has ended.
    body: Option<Box<Call<RecvBody>>>,
    input: Input<S>,
}

struct Input<S> {
    stream: S,
    port: u16,
    unparsed: Vec<u8>,
}

/// `headers` come in place of the usual ones of the same name.
pub fn request(method: Method, to: SocketAddr, path: &str, headers: &HeaderMap, body: &[u8]) -> Result<Vec<u8>, Fault> {
    let path = PathAndQuery::try_from(path).map_err(|error| refused(format!("the path cannot be sent: {error}")))?;
    let usual = [
        (header::HOST, HeaderValue::try_from(to.to_string()).ok()),
        (header::USER_AGENT, Some(HeaderValue::from_static(USER_AGENT))),
        (header::CONNECTION, Some(HeaderValue::from_static("close"))),
        (header::CONTENT_LENGTH, (!body.is_empty()).then(|| body.len().into())),
    ];
    let usual = usual.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    // They would announce a body that is not sent. The kubelet leaves them out too.
    let given = headers.iter().filter(|(name, _)| ![header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(name));

    let mut request = Vec::with_capacity(256 + body.len());
    request.extend(format!("{method} {path} HTTP/1.1\r\n").as_bytes());
    for (name, value) in usual.filter(|(name, _)| !headers.contains_key(*name)).chain(given) {
        // Capitals as Go writes them, for the listeners that mind.
        for letter in name.as_str().bytes() {
            let begins_word = matches!(request.last(), Some(b'\n' | b'-'));
            request.push(if begins_word { letter.to_ascii_uppercase() } else { letter });
        }
        [b": ", value.as_bytes(), b"\r\n"].iter().for_each(|part| request.extend_from_slice(part));
    }
    [b"\r\n", body].iter().for_each(|part| request.extend_from_slice(part));
    Ok(request)
}

/// Returns once the reply's head has come.
pub async fn send<S: AsyncRead + AsyncWrite + Unpin>(
    mut stream: S,
    port: u16,
    request: Vec<u8>,
) -> Result<Reply<S>, Fault> {
    stream.write_all(&request).await.map_err(|error| broken(port, error))?;
    stream.flush().await.map_err(|error| broken(port, error))?;
    drop(request);
    let mut input = Input { stream, port, unparsed: Vec::new() };
    // The parser is large, and most of a call is this wait. So it gets its memory only once there is something to parse.
    input.need_more().await?;
    Box::pin(Reply::read_head(input)).await
}

impl<S: AsyncRead + Unpin> Reply<S> {
    async fn read_head(mut input: Input<S>) -> Result<Self, Fault> {
        let port = input.port;
        let mut parser = parser().ok_or_else(|| broken(port, "the parser cannot be set up"))?;
        let head = loop {
            let (used, head) = parser.try_response(&input.unparsed, false).map_err(|error| broken(port, error))?;
            input.unparsed.drain(..used);
            match head {
                Some(head) => break head.into_parts().0,
                None if used == 0 => input.need_more().await?,
                // That was an interim reply, such as 100 Continue.
                None => {}
            }
        };
        let body = match parser.proceed() {
            Some(RecvResponseResult::RecvBody(body)) => Some(Box::new(body)),
            _ => None,
        };
        Ok(Self { status: head.status, headers: head.headers, start: Vec::new(), body, input })
    }

    pub fn has_ended(&self) -> bool {
        self.body.is_none()
    }

    /// Reads to the end of the body, or until it has had this many bytes. Safe to cancel.
    pub async fn read(&mut self, most: usize) -> Result<(), Fault> {
        let (port, mut count, mut padding) = (self.input.port, 0, 0);
        while count < most
            && let Some(body) = &mut self.body
        {
            let (used, length) = {
                let mut data = [0; READ_AT_ONCE];
                let (used, length) = body.read(&self.input.unparsed, &mut data).map_err(|error| broken(port, error))?;
                self.start.extend_from_slice(&data[..length.min(KEPT - self.start.len())]);
                (used, length)
            };
            self.input.unparsed.drain(..used);
            (count, padding) = (count + length, padding + used - length);
            if padding > MAX_HEAD + PER_CHUNK * count {
                return Err(broken(port, "its trailers are too large"));
            }
            if body.body_mode() == BodyMode::CloseDelimited {
                if used == 0 && !self.input.has_more().await? {
                    self.body = None;
                }
            } else if body.can_proceed() {
                self.body = None;
            } else if used == 0 {
                self.input.need_more().await?;
            }
        }
        Ok(())
    }

    /// For a status that is not 2xx. A query may hold a secret, and is left out.
    pub fn refusal(&self, path: &str) -> Fault {
        let words = String::from_utf8_lossy(&self.start).split_whitespace().collect::<Vec<_>>().join(" ");
        let message = format!("{} from {}", self.status.as_u16(), path.split('?').next().unwrap_or(path));
        Fault { body: (!words.is_empty()).then(|| printable(&words, EXCERPT)), ..refused(message) }
    }
}

impl<S: AsyncRead + Unpin> Input<S> {
    /// Waits for more bytes, or for the end of the connection.
    async fn has_more(&mut self) -> Result<bool, Fault> {
        let room = MAX_HEAD.saturating_sub(self.unparsed.len());
        if room == 0 {
            return Err(broken(self.port, "its head is too large"));
        }
        self.unparsed.reserve(READ_AT_ONCE);
        match (&mut self.stream).take(room as u64).read_buf(&mut self.unparsed).await {
            Ok(count) => Ok(count > 0),
            // Many servers close a TLS connection without saying so first, and the kubelet accepts that.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            Err(error) => Err(broken(self.port, error)),
        }
    }

    async fn need_more(&mut self) -> Result<(), Fault> {
        let has_more = self.has_more().await?;
        has_more.then_some(()).ok_or_else(|| broken(self.port, "the connection closed before the reply was complete"))
    }
}

/// The library gives one only for a request that it has written. Replies to a GET and to a POST are read alike.
fn parser() -> Option<Call<RecvResponse>> {
    let mut call = Call::new(hyper::Request::new(())).ok()?.proceed();
    call.write(&mut [0; 64]).ok()?;
    match call.proceed().ok()?? {
        SendRequestResult::RecvResponse(parser) => Some(parser),
        _ => None,
    }
}

fn broken(port: u16, why: impl Display) -> Fault {
    refused(format!("{} from port {port}: {why}", answer::NOT_HTTP))
}

#[cfg(test)]
mod tests {
    use tokio::io::duplex;

    use super::*;

    /// The server sends `text` in pieces of this size, and hangs up only if it `closes`.
    async fn hear(text: &str, piece: usize, closes: bool) -> Result<(u16, String), String> {
        let ((client, mut server), text) = (duplex(piece), text.to_owned());
        tokio::spawn(async move {
            server.write_all(text.as_bytes()).await?;
            if closes { Ok::<(), io::Error>(()) } else { std::future::pending().await }
        });
        let mut reply = send(client, 80, Vec::new()).await.map_err(|fault| fault.message)?;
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

    #[test]
    fn given_headers_replace_the_usual_ones_and_a_path_cannot_add_any() {
        let (to, mut headers) = ("[::1]:80".parse().unwrap(), HeaderMap::new());
        for (name, value) in [("user-agent", "me"), ("x-a-b", "1"), ("x-a-b", "2"), ("content-length", "9")] {
            headers.append(name, HeaderValue::from_static(value));
        }
        assert_eq!(
            String::from_utf8(request(Method::GET, to, "/a?b", &headers, &[]).unwrap()).unwrap(),
            "GET /a?b HTTP/1.1\r\nHost: [::1]:80\r\nConnection: close\r\nUser-Agent: me\r\nX-A-B: 1\r\nX-A-B: 2\r\n\r\n"
        );
        assert!(request(Method::GET, to, "/ HTTP/1.1\r\nA: b", &headers, &[]).is_err());
    }
}
