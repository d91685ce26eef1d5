//! The time from the request for a handover until the ClusterIP answers from the new leader.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::{
    floor::{Floor, Queue},
    gauges,
    load::{self, Load, Trace},
    mirror::Mirror,
    phantoms::Member,
    samples::Samples,
    support::*,
};

/// kube-proxy applies a change at once only if it has applied none for a second.
pub const PROXY_REST: Duration = Duration::from_millis(1000);
pub const LEAD_IN: Duration = Duration::from_millis(150);
/// The load goes on this much longer, so that it reaches the end of the plot.
const LEAD_OUT: Duration = Duration::from_millis(150);

/// Two pods behind the Service `web-leader`, and a way to swap them.
pub struct Pair<'a> {
    w: &'a World,
    /// The first pod leads.
    pods: [Member; 2],
    way: Way<'a>,
    address: String,
    selectors: Mirror,
    slices: Mirror,
}

enum Way<'a> {
    Zoocrat,
    Floor(&'a Floor<'a>, Queue),
    Labels,
}

pub struct Handover {
    answered: Duration,
    /// The time until the Service's selector named the new leader. The baseline Labels changes no selector.
    steered: Option<Duration>,
    /// The time until the Service's EndpointSlice named the new leader.
    sliced: Duration,
    /// The time that kube-proxy took to apply the change.
    proxied: Duration,
    failures: usize,
    trace: Trace,
}

impl<'a> Pair<'a> {
    /// An operator must run.
    pub async fn zoocrat(w: &'a World) -> Self {
        w.elect(json!({}), 2).await;
        Self::new(w, Way::Zoocrat).await
    }

    pub async fn floor(w: &'a World, floor: &'a Floor<'a>) -> Self {
        w.ready_pods(2).await;
        let queue = floor.open(&w.apply(&fixtures::election("web", json!({}))).await, &members(w).await).await;
        Self::new(w, Way::Floor(floor, queue)).await
    }

    async fn labels(w: &'a World) -> Self {
        w.ready_pods(2).await;
        w.label("pods/web-0", json!({"role": "leader"})).await;
        w.apply(&fixtures::service("web-leader", json!({"selector": {"role": "leader"}}))).await;
        Self::new(w, Way::Labels).await
    }

    async fn new(w: &'a World, way: Way<'a>) -> Self {
        w.await_answer("web-leader", "web-0").await;
        sleep(PROXY_REST).await;
        let address = w.address("web-leader").await.unwrap();
        Self {
            w,
            pods: members(w).await,
            way,
            address,
            selectors: Mirror::selectors(w).await,
            slices: Mirror::slices(w).await,
        }
    }

    /// Swaps the pods under a load, which runs from shortly before the swap until kube-proxy is at rest again.
    pub async fn swap(&mut self) -> Handover {
        let w = self.w;
        let token = w.try_get("leaderelections/web").await.unwrap_or_default()["status"]["term"].clone();
        let (proxy_time, load) = (gauges::proxy_time().await, Load::start(&self.address));
        sleep(LEAD_IN).await;

        let (began, [old, new]) = (Instant::now(), &self.pods);
        match &mut self.way {
            Way::Zoocrat => w.step_down("web", token, None).await,
            Way::Floor(floor, queue) => {
                w.step_down("web", token, None).await;
                floor.hand_over(queue, true).await;
                floor.report(queue).await;
            }
            Way::Labels => {
                w.label(&format!("pods/{}", old.name), json!({"role": "follower"})).await;
                w.label(&format!("pods/{}", new.name), json!({"role": "leader"})).await;
            }
        }
        let answered = load.first_answer(&new.name).await - began;
        let steered = match self.way {
            Way::Labels => None,
            _ => Some(self.selectors.await_value("web-leader", &new.uid).await - began),
        };
        let sliced = self.slices.await_value("web-leader", &new.uid).await - began;
        sleep(PROXY_REST + LEAD_OUT).await;
        let requests = load.finish().await;
        let (trace, proxied) = (load::trace(&requests, began, &new.name), gauges::proxy_time().await - proxy_time);
        self.pods.swap(0, 1);
        Handover { answered, steered, sliced, proxied, failures: load::failures(&requests), trace }
    }
}

async fn members(w: &World) -> [Member; 2] {
    [Member::of(&w.get("pods/web-0").await), Member::of(&w.get("pods/web-1").await)]
}

impl Handover {
    pub fn record(&self, name: &str, samples: &mut Samples) {
        samples.add_time(&format!("{name}/answered"), self.answered);
        samples.add_count(&format!("{name}/failures"), self.failures);
        samples.add_time(&format!("{name}/sliced"), self.sliced);
        samples.add_time(&format!("{name}/proxied"), self.proxied);
        self.steered.inspect(|steered| samples.add_time(&format!("{name}/steered"), *steered));
    }
}

pub async fn measure(w: &World, samples: &mut Samples) {
    let _operator = gauges::start_operator(w);
    let zoocrat = Pair::zoocrat(w).await;
    w.beside("labels", async |w| {
        let labels = Pair::labels(w).await;
        w.beside("floor", async |w| {
            let floor = Floor::new(w).await;
            let mut pairs = [zoocrat, Pair::floor(w, &floor).await, labels];
            quiet(&mut pairs, samples).await;
            tokio::select! {
                () = busy(&mut pairs, samples) => {}
                () = w.keep_changing_a_service() => panic!("the other Service has stopped changing"),
            }
        })
        .await;
    })
    .await;
}

/// Measures zoocrat and Labels in turn. The lab must run the oldest Kubernetes.
pub async fn measure_on_oldest(w: &World, samples: &mut Samples) {
    let _operator = gauges::start_operator(w);
    let zoocrat = Pair::zoocrat(w).await;
    w.beside("labels", async |w| {
        let mut pairs = [("oldest/zoocrat", zoocrat), ("oldest/Labels", Pair::labels(w).await)];
        for _ in 0..20 {
            for (name, pair) in &mut pairs {
                // The burst has two batches, and kube-proxy earns one batch back each second.
                sleep(PROXY_REST).await;
                pair.swap().await.record(name, samples);
            }
        }
    })
    .await;
}

/// zoocrat and its two baselines take turns, so that a noisy minute hits all alike.
async fn quiet(pairs: &mut [Pair<'_>; 3], samples: &mut Samples) {
    let kinds = [("zoocrat", 1), ("Floor", 2), ("Labels", 5)];
    let mut handovers: [Vec<Handover>; 3] = Default::default();
    for round in 0..100 {
        for (index, (name, _)) in kinds.iter().enumerate().filter(|(_, (_, every))| round % every == 0) {
            let handover = pairs[index].swap().await;
            handover.record(&format!("quiet/{name}"), samples);
            handovers[index].push(handover);
        }
    }
    for ((name, _), mut handovers) in kinds.into_iter().zip(handovers).filter(|((name, _), _)| *name != "Floor") {
        handovers.sort_by_key(|handover| handover.answered);
        samples.traces.push((name.to_owned(), handovers.swap_remove(handovers.len() / 2).trace));
    }
}

/// A handover ends on kube-proxy's beat, so the pauses are spread over its second.
async fn busy([zoocrat, _, labels]: &mut [Pair<'_>; 3], samples: &mut Samples) {
    for (name, pair) in [("busy/zoocrat", zoocrat), ("busy/Labels", labels)] {
        for round in 0..25 {
            sleep(Duration::from_millis(round * 40)).await;
            pair.swap().await.record(name, samples);
        }
    }
}
