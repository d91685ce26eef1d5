//! `zoocrat step-down`

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{
    Api,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::json;

use super::{
    cluster::{Cluster, ClusterOptions, FetchedElection, ask, duration, election_name, pod_name},
    output::{self, OutputOptions},
    verify,
};
use crate::{
    api::{Condition, Flapping, LeaderState, Mode, NotNext, Objection, ProblemReason, Status, Token, keys},
    election::Election,
};

#[derive(clap::Args)]
pub struct StepDownArgs {
    /// The election [default: the only one in the namespace]
    #[arg(value_parser = election_name)]
    election: Option<String>,

    /// The pod that leads next [default: the best member]
    #[arg(long, value_name = "POD", value_parser = pod_name)]
    to: Option<String>,

    /// How long to wait for the handover; 0 only makes the request
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "1m")]
    timeout: Duration,

    #[command(flatten)]
    output: OutputOptions,
}

pub async fn run(cluster_options: &ClusterOptions, args: StepDownArgs) -> anyhow::Result<()> {
    let cluster = cluster_options.connect().await?;
    let mut found = [cluster.one(args.election.as_deref()).await?];
    verify::against_pods(&cluster, &mut found).await;
    let [FetchedElection { election, object }] = found;
    ensure!(
        election.spec.mode != Mode::Observe,
        "{} is only observed; its application decides who leads",
        election.name
    );
    let status = &election.status;
    let (pod, token) = match (status.leader.as_ref().map(|leader| &leader.pod), &status.claim, status.term) {
        _ if status.leader_state() == Some(LeaderState::Stale) => {
            bail!("{}; try `doctor`", output::leadership(&election))
        }
        (Some(None), ..) => {
            bail!("{}, and only the election's own pods can be asked to step down", output::leadership(&election))
        }
        // The claim also covers a pod whose `isLeader` has not returned, which `status.leader` does not name yet.
        (_, Some(claim), Some(token)) if status.history.first().is_none_or(|past| past.term != token) => {
            (&claim.pod, token)
        }
        _ => bail!("{}", output::leadership(&election)),
    };
    if args.to.as_ref() == Some(pod) {
        ensure!(output::has_working_leader(status), "{}", output::leadership(&election));
        return args.output.print(&object, || format!("{} already leads {}\n", output::clean(pod), election.name));
    }

    // The operator never reconsiders a request that it has refused, so the refused request is withdrawn first.
    if status.refused_request.is_some() {
        request(&cluster, &election, None, None).await?;
        let withdrawn = |found: FetchedElection| found.election.status.refused_request.is_none().then_some(());
        let limit = args.timeout.max(Duration::from_secs(10));
        cluster.follow(&election, Some(limit), withdrawn).await?.context("no operator answers; try `doctor`")?;
    }
    let asked = request(&cluster, &election, Some(token), args.to.as_deref()).await?;
    if args.timeout.is_zero() {
        return args
            .output
            .print(&asked.object, || format!("asked {} to step down from term {token}\n", output::clean(pod)));
    }

    output::progress(&format!("Asked {} to step down from term {token}; waiting.", output::clean(pod)));
    let answered = |found: FetchedElection| {
        let status = &found.election.status;
        let ended = status.term > Some(token) || status.history.first().is_some_and(|past| past.term == token);
        (status.refused_request.is_some() || (ended && is_settled(status, token))).then_some(found)
    };
    let Some(FetchedElection { election: after, object }) =
        cluster.follow(&election, Some(args.timeout), answered).await?
    else {
        bail!(
            "the handover did not finish within {:?}; the request stands, and `doctor` may tell why it waits",
            args.timeout
        );
    };
    if let Some(refused) = &after.status.refused_request {
        bail!("refused: {}", refused.message);
    }
    if args.to.is_none() {
        passed_over(status, &after.status).for_each(|line| eprintln!("{line}"));
    }
    if let Some(shortfall) = shortfall(&after, pod, token, args.to.as_deref()) {
        bail!("{pod} has stepped down, but {shortfall}");
    }
    caveats(&after).for_each(|caveat| verify::warn(&caveat));
    args.output.print(&object, || output::leadership(&after) + "\n")
}

/// Whether the handover after this term has come to a result, good or bad.
fn is_settled(status: &Status, token: Token) -> bool {
    match status.leader_state() {
        _ if status.led_after(Some(token), None).is_some() => true,
        Some(LeaderState::HandingOver | LeaderState::AwaitingGrant) => false,
        // The new leader is on trial, because the terms before it have failed.
        Some(LeaderState::PodLeads) => output::has_working_leader(status),
        _ => true,
    }
}

