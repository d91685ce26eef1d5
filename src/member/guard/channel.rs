//! The socket between the main process and the guard, which is the guard's standard input.
//!
//! The socket first carries the container's own standard input, for the command. Then it carries one [`Instruction`] on
//! each line. The guard writes back only to say that it has sent SIGKILL.

use std::{
    io::{self, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Instruction {
    /// All of the command's processes must be killed at this time, unless another time follows.
    KillAt(u64),
    /// Sends this signal to the command, in order to stop it.
    Stop(i32),
    PassOn(i32),
}

pub struct ToGuard(UnixStream);

impl ToGuard {
    /// Also returns the guard's end.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let ((own, guards), stdin) = (UnixStream::pair()?, io::stdin());
        let (mut space, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [stdin.as_fd()]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        net::sendmsg(&own, &[IoSlice::new(&[0])], &mut control, net::SendFlags::empty())?;
        own.set_nonblocking(true)?;
        Ok((Self(own), guards.into()))
    }

    /// An instruction is lost only if the guard has failed, and then the main process kills the command.
    pub fn send(&self, instruction: Instruction) {
        let _ = (&self.0).write_all(format!("{}\n", serde_json::json!(instruction)).as_bytes());
    }

    pub fn has_killed(&self) -> bool {
        matches!((&self.0).read(&mut [0]), Ok(1))
    }
}

pub struct FromMain(Lines<BufReader<tokio::net::UnixStream>>);

impl FromMain {
    /// Also returns the command's standard input.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut control, net::RecvFlags::CMSG_CLOEXEC)?;
        let input = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        socket.set_nonblocking(true)?;
        let lines = BufReader::new(tokio::net::UnixStream::from_std(socket)?).lines();
        Ok((Self(lines), input.ok_or(io::ErrorKind::UnexpectedEof)?))
    }

    /// If the main process is gone, the instruction is to kill at once.
    pub async fn next(&mut self) -> Instruction {
        let line = self.0.next_line().await.ok().flatten();
        line.and_then(|line| serde_json::from_str(&line).ok()).unwrap_or(Instruction::KillAt(0))
    }

    pub fn report_kill(&mut self) {
        let _ = net::send(self.0.get_ref().get_ref(), &[0], net::SendFlags::NOSIGNAL);
    }
}
