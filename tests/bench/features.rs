//! 1,000 elections with more than a Service: what grants cost, and the memory that all features take together.

use std::time::{Duration, Instant};

use crate::{
    fleet::{self, ELECTIONS, IDLE, MEMBERS},
    gauges,
    mirror::Mirror,
    phantoms::Phantoms,
    samples::Samples,
    server::Server,
    support::*,
    takeover,
};

/// Answers events, probes and checks for every phantom pod, and does no work.
fn serve() -> Server {
    let origin = Instant::now();
    Server::start(9090, move || {
        let reading = format!("Zoocrat-Reading: phantom {}", origin.elapsed().as_millis());
        Some(format!("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n{reading}\r\n\r\n42"))
    })
}

pub async fn idle_grants(w: &World, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    let elections = phantoms.elections_with(w, ELECTIONS, MEMBERS, &grants(20)).await;
    let _server = serve();
    let (leaders, operator) = (Mirror::leaders(w).await, gauges::start_operator(w));
    leaders.await_all(&fleet::names(&elections, ""), |_, _| true).await;
    eventually("the last Event is written", async || {
        let before = gauges::writes().await;
        w.outlast(Duration::from_secs(1)).await;
        want!(gauges::writes().await, before);
        Ok(())
    })
    .await;

    let before = gauges::writes().await;
    samples.add("granted/cpu", gauges::cpu_share(&operator, IDLE).await);
    samples.add("granted/writes", gauges::writes().await - before);
    samples.add("granted/memory", gauges::peak_memory(&operator));
}

/// Measures all features together through a cold start, a killed replica and the loss of a shared ensemble.
pub async fn all_together(w: &World, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    // The lab is too small for 1,000 probes at the default period beside the writes of a cold start.
    let patient = Duration::from_secs(5).as_millis();
    let spec = json!({
        "listener": {"port": 9090, "grantSeconds": 20},
        "service": {"followers": true},
        "probe": {"httpGet": {"port": 9090}, "periodMilliseconds": 2000, "timeoutMilliseconds": patient},
        "candidates": {
            "check": {"httpGet": {"port": 9090}, "timeoutMilliseconds": patient},
            "prefer": [{"podSelector": {"matchLabels": {"app.kubernetes.io/name": "service"}}}],
        },
    });
    let elections = phantoms.elections_with(w, ELECTIONS, MEMBERS, &spec).await;
    let _server = serve();
    let (leaders, first) = (Mirror::leaders(w).await, gauges::start_operator(w));
    leaders.await_all(&fleet::names(&elections, ""), |_, _| true).await;
    fleet::await_endpoints(w, &elections).await;
    samples.add("features/cpu", gauges::cpu_share(&first, IDLE).await);
    samples.add("features/peak", gauges::peak_memory(&first));

    let second = takeover::replace(w, first, "KILL", &elections, "features", samples).await;
    fleet::lose_ensemble(w, &elections, "features", samples).await;
    samples.add("features/peak", gauges::peak_memory(&second));
}
