//! The descendants of the current process.

use std::{collections::BTreeMap, fs, io};

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

/// Makes every orphaned descendant a child of the current process, so that no descendant can escape by detaching.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Collects the children that have ended or have been stopped. Returns whether any child is left.
pub fn reap(mut changed: impl FnMut(Pid, WaitStatus)) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(Some((pid, status))) => changed(pid, status),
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
    descendants_of(process::getpid()).iter().for_each(|process| send(Pid::from_raw(process.pid), signal));
}

/// Whether the command under this guard is suspended: its own process is, or every process that has no child.
pub fn is_suspended(guard: Pid) -> bool {
    let all = descendants_of(guard);
    let mut childless = all.iter().filter(|process| all.iter().all(|other| other.parent != process.pid)).peekable();
    all.iter().any(|process| process.is_suspended && process.parent == guard.as_raw_pid())
        || (childless.peek().is_some() && childless.all(|process| process.is_suspended))
}

/// Sends a signal. Errors are ignored, because the process may have ended already.
pub fn send(pid: Option<Pid>, signal: Signal) {
    let _ = pid.map(|pid| process::kill_process(pid, signal));
}

/// Whether `/proc` is there, and numbers the processes as the current process does.
pub fn sees_itself() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link.to_str() == Some(&std::process::id().to_string()))
}

struct Process {
    pid: i32,
    parent: i32,
    is_suspended: bool,
}

fn descendants_of(ancestor: Pid) -> Vec<Process> {
    let mut children = BTreeMap::<i32, Vec<Process>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(process) = entry.file_name().to_str().and_then(|name| read(name.parse().ok()?)) {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let (mut found, mut unvisited) = (Vec::new(), children.remove(&ancestor.as_raw_pid()).unwrap_or_default());
    while let Some(process) = unvisited.pop() {
        unvisited.extend(children.remove(&process.pid).unwrap_or_default());
        found.push(process);
    }
    found
}

/// The state and the parent follow the process's name, which is in brackets and may hold any byte.
fn read(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some(Process { pid, is_suspended: fields.next()? == "T", parent: fields.next()?.parse().ok()? })
}
