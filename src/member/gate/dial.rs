//! The gate's connections to the server, and to the leader's gate.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::RangeInclusive,
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpSocket, TcpStream},
    time::{sleep, timeout},
};

/// These ports are above the range from which Linux picks by default.
pub const SOURCE_PORTS: RangeInclusive<u16> = 61_000..=65_535;
const TIMEOUT: Duration = Duration::from_secs(10);
pub const RETRY: Duration = Duration::from_millis(20);

/// Closing a connection with these options resets it. So a gate that is killed leaves no peer with a clean end of file.
///
/// The gate answers each peer's keep-alive probes itself, so it must find out by itself when a peer has vanished.
pub fn configure(socket: &SockRef<'_>) -> io::Result<()> {
    let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));
    socket.set_tcp_keepalive(&keepalive)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_linger(Some(Duration::ZERO))
}

/// Connects from `source_port`, or from any port if that one is taken.
///
/// All connections have the same two addresses. A port that Linux has picked stays in TIME_WAIT for a minute, which would
/// allow fewer than 500 short connections a second. A port that was asked for can be used again at once.
pub async fn dial(to: SocketAddr, source_port: u16) -> io::Result<TcpStream> {
    let connect = async |source_port: Option<u16>| {
        let (socket, any) = match to {
            SocketAddr::V4(_) => (TcpSocket::new_v4()?, IpAddr::from(Ipv4Addr::UNSPECIFIED)),
            SocketAddr::V6(_) => (TcpSocket::new_v6()?, IpAddr::from(Ipv6Addr::UNSPECIFIED)),
        };
        configure(&SockRef::from(&socket))?;
        if let Some(port) = source_port {
            socket.set_reuseaddr(true)?;
            socket.bind((any, port).into())?;
        }
        timeout(TIMEOUT, socket.connect(to)).await?
    };
    // A socket that dials its own port connects to itself.
    match connect(Some(source_port).filter(|port| *port != to.port())).await {
        Err(error) if matches!(error.kind(), io::ErrorKind::AddrInUse | io::ErrorKind::AddrNotAvailable) => {
            connect(None).await
        }
        result => result,
    }
}

/// Waits until a server has accepted a connection at each address. Gives the address at which none has in this time.
pub async fn await_servers(addresses: Vec<SocketAddr>, limit: Duration) -> Result<(), SocketAddr> {
    let deadline = tokio::time::Instant::now() + limit;
    for address in addresses {
        let accepted = async {
            while TcpStream::connect(address).await.is_err() {
                sleep(RETRY).await;
            }
        };
        tokio::time::timeout_at(deadline, accepted).await.map_err(|_| address)?;
    }
    Ok(())
}
