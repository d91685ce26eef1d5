//! Patroni with PostgreSQL, under its example.

use std::time::Duration;

use crate::support::{fixtures::*, servers::ZooKeeperServer, *};

/// Patroni's `ttl`, as `tests/apps/patroni.sh` sets it.
const TTL: Duration = Duration::from_secs(20);

/// What one client of `sql.py` has said, with repeats left out.
async fn story(w: &World, kind: &str) -> Result<Vec<String>, String> {
    let log = w.try_kubectl(&["logs", "clients"], "").await?;
    Ok(log.lines().filter_map(|line| Some(line.strip_prefix(kind)?.trim().to_owned())).collect())
}

/// Waits until writes reach Patroni's primary, and reads reach the replicas and nothing else. Returns the members, with
/// the primary first.
async fn await_clients(w: &World) -> Vec<String> {
    let members = w.await_patroni().await;
    let earlier = eventually("the clients run", async || story(w, "reader").await).await.len();
    eventually("the clients are served", async || {
        want!(w.labelled_leader("postgres").await?.pod, members[0]);
        for writer in ["kept", "fresh"] {
            want!(story(w, writer).await?.pop().unwrap_or_default(), members[0]);
        }
        let reads = story(w, "reader").await?.split_off(earlier);
        let latest = Vec::from_iter(reads.iter().rev().take_while(|pod| members[1..].contains(pod)));
        if latest.len() >= 4 { Ok(()) } else { Err(format!("the reader reached {reads:?}")) }
    })
    .await;
    members
}

/// Starts Patroni, an operator and the clients, and waits until the clients are served.
async fn start(w: &World) -> (ZooKeeperServer, OperatorProcess, Vec<String>) {
    let zookeeper = w.start_patroni(patroni_readiness()).await;
    let operator = w.operator_on(json!({"connectString": zookeeper.address})).await;
    w.apply_example("observe-patroni").await;
    let script =
        format!("sql.py {} {}", w.cluster_ip("postgres-leader").await, w.cluster_ip("postgres-followers").await);
    w.apply(&python_pod("clients", "node-a", &script)).await;
    (zookeeper, operator, await_clients(w).await)
}

/// What the two writing clients have said.
async fn writes(w: &World) -> Vec<Vec<String>> {
    vec![story(w, "kept").await.unwrap(), story(w, "fresh").await.unwrap()]
}

async fn assert_no_write_met_a_replica(w: &World) {
    let writes = writes(w).await;
    assert!(!writes.concat().contains(&"read-only".to_owned()), "{writes:?}");
}

#[tokio::test]
async fn writes_reach_only_a_writable_primary_and_reads_the_replicas() {
    scenario("patroni", async |w| {
        let (_zookeeper, _operator, members) = start(w).await;
        assert!(!story(w, "reader").await.unwrap().contains(&"primary".to_owned()));
        assert_eq!(w.plugin(&["doctor"]).await.0, 0);

        println!("a switchover");
        w.switch_patroni_over(&members[0], &members[1]).await;
        assert_eq!(await_clients(w).await[0], members[1]);

        println!("a killed primary");
        w.kill_app(&members[1]).await;
        assert_ne!(await_clients(w).await[0], members[1]);
        assert_no_write_met_a_replica(w).await;
    })
    .await;
}

#[tokio::test]
async fn slow_writes_go_on_while_zookeeper_is_frozen_for_twice_patronis_ttl() {
    scenario("patroni-frozen", async |w| {
        let (zookeeper, _operator, members) = start(w).await;
        let before = writes(w).await;
        zookeeper.pause().await;
        w.assert_throughout(2 * TTL, async || assert_eq!(writes(w).await, before)).await;
        w.await_condition("postgres", "Connected", "False", "Lost").await;
        zookeeper.resume().await;
        assert_eq!(await_clients(w).await[0], members[0]);
        assert_eq!(writes(w).await, before);
        assert_no_write_met_a_replica(w).await;
    })
    .await;
}
