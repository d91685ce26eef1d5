//! Other shapes than the fleet, which show how time and memory grow.

use crate::{fleet, gauges, phantoms::Phantoms, samples::Samples, support::*, takeover};

pub async fn cold_start(w: &World, name: &str, elections: usize, members: usize, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    fleet::cold_start(w, &phantoms.elections(w, elections, members).await, name, samples).await;
}

/// The peak memory of replicas that take over 100 elections, before and after other pods join their namespace.
pub async fn unrelated_pods(w: &World, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    let elections = phantoms.elections(w, 100, fleet::MEMBERS).await;
    let mut operator = fleet::cold_start(w, &elections, "unused", &mut Samples::default()).await;
    for count in [0, 10_000] {
        phantoms.unrelated_pods(w, count).await;
        for _ in 0..3 {
            let name = format!("unrelated-{count}");
            operator = takeover::replace(w, operator, "TERM", &elections, &name, samples).await;
            samples.add(&format!("{name}/memory"), gauges::peak_memory(&operator));
        }
    }
}
