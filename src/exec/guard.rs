//! The guard is the command's parent. It exits with the command's status, once none of its descendants is left.
//!
//! Each line of the guard's input is a time by which all its descendants must be killed. So they are killed in time if
//! `exec` is stopped. They are killed at once if `exec` is killed, because that ends the input. SIGTERM starts the
//! grace period.

use std::{
    ffi::OsString,
    io,
    os::{fd::AsFd, unix::process::CommandExt},
    process::{Command, Stdio},
};

use anyhow::Context;
use futures::StreamExt;
use rustix::process::{Pid, Signal};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::unix::pipe,
};

use super::{clock, processes, signals};

/// How often SIGKILL is repeated, in milliseconds.
pub const SWEEP_EVERY: u64 = 10;

pub async fn run(grace: u64, program: &OsString, arguments: &[OsString]) -> anyhow::Result<u8> {
    let mut signals = signals::receive()?;
    processes::adopt_orphans()?;
    let mut input = BufReader::new(pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?).lines();
    let time = |line: io::Result<Option<String>>| line.ok().flatten().and_then(|line| line.parse::<u64>().ok());
    let mut deadline = time(input.next_line().await).filter(|at| *at > clock::now()).context("the grant has ended")?;

    // The command has a process group of its own, so a `kill 0` in the command reaches nobody else.
    let child = Command::new(program).args(arguments).stdin(Stdio::null()).process_group(0).spawn();
    let mut command = Some(Pid::from_child(&child.with_context(|| format!("cannot run {program:?}"))?));
    let (mut code, mut grace_ends) = (0, None);
    loop {
        let kill_at = grace_ends.map_or(deadline, |end: u64| end.min(deadline));
        let is_killing = kill_at <= clock::now();
        if is_killing {
            processes::signal_descendants(Signal::KILL);
        }
        tokio::select! {
            () = clock::reach(Some(if is_killing { clock::now() + SWEEP_EVERY } else { kill_at })) => {}
            line = input.next_line(), if !is_killing => deadline = time(line).unwrap_or(0),
            Some(signal) = signals.next() => match signal {
                Signal::CHILD => {
                    let was_running = command.is_some();
                    let is_any_left = processes::reap(|pid, status| {
                        if command.take_if(|command| *command == pid).is_some() {
                            code = processes::exit_code(status);
                        }
                    });
                    if !is_any_left {
                        return Ok(code);
                    }
                    // Nobody else will stop what the command has left behind.
                    if was_running && command.is_none() {
                        grace_ends.get_or_insert(clock::now() + grace);
                        processes::signal_descendants(Signal::TERM);
                    }
                }
                // Many programs take a second SIGTERM as an order to skip their cleanup.
                Signal::TERM if grace_ends.is_some() => {}
                signal => {
                    grace_ends = grace_ends.or((signal == Signal::TERM).then(|| clock::now() + grace));
                    processes::send(command, signal);
                }
            },
        }
    }
}
