//! What the agent asks of its node, and what it does there.

use std::{
    collections::BTreeSet,
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
};

use anyhow::{Context, ensure};
use tokio::net::TcpSocket;

use super::{
    conntrack::Conntrack,
    packets::{self, Syn},
};

const LOOSE: &str = "/proc/sys/net/netfilter/nf_conntrack_tcp_loose";
/// In IPVS mode, kube-proxy gives this interface every ClusterIP as an address.
const IPVS_INTERFACE: &str = "kube-ipvs0";

pub struct LocalNode {
    pub conntrack: Conntrack,
}

impl LocalNode {
    /// Tries each thing that the agent does, on loopback, and says what is missing.
    pub fn check() -> anyhow::Result<Self> {
        let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        packets::socket(loopback)
            .context("it cannot open a raw socket, which takes root and the capability NET_RAW")?;
        let mut conntrack = Conntrack::open().context("the kernel lacks the module nfnetlink")?;
        conntrack.backend(loopback, loopback).map_err(|error| {
            let cause = match error.kind() {
                io::ErrorKind::PermissionDenied => "it cannot read conntrack, which takes the capability NET_ADMIN",
                _ => "it cannot read conntrack, which takes the kernel module nf_conntrack_netlink",
            };
            anyhow::Error::new(error).context(cause)
        })?;
        ensure!(
            if_addrs::get_if_addrs()?.iter().all(|interface| interface.name != IPVS_INTERFACE),
            "it has the interface {IPVS_INTERFACE}, so kube-proxy runs in IPVS mode; use iptables or nftables mode, or \
             staleConnections: Evict"
        );

        let mut node = Self { conntrack };
        let listener = std::net::TcpListener::bind(loopback).context("it cannot use the loopback interface")?;
        ensure!(
            node.track(listener.local_addr()?)?.is_some(),
            "connections are not tracked here; the agent needs the host's network, and kube-proxy in iptables or \
             nftables mode"
        );
        ensure!(
            fs::read_to_string(LOOSE).context(LOOSE)?.trim() != "0",
            "net.netfilter.nf_conntrack_tcp_loose is 0, so a client that was cut off could not reach the new leader to \
             be reset; set it to 1"
        );
        Ok(node)
    }

    /// Returns the backend to which this node would send a new connection now, if there is such a backend.
    pub fn probe(&mut self, frontend: SocketAddr) -> io::Result<Option<IpAddr>> {
        Ok(self.track(frontend)?.filter(|backend| *backend != frontend).map(|backend| backend.ip()))
    }

    /// Sends a SYN, and looks up where conntrack sent it. The handshake is never completed, so no server accepts a
    /// connection.
    fn track(&mut self, to: SocketAddr) -> io::Result<Option<SocketAddr>> {
        // While the placeholder is bound, no real connection gets its port.
        let placeholder = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        placeholder.bind(SocketAddr::new(source_for(to)?, 0))?;
        let from = placeholder.local_addr()?;

        self.conntrack.forget(from, to)?;
        match Syn::probe(from, to).send(&packets::socket(to)?) {
            // A firewall rule that refuses the packet gives this error. kube-proxy has such a rule for a Service with
            // no endpoint.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            sent => sent?,
        }
        let backend = self.conntrack.backend(from, to)?;
        self.conntrack.forget(from, to)?;
        Ok(backend)
    }
}

/// Returns the node's own addresses, at which NodePorts can be open.
pub fn addresses() -> io::Result<BTreeSet<IpAddr>> {
    Ok(if_addrs::get_if_addrs()?.iter().map(if_addrs::Interface::ip).collect())
}

/// Returns the source address that the kernel chooses for `to`. Connecting a UDP socket makes that choice and sends
/// nothing.
fn source_for(to: SocketAddr) -> io::Result<IpAddr> {
    let any: IpAddr = if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(to)?;
    Ok(socket.local_addr()?.ip())
}
