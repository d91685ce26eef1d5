//! What goes wrong with the replicas, the servers and the network, and when each kind of trouble comes.

use std::{collections::BTreeSet, net::IpAddr, ops::Range};

use fastrand::Rng;

use super::{
    grants::Island,
    world::{FAULTS_UNTIL, NAME, World, note},
};
use crate::{
    api::{Uid, WhenDisconnected},
    election::{
        Election, Pod, Service,
        seat::{self, Tag},
    },
};

/// The kind of faults in a history. The milder kinds make room for the promises that hold only under them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Climate {
    Storm,
    /// One fault of the operator, the API server or a ZooKeeper link at a time. No leader may move.
    Restarts,
    /// Faults of zoocrat's own parts. On a private ensemble they come in heaps. No Service may close.
    OwnParts,
    /// The link to ZooKeeper fails for long. No foreign contender may lead beside a labelled pod.
    Partitions,
    /// Handovers whose writes hang, and little else that could defeat such a write.
    Ambushes,
    /// Checks flap, pods fail, nodes are cordoned, and users pause and step down. The operator suffers nothing.
    Choices,
    /// Workers that are cut off and go on, in a lighter storm.
    Grants,
    /// etcd goes back to a backup, and a private ensemble may lose its data too.
    Restores,
}

impl Climate {
    pub fn is_rough(self) -> bool {
        matches!(self, Self::Storm | Self::Grants)
    }

    pub fn pick(rng: &mut Rng) -> Self {
        [
            Self::Restarts,
            Self::OwnParts,
            Self::Partitions,
            Self::Ambushes,
            Self::Ambushes,
            Self::Choices,
            Self::Choices,
            Self::Choices,
            Self::Grants,
            Self::Grants,
            Self::Grants,
            Self::Grants,
            Self::Restores,
        ]
        .get(rng.usize(0..21))
        .copied()
        .unwrap_or(Self::Storm)
    }
}

/// The chances are in percent.
#[derive(Default)]
pub struct Weather {
    late_requests: u32,
    pub lost_replies: u32,
    stale_watches: u32,
    /// The chance of a crash, a pause or a change of the pods right after a step is sent.
    strikes: u32,
    pub failing_listeners: u32,
    pub ambushes: u32,
    /// How long the next request hangs.
    pub next_travel: Option<u64>,
    /// The next promotion hangs.
    pub is_ambush_pending: bool,
    /// The one object to which every write is refused.
    pub frozen: Option<String>,
    pub api_back_at: [u64; 2],
    pub zookeeper_back_at: [u64; 2],
    /// For each replica, the times in which it reaches no pod and no node.
    pub cuts_from_pods: [Vec<Range<u64>>; 2],
    /// For each replica, the times in which it reaches only its own node, which has the replica's number.
    pub cuts_from_other_nodes: [Vec<Range<u64>>; 2],
    pub lost_nodes: Vec<(IpAddr, Range<u64>)>,
    /// Pods that look ready and answer nothing.
    pub hung: BTreeSet<Uid>,
    pub island: Option<Island>,
    pub has_cleared: bool,
}

/// A second outage never shortens the first, because what waits for its end is already scheduled.
fn prolong(back_at: &mut u64, until: u64) {
    *back_at = until.max(*back_at);
}

impl World {
    pub fn reaches_api(&self, replica: usize) -> bool {
        self.time >= self.weather.api_back_at[replica]
    }

    pub fn reaches_zookeeper(&self, replica: usize) -> bool {
        self.time >= self.weather.zookeeper_back_at[replica]
    }

    pub fn reaches_pod(&self, replica: usize, pod: &Pod) -> bool {
        let is_apart = self.island().is_some_and(|it| (it.replica == replica) != (it.pod == pod.uid));
        !is_apart && self.reaches_node(replica, pod) && !self.weather.hung.contains(&pod.uid)
    }

    pub fn travel(&mut self) -> u64 {
        let late = self.weather.next_travel.take();
        let late = late.or_else(|| self.chance(self.weather.late_requests).then(|| self.rng.u64(100..14_000)));
        late.inspect(|delay| self.hinder(*delay)).unwrap_or_else(|| self.rng.u64(1..10))
    }

