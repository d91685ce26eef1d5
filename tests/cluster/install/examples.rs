//! Each example in manifests/, as it stands, under restricted Pod Security.

use crate::support::*;

pub async fn install(w: &World, example: &str, workload: &str) -> OperatorProcess {
    let operator = w.operator().await;
    w.kubectl(&["label", "namespace", &w.namespace, "pod-security.kubernetes.io/enforce=restricted"]).await;
    apply_for_lab(w, example).await;
    w.await_rollout(workload).await;
    operator
}

/// The lab's nodes have the operator's image with no registry, and the lab has no default storage class.
pub async fn apply_for_lab(w: &World, example: &str) {
    let manifest = std::fs::read_to_string(format!("manifests/examples/{example}.yaml")).unwrap();
    let manifest = manifest.replace("registry.example.com/team/", "");
    let manifest = manifest.replace("accessModes:", &format!("storageClassName: {}, accessModes:", w.namespace));
    w.try_kubectl(&["apply", "-f", "-"], &manifest).await.unwrap();
}

/// Hands over to a member on node-b, which `lab cut` unplugs.
pub async fn lead_on_node_b(w: &World, election: &str) -> Leader {
    let (leader, pods) = (await_labelled(w, election, 0).await, w.list("pods", &format!("app={election}")).await);
    let pod = text(&pods.iter().find(|pod| pod["spec"]["nodeName"] == "node-b").unwrap()["metadata"]["name"]);
    if leader.pod == pod {
        return leader;
    }
    w.step_down(election, leader.token, Some(&pod)).await;
    let leader = await_labelled(w, election, leader.token).await;
    assert_eq!(leader.pod, pod);
    leader
}

pub async fn await_labelled(w: &World, election: &str, after: i64) -> Leader {
    eventually("a new leader is labelled", async || {
        let leader = w.labelled_leader(election).await?;
        if leader.token > after { Ok(leader) } else { Err(format!("{leader:?}")) }
    })
    .await
}

#[tokio::test]
async fn the_standby_takes_over_behind_the_users_own_service() {
    scenario("ex-standby", async |w| {
        let _operator = install(w, "active-standby", "deployment/shop").await;
        let active = await_labelled(w, "shop", 0).await;
        w.await_answer("shop", &active.pod).await;
        w.delete(&format!("pods/{}", active.pod)).await;
        let standby = await_labelled(w, "shop", active.token).await;
        assert_ne!(standby.pod, active.pod);
        w.await_answer("shop", &standby.pod).await;
    })
    .await;
}

#[tokio::test]
async fn the_singleton_worker_runs_on_one_pod_and_moves_to_a_standby() {
    scenario("ex-singleton", async |w| {
        let _operator = install(w, "singleton-worker", "deployment/worker").await;
        let await_work = async |terms: &[&Leader]| {
            eventually("only the leaders have worked", async || {
                let log = w.kubectl(&["logs", "--selector=app=worker", "--container=worker", "--prefix"]).await;
                let mut lines = Vec::from_iter(log.lines().filter(|line| line.contains("working")));
                lines.sort_by_key(|line| line.rsplit(' ').next().map(|term| term.parse::<i64>().unwrap()));
                let line = |term: &&Leader| format!("[pod/{}/worker] working in term {}", term.pod, term.token);
                want!(lines, Vec::from_iter(terms.iter().map(line)));
                Ok(())
            })
            .await
        };
        let first = await_labelled(w, "worker", 0).await;
        await_work(&[&first]).await;
        assert_eq!(w.plugin(&["step-down"]).await.0, 0);
        await_work(&[&first, &await_labelled(w, "worker", first.token).await]).await;
        let (code, findings, _) = w.plugin(&["doctor"]).await;
        assert!(code == 0 && !findings.contains("warning"), "{findings}");
    })
    .await;
}

#[tokio::test]
async fn the_periodic_job_runs_on_each_pod_in_turn() {
    scenario("ex-periodic", async |w| {
        let _operator = install(w, "periodic-job", "deployment/report").await;
        w.await_condition("report", "LeaderElected", "False", "BetweenTurns").await;
        w.await_field("leaderelections/report", "/status/participantCount", json!(3)).await;
        assert!(text(&w.election("report").await["status"]["turns"]["nextStart"]).ends_with(":00:00Z"));

        let turns = json!({"schedule": null, "timeZone": null, "intervalSeconds": 2});
        w.patch("leaderelections/report", json!({"spec": {"turns": turns}})).await;
        let turns = eventually("four turns have begun", async || {
            Some(w.witness.terms("report").await).filter(|turns| turns.len() >= 4).ok_or("fewer".to_owned())
        })
        .await;
        for turn in &turns[..4] {
            assert_eq!(w.end_reason("report", turn).await, "TurnFinished");
            assert!(
                w.kubectl(&["logs", &turn.pod]).await.contains(&format!("writing the report of turn {}\n", turn.token))
            );
        }
        assert_eq!(turns[1..4].iter().map(|turn| &turn.pod).collect::<std::collections::BTreeSet<_>>().len(), 3);
    })
    .await;
}

#[tokio::test]
async fn each_pod_reads_its_token_from_a_file_and_closes_itself() {
    scenario("ex-downward", async |w| {
        let operator = install(w, "downward-api", "statefulset/migrate").await;
        let oracle = Oracle { election: "migrate", ..w.oracle(w.prometheus_for(&[&operator])) };
        w.await_field("leaderelections/migrate", "/status/history/1/reason", json!("Retired")).await;
        let terms = w.witness.terms("migrate").await;
        assert_eq!(terms.len(), 2);
        for term in terms {
            eventually("the pod has logged its term", async || {
                want!(w.kubectl(&["logs", &term.pod]).await, format!("leading with token {}\nclosed\n", term.token));
                Ok(())
            })
            .await;
        }
        oracle.await_quiet().await;
    })
    .await;
}
