//! Where connections go.

use std::net::{IpAddr, SocketAddr};

use crate::api::GatePorts;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Route {
    /// To the server in this pod, at the pod's own address. Servers often trust loopback, so that is never dialled.
    Server(IpAddr),
    /// To the gate of the pod with this address.
    Leader(IpAddr),
    /// Connections wait for the leader that is about to come.
    Handover,
    #[default]
    Nowhere,
}

impl Route {
    pub(super) fn address(self, ports: GatePorts) -> Option<SocketAddr> {
        match self {
            Self::Server(ip) => Some((ip, ports.server).into()),
            Self::Leader(ip) => Some((ip, ports.listen).into()),
            Self::Handover | Self::Nowhere => None,
        }
    }
}
