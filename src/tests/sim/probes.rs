//! Probes and checks, once or repeated.

use std::sync::Arc;

use super::{
    sabotage::Sabotage,
    world::{World, millis},
};
use crate::election::{Fault, FaultKind, Outcome, ProbeCall, Repeat, Step};

impl World {
    /// How a probe or a question that is sent now ends, and after how long.
    pub fn probe(&mut self, replica: usize, step: &Step) -> (Outcome, u64) {
        let failed = |kind: FaultKind, why: &str| Outcome::Failed(Fault::new(kind, why));
        match step {
            Step::Probe(ProbeCall { pod, probe, .. }) => match self.reaches_pod(replica, pod) {
                true if self.observes() && !self.serves_as_leader(pod) => (failed(FaultKind::Refused, "503"), 2),
                true => (Outcome::Done, 2),
                false => (failed(FaultKind::Unavailable, "timeout"), millis(probe.timeout())),
            },
            Step::Ask(question) => {
                let (outcome, delay) = self.answer(replica, question);
                (if self.sabotage == Some(Sabotage::NoCheck) { Outcome::Done } else { outcome }, delay)
            }
            _ => unreachable!("{step:?} asks no pod"),
        }
    }

    /// Goes on until a probe has another outcome, or the step with this number runs no more.
    pub fn repeat(&mut self, replica: usize, number: u64, repeat: Arc<Repeat>, delay: u64) {
        self.in_life(replica, delay, move |world| {
            let step = Step::one_of(&repeat, world.now().instant);
            let lane = step.lane();
            if world.running(replica, &lane, number).is_none() {
                return;
            }
            let (outcome, took) = world.probe(replica, &step);
            if outcome == repeat.outcome {
                world.count("probes that were repeated with no decision");
                let period = millis(repeat.period);
                return world.repeat(replica, number, repeat, period);
            }
            *world.running(replica, &lane, number).unwrap() = step;
            world.in_life(replica, took, move |world| world.finish(replica, &lane, number, outcome));
        });
    }
}
