//! 1,000 elections of 5 pods, all in one namespace.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures::{StreamExt, channel::mpsc, stream};
use tokio::{sync::Mutex, time::sleep};

use crate::{
    floor::{Floor, Queue},
    gauges,
    mirror::Mirror,
    phantoms::{self, Election, Phantoms, WIDTH},
    probes,
    samples::Samples,
    step_down::Pair,
    support::*,
    takeover,
};

pub const ELECTIONS: usize = 1000;
pub const MEMBERS: usize = 5;
const LOST: usize = 200;
/// One election in so many has a foreign contender when ZooKeeper freezes.
const CONTESTED_EVERY: usize = 10;
const HANDOVERS: usize = 15;
/// The default timeout of a ZooKeeper session.
pub const SESSION: Duration = Duration::from_secs(15);
pub const IDLE: Duration = Duration::from_secs(30);

pub async fn measure(w: &World, samples: &mut Samples) {
    let phantoms = Phantoms::start(w).await;
    let elections = phantoms.elections(w, ELECTIONS, MEMBERS).await;
    let mut operator = cold_start(w, &elections, "fleet", samples).await;
    samples.add_count("fleet/connections", gauges::zookeeper_connections().await);
    await_endpoints(w, &elections).await;

    let before = gauges::writes().await;
    samples.add("idle/cpu", gauges::cpu_share(&operator, IDLE).await);
    samples.add("idle/writes", gauges::writes().await - before);
    swap("among/zoocrat", Pair::zoocrat(w).await, samples).await;
    lose_leaders(w, &elections[..LOST], "lost/zoocrat", async |_| {}, samples).await;

    let before = terms(w).await;
    for signal in ["TERM", "KILL"] {
        samples.add("fleet/peak", gauges::peak_memory(&operator));
        operator = takeover::replace(w, operator, signal, &elections, signal, samples).await;
    }
    samples.add_count("moved", moved_since(w, &before).await);

    lose_ensemble(w, &elections, "frozen", samples).await;
    probes::measure(w, &elections, &operator, samples).await;
    samples.add("fleet/peak", gauges::peak_memory(&operator));
}

pub async fn measure_floor(w: &World, samples: &mut Samples) {
    let (phantoms, floor) = (Phantoms::start(w).await, Floor::new(w).await);
    let elections = phantoms.elections(w, ELECTIONS, MEMBERS).await;
    let queues = cold_start_floor(w, &floor, &elections, "fleet", samples).await;
    let queues: Vec<Mutex<Queue>> = queues.into_iter().map(Mutex::new).collect();
    await_endpoints(w, &elections).await;

    swap("among/Floor", Pair::floor(w, &floor).await, samples).await;
    let hand_over = async |index: usize| floor.hand_over(&mut *queues[index].lock().await, false).await;
    lose_leaders(w, &elections[..LOST], "lost/Floor", hand_over, samples).await;
}

async fn swap(name: &str, mut pair: Pair<'_>, samples: &mut Samples) {
    for _ in 0..HANDOVERS {
        pair.swap().await.record(name, samples);
    }
}

pub async fn terms(w: &World) -> Vec<Value> {
    w.list("leaderelections", "").await.iter().map(|it| json!([it["status"]["term"], it["status"]["leader"]])).collect()
}

/// How many of these terms have ended, once a seat that nobody has adopted would be gone.
pub async fn moved_since(w: &World, before: &[Value]) -> usize {
    w.znodes("").await.outlast_a_session(SESSION.as_secs()).await;
    terms(w).await.iter().zip(before).filter(|(now, then)| now != then).count()
}

pub fn names(elections: &[Election], suffix: &str) -> Vec<String> {
    elections.iter().map(|election| format!("{}{suffix}", election.name)).collect()
}

/// Measures from the start of the operator's process until every status says that its pod leads and that all is
/// written.
pub async fn cold_start(w: &World, elections: &[Election], name: &str, samples: &mut Samples) -> OperatorProcess {
    let (leaders, writes) = (Mirror::leaders(w).await, gauges::api_writes().await);
    let (lab_cpu, began, operator) = (gauges::lab_cpu(), Instant::now(), gauges::start_operator(w));
    samples.add_time(&format!("{name}/time"), leaders.await_all(&names(elections, ""), |_, _| true).await - began);
    samples.add_time(&format!("{name}/cpu"), gauges::cpu_time(&operator));
    samples.add(&format!("{name}/memory"), gauges::peak_memory(&operator));
    for ((program, after), (_, before)) in gauges::lab_cpu().into_iter().zip(lab_cpu) {
        samples.add(&format!("{name}/{program}"), after - before);
    }
    samples.add(&format!("{name}/writes"), gauges::api_writes().await - writes);

    let pods = w.list("pods", "").await;
    let pods: BTreeMap<String, &Value> = pods.iter().map(|pod| (text(&pod["metadata"]["name"]), pod)).collect();
    let selectors = Mirror::selectors(w).await;
    for Election { name, members, .. } in elections {
        for member in members {
            let leads = leaders.get(name) == member.name;
            let role = &pods[&member.name]["metadata"]["labels"][format!("role.zoocrat.io/{name}")];
            assert_eq!(role, if leads { "leader" } else { "follower" });
            assert_eq!(selectors.get(&format!("{name}-leader")) == member.uid, leads);
        }
    }
    operator
}

