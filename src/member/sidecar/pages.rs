//! The paths that a sidecar serves beside the events. Any pod can ask for them, so none of them changes a role.

use std::{ffi::OsString, sync::Arc, time::Duration};

use futures::{FutureExt, future::join_all};
use hyper::{Method, StatusCode};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{sleep, timeout},
};
use tracing::warn;

use super::shell::{self, Ending, Variables};
use crate::{
    http::server::{ServerRequest, ServerResponse, Visitor},
    member::start::Pages,
};

/// The limit on a probe or a check. It is also killed as soon as nobody waits for it.
const LIMIT: Duration = Duration::from_secs(10);
const QUEUE: usize = 1024;
/// How long kube-proxy may go on sending clients to a pod that is deleted.
const TRAFFIC_LEAVES: Duration = Duration::from_secs(2);
/// A leader that is stopped waits this long to be told `notLeader`. The operator may not be running.
pub const AWAIT_NOT_LEADER: Duration = Duration::from_secs(5);

/// What the pages need to know of the roles.
#[derive(Clone, Default, PartialEq)]
pub struct Outlook {
    pub variables: Variables,
    pub leads: bool,
    pub is_demoting: bool,
    pub is_ready: bool,
}

type Reply = (StatusCode, String);
/// Gives the body of a successful reply, or the failure.
type Judge = fn(&Ending) -> Result<String, String>;
type Requests = mpsc::Sender<oneshot::Sender<Reply>>;

pub fn serve(probe: Option<OsString>, check: Option<OsString>, outlook: watch::Receiver<Outlook>) -> Pages {
    let start = |judge: Judge, script: Option<OsString>| {
        let (requests, received) = mpsc::channel(QUEUE);
        tokio::spawn(answer_all(judge, script?, outlook.clone(), received));
        Some(requests)
    };
    let (probe, check) = (start(judge_probe, probe), start(judge_check, check));
    Arc::new(move |request: &ServerRequest, visitor: &Visitor| {
        let reply = match request.uri().path() {
            _ if request.method() != Method::GET => return None,
            "/probe" => ask(probe.clone(), "--probe").boxed(),
            "/check" => ask(check.clone(), "--check").boxed(),
            "/ready" => std::future::ready(readiness(&outlook.borrow())).boxed(),
            "/pre-stop" => await_demotion(outlook.clone()).boxed(),
            _ => std::future::ready((StatusCode::NOT_FOUND, "zoocrat sidecar serves /probe and /check".to_owned()))
                .boxed(),
        };
        visitor.let_stay();
        Some(reply.map(respond).boxed())
    })
}

fn respond((status, text): Reply) -> ServerResponse {
    let mut response = ServerResponse::new(text.into());
    *response.status_mut() = status;
    response
}

async fn ask(requests: Option<Requests>, flag: &str) -> Reply {
    let Some(requests) = requests else { return (StatusCode::NOT_FOUND, format!("the sidecar has no {flag}")) };
    let (sender, reply) = oneshot::channel();
    let _ = requests.send(sender).await;
    reply.await.unwrap_or((StatusCode::SERVICE_UNAVAILABLE, String::new()))
}

/// One run serves all requests that came before it began. So a flood of requests starts no more than one process at a
/// time, and no request gets a result that is older than itself.
async fn answer_all(
    judge: Judge,
    script: OsString,
    outlook: watch::Receiver<Outlook>,
    mut received: mpsc::Receiver<oneshot::Sender<Reply>>,
) {
    let (mut waiting, mut was_failing) = (Vec::new(), false);
    while received.recv_many(&mut waiting, QUEUE).await > 0 {
        let variables = outlook.borrow().variables.clone();
        let ending = tokio::select! {
            biased;
            _ = join_all(waiting.iter_mut().map(oneshot::Sender::closed)) => None,
            ending = shell::run(script.clone(), variables, LIMIT) => Some(ending),
        };
        let Some(ending) = ending else {
            waiting.clear();
            continue;
        };
        let result = judge(&ending);
        if let (false, Err(failure)) = (std::mem::replace(&mut was_failing, result.is_err()), &result) {
            warn!("{failure}");
        }
        let reply = result.map_or_else(|text| (StatusCode::SERVICE_UNAVAILABLE, text), |text| (StatusCode::OK, text));
        waiting.drain(..).for_each(|request| drop(request.send(reply.clone())));
    }
}

fn judge_probe(ending: &Ending) -> Result<String, String> {
    ending.failure("the probe").map_or(Ok(String::new()), Err)
}

/// Clients of databases print warnings beside their results, so any line may have the number. A position in another
/// form, such as 0/6007E8, must not pass for a check that ranks nobody.
fn judge_check(ending: &Ending) -> Result<String, String> {
    ending.failure("the check").map_or(Ok(()), Err)?;
    let lines = ending.lines();
    if let Some(number) = lines.iter().rfind(|line| line.parse::<i128>().is_ok()) {
        return Ok(number.clone());
    }
    match lines.iter().rfind(|line| line.contains(|c: char| c.is_ascii_digit())) {
        Some(line) => Err(format!("the check must print a whole number or no digits, and printed: {line}")),
        None => Ok(String::new()),
    }
}

/// The sidecar's readiness probe. It makes a rollout wait until the new server has followed the leader.
fn readiness(outlook: &Outlook) -> Reply {
    if outlook.is_ready {
        (StatusCode::OK, String::new())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the hooks have not given the server its role yet".to_owned())
    }
}

/// The server's preStop hook. It keeps a deleted leader's server running until the demote hook has run.
async fn await_demotion(mut outlook: watch::Receiver<Outlook>) -> Reply {
    let demotion = async {
        let _ = timeout(AWAIT_NOT_LEADER, outlook.wait_for(|outlook| !outlook.leads)).await;
        let _ = outlook.wait_for(|outlook| !outlook.is_demoting).await;
    };
    tokio::join!(demotion, sleep(TRAFFIC_LEAVES));
    (StatusCode::OK, String::new())
}
