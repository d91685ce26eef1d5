//! The kernel's table of connections, through netlink.

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use netlink_packet_core::{
    DefaultNla, Emitable, NLA_F_NESTED, NLM_F_ACK, NLM_F_CREATE, NLM_F_DUMP, NLM_F_EXCL, NLM_F_REQUEST, NetlinkMessage,
    NetlinkPayload, Nla,
};
use netlink_packet_netfilter::{
    NetfilterHeader, NetfilterMessage, NetfilterMessageInner, NetfilterProtoFamily,
    conntrack::{
        ConntrackAttribute as Attribute, ConntrackMessage, ConntrackMessageType, IPTuple, ProtoInfo, ProtoInfoTCP,
        ProtoTuple, Protocol, Status, Tuple,
    },
};
use netlink_sys::{Socket, protocols::NETLINK_NETFILTER};

use super::flow::{Flow, Zone};

// These constants come from the kernel's nfnetlink_conntrack.h and nf_internals.h.
const CTA_TUPLE_REPLY: u16 = 2;
const CTA_STATUS: u16 = 3;
const CTA_ID: u16 = 12;
const CTA_NAT_DST: u16 = 13;
const CTA_ZONE: u16 = 18;
const CTA_TUPLE_ZONE: u16 = 3;
const CTA_NAT_V4_MINIP: u16 = 1;
const CTA_NAT_PROTO: u16 = 3;
const CTA_NAT_V6_MINIP: u16 = 4;
const CTA_PROTONAT_PORT_MIN: u16 = 1;
const CTA_PROTOINFO_TCP_FLAGS_ORIGINAL: u16 = 4;
const CTA_PROTOINFO_TCP_FLAGS_REPLY: u16 = 5;
const IP_CT_TCP_FLAG_CLOSE_INIT: u8 = 4;
const IP_CT_TCP_FLAG_BE_LIBERAL: u8 = 8;
const CTA_FILTER: u16 = 25;
const CTA_FILTER_REPLY_FLAGS: u16 = 2;
const CTA_FILTER_F_CTA_IP_SRC: u32 = 1;
/// The states from TCP_CONNTRACK_SYN_SENT to TCP_CONNTRACK_CLOSE_WAIT, in which at least one end may still send.
const OPEN_STATES: std::ops::RangeInclusive<u8> = 1..=5;
const ESTABLISHED: u8 = 3;
const TIME_WAIT: u8 = 7;
const CLOSE: u8 = 8;
/// An entry that the agent has created goes by itself after this many seconds.
const CREATED_SECONDS: u32 = 5;

/// The size of the receive buffer. The kernel puts at most 32 KiB into a datagram.
const DATAGRAM: usize = 1 << 16;
/// The answers to this many requests fit in a socket's default buffer.
const BATCH: usize = 32;

type NetfilterPacket = NetlinkMessage<NetfilterMessage>;

