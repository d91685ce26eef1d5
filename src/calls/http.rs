//! One HTTP/1.1 request on a connection of its own. Dropping the future, or the reply, hangs up.

use std::{error::Error, io, net::SocketAddr};

use http_body_util::{BodyExt, Full};
use hyper::{
    Method, Request, StatusCode,
    body::{Body, Bytes, Incoming},
    client::conn::http1,
    header::{self, HeaderMap, HeaderValue},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinSet,
};

use super::connection::refused;
use crate::{
    api::{answer, text::printable},
    election::Fault,
};

pub const USER_AGENT: &str = concat!("zoocrat/", env!("CARGO_PKG_VERSION"));
const MAX_HEAD: usize = 64 << 10;
/// So many characters of an error's body are kept for people to read.
const EXCERPT: usize = 120;
/// So many bytes of any body are kept. The rest is discarded as it comes.
const KEPT: usize = 1024;

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The start of the body, as far as it has been read.
    pub start: Vec<u8>,
    body: Incoming,
    ends_with_connection: bool,
    port: u16,
    _connection: JoinSet<hyper::Result<()>>,
}

/// `headers` come in place of the usual ones of the same name.
pub fn request(
    method: Method,
    to: SocketAddr,
    path: &str,
    headers: HeaderMap,
    body: Vec<u8>,
) -> Result<Request<Full<Bytes>>, Fault> {
    let request = Request::builder().method(method).uri(path).header(header::HOST, to.to_string());
    let request = request.header(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
    let request = request.header(header::CONNECTION, "close").body(Full::new(Bytes::from(body)));
    let mut request = request.map_err(|error| refused(format!("the path cannot be sent: {error}")))?;
    request.headers_mut().extend(headers);
    Ok(request)
}

/// Returns once the reply's head has come.
pub async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    port: u16,
    request: Request<Full<Bytes>>,
) -> Result<Reply, Fault> {
    let handshake =
        http1::Builder::new().max_buf_size(MAX_HEAD).title_case_headers(true).handshake(TokioIo::new(stream));
    let (mut sender, driver) = handshake.await.map_err(|error| broken(port, &error))?;
    // How the connection ends shows in the reply.
    let mut connection = JoinSet::new();
    connection.spawn(driver);
    let (head, body) = sender.send_request(request).await.map_err(|error| broken(port, &error))?.into_parts();
    let ends_with_connection =
        [header::CONTENT_LENGTH, header::TRANSFER_ENCODING].iter().all(|name| !head.headers.contains_key(name));
    Ok(Reply {
        status: head.status,
        headers: head.headers,
        start: Vec::new(),
        body,
        ends_with_connection,
        port,
        _connection: connection,
    })
}

impl Reply {
    pub fn has_ended(&self) -> bool {
        self.body.is_end_stream()
    }

    /// Reads to the end of the body, or until it has had this many bytes. Safe to cancel.
    pub async fn read(&mut self, most: usize) -> Result<(), Fault> {
        let mut count = 0;
        while count < most
            && let Some(frame) = self.body.frame().await
        {
            let data = match frame {
                Ok(frame) => frame.into_data().unwrap_or_default(),
                // Many servers close a TLS connection without saying so first, and the kubelet accepts that.
                Err(error) if self.ends_with_connection && is_sudden_end(&error) => break,
                Err(error) => return Err(broken(self.port, &error)),
            };
            count += data.len();
            self.start.extend(data.iter().take(KEPT - self.start.len()));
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

fn broken(port: u16, error: &hyper::Error) -> Fault {
    refused(format!("{} from port {port}: {error}", answer::NOT_HTTP))
}

fn is_sudden_end(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}
