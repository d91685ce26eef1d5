//! One run of the command, as `exec` sees it: the guard's process, and the channel to it.

use std::{ffi::OsString, io};

use rustix::process::{Pid, Signal};

use crate::member::{
    clock,
    guard::{
        self, SWEEP_EVERY,
        channel::{Instruction, ToGuard},
        processes,
    },
    holder::Held,
};

/// How many milliseconds the guard gets to kill the command before the main process does.
const GUARDS_HEAD_START: u64 = 50;
/// A process that outlives SIGKILL by this many milliseconds is not going to end. It may belong to another user.
const KILL_TIMEOUT: u64 = 1000;
/// A command that stays suspended for this many milliseconds is not working, and is killed.
pub const LONGEST_SUSPENSION: u64 = 10_000;

pub struct Run {
    /// The grant, as it was last prolonged.
    pub held: Held,
    guard: Pid,
    channel: ToGuard,
    stop_signal: Signal,
    signalling: Signalling,
    /// When the command must have stopped, however long the grant is renewed.
    deadline: u64,
    /// Since when the command has been suspended at every renewal.
    suspended_since: Option<u64>,
    stays_suspended: bool,
    /// When the main process began to kill the command.
    killed: Option<u64>,
    /// The guard's exit code, once the guard has ended. If the guard was killed, its children now belong to the main
    /// process.
    code: Option<u8>,
}

/// The stop signal is sent once, since many programs take a second one as an order to skip their cleanup.
#[derive(Clone, Copy, PartialEq)]
enum Signalling {
    NotDue,
    At(u64),
    Sent,
}

/// How a run has ended.
#[derive(Clone, Copy)]
pub struct Exit {
    pub code: u8,
    pub was_signalled: bool,
    pub was_killed: bool,
    pub stayed_suspended: bool,
}

impl Run {
    pub fn start(held: Held, command: &[OsString], stop_signal: Signal) -> io::Result<Self> {
        let (mut guard, channel) = guard::command(command, held.kill_at(), held.grace)?;
        guard.env("ZOOCRAT_TERM", held.term.to_string());
        Ok(Self {
            held,
            guard: Pid::from_child(&guard.spawn()?),
            channel,
            stop_signal,
            signalling: Signalling::NotDue,
            deadline: u64::MAX,
            suspended_since: None,
            stays_suspended: false,
            killed: None,
            code: None,
        })
    }

    pub fn prolong(&mut self, held: Held) {
        let now = clock::now();
        self.held = held;
        let is_suspended = self.stays_suspended || processes::is_suspended(self.guard);
        self.suspended_since = is_suspended.then(|| self.suspended_since.unwrap_or(now));
        self.stays_suspended = self.suspended_since.is_some_and(|since| since + LONGEST_SUSPENSION <= now);
        self.kill_by(if self.stays_suspended { now } else { u64::MAX });
    }

    /// Has the command killed at this time, unless that is due earlier.
    pub fn kill_by(&mut self, time: u64) {
        self.deadline = self.deadline.min(time);
        self.channel.send(Instruction::KillAt(self.kill_at()));
    }

    /// Has the stop signal sent at this time, unless that is due earlier.
    pub fn signal_by(&mut self, time: u64) {
        self.signalling = match self.signalling {
            Signalling::NotDue => Signalling::At(time),
            Signalling::At(earlier) => Signalling::At(earlier.min(time)),
            Signalling::Sent => Signalling::Sent,
        };
    }

    /// Takes back a stop signal that has not been sent.
    pub fn let_finish(&mut self) {
        if self.signalling != Signalling::Sent {
            self.signalling = Signalling::NotDue;
        }
    }

    pub fn pass_on(&self, signal: Signal) {
        self.channel.send(Instruction::PassOn(signal.as_raw()));
    }

    /// Sends the stop signal when it is due, and kills the command if the guard has failed to. Returns how the run has
    /// ended, once none of its processes is left.
    pub fn supervise(&mut self) -> Option<Exit> {
        let mut has_exited = false;
        let is_any_left = processes::reap(|pid, status| {
            if pid == self.guard && !status.stopped() {
                (self.code, has_exited) = (Some(processes::exit_code(status)), status.exited());
            }
        });
        if has_exited || !is_any_left {
            let was_killed = self.killed.is_some() || self.channel.has_killed();
            let (was_signalled, stayed_suspended) = (self.signalling == Signalling::Sent, self.stays_suspended);
            return Some(Exit { code: self.code?, was_signalled, was_killed, stayed_suspended });
        }
        let now = clock::now();
        if matches!(self.signalling, Signalling::At(time) if time <= now) {
            self.signalling = Signalling::Sent;
            self.channel.send(Instruction::Stop(self.stop_signal.as_raw()));
        }
        if self.code.is_some() || self.kill_at() + GUARDS_HEAD_START <= now {
            self.killed.get_or_insert(now);
            processes::signal_descendants(Signal::KILL);
        }
        None
    }

    /// Whether only the end of the container can still end the command in time.
    pub fn has_survived(&self) -> bool {
        self.killed.is_some_and(|at| (at + KILL_TIMEOUT).min(self.held.exit_at()) < clock::now())
    }

    /// Returns the time at which to call [`supervise`](Self::supervise) again.
    pub fn next_look(&self) -> u64 {
        let soon = clock::now() + SWEEP_EVERY;
        let kill = if self.code.is_some() { soon } else { (self.kill_at() + GUARDS_HEAD_START).max(soon) };
        if let Signalling::At(time) = self.signalling { kill.min(time) } else { kill }
    }

    fn kill_at(&self) -> u64 {
        self.deadline.min(self.held.kill_at())
    }
}
