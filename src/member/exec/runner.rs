//! Starts and stops the command as the grant holder says, and answers each event as soon as the protocol allows.

use std::{ffi::OsString, time::Duration};

use anyhow::ensure;
use futures::StreamExt;
use hyper::StatusCode;
use rustix::process::Signal;
use tracing::{info, warn};

use super::{
    preconditions,
    run::{Exit, LONGEST_SUSPENSION, Run},
};
use crate::{
    api::{Event, StopSignal, StopTimes, Token, grant, notice::REFUSED},
    member::{
        clock,
        gate::Gates,
        guard::processes,
        holder::{GrantHolder, Held, Order, Refusal},
        message::Message,
        server::{EventResponse, Responder},
        signals,
        standing::Standing,
        start::{self, MemberOptions},
    },
    util::text::printable,
};

const MAX_REASON: usize = 64;
/// When its container is told to stop, a turn waits this many milliseconds for a renewal that lets it finish.
const AWAIT_LEAVE: u64 = 2 * grant::RENEW_EVERY.as_millis() as u64;

pub struct ExecOptions {
    pub grace: Option<Duration>,
    pub stop_signal: StopSignal,
    pub command: Vec<OsString>,
}

struct Runner {
    command: Vec<OsString>,
    stop_signal: Signal,
    holder: GrantHolder,
    standing: Standing,
    gates: Gates,
    run: Option<Run>,
    /// Whether the latest run is a Selector's turn.
    is_turn: bool,
    /// Whether the latest run's term has ended, by `notLeader` or with its grant.
    is_dismissed: bool,
    ended: Option<EndedRun>,
    /// The open calls of `takeLeadership`, which wait for the command's result.
    await_result: Vec<Responder>,
    /// The open calls of `notLeader`, which wait for the command to end. Each has the term that it is for.
    await_stop: Vec<(Option<Token>, Responder)>,
    /// The operator has not yet been told that the command has ended, and waits for that news until this time.
    owes_answer_until: Option<u64>,
    /// The status that `exec` exits with, once the command has ended and the operator has been told.
    exit: Option<u8>,
    /// The container was told to stop, so the gates pass clients on until those have left.
    is_stopping: bool,
}

/// How the latest run has ended.
struct EndedRun {
    term: Token,
    answer: Answer,
    was_killed: bool,
}

#[derive(Clone)]
enum Answer {
    Success,
    Failure(String),
    /// The command was not started, so another pod may take the turn.
    NotStarted(String),
    /// A latch's command has exited with status 0.
    Finished,
}

/// Returns the status to exit with.
pub async fn run(
    member: MemberOptions,
    ExecOptions { grace, stop_signal, command }: ExecOptions,
) -> anyhow::Result<u8> {
    preconditions::check()?;
    let mut signals = signals::receive()?;
    processes::adopt_orphans()?;
    let (mut events, gates) = start::open(member, None).await?;

    let mut runner = Runner::new(command, grace, signals::of(stop_signal), gates);
    let code = loop {
        runner.keep_time()?;
        runner.steer();
        if let Some(code) = runner.exit.filter(|_| runner.run.is_none() && runner.owes_answer_until.is_none())
            && (!runner.is_stopping || runner.gates.have_been_left())
        {
            break code;
        }
        tokio::select! {
            Some((message, responder)) = events.inbox.recv() => runner.hear(&message, responder),
            Some(signal) = signals.next() => runner.pass_on(signal),
            () = clock::reach(runner.next_look()) => {}
        }
    };
    events.close().await;
    Ok(code)
}

impl Runner {
    fn new(command: Vec<OsString>, grace: Option<Duration>, stop_signal: Signal, gates: Gates) -> Self {
        Self {
            command,
            stop_signal,
            holder: GrantHolder::new(uuid::Uuid::new_v4().simple().to_string(), grace.map(clock::millis)),
            standing: Standing::default(),
            gates,
            run: None,
            is_turn: false,
            is_dismissed: false,
            ended: None,
            await_result: Vec::new(),
            await_stop: Vec::new(),
            owes_answer_until: None,
            exit: None,
            is_stopping: false,
        }
    }

