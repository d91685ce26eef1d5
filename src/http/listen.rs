//! The address that a server listens on.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use tokio::net::TcpListener;

#[derive(Clone, Debug)]
pub enum Listen {
    Everywhere(u16),
    At(SocketAddr),
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Everywhere),
            None => text.parse().ok().map(Self::At),
        };
        parsed.ok_or("write IP:PORT, or :PORT for all addresses")
    }
}

impl Listen {
    pub async fn bind(&self) -> io::Result<TcpListener> {
        match *self {
            // The IPv6 address takes both families. The IPv4 address is for a kernel without IPv6.
            Self::Everywhere(port) => {
                TcpListener::bind(
                    &[SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))]
                        [..],
                )
                .await
            }
            Self::At(address) => TcpListener::bind(address).await,
        }
    }
}
