//! The faults that can go on beside another fault.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::time::sleep;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pressure {
    /// The active replica runs for 10 ms in every 100, as under a limit on its CPU.
    StarveReplica,
    /// The active replica's links to ZooKeeper and to the API server lose 30% of their packets.
    LoseReplicasPackets,
    /// The link of node-b, which has members, does so.
    LoseNodesPackets,
    PauseServer,
    FreezePrivateServer,
}

/// What a pressure acts on.
pub struct Targets {
    pub replica: u32,
    pub replicas_ports: Vec<String>,
    pub server: u32,
    pub private_server: u32,
}

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

async fn stop_for(pid: u32, length: Duration) {
    signal(pid, Signal::STOP);
    sleep(length).await;
    signal(pid, Signal::CONT);
}

impl Pressure {
    pub const ALL: [Self; 5] = [
        Self::StarveReplica,
        Self::LoseReplicasPackets,
        Self::LoseNodesPackets,
        Self::PauseServer,
        Self::FreezePrivateServer,
    ];

    /// Returns when the fault is healed.
    pub async fn apply(self, targets: &Targets, length: Duration) {
        match self {
            Self::StarveReplica => {
                let end = Instant::now() + length;
                while Instant::now() < end {
                    stop_for(targets.replica, Duration::from_millis(90)).await;
                    sleep(Duration::from_millis(10)).await;
                }
            }
            Self::LoseReplicasPackets => {
                let ports = targets.replicas_ports.join(", ");
                let lose = |end: &str| {
                    format!("add rule inet lossy in tcp {end} {{ {ports} }} numgen random mod 100 < 30 drop;")
                };
                let table = "add table inet lossy; add chain inet lossy in { type filter hook input priority 0; };";
                run("nft", &[table, &lose("sport"), &lose("dport")]).await;
                sleep(length).await;
                run("nft", &["delete table inet lossy"]).await;
            }
            Self::LoseNodesPackets => {
                run("lab", &["lose", "30"]).await;
                sleep(length).await;
                run("lab", &["heal"]).await;
            }
            Self::PauseServer => stop_for(targets.server, length).await,
            Self::FreezePrivateServer => stop_for(targets.private_server, length).await,
        }
    }
}