    fn next_look(&self) -> Option<u64> {
        let times = [self.holder.held().map(Held::stop_at), self.run.as_ref().map(Run::next_look)];
        times.into_iter().flatten().min().or(self.owes_answer_until).or(self.gates.next_look())
    }

    /// The gates are open to the command while it runs in the latest term, and has not been told to stop by the operator.
    fn steer(&mut self) {
        let is_current =
            |held: &Held| self.run.is_some() && !self.is_dismissed && self.standing.term <= Some(held.term);
        let held = self.holder.held().filter(is_current);
        self.gates.follow(self.standing.route(held.is_some()), held.map_or(0, Held::stop_at));
    }

    fn keep_time(&mut self) -> anyhow::Result<()> {
        let now = clock::now();
        self.lapse(now);
        self.owes_answer_until.take_if(|until| *until <= now);
        match self.run.as_mut().map(|run| (run.supervise(), run.held)) {
            Some((Some(exit), held)) => self.conclude(held.term, exit),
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
            self.dismiss("the grant was not renewed in time", None);
        }
    }

    /// Stops the command. It always gets at least the short grace.
    fn dismiss(&mut self, why: &str, times: Option<StopTimes>) {
        let (Some(run), now) = (&mut self.run, clock::now()) else { return };
        let (delay, limit) = times.map_or((0, 0), |times| (times.delay_milliseconds, times.limit_milliseconds));
        let limit = limit.max(run.held.grace);
        info!(term = %run.held.term, why, within = ?Duration::from_millis(limit), "stopping the command");
        run.signal_by(now.saturating_add(delay));
        run.kill_by(now.saturating_add(limit));
        self.is_dismissed = true;
        self.steer();
    }

    /// Records the end of a run. Call this method when none of the command's processes is left.
    fn conclude(&mut self, term: Token, Exit { code, was_signalled, was_killed, stayed_suspended }: Exit) {
        info!(%term, status = code, needed_sigkill = was_killed, "the command has ended");
        self.run = None;
        self.steer();
        let failure = |why: &str| Answer::Failure(format!("the command {why}"));
        let answer = match code {
            _ if stayed_suspended => failure(&format!("was suspended for {} seconds", LONGEST_SUSPENSION / 1000)),
            _ if self.is_dismissed => failure("was stopped, since its grant had ended"),
            _ if was_signalled || (self.exit.is_some() && !self.is_turn) => {
                failure("was stopped, since its container is stopping")
            }
            0 if self.is_turn => Answer::Success,
            0 => Answer::Finished,
            code => failure(&format!("exited with status {code}")),
        };
        // A latch's command that fails ends the container, so that the next run has a fresh one.
        let has_failed = !self.is_turn && !self.is_dismissed && code != 0;
        if self.exit.is_some() || has_failed {
            self.exit = Some(code);
        }
        // The next renewal is refused, which ends the term. A turn's term is ended by its answer.
        if self.is_dismissed || !self.is_turn {
            self.holder.end();
        }
        for responder in std::mem::take(&mut self.await_result) {
            self.answer(responder, answer.clone());
        }
        self.ended = Some(EndedRun { term, answer, was_killed });
        for (term, responder) in std::mem::take(&mut self.await_stop) {
            self.confirm_stop(term, responder);
        }
    }

    /// The kubelet decides how long a container may take to stop, so no signal sets a deadline here.
    fn pass_on(&mut self, signal: Signal) {
        let is_stop_signal = signal == self.stop_signal || signal == Signal::TERM;
        let stops_container = is_stop_signal || signals::STOPPING.contains(&signal);
        if stops_container {
            self.exit.get_or_insert(0);
            self.is_stopping = true;
        }
        match &mut self.run {
            Some(run) if stops_container && self.is_turn && !self.is_dismissed => {
                run.signal_by(clock::now() + AWAIT_LEAVE)
            }
            Some(run) if is_stop_signal => run.signal_by(0),
            Some(run) if signal != Signal::CHILD => run.pass_on(signal),
            _ => {}
        }
    }

