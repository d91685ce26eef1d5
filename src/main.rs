//! zoocrat runs Apache Curator's leader elections on ZooKeeper for Kubernetes pods.
//!
//! `docs/architecture.md` says what each module is for, and `tests/imports.rs` says which modules each may use.

#[cfg(target_os = "linux")]
mod agent;
mod api;
mod apiserver;
mod calls;
mod cli;
mod election;
mod fencing;
mod http;
mod kubernetes;
#[cfg(target_os = "linux")]
mod member;
mod operator;
#[cfg(test)]
mod tests;
mod util;
mod zookeeper;

// The work is mostly waiting. A thread for each of a large node's cores would only add memory.
#[tokio::main(worker_threads = 2)]
async fn main() -> std::process::ExitCode {
    cli::main().await
}