pub struct Entry {
    pub flow: Flow,
    /// At least one end may still send.
    pub is_open: bool,
    /// The entry has seen a reset.
    pub is_reset: bool,
    /// The entry was made for a packet from the middle of a connection, and nothing has answered that packet.
    pub is_unanswered: bool,
}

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
            filters.push(nest(CTA_TUPLE_REPLY, &[Tuple::Ip(vec![IPTuple::SourceAddress(backend)])]));
            filters.push(nest(CTA_FILTER, &[flags]));
        }
        self.dump(backend, filters, |Entry { flow, is_open, .. }| {
            if is_open && flow.backend != flow.frontend {
                visit(flow)
            }
        })
    }

    /// Finds the entry of the connection from `client` to `frontend` in whatever zone. That walks the whole table.
    pub fn find_anywhere(&mut self, client: SocketAddr, frontend: SocketAddr) -> io::Result<Option<Flow>> {
        let mut found = None;
        self.dump(Some(client.ip()), Vec::new(), |Entry { flow, .. }| {
            found = found.or(Some(flow).filter(|it| (it.client, it.frontend) == (client, frontend)))
        })?;
        Ok(found)
    }

    fn dump(&mut self, like: Option<IpAddr>, filters: Vec<DefaultNla>, visit: impl FnMut(Entry)) -> io::Result<()> {
        // The netlink crate's `Get` message cannot mark an unknown attribute as nested.
        let dump = ConntrackMessage::Other { message_type: ConntrackMessageType::Get.into(), attributes: filters };
        self.exchange(&[request(like, NLM_F_DUMP, dump)], visit)?.into_iter().collect()
    }

    /// Returns the entries that now have the flows' clients, frontends and zones.
    pub fn look_up(&mut self, flows: &[Flow]) -> io::Result<Vec<Entry>> {
        let mut found = Vec::new();
        self.each(flows, NLM_F_ACK, |flow| ConntrackMessage::Get(key(flow)), |entry| found.push(entry))?;
        Ok(found)
    }

    /// Deletes the entries that now have the flows' clients, frontends and zones, whatever their ids.
    pub fn forget(&mut self, flows: &[Flow]) -> io::Result<()> {
        self.each(flows, NLM_F_ACK, |flow| ConntrackMessage::Delete(key(flow)), drop).map(drop)
    }

    /// Deletes each flow's entry if its id still matches, and returns the flows whose entry was deleted.
    pub fn cut(&mut self, flows: &[Flow]) -> io::Result<Vec<Flow>> {
        let id = |flow: &Flow| Attribute::Other(DefaultNla::new(CTA_ID, flow.id.into()));
        self.each(flows, NLM_F_ACK, |flow| ConntrackMessage::Delete([key(flow), vec![id(flow)]].concat()), drop)
    }

    /// Deletes each flow's entry if it still leads to the flow's backend. Unlike an id, that tells the entry from one that
    /// has just replaced it: the kernel derives the id from the entry's place in memory, which it uses again at once.
    pub fn cut_by_backend(&mut self, flows: &[Flow]) -> io::Result<()> {
        let delete = |flow: &Flow| {
            ConntrackMessage::Delete(in_zone(Attribute::CtaTupleReply(tuple(flow.backend, flow.peer)), flow))
        };
        self.each(flows, NLM_F_ACK, delete, drop).map(drop)
    }

    /// Makes an entry for each flow that has none, which translates the flow to its `backend`. Returns the flows that
    /// got an entry.
    pub fn create(&mut self, flows: &[Flow]) -> io::Result<Vec<Flow>> {
        let new = |flow: &Flow| {
            let address = match flow.backend.ip() {
                IpAddr::V4(ip) => DefaultNla::new(CTA_NAT_V4_MINIP, ip.octets().into()),
                IpAddr::V6(ip) => DefaultNla::new(CTA_NAT_V6_MINIP, ip.octets().into()),
            };
            let port = DefaultNla::new(CTA_PROTONAT_PORT_MIN, flow.backend.port().to_be_bytes().into());
            // The connection's sequence numbers are not known, so conntrack must not check them.
            // In TIME_WAIT and with CLOSE_INIT, the entry gives way to a new connection from the same port. Firewalls
            // still count its packets as established.
            let flags = IP_CT_TCP_FLAG_BE_LIBERAL | IP_CT_TCP_FLAG_CLOSE_INIT;
            let flagged = |side| ProtoInfoTCP::Other(DefaultNla::new(side, [flags; 2].into()));
            let tcp = vec![
                ProtoInfoTCP::State(TIME_WAIT),
                flagged(CTA_PROTOINFO_TCP_FLAGS_ORIGINAL),
                flagged(CTA_PROTOINFO_TCP_FLAGS_REPLY),
            ];
            let rest = vec![
                Attribute::CtaTupleReply(tuple(flow.frontend, flow.client)),
                Attribute::Other(nest(CTA_NAT_DST, &[address, nest(CTA_NAT_PROTO, &[port])])),
                Attribute::CtaTimeout(CREATED_SECONDS),
                Attribute::CtaStatus(Status::Confirmed | Status::FixedTimeout),
                Attribute::CtaProtoInfo(vec![ProtoInfo::TCP(tcp)]),
            ];
            ConntrackMessage::New([key(flow), rest].concat())
        };
        self.each(flows, NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL, new, drop)
    }

    /// Sends a request about each flow. Returns the flows for which an entry was there, or for a creation was not.
    fn each(
        &mut self,
        flows: &[Flow],
        flags: u16,
        body: impl Fn(&Flow) -> ConntrackMessage,
        mut visit: impl FnMut(Entry),
    ) -> io::Result<Vec<Flow>> {
        let mut done = Vec::new();
        for batch in flows.chunks(BATCH) {
            let requests = Vec::from_iter(batch.iter().map(|flow| request(Some(flow.client.ip()), flags, body(flow))));
            for (flow, outcome) in batch.iter().zip(self.exchange(&requests, &mut visit)?) {
                match outcome {
                    Ok(()) => done.push(*flow),
                    Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(done)
    }

    /// Sends the requests, visits each entry in the answers, and returns how each request ended.
    fn exchange(&mut self, requests: &[Vec<u8>], mut visit: impl FnMut(Entry)) -> io::Result<Vec<io::Result<()>>> {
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
                        inner: NetfilterMessageInner::Conntrack(ConntrackMessage::New(attributes)),
                        ..
                    }) => entry(&attributes).into_iter().for_each(&mut visit),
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

fn nest(kind: u16, inner: &[impl Nla]) -> DefaultNla {
    let mut value = vec![0; inner.buffer_len()];
    inner.emit(&mut value);
    DefaultNla::new(kind | NLA_F_NESTED, value)
}

/// The attributes that name a flow's entry.
fn key(flow: &Flow) -> Vec<Attribute> {
    in_zone(Attribute::CtaTupleOrig(tuple(flow.client, flow.frontend)), flow)
}

/// A kernel without zones refuses even the zone 0.
fn in_zone(tuple: Attribute, flow: &Flow) -> Vec<Attribute> {
    let zone = (flow.zone != 0).then(|| Attribute::Other(DefaultNla::new(CTA_ZONE, flow.zone.to_be_bytes().into())));
    [tuple].into_iter().chain(zone).collect()
}

fn tuple(from: SocketAddr, to: SocketAddr) -> Vec<Tuple> {
    vec![
        Tuple::Ip(vec![IPTuple::SourceAddress(from.ip()), IPTuple::DestinationAddress(to.ip())]),
        Tuple::Proto(vec![
            ProtoTuple::Protocol(Protocol::Tcp),
            ProtoTuple::SourcePort(from.port()),
            ProtoTuple::DestinationPort(to.port()),
        ]),
    ]
}

/// Returns the attribute's value, if the attribute is of this kind.
fn value_of<const N: usize>(attribute: &DefaultNla, kind: u16) -> Option<[u8; N]> {
    let mut value = [0; N];
    (attribute.kind() == kind && attribute.value_len() == N).then(|| attribute.emit_value(&mut value))?;
    Some(value)
}

fn entry(attributes: &[Attribute]) -> Option<Entry> {
    let (mut original, mut reply, mut id, mut zone, mut status) = (None, None, None, None, Status::empty());
    for attribute in attributes {
        match attribute {
            Attribute::CtaTupleOrig(tuple) => {
                original = ends(tuple);
                if let Some(Tuple::Other(other)) = tuple.last() {
                    zone = value_of(other, CTA_TUPLE_ZONE);
                }
            }
            Attribute::CtaTupleReply(tuple) => reply = ends(tuple),
            Attribute::CtaStatus(bits) => status = *bits,
            Attribute::Other(other) => {
                (id, zone) = (id.or(value_of(other, CTA_ID)), zone.or(value_of(other, CTA_ZONE)))
            }
            _ => {}
        }
    }
    let (((client, frontend), (backend, peer)), state) = (original.zip(reply)?, state(attributes));
    Some(Entry {
        flow: Flow { client, frontend, backend, peer, id: id?, zone: zone.map_or(0, Zone::from_be_bytes) },
        // The kernel leaves out the state of a connection that is offloaded to a flowtable.
        is_open: state.is_none_or(|state| OPEN_STATES.contains(&state)),
        is_reset: state == Some(CLOSE),
        is_unanswered: state == Some(ESTABLISHED) && !status.contains(Status::SeenReply),
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offloaded_entry_has_no_state_and_counts_as_open() {
        let [client, frontend, backend] =
            ["10.244.1.7:40000", "10.96.0.7:80", "10.244.2.2:8080"].map(|it| it.parse().unwrap());
        let offloaded = [
            Attribute::CtaTupleOrig(tuple(client, frontend)),
            Attribute::CtaTupleReply(tuple(backend, client)),
            Attribute::CtaStatus(Status::DstNat | Status::SeenReply | Status::Offload),
            Attribute::Other(DefaultNla::new(CTA_ID, vec![0; 4])),
        ];
        let found = entry(&offloaded).unwrap();
        assert_eq!((found.flow, found.is_open), (Flow { backend, ..Flow::between(client, frontend, 0) }, true));
    }
}
