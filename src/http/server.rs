//! Accepts connections and speaks HTTP/1.1 on them, within limits that hold against a flood.

use std::{collections::VecDeque, convert::Infallible, net::IpAddr, time::Duration};

use futures::FutureExt;
use http_body_util::Full;
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use socket2::SockRef;
use tokio::{
    net::{TcpListener, TcpStream},
    task::yield_now,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// How many connections of strangers may be open. Each carries one request.
const MAX_STRANGERS: usize = 64;
const STRANGER_STAYS: Duration = Duration::from_secs(10);
const MAX_HEAD: usize = 16 << 10;
/// The kernel's buffers of a connection count against the container's memory limit.
const SOCKET_BUFFER: usize = 64 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub type ServerRequest = hyper::Request<Incoming>;
pub type ServerResponse = hyper::Response<Full<Bytes>>;

/// One connection.
#[derive(Clone)]
pub struct Visitor {
    address: IpAddr,
    /// This token is cancelled once the connection is trusted or has ended.
    is_settled: CancellationToken,
    /// This token is cancelled once the connection has no time limit.
    may_stay: CancellationToken,
    must_close: CancellationToken,
}

impl Visitor {
    /// Frees the connection from the limits on the number of strangers, and on their time.
    pub fn trust(&self) {
        self.is_settled.cancel();
    }

    /// Frees the connection from the limit on its time, for a response that has a limit of its own.
    #[cfg(target_os = "linux")]
    pub fn let_stay(&self) {
        self.may_stay.cancel();
    }

    /// A connection that breaks concerns only its client, and is not reported.
    async fn serve<F: Future<Output = ServerResponse>>(
        self,
        stream: TcpStream,
        respond: impl Fn(ServerRequest, Self) -> F,
    ) {
        let service = service_fn(|request| respond(request, self.clone()).map(Ok::<_, Infallible>));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(stream), service);
        tokio::select! {
            _ = connection => {}
            () = self.must_close.cancelled() => {}
            Err(_) = timeout(STRANGER_STAYS, self.may_stay.cancelled()) => {}
        }
        self.is_settled.cancel();
    }
}

/// Accepts connections until the future is dropped. An error, such as a lack of file descriptors, only delays that.
pub async fn serve<F: Future<Output = ServerResponse> + Send + 'static>(
    listener: TcpListener,
    connections: TaskTracker,
    respond: impl Fn(ServerRequest, Visitor) -> F + Clone + Send + Sync + 'static,
) {
    let socket = SockRef::from(&listener);
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER).and(socket.set_send_buffer_size(SOCKET_BUFFER));
    let mut strangers = VecDeque::<Visitor>::new();
    loop {
        let Ok((stream, from)) = listener.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        strangers.retain(|stranger| !stranger.is_settled.is_cancelled());
        if strangers.len() >= MAX_STRANGERS {
            make_room(&mut strangers);
        }
        let is_settled = CancellationToken::new();
        let visitor = Visitor {
            address: from.ip(),
            may_stay: is_settled.child_token(),
            is_settled,
            must_close: Default::default(),
        };
        strangers.push_back(visitor.clone());
        connections.spawn(visitor.serve(stream, respond.clone()));
        yield_now().await;
    }
}

/// Closes the oldest connection of the address that has the most. So a flood closes only its own connections.
fn make_room(strangers: &mut VecDeque<Visitor>) {
    let count = |address: IpAddr| strangers.iter().filter(|stranger| stranger.address == address).count();
    let oldest = (0..strangers.len()).rev().max_by_key(|index| count(strangers[*index].address));
    oldest.and_then(|index| strangers.remove(index)).inspect(|stranger| stranger.must_close.cancel());
}
