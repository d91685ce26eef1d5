//! The descendants of the current process.

use std::{collections::BTreeMap, fs, io};

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

/// Makes every orphaned descendant a child of the current process, so that no descendant can escape by detaching.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Collects the children that have ended. Returns whether any child is left.
pub fn reap(mut ended: impl FnMut(Pid, WaitStatus)) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => ended(pid, status),
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Converts a wait status to the exit code that a shell would give.
pub fn exit_code(status: WaitStatus) -> u8 {
    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}

/// Signals every descendant. A process that is forked meanwhile is missed, so repeat the call until no child is left.
pub fn signal_descendants(signal: Signal) {
    let mut children = BTreeMap::<i32, Vec<i32>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some((pid, parent)) = pid.and_then(|pid| Some((pid, parent_of(pid)?))) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&process::getpid().as_raw_pid()).unwrap_or_default();
    while let Some(pid) = found.pop() {
        found.extend(children.remove(&pid).unwrap_or_default());
        send(Pid::from_raw(pid), signal);
    }
}

/// Sends a signal. Errors are ignored, because the process may have ended already.
pub fn send(pid: Option<Pid>, signal: Signal) {
    let _ = pid.map(|pid| process::kill_process(pid, signal));
}

/// Reads a process's parent from `/proc`. The state and the parent follow the name, which is in brackets and may hold
/// any byte.
fn parent_of(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
}