/// What the handover has not achieved. `to` is the successor that the user has named.
fn shortfall(after: &Election, old_leader: &str, token: Token, to: Option<&str>) -> Option<String> {
    let (status, leadership) = (&after.status, output::leadership(after));
    let leader = verify::named_leader(after).map(String::as_str);
    let failure =
        status.history.first().filter(|past| past.term > token && past.reason.policy().alert == Flapping::Counts);
    let failure = failure.map(|past| {
        let detail = past.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        format!("; the term of {} ended with {}{detail}", past.pod, past.reason)
    });
    let failure = failure.unwrap_or_default();
    // A Selector needs no leader between turns, nor once its members have had theirs.
    let needs_no_leader = after.spec.mode == Mode::Selector && status.no_working_leader_since.is_none();
    let first_in_queue = status.participants.first().and_then(|next| next.pod.as_deref());
    let has_led = status.led_after(Some(token), to).is_some();
    let is_untold = status.old_leaders.iter().any(|old| old.term == token && old.awaits_not_leader);
    if let Some(to) = to.filter(|to| leader != Some(to) && !has_led && !(needs_no_leader && first_in_queue == Some(to)))
    {
        Some(format!("{to} did not take over, and `status {}` tells why; {leadership}{failure}", after.name))
    } else if !output::has_working_leader(status) && !has_led && !needs_no_leader {
        Some(format!("{leadership}{failure}"))
    } else if leader == Some(old_leader) && after.spec.mode == Mode::Latch {
        let hint = format!("; `status {}` tells why", after.name);
        Some(format!(
            "it leads again, since no other member took over{}",
            if failure.is_empty() { hint } else { failure }
        ))
    } else {
        status.problem(ProblemReason::NotLeaderFailed).filter(|_| is_untold).map(|problem| problem.in_full())
    }
}

/// Why the new leader may not last, or some clients may not reach it.
fn caveats(after: &Election) -> impl Iterator<Item = String> {
    let returns = after.spec.candidates().return_after_seconds.filter(|_| !after.status.holds(Condition::PAUSED));
    let returns = returns.map(|seconds| {
        format!("a better-preferred member takes over after {seconds} s, unless you pause the election")
    });
    let harmful = after.status.problems.iter().filter(|problem| output::is_harmful(&after.status, problem));
    returns.into_iter().chain(harmful.map(|problem| problem.in_full()))
}

/// The members that were ahead of the new leader in the queue, with what speaks against each.
fn passed_over<'a>(before: &'a Status, after: &'a Status) -> impl Iterator<Item = String> {
    let chosen = after.leader.as_ref().map(|leader| (&leader.id, &leader.pod));
    let place = before.participants.iter().position(|it| Some((&it.id, &it.pod)) == chosen).unwrap_or_default();
    before.participants.iter().take(place).skip(1).filter_map(move |ahead| {
        let pod = ahead.pod.as_ref()?;
        // The status after the handover has the newer check and probe results. Its other reasons describe the new order
        // of the members, so for those the status before the handover comes first.
        let found = |status: &'a Status| status.not_next.iter().find(|member| member.pod == *pod);
        let is_a_finding = |member: &&NotNext| {
            matches!(
                member.reason.parse(),
                Ok(Objection::FailsCheck
                    | Objection::FailsProbe
                    | Objection::PromotionRefused
                    | Objection::CannotServe)
            )
        };
        let is_a_cause = |member: &&NotNext| member.reason.parse() != Ok(Objection::LaterInQueue);
        let why =
            found(after).filter(is_a_finding).or(found(before).filter(is_a_cause)).or(found(after).filter(is_a_cause));
        let why = why.map(|member| format!(" ({})", output::why_not_next(member))).unwrap_or_default();
        Some(format!("passed over {}{why}", output::clean(pod)))
    })
}

async fn request(
    cluster: &Cluster,
    election: &Election,
    token: Option<Token>,
    successor: Option<&str>,
) -> anyhow::Result<FetchedElection> {
    let signature = token.zip(user(cluster).await).map(|(token, user)| format!("{token} {user}"));
    let token = token.map(|token| token.to_string());
    let annotations = json!({keys::STEP_DOWN: token, keys::SUCCESSOR: successor, keys::STEP_DOWN_BY: signature});
    let patch = Patch::Merge(json!({"metadata": {"uid": election.uid, "annotations": annotations}}));
    ask(cluster.elections(false).patch(&election.name, &PatchParams::default(), &patch)).await?.try_into()
}

/// The user's name, as `kubectl auth whoami` gives it.
async fn user(cluster: &Cluster) -> Option<String> {
    let reviews = Api::<SelfSubjectReview>::all(cluster.client.clone());
    ask(reviews.create(&PostParams::default(), &SelfSubjectReview::default())).await.ok()?.status?.user_info?.username
}
