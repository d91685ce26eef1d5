//! The only packets that the agent sends: TCP segments with the SYN flag and no data.

use std::{io, net::SocketAddr};

use etherparse::PacketBuilder;
use socket2::{Domain, Protocol, Socket, Type};

use super::flow::Flow;

/// With this protocol a raw socket sends the IP header as it is given, and receives nothing.
const IPPROTO_RAW: i32 = 255;
const HOPS: u8 = 64;
const WINDOW: u16 = 1024;
/// How many packets are sent through one socket. Packets for a dead neighbour stay in the socket's buffer for seconds,
/// and this many packets do not fill the buffer.
const PER_SOCKET: usize = 64;

pub struct Syn {
    from: SocketAddr,
    to: SocketAddr,
    with_ack: bool,
    hops: u8,
}

pub fn socket(towards: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(towards), Type::RAW, Some(Protocol::from(IPPROTO_RAW)))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Tries to send every packet, and returns the errors. All packets must be of one address family.
pub fn send(syns: &[Syn]) -> Vec<io::Error> {
    let send_some = |some: &[Syn]| match socket(some[0].to) {
        Ok(socket) => some.iter().filter_map(|syn| syn.send(&socket).err()).collect(),
        Err(error) => vec![error],
    };
    syns.chunks(PER_SOCKET).flat_map(send_some).collect()
}

impl Syn {
    /// Makes a probe with a hop limit of 1. Only the probe's translation on this node matters, so no other node may
    /// pass it on. On another node the probe would leave a conntrack entry that this node does not know of, and that
    /// entry could swallow a client's answer to a nudge.
    pub fn probe(from: SocketAddr, to: SocketAddr) -> Self {
        Self { from, to, with_ack: false, hops: 1 }
    }

    /// Makes a nudge for the client. It is a SYN+ACK, because conntrack makes no entry for a lone SYN+ACK and so does
    /// not translate it.
    pub fn to_client(flow: &Flow) -> Self {
        Self { from: flow.frontend, to: flow.client, with_ack: true, hops: HOPS }
    }

    pub fn to_backend(flow: &Flow) -> Self {
        Self { from: flow.peer, to: flow.backend, with_ack: false, hops: HOPS }
    }

    pub fn send(&self, socket: &Socket) -> io::Result<()> {
        let ip = match (self.from, self.to) {
            (SocketAddr::V4(from), SocketAddr::V4(to)) => {
                PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), self.hops)
            }
            (SocketAddr::V6(from), SocketAddr::V6(to)) => {
                PacketBuilder::ipv6(from.ip().octets(), to.ip().octets(), self.hops)
            }
            _ => return Err(io::Error::other("the addresses are of different families")),
        };
        // An open connection answers a SYN whatever its numbers are (RFC 5961).
        let tcp = ip.tcp(self.from.port(), self.to.port(), 0, WINDOW).syn();
        let mut packet = Vec::new();
        (if self.with_ack { tcp.ack(0) } else { tcp }).write(&mut packet, &[]).map_err(io::Error::other)?;
        socket.send_to(&packet, &SocketAddr::new(self.to.ip(), 0).into()).map(drop)
    }
}
