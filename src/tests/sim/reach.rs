//! What a replica's lookout finds out: its own health, the nodes' answers, and the standby's opinion.

use std::{net::IpAddr, ops::Range};

use super::world::{World, note};
use crate::election::{Doubt, Opinion, Pod, Pulse, Reach};

const PING_TIMEOUT: u64 = 500;
const ANSWER_TIME: u64 = 1250;

pub fn address_of(node: &str) -> IpAddr {
    [10, 0, 1, node.bytes().last().unwrap()].into()
}

impl World {
    /// The times in which the replica's pings to this node are lost.
    fn gaps(&self, replica: usize, node: IpAddr) -> impl Iterator<Item = &Range<u64>> {
        let lost = self.weather.lost_nodes.iter().filter(move |(lost, _)| *lost == node).map(|(_, time)| time);
        let is_other = node != address_of(["node-0", "node-1"][replica]);
        lost.chain(&self.weather.cuts_from_pods[replica])
            .chain(self.weather.cuts_from_other_nodes[replica].iter().filter(move |_| is_other))
    }

    pub fn reaches_node(&self, replica: usize, pod: &Pod) -> bool {
        !self.gaps(replica, pod.host_ip.unwrap()).any(|gap| gap.contains(&self.time))
    }

    /// Gives the real `Pulse` the first and the last ping of each gap, and the pings around the gaps.
    fn pulse(&self, replica: usize, node: IpAddr) -> Pulse {
        let edges = self.gaps(replica, node).flat_map(|gap| [gap.start - 1, gap.start, gap.end - 1, gap.end]);
        let mut pings = Vec::from_iter(edges.chain([self.time.saturating_sub(PING_TIMEOUT), self.time]));
        pings.sort_unstable();
        let mut pulse = Pulse::default();
        for sent in pings {
            let is_lost = self.gaps(replica, node).any(|gap| gap.contains(&sent));
            if sent + if is_lost { PING_TIMEOUT } else { 0 } <= self.time {
                pulse.record(self.instant(sent), !is_lost);
            }
        }
        pulse
    }

    pub fn reach(&self, replica: usize) -> Reach {
        let (process, tenure) = (&self.replicas[replica], self.replicas[replica].tenure.as_ref().unwrap());
        let unwell_until = process.paused_until.max(self.weather.api_back_at[replica]);
        Reach {
            well_since: (unwell_until <= self.time).then(|| self.instant(unwell_until)),
            nodes: ["node-0", "node-1"]
                .map(address_of)
                .map(|node| (node, self.pulse(replica, node)))
                .into_iter()
                .collect(),
            opinion: tenure.driver.doubt.as_ref().and_then(|(_, _, opinion)| *opinion),
        }
    }

    /// The lookout wakes an election when a node falls silent, and when it answers again.
    pub fn announce_gap(&mut self, length: u64) {
        for delay in [PING_TIMEOUT, length] {
            self.after(delay, |world| {
                (0..2).for_each(|it| {
                    if world.replicas[it].tenure.is_some() {
                        world.wake(it)
                    }
                })
            });
        }
    }

    pub fn lose_a_node(&mut self) {
        let (node, length) = (format!("node-{}", self.rng.u8(0..2)), self.rng.u64(100..20_000));
        note!(self, "{node} is cut off for {length} ms");
        self.weather.lost_nodes.push((address_of(&node), self.time..self.time + length));
        self.announce_gap(length);
    }

    pub fn doubt(&mut self, replica: usize, doubt: Option<Doubt>) {
        let (time, driver) = (self.time, self.driver(replica));
        if driver.doubt.as_ref().map(|(old, ..)| &old.uid) != doubt.as_ref().map(|it| &it.leader.uid) {
            driver.doubt = doubt.map(|doubt| (doubt.leader, time, None));
            self.ask_the_standby(replica, time);
        }
    }

    fn ask_the_standby(&mut self, replica: usize, began: u64) {
        let id = self.tenure(replica).id;
        self.in_tenure(replica, id, ANSWER_TIME, move |world| {
            let Some((leader, ..)) = world.driver(replica).doubt.clone().filter(|(_, at, _)| *at == began) else {
                return;
            };
            let (other, standby) = (1 - replica, &world.replicas[1 - replica]);
            let answers = standby.candidate.is_some() && standby.paused_until <= world.time && world.reaches_api(other);
            let opinion = match answers.then(|| world.reaches_pod(other, &leader)) {
                Some(true) => Opinion::Reaches,
                Some(false) => Opinion::DoesNotReach,
                None => Opinion::Missing,
            };
            if world.reaches_api(replica) {
                if opinion == Opinion::Reaches {
                    world.count("leaders that the standby vouched for");
                }
                world.driver(replica).doubt = Some((leader, began, Some(opinion)));
                world.wake(replica);
            }
            world.ask_the_standby(replica, began);
        });
    }
}
