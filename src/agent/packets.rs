//! The only packets that the agent sends: TCP segments with no data.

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

pub struct Segment {
    from: SocketAddr,
    to: SocketAddr,
    /// The sequence number of an ACK. `None` makes a SYN.
    ack: Option<u32>,
    is_probe: bool,
}

pub fn socket(towards: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(towards), Type::RAW, Some(Protocol::from(IPPROTO_RAW)))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Tries to send every packet, and returns the errors. All must be of one address family.
pub fn send(segments: &[Segment]) -> Vec<io::Error> {
    let send_some = |some: &[Segment]| match socket(some[0].to) {
        Ok(socket) => some.iter().filter_map(|it| it.send(&socket).err()).collect(),
        Err(error) => vec![error],
    };
    segments.chunks(PER_SOCKET).flat_map(send_some).collect()
}

impl Segment {
    /// Makes a SYN with a hop limit of 1 and a wrong checksum. Only its translation on this node matters. A backend must
    /// not answer it, since the reset from a closed port would remove the entry before the agent has read it.
    pub fn probe(from: SocketAddr, to: SocketAddr) -> Self {
        Self { from, to, ack: None, is_probe: true }
    }

    /// Makes an ACK that is outside the client's window, which every TCP answers as it does a keep-alive. Linux has no
    /// budget for such answers. The sequence number differs between rounds, in case it is inside the window.
    pub fn to_client(trap: &Flow, round: u32) -> Self {
        Self { from: trap.backend, to: trap.client, ack: Some(round << 30), is_probe: false }
    }

    /// Makes a SYN, which an open connection answers whatever its numbers are (RFC 5961). An ACK would be invalid for
    /// conntrack on the backend's node.
    pub fn to_backend(flow: &Flow) -> Self {
        Self { from: flow.peer, to: flow.backend, ack: None, is_probe: false }
    }

    pub fn send(&self, socket: &Socket) -> io::Result<()> {
        let hops = if self.is_probe { 1 } else { HOPS };
        let ip = match (self.from, self.to) {
            (SocketAddr::V4(from), SocketAddr::V4(to)) => {
                PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), hops)
            }
            (SocketAddr::V6(from), SocketAddr::V6(to)) => {
                PacketBuilder::ipv6(from.ip().octets(), to.ip().octets(), hops)
            }
            _ => return Err(io::Error::other("the addresses are of different families")),
        };
        let (tcp, mut packet) = (ip.tcp(self.from.port(), self.to.port(), self.ack.unwrap_or(0), WINDOW), Vec::new());
        (if self.ack.is_some() { tcp.ack(0) } else { tcp.syn() }).write(&mut packet, &[]).map_err(io::Error::other)?;
        // The checksum is followed only by the two bytes of the urgent pointer.
        let checksum = packet.len() - 4;
        packet[checksum] ^= u8::from(self.is_probe);
        socket.send_to(&packet, &SocketAddr::new(self.to.ip(), 0).into()).map(drop)
    }
}
