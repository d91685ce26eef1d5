//! The signals that are passed on to the command, and SIGCHLD, which tells that a child has ended.

use std::io;

use futures::{Stream, stream};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::api::StopSignal;

/// These signals stop the container, whichever signal stops the command.
pub const STOPPING: [Signal; 3] = [Signal::TERM, Signal::INT, Signal::QUIT];
const OTHERS: [Signal; 5] = [Signal::HUP, Signal::USR1, Signal::USR2, Signal::WINCH, Signal::CHILD];

pub fn of(signal: StopSignal) -> Signal {
    Signal::from_named_raw(signal as i32).unwrap_or(Signal::TERM)
}

pub fn receive() -> io::Result<impl Stream<Item = Signal> + Unpin> {
    let one = |kind: Signal| {
        let mut arrivals = signal(SignalKind::from_raw(kind.as_raw()))?;
        Ok(stream::poll_fn(move |context| arrivals.poll_recv(context).map(|arrived| arrived.map(|()| kind))))
    };
    Ok(stream::select_all(STOPPING.into_iter().chain(OTHERS).map(one).collect::<io::Result<Vec<_>>>()?))
}
