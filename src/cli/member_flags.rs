//! The flags of `zoocrat exec` and `zoocrat sidecar`, which `zoocrat inject` takes too.

use std::{collections::BTreeSet, time::Duration};

use anyhow::ensure;

use super::{cluster::duration, log::Log};
use crate::api::{GatePorts, StopSignal};

const DEFAULT_PORT: u16 = 9090;

#[derive(clap::Args)]
pub struct MemberFlags {
    /// The port for the operator's events: the election's listener.port
    #[arg(long, default_value_t = DEFAULT_PORT)]
    pub port: u16,

    /// Listen on the first port, and pass clients to the second port of the pod that leads. Repeatable
    #[arg(long = "gate", value_name = "LISTEN_PORT:SERVER_PORT")]
    pub gates: Vec<GatePorts>,

    #[command(flatten)]
    pub log: Log,
}

#[derive(clap::Args)]
pub struct ExecFlags {
    /// The signal that stops the command, like an image's STOPSIGNAL
    #[arg(long, value_name = "SIGNAL", value_parser = StopSignal::parse, default_value = "TERM")]
    pub stop_signal: StopSignal,

    /// How long the command has to stop when its grant is running out, or it has failed its probe [default: a fifth of the grant]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub grace: Option<Duration>,

    #[command(flatten)]
    pub member: MemberFlags,
}

#[derive(clap::Args)]
pub struct SidecarFlags {
    /// The shell command that makes this pod's server the primary
    #[arg(long, value_name = "CMD", value_parser = script)]
    pub on_promote: Option<String>,

    /// The shell command that makes the server stop acting as the primary. It also runs once on a server that has never led
    #[arg(long, value_name = "CMD", value_parser = script)]
    pub on_demote: Option<String>,

    /// The shell command that makes the server follow the leader at $ZOOCRAT_LEADER_IP
    #[arg(long, value_name = "CMD", value_parser = script)]
    pub on_follow: Option<String>,

    /// A shell command that succeeds while the server is well. It is served at /probe, for the election's probe
    #[arg(long, value_name = "CMD", value_parser = script)]
    pub probe: Option<String>,

    /// A shell command that succeeds if the server may lead, and can print a number. It is served at /check, for the
    /// election's candidates.check
    #[arg(long, value_name = "CMD", value_parser = script)]
    pub check: Option<String>,

    #[command(flatten)]
    pub member: MemberFlags,
}

/// A script that was saved on Windows has line ends that a shell takes as part of a word.
fn script(text: &str) -> Result<String, &'static str> {
    let text = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    if text.trim().is_empty() { Err("the command is empty") } else { Ok(text) }
}

impl MemberFlags {
    /// The ports that zoocrat itself listens on.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        [self.port].into_iter().chain(self.gates.iter().map(|gate| gate.listen))
    }

    pub fn check(&self) -> anyhow::Result<()> {
        let mut taken = BTreeSet::from_iter(self.gates.iter().map(|gate| gate.server));
        for port in self.ports() {
            ensure!(
                taken.insert(port),
                "port {port} is given twice; --port, each gate and the server need ports of their own"
            );
        }
        Ok(())
    }

    /// `own` are the words for the subcommand's other flags.
    fn words(&self, own: impl IntoIterator<Item = Option<String>>) -> Vec<String> {
        let port = (self.port != DEFAULT_PORT).then(|| format!("--port={}", self.port));
        let gates = self.gates.iter().map(|gate| Some(format!("--gate={gate}")));
        [port].into_iter().chain(gates).chain(own).chain(self.log.words()).flatten().collect()
    }
}

impl ExecFlags {
    /// The flags that differ from their defaults, as words for a command line.
    pub fn words(&self) -> Vec<String> {
        self.member.words([
            (self.stop_signal != StopSignal::default()).then(|| format!("--stop-signal={}", self.stop_signal)),
            self.grace.map(|grace| format!("--grace={grace:?}")),
        ])
    }
}

impl SidecarFlags {
    /// The flags that differ from their defaults, as words for a command line.
    pub fn words(&self) -> Vec<String> {
        let scripts = [
            ("on-promote", &self.on_promote),
            ("on-demote", &self.on_demote),
            ("on-follow", &self.on_follow),
            ("probe", &self.probe),
            ("check", &self.check),
        ];
        self.member.words(scripts.map(|(flag, script)| script.as_ref().map(|script| format!("--{flag}={script}"))))
    }
}
