//! The time from a handover until connections that are kept open have reached the new leader.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::{task::JoinSet, time::sleep};

use crate::{
    failover, gauges,
    load::{self, Load},
    samples::Samples,
    step_down::{LEAD_IN, PROXY_REST},
    support::*,
};

pub const FEW: usize = 64;
const MANY: usize = 5000;
const OTHER_ENTRIES: u32 = 100_000;
/// A pause that is long enough for kube-proxy to rest.
pub const AFTERMATH: Duration = Duration::from_millis(1500);

/// Idle clients that connect again when they are reset, and never otherwise.
pub struct Clients {
    states: Arc<Mutex<Vec<State>>>,
    _tasks: JoinSet<()>,
}

#[derive(Clone)]
struct State {
    pod: String,
    reached: Instant,
    ended: Instant,
    resets: usize,
}

impl Clients {
    pub async fn start(address: &str, count: usize, leader: &str) -> Self {
        let new = State { pod: String::new(), reached: Instant::now(), ended: Instant::now(), resets: 0 };
        let (states, mut tasks) = (Arc::new(Mutex::new(vec![new; count])), JoinSet::new());
        for index in 0..count {
            let (states, address) = (states.clone(), address.to_owned());
            tasks.spawn(async move {
                for _ in 0..10_000 {
                    if let Ok(mut connection) = KeptConnection::try_open(&address).await {
                        let update = |change: &dyn Fn(&mut State)| change(&mut states.lock().unwrap()[index]);
                        update(&|state| (state.pod, state.reached) = (connection.pod.clone(), Instant::now()));
                        connection.end().await;
                        update(&|state| state.ended = Instant::now());
                    }
                    states.lock().unwrap()[index].resets += 1;
                }
            });
        }
        let clients = Self { states, _tasks: tasks };
        clients.await_all_at(leader).await;
        clients.take_resets();
        clients
    }

    /// Returns when the last client was reset, and when the last client reached this pod.
    pub async fn await_all_at(&self, pod: &str) -> (Instant, Instant) {
        eventually("every kept connection has moved", async || {
            let states = self.states.lock().unwrap();
            want!(states.iter().filter(|state| state.pod != pod).count(), 0);
            Ok((states.iter().map(|it| it.ended).max().unwrap(), states.iter().map(|it| it.reached).max().unwrap()))
        })
        .await
    }

    pub fn take_resets(&self) -> Vec<usize> {
        self.states.lock().unwrap().iter_mut().map(|state| std::mem::take(&mut state.resets)).collect()
    }
}

struct Bench<'a> {
    w: &'a World,
    leader: Leader,
    samples: &'a mut Samples,
}

pub async fn measure(w: &World, samples: &mut Samples) {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let (_operator, agent) = (gauges::start_operator(w), w.agent().await);
    let _other_agent = w.place_agent(Placement { on_node_b: true, ..Placement::default() }, &[]);
    let probe = json!({"httpGet": {"port": 8080}});
    let leader = w.elect_redis(&["node-b", "node-a"], json!({"staleConnections": "Keep"})).await;
    let mut bench = Bench { w, leader, samples };

    let clients = bench.clients(FEW).await;
    for _ in 0..20 {
        bench.step_down("kept/Keep", None).await;
    }
    bench.samples.add_count("kept/Keep/moved", clients.take_resets().iter().sum());

    w.patch("leaderelections/web", json!({"spec": {"staleConnections": "Reset"}})).await;
    // The measurement begins after the quick repeats of the agent's first search.
    sleep(Duration::from_secs(10)).await;
    bench.samples.add("agent/cpu", gauges::cpu_share(&agent.daemon, Duration::from_secs(60)).await);
    bench.samples.add("agent/idle", gauges::peak_memory(&agent.daemon));

    // The two cases take turns, so that a noisy minute hits both alike.
    for _ in 0..2 {
        for _ in 0..15 {
            bench.step_down("kept/quiet", Some(&clients)).await;
        }
        crowd_conntrack(w).await;
        for _ in 0..10 {
            bench.step_down("kept/crowded", Some(&clients)).await;
        }
        run("conntrack", &["--delete", "--dst", "10.96.255.1"]).await;
    }
    let busy = async {
        for round in 0..20 {
            sleep(PROXY_REST / 20 * round).await;
            bench.step_down("kept/busy", Some(&clients)).await;
        }
    };
    tokio::select! {
        () = busy => {}
        () = w.keep_changing_a_service() => panic!("the other Service has stopped changing"),
    }
    drop(clients);

    let clients = bench.clients(MANY).await;
    for _ in 0..10 {
        bench.step_down("kept/many", Some(&clients)).await;
    }
    drop(clients);
    bench.samples.add("agent/peak", gauges::peak_memory(&agent.daemon));

    w.patch("leaderelections/web", json!({"spec": {"probe": probe}})).await;
    let clients = bench.clients(FEW).await;
    for _ in 0..10 {
        bench.unplug(&clients).await;
    }
}