    pub fn watch_lag(&mut self) -> u64 {
        let lag = self.chance(self.weather.stale_watches).then(|| self.rng.u64(100..8000));
        lag.inspect(|delay| self.hinder(*delay)).unwrap_or_else(|| self.rng.u64(1..10))
    }

    pub fn begin_faults(&mut self) {
        if self.climate == Climate::Storm {
            let mut level = |levels: &[u32]| *self.rng.choice(levels).unwrap();
            self.weather = Weather {
                late_requests: level(&[0, 0, 3, 10, 20]),
                lost_replies: level(&[0, 0, 3, 10]),
                stale_watches: level(&[0, 0, 5, 30]),
                strikes: level(&[0, 3, 10, 25]),
                failing_listeners: level(&[0, 20]),
                ambushes: level(&[0, 0, 20]),
                ..Weather::default()
            };
        } else if self.climate == Climate::Grants {
            let mut level = |levels: &[u32]| *self.rng.choice(levels).unwrap();
            self.weather = Weather {
                late_requests: level(&[0, 0, 2, 5]),
                lost_replies: level(&[0, 3]),
                stale_watches: level(&[0, 0, 40]),
                strikes: level(&[0, 0, 5]),
                ambushes: level(&[0, 0, 30]),
                ..Weather::default()
            };
            // No work starts before that.
            return self.after(u64::from(self.workers.longest) * 1000, Self::next_fault);
        } else if self.climate == Climate::Restores {
            return self.after(u64::from(self.workers.longest) * 1100, Self::next_fault);
        } else if self.climate == Climate::Ambushes {
            self.weather.ambushes = 50;
        } else if self.climate != Climate::Choices
            && !self.observes()
            && !self.is_bundled
            && (self.climate, self.private) != (Climate::OwnParts, true)
        {
            self.foreigner_joins();
        }
        self.next_fault();
    }

    fn next_fault(&mut self) {
        if self.time >= FAULTS_UNTIL {
            return;
        }
        let pause = match self.climate {
            Climate::Storm => {
                match self.rng.u32(0..14) {
                    0..=2 => self.change_a_pod(),
                    3..=5 => self.user_acts(),
                    6 | 7 => self.zookeeper_fault(),
                    8 => self.freeze_an_object(),
                    9 | 10 => self.sway_the_choice(),
                    11 => self.lose_a_node(),
                    _ => self.replica_fault(25_000),
                }
                *[self.rng.u64(0..30), self.rng.u64(0..5000)].get(self.rng.usize(0..2)).unwrap()
            }
            Climate::Choices => {
                match self.rng.u32(0..12) {
                    0 | 1 => self.change_a_pod(),
                    2 => self.trouble_a_sidecar(),
                    3 => self.foreigner_joins(),
                    4 | 5 => {
                        let successor = self.rng.choice(self.api.pods.keys()).cloned().filter(|_| self.chance(30));
                        self.step_down(successor);
                    }
                    _ => self.sway_the_choice(),
                }
                self.rng.u64(0..5000)
            }
            Climate::Grants => {
                match self.rng.u32(0..20) {
                    0 => self.change_a_pod(),
                    1 => self.user_acts(),
                    2 => self.zookeeper_fault(),
                    3 => self.foreigner_joins(),
                    4 => self.replica_fault(25_000),
                    5 => self.change_the_grant(),
                    6 => self.sway_the_choice(),
                    7 => self.delete_first_seat(),
                    8 | 9 => self.step_down(None),
                    10 if self.is_bundled => self.replace_a_server(),
                    10 | 11 => self.let_another_cluster_in(),
                    _ => self.strand_the_leader(),
                }
                self.rng.u64(0..22_000)
            }
            Climate::Ambushes => {
                match self.rng.choice(self.api.pods.keys()).cloned().filter(|_| self.rng.bool()) {
                    Some(name) => {
                        note!(self, "pod {name} is unready for a moment");
                        self.edit(&name, |pod: &mut Pod| pod.ready = false);
                        self.after(30, move |world| world.edit(&name, |pod: &mut Pod| pod.ready = true));
                    }
                    None if self.chance(40) => self.step_down_for_a_frozen_pod(),
                    None => self.step_down(None),
                }
                self.rng.u64(5000..15_000)
            }
            Climate::Restores => {
                self.restore_etcd_soon();
                self.rng.u64(15_000..40_000)
            }
            Climate::Restarts => {
                self.replica_fault(4000);
                29_000
            }
            Climate::OwnParts if self.private => {
                match self.rng.u32(0..6) {
                    0 => self.replica_fault(25_000),
                    5 => self.let_the_link_flap(),
                    1 => self.spoil_the_spec(),
                    2 => self.cut_from_zookeeper(true),
                    _ => self.lose_the_data(),
                }
                self.rng.u64(0..12_000)
            }
            Climate::OwnParts => {
                if self.chance(30) {
                    self.spoil_the_spec()
                } else {
                    self.cut_from_zookeeper(false)
                }
                29_000
            }
            Climate::Partitions => {
                // On a private ensemble, only a contender that the operator has seen makes it demote.
                self.foreigner_joins();
                let (both, pause) = (self.rng.bool(), self.rng.u64(0..5000));
                self.after(1500, move |world| world.cut_from_zookeeper(both));
                29_500 + pause
            }
        };
        self.after(pause, Self::next_fault);
    }