pub async fn cold_start_floor(
    w: &World,
    floor: &Floor<'_>,
    elections: &[Election],
    name: &str,
    samples: &mut Samples,
) -> Vec<Queue> {
    let (leaders, began) = (Mirror::leaders(w).await, Instant::now());
    let open = stream::iter(elections).map(|election| floor.open(&election.object, &election.members));
    let queues = open.buffered(WIDTH).collect().await;
    samples.add_time(&format!("{name}/Floor"), leaders.await_all(&names(elections, ""), |_, _| true).await - began);
    queues
}

/// Waits until Kubernetes' own controllers have caught up.
pub async fn await_endpoints(w: &World, elections: &[Election]) {
    let (services, selectors) = (names(elections, "-leader"), Mirror::selectors(w).await);
    for mirror in [Mirror::slices(w).await, Mirror::endpoints(w).await] {
        mirror.await_all(&services, |service, uid| selectors.get(service) == uid).await;
    }
}

/// Marks the leaders unready, as Kubernetes does when their node is lost, and has Floor `react` to each. The time
/// counts from the first of those writes.
async fn lose_leaders(
    w: &World,
    elections: &[Election],
    name: &str,
    react: impl AsyncFn(usize),
    samples: &mut Samples,
) {
    let (services, selectors, slices) =
        (names(elections, "-leader"), Mirror::selectors(w).await, Mirror::slices(w).await);
    let members = elections.iter().flat_map(|election| &election.members);
    let members: BTreeMap<&str, &str> = members.map(|member| (member.uid.as_str(), member.name.as_str())).collect();
    let old: Vec<String> = services.iter().map(|service| selectors.get(service)).collect();
    let is_successor = |_: &str, uid: &str| members.contains_key(uid) && !old.iter().any(|old| old == uid);

    let began = Instant::now();
    let (lost, reactions) = mpsc::unbounded();
    let lose = async |(index, uid): (usize, &String)| {
        phantoms::make_unready(w, members[uid.as_str()]).await;
        lost.unbounded_send(index).unwrap();
    };
    tokio::join!(
        stream::iter(old.iter().enumerate()).for_each_concurrent(WIDTH, lose),
        reactions.take(old.len()).for_each_concurrent(WIDTH, |index| react(index)),
    );
    samples.add_time(&format!("{name}/steered"), selectors.await_all(&services, is_successor).await - began);
    samples.add_time(&format!("{name}/slices"), slices.await_all(&services, is_successor).await - began);
    await_endpoints(w, elections).await;
}

/// Freezes ZooKeeper until every Service is closed, and then lets it run again.
pub async fn lose_ensemble(w: &World, elections: &[Election], name: &str, samples: &mut Samples) {
    let (services, selectors) = (names(elections, "-leader"), Mirror::selectors(w).await);
    let (mut foreigner, mut contested) = (w.znodes("").await, Vec::new());
    for Election { name, .. } in elections.iter().step_by(CONTESTED_EVERY) {
        foreigner.path = format!("/{}/{name}", w.namespace);
        foreigner.sit(b"vm").await;
        contested.push(format!("{name}-leader"));
    }
    eventually("the foreign contenders are seen", async || {
        sleep(Duration::from_secs(1)).await;
        let has_one = |it: &&Value| it["status"]["participants"].as_array().unwrap().iter().any(|it| it["id"] == "vm");
        want!(w.list("leaderelections", "").await.iter().filter(has_one).count(), contested.len());
        Ok(())
    })
    .await;
    let server = std::fs::read_to_string(lab_folder().join("pid/zookeeper")).unwrap();
    run("kill", &["-s", "STOP", server.trim()]).await;
    let frozen = Instant::now();
    let last = selectors.await_all(&services, |_, member| member == "none").await;
    samples.add_time(&format!("{name}/first"), selectors.earliest(&services) - frozen);
    samples.add_time(&format!("{name}/contested"), selectors.await_all(&contested, |_, _| true).await - frozen);
    samples.add_time(&format!("{name}/last"), last - frozen);
    drop(foreigner);

    let leaders = Mirror::leaders(w).await;
    run("kill", &["-s", "CONT", server.trim()]).await;
    let thawed = Instant::now();
    samples.add_time(
        &format!("{name}/reopened"),
        selectors.await_all(&services, |_, member| member != "none").await - thawed,
    );
    leaders.await_all(&names(elections, ""), |_, _| true).await;
    await_endpoints(w, elections).await;
}

/// Changes every spec, and waits until the operator has seen each change.
pub async fn edit(w: &World, elections: &[Election], spec: Value) {
    let patch = json!({"spec": spec});
    let edit =
        async |election: &Election| drop(w.patch(&format!("leaderelections/{}", election.name), patch.clone()).await);
    stream::iter(elections).for_each_concurrent(WIDTH, edit).await;
    eventually("every status has caught up", async || {
        sleep(Duration::from_secs(1)).await;
        let mut elections = w.list("leaderelections", "").await;
        elections.retain(|it| it["status"]["observedGeneration"] != it["metadata"]["generation"]);
        want!(elections.len(), 0);
        Ok(())
    })
    .await;
}
