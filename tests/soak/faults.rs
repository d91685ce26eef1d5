//! The faults. Each is healed before the next, so every promise must hold with no excuse.

use std::time::Duration;

use tokio::time::sleep;

use crate::support::{servers::Quorum, *};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    StopReplica,
    KillReplica,
    PauseReplica,
    KillServer,
    PauseServer,
    CutServerFromQuorum,
    CutOperatorFromZooKeeper,
    KillPod,
    PausePod,
    UnplugNode,
    StepDown,
}

impl Fault {
    pub const ALL: [Self; 11] = [
        Self::StopReplica,
        Self::KillReplica,
        Self::PauseReplica,
        Self::KillServer,
        Self::PauseServer,
        Self::CutServerFromQuorum,
        Self::CutOperatorFromZooKeeper,
        Self::KillPod,
        Self::PausePod,
        Self::UnplugNode,
        Self::StepDown,
    ];

    /// Whether the promise Still covers it.
    pub fn moves_no_leader(self) -> bool {
        matches!(self, Self::StopReplica | Self::KillReplica | Self::PauseReplica | Self::KillServer)
    }
}

pub struct Stage<'a> {
    world: &'a World,
    pub quorum: Quorum,
    /// From the replicas to each server.
    links: Vec<Link>,
    replicas: Vec<Operator>,
}

impl<'a> Stage<'a> {
    pub async fn set(world: &'a World) -> Self {
        let quorum = world.quorum(5).await;
        let links = futures::future::join_all(quorum.servers.iter().map(|server| Link::to(&server.address))).await;
        let mut stage = Self { world, quorum, links, replicas: Vec::new() };
        for _ in 0..2 {
            stage.add_replica().await;
        }
        stage
    }

    async fn add_replica(&mut self) {
        let servers: Vec<&str> = self.links.iter().map(|link| link.address.as_str()).collect();
        self.replicas.push(self.world.operator_on(json!({"connectString": servers.join(",")})).await);
    }

    /// Returns when the fault is healed. Its length is the only reason for a sleep.
    pub async fn inflict(&mut self, fault: Fault, leader: &Leader, server: usize, length: Duration) {
        let w = self.world;
        let active = eventually("a replica is active", async || {
            let name = w.active_replica().await?;
            self.replicas.iter().position(|replica| replica.name == name).ok_or(name)
        })
        .await;
        let hold = async |set: &dyn Fn(bool)| {
            set(true);
            sleep(length).await;
            set(false);
        };
        match fault {
            Fault::StopReplica | Fault::KillReplica => {
                self.replicas.remove(active).end(if fault == Fault::KillReplica { "KILL" } else { "TERM" }).await;
                w.await_active(&self.replicas[0]).await;
                self.add_replica().await;
            }
            Fault::PauseReplica => {
                self.replicas[active].signal("STOP").await;
                sleep(length).await;
                self.replicas[active].signal("CONT").await;
            }
            Fault::KillServer => {
                self.quorum.servers[server].kill().await;
                sleep(length).await;
                self.quorum.servers[server].start().await;
            }
            Fault::PauseServer => {
                self.quorum.servers[server].pause().await;
                sleep(length).await;
                self.quorum.servers[server].resume().await;
            }
            Fault::CutServerFromQuorum => hold(&|cut| self.quorum.isolate(cut.then_some(server))).await,
            Fault::CutOperatorFromZooKeeper => hold(&|cut| self.links.iter().for_each(|link| link.set_cut(cut))).await,
            Fault::KillPod => {
                w.force_delete(&format!("pods/{}", leader.pod)).await;
                w.end_reason("web", leader).await;
            }
            Fault::PausePod => {
                w.kubectl(&["exec", &leader.pod, "--", "kill", "-STOP", "-1"]).await;
                sleep(length).await;
                w.kubectl(&["exec", &leader.pod, "--", "kill", "-CONT", "-1"]).await;
            }
            Fault::UnplugNode => {
                run("lab", &["cut"]).await;
                sleep(length).await;
                run("lab", &["heal"]).await;
            }
            Fault::StepDown => {
                w.step_down("web", leader.token, None).await;
                w.end_reason("web", leader).await;
            }
        }
        self.quorum.await_whole().await;
        w.await_renewals(1).await;
    }
}
