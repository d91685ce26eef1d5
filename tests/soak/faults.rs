//! The faults. Each round's faults are healed before the next round.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    pressure::{Pressure, Targets},
    support::{
        servers::{Quorum, ZooKeeperServer},
        *,
    },
    web,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InjectedFault {
    StopReplica,
    KillReplica,
    PauseReplica,
    KillServer,
    CutServerFromQuorum,
    CutOperatorFromZooKeeper,
    CutOneReplicaFromZooKeeper,
    StrandWatches,
    CutOperatorFromApiServer,
    RefuseNextPod,
    RefuseService,
    EmptyPrivateServer,
    KillPod,
    PausePod,
    PausePodAndElection,
    UnplugNode,
    StepDown,
    Press(Pressure),
}

impl InjectedFault {
    pub const ALL: [Self; 22] = [
        Self::StopReplica,
        Self::KillReplica,
        Self::PauseReplica,
        Self::KillServer,
        Self::Press(Pressure::PauseServer),
        Self::CutServerFromQuorum,
        Self::CutOperatorFromZooKeeper,
        Self::CutOneReplicaFromZooKeeper,
        Self::StrandWatches,
        Self::CutOperatorFromApiServer,
        Self::RefuseNextPod,
        Self::RefuseService,
        Self::Press(Pressure::FreezePrivateServer),
        Self::EmptyPrivateServer,
        Self::KillPod,
        Self::PausePod,
        Self::PausePodAndElection,
        Self::UnplugNode,
        Self::StepDown,
        Self::Press(Pressure::StarveReplica),
        Self::Press(Pressure::LoseReplicasPackets),
        Self::Press(Pressure::LoseNodesPackets),
    ];

    /// Whether the promises Still and Harmless cover the fault, or a pause does.
    pub fn moves_no_leader(self) -> bool {
        use InjectedFault::*;
        self.hits_a_replica()
            || matches!(
                self,
                KillServer
                    | StrandWatches
                    | Press(Pressure::FreezePrivateServer)
                    | EmptyPrivateServer
                    | PausePodAndElection
            )
    }

    /// Whether commands must run on through the fault. On a private ensemble, grants rest on the API server.
    pub fn stops_no_command(self) -> bool {
        self.moves_no_leader() && self != Self::CutOperatorFromApiServer
    }

    /// Whether the fault is cause for another replica to take the Lease.
    pub fn hits_a_replica(self) -> bool {
        use InjectedFault::*;
        matches!(
            self,
            StopReplica
                | KillReplica
                | PauseReplica
                | CutOneReplicaFromZooKeeper
                | CutOperatorFromApiServer
                | Press(Pressure::StarveReplica | Pressure::LoseReplicasPackets)
        )
    }

    /// Whether the fault can cost a Java contender its session.
    pub fn hits_a_shared_server(self) -> bool {
        matches!(self, Self::KillServer | Self::Press(Pressure::PauseServer) | Self::CutServerFromQuorum)
    }

    /// Whether the fault strikes the members.
    pub fn hits_the_members(self) -> bool {
        matches!(self, Self::KillPod | Self::PausePod | Self::UnplugNode | Self::Press(Pressure::LoseNodesPackets))
    }

    /// Two faults cannot act on the same process or link. Nor can a fault have company if it asserts what follows it.
    pub fn can_overlap(self, pressure: Pressure) -> bool {
        use InjectedFault::*;
        match (self, pressure) {
            (RefuseNextPod | RefuseService | PausePodAndElection | StepDown, _)
            | (StopReplica | KillReplica | PauseReplica, Pressure::StarveReplica)
            | (UnplugNode, Pressure::LoseNodesPackets)
            | (EmptyPrivateServer, Pressure::FreezePrivateServer) => false,
            _ => self != Press(pressure),
        }
    }
}

pub struct Testbed<'a> {
    world: &'a World,
    pub quorum: Quorum,
    /// The server of the ensemble named `private`.
    private: ZooKeeperServer,
    replicas: Vec<LinkedReplica>,
}

struct LinkedReplica {
    operator: OperatorProcess,
    /// The replica's link to each server of the quorum.
    links: Vec<Link>,
    api: Link,
}

impl<'a> Testbed<'a> {
    pub async fn start(world: &'a World) -> Self {
        let (quorum, private) = (world.quorum(5).await, world.zookeeper().await);
        let mut testbed = Self { world, quorum, private, replicas: Vec::new() };
        for _ in 0..2 {
            testbed.add_replica().await;
        }
        testbed
    }

    pub fn operators(&self) -> Vec<&OperatorProcess> {
        self.replicas.iter().map(|replica| &replica.operator).collect()
    }

    /// How often the present replicas have lost the Lease without giving it away.
    pub fn takeovers(&self) -> usize {
        self.operators().iter().map(|operator| operator.log().matches("lost the Lease").count()).sum()
    }

