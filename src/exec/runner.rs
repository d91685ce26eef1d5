//! Starts and stops the command as the grant holder says, and answers each event as soon as the protocol allows.

use std::{ffi::OsString, time::Duration};

use anyhow::{Context, ensure};
use futures::StreamExt;
use hyper::StatusCode;
use rustix::process::Signal;
use tokio::{sync::mpsc, time::timeout};
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use super::{
    clock,
    holder::{GrantHolder, Held, Message, Order, Refusal},
    processes,
    run::Run,
    server::{self, EventResponse, Responder},
    signals,
};
use crate::{
    api::{Event, Token},
    http::listen::Listen,
    util::text::printable,
};

/// How long the last responses get to be sent before `exec` exits.
const FLUSH: Duration = Duration::from_millis(200);
const MAX_REASON: usize = 64;

pub struct ExecOptions {
    pub uid: String,
    pub port: u16,
    pub grace: Option<Duration>,
    pub command: Vec<OsString>,
}

struct Runner {
    command: Vec<OsString>,
    holder: GrantHolder,
    run: Option<Run>,
    /// Whether the latest run is a Selector's turn.
    is_turn: bool,
    /// How the latest run ended, and in which term.
    ended: Option<(Token, Result<(), String>)>,
    /// The open calls of `takeLeadership`, which wait for the command's result.
    await_result: Vec<Responder>,
    /// The open calls of `notLeader`, which wait for the command to end.
    await_stop: Vec<Responder>,
    /// The operator has not yet been told that the command has ended, and waits for that news until this time.
    owes_answer_until: Option<u64>,
    /// The status that `exec` exits with, once the command has ended and the operator has been told.
    exit: Option<u8>,
}

/// Returns the status to exit with.
pub async fn run(options: ExecOptions) -> anyhow::Result<u8> {
    let ExecOptions { uid, port, grace, command } = options;
    let mut signals = signals::receive()?;
    processes::adopt_orphans()?;
    let listener = Listen::Everywhere(port).bind().await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; give another with --port"))?;
    info!(port = listener.local_addr()?.port(), "standing by");
    let ((inbox, mut events), connections) = (mpsc::channel(1), TaskTracker::new());
    let server = tokio::spawn(server::serve(listener, uid.into(), inbox, connections.clone()));

    let mut runner = Runner::new(command, grace);
    let code = loop {
        runner.keep_time()?;
        if let Some(code) = runner.exit.filter(|_| runner.run.is_none() && runner.owes_answer_until.is_none()) {
            break code;
        }
        tokio::select! {
            Some((message, responder)) = events.recv() => runner.hear(&message, responder).await,
            Some(signal) = signals.next() => runner.pass_on(signal),
            () = clock::reach(runner.next_look()) => {}
        }
    };
    server.abort();
    connections.close();
    let _ = timeout(FLUSH, connections.wait()).await;
    Ok(code)
}

impl Runner {
    fn new(command: Vec<OsString>, grace: Option<Duration>) -> Self {
        Self {
            command,
            holder: GrantHolder::new(uuid::Uuid::new_v4().simple().to_string(), grace.map(clock::millis)),
            run: None,
            is_turn: false,
            ended: None,
            await_result: Vec::new(),
            await_stop: Vec::new(),
            owes_answer_until: None,
            exit: None,
        }
    }

    fn next_look(&self) -> Option<u64> {
        let times = [self.holder.held().map(Held::stop_at), self.run.as_ref().map(Run::next_look)];
        times.into_iter().flatten().min().or(self.owes_answer_until)
    }

    fn keep_time(&mut self) -> anyhow::Result<()> {
        let now = clock::now();
        self.lapse(now);
        self.owes_answer_until.take_if(|until| *until <= now);
        match self.run.as_mut().map(|run| (run.supervise(), run.held)) {
            Some((Some(code), held)) => self.conclude(held.term, code),
            Some((None, _)) => ensure!(
                !self.run.as_ref().is_some_and(Run::has_survived),
                "some of the command's processes cannot be killed; exiting, so that they end with the container"
            ),
            None => drop(processes::reap(|_, _| {})),
        }
        Ok(())
    }

    fn lapse(&mut self, now: u64) {
        if self.holder.lapse(now) {
            self.stop("the grant was not renewed in time");
        }
    }

    fn stop(&mut self, why: &str) {
        if let Some(run) = &mut self.run {
            info!(term = %run.held.term, why, "stopping the command");
            run.signal(Signal::TERM);
        }
    }