/// With the default chart, and no field set.
pub async fn by_default(w: &World, samples: &mut Samples) {
    w.install_whole_chart(&["--set=crds.enabled=false"]).await;
    let leader = w.elect_redis(&["node-b", "node-a"], json!({"staleConnections": null})).await;
    let mut bench = Bench { w, leader, samples };
    let clients = bench.clients(FEW).await;
    for _ in 0..20 {
        bench.step_down("default/kept", Some(&clients)).await;
    }
    drop(clients);
    w.kubectl(&["delete", "pods", "web-0", "web-1"]).await;
    failover::roll(w, "default/rolled", samples).await;
}

impl Bench<'_> {
    async fn clients(&self, count: usize) -> Clients {
        let clients = Clients::start(&self.w.redis_address("web-leader").await, count, &self.leader.pod).await;
        sleep(AFTERMATH).await;
        clients
    }

    async fn step_down(&mut self, name: &str, clients: Option<&Clients>) {
        let (w, token) = (self.w, self.leader.token);
        self.hand_over(name, clients, async || w.step_down("web", token, None).await).await;
    }

    async fn unplug(&mut self, clients: &Clients) {
        assert_eq!(self.leader.pod, "web-0", "the leader should be on node-b");
        self.hand_over("kept/unplugged", Some(clients), async || drop(run("lab", &["cut"]).await)).await;
        run("lab", &["heal"]).await;
        self.w.outlast(Duration::from_secs(1)).await;
        self.step_down("kept/back", Some(clients)).await;
    }

    async fn hand_over(&mut self, name: &str, clients: Option<&Clients>, cause: impl AsyncFnOnce()) {
        let next = other_than(&self.leader);
        let load = Load::start(&self.w.address("web-leader").await.unwrap());
        sleep(LEAD_IN).await;
        let began = Instant::now();
        cause().await;
        let answered = load.first_answer(next).await;
        self.samples.add_time(&format!("{name}/new"), answered - began);
        if let Some(clients) = clients {
            let (reset, moved) = clients.await_all_at(next).await;
            self.samples.add_time(&format!("{name}/reset"), reset - began);
            self.samples.add_time(&format!("{name}/moved"), moved - began);
        }
        self.samples.add_count(&format!("{name}/failures"), load::failures(&load.finish().await));
        self.leader = self.w.await_leader("web", next).await;
        sleep(AFTERMATH).await;
        for resets in clients.iter().flat_map(|clients| clients.take_resets()) {
            self.samples.add_count("kept/resets", resets);
        }
    }
}

/// Open connections through another Service, as on a busy node.
async fn crowd_conntrack(w: &World) {
    let line = |number: u32| {
        let [_, high, middle, low] = number.to_be_bytes();
        format!(
            "-I -p tcp -s 10.{high}.{middle}.{low} -d 10.96.255.1 --sport 40000 --dport 80 --dst-nat 10.244.255.1:8080 \
             --state ESTABLISHED -u SEEN_REPLY,ASSURED -t 3600\n"
        )
    };
    let file = w.folder.join("entries");
    std::fs::write(&file, String::from_iter((0..OTHER_ENTRIES).map(line))).unwrap();
    run("conntrack", &["--load-file", file.to_str().unwrap()]).await;
    assert!(run("conntrack", &["--count"]).await.trim().parse::<u32>().unwrap() >= OTHER_ENTRIES);
    sleep(AFTERMATH).await;
}
