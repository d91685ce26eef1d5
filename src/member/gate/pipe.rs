//! Moves bytes between two connections, so that each peer sees what it would see on a direct connection.
//!
//! Bytes are taken from one socket only once the other socket has accepted them. So a connection needs no buffer of its
//! own, however slowly its peers read.

use std::{
    cell::RefCell,
    future::poll_fn,
    io::{self, ErrorKind::WouldBlock},
    net::Shutdown,
    task::{Context, Poll, ready},
};

use rustix::net::{RecvFlags, recv};
use socket2::SockRef;
use tokio::{io::Interest, net::TcpStream};

thread_local! {
    static BUFFER: RefCell<Box<[u8]>> = RefCell::new(vec![0; 128 << 10].into());
}

/// How one direction has ended.
#[derive(Clone, Copy, PartialEq)]
enum End {
    /// The sender has finished.
    Closed,
    /// The receiver has reset its connection. What it sent before that is still passed on.
    Unwritable,
    Broken,
}

/// `may_write` is asked before each write. A process that was frozen passes data before its timers fire, so only that
/// question keeps it from serving after its grant.
pub fn pipe(client: TcpStream, upstream: TcpStream, may_write: impl Fn() -> bool) -> impl Future<Output = ()> {
    let mut ends = [None; 2];
    poll_fn(move |context| {
        for (index, from, to) in [(0, &client, &upstream), (1, &upstream, &client)] {
            if ends[index].is_none()
                && let Poll::Ready(end) = pump(context, from, to, &may_write)
            {
                ends[index] = Some(end.unwrap_or(End::Broken));
                if ends[index] == Some(End::Closed) && ends[1 - index] != Some(End::Unwritable) {
                    let _ = SockRef::from(to).shutdown(Shutdown::Write);
                }
            }
        }
        if ends == [Some(End::Closed); 2] {
            // The kernel goes on to deliver what it still holds.
            let _ = SockRef::from(&client).set_linger(None).and(SockRef::from(&upstream).set_linger(None));
        }
        if ends.contains(&None) && !ends.contains(&Some(End::Broken)) { Poll::Pending } else { Poll::Ready(()) }
    })
}

fn pump(
    context: &mut Context<'_>,
    from: &TcpStream,
    to: &TcpStream,
    may_write: &impl Fn() -> bool,
) -> Poll<io::Result<End>> {
    loop {
        ready!(from.poll_read_ready(context))?;
        ready!(to.poll_write_ready(context))?;
        match from.try_io(Interest::READABLE, || BUFFER.with_borrow_mut(|buffer| pass(from, to, buffer, may_write))) {
            Ok(Some(end)) => return Poll::Ready(Ok(end)),
            Err(error) if error.kind() != WouldBlock => return Poll::Ready(Err(error)),
            Ok(None) | Err(_) => {}
        }
    }
}

/// Passes on one piece. The error `WouldBlock` says that `from` has nothing more.
fn pass(from: &TcpStream, to: &TcpStream, buffer: &mut [u8], may_write: &impl Fn() -> bool) -> io::Result<Option<End>> {
    let (seen, _) = recv(from, &mut *buffer, RecvFlags::PEEK)?;
    if !may_write() {
        return Ok(Some(End::Broken));
    }
    if seen == 0 {
        return Ok(Some(End::Closed));
    }
    let written = match to.try_write(&buffer[..seen]) {
        Ok(written) => written,
        Err(error) => return Ok((error.kind() != WouldBlock).then_some(End::Unwritable)),
    };
    // With this flag, TCP drops the bytes and does not copy them again.
    recv(from, &mut buffer[..written], RecvFlags::TRUNC)?;
    if written == seen && seen < buffer.len() { Err(WouldBlock.into()) } else { Ok(None) }
}