    /// Records the end of a run. Call this method when none of the command's processes is left.
    fn conclude(&mut self, term: Token, code: u8) {
        info!(%term, status = code, "the command has ended");
        let was_stopped = self.holder.held().is_none();
        self.run = None;
        let result = match code {
            _ if was_stopped => Err("the command was stopped, since its grant had ended".to_owned()),
            _ if self.exit.is_some() => Err("the command was stopped, since its container is stopping".to_owned()),
            0 if self.is_turn => Ok(()),
            code => Err(format!("the command exited with status {code}")),
        };
        if self.exit.is_some() || !(self.is_turn || was_stopped) {
            // The next renewal is refused, which ends the term.
            self.exit = Some(code);
            self.holder.end();
        }
        for responder in std::mem::take(&mut self.await_result) {
            self.answer(responder, result.clone());
        }
        for responder in std::mem::take(&mut self.await_stop) {
            self.confirm_stop(responder);
        }
        self.ended = Some((term, result));
    }

    fn pass_on(&mut self, signal: Signal) {
        if signals::STOPPING.contains(&signal) {
            self.exit.get_or_insert(0);
        }
        self.run.iter_mut().filter(|_| signal != Signal::CHILD).for_each(|run| run.signal(signal));
    }

    async fn hear(&mut self, message: &Message, responder: Responder) {
        let now = clock::now();
        self.lapse(now);
        let result = self.ended.clone().filter(|(term, _)| Some(*term) == message.term).map(|(_, result)| result);
        match (self.holder.hear(message, now), message.event, result) {
            (Ok(Order::Stop), ..) if self.run.is_some() => {
                self.stop(&printable(&message.reason, MAX_REASON));
                keep(&mut self.await_stop, responder);
            }
            (Ok(Order::Stop), ..) => self.confirm_stop(responder),
            (Ok(Order::Nothing), ..) => self.answer(responder, Ok(())),
            (Ok(Order::Start(held)), event, _) => match self.start(held, event == Event::TakeLeadership).await {
                Ok(()) if self.is_turn => keep(&mut self.await_result, responder),
                result => self.answer(responder, result),
            },
            (Ok(Order::Prolong(held)), event, result) => {
                self.owes_answer_until = Some(held.until);
                self.run.iter_mut().for_each(|run| run.prolong(held));
                // A new replica of the operator repeats the call of a turn.
                match result {
                    _ if event != Event::TakeLeadership => self.answer(responder, Ok(())),
                    Some(result) => self.answer(responder, result),
                    None => keep(&mut self.await_result, responder),
                }
            }
            (Err(Refusal::Ended), Event::TakeLeadership, Some(result)) => self.answer(responder, result),
            (Err(Refusal::Ended), _, Some(Err(why))) => self.answer(responder, Err(why)),
            (Err(refusal), event, _) => {
                warn!("refusing {}: {refusal}", event.name());
                self.answer(responder, Err(refusal.to_string()));
            }
        }
    }

    async fn start(&mut self, held: Held, is_turn: bool) -> Result<(), String> {
        let run = match (&self.run, self.exit) {
            (Some(_), _) => Err("the last run of the command has not ended".to_owned()),
            (_, Some(_)) => Err("the container is stopping".to_owned()),
            _ => Run::start(held, &self.command).await.map_err(|error| format!("cannot start the command: {error}")),
        };
        self.run = Some(run.inspect_err(|why| {
            warn!("{why}");
            self.holder.end();
        })?);
        info!(term = %held.term, "starting the command");
        (self.is_turn, self.ended, self.owes_answer_until) = (is_turn, None, Some(held.until));
        Ok(())
    }

    fn confirm_stop(&mut self, responder: Responder) {
        // If the operator has hung up, it will ask again.
        self.owes_answer_until.take_if(|_| !responder.is_closed());
        self.answer(responder, Ok(()));
    }

    fn answer(&self, responder: Responder, result: Result<(), String>) {
        let status = if result.is_ok() { StatusCode::OK } else { StatusCode::CONFLICT };
        let reading = Some(self.holder.reading(clock::now()));
        let _ = responder.send(EventResponse { status, text: result.err().unwrap_or_default(), reading });
    }
}

fn keep(open: &mut Vec<Responder>, responder: Responder) {
    open.retain(|responder| !responder.is_closed());
    open.push(responder);
}
