//! A TCP connection to a pod, and the time limit on a call.

use std::{io, net::SocketAddr, time::Duration};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use socket2::{SockRef, TcpKeepalive};
use tokio::{net::TcpStream, time::timeout};

use crate::{
    api::answer,
    election::{Fault, FaultKind, Pod},
};

pub fn address(pod: &Pod, port: &IntOrString) -> Result<SocketAddr, Fault> {
    let number = match port {
        IntOrString::Int(number) => u16::try_from(*number).map_err(|_| refused(format!("{number} is not a port")))?,
        IntOrString::String(name) => {
            let named = pod.ports.iter().find(|(declared, _)| declared == name);
            named.ok_or_else(|| refused(format!("the pod has no container port named {name}")))?.1
        }
    };
    Ok(SocketAddr::new(pod.ip.ok_or_else(|| Fault::new(FaultKind::Unavailable, "the pod has no IP"))?, number))
}

pub async fn connect(address: SocketAddr) -> Result<TcpStream, Fault> {
    let connect = async {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    };
    connect.await.map_err(|error: io::Error| {
        let is_closed = error.kind() == io::ErrorKind::ConnectionRefused;
        let kind = if is_closed { FaultKind::Refused } else { FaultKind::Unavailable };
        Fault::new(kind, format!("{} {}: {}", answer::NO_CONNECTION, address.port(), error.kind()))
    })
}

/// A turn can be silent for hours. This keeps its connection in NAT tables, and notices a peer that has vanished.
pub fn keep_alive(stream: &TcpStream) -> Result<(), Fault> {
    let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(15)).with_interval(Duration::from_secs(5));
    SockRef::from(stream).set_tcp_keepalive(&keepalive).map_err(|error| Fault::new(FaultKind::Unavailable, error))
}

pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let silence = |_| Fault::new(FaultKind::Unavailable, format!("{} {limit:?}", answer::SILENCE));
    timeout(limit, work).await.map_err(silence)?
}

/// For a failure that is not silence.
pub fn refused(message: impl ToString) -> Fault {
    Fault::new(FaultKind::Refused, message)
}
