//! The command line, which is also the plugin `kubectl zoocrat`.

#[cfg(target_os = "linux")]
mod agent;
mod r#await;
mod cluster;
mod completion;
#[cfg(target_os = "linux")]
mod copy;
mod crd;
mod doctor;
mod history;
mod inject;
mod log;
#[cfg(target_os = "linux")]
mod member;
mod member_flags;
mod operators;
mod output;
mod pause;
mod retire;
mod run;
mod run_now;
mod status;
mod step_down;
mod verify;
mod watch;

use std::{ffi::OsString, io, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::{
    cluster::{ClusterOptions, Query},
    output::clean,
};

/// Leader elections for Kubernetes pods, on ZooKeeper, compatible with Apache Curator.
#[derive(Parser)]
#[command(name = "zoocrat", version, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    cluster_options: ClusterOptions,
}

#[derive(Subcommand)]
enum Command {
    /// List elections, or show one with its queue, who is next, conditions and recent terms
    Status(Query),
    /// Print a line whenever a leader, a queue or a condition changes
    Watch(Query),
    /// List the last terms, with their times and why each ended
    History(history::HistoryArgs),
    /// Wait until there is a working leader
    ///
    /// Exits with 0 if a leader works, 1 if the time ran out, and 2 on an error.
    Await(r#await::AwaitArgs),
    /// End the leader's term, and report who leads next
    ///
    /// Exits with 0 only if another leader has taken over, or if a Selector needs no leader now.
    StepDown(step_down::StepDownArgs),
    /// Start one turn of a job now, and wait for its result
    ///
    /// Exits with 0 only if the turn has succeeded.
    RunNow(run_now::RunNowArgs),
    /// Keep the leader in place even if it fails, as for maintenance
    Pause(pause::PauseArgs),
    /// End a pause
    Resume(pause::CommonArgs),
    /// Take a pod out of its election until it is requeued
    Close(retire::RetireArgs),
    /// Put a pod back into its election, after close or after its only turn
    Requeue(retire::RetireArgs),
    /// Explain why there is no leader or no traffic
    ///
    /// Exits with 0 if it finds nothing worse than a warning, 1 if it finds a problem, and 2 on an error.
    Doctor(Query),
    /// Read manifests, and print them with zoocrat exec or zoocrat sidecar in each workload
    ///
    /// Deployments, StatefulSets, DaemonSets and Pods are changed, and other documents pass through. The election that fits
    /// each workload is printed on standard error.
    Inject(inject::InjectArgs),
    /// Run the operator
    Run(run::RunArgs),
    /// Run the node agent, which ends connections to old leaders
    #[cfg(target_os = "linux")]
    Agent(agent::AgentArgs),
    /// Run a command in a pod, only while that pod leads
    ///
    /// zoocrat inject adds what it needs to a workload. The command gets ZOOCRAT_TERM.
    #[cfg(target_os = "linux")]
    Exec(member::ExecArgs),
    /// Run shell commands beside a server as its pod's role changes, and pass clients to the leader
    ///
    /// zoocrat inject adds it to a workload. The commands get ZOOCRAT_TERM, ZOOCRAT_LEADER_POD and ZOOCRAT_LEADER_IP.
    #[cfg(target_os = "linux")]
    Sidecar(member::SidecarArgs),
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Guard(member::GuardArgs),
    /// Copy this program into a volume, from an init container
    #[cfg(target_os = "linux")]
    Copy(copy::CopyArgs),
    /// Print the CustomResourceDefinition
    Crd,
    /// Print a completion script for a shell
    Completion(completion::CompletionArgs),
}

pub async fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let command = match args.first().and_then(|program| Path::new(program).file_name()?.to_str()) {
        Some("kubectl_complete-zoocrat") => return conclude(completion::for_kubectl(Cli::command(), args), 1),
        Some("kubectl-zoocrat") => Cli::command().bin_name("kubectl zoocrat"),
        _ => Cli::command(),
    };
    let Cli { command, cluster_options } =
        Cli::from_arg_matches(&command.get_matches_from(args)).unwrap_or_else(|error| error.exit());
    let result = match command {
        Command::Await(args) => return answer(r#await::run(&cluster_options, args).await),
        Command::Doctor(args) => return answer(doctor::run(&cluster_options, args).await),
        Command::Status(args) => status::run(&cluster_options, args).await,
        Command::Watch(args) => watch::run(&cluster_options, args).await,
        Command::History(args) => history::run(&cluster_options, args).await,
        Command::StepDown(args) => step_down::run(&cluster_options, args).await,
        Command::RunNow(args) => run_now::run(&cluster_options, args).await,
        Command::Inject(args) => inject::run(&cluster_options, args).await,
        Command::Pause(args) => pause::pause(&cluster_options, args).await,
        Command::Resume(args) => pause::resume(&cluster_options, args).await,
        Command::Close(args) => retire::close(&cluster_options, args).await,
        Command::Requeue(args) => retire::requeue(&cluster_options, args).await,
        Command::Run(args) => run::run(&cluster_options, args).await,
        #[cfg(target_os = "linux")]
        Command::Agent(args) => agent::run(&cluster_options, args).await,
        #[cfg(target_os = "linux")]
        Command::Exec(args) => {
            return member::exec(args).await.map_or_else(|error| conclude(Err(error), 1), ExitCode::from);
        }
        #[cfg(target_os = "linux")]
        Command::Guard(args) => {
            // A shell also exits with 126 for a command that it cannot run.
            return member::guard(args).await.map_or_else(|error| conclude(Err(error), 126), ExitCode::from);
        }
        #[cfg(target_os = "linux")]
        Command::Sidecar(args) => member::sidecar(args).await,
        #[cfg(target_os = "linux")]
        Command::Copy(args) => copy::run(&args),
        Command::Crd => crd::print(),
        Command::Completion(args) => completion::script(Cli::command(), &args),
    };
    conclude(result, 1)
}

/// The exit code of a command that answers a question: 0 for yes, 1 for no, and 2 for an error.
fn answer(result: anyhow::Result<bool>) -> ExitCode {
    match result {
        Ok(false) => ExitCode::FAILURE,
        result => conclude(result.map(drop), 2),
    }
}

fn conclude(result: anyhow::Result<()>, failure: u8) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as with `| head`.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", clean(&format!("{error:#}")));
            ExitCode::from(failure)
        }
    }
}
