//! Gives the container's terminal to the command, which would otherwise be stopped for using it.

use std::{fs::File, io};

use nix::sys::signal::{SigSet, Signal::SIGTTOU};
use rustix::{
    process::{self, Pid, Signal},
    termios::{tcgetpgrp, tcsetpgrp},
};

/// The main process gets the terminal back when this is dropped.
pub struct Loan {
    terminal: File,
    owner: Pid,
}

impl Loan {
    /// Call this in the guard. `None` unless the main process has a terminal of its own.
    pub fn to(command: Pid) -> Option<Self> {
        let (terminal, owner) = (File::open("/dev/tty").ok()?, process::getppid()?);
        (tcgetpgrp(&terminal) == Ok(owner) || process::getsid(None) == Ok(owner)).then_some(())?;
        let loan = Self { terminal, owner };
        loan.move_to(command).ok()?;
        // The command may have used the terminal already.
        let _ = process::kill_process_group(command, Signal::CONT);
        Some(loan)
    }

    /// A process in the background may do this only while it blocks SIGTTOU.
    fn move_to(&self, group: Pid) -> io::Result<()> {
        let signal = SigSet::from(SIGTTOU);
        signal.thread_block()?;
        let moved = tcsetpgrp(&self.terminal, group);
        signal.thread_unblock()?;
        Ok(moved?)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = self.move_to(self.owner);
    }
}
