//! zoocrat runs Apache Curator's leader elections on ZooKeeper for Kubernetes pods.
//!
//! Each module uses only those below it in this list. `docs/architecture.md` explains how they work together.
//!
//! - `cli`: one file for each command
//! - `operator`: tasks and wiring
//! - `agent`: the program that runs on each node, and uses only `listen` and `api`
//! - `exec`: the program that runs a command in the leader's pod, and uses only those two as well
//! - `kubernetes`, `zookeeper`, `calls`: carry out steps and report facts; none knows the others
//! - `limits`: how many steps may be under way at once
//! - `listen`: the HTTP endpoints
//! - `authority`: the right to write
//! - `high_water`: what keeps tokens rising when a store loses its data
//! - `election`: the rules, as pure functions
//! - `api`: the resource and its keys

#[cfg(target_os = "linux")]
mod agent;
mod api;
mod authority;
mod calls;
mod cli;
mod election;
#[cfg(target_os = "linux")]
mod exec;
mod high_water;
mod kubernetes;
mod limits;
mod listen;
mod operator;
#[cfg(test)]
#[path = "../tests/properties/mod.rs"]
mod properties;
#[cfg(test)]
#[path = "../tests/sim/mod.rs"]
mod sim;
#[cfg(test)]
#[path = "../tests/surface/mod.rs"]
mod surface;
mod zookeeper;

// The work is mostly waiting. A thread for each of a large node's cores would only add memory.
#[tokio::main(worker_threads = 2)]
async fn main() -> std::process::ExitCode {
    cli::main().await
}
