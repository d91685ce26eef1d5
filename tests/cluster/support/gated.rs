//! Redis servers behind gates, and the faults that Exclusive must outlast. No hook ever makes a server refuse writes, so
//! only the gates keep clients from an old leader.

use super::{
    Leader, NOTE_TERM, OperatorProcess, REDIS, Value, World, Writers, eventually, fixtures, heal_node_b, json,
    redis_pod, run, socket_address, want, with, with_sidecar,
};

pub const GATE: u16 = 16379;
pub const GATE_FLAG: &str = "--gate=16379:6379";
const MEMBERS: [(&str, &str); 3] = [("web-0", "node-a"), ("web-1", "node-b"), ("web-2", "node-a")];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateFault {
    StepDown,
    HungServer,
    KilledSidecar,
    /// The active replica of the operator is killed in a step-down.
    KilledReplica,
    Deleted,
    ForceDeleted,
    /// This fault needs grants.
    FrozenSidecar,
    /// This fault needs grants, and a `solo_scenario`.
    CutNode,
}

impl GateFault {
    pub const WITHOUT_GRANTS: [Self; 6] =
        [Self::StepDown, Self::HungServer, Self::KilledSidecar, Self::KilledReplica, Self::Deleted, Self::ForceDeleted];
    pub const WITH_GRANTS: [Self; 2] = [Self::FrozenSidecar, Self::CutNode];
}

/// A pod with only Redis, and a sidecar that has these flags.
pub async fn redis_with_sidecar(name: &str, node: &str, flags: &[&str]) -> Value {
    let mut pod = redis_pod(name, node);
    pod["spec"]["containers"].as_array_mut().unwrap().remove(0);
    pod["spec"]["terminationGracePeriodSeconds"] = json!(30);
    with_sidecar(&pod, flags).await
}

/// The election `web`, whose Service goes to the gates.
pub fn gated_election(spec: Value) -> Value {
    let service = json!({"ports": [{"port": REDIS, "gatePort": GATE}]});
    fixtures::election("web", with(json!({"listener": {"port": 9090}, "service": service}), spec))
}

pub async fn signal(pid: u32, signal: &str) {
    run("kill", &["-s", signal, &pid.to_string()]).await;
}

pub struct GatedRedis<'a> {
    w: &'a World,
    replicas: Vec<OperatorProcess>,
    pub writers: Writers,
    pub leader: Leader,
}

impl<'a> GatedRedis<'a> {
    /// On each node, one client dials each pod's gate.
    pub async fn start(w: &'a World, grant_seconds: Option<u32>) -> Self {
        let replicas = vec![w.operator().await, w.operator().await];
        let mut this =
            Self { w, replicas, writers: Writers::default(), leader: Leader { pod: String::new(), token: 0 } };
        futures::future::join_all(MEMBERS.map(|(pod, _)| Self::create(w, pod))).await;
        let probe = json!({"httpGet": {"port": 9090, "path": "/probe"}, "periodMilliseconds": 1000, "timeoutMilliseconds": 2000});
        w.apply(&gated_election(json!({"listener": {"grantSeconds": grant_seconds}, "probe": probe}))).await;
        for (pod, _) in MEMBERS {
            this.add_writers(pod).await;
        }
        this.settle_after(0).await;
        this
    }

    async fn create(w: &World, pod: &str) {
        let (_, node) = MEMBERS.into_iter().find(|(name, _)| *name == pod).unwrap();
        w.apply(&redis_with_sidecar(pod, node, &[GATE_FLAG, NOTE_TERM, "--probe=redis-cli -e PING"]).await).await;
        w.await_ready(&[pod]).await;
    }

    async fn add_writers(&mut self, pod: &str) {
        let address = socket_address(&self.w.pod_ip(pod).await, GATE);
        ["node-a", "node-b"].into_iter().for_each(|node| self.writers.add(node, &address));
    }

    /// Waits until a term after this one answers every client, and all members wait in the queue.
    async fn settle_after(&mut self, token: i64) {
        self.leader = eventually("a later term has begun", async || {
            let leader = self.w.labelled_leader("web").await?;
            want!((leader.token > token, self.w.queue("web").await.len()), (true, MEMBERS.len()));
            want!(self.writers.latest_term(), leader.token);
            Ok(leader)
        })
        .await;
        self.writers.await_all_in(self.leader.token).await;
    }

    async fn await_later_answer(&self) {
        eventually("a later term answers", async || {
            want!(self.writers.latest_term() > self.leader.token, true);
            Ok(())
        })
        .await;
    }

    async fn freeze(&self, pid: u32) {
        signal(pid, "STOP").await;
        self.await_later_answer().await;
        signal(pid, "CONT").await;
    }

    async fn replace(&mut self, pod: &str, by_force: bool) {
        let (path, address) = (format!("pods/{pod}"), socket_address(&self.w.pod_ip(pod).await, GATE));
        if by_force {
            self.w.force_delete(&path).await
        } else {
            self.w.delete(&path).await
        }
        self.await_later_answer().await;
        self.writers.retire(&address);
        self.w.await_gone(&path).await;
        Self::create(self.w, pod).await;
        self.add_writers(pod).await;
    }

    /// Strikes the leader, and waits until all is well again.
    pub async fn strike(&mut self, fault: GateFault) {
        if fault == GateFault::CutNode && self.leader.pod != "web-1" {
            self.w.await_problems("web", &[]).await;
            self.w.step_down("web", self.leader.token, Some("web-1")).await;
            self.settle_after(self.leader.token).await;
            assert_eq!(self.leader.pod, "web-1");
        }
        let (w, Leader { pod, token }) = (self.w, self.leader.clone());
        match fault {
            GateFault::StepDown => w.step_down("web", token, None).await,
            GateFault::HungServer => self.freeze(w.process_of(&pod).await).await,
            GateFault::FrozenSidecar => self.freeze(w.sidecar_of(&pod).await).await,
            GateFault::KilledSidecar => {
                signal(w.sidecar_of(&pod).await, "KILL").await;
                self.settle_after(token).await;
                // Each further restart of a container waits twice as long.
                w.step_down("web", self.leader.token, None).await;
                self.replace(&pod, false).await;
            }
            GateFault::KilledReplica => {
                let active = w.active_replica().await.unwrap();
                w.step_down("web", token, None).await;
                self.replicas.retain(|replica| replica.name != active);
                self.replicas.push(w.operator().await);
            }
            GateFault::Deleted | GateFault::ForceDeleted => self.replace(&pod, fault == GateFault::ForceDeleted).await,
            GateFault::CutNode => {
                run("lab", &["cut"]).await;
                self.await_later_answer().await;
                heal_node_b().await;
            }
        }
        self.settle_after(token).await;
    }

    pub fn assert_exclusive(&self) {
        let (violations, all) = (self.writers.violations(), self.writers.answers().len());
        assert!(violations.is_empty(), "{} of {all} answers break Exclusive: {:?}", violations.len(), violations[0]);
        println!("none of {all} answers breaks Exclusive");
    }
}
