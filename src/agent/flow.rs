//! A TCP connection that this node has translated.

use std::net::SocketAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flow {
    pub client: SocketAddr,
    /// What the client dialled: a ClusterIP, a load balancer's address or a NodePort.
    pub frontend: SocketAddr,
    pub backend: SocketAddr,
    /// The client's address as the backend sees it. If this node masquerades, the address is the node's own.
    pub peer: SocketAddr,
    /// The id of the conntrack entry, which tells the entry from a later entry with the same addresses.
    pub id: [u8; 4],
}
