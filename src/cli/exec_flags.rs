//! The flags of `zoocrat exec`, which `zoocrat inject` takes too.

use std::time::Duration;

use super::{cluster::duration, log::Log};
use crate::api::StopSignal;

pub const DEFAULT_PORT: u16 = 9090;
pub const KEY_FILE: &str = "/run/zoocrat/key";

#[derive(clap::Args)]
pub struct ExecFlags {
    /// The port for the operator's events: the election's listener.port
    #[arg(long, default_value_t = DEFAULT_PORT)]
    pub port: u16,

    /// The signal that stops the command, like an image's STOPSIGNAL
    #[arg(long, value_name = "SIGNAL", value_parser = StopSignal::parse, default_value = "TERM")]
    pub stop_signal: StopSignal,

    /// How long the command has to stop when its grant is running out, or it has failed its probe [default: a fifth of the grant]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub grace: Option<Duration>,

    #[command(flatten)]
    pub log: Log,
}

impl ExecFlags {
    /// The flags that differ from their defaults, as words for a command line.
    pub fn words(&self) -> Vec<String> {
        let own = [
            (self.port != DEFAULT_PORT).then(|| format!("--port={}", self.port)),
            (self.stop_signal != StopSignal::default()).then(|| format!("--stop-signal={}", self.stop_signal)),
            self.grace.map(|grace| format!("--grace={grace:?}")),
        ];
        own.into_iter().chain(self.log.words()).flatten().collect()
    }
}
