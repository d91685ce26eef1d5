//! Where Services may point, judged after every event.
//!
//! A Service may select the leader, or the last one during a handover between our own pods. If the successor is deleted,
//! the Service may stay for the next handover too. Anything else is a lapse.
//!
//! The operator can end a lapse only by a write, so it gets a moment in which nothing hinders it, and no more.

use std::collections::BTreeMap;

use super::world::{NAME, World};
use crate::{
    api::{
        Token, Uid,
        keys::{self, PodKey},
    },
    election::Service,
};

/// In milliseconds. Most of it is the time until the next proof finds that the session has expired.
const MOMENT: u64 = 2500;
/// `notLeader` and `isLeader` may each take three seconds.
const HANDOVER: u64 = 6000 + MOMENT;
/// A step that has failed is tried again at most this much later.
const BACK_OFF: u64 = 5000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Selection {
    LastLeader { deleted_successors: usize },
    Lapse,
}

#[derive(Default)]
pub struct Steering {
    /// Since when each Service has selected this pod in this way.
    since: BTreeMap<(String, String, Selection), u64>,
    hindered_until: u64,
    /// For each Service, the position among all terms of the latest that it was pointed at.
    pub latest: BTreeMap<Uid, usize>,
}

impl World {
    /// Something keeps the operator from seeing or from writing, for this long.
    pub fn hinder(&mut self, length: u64) {
        let until = &mut self.ledger.steering.hindered_until;
        *until = (*until).max(self.time + length + BACK_OFF);
    }

    fn is_unhindered(&self, replica: usize) -> bool {
        self.is_active(replica)
            && self.replicas[replica].paused_until <= self.time
            && self.replicas[replica].tenure.as_ref().is_some_and(|tenure| tenure.has_listed(self.time))
            && self.reaches_api(replica)
            && self.reaches_zookeeper(replica)
    }

    /// `None` for the leader.
    fn judge_selection(&self, member: &str) -> Option<Selection> {
        let leader = self.api.pods.values().find(|pod| *pod.uid.0 == *member && pod.keys_of(NAME).has(PodKey::Term));
        let another_leads = self.zookeeper.nodes.first().is_some_and(|head| match head.occupant() {
            None => true,
            // In mode Observe another of our pods leads as soon as it is first.
            Some(first) => self.observes() && leader.is_some_and(|leader| leader.tag != first),
        });
        if another_leads || leader.is_some() {
            return another_leads.then_some(Selection::Lapse);
        }
        // A successor has its label before it has the traffic.
        let mut latest_first = self.ledger.terms.iter().rev().map(|(pod, _)| &*pod.0).peekable();
        latest_first.next_if(|pod| self.has_term(pod));
        let last = latest_first.enumerate().find(|(_, pod)| *pod == member || !self.is_deleted(pod));
        Some(match last {
            Some((deleted_successors, pod)) if pod == member => Selection::LastLeader { deleted_successors },
            _ => Selection::Lapse,
        })
    }

    fn is_deleted(&self, uid: &str) -> bool {
        !self.api.pods.values().any(|pod| *pod.uid.0 == *uid && !pod.terminating)
    }

    fn has_term(&self, uid: &str) -> bool {
        self.api.pods.values().any(|pod| *pod.uid.0 == *uid && pod.keys_of(NAME).has(PodKey::Term))
    }

    pub fn check_selectors(&mut self) {
        if !(0..2).any(|replica| self.is_unhindered(replica)) {
            self.hinder(0);
        }
        let selections = self.api.services.values().filter_map(|service| {
            let (_, member) = service.target().filter(|(_, member)| *member != keys::NOBODY)?;
            let key = (service.name.clone(), member.to_owned(), self.judge_selection(member)?);
            let since = self.ledger.steering.since.get(&key).copied().unwrap_or(self.time);
            Some((key, since))
        });
        self.ledger.steering.since = selections.collect();

        let Steering { since, hindered_until, .. } = &self.ledger.steering;
        let overdue = since.iter().find_map(|((service, member, selection), since)| {
            let (limit, what) = match selection {
                Selection::LastLeader { .. } => (HANDOVER, "though no handover is under way"),
                Selection::Lapse => (MOMENT, "which is neither the leader nor the last one"),
            };
            (self.time > since.max(hindered_until) + limit)
                .then(|| format!("Steered: {service} selects {member}, {what}"))
        });
        if !since.is_empty() && self.time > *hindered_until {
            self.count("unhindered moments with a Service off the leader");
        }
        self.require(overdue.is_none(), || overdue.unwrap_or_default());
    }

    /// When a write that points the Service at a pod lands.
    pub fn check_steering(&mut self, service: &Service, pod: &Uid) {
        let term =
            service.term.as_ref().and_then(|token| token.parse::<Token>().ok()).map(|token| (pod.clone(), token));
        let position = self.ledger.terms.iter().rposition(|had| Some(had) == term.as_ref());
        self.require(position.is_some(), || format!("Earned: a Service was pointed at {term:?}, which never led"));
        let before = self.ledger.steering.latest.insert(service.uid.clone(), position.unwrap_or_default());
        self.require(before <= position, || {
            format!("Steered: {} went back to the earlier term {term:?}", service.name)
        });
    }
}
