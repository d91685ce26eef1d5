//! A TCP connection to a pod, and the time limit on a call.

use std::{io, net::SocketAddr, time::Duration};

use futures::FutureExt;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use socket2::{SockRef, TcpKeepalive};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

use crate::election::{Fault, FaultCause, FaultKind, Pod};

/// How long a server gets to close the connection. A server that takes longer may be waiting for the client to close
/// first.
const CLOSES_WITHIN: Duration = Duration::from_millis(20);
/// How many bytes may follow a reply. They leave room for the message that ends TLS.
const MOST_AFTER_REPLY: u64 = 256;

pub fn address(pod: &Pod, port: &IntOrString) -> Result<SocketAddr, Fault> {
    if let Some(name) = pod.lacks_name(port) {
        return Err(
            refused(format!("the pod has no container port named {name}")).caused_by(FaultCause::UnknownPortName)
        );
    }
    let number = pod.port(port).unwrap_or_default();
    let number = u16::try_from(number).map_err(|_| refused(format!("{number} is not a port")))?;
    Ok(SocketAddr::new(pod.ip.ok_or_else(|| Fault::new(FaultKind::Unavailable, "the pod has no IP"))?, number))
}

pub async fn connect(address: SocketAddr) -> Result<TcpStream, Fault> {
    TcpStream::connect(address).await.map_err(|error| {
        let is_closed = error.kind() == io::ErrorKind::ConnectionRefused;
        let (kind, cause) = if is_closed {
            (FaultKind::Refused, FaultCause::ClosedPort)
        } else {
            (FaultKind::Unavailable, FaultCause::Silence)
        };
        Fault::new(kind, format!("cannot connect to port {}: {}", address.port(), error.kind())).caused_by(cause)
    })
}

/// Turns on TCP keep-alive. A turn can be silent for hours, so keep-alive holds its connection in NAT tables, and
/// notices a peer that has vanished.
pub fn keep_alive(stream: &TcpStream) -> Result<(), Fault> {
    let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(15)).with_interval(Duration::from_secs(5));
    SockRef::from(stream).set_tcp_keepalive(&keepalive).map_err(|error| Fault::new(FaultKind::Unavailable, error))
}

/// Resets the connection once the server has closed its side, and so has nothing left to send. Conntrack forgets a
/// reset connection after ten seconds. Conntrack keeps a connection that both sides have closed for two minutes, so a
/// few hundred probes would fill its table.
pub async fn forget(mut stream: TcpStream) {
    let (mut rest, mut input) = (Vec::new(), (&mut stream).take(MOST_AFTER_REPLY));
    if matches!(timeout(CLOSES_WITHIN, input.read_to_end(&mut rest)).await, Ok(Ok(_))) && input.limit() > 0 {
        let _ = stream.set_zero_linger();
    }
}

/// Gives `work` a time limit. This is not an `async fn`, because the future of such a function would store `work`
/// twice.
pub fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> impl Future<Output = Result<T, Fault>> {
    let silence = move |_| {
        Err(Fault::new(FaultKind::Unavailable, format!("no answer within {limit:?}")).caused_by(FaultCause::Silence))
    };
    timeout(limit, work).map(move |result| result.unwrap_or_else(silence))
}

/// Makes the fault for any failure other than silence.
pub fn refused(message: impl ToString) -> Fault {
    Fault::new(FaultKind::Refused, message)
}