    fn hear(&mut self, message: &Message, responder: Responder) {
        let now = clock::now();
        self.lapse(now);
        self.standing.hear(message);
        let earlier = self.ended_in(message.term).map(|ended| ended.answer.clone());
        match (self.holder.hear(message, now), message.event, earlier) {
            (Ok(Order::Stop(times)), ..) if self.run.is_some() => {
                self.dismiss(&printable(&message.reason, MAX_REASON), times);
                self.await_stop.retain(|(_, responder)| !responder.is_closed());
                self.await_stop.push((message.term, responder));
            }
            (Ok(Order::Stop(_)), ..) => {
                self.holder.end();
                self.confirm_stop(message.term, responder);
            }
            (Ok(Order::Nothing), ..) => self.answer(responder, Answer::Success),
            (Ok(Order::Start(held)), event, _) => match self.start(held, event == Event::TakeLeadership) {
                Ok(()) if self.is_turn => self.await_result.push(responder),
                Ok(()) => self.answer(responder, Answer::Success),
                Err(why) => self.answer(responder, Answer::NotStarted(why)),
            },
            (Ok(Order::Prolong(held)), event, earlier) => {
                self.prolong(held, message.may_finish);
                // The operator repeats the call of a turn after a takeover, and when the connection has broken.
                match earlier {
                    _ if event != Event::TakeLeadership => self.answer(responder, Answer::Success),
                    Some(answer) => self.answer(responder, answer),
                    None => {
                        self.await_result.retain(|responder| !responder.is_closed());
                        self.await_result.push(responder);
                    }
                }
            }
            (Err(Refusal::Ended), event, Some(answer))
                if event == Event::TakeLeadership || !matches!(answer, Answer::Success) =>
            {
                self.answer(responder, answer)
            }
            (Err(refusal), event, earlier) => {
                // A renewal that was under way when the term ended is no fault.
                if refusal != Refusal::Ended || earlier.is_none() {
                    warn!("refusing {}: {refusal}", event.name());
                }
                let answer = if refusal == Refusal::Late { Answer::NotStarted } else { Answer::Failure };
                self.answer(responder, answer(refusal.to_string()));
            }
        }
    }

    fn start(&mut self, held: Held, is_turn: bool) -> Result<(), String> {
        let run = match (&self.run, self.exit) {
            (Some(_), _) => Err("the last run of the command has not ended".to_owned()),
            (_, Some(_)) => Err("the container is stopping".to_owned()),
            _ => Run::start(held, &self.command, self.stop_signal)
                .map_err(|error| format!("cannot start the command: {error}")),
        };
        self.run = Some(run.inspect_err(|why| {
            warn!("{why}");
            self.holder.end();
        })?);
        info!(term = %held.term, "starting the command");
        (self.is_turn, self.is_dismissed, self.ended) = (is_turn, false, None);
        self.owes_answer_until = Some(held.until);
        Ok(())
    }

    fn prolong(&mut self, held: Held, may_finish: bool) {
        self.owes_answer_until = Some(held.until);
        let Some(run) = &mut self.run else { return };
        run.prolong(held);
        if may_finish && !self.is_dismissed {
            run.let_finish();
        }
    }

    fn ended_in(&self, term: Option<Token>) -> Option<&EndedRun> {
        self.ended.as_ref().filter(|ended| Some(ended.term) == term)
    }

    fn confirm_stop(&mut self, term: Option<Token>, responder: Responder) {
        // If the operator has hung up, it will ask again.
        self.owes_answer_until.take_if(|_| !responder.is_closed());
        let was_killed = self.ended_in(term).is_some_and(|ended| ended.was_killed);
        let _ = responder.send(EventResponse { was_killed, ..self.response(Answer::Success) });
    }

    fn answer(&self, responder: Responder, answer: Answer) {
        let _ = responder.send(self.response(answer));
    }

    fn response(&self, answer: Answer) -> EventResponse {
        let (status, text) = match answer {
            Answer::Success => (200, String::new()),
            Answer::Failure(why) => (REFUSED, why),
            Answer::NotStarted(why) => (grant::NOT_STARTED, why),
            Answer::Finished => (grant::WORK_FINISHED, "the command exited with status 0".to_owned()),
        };
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::CONFLICT);
        EventResponse { status, text, reading: Some(self.holder.reading(clock::now())), was_killed: false }
    }
}
