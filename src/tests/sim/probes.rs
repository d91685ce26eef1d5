//! Probes and checks, once or repeated.

use super::{
    sabotage::Sabotage,
    world::{World, millis},
};
use crate::election::{Fault, FaultKind, Outcome, ProbeCall, Question, Step};

impl World {
    /// How a call that is sent now ends, and after how long.
    pub fn probe(&mut self, replica: usize, call: &ProbeCall) -> (Outcome, u64) {
        let failed = |kind: FaultKind, why: &str| Outcome::Failed(Fault::new(kind, why));
        match call.question {
            Question::Health(_) => match self.reaches_pod(replica, &call.pod) {
                true if self.observes() && !self.serves_as_leader(&call.pod) => (failed(FaultKind::Refused, "503"), 2),
                true => (Outcome::Done, 2),
                false => (failed(FaultKind::Unavailable, "timeout"), millis(call.timeout)),
            },
            Question::Fitness(_) => {
                let (outcome, delay) = self.answer(replica, call);
                (if self.sabotage == Some(Sabotage::NoCheck) { Outcome::Done } else { outcome }, delay)
            }
        }
    }

    /// Goes on until a probe has another outcome, or the step with this number runs no more.
    pub fn repeat(&mut self, replica: usize, number: u64, call: ProbeCall, delay: u64) {
        self.in_life(replica, delay, move |world| {
            let (single, repeat) = (call.once(world.now().instant), call.repeat.as_ref().unwrap());
            let lane = Step::Probe(single.clone()).lane();
            if world.running(replica, &lane, number).is_none() {
                return;
            }
            let (outcome, took) = world.probe(replica, &single);
            if outcome == repeat.outcome {
                world.count("probes that were repeated with no decision");
                let period = millis(repeat.period);
                return world.repeat(replica, number, call, period);
            }
            *world.running(replica, &lane, number).unwrap() = Step::Probe(single);
            world.in_life(replica, took, move |world| world.finish(replica, &lane, number, outcome));
        });
    }
}
