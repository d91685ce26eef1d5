//! A standby's answers to the active replica's questions about silent leaders.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{sync::watch, time::sleep};
use tracing::warn;

use crate::{
    api::{Answers, Question},
    calls,
    kubernetes::{self, lease::AnswerBoard},
};

/// A node gets several pings, so that one lost packet does not count against it.
const PING_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(50), Duration::from_millis(100)];

pub struct Answerer {
    pub client: kube::Client,
    pub board: AnswerBoard,
    pub identity: String,
    pub node: Option<String>,
}

impl Answerer {
    /// Answers each question once, until the sender is dropped.
    pub async fn run(self: Arc<Self>, mut questions: watch::Receiver<Vec<Question>>) {
        let mut answers = Answers { replica: self.identity.clone(), ..Answers::default() };
        let (mut seen, mut tries) = (BTreeSet::new(), FuturesUnordered::new());
        loop {
            tokio::select! {
                changed = questions.changed() => {
                    let Ok(open) = changed.map(|()| questions.borrow().clone()) else { return };
                    let before = std::mem::replace(&mut seen, open.iter().map(|question| question.id).collect());
                    answers.reaches.retain(|id, _| seen.contains(id));
                    for question in open.into_iter().filter(|question| !before.contains(&question.id)) {
                        let answerer = self.clone();
                        // A try has a task of its own, so that it goes on while answers are written.
                        tries.push(tokio::spawn(async move { (question.id, answerer.reaches(&question).await) }));
                    }
                }
                Some(first) = tries.next() => {
                    let more = std::iter::from_fn(|| tries.next().now_or_never().flatten());
                    answers.reaches.extend([first].into_iter().chain(more).flatten());
                    if let Err(error) = self.board.write(&answers).await {
                        warn!("cannot tell the active replica whether its silent leaders answer here: {error}");
                    }
                }
            }
        }
    }

    /// `None` if this replica cannot tell. It reaches a leader on its own node even while no client does.
    async fn reaches(&self, question: &Question) -> Option<bool> {
        let (election, pod) = kubernetes::questioned(&self.client, question).await.ok()?;
        if self.node.is_some() && pod.node.as_deref() == self.node.as_deref() {
            return None;
        }
        if let Some(probe) = &election.spec.probe {
            return Some(calls::probe(&pod, &probe.handler, probe.timeout()).await.is_ok());
        }
        let node = pod.host_ip?;
        let pings = PING_DELAYS.map(|delay| sleep(delay).then(move |()| calls::ping(node)));
        Some(FuturesUnordered::from_iter(pings).any(async |has_answered| has_answered).await)
    }
}
