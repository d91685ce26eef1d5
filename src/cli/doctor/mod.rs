//! `zoocrat doctor`: gathers what it needs, and prints the findings.

mod connections;
mod inspection;
mod operator;
mod pods;
mod services;
mod status;
mod unready;

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::{Api, ResourceExt, api::ListParams};
use serde::Serialize;

use self::inspection::{Finding, Inspection, Severity};
use super::{
    cluster::{Cluster, ClusterOptions, ElectionFilter, FetchedElection, Query, ask},
    operators::{Operators, Presence},
    output::{BAD, BOLD, DOUBTFUL, GOOD, clean, paint, table},
};
use crate::api::{Condition, keys};

/// An operator that is at work has brought a status up to date this long after a change.
const REPORT_TIME: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Diagnosis {
    namespace: String,
    election: String,
    findings: Vec<Finding>,
}

/// Returns whether it found no problem.
pub async fn run(cluster_options: &ClusterOptions, Query { selection, output }: Query) -> anyhow::Result<bool> {
    let cluster = cluster_options.connect().await?;
    let operators = Operators::find(&cluster).await;
    let found = cluster.select(&selection).await?;
    let mut namespaces = BTreeMap::<String, Vec<FetchedElection>>::new();
    for found in found {
        namespaces.entry(found.election.namespace.clone()).or_default().push(found);
    }
    if selection.name.is_none() {
        let services = if selection.all_namespaces {
            Api::all(cluster.client.clone())
        } else {
            cluster.api::<Service>(cluster.namespace())
        };
        for marked in ask(services.list_metadata(&ListParams::default().labels(keys::ELECTION))).await? {
            namespaces.entry(marked.namespace().unwrap_or_default()).or_default();
        }
    }
    anyhow::ensure!(
        selection.all_namespaces || !namespaces.is_empty(),
        "there is no election in namespace {}",
        cluster.namespace()
    );

    let mut diagnoses = Vec::new();
    for (namespace, found) in namespaces {
        let pods = ask(cluster.api::<Pod>(&namespace).list(&ListParams::default())).await?.items;
        let services = ask(cluster.api::<Service>(&namespace).list(&ListParams::default())).await?.items;
        let is_contradicted =
            |it: &&FetchedElection| Inspection::new(&it.election, &pods, &services).contradiction().is_some();
        let stuck = unchanged(&cluster, found.iter().filter(is_contradicted).collect()).await?;
        let diagnosis = |election: &str, findings| Diagnosis {
            namespace: namespace.clone(),
            election: election.to_owned(),
            findings,
        };
        let diagnose = |FetchedElection { election, .. }: &FetchedElection,
                        strays: &[&Service],
                        neighbours: &[FetchedElection]| {
            let inspection = Inspection::new(election, &pods, &services);
            let (presence, is_stuck) = (operators.watching(&namespace), stuck.contains(&election.name));
            diagnosis(&election.name, examine(inspection, &presence, is_stuck, strays, neighbours))
        };
        if selection.name.is_some() {
            // The user may have the right to read this election only.
            let all = cluster.select(&ElectionFilter { name: None, all_namespaces: false }).await.ok();
            let strays = all.as_ref().map(|all| services::strays(&services, all)).unwrap_or_default();
            diagnoses.extend(found.iter().map(|one| diagnose(one, &strays, all.as_deref().unwrap_or_default())));
        } else {
            diagnoses.extend(found.iter().map(|one| diagnose(one, &[], &found)));
            diagnoses.extend(services::strays(&services, &found).into_iter().map(|stray| {
                diagnosis(services::marked_for(stray), vec![services::stray_finding(Severity::Problem, stray)])
            }));
        }
    }
    output.print(&diagnoses, || diagnoses.iter().map(text).collect::<Vec<_>>().join("\n"))?;
    Ok(diagnoses.iter().flat_map(|diagnosis| &diagnosis.findings).all(|finding| finding.severity != Severity::Problem))
}

fn text(diagnosis: &Diagnosis) -> String {
    let rows = diagnosis.findings.iter().flat_map(|finding| {
        let label = match finding.severity {
            Severity::Ok => paint(GOOD, "  ok"),
            Severity::Warning => paint(DOUBTFUL, "  warning"),
            Severity::Problem => paint(BAD, "  problem"),
        };
        let remedy = finding.remedy.as_ref().map(|remedy| vec![String::new(), clean(remedy)]);
        [vec![label, clean(&finding.message)]].into_iter().chain(remedy)
    });
    format!("{}\n{}", paint(BOLD, &format!("{}/{}", diagnosis.namespace, diagnosis.election)), table(rows))
}

fn examine(
    mut inspection: Inspection<'_>,
    presence: &Presence<'_>,
    is_stuck: bool,
    strays: &[&Service],
    neighbours: &[FetchedElection],
) -> Vec<Finding> {
    let is_current = inspection.check_operator(presence);
    let stale = inspection.contradiction().filter(|_| is_stuck);
    // An election that is not ready says for itself why its status lags.
    let is_explained = !is_current || !inspection.election.status.holds(Condition::READY);
    if let Some(stale) = &stale {
        inspection.note(Severity::Problem, stale, if is_explained { "" } else { "Look at the operator's log." });
        inspection.check_selected_pods();
    }
    if is_current {
        inspection.check_problems();
    }
    // The other checks need the spec, and this spec cannot be read.
    if inspection.election.frozen {
        return inspection.findings;
    }
    inspection.check_members();
    if is_current && stale.is_none() {
        inspection.check_leader();
        inspection.check_successors();
    }
    inspection.check_path(neighbours);
    inspection.check_services(strays, is_current && stale.is_none());
    inspection.check_spread();
    inspection.check_ports();
    inspection.check_draining();
    inspection.check_probe();
    inspection.check_exec(neighbours);
    inspection.check_sidecars(neighbours);
    inspection.check_schedule();
    inspection.findings
}

/// Waits, and returns the names of the suspect elections whose status still names the same leader. The other suspects
/// were only caught in the middle of a handover.
async fn unchanged(cluster: &Cluster, suspects: Vec<&FetchedElection>) -> anyhow::Result<Vec<String>> {
    let Some(first) = suspects.first() else { return Ok(Vec::new()) };
    tokio::time::sleep(REPORT_TIME).await;
    let (api, mut names) = (cluster.elections_in(&first.election.namespace), Vec::new());
    for FetchedElection { election, .. } in suspects {
        let now = ask(api.get_opt(&election.name)).await?.map(FetchedElection::try_from).transpose()?;
        names.extend(
            now.filter(|now| now.election.status.leader == election.status.leader).map(|now| now.election.name),
        );
    }
    Ok(names)
}
