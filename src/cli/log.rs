//! The log of the commands that keep running.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(clap::Args)]
pub struct Log {
    /// The lowest level to log: error, warn, info, debug or trace
    #[arg(long, env = "ZOOCRAT_LOG", value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,

    /// How to write log lines
    #[arg(long, env = "ZOOCRAT_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Log {
    /// The flags that differ from their defaults.
    pub fn words(&self) -> [Option<String>; 2] {
        [
            (self.log != LevelFilter::INFO).then(|| format!("--log={}", self.log)),
            matches!(self.log_format, LogFormat::Json).then(|| "--log-format=json".to_owned()),
        ]
    }

    /// Libraries stay silent: their errors come back as values, and the ZooKeeper client logs session ids, from which
    /// a session's password can be computed.
    pub fn start(&self) {
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log);
        tracing_subscriber::registry().with(lines).with(ours).init();
    }
}
