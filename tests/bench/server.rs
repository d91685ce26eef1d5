//! One server that answers for all the phantom pods. It does as little as it can, since it shares the operator's cores.

use std::{
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpSocket,
    runtime::{Builder, Runtime},
};

/// The server has a thread of its own, so that no instrument holds it up.
pub struct Server {
    thread: Option<Runtime>,
    accepted: Arc<AtomicUsize>,
}

pub fn one_thread() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

impl Server {
    /// Starts the server. If `reply` returns `None`, the server hangs up at once.
    pub fn start(port: u16, reply: impl Fn() -> Option<String> + Send + 'static) -> Self {
        let (thread, accepted) = (one_thread(), Arc::new(AtomicUsize::new(0)));
        let (socket, count) = (TcpSocket::new_v4().unwrap(), accepted.clone());
        socket.bind((Ipv4Addr::UNSPECIFIED, port).into()).unwrap();
        thread.spawn(async move {
            // The usual backlog of 128 would overflow whenever the server waits for a core.
            let listener = socket.listen(4096).unwrap();
            loop {
                let (mut stream, _) = listener.accept().await.unwrap();
                count.fetch_add(1, Ordering::Relaxed);
                let Some(reply) = reply() else { continue };
                tokio::spawn(async move {
                    // The request is one segment. A client that has hung up needs no reply.
                    let _ = stream.read(&mut [0; 2048]).await;
                    let _ = stream.write_all(reply.as_bytes()).await;
                });
            }
        });
        Self { thread: Some(thread), accepted }
    }

    pub fn connections(&self) -> usize {
        self.accepted.load(Ordering::Relaxed)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.thread.take().unwrap().shutdown_background();
    }
}
