//! One run of the command, as `exec` sees it: the guard's process, and the pipe to it.

use std::{
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal};
use tokio::{io::AsyncWriteExt, net::unix::pipe};

use super::{clock, guard::SWEEP_EVERY, holder::Held, processes};

/// How many milliseconds the guard gets to kill the command before the main process does.
const GUARDS_HEAD_START: u64 = 50;
/// A process that outlives SIGKILL by this many milliseconds is not going to end. It may belong to another user.
const KILL_TIMEOUT: u64 = 1000;

pub struct Run {
    /// The grant, as it was last prolonged.
    pub held: Held,
    guard: Pid,
    deadlines: pipe::Sender,
    /// When the command was told to stop.
    stopped: Option<u64>,
    /// When the main process began to kill the command.
    killed: Option<u64>,
    /// The guard's exit code, once the guard has ended. If the guard was killed, its children now belong to the main
    /// process.
    code: Option<u8>,
}

impl Run {
    pub async fn start(held: Held, command: &[OsString]) -> io::Result<Self> {
        let (deadlines, input) = pipe::pipe()?;
        let mut guard = Command::new("/proc/self/exe");
        guard.arg0("zoocrat").args(["guard", &held.grace.to_string(), "--"]).args(command);
        // The command does not get the UID: another pod needs only the UID to send events, and programs do print their
        // environment.
        guard.env("ZOOCRAT_TERM", held.term.to_string()).env_remove("ZOOCRAT_POD_UID");
        let guard = guard.stdin(Stdio::from(input.into_blocking_fd()?)).process_group(0).spawn()?;
        let mut run = Self { held, guard: Pid::from_child(&guard), deadlines, stopped: None, killed: None, code: None };
        let _ = run.deadlines.write_all(format!("{}\n", held.kill_at()).as_bytes()).await;
        Ok(run)
    }

    /// Tells the guard the new deadline. If the message is lost, the guard only kills the command sooner.
    pub fn prolong(&mut self, held: Held) {
        self.held = held;
        let _ = self.deadlines.try_write(format!("{}\n", held.kill_at()).as_bytes());
    }

    pub fn signal(&mut self, signal: Signal) {
        if signal == Signal::TERM {
            self.stopped.get_or_insert_with(clock::now);
        }
        processes::send(self.code.is_none().then_some(self.guard), signal);
    }

    /// Kills the command if the guard has failed to. Returns the command's status once none of its processes is left.
    pub fn supervise(&mut self) -> Option<u8> {
        let mut has_exited = false;
        let is_any_left = processes::reap(|pid, status| {
            if pid == self.guard {
                (self.code, has_exited) = (Some(processes::exit_code(status)), status.exited());
            }
        });
        if has_exited || !is_any_left {
            return self.code;
        }
        if self.code.is_some() || self.kill_at() <= clock::now() {
            self.killed.get_or_insert_with(clock::now);
            processes::signal_descendants(Signal::KILL);
        }
        None
    }

    pub fn has_survived(&self) -> bool {
        self.killed.is_some_and(|at| at + KILL_TIMEOUT < clock::now())
    }

    /// Returns the time at which to call [`supervise`](Self::supervise) again.
    pub fn next_look(&self) -> u64 {
        let soon = clock::now() + SWEEP_EVERY;
        if self.code.is_some() { soon } else { self.kill_at().max(soon) }
    }

    fn kill_at(&self) -> u64 {
        let grace_ends = self.stopped.map_or(u64::MAX, |at| at + self.held.grace);
        grace_ends.min(self.held.kill_at()) + GUARDS_HEAD_START
    }
}
