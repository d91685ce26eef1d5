//! `zoocrat completion`, and completion for the kubectl plugin.

use std::ffi::OsString;

use clap::Command;
use clap_complete::Shell;

use super::output::print;

/// The directive that tells kubectl, which uses Cobra, not to offer file names.
const NO_FILES: &str = ":4";

#[derive(clap::Args)]
pub struct CompletionArgs {
    shell: Shell,
}

pub fn script(mut command: Command, args: &CompletionArgs) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "zoocrat", &mut script);
    print(&String::from_utf8(script)?)
}

/// kubectl runs `kubectl_complete-zoocrat` with the words typed so far, the last of which is to be completed.
pub fn for_kubectl(mut command: Command, mut words: Vec<OsString>) -> anyhow::Result<()> {
    if words.len() < 2 {
        words.push(OsString::new());
    }
    let last = words.len() - 1;
    let candidates = clap_complete::engine::complete(&mut command, words, last, None).unwrap_or_default();
    let lines = candidates.iter().map(|candidate| format!("{}\n", candidate.get_value().to_string_lossy()));
    print(&format!("{}{NO_FILES}\n", lines.collect::<String>()))
}
