//! What to do about a leader's id that matches no member.
//!
//! Wrong advice would send traffic to the wrong pod under a green status. So a setting is suggested only if the payload
//! mentions one member alone, the setting finds that one, and it would find the others too.

use std::{collections::BTreeSet, net::IpAddr};

use regex_syntax::escape;

use super::hosts::hosts;
use crate::{
    api::{IdPattern, template::split_ordinal},
    election::{
        model::Pod,
        view::{Place, View},
    },
};

/// The host of a URL, which may be an IPv6 address; and an address in a DNS name.
const HOST_PATTERNS: [&str; 3] = ["://([^:/]+)", r"://(\[[^\]]+\])", r"(\d+-\d+-\d+-\d+\.[\w.-]+)"];
/// The most workloads whose pods' names go into one pattern.
const MOST_SHAPES: usize = 4;

pub fn advise(view: &View<'_>, head: &Place<'_>) -> String {
    let (spec, id) = (&view.election.spec, String::from_utf8_lossy(head.id));
    if head.seat.payload.is_empty() {
        return "Add a probe that only the leader passes".to_owned();
    }
    if let Some(pod) = named_by(view, &id).filter(|_| spec.participant_id.is_some()) {
        return format!("If that is pod {}, remove participantId", pod.name);
    }
    let payload = String::from_utf8_lossy(&head.seat.payload);
    let mut mentioned = view.members().filter(|pod| is_mentioned(pod, &payload));
    let advice = match (mentioned.next(), mentioned.next()) {
        (Some(one), Some(other)) => Some(format!(
            "Its payload mentions both {} and {}, so set an idPattern that picks out the leader",
            one.name, other.name
        )),
        (Some(pod), None) => by_pattern(view, pod, &head.seat.payload),
        (None, _) => by_template(view, &id),
    };
    advice.unwrap_or_else(|| {
        let remedy = match (spec.probe.is_some(), spec.id_pattern.is_some()) {
            (true, _) => "None passes the probe either, so the leader may be outside podSelector",
            (false, true) => "If a member leads, mend idPattern, or add a probe that only the leader passes",
            (false, false) => {
                "If a member leads, give the id's form in participantId, pick it out with idPattern, or add a probe that \
                 only the leader passes"
            }
        };
        remedy.to_owned()
    })
}

/// The one member that is the id's host.
fn named_by<'a>(view: &View<'a>, id: &str) -> Option<&'a Pod> {
    let hosts = hosts(id);
    only(
        view.members()
            .map(AsRef::as_ref)
            .filter(|pod| hosts.iter().any(|host| host.names(pod, &view.election.namespace))),
    )
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn is_mentioned(pod: &Pod, text: &str) -> bool {
    let addresses = pod.addresses().flat_map(|ip| [ip.to_string(), ip.to_string().replace('.', "-")]);
    addresses.chain([pod.name.clone()]).any(|word| contains_word(text, &word))
}

/// web-1 is not in web-10.
fn contains_word(text: &str, word: &str) -> bool {
    text.split(word).skip(1).any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
}

/// Suggests a `participantId` for an id that is a member's ordinal, or has the name of a member's node.
fn by_template(view: &View<'_>, id: &str) -> Option<String> {
    let template = |pod: &Pod| match pod.node.as_deref() {
        _ if split_ordinal(&pod.name).is_some_and(|(_, ordinal)| ordinal == id) => Some("{ordinal}".to_owned()),
        Some(node) if id.starts_with(node) && contains_word(id, node) => {
            let port = id[node.len()..].strip_prefix(':').filter(|port| port.parse::<u16>().is_ok());
            port.map(|port| format!("{{node}}:{port}")).or((id == node).then(|| "{node}".to_owned()))
        }
        _ => None,
    };
    let (pod, template) = only(view.members().map(AsRef::as_ref).filter_map(|pod| Some((pod, template(pod)?))))?;
    Some(format!("If that is pod {}, set participantId: '{template}'", pod.name))
}

/// Suggests an `idPattern` for a payload that mentions this member.
fn by_pattern(view: &View<'_>, pod: &Pod, payload: &[u8]) -> Option<String> {
    // The domain is part of the id, since it tells this pod from its namesake in another namespace.
    let has_domain = String::from_utf8_lossy(payload).contains(&format!("{}.", pod.name));
    let shapes: BTreeSet<String> = view.members().map(AsRef::as_ref).map(name_shape).collect();
    let names = (shapes.len() <= MOST_SHAPES).then(|| {
        let alternatives =
            shapes.iter().map(|shape| if has_domain { format!(r"{shape}\.[\w.-]+") } else { shape.clone() });
        Vec::from_iter(alternatives).join("|")
    });
    let own = names.into_iter().chain(pod.addresses().map(address_shape)).map(|shape| format!("({shape})"));
    let finds_the_pod = |pattern: &String| {
        let id = IdPattern::new(pattern).ok().and_then(|pattern| pattern.extract([payload].into_iter()).pop()?);
        id.and_then(|id| named_by(view, &String::from_utf8_lossy(id))).is_some_and(|named| named.uid == pod.uid)
    };
    match HOST_PATTERNS.map(str::to_owned).into_iter().chain(own).find(finds_the_pod) {
        Some(pattern) => {
            let instead = if view.election.spec.participant_id.is_some() { "remove participantId and " } else { "" };
            Some(format!("If that is pod {}, {instead}set idPattern: '{pattern}'", pod.name))
        }
        None => has_domain.then(|| {
            format!(
                "The domain there is not that of pod {} in namespace {}, so see whether the path is another \
                 installation's",
                pod.name, view.election.namespace
            )
        }),
    }
}

/// The stem is spelled out, because in a binary payload the byte before the name can look like a letter.
fn name_shape(pod: &Pod) -> String {
    let literal = |stem: &str| escape(stem).replace(r"\-", "-");
    let hash = pod.labels.get("pod-template-hash").map(|hash| format!("-{hash}"));
    match (pod.name.rsplit_once('-'), hash) {
        (Some((stem, _)), Some(hash)) => format!(r"{}-\w+-\w{{5}}", literal(stem.strip_suffix(&hash).unwrap_or(stem))),
        (Some((stem, _)), None) if split_ordinal(&pod.name).is_some() => format!(r"{}-\d+", literal(stem)),
        (Some((stem, _)), None) => format!(r"{}-\w+", literal(stem)),
        (None, _) => literal(&pod.name),
    }
}

/// The first number is spelled out for the same reason.
fn address_shape(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => format!(r"{}\.\d+\.\d+\.\d+", address.octets()[0]),
        IpAddr::V6(address) => format!("{:x}:[0-9a-f:]+", address.segments()[0]),
    }
}
