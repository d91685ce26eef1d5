//! Asks a node whether it is alive.

use std::{io::ErrorKind, net::IpAddr, time::Duration};

use tokio::{net::TcpStream, time::timeout};

use crate::api::PING_PORT;

const TIMEOUT: Duration = Duration::from_millis(500);

/// Returns whether the node has refused the connection. A connection that is accepted shows nothing, because the proxy of
/// a service mesh accepts every connection.
pub async fn ping(node: IpAddr) -> bool {
    let connected = timeout(TIMEOUT, TcpStream::connect((node, PING_PORT))).await;
    matches!(connected, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
}
