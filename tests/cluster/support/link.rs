//! A TCP link between real programs that a test can damage.

use std::sync::{Arc, Mutex};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use super::free_port;

/// These bytes are in the TLS greeting of the operator's watches, and in none of its other connections.
pub const HTTP2: &[u8] = b"\x02h2";

pub struct Link {
    pub address: String,
    cut: watch::Sender<bool>,
    trap: Arc<Mutex<Option<&'static str>>>,
    stranding: watch::Sender<&'static [u8]>,
    _task: JoinSet<()>,
}

impl Link {
    pub async fn to(server: &str) -> Self {
        Self::with_attempts(server, 1).await
    }

    /// A link that makes this many attempts to reach the server for each connection.
    pub async fn with_attempts(server: &str, attempts: u32) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let (socket, cut, trap) =
            (TcpListener::bind(&address).await.unwrap(), watch::Sender::new(false), Arc::default());
        let (mut task, server, state, shared_trap) =
            (JoinSet::new(), server.to_owned(), cut.subscribe(), Arc::clone(&trap));
        let (stranding, stranded) = watch::channel(&b""[..]);
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = socket.accept().await {
                let (server, state, trap, stranded) =
                    (server.clone(), state.clone(), Arc::clone(&shared_trap), stranded.clone());
                connections.spawn(async move {
                    let (mut greeting, mut stranded) = (vec![0; 1 << 12], stranded);
                    stranded.mark_unchanged();
                    let length = client.peek(&mut greeting).await?;
                    let is_meant = |text: &[u8]| greeting[..length].windows(text.len()).any(|part| part == text);
                    let mut relay = std::pin::pin!(relay(client, server, attempts, state, trap));
                    tokio::select! {
                        result = &mut relay => return result,
                        Ok(()) = stranded.changed() => {}
                    }
                    let is_stranded = is_meant(&stranded.borrow());
                    if is_stranded { std::future::pending().await } else { relay.await }
                });
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, cut, trap, stranding, _task: task }
    }

    /// A cut link is a black hole: nothing passes, and neither end is told.
    pub fn set_cut(&self, cut: bool) {
        self.cut.send_replace(cut);
    }

    /// Makes a black hole of the open connections that began with these bytes. Other connections, and new connections,
    /// go on.
    pub fn strand(&self, greeting: &'static [u8]) {
        self.stranding.send_replace(greeting);
    }

    /// The next request that contains this text reaches the server, and the connection breaks in place of the reply.
    pub fn lose_reply_to(&self, text: &'static str) {
        *self.trap.lock().unwrap() = Some(text);
    }

    pub fn has_lost_reply(&self) -> bool {
        self.trap.lock().unwrap().is_none()
    }
}

async fn relay(
    client: TcpStream,
    server: String,
    attempts: u32,
    cut: watch::Receiver<bool>,
    trap: Arc<Mutex<Option<&str>>>,
) -> std::io::Result<()> {
    // The client has been accepted, so it will not try again as it would after a refusal. A follower relies on that
    // while its new leader opens the port.
    for _ in 0..attempts {
        match TcpStream::connect(&server).await {
            Ok(server) => return pump(client, server, cut, trap).await,
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
        }
    }
    Ok(())
}

async fn pump(
    mut client: TcpStream,
    mut server: TcpStream,
    mut cut: watch::Receiver<bool>,
    trap: Arc<Mutex<Option<&str>>>,
) -> std::io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut request, mut reply, mut doomed) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    loop {
        let (length, upstream) = tokio::select! {
            length = client.read(&mut request) => (length.unwrap_or(0), true),
            length = server.read(&mut reply) => (length.unwrap_or(0), false),
        };
        if cut.wait_for(|cut| !cut).await.is_err() || length == 0 || (doomed && !upstream) {
            return Ok(());
        }
        if upstream {
            doomed |= trap
                .lock()
                .unwrap()
                .take_if(|text| String::from_utf8_lossy(&request[..length]).contains(*text))
                .is_some();
            server.write_all(&request[..length]).await?;
        } else {
            client.write_all(&reply[..length]).await?;
        }
    }
}
