//! `zoocrat exec` and `zoocrat sidecar`, and the guard that they start.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use rustix::fs::{Access, access};

use super::member_flags::{ExecFlags, MemberFlags, SidecarFlags};
use crate::{
    api::keys::POD_UID,
    member::{exec, guard, sidecar, start::MemberOptions},
};

const UID_HINT: &str = "set it in the container's env, with valueFrom: {fieldRef: {fieldPath: metadata.uid}}";

#[derive(clap::Args)]
struct Key {
    /// The file that has the pod's annotation zoocrat.io/key, which checks the operator's events
    #[arg(long, env = "ZOOCRAT_KEY_FILE", value_name = "FILE", default_value = "/run/zoocrat/key")]
    key_file: PathBuf,
}

#[derive(clap::Args)]
pub struct ExecArgs {
    #[command(flatten)]
    flags: ExecFlags,

    #[command(flatten)]
    key: Key,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct SidecarArgs {
    #[command(flatten)]
    flags: SidecarFlags,

    #[command(flatten)]
    key: Key,
}

#[derive(clap::Args)]
pub struct GuardArgs {
    grace: u64,
    open_files: u64,
    program: OsString,
    arguments: Vec<OsString>,
}

pub async fn exec(ExecArgs { flags, key, command }: ExecArgs) -> anyhow::Result<u8> {
    let ExecFlags { stop_signal, grace, member } = flags;
    let member = options(member, key)?;
    // A pod that lacks the program should fail now, and not only when it becomes the leader.
    if let Some(program) = command.first() {
        ensure!(
            can_find(program.as_ref()),
            "there is no program {program:?} that can be run; give each argument as a word of its own"
        );
    }
    exec::run(member, exec::ExecOptions { grace, stop_signal, command }).await
}

pub async fn sidecar(SidecarArgs { flags, key }: SidecarArgs) -> anyhow::Result<()> {
    let SidecarFlags { on_promote, on_demote, on_follow, probe, check, member } = flags;
    let (member, scripts) = (options(member, key)?, [on_promote, on_demote, on_follow, probe, check]);
    ensure!(
        scripts.iter().all(Option::is_none) || can_find("sh".as_ref()),
        "hooks, probes and checks are run with sh, which this image lacks; give the sidecar an image that has a shell"
    );
    let [promote, demote, follow, probe, check] = scripts.map(|script| script.map(OsString::from));
    sidecar::run(member, sidecar::Commands { promote, demote, follow, probe, check }).await
}

pub async fn guard(GuardArgs { grace, open_files, program, arguments }: GuardArgs) -> anyhow::Result<u8> {
    guard::run(grace, open_files, &program, &arguments).await
}

fn options(flags: MemberFlags, Key { key_file }: Key) -> anyhow::Result<MemberOptions> {
    flags.log.start();
    flags.check()?;
    let uid = env::var(POD_UID).with_context(|| format!("{POD_UID} is needed; {UID_HINT}"))?;
    ensure!(uuid::Uuid::try_parse(uid.trim()).is_ok(), "{POD_UID} is {uid:?}, which is no UID; {UID_HINT}");
    Ok(MemberOptions { uid: uid.trim().to_owned(), key_file, port: flags.port, gates: flags.gates })
}

fn can_find(program: &Path) -> bool {
    let can_run = |file: &Path| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    let path = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    match program.components().count() {
        1 => env::split_paths(&path).any(|folder| can_run(&folder.join(program))),
        _ => can_run(program),
    }
}
