//! Mode Observe: what to do about a leader's id that matches no member.

use std::net::IpAddr;

use regex_syntax::escape;

use crate::{
    api::{IdPattern, template::split_ordinal},
    election::{
        model::Pod,
        view::{Place, View, hosts::hosts},
    },
};

/// The host of a URL, which may be an IPv6 address.
const URL_HOST: [&str; 2] = ["://([^:/]+)", r"://(\[[^\]]+\])"];

pub fn advise(view: &View<'_>, head: &Place<'_>) -> String {
    let spec = &view.election.spec;
    if let Some((pod, pattern)) = fitting_pattern(view, &head.seat.payload) {
        let instead = if spec.participant_id.is_some() { "remove participantId and " } else { "" };
        return format!("if that is pod {}, {instead}set idPattern: '{pattern}'", pod.name);
    }
    match (head.seat.payload.is_empty(), spec.probe.is_some()) {
        (true, _) => "add a probe that only the leader passes",
        (false, true) => "none passes the probe either, so the leader may be outside podSelector",
        (false, false) => {
            "if a member leads, give the id's form in participantId, as in {node}:8080, pick it out with idPattern, or \
             add a probe that only the leader passes"
        }
    }
    .to_owned()
}

/// A member whose name or address is in the payload, and a pattern that finds it there and would find its fellows.
fn fitting_pattern<'a>(view: &View<'a>, payload: &[u8]) -> Option<(&'a Pod, String)> {
    let (election, text) = (view.election, String::from_utf8_lossy(payload));
    let members = || view.facts.pods.iter().filter(|pod| election.selects(pod));
    let is_mentioned = |pod: &Pod| text.contains(&pod.name) || pod.addresses().any(|ip| text.contains(&ip.to_string()));
    // It may be mentioned only as web-1 is in web-10. The pattern is the same for both.
    let model = members().find(|pod| is_mentioned(pod))?;
    let shapes = [name_shape(model)].into_iter().chain(model.addresses().map(address_shape));
    URL_HOST.map(str::to_owned).into_iter().chain(shapes.map(|shape| format!("({shape})"))).find_map(|pattern| {
        let id = IdPattern::new(&pattern).ok()?.extract([payload].into_iter()).pop()??;
        let hosts = hosts(str::from_utf8(id).ok()?);
        let mut named = members().filter(|pod| hosts.iter().any(|host| host.names(pod, &election.namespace)));
        named.next().filter(|_| named.next().is_none()).map(|pod| (&**pod, pattern))
    })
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
