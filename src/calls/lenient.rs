//! A stream that hides from hyper the habits of simple servers which the kubelet accepts, and hyper would take for errors.
//! What hyper writes to the stream is discarded, because the real request has already been sent.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::metered::Stream;

pub struct Lenient<S> {
    stream: S,
    has_written: bool,
    head: Head,
}

/// Rewrites the head of a reply, byte by byte.
#[derive(Default)]
struct Head {
    place: Place,
    /// The status is 1xx, so another head follows.
    is_interim: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// This many bytes of a line such as `HTTP/1.1 200 ` have been passed on.
    Status(u8),
    Reason,
    LineStart,
    Name,
    Value,
    Body,
}

impl Default for Place {
    fn default() -> Self {
        Self::Status(0)
    }
}

impl Head {
    /// Returns the byte to pass on, if any.
    fn rewrite(&mut self, byte: u8) -> Option<u8> {
        self.is_interim = if self.place == Place::Status(9) { byte == b'1' } else { self.is_interim };
        let (place, passed) = match (self.place, byte) {
            (Place::Body, _) => (Place::Body, Some(byte)),
            // Hyper would skip empty lines before the status.
            (Place::Status(0), b'\r' | b'\n') => (Place::Body, Some(b'?')),
            (Place::LineStart, b'\n') => (if self.is_interim { Place::Status(0) } else { Place::Body }, Some(byte)),
            (_, b'\n') => (Place::LineStart, Some(byte)),
            // Any version of two digits is read as 1.0 or 1.1.
            (Place::Status(5), b'0'..=b'9') => (Place::Status(6), Some(b'1')),
            (Place::Status(7), b'1'..=b'9') => (Place::Status(8), Some(b'1')),
            (Place::Status(9), b' ') | (Place::Reason, _) => (self.place, None),
            (Place::Status(12), _) => (Place::Reason, Some(byte)),
            (Place::Status(count), _) => (Place::Status(count + 1), Some(byte)),
            (Place::LineStart, b'\r') => (Place::LineStart, Some(byte)),
            (Place::LineStart, b' ' | b'\t') | (Place::Name, b':') | (Place::Value, _) => (Place::Value, Some(byte)),
            // A header with a space in its name is allowed, and means nothing.
            (Place::Name, b' ') => (Place::Name, Some(b'_')),
            (Place::LineStart | Place::Name, _) => (Place::Name, Some(byte)),
        };
        self.place = place;
        passed
    }
}

impl<S> Lenient<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, has_written: false, head: Head::default() }
    }
}

impl<S: Stream> AsyncRead for Lenient<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        // Hyper refuses a response that comes before its request. The first write wakes this reader.
        if !self.has_written {
            return Poll::Pending;
        }
        let start = buffer.filled().len();
        // To pass on no byte at all would mean that the stream has ended.
        while buffer.filled().len() == start {
            match ready!(Pin::new(&mut self.stream).poll_read(context, buffer)) {
                // Many servers close a TLS connection without announcing it.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                result => result?,
            }
            if self.head.place == Place::Body || buffer.filled().len() == start {
                break;
            }
            let (bytes, mut end) = (buffer.filled_mut(), start);
            for index in start..bytes.len() {
                if let Some(byte) = self.head.rewrite(bytes[index]) {
                    (bytes[end], end) = (byte, end + 1);
                }
            }
            buffer.set_filled(end);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Stream> AsyncWrite for Lenient<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if !std::mem::replace(&mut self.has_written, true) {
            context.waker().wake_by_ref();
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
