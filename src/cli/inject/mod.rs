//! `zoocrat inject`

mod documents;
mod election;
mod exec;
mod image;
mod probe;
pub mod sidecar;
mod workload;

use std::{fs, io, path::PathBuf};

use anyhow::{Context, ensure};

use self::workload::Workload;
use super::{
    cluster::ClusterOptions,
    member_flags::{ExecFlags, SidecarFlags},
    output,
};

/// A whole rendered chart is far smaller.
const MAX_INPUT: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(disable_help_subcommand = true)]
pub struct InjectArgs {
    /// The manifests, in YAML or JSON [default: standard input]
    #[arg(short, long = "filename", value_name = "FILE", global = true)]
    file: Option<PathBuf>,

    /// The container to change. Workloads that lack it pass through [default: the only one of each workload]
    #[arg(long, value_name = "NAME", global = true)]
    container: Option<String>,

    /// The image to copy zoocrat from [default: that of the cluster's operator]
    #[arg(long, global = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,

    #[command(subcommand)]
    what: Injected,
}

#[derive(clap::Subcommand)]
enum Injected {
    /// Run the container's program only while its pod leads
    Exec(ExecFlags),
    /// Add a sidecar with hooks or gates, in the image of the container
    Sidecar(SidecarFlags),
}

/// Prints nothing unless every workload can be changed, so that no unguarded workload reaches `kubectl apply`.
pub async fn run(cluster_options: &ClusterOptions, args: InjectArgs) -> anyhow::Result<()> {
    let InjectArgs { file, container, mut image, what } = args;
    let (Injected::Exec(ExecFlags { member, .. }) | Injected::Sidecar(SidecarFlags { member, .. })) = &what;
    ensure!(member.port != 0, "--port must be from 1 to 65535");
    member.check()?;
    let mut documents = documents::parse(&read(file)?)?;
    let objects = documents.iter_mut().flat_map(|document| document.objects());
    let mut workloads = Vec::from_iter(objects.filter_map(Workload::of));
    if let Some(name) = &container {
        workloads.retain(|workload| workload.has_container(name));
        ensure!(!workloads.is_empty(), "no Deployment, StatefulSet, DaemonSet or Pod has a container named {name:?}");
    }
    if image.is_none() && workloads.iter().any(Workload::needs_image) {
        image = Some(image::of_operator(cluster_options).await.context(
            "cannot find the operator's image; give --image, with the image that the operator was installed with",
        )?);
    }
    let (container, image) = (container.as_deref(), image.as_deref());
    let mut elections = Vec::new();
    for mut workload in workloads {
        let changed = match &what {
            Injected::Exec(flags) => exec::inject(&mut workload, container, image, flags),
            Injected::Sidecar(flags) => sidecar::inject(&mut workload, container, image, flags),
        };
        let changed = changed.with_context(|| workload.title())?;
        elections.push(election::describe(&workload, &changed)?);
    }
    output::print(&documents::render(&documents)?)?;
    if elections.is_empty() {
        eprintln!("# Nothing was changed, since the input has no Deployment, StatefulSet, DaemonSet or Pod.");
        eprintln!("# To replace a CronJob, write a Deployment, and an election in mode Selector.");
    }
    eprint!("{}", elections.join("---\n"));
    Ok(())
}

fn read(file: Option<PathBuf>) -> anyhow::Result<String> {
    let file = file.filter(|file| file.as_os_str() != "-");
    let failure =
        || file.as_ref().map_or("cannot read standard input".to_owned(), |file| format!("cannot read {file:?}"));
    let input: Box<dyn io::Read> = match &file {
        Some(file) => Box::new(fs::File::open(file).with_context(failure)?),
        None => Box::new(io::stdin()),
    };
    let text = io::read_to_string(io::Read::take(input, MAX_INPUT + 1)).with_context(failure)?;
    ensure!(text.len() as u64 <= MAX_INPUT, "the input is longer than {} MiB", MAX_INPUT >> 20);
    Ok(text)
}