    fn cut_from_zookeeper(&mut self, both: bool) {
        let (active, length) = (self.active_or_any(), self.rng.u64(1000..25_000));
        for replica in (0..2).filter(|replica| both || *replica == active) {
            note!(self, "{} is cut from ZooKeeper for {length} ms", self.identity(replica));
            prolong(&mut self.weather.zookeeper_back_at[replica], self.time + length);
        }
    }

    /// The active replica reaches no pod, or nothing beyond its own node, but for moments in which a single probe can pass.
    fn let_the_link_flap(&mut self) {
        let (replica, is_nodes_link, mut delay) = (self.active_or_any(), self.rng.bool(), 0);
        for _ in 0..10 {
            let length = self.rng.u64(300..2500);
            let cut = if is_nodes_link { Self::cut_from_other_nodes } else { Self::cut_from_pods };
            self.after(delay, move |world| cut(world, replica, length));
            delay += length + self.rng.u64(30..700);
        }
    }

    fn cut_from_other_nodes(&mut self, replica: usize, length: u64) {
        note!(self, "{} reaches only its own node for {length} ms", self.identity(replica));
        self.weather.cuts_from_other_nodes[replica].push(self.time..self.time + length);
        prolong(&mut self.weather.api_back_at[replica], self.time + length);
        self.announce_gap(length);
    }

    fn cut_from_pods(&mut self, replica: usize, length: u64) {
        note!(self, "{} reaches no pod for {length} ms", self.identity(replica));
        self.weather.cuts_from_pods[replica].push(self.time..self.time + length);
        self.announce_gap(length);
    }

    pub fn lose_the_data(&mut self) {
        note!(self, "zookeeper: loses its data");
        self.ledger.wiped = true;
        self.replace_a_server();
        self.wipe(true);
    }

    /// Faults at random times rarely meet a write in flight, so these follow one.
    pub fn maybe_strike(&mut self, replica: usize) {
        if self.chance(self.weather.strikes) {
            let (delay, length, kind) = (self.rng.u64(0..12), self.rng.u64(500..14_000), self.rng.u32(0..8));
            self.after(delay, move |world| match kind {
                0 | 1 => world.stop(replica, kind == 0, length),
                2 => world.pause(replica, length),
                3 => world.zookeeper_fault(),
                4 => world.user_acts(),
                _ => world.change_a_pod(),
            });
        }
    }

    pub fn active_or_any(&mut self) -> usize {
        (0..2).find(|replica| self.is_active(*replica)).unwrap_or(self.rng.usize(0..2))
    }

    fn pause(&mut self, replica: usize, length: u64) {
        note!(self, "{} is paused for {length} ms", self.identity(replica));
        self.replicas[replica].paused_until = self.replicas[replica].paused_until.max(self.time + length);
    }

