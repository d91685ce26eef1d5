//! Runs the hooks that are due, one at a time, sets the gates, and answers each event when its goal is reached.

use std::{
    ffi::OsString,
    net::SocketAddr,
    time::{Duration, Instant},
};

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, OptionFuture},
};
use hyper::StatusCode;
use tokio::sync::watch;
use tracing::{info, warn};

use super::{
    pages::{self, AWAIT_NOT_LEADER, Outlook},
    roles::{Goal, Hook, Refusal, Roles},
    shell::{self, Variables},
};
use crate::{
    api::{
        Event, NoticeLeader,
        notice::{HOOK_FAILED, NOT_PROMOTED, REFUSED},
    },
    member::{
        clock,
        gate::{self, Gates},
        message::Message,
        server::{EventResponse, Responder},
        signals,
        start::{self, MemberOptions},
    },
};

/// An event is answered this many milliseconds before the operator would give up, so that the answer names the hook.
const ANSWER_MARGIN: u64 = 250;
/// A hook is killed this long before the operator would give up.
const KILL_MARGIN: u64 = 500;
/// The pause before a hook that has failed is tried again, unless an event comes first.
const RETRY: u64 = 2000;

pub struct Commands {
    pub promote: Option<OsString>,
    pub demote: Option<OsString>,
    pub follow: Option<OsString>,
    pub probe: Option<OsString>,
    pub check: Option<OsString>,
}

struct OpenEvent {
    goal: Goal,
    deadline: u64,
    responder: Responder,
}

struct Runner {
    commands: Commands,
    roles: Roles,
    gates: Gates,
    /// The ports of the server that the gates dial.
    server_ports: Vec<u16>,
    /// The future gives the hook's failure, if it has failed.
    running: Option<(Hook, BoxFuture<'static, Option<String>>)>,
    /// The hook that has last failed, and when to try it again.
    failed: Option<(Hook, u64)>,
    open: Vec<OpenEvent>,
    /// The listener's timeout in milliseconds, as the operator has last given it.
    timeout: u64,
    /// The pod as the leader, for the variables of its own hooks.
    own: Option<NoticeLeader>,
    /// Once the container has been told to stop: the time at which a leader resigns by itself.
    resigns_at: Option<u64>,
    /// The server has had its role at some time. A handover must not make the pods unready.
    is_ready: bool,
}

pub async fn run(member: MemberOptions, commands: Commands) -> anyhow::Result<()> {
    let mut signals = signals::receive()?;
    let (outlook, seen) = watch::channel(Outlook::default());
    let pages = pages::serve(commands.probe.clone(), commands.check.clone(), seen);
    let server_ports = member.gates.iter().map(|gate| gate.server).collect();
    let (mut events, gates) = start::open(member, Some(pages)).await?;
    let roles = Roles::new(uuid::Uuid::new_v4().simple().to_string());
    let mut runner = Runner {
        commands,
        roles,
        gates,
        server_ports,
        running: None,
        failed: None,
        open: Vec::new(),
        timeout: 0,
        own: None,
        resigns_at: None,
        is_ready: false,
    };
    loop {
        runner.advance();
        outlook.send_replace(runner.outlook());
        if runner.may_exit() {
            break;
        }
        let next_look = runner.next_look();
        tokio::select! {
            Some((message, responder)) = events.inbox.recv() => runner.hear(message, responder),
            Some(failure) = OptionFuture::from(runner.running.as_mut().map(|(_, run)| run)) => runner.conclude(failure),
            Some(signal) = signals.next() => if signals::STOPPING.contains(&signal) {
                runner.resigns_at.get_or_insert(clock::now() + clock::millis(AWAIT_NOT_LEADER));
            },
            () = clock::reach(next_look) => {}
        }
    }
    events.close().await;
    Ok(())
}

impl Runner {
    fn lapse(&mut self, now: u64) {
        if self.roles.lapse(now) {
            warn!("the grant was not renewed in time");
        }
        if self.roles.leads() && self.resigns_at.is_some_and(|at| at <= now) {
            self.roles.resign();
        }
    }

    /// The gates close before a hook starts, and before any event is answered.
    fn advance(&mut self) {
        let now = clock::now();
        self.lapse(now);
        self.gates.follow(self.roles.route(), self.roles.lapses_at().unwrap_or(u64::MAX));
        if let Some(hook) = self.roles.due().filter(|hook| self.running.is_none() && self.may_start(hook, now)) {
            self.start(hook);
        }
        self.is_ready |= self.roles.has_its_role();
        for event in std::mem::take(&mut self.open) {
            match (self.roles.answer(event.goal), &self.running) {
                (Some(answer), _) => self.answer(event.responder, answer),
                (None, Some((hook, _))) if event.deadline <= now => {
                    self.respond(event.responder, HOOK_FAILED, format!("the {} hook is still running", hook.name()))
                }
                (None, Some(_)) => self.open.push(event),
                // A sidecar that is stopping runs no follow hook, and its gates have taken in the news.
                (None, None) if event.goal == Goal::Settled => self.answer(event.responder, Ok(())),
                (None, None) => self.respond(event.responder, HOOK_FAILED, "the demote hook has failed".to_owned()),
            }
        }
    }

    /// A sidecar that is stopping only takes back a promotion, since its server has usually ended.
    fn may_start(&self, hook: &Hook, now: u64) -> bool {
        let retry_at = self.failed.as_ref().filter(|(failed, _)| failed == hook).map(|(_, at)| *at);
        match self.resigns_at {
            Some(_) => *hook == Hook::Demote && retry_at.is_none(),
            None => retry_at.is_none_or(|at| at <= now),
        }
    }

