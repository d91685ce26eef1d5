//! Runs one of the user's commands with `sh`, under a guard. No process of the command is left when it has ended.

use std::{ffi::OsString, io, os::fd::OwnedFd, time::Duration};

use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command, time::timeout};

use crate::{
    member::{clock, guard},
    util::text::printable,
};

/// How many bytes at the end of the output are kept.
const TAIL: usize = 4096;
const MAX_LINE: usize = 200;
/// How many milliseconds the processes that a command leaves behind get between SIGTERM and SIGKILL.
const GRACE: u64 = 100;
/// A guard that outlasts the limit by this much has a process that it cannot kill.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// The values of the variables that a command gets. A variable with no value is empty.
#[derive(Clone, Default, PartialEq)]
pub struct Variables {
    pub term: String,
    pub leader_pod: String,
    pub leader_ip: String,
}

pub struct Ending {
    /// The words that follow the command's name, if it has failed.
    fault: Option<String>,
    /// The end of its standard output and its standard error.
    tail: Vec<u8>,
}

impl Ending {
    pub fn lines(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.tail);
        text.split(['\n', '\r'])
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(|line| printable(line, MAX_LINE))
            .collect()
    }

    /// Says how the command with this name has failed, with its last line of output.
    pub fn failure(&self, name: &str) -> Option<String> {
        let fault = self.fault.as_ref()?;
        Some(self.lines().pop().map_or_else(|| format!("{name} {fault}"), |line| format!("{name} {fault}: {line}")))
    }
}

/// If the future is dropped, the guard kills the command.
pub async fn run(script: OsString, variables: Variables, limit: Duration) -> Ending {
    let (mut tail, deadline) = (Vec::new(), clock::now() + clock::millis(limit));
    let fault = match timeout(limit + KILL_TIMEOUT, supervise(script, variables, deadline, &mut tail)).await {
        Ok(Ok(Some(0))) => None,
        Ok(Ok(_)) if deadline <= clock::now() => Some(format!("was killed after {limit:?}")),
        Ok(Ok(Some(code))) => Some(format!("exited with status {code}")),
        Ok(Ok(None)) => Some("was killed".to_owned()),
        Ok(Err(error)) => Some(format!("cannot be run: {error}")),
        Err(_) => Some("has a process that cannot be killed".to_owned()),
    };
    Ending { fault, tail }
}

async fn supervise(
    script: OsString,
    variables: Variables,
    deadline: u64,
    tail: &mut Vec<u8>,
) -> io::Result<Option<i32>> {
    let (reader, writer) = io::pipe()?;
    let (mut command, _channel) = guard::command(&["sh".into(), "-c".into(), script], deadline, GRACE)?;
    let Variables { term, leader_pod, leader_ip } = variables;
    command.envs([("ZOOCRAT_TERM", term), ("ZOOCRAT_LEADER_POD", leader_pod), ("ZOOCRAT_LEADER_IP", leader_ip)]);
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = Command::from(command).spawn()?;
    let (mut output, mut piece) = (pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?, vec![0; TAIL]);
    while let count @ 1.. = output.read(&mut piece).await? {
        tail.extend_from_slice(&piece[..count]);
        tail.drain(..tail.len().saturating_sub(TAIL));
    }
    Ok(child.wait().await?.code())
}
