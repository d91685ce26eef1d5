//! `zoocrat exec`, and the guard that it starts.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use rustix::fs::{Access, access};

use super::exec_flags::{ExecFlags, KEY_FILE};
use crate::{api::keys::POD_UID, exec};

const UID_HINT: &str = "set it in the container's env, with valueFrom: {fieldRef: {fieldPath: metadata.uid}}";

#[derive(clap::Args)]
pub struct ExecArgs {
    #[command(flatten)]
    flags: ExecFlags,

    /// The file that has the pod's annotation zoocrat.io/key, which checks the operator's events
    #[arg(long, env = "ZOOCRAT_KEY_FILE", value_name = "FILE", default_value = KEY_FILE)]
    key_file: PathBuf,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct GuardArgs {
    grace: u64,
    program: OsString,
    arguments: Vec<OsString>,
}

pub async fn run(ExecArgs { flags, key_file, command }: ExecArgs) -> anyhow::Result<u8> {
    let ExecFlags { port, stop_signal, grace, log } = flags;
    log.start();
    let uid = env::var(POD_UID).with_context(|| format!("{POD_UID} is needed; {UID_HINT}"))?;
    ensure!(uuid::Uuid::try_parse(uid.trim()).is_ok(), "{POD_UID} is {uid:?}, which is no UID; {UID_HINT}");
    // A pod that lacks the program should fail now, and not only when it becomes the leader.
    command.first().map(|program| find(program.as_ref())).transpose()?;
    exec::run(exec::ExecOptions { uid: uid.trim().to_owned(), key_file, port, grace, stop_signal, command }).await
}

pub async fn guard(GuardArgs { grace, program, arguments }: GuardArgs) -> anyhow::Result<u8> {
    exec::guard::run(grace, &program, &arguments).await
}

fn find(program: &Path) -> anyhow::Result<()> {
    let can_run = |file: &Path| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    let path = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let is_found = match program.components().count() {
        1 => env::split_paths(&path).any(|folder| can_run(&folder.join(program))),
        _ => can_run(program),
    };
    ensure!(is_found, "there is no program {program:?} that can be run; give each argument as a word of its own");
    Ok(())
}