    fn start(&mut self, hook: Hook) {
        let script = match hook {
            Hook::Promote(_) => &self.commands.promote,
            Hook::Demote => &self.commands.demote,
            Hook::Follow(..) => &self.commands.follow,
        };
        let (script, name, variables) = (script.clone(), hook.name(), self.variables());
        let (limit, began) = (Duration::from_millis(self.timeout.saturating_sub(KILL_MARGIN)), Instant::now());
        // A leader whose server the gates cannot reach would look well, and serve nobody.
        let own_ip = self.roles.standing.own_ip.filter(|_| matches!(hook, Hook::Promote(_)));
        let servers = Vec::from_iter(self.server_ports.iter().filter_map(|port| Some(SocketAddr::new(own_ip?, *port))));
        let run = async move {
            if let Some(script) = script {
                info!(term = variables.term, leader = variables.leader_pod, "running the {name} hook");
                let ending = shell::run(script, variables, limit).await;
                ending.lines().iter().for_each(|line| info!("{name}: {line}"));
                if let failure @ Some(_) = ending.failure(&format!("the {name} hook")) {
                    return failure;
                }
            }
            let unreached = gate::await_servers(servers, limit.saturating_sub(began.elapsed())).await.err()?;
            Some(format!("the gate finds no server at {unreached}; the server must listen on the pod's address"))
        };
        self.roles.begin(&hook);
        self.running = Some((hook, run.boxed()));
    }

    fn conclude(&mut self, failure: Option<String>) {
        let Some((hook, _)) = self.running.take() else { return };
        let is_wanted = self.roles.due().as_ref() == Some(&hook);
        self.roles.finish(&hook, failure.is_none());
        self.failed = failure.as_ref().map(|_| (hook, clock::now() + RETRY));
        failure.iter().for_each(|failure| warn!("{failure}"));
        if let Some(failure) = failure.filter(|_| is_wanted) {
            for event in std::mem::take(&mut self.open) {
                self.respond(event.responder, HOOK_FAILED, failure.clone());
            }
        }
    }

    fn hear(&mut self, message: Message, responder: Responder) {
        let now = clock::now();
        self.lapse(now);
        self.timeout = message.member.timeout_seconds.saturating_mul(1000);
        if self.resigns_at.is_some() && message.event == Event::IsLeader {
            return self.respond(responder, REFUSED, "the sidecar is stopping".to_owned());
        }
        match self.roles.hear(&message, now) {
            Ok(goal) => {
                self.failed.take_if(|_| goal != Goal::Nothing);
                self.own = message.leader.filter(|_| matches!(goal, Goal::Promoted(_))).or(self.own.take());
                self.open.retain(|event| !event.responder.is_closed());
                self.open.push(OpenEvent {
                    goal,
                    deadline: now + self.timeout.saturating_sub(ANSWER_MARGIN),
                    responder,
                });
            }
            Err(refusal) => {
                info!("refusing {}: {refusal}", message.event.name());
                self.answer(responder, Err(refusal));
            }
        }
    }

    fn variables(&self) -> Variables {
        let standing = &self.roles.standing;
        let leader = if self.roles.leads() { &self.own } else { &standing.leader }.as_ref();
        Variables {
            term: standing.term.map(|term| term.to_string()).unwrap_or_default(),
            leader_pod: leader.and_then(|leader| leader.pod.clone()).unwrap_or_default(),
            leader_ip: leader.and_then(|leader| leader.ip).map(|ip| ip.to_string()).unwrap_or_default(),
        }
    }

    fn outlook(&self) -> Outlook {
        let is_demoting = matches!(self.running, Some((Hook::Promote(_) | Hook::Demote, _)));
        Outlook { variables: self.variables(), leads: self.roles.leads(), is_demoting, is_ready: self.is_ready }
    }

    fn may_exit(&mut self) -> bool {
        self.resigns_at.is_some() && !self.roles.leads() && !self.outlook().is_demoting && self.gates.have_been_left()
    }

    fn next_look(&self) -> Option<u64> {
        let is_pending = |(hook, _): &&(Hook, u64)| {
            self.running.is_none() && self.resigns_at.is_none() && self.roles.due().as_ref() == Some(hook)
        };
        let retry = self.failed.as_ref().filter(is_pending).map(|(_, at)| *at);
        let times =
            [self.roles.lapses_at(), retry, self.resigns_at.filter(|_| self.roles.leads()), self.gates.next_look()];
        times.into_iter().flatten().chain(self.open.iter().map(|event| event.deadline)).min()
    }

    fn answer(&self, responder: Responder, answer: Result<(), Refusal>) {
        match answer {
            Ok(()) => self.respond(responder, 200, String::new()),
            Err(refusal @ Refusal::NotPromoted) => self.respond(responder, NOT_PROMOTED, refusal.to_string()),
            Err(refusal) => self.respond(responder, REFUSED, refusal.to_string()),
        }
    }

    fn respond(&self, responder: Responder, status: u16, text: String) {
        let (status, reading) =
            (StatusCode::from_u16(status).unwrap_or(StatusCode::CONFLICT), self.roles.reading(clock::now()));
        let _ = responder.send(EventResponse { status, text, reading: Some(reading), was_killed: false });
    }
}
