//! What the agent asks of its node.

use std::{
    collections::BTreeSet,
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
};

use anyhow::Context;
use tokio::net::TcpSocket;

use super::{
    conntrack::Conntrack,
    flow::{Flow, Zone},
    packets::{self, Segment},
};

/// On these networks, something other than conntrack translates the connections of pods to Services.
const OTHER_NETWORKS: [(&str, &str); 6] = [
    ("kube-ipvs0", "kube-proxy in IPVS mode"),
    ("kube-dummy-if", "kube-router's IPVS"),
    ("cilium_host", "Cilium"),
    ("ovn-k8s-mp0", "OVN-Kubernetes"),
    ("ovn0", "Kube-OVN"),
    ("antrea-gw0", "Antrea"),
];

pub struct LocalNode {
    pub conntrack: Conntrack,
    /// The zones in which the node's own connections have been seen.
    pub zones: BTreeSet<Zone>,
}

/// What becomes of a new connection to a Service.
#[derive(PartialEq)]
pub enum Probed {
    Translated(IpAddr),
    Untranslated,
    /// A firewall rule has refused it. kube-proxy has such a rule for a Service with no endpoint.
    Refused,
}

impl LocalNode {
    /// The error says what is missing.
    pub fn open() -> anyhow::Result<Self> {
        let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        packets::socket(loopback)
            .context("it cannot open a raw socket, which takes root and the capability NET_RAW")?;
        let mut conntrack = Conntrack::open().context("the kernel lacks the module nfnetlink")?;
        conntrack.look_up(&[Flow::between(loopback, loopback, 0)]).map_err(|error| {
            let cause = match error.kind() {
                io::ErrorKind::PermissionDenied => "it cannot read conntrack, which takes the capability NET_ADMIN",
                _ => "it cannot read conntrack, which takes the kernel module nf_conntrack_netlink",
            };
            anyhow::Error::new(error).context(cause)
        })?;
        Ok(Self { conntrack, zones: [0].into() })
    }

    /// Sends a SYN, and looks up where conntrack sent it. No server sees a connection.
    pub fn probe(&mut self, to: SocketAddr) -> io::Result<Probed> {
        let placeholder = closed_port(source_for(to)?)?;
        let from = placeholder.local_addr()?;
        let in_each_zone = Vec::from_iter(self.zones.iter().map(|zone| Flow::between(from, to, *zone)));
        self.conntrack.forget(&in_each_zone)?;
        match Segment::probe(from, to).send(&packets::socket(to)?) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(Probed::Refused),
            sent => sent?,
        }
        let found = match self.conntrack.look_up(&in_each_zone)?.pop() {
            Some(entry) => Some(entry.flow),
            None => self.conntrack.find_anywhere(from, to)?,
        };
        self.zones.extend(found.map(|flow| flow.zone));
        self.conntrack.forget(found.as_slice())?;
        let backend = found.map(|flow| flow.backend).filter(|backend| *backend != to);
        Ok(backend.map_or(Probed::Untranslated, |backend| Probed::Translated(backend.ip())))
    }
}

/// Says why the agent sees no connections of pods here, if an interface shows that.
pub fn other_network() -> io::Result<Option<String>> {
    let table = fs::read_to_string("/proc/net/dev")?;
    let has = |name: &str| table.lines().any(|line| line.split(':').next().map(str::trim) == Some(name));
    let found = OTHER_NETWORKS.iter().find(|(interface, _)| has(interface));
    Ok(found
        .map(|(interface, network)| format!("the interface {interface} shows that {network} routes Services there")))
}

/// Reserves a port on which nothing listens, until the socket is dropped.
pub fn closed_port(ip: IpAddr) -> io::Result<TcpSocket> {
    let socket = if ip.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.bind(SocketAddr::new(ip, 0))?;
    Ok(socket)
}

/// Returns the node's own addresses, at which NodePorts can be open.
pub fn addresses() -> io::Result<BTreeSet<IpAddr>> {
    Ok(if_addrs::get_if_addrs()?.iter().map(if_addrs::Interface::ip).collect())
}

/// Returns the source address that the kernel chooses for `to`. Connecting a UDP socket makes that choice and sends
/// nothing.
pub fn source_for(to: SocketAddr) -> io::Result<IpAddr> {
    let any: IpAddr = if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(to)?;
    Ok(socket.local_addr()?.ip())
}
