//! The command line.

mod crd;
mod run;

use std::{io, process::ExitCode};

use clap::{Parser, Subcommand};

/// Leader elections for Kubernetes pods, on ZooKeeper, compatible with Apache Curator.
#[derive(Parser)]
#[command(name = "zoocrat", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator
    Run(run::Args),
    /// Print the CustomResourceDefinition
    Crd,
}

pub async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(args) => run::run(args).await,
        Command::Crd => crd::print(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as with `| head`.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
