//! Step-down requests.

use std::sync::Arc;

use super::{request::Request, shortlist::Shortlist, successor};
use crate::{
    api::{
        self, RefusedRequest, Token,
        keys::{self, PodKey},
    },
    election::{
        model::{Pod, Topic},
        view::{Ineligibility, View},
    },
    util::text::printable,
};

/// Judges what needs no answer from anybody. [`review`] does the rest.
pub fn judge<'a>(view: &View<'a>) -> Request<'a> {
    let election = view.election;
    let Some(text) = &election.step_down else { return Request::Idle };
    let RefusedRequest { step_down, successor, .. } = refusal(view, "");

    // A refusal is final. Otherwise the leader would change, unasked, whenever the obstacle went away.
    let earlier = view.record.refused_step_down();
    if let Some(earlier) = earlier.filter(|earlier| earlier.step_down == step_down && earlier.successor == successor) {
        return Request::Refused(earlier.clone());
    }
    let refuse = |message: String| Request::Refused(refusal(view, &message));

    if let Some(why) = view.seats.refuses_step_down() {
        return refuse(why.to_owned());
    }
    let token = match text.parse::<Token>() {
        Ok(token) => token,
        Err(error) => return refuse(format!("{} is \"{step_down}\", but {error}", keys::STEP_DOWN)),
    };
    let claim = match (view.record.token(), view.record.claim()) {
        (Some(term), Some(claim)) if token == term => claim,
        (Some(term), _) if token <= term => return Request::Idle,
        _ => return refuse(format!("there is no term {token}; take the token from status.term")),
    };
    let is_under_way = view.term_memory.ending.is_some()
        || view.pod(&claim.pod_uid).is_none_or(|pod| view.keys_of(pod).token(PodKey::Ended) >= Some(token));
    if view.is_cut_off() && !is_under_way {
        return refuse(format!("nobody can be promoted until ensemble {} is back", election.spec.ensemble));
    }
    let grant = if is_under_way { Request::Granted } else { Request::Unconfirmed };

    // The annotation of an earlier request names the very pod that leads now. That is no reason to refuse this one.
    let Some(name) = successor.as_ref().filter(|name| **name != claim.pod) else { return grant(None) };

    let Some(pod) = view.facts.pods.iter().find(|pod| pod.name == *name) else {
        return refuse(format!("the successor {name} is not a member of this election"));
    };
    if let Some(reason) = view.ineligibility(pod).map(Ineligibility::end_reason) {
        return refuse(format!("the successor {name} is not eligible: {reason}"));
    }
    match can_go_first(view, pod) {
        Some(true) => grant(Some(pod)),
        Some(false) => {
            refuse(format!("the successor {name} waits behind a foreign contender, which is never overtaken"))
        }
        None => Request::Idle,
    }
}

/// Whether only our own seats are ahead of the pod's. `None` until the pod is seen seated.
fn can_go_first(view: &View<'_>, pod: &Pod) -> Option<bool> {
    let position = view.places().iter().position(|place| place.pod.is_some_and(|seated| seated.uid == pod.uid))?;
    Some(view.places().iter().take(position).all(|place| place.ours))
}

/// Judges an unconfirmed request by whether anybody could follow the leader.
pub fn review<'a>(view: &View<'a>, list: &Shortlist<'a>, named: Option<&'a Arc<Pod>>) -> Request<'a> {
    let claim = view.record.claim();
    if !view.places().first().zip(claim).is_some_and(|(head, claim)| head.is_claimed(claim)) {
        return Request::Unconfirmed(named);
    }
    let passes = |pod: &Pod| successor::passes_check(view, list, pod);
    let got = |pod: &Pod| Some(list.fresh(view, Topic::Check, pod)?.fault()?.to_string());
    let is_answered = match (named, successor::best(view, list)) {
        (Some(named), _) if let Some(got) = got(named) => {
            return Request::Refused(refusal(view, &format!("the successor {} fails the check: {got}", named.name)));
        }
        (Some(named), _) => passes(named).is_some(),
        (None, None) if list.asks_check && !view.foreign_contender_waits() => {
            let failures = list.contenders.iter().filter_map(|it| Some(format!("; {}: {}", it.pod.name, got(it.pod)?)));
            let message = format!("no other member passes the check{}", failures.collect::<String>());
            return Request::Refused(refusal(view, &message));
        }
        (None, None) => true,
        // A leader that is told to stop serves nobody from then on, so it is not told until the slowest has answered.
        (None, Some((_, is_certain))) if view.election.spec.listener.is_some() => is_certain,
        (None, Some(_)) => list.contenders.iter().any(|it| passes(it.pod) == Some(true)),
    };
    if is_answered && view.term_memory.is_confirmed { Request::Granted(named) } else { Request::Unconfirmed(named) }
}

/// The name counts until the term's seat is given up. From then on it only keeps its pod at the front.
pub fn named_successor<'a>(view: &View<'a>, request: &Request<'a>) -> Option<&'a Arc<Pod>> {
    let (Request::Unconfirmed(Some(named)) | Request::Granted(Some(named))) = *request else { return None };
    let (claim, places) = (view.record.claim()?, view.places());
    let is_first = places.first().and_then(|head| head.pod).is_some_and(|head| head.uid == named.uid);
    (is_first || places.iter().any(|place| place.seat.name == claim.seat)).then_some(named)
}

fn refusal(view: &View<'_>, message: &str) -> RefusedRequest {
    let election = view.election;
    let successor = election.successor.as_deref().map(|name| printable(name.trim(), api::MAX_NAME));
    RefusedRequest {
        step_down: printable(election.step_down.as_deref().unwrap_or_default(), api::MAX_NAME),
        successor: successor.filter(|name| !name.is_empty()),
        message: printable(message, api::MAX_MESSAGE),
    }
}
