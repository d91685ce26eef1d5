//! Other shapes than the fleet, which show how time and memory grow.

use crate::{fleet, floor::Floor, gauges, phantoms::Phantoms, samples::Samples, support::*, takeover};

pub async fn cold_start(w: &World, name: &str, elections: usize, members: usize, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    fleet::cold_start(w, &phantoms.elections(w, elections, members).await, name, samples).await;
}

/// Starts 100 elections in a namespace that has other pods too, then replaces the replica.
pub async fn hundred(w: &World, name: &str, unrelated: usize, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    phantoms.unrelated_pods(w, unrelated).await;
    let elections = phantoms.elections(w, 100, fleet::MEMBERS).await;
    let operator = fleet::cold_start(w, &elections, name, samples).await;
    let successor = takeover::replace(w, operator, "TERM", &elections, name, samples).await;
    samples.add(&format!("{name}/successor"), gauges::peak_memory(&successor));
}

pub async fn hundred_floor(w: &World, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    let elections = phantoms.elections(w, 100, fleet::MEMBERS).await;
    fleet::cold_start_floor(w, &Floor::new(w).await, &elections, "hundred", samples).await;
}
