//! A TCP connection that this node has translated.

use std::net::SocketAddr;

/// A conntrack zone. An entry is found only in its own zone, which is 0 unless a firewall rule says otherwise.
pub type Zone = u16;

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
    pub zone: Zone,
}

impl Flow {
    /// Names the entry of a connection that is not known to be translated.
    pub fn between(client: SocketAddr, frontend: SocketAddr, zone: Zone) -> Self {
        Self { client, frontend, backend: frontend, peer: client, id: [0; 4], zone }
    }
}
