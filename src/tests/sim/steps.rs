//! Carries out a replica's steps over a network that delays requests and loses replies.

use litemap::LiteMap;
use serde_json::{Value, json};
use sha2::Digest;

use super::{
    api::{Caches, Kind, key},
    sabotage::Sabotage,
    tokens::ENSEMBLE,
    world::{NAME, World, millis, note},
};
use crate::{
    api::{
        Event,
        keys::{self, OwnService, PodKey},
    },
    election::{
        ApiStep, Call, Election, Fault, FaultKind, Lane, Outcome, Pod, ProbeCall, SeatStep, Service, Shape, Step,
    },
};

const API_TIMEOUT: u64 = 5000;

/// An outcome, and what the reply puts into the cache.
type Reply = (Outcome, Box<dyn FnOnce(&mut Caches)>);

fn failed(kind: FaultKind, why: &str) -> Outcome {
    Outcome::Failed(Fault::new(kind, why))
}

fn showing<T: Kind>(outcome: Outcome, objects: Vec<T>) -> Reply {
    let store = move |caches: &mut Caches| {
        objects.into_iter().for_each(|it| drop(T::cached(caches).replied(&key(it.name()), it.clone())))
    };
    (outcome, Box::new(store))
}

/// A step in the transcript's words.
fn describe(step: &Step) -> String {
    let short = |name: &String| name[name.len().saturating_sub(3)..].to_owned();
    let detail = match step {
        Step::Api(ApiStep::Claim { status, pod, .. }) => format!("{} for term {}", pod.name, status.term.unwrap()),
        Step::Api(write @ (ApiStep::Promote(_) | ApiStep::Demote { .. } | ApiStep::Label { .. })) => {
            let (pod, keys) = write.pod_keys().unwrap();
            let keys = [PodKey::Role, PodKey::Term, PodKey::Ended].map(|key| keys.get(key).unwrap_or("-"));
            format!("at v{}, role/term/ended {}", pod.version, keys.join("/"))
        }
        Step::Seats(SeatStep::Reseat(change)) => {
            let joining: Vec<_> = change.join.iter().map(|seat| String::from_utf8_lossy(&seat.payload)).collect();
            format!("delete {:?}, create {joining:?}", change.leave.iter().map(short).collect::<Vec<_>>())
        }
        Step::Seats(SeatStep::TakeToken { seat, .. }) => format!("on seat {}", short(seat)),
        Step::Api(ApiStep::Steer { member, term, .. }) => format!("{member:?}, {term:?}"),
        Step::Api(ApiStep::Report { status, .. }) => {
            format!("{:?}", status.conditions.iter().map(|it| (&it.reason, &it.message)).collect::<Vec<_>>())
        }
        _ => return step.purpose().to_string(),
    };
    format!("{} ({detail})", step.purpose())
}

fn body(step: &Step) -> Value {
    match step {
        Step::Api(ApiStep::Claim { status, .. } | ApiStep::GiveUp { status, .. } | ApiStep::Report { status, .. }) => {
            json!(status)
        }
        Step::Call(call) => json!(call.notice),
        _ => Value::Null,
    }
}