    async fn add_replica(&mut self) {
        let links = futures::future::join_all(self.quorum.servers.iter().map(|server| Link::to(&server.address))).await;
        let servers: Vec<&str> = links.iter().map(|link| link.address.as_str()).collect();
        let settings = json!({"ensembles": {
            "default": ensemble(json!({"connectString": servers.join(",")})),
            "private": ensemble(json!({"connectString": self.private.address, "private": true})),
        }});
        let api = Link::to("127.0.0.1:6443").await;
        let placement = Placement { api_server: Some(&api.address), ..Placement::default() };
        let operator = self.world.place_operator(settings, &["--log=debug", "--agent", web::AGENTS], placement);
        eventually("the replica is ready", async || http_get(&operator.address, "/readyz").await).await;
        self.replicas.push(LinkedReplica { operator, links, api });
        self.world.scrape(&self.operators());
    }

    async fn active(&self) -> usize {
        eventually("a replica is active", async || {
            let name = self.world.active_replica().await?;
            self.replicas.iter().position(|replica| replica.operator.name == name).ok_or(name)
        })
        .await
    }

    pub async fn targets(&self, server: usize) -> Targets {
        let LinkedReplica { operator, links, api } = &self.replicas[self.active().await];
        let port = |link: &Link| link.address.rsplit(':').next().unwrap().to_owned();
        Targets {
            replica: operator.pid(),
            replicas_ports: links.iter().chain([api]).map(port).collect(),
            server: self.quorum.servers[server % 3].pid(),
            private_server: self.private.pid(),
        }
    }

    /// Returns when the fault is healed. It sleeps only to make the fault last for `length`.
    pub async fn inflict(&mut self, fault: InjectedFault, leader: &Leader, server: usize, length: Duration) {
        let (w, active) = (self.world, self.active().await);
        let hold = async |set: &dyn Fn(bool)| {
            set(true);
            sleep(length).await;
            set(false);
        };
        let hang = async || {
            w.kubectl(&["exec", &leader.pod, "--", "kill", "-STOP", "-1"]).await;
            sleep(length).await;
            w.kubectl(&["exec", &leader.pod, "--", "kill", "-CONT", "-1"]).await;
        };
        match fault {
            InjectedFault::StopReplica | InjectedFault::KillReplica => {
                self.replicas
                    .remove(active)
                    .operator
                    .end(if fault == InjectedFault::KillReplica { "KILL" } else { "TERM" })
                    .await;
                w.await_active(&self.replicas[0].operator).await;
                self.add_replica().await;
            }
            InjectedFault::PauseReplica => {
                self.replicas[active].operator.signal("STOP").await;
                sleep(length).await;
                self.replicas[active].operator.signal("CONT").await;
            }
            InjectedFault::KillServer => {
                self.quorum.servers[server].kill().await;
                sleep(length).await;
                self.quorum.servers[server].start().await;
            }
            InjectedFault::Press(pressure) => pressure.apply(&self.targets(server).await, length).await,
            InjectedFault::CutServerFromQuorum => hold(&|cut| self.quorum.isolate(cut.then_some(server))).await,
            InjectedFault::CutOperatorFromZooKeeper => {
                hold(&|cut| self.replicas.iter().flat_map(|it| &it.links).for_each(|link| link.set_cut(cut))).await
            }
            InjectedFault::CutOneReplicaFromZooKeeper => {
                hold(&|cut| self.replicas[active].links.iter().for_each(|link| link.set_cut(cut))).await
            }
            InjectedFault::StrandWatches => {
                self.replicas[active].api.strand(HTTP2);
                sleep(length).await;
            }
            InjectedFault::CutOperatorFromApiServer => {
                hold(&|cut| self.replicas.iter().for_each(|it| it.api.set_cut(cut))).await
            }
            InjectedFault::RefuseNextPod => {
                let next = w.queue("web").await.into_iter().find(|id| *id != leader.pod && id != "java").unwrap();
                w.freeze(&next).await;
                w.step_down("web", leader.token, None).await;
                assert_ne!(w.await_term_after("web", leader.token).await.pod, next);
                w.thaw().await;
            }
            // The Service is refused for long enough that the oracle judges the outage.
            InjectedFault::RefuseService => {
                w.freeze_any("service", "web-leader").await;
                w.step_down("web", leader.token, None).await;
                sleep(length + Duration::from_secs(30)).await;
                w.thaw().await;
            }
            InjectedFault::EmptyPrivateServer => self.private.restart_empty().await,
            InjectedFault::KillPod => {
                w.force_delete(&format!("pods/{}", leader.pod)).await;
                w.end_reason("web", leader).await;
            }
            InjectedFault::PausePod => hang().await,
            InjectedFault::PausePodAndElection => {
                assert_eq!(w.plugin(&["pause", "web"]).await.0, 0);
                hang().await;
                // A probe that was under way may still fail, within its timeout of one second.
                w.outlast(Duration::from_secs(1)).await;
                w.await_leader("web", &leader.pod).await;
                assert_eq!(w.plugin(&["resume", "web"]).await.0, 0);
            }
            InjectedFault::UnplugNode => {
                run("lab", &["cut"]).await;
                sleep(length).await;
                run("lab", &["heal"]).await;
            }
            InjectedFault::StepDown => {
                w.step_down("web", leader.token, None).await;
                w.end_reason("web", leader).await;
            }
        }
        self.quorum.await_whole().await;
        w.await_lease_renewal().await;
    }
}
