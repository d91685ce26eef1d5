//! The kernel's table of connections, through netlink.

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use netlink_packet_core::{
    DefaultNla, Emitable, NLA_F_NESTED, NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload, Nla,
};
use netlink_packet_netfilter::{
    NetfilterHeader, NetfilterMessage, NetfilterMessageInner, NetfilterProtoFamily,
    conntrack::{
        ConntrackAttribute as Attribute, ConntrackMessage, ConntrackMessageType, IPTuple, ProtoInfo, ProtoInfoTCP,
        ProtoTuple, Protocol, Status, Tuple,
    },
};
use netlink_sys::{Socket, protocols::NETLINK_NETFILTER};

use super::flow::Flow;

// These constants come from the kernel's nfnetlink_conntrack.h and nf_internals.h.
const CTA_TUPLE_REPLY: u16 = 2;
const CTA_STATUS: u16 = 3;
const CTA_ID: u16 = 12;
const CTA_FILTER: u16 = 25;
const CTA_FILTER_REPLY_FLAGS: u16 = 2;
const CTA_FILTER_F_CTA_IP_SRC: u32 = 1;
/// The states from TCP_CONNTRACK_SYN_SENT to TCP_CONNTRACK_CLOSE_WAIT, in which at least one end may still send.
const OPEN_STATES: std::ops::RangeInclusive<u8> = 1..=5;
const ESTABLISHED: u8 = 3;

/// The size of the receive buffer. The kernel puts at most 32 KiB into a datagram.
const DATAGRAM: usize = 1 << 16;
/// The answers to this many requests fit in a socket's default buffer.
const BATCH: usize = 32;

type NetfilterPacket = NetlinkMessage<NetfilterMessage>;

pub struct Conntrack {
    socket: Socket,
    buffer: Vec<u8>,
}

impl Conntrack {
    pub fn open() -> io::Result<Self> {
        Ok(Self { socket: Socket::new(NETLINK_NETFILTER)?, buffer: Vec::with_capacity(DATAGRAM) })
    }

    /// Visits the open TCP flows that were translated. With a `backend`, flows to other backends may be left out.
    pub fn search(&mut self, backend: Option<IpAddr>, mut visit: impl FnMut(Flow)) -> io::Result<()> {
        // The kernel's filters only save time. An old kernel ignores them, and most kernels invert the filter on an
        // IPv6 address.
        let mut filters = vec![DefaultNla::new(CTA_STATUS, Status::DstNat.bits().to_be_bytes().into())];
        if let Some(backend @ IpAddr::V4(_)) = backend {
            let flags = DefaultNla::new(CTA_FILTER_REPLY_FLAGS, CTA_FILTER_F_CTA_IP_SRC.to_ne_bytes().into());
            filters.push(nest(CTA_TUPLE_REPLY, &Tuple::Ip(vec![IPTuple::SourceAddress(backend)])));
            filters.push(nest(CTA_FILTER, &flags));
        }
        // The netlink crate's `Get` message cannot mark an unknown attribute as nested.
        let dump = ConntrackMessage::Other { message_type: ConntrackMessageType::Get.into(), attributes: filters };
        let outcomes = self.exchange(&[request(backend, NLM_F_DUMP, dump)], |entry| {
            let is_open = state(entry).is_some_and(|state| OPEN_STATES.contains(&state));
            let open = flow(entry).filter(|flow| flow.backend != flow.frontend && is_open);
            open.into_iter().for_each(&mut visit);
        })?;
        outcomes.into_iter().collect()
    }

    /// Returns where the connection from `client` to `frontend` really goes, if the connection has an entry.
    pub fn backend(&mut self, client: SocketAddr, frontend: SocketAddr) -> io::Result<Option<SocketAddr>> {
        let (get, mut found) = (ConntrackMessage::Get(vec![original(client, frontend)]), None);
        let outcomes = self.exchange(&[request(Some(client.ip()), NLM_F_ACK, get)], |entry| found = flow(entry))?;
        outcomes.into_iter().try_for_each(|outcome| existed(outcome).map(drop))?;
        Ok(found.map(|flow| flow.backend))
    }

    /// Returns the entries that the clients of `flows` have got since the flows were cut, and that have seen no reply.
    /// A new connection from the same port is never returned, since only a reply establishes a new connection.
    pub fn unanswered(&mut self, flows: &[Flow]) -> io::Result<Vec<Flow>> {
        let get = |flow: &Flow| {
            let get = ConntrackMessage::Get(vec![original(flow.client, flow.frontend)]);
            request(Some(flow.client.ip()), NLM_F_ACK, get)
        };
        let is_unanswered =
            |it: &Attribute| matches!(it, Attribute::CtaStatus(bits) if !bits.contains(Status::SeenReply));
        let mut found = Vec::new();
        for batch in flows.chunks(BATCH) {
            let outcomes = self.exchange(&Vec::from_iter(batch.iter().map(get)), |entry| {
                found.extend(
                    flow(entry).filter(|_| state(entry) == Some(ESTABLISHED) && entry.iter().any(is_unanswered)),
                )
            })?;
            outcomes.into_iter().try_for_each(|outcome| existed(outcome).map(drop))?;
        }
        Ok(found)
    }

    /// Deletes the entry of the connection from `client` to `frontend`, whatever the entry's id.
    pub fn forget(&mut self, client: SocketAddr, frontend: SocketAddr) -> io::Result<()> {
        let delete = ConntrackMessage::Delete(vec![original(client, frontend)]);
        let outcomes = self.exchange(&[request(Some(client.ip()), NLM_F_ACK, delete)], |_| {})?;
        outcomes.into_iter().try_for_each(|outcome| existed(outcome).map(drop))
    }