impl World {
    /// A request to the API server. `done` gets `None` if no reply comes in time; the request may land all the same.
    pub fn request<R: 'static>(
        &mut self,
        replica: usize,
        timeout: u64,
        serve: impl FnOnce(&mut Self) -> R + 'static,
        done: impl FnOnce(&mut Self, Option<R>) + 'static,
    ) {
        let (life, travel, lost) = (self.replicas[replica].life, self.travel(), self.chance(self.weather.lost_replies));
        if !self.reaches_api(replica) {
            return self.in_life(replica, 20, |world| done(world, None));
        }
        if lost || travel >= timeout {
            self.hinder(timeout);
            self.after(travel, |world| drop(serve(world)));
            return self.in_life(replica, timeout, |world| done(world, None));
        }
        self.after(travel, move |world| {
            let (reply, back) = (serve(world), world.rng.u64(1..5));
            if world.replicas[replica].life == life {
                world.in_life(replica, back, |world| done(world, Some(reply)));
            }
        });
    }

    pub fn start(&mut self, replica: usize, mut step: Step) {
        if let (Some(Sabotage::LazyClaim), Step::Api(ApiStep::Claim { election, status, .. })) =
            (self.sabotage, &mut step)
            && status.term == election.status.term
        {
            **status = election.status.clone();
        }
        self.correct_the_claim(&mut step);
        if self.transcript.is_some() {
            self.sent.update(format!("{} {} {}", self.time, step.purpose(), body(&step)));
        }
        let number = self.api.next_version().0 as u64;
        if self.driver(replica).running.contains_key(&step.lane()) {
            // A deleted election's last seat write is still under way in this session.
            let id = self.tenure(replica).id;
            return self.in_tenure(replica, id, 50, move |world| {
                if number <= world.driver(replica).forgotten {
                    return;
                }
                if world.is_active(replica) {
                    return world.start(replica, step);
                }
                world.record(replica, number, &step, &failed(FaultKind::Conflict, "the Lease has lapsed"));
            });
        }
        self.driver(replica).running.insert(step.lane(), (number, step.clone()));
        let lane = step.lane();
        match &step {
            Step::Probe(call) if call.repeat.is_some() => {
                return self.repeat(replica, number, call.clone(), self.time_of(call.began).saturating_sub(self.time));
            }
            Step::Probe(call) => {
                let (outcome, delay) = self.probe(replica, call);
                return self.in_life(replica, delay, move |world| world.finish(replica, &lane, number, outcome));
            }
            Step::Prove { .. } => {
                self.prove_both(replica, number);
                return self.maybe_strike(replica);
            }
            Step::Call(call) if call.notice.event == Event::StillLeader => {
                return self.call_worker(replica, number, call);
            }
            _ => self.check_deadline(replica),
        }
        if let Step::Call(call) = &step {
            return self.call(replica, number, call);
        }
        note!(self, "{} sends: {}", self.identity(replica), describe(&step));
        self.ledger.writes += 1;
        if let Step::Api(ApiStep::Adjust { pod, keys }) = &step {
            self.check_adjustment(pod, keys);
        }
        let hasty = self.sabotaged(replica, &step);
        if !hasty {
            self.maybe_ambush(replica, &step);
        }
        if hasty {
            self.in_life(replica, 1, move |world| world.finish(replica, &lane, number, Outcome::Done));
        } else if let Step::Seats(step) = step {
            self.write_seats(replica, number, step);
        } else {
            let (who, sent) = (self.identity(replica), self.time);
            let serve = move |world: &mut Self| {
                let reply = world.serve(&step);
                note!(world, "    api, for {who}: {}: {:?}", step.purpose(), reply.0);
                if matches!(step, Step::Api(ApiStep::Promote(_)))
                    && world.time - sent > API_TIMEOUT
                    && reply.0 != Outcome::Done
                {
                    world.count("late promotions that failed");
                }
                reply
            };
            let id = self.tenure(replica).id;
            self.request(replica, API_TIMEOUT, serve, move |world, reply| {
                let (outcome, store) = reply.unwrap_or((failed(FaultKind::Unavailable, "no reply"), Box::new(|_| ())));
                if let Some(tenure) = world.replicas[replica].tenure.as_mut().filter(|tenure| tenure.id == id) {
                    store(tenure.caches.as_mut().unwrap());
                    world.finish(replica, &lane, number, outcome);
                }
            });
        }
        self.maybe_strike(replica);
    }

    /// Makes the replica believe that the step is done, if the sabotage is to leave it out.
    fn sabotaged(&mut self, replica: usize, step: &Step) -> bool {
        match (self.sabotage, step) {
            (Some(Sabotage::NoClaim), Step::Api(ApiStep::Claim { election, status, .. })) => {
                self.driver(replica).believed_status = Some((election.version, *status.clone()));
            }
            (Some(Sabotage::LazyDemotion), Step::Api(ApiStep::Demote { pod, keys })) if !pod.keys_of(NAME).leads() => {
                let keys = [(NAME.to_owned(), keys.clone())].into_iter().collect();
                self.driver(replica).believed_pod = Some(Pod { election_keys: keys, ..(**pod).clone() });
            }
            _ => return false,
        }
        true
    }

    /// The step with this number, unless it has ended.
    pub fn running(&mut self, replica: usize, lane: &Lane, number: u64) -> Option<&mut Step> {
        let (running, step) = self.replicas[replica].tenure.as_mut()?.driver.running.get_mut(lane)?;
        (*running == number).then_some(step)
    }

    pub fn finish(&mut self, replica: usize, lane: &Lane, number: u64, outcome: Outcome) {
        if self.running(replica, lane, number).is_some() {
            let (_, step) = self.driver(replica).running.remove(lane).unwrap();
            self.record(replica, number, &step, &outcome);
        }
    }

    pub fn cancel(&mut self, replica: usize, lane: &Lane) {
        // A repeat that has become its last probe lets that end.
        if let (number, Step::Call(_) | Step::Probe(ProbeCall { repeat: Some(_), .. })) =
            self.driver(replica).running[lane]
        {
            self.finish(replica, lane, number, Outcome::Cancelled);
        }
    }

    pub fn fail_seat_step(&mut self, replica: usize) {
        if let Some(&(number, _)) = self.driver(replica).running.get(&Lane::Seats) {
            self.finish(replica, &Lane::Seats, number, failed(FaultKind::Unavailable, "session lost"));
        }
    }

    /// There is no timeout: the step ends when the server has dealt with it, or when the session is given up.
    fn write_seats(&mut self, replica: usize, number: u64, step: SeatStep) {
        let Some(session) = self.tenure(replica).session else { return self.fail_seat_step(replica) };
        match step {
            SeatStep::TakeToken { above, .. } => self.settle_offset(replica, session, above),
            _ => self.settle_offset(replica, session, None),
        }
        let (who, life, lost) =
            (self.identity(replica), self.replicas[replica].life, self.chance(self.weather.lost_replies));
        let travel = self.weather.zookeeper_back_at[replica].saturating_sub(self.time) + self.travel();
        self.after(travel, move |world| {
            let outcome = world.multi(session, &step);
            note!(world, "    zookeeper, for {who}: {}: {outcome:?}", Step::from(step.clone()).purpose());
            let outcome = if lost { failed(FaultKind::Unavailable, "connection lost") } else { outcome };
            let (view, position, last_token) =
                (world.zookeeper.view(session), world.position(), world.last_token_for(replica));
            if world.replicas[replica].life != life {
                return;
            }
            world.in_life(replica, 1, move |world| {
                let Some(tenure) =
                    world.replicas[replica].tenure.as_mut().filter(|tenure| tenure.session == Some(session))
                else {
                    return;
                };
                tenure.last_token = last_token;
                match &outcome {
                    Outcome::Failed(Fault { kind: FaultKind::Unavailable, .. }) => tenure.children = None,
                    Outcome::Token(_) | Outcome::Done
                        if matches!(step, SeatStep::TakeToken { .. } | SeatStep::Confirm) => {}
                    _ => tenure.children = Some(view.into()),
                }
                if let Outcome::Token(token) = outcome {
                    world.replicas[replica].high_water.raise(ENSEMBLE, position);
                    world.issue(replica, number, token, 5000);
                } else {
                    world.finish(replica, &Lane::Seats, number, outcome);
                }
                world.reread(replica);
            });
        });
    }

    fn call(&mut self, replica: usize, number: u64, call: &Call) {
        let (event, lane) = (call.notice.event, Step::Call(Box::new(call.clone())).lane());
        self.check_call(call);
        self.ledger.writes += 1;
        if self.has_grants() && event != Event::StateChanged {
            note!(self, "{} calls {} on {}", self.identity(replica), event.name(), call.pod.name);
            self.maybe_ambush(replica, &Step::Call(Box::new(call.clone())));
            return self.call_worker(replica, number, call);
        }
        let (delay, outcome) = match event {
            _ if !self.reaches_pod(replica, &call.pod) => {
                (millis(call.timeout), failed(FaultKind::Unavailable, "timeout"))
            }
            Event::IsLeader if self.refuses_to_lead(&call.pod) => (2, failed(FaultKind::Refused, "500")),
            _ if self.chance(self.weather.failing_listeners) => (2, failed(FaultKind::Refused, "500")),
            // Once the faults have stopped a turn goes on, so that there is a state to settle in.
            Event::TakeLeadership if self.weather.has_cleared => return,
            Event::TakeLeadership => (self.rng.u64(1..6000), Outcome::Done),
            _ => (self.rng.u64(1..200), Outcome::Done),
        };
        let is_late = self.api.election().is_some_and(|it| it.status.term > call.notice.term);
        if event == Event::NotLeader && is_late && outcome == Outcome::Done {
            self.count("old leaders that were told late");
        }
        if event != Event::StateChanged {
            note!(
                self,
                "{} calls {} on {}: {outcome:?} in {delay} ms",
                self.identity(replica),
                event.name(),
                call.pod.name
            );
        }
        self.in_life(replica, delay, move |world| world.finish(replica, &lane, number, outcome));
    }

    /// A write that is conditional on the object's version. One that changes nothing leaves the version as it is.
    fn patch<T: Kind>(&mut self, old: &T, change: impl FnOnce(&mut Self, &mut T) -> bool) -> Reply {
        match T::stored(&mut self.api).get(old.name()).cloned() {
            None => {
                let (name, uid) = (key(old.name()), old.uid().clone());
                (Outcome::Gone, Box::new(move |caches| drop(T::cached(caches).remove(&name, &uid))))
            }
            Some(current) if current.version() != old.version() => {
                showing(failed(FaultKind::Conflict, "409"), vec![current])
            }
            Some(_) if self.weather.frozen.as_deref() == Some(old.name()) => {
                self.count("writes that were refused");
                (failed(FaultKind::Refused, "403"), Box::new(|_| ()))
            }
            Some(mut current) => {
                let changed = change(self, &mut current);
                showing(Outcome::Done, vec![if changed { self.put(current) } else { current }])
            }
        }
    }

    fn serve(&mut self, step: &Step) -> Reply {
        let member = PodKey::Member.of(NAME);
        match step {
            Step::ListPods => {
                let pods: Vec<Pod> =
                    self.api.pods.values().filter(|pod| pod.keys_of(NAME).has(PodKey::Role)).cloned().collect();
                showing(Outcome::Listed(pods.iter().map(|pod| (pod.uid.clone(), pod.version)).collect()), pods)
            }
            Step::Api(ApiStep::FindPod { name, uid }) => {
                let found = self.api.pods.get(name).cloned();
                showing(
                    if found.as_ref().is_some_and(|pod| pod.uid == *uid) { Outcome::Done } else { Outcome::Gone },
                    found.into_iter().collect(),
                )
            }
            Step::Api(write) if let Some((pod, keys)) = write.pod_keys() => self.patch(&**pod, |world, pod| {
                if matches!(step, Step::Api(ApiStep::Promote(_))) {
                    world.check_promotion(pod, keys.token(PodKey::Term).unwrap());
                }
                if !matches!(step, Step::Api(ApiStep::Adjust { .. })) {
                    world.ledger.forged.remove(&pod.uid);
                }
                let cost = pod.deletion_cost_with(NAME, keys);
                let changed = std::mem::replace(&mut pod.deletion_cost, cost) != cost || pod.keys_of(NAME) != keys;
                pod.election_keys = [(NAME.to_owned(), keys.clone())]
                    .into_iter()
                    .filter(|(_, keys)| *keys != Default::default())
                    .collect();
                changed
            }),
            Step::Api(
                ApiStep::Claim { election, status, .. }
                | ApiStep::GiveUp { election, status }
                | ApiStep::Report { election, status },
            ) => self.patch::<Election>(election, |world, election| {
                world.check_claim(&election.status, status);
                world.check_choice(election, status);
                std::mem::replace(&mut election.status, *status.clone()) != **status
            }),
            Step::Api(ApiStep::Steer { service, member: target, term }) => {
                self.patch::<Service>(service, |world, service| {
                    let old = service.clone();
                    service.selector = LiteMap::from_iter([(
                        member,
                        target.as_ref().map_or(keys::NOBODY.to_owned(), ToString::to_string),
                    )]);
                    service.term.clone_from(term);
                    target.iter().for_each(|uid| world.check_steering(service, uid));
                    *service != old
                })
            }
            Step::Api(ApiStep::CreateService { election, kind, resets }) => {
                match self.api.services.get(&kind.name(NAME)).cloned() {
                    Some(existing) => showing(failed(FaultKind::Conflict, "409"), vec![existing]),
                    None => {
                        let service = Service {
                            name: kind.name(NAME),
                            uid: self.api.next_uid(),
                            election: (*kind == OwnService::Leader).then(|| NAME.to_owned()),
                            selector: LiteMap::from_iter([match kind {
                                OwnService::Leader => (member, keys::NOBODY.to_owned()),
                                OwnService::Followers => (PodKey::Follower.of(NAME), keys::TRUE.to_owned()),
                            }]),
                            reaches_unready_pods: election.spec.candidates().admits_unready_pods(),
                            owned: Some(shape(election)),
                            resets: *resets,
                            ..Service::default()
                        };
                        showing(Outcome::Done, vec![self.put(service)])
                    }
                }
            }
            Step::Api(ApiStep::ReshapeService { election, service, .. }) => {
                self.patch::<Service>(service, |_, service| {
                    service.owned = Some(shape(election));
                    true
                })
            }
            Step::Api(ApiStep::AskForResets { service, resets }) => {
                self.patch::<Service>(service, |_, service| std::mem::replace(&mut service.resets, *resets) != *resets)
            }
            Step::Api(ApiStep::Evict { pod }) => self.patch::<Pod>(pod, |world, pod| {
                world.check_eviction(pod);
                world.replace_pod(pod, 1000);
                pod.terminating = true;
                true
            }),
            other => panic!("no history asks for {other:?}"),
        }
    }
}

fn shape(election: &Election) -> Shape {
    let ports = election.spec.ports_of(crate::api::keys::OwnService::Leader).collect();
    Shape { owner: Some(election.uid.clone()), cluster_ip_only: true, ports, opened_to_unready_pods: false }
}
