//! The guard is the command's parent. It exits with the command's status, once none of its descendants is left.
//!
//! The guard always knows a time by which all its descendants must be killed. So they are killed in time if the main
//! process is stopped. They are killed at once if the main process is killed, because that closes the channel.

use std::{ffi::OsString, io, os::unix::process::CommandExt, process::Command, sync::LazyLock};

use anyhow::{Context, bail};
use futures::StreamExt;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitStatus, getrlimit, setrlimit};

use super::{
    channel::{FromMain, Instruction, ToGuard},
    processes,
    terminal::Loan,
};
use crate::member::{clock, signals};

/// How often SIGKILL is repeated, in milliseconds.
pub const SWEEP_EVERY: u64 = 10;

struct Guard {
    /// `None` once the command's own process has ended.
    command: Option<Pid>,
    code: u8,
    grace: u64,
    deadline: u64,
    /// When to kill the processes that the command has left behind.
    grace_ends: Option<u64>,
    /// The signal with which the command was told to stop.
    stop_signal: Option<Signal>,
}

/// The limit on open files that this process was started with. Gates raise the limit, and commands must not inherit that.
pub static OPEN_FILES: LazyLock<u64> = LazyLock::new(|| getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX));

/// Prepares a guard for these words. What the command leaves behind gets `grace` milliseconds to stop.
pub fn command(words: &[OsString], kill_at: u64, grace: u64) -> io::Result<(Command, ToGuard)> {
    let (channel, input) = ToGuard::open()?;
    channel.send(Instruction::KillAt(kill_at));
    let mut guard = Command::new("/proc/self/exe");
    guard.arg0("zoocrat").args(["guard", &grace.to_string(), &OPEN_FILES.to_string(), "--"]).args(words);
    guard.stdin(input).process_group(0);
    Ok((guard, channel))
}

pub async fn run(grace: u64, open_files: u64, program: &OsString, arguments: &[OsString]) -> anyhow::Result<u8> {
    setrlimit(Resource::Nofile, Rlimit { current: Some(open_files), ..getrlimit(Resource::Nofile) })?;
    let mut signals = signals::receive()?;
    processes::adopt_orphans()?;
    let (mut channel, input) = FromMain::open()?;
    let deadline = match channel.next().await {
        Instruction::KillAt(deadline) if deadline > clock::now() => deadline,
        _ => bail!("the grant has ended"),
    };

    // The command has a process group of its own, so a `kill 0` in the command reaches nobody else.
    let child = Command::new(program).args(arguments).stdin(input).process_group(0).spawn();
    let command = Pid::from_child(&child.with_context(|| format!("cannot run {program:?}"))?);
    let _terminal = Loan::to(command);
    let mut guard = Guard { command: Some(command), code: 0, grace, deadline, grace_ends: None, stop_signal: None };
    while guard.reap() {
        let kill_at = guard.grace_ends.map_or(guard.deadline, |end| end.min(guard.deadline));
        let is_killing = kill_at <= clock::now();
        if is_killing {
            channel.report_kill();
            processes::signal_descendants(Signal::KILL);
        }
        tokio::select! {
            () = clock::reach(Some(if is_killing { clock::now() + SWEEP_EVERY } else { kill_at })) => {}
            instruction = channel.next(), if !is_killing => guard.obey(instruction),
            // Only SIGCHLD matters. The guard receives the others so that they do not end it.
            _ = signals.next() => {}
        }
    }
    Ok(guard.code)
}

impl Guard {
    fn obey(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::KillAt(time) => self.deadline = time,
            Instruction::Stop(number) | Instruction::PassOn(number) => {
                let signal = Signal::from_named_raw(number).unwrap_or(Signal::TERM);
                if matches!(instruction, Instruction::Stop(_)) {
                    self.stop_signal = Some(signal);
                }
                processes::send(self.command, signal);
            }
        }
    }

    /// Returns whether any child is left.
    fn reap(&mut self) -> bool {
        let mut ended = None;
        let is_any_left = processes::reap(|pid, status| match self.command.filter(|command| *command == pid) {
            // Ctrl-Z does not stop a container's own process either.
            Some(_) if status.stopping_signal() == Some(Signal::TSTP.as_raw()) => {
                let _ = process::kill_process_group(pid, Signal::CONT);
            }
            Some(_) if !status.stopped() => ended = Some(status),
            _ => {}
        });
        if let Some(status) = ended {
            (self.command, self.code) = (None, processes::exit_code(status));
            if is_any_left {
                self.stop_the_rest(status);
            }
        }
        is_any_left
    }

    /// Nobody else will stop what the command has left behind. If the stop signal has killed the command, the command was
    /// probably a shell around the real program, which then gets that signal and all of its time.
    fn stop_the_rest(&mut self, status: WaitStatus) {
        let passed_on = self.stop_signal.filter(|signal| status.terminating_signal() == Some(signal.as_raw()));
        self.grace_ends = passed_on.is_none().then(|| clock::now() + self.grace);
        processes::signal_descendants(passed_on.unwrap_or(Signal::TERM));
    }
}