    /// Deletes each flow's entry if its id still matches, and returns the flows whose entry was deleted.
    pub fn cut(&mut self, flows: &[Flow]) -> io::Result<Vec<Flow>> {
        let delete = |flow: &Flow| {
            let id = Attribute::Other(DefaultNla::new(CTA_ID, flow.id.into()));
            let delete = ConntrackMessage::Delete(vec![original(flow.client, flow.frontend), id]);
            request(Some(flow.client.ip()), NLM_F_ACK, delete)
        };
        let mut cut = Vec::new();
        for batch in flows.chunks(BATCH) {
            let outcomes = self.exchange(&Vec::from_iter(batch.iter().map(delete)), |_| {})?;
            for (flow, outcome) in batch.iter().zip(outcomes) {
                cut.extend(existed(outcome)?.then_some(*flow));
            }
        }
        Ok(cut)
    }

    /// Sends the requests, visits each entry in the answers, and returns how each request ended.
    fn exchange(
        &mut self,
        requests: &[Vec<u8>],
        mut visit: impl FnMut(&[Attribute]),
    ) -> io::Result<Vec<io::Result<()>>> {
        self.socket.send(&requests.concat(), 0)?;
        let mut outcomes = Vec::new();
        while outcomes.len() < requests.len() {
            self.buffer.clear();
            self.socket.recv(&mut self.buffer, 0)?;
            let mut rest = &self.buffer[..];
            while !rest.is_empty() {
                let message = NetfilterPacket::deserialize(rest).map_err(io::Error::other)?;
                rest = rest.get((message.header.length as usize).next_multiple_of(4)..).unwrap_or_default();
                match message.payload {
                    NetlinkPayload::InnerMessage(NetfilterMessage {
                        inner: NetfilterMessageInner::Conntrack(ConntrackMessage::New(entry)),
                        ..
                    }) => visit(&entry),
                    NetlinkPayload::Error(error) if error.code.is_some() => outcomes.push(Err(error.to_io())),
                    NetlinkPayload::Done(done) if done.code < 0 => {
                        outcomes.push(Err(io::Error::from_raw_os_error(-done.code)))
                    }
                    NetlinkPayload::Error(_) | NetlinkPayload::Done(_) => outcomes.push(Ok(())),
                    _ => {}
                }
            }
        }
        Ok(outcomes)
    }
}

/// Encodes a request about the address family of `like`, or about all families if `like` is `None`.
fn request(like: Option<IpAddr>, flags: u16, body: ConntrackMessage) -> Vec<u8> {
    let family = match like {
        Some(IpAddr::V4(_)) => NetfilterProtoFamily::IPv4,
        Some(IpAddr::V6(_)) => NetfilterProtoFamily::IPv6,
        None => NetfilterProtoFamily::Unspec,
    };
    let mut message = NetfilterPacket::from(NetfilterMessage::new(NetfilterHeader::new(family, 0, 0), body));
    message.header.flags = NLM_F_REQUEST | flags;
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    bytes
}

fn nest(kind: u16, inner: &impl Nla) -> DefaultNla {
    let mut value = vec![0; inner.buffer_len()];
    inner.emit(&mut value);
    DefaultNla::new(kind | NLA_F_NESTED, value)
}

fn existed(outcome: io::Result<()>) -> io::Result<bool> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn original(client: SocketAddr, frontend: SocketAddr) -> Attribute {
    Attribute::CtaTupleOrig(vec![
        Tuple::Ip(vec![IPTuple::SourceAddress(client.ip()), IPTuple::DestinationAddress(frontend.ip())]),
        Tuple::Proto(vec![
            ProtoTuple::Protocol(Protocol::Tcp),
            ProtoTuple::SourcePort(client.port()),
            ProtoTuple::DestinationPort(frontend.port()),
        ]),
    ])
}

fn flow(entry: &[Attribute]) -> Option<Flow> {
    let (mut original, mut reply, mut id) = (None, None, [0; 4]);
    for attribute in entry {
        match attribute {
            Attribute::CtaTupleOrig(tuple) => original = ends(tuple),
            Attribute::CtaTupleReply(tuple) => reply = ends(tuple),
            Attribute::Other(other) if other.kind() == CTA_ID && other.value_len() == id.len() => {
                other.emit_value(&mut id)
            }
            _ => {}
        }
    }
    let ((client, frontend), (backend, peer)) = original.zip(reply)?;
    Some(Flow { client, frontend, backend, peer, id })
}

/// Returns a tuple's source and destination, if its protocol is TCP.
fn ends(tuple: &[Tuple]) -> Option<(SocketAddr, SocketAddr)> {
    let [Tuple::Ip(addresses), Tuple::Proto(ports), ..] = tuple else { return None };
    match (&addresses[..], &ports[..]) {
        (
            [IPTuple::SourceAddress(source), IPTuple::DestinationAddress(destination)],
            [ProtoTuple::Protocol(Protocol::Tcp), ProtoTuple::SourcePort(from), ProtoTuple::DestinationPort(to)],
        ) => Some((SocketAddr::new(*source, *from), SocketAddr::new(*destination, *to))),
        _ => None,
    }
}

fn state(entry: &[Attribute]) -> Option<u8> {
    entry.iter().find_map(|attribute| {
        let Attribute::CtaProtoInfo(protocols) = attribute else { return None };
        let [ProtoInfo::TCP(fields)] = &protocols[..] else { return None };
        fields.iter().find_map(|field| if let ProtoInfoTCP::State(state) = field { Some(*state) } else { None })
    })
}