    fn replica_fault(&mut self, longest_zookeeper_cut: u64) {
        let (replica, length) = (self.active_or_any(), self.rng.u64(100..22_000));
        let (who, until) = (self.identity(replica), self.time + length);
        match self.rng.u32(0..10) {
            kind @ (0 | 1) => self.stop(replica, kind == 0, length),
            2 => self.pause(replica, length),
            3 => {
                note!(self, "the API server is away for {length} ms");
                self.weather.api_back_at.iter_mut().for_each(|back_at| prolong(back_at, until));
            }
            4 => {
                note!(self, "{who} is cut from the API server for {length} ms");
                prolong(&mut self.weather.api_back_at[replica], until);
            }
            // Reaching no pod would end a grant. It would also fail the first `isLeader`, before there is a leader to keep.
            5 if self.climate == Climate::Restarts && (self.has_grants() || self.open_services().next().is_none()) => {}
            5 => self.cut_from_pods(replica, length),
            6 => self.replace_session(replica),
            7 | 8 => match self.rng.u32(0..3) {
                0 => self.break_watch::<Election>(replica, length),
                1 => self.break_watch::<Pod>(replica, length),
                _ => self.break_watch::<Service>(replica, length),
            },
            _ => {
                let length = length.min(longest_zookeeper_cut);
                note!(self, "{who} is cut from ZooKeeper for {length} ms");
                prolong(&mut self.weather.zookeeper_back_at[replica], self.time + length);
            }
        }
    }

    /// Refuses all writes to one object for a while, as an admission policy can.
    fn freeze_an_object(&mut self) {
        let (pod, length) = (self.some_pod().map(|pod| pod.name), self.rng.u64(100..20_000));
        let objects = [pod.clone(), pod, Some("mine".into()), Some(NAME.into())];
        let Some(name) = self.rng.choice(objects).flatten().filter(|_| self.weather.frozen.is_none()) else { return };
        note!(self, "writes to {name} are refused for {length} ms");
        if name == "mine" {
            self.hinder(length);
        }
        self.weather.frozen = Some(name);
        self.after(length, |world| world.weather.frozen = None);
    }

    fn zookeeper_fault(&mut self) {
        match self.rng.u32(0..10) {
            _ if self.weather.has_cleared => {}
            0..=4 => self.foreigner_joins(),
            5 | 6 => self
                .rng
                .choice(self.zookeeper.sessions.keys())
                .copied()
                .into_iter()
                .for_each(|session| self.expire(session)),
            7 => self.delete_first_seat(),
            8 => {
                note!(self, "zookeeper: someone deletes the path");
                self.wipe(false);
            }
            _ => self.lose_the_data(),
        }
    }

    pub fn foreigner_joins(&mut self) {
        let Some(Election { spec, .. }) = self.api.election() else { return };
        if spec.when_disconnected == Some(WhenDisconnected::Keep) || (self.private && self.climate.is_rough()) {
            return;
        }
        let prefix = seat::seat_prefix(spec.mode, Tag::default(), Tag::default());
        self.create_seat(&prefix, b"foreigner".to_vec(), 0);
        let birth = self.zookeeper.nodes.last().unwrap().birth;
        let stay = if matches!(self.climate, Climate::Restarts | Climate::OwnParts) {
            FAULTS_UNTIL
        } else {
            self.rng.u64(10..25_000) + u64::from(self.workers.longest) * 1000
        };
        note!(self, "a foreign contender joins for {stay} ms");
        self.commit();
        self.after(stay, move |world| {
            if world.zookeeper.nodes.first().is_some_and(|head| head.birth == birth) {
                world.workers.foreigner_until = 0;
            }
            // The members behind it could not be chosen until now.
            let behind = world.zookeeper.nodes.iter().skip_while(|node| node.birth != birth);
            for tag in behind.filter_map(|node| node.occupant()) {
                let pods = world.api.pods.values().filter(|pod| pod.tag == tag);
                world.members.unblocked_at.extend(pods.map(|pod| (pod.uid.clone(), world.time)));
            }
            world.zookeeper.nodes.retain(|node| node.birth != birth);
            world.commit();
        });
    }

    pub fn end_faults(&mut self) {
        note!(self, "the faults stop");
        let Weather {
            api_back_at, zookeeper_back_at, cuts_from_pods, cuts_from_other_nodes, lost_nodes, island, ..
        } = std::mem::take(&mut self.weather);
        self.weather = Weather {
            api_back_at,
            zookeeper_back_at,
            cuts_from_pods,
            lost_nodes,
            island,
            cuts_from_other_nodes,
            has_cleared: true,
            ..Weather::default()
        };
        self.members.failing.clear();
        self.members.changed_at.values_mut().for_each(|at| *at = self.time.max(*at));
        self.calm_the_spec();
    }
}
