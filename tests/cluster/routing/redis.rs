//! The Redis example, as it stands.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{task::JoinSet, time::timeout};

use crate::{
    install::examples::{apply_for_lab, await_labelled, install, lead_on_node_b},
    support::*,
};

/// Runs a Redis command with a time limit, since the address of a pod that is gone answers nothing.
async fn redis(host: &str, command: &str) -> Result<String, String> {
    let args = [vec!["5", "redis-cli", "-e", "-h", host], command.split(' ').collect()].concat();
    Ok(try_run("timeout", &args, "").await?.trim().to_owned())
}

/// A client that keeps its connection until a write fails, and adds one number after another to a set.
struct RedisWriter {
    acknowledged: Arc<Mutex<Vec<u64>>>,
    _task: JoinSet<()>,
}

impl RedisWriter {
    fn start(address: String) -> Self {
        let (acknowledged, mut task) = (Arc::<Mutex<Vec<u64>>>::default(), JoinSet::new());
        let log = acknowledged.clone();
        task.spawn(async move {
            let mut kept = None;
            for number in 0..200_000 {
                let write = async {
                    let mut connection = match kept.take() {
                        Some(connection) => connection,
                        None => KeptConnection::try_open(&address).await.ok()?,
                    };
                    (connection.command(&format!("SADD numbers {number}")).await.ok()? == ":1").then_some(connection)
                };
                kept = timeout(Duration::from_secs(2), write).await.ok().flatten();
                log.lock().unwrap().extend(kept.is_some().then_some(number));
                tokio::time::sleep(Duration::from_millis(if kept.is_some() { 5 } else { 50 })).await;
            }
        });
        Self { acknowledged, _task: task }
    }

    async fn await_progress(&self) {
        let count = self.acknowledged.lock().unwrap().len();
        eventually("writes are acknowledged", async || {
            want!(self.acknowledged.lock().unwrap().len() > count + 10, true);
            Ok(())
        })
        .await;
    }

    async fn assert_none_lost(&self, server: &str) {
        let acknowledged = self.acknowledged.lock().unwrap().clone();
        let stored = redis(server, "SMEMBERS numbers").await.unwrap();
        let stored = BTreeSet::from_iter(stored.lines().map(|line| line.parse::<u64>().unwrap()));
        let lost = acknowledged.iter().filter(|number| !stored.contains(number)).count();
        assert_eq!(lost, 0, "of {} acknowledged writes", acknowledged.len());
    }
}

/// Pauses a replica's writes. It goes on answering, but applies nothing that its primary sends.
async fn hold_back(w: &World, pod: &str) -> String {
    let ip = w.pod_ip(pod).await;
    redis(&ip, "CLIENT PAUSE 600000 WRITE").await.unwrap();
    ip
}

/// Redis 7.0 never applies another write if it is unpaused and given a new primary in one pass of its event loop.
async fn let_catch_up(w: &World, held: &str, primary: &str) {
    let primary = w.pod_ip(primary).await;
    eventually("the held server has been given its new primary", async || {
        let role = redis(held, "ROLE").await?;
        want!(role.lines().nth(1), Some(primary.as_str()));
        Ok(())
    })
    .await;
    redis(held, "CLIENT UNPAUSE").await.unwrap();
}

async fn await_replicas(w: &World, primary: &str) {
    let ip = w.pod_ip(primary).await;
    eventually("both replicas follow", async || {
        want!(redis(&ip, "INFO replication").await?.matches("state=online").count(), 2);
        want!(w.queue("redis").await.len(), 3);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn twenty_step_downs_and_a_rollout_lose_no_write_though_one_replica_lags() {
    scenario("ex-redis", async |w| {
        let _operator = install(w, "redis", "statefulset/redis").await;
        let mut primary = await_labelled(w, "redis", 0).await;
        let writer = RedisWriter::start(w.redis_address("redis-leader").await);
        for _ in 0..20 {
            await_replicas(w, &primary.pod).await;
            // The lagging replica is the member that the queue alone would choose.
            let [_, lagging, current] = <[String; 3]>::try_from(w.queue("redis").await).unwrap();
            let held = hold_back(w, &lagging).await;
            writer.await_progress().await;
            w.step_down("redis", primary.token, None).await;
            primary = await_labelled(w, "redis", primary.token).await;
            assert_eq!(primary.pod, current);
            let_catch_up(w, &held, &primary.pod).await;
        }
        await_replicas(w, &primary.pod).await;
        writer.await_progress().await;
        writer.assert_none_lost(&w.pod_ip(&primary.pod).await).await;

        // The rollout takes redis-2 first. It would wait for a replica that stays behind, so redis-0 catches up at
        // times.
        if primary.pod != "redis-2" {
            w.step_down("redis", primary.token, Some("redis-2")).await;
            primary = await_labelled(w, "redis", primary.token).await;
            await_replicas(w, "redis-2").await;
        }
        let lagging = w.pod_ip("redis-0").await;
        let lag = async {
            for _ in 0..100 {
                let _ = redis(&lagging, "CLIENT PAUSE 2500 WRITE").await;
                tokio::time::sleep(Duration::from_millis(2700)).await;
            }
        };
        let roll = async {
            writer.await_progress().await;
            w.kubectl(&["rollout", "restart", "statefulset/redis"]).await;
            w.await_rollout("statefulset/redis").await;
        };
        tokio::select! {
            () = roll => {}
            () = lag => panic!("the rollout does not end"),
        }
        let last = await_labelled(w, "redis", primary.token).await;
        await_replicas(w, &last.pod).await;
        writer.await_progress().await;
        writer.assert_none_lost(&w.pod_ip(&last.pod).await).await;
        println!("{} writes were acknowledged", writer.acknowledged.lock().unwrap().len());

        let followers = text(&w.get("services/redis-followers").await["spec"]["clusterIP"]);
        eventually("reads reach a replica", async || {
            want!(redis(&followers, "ROLE").await?.starts_with("slave"), true);
            want!(redis(&followers, "EXISTS numbers").await?, "1");
            Ok(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_server_that_lacks_writes_never_leads_whether_it_is_named_the_only_one_left_or_empty() {
    scenario("ex-redis-crash", async |w| {
        let _operator = install(w, "redis", "statefulset/redis").await;
        let start = await_labelled(w, "redis", 0).await;
        await_replicas(w, &start.pod).await;
        let [_, lagging, current] = <[String; 3]>::try_from(w.queue("redis").await).unwrap();

        // A named successor wins whatever its number, so the promote hook must refuse. The flush takes the scripts' own
        // key.
        let held = hold_back(w, &lagging).await;
        redis(&w.pod_ip(&start.pod).await, "FLUSHALL").await.unwrap();
        let writer = RedisWriter::start(w.redis_address("redis-leader").await);
        writer.await_progress().await;
        w.step_down("redis", start.token, Some(&lagging)).await;
        let first = eventually("the other replica leads, or the request is refused", async || {
            let (leader, status) = (w.labelled_leader("redis").await?, w.election("redis").await["status"].clone());
            want!(leader.pod == current || !status["refusedRequest"].is_null(), true);
            Ok(leader)
        })
        .await;
        writer.await_progress().await;
        writer.assert_none_lost(&w.pod_ip(&first.pod).await).await;

        // Both servers that have the writes restart, and forget their offsets. A pause keeps the primary, which is
        // told.
        w.await_field(&format!("pods/{lagging}"), "/metadata/labels/role.zoocrat.io~1redis", Value::Null).await;
        writer.await_progress().await;
        let kept = *writer.acknowledged.lock().unwrap().last().unwrap();
        writer.await_progress().await;
        assert_eq!(w.plugin(&["pause"]).await.0, 0);
        for pod in [&start.pod, &current] {
            redis(&w.pod_ip(pod).await, "SHUTDOWN NOSAVE NOW").await.unwrap();
        }
        w.await_finding("redis", "problem", &format!("LeaderUnwell: pod {} has restarted", first.pod), 1).await;
        assert_eq!(w.plugin(&["resume"]).await.0, 0);
        let second = await_labelled(w, "redis", first.token).await;
        assert_ne!(second.pod, lagging);
        let_catch_up(w, &held, &second.pod).await;
        await_replicas(w, &second.pod).await;
        writer.await_progress().await;
        assert_eq!(redis(&held, &format!("SISMEMBER numbers {kept}")).await.unwrap(), "1");

        drop(writer);
        w.kubectl(&["delete", "pods", "--selector=app=redis", "--force"]).await;
        eventually("the new server has heard that there was a primary", async || {
            w.try_kubectl(&["exec", "redis-0", "--container=redis", "--", "grep", "[1-9]", "/data/heard"], "").await
        })
        .await;
        // The kubelet asks the new server every two seconds whether it is ready.
        w.assert_throughout(Duration::from_secs(2) + 2 * MARGIN, async || {
            assert!(w.labelled_leader("redis").await.is_err());
        })
        .await;
        w.await_condition("redis", "LeaderElected", "False", "NoEligibleMember").await;

        // These steps follow the guide's advice.
        w.kubectl(&["delete", "leaderelection", "redis"]).await;
        apply_for_lab(w, "redis").await;
        assert_eq!(await_labelled(w, "redis", 0).await.pod, "redis-0");
    })
    .await;
}

/// On a busy cluster a node routes to the new primary up to a second after the old primary's gate has reset its clients.
#[tokio::test]
async fn a_redis_client_that_keeps_its_connection_reaches_the_new_primary_with_and_without_the_agent() {
    scenario("ex-redis-kept", async |w| {
        let _operator = install(w, "redis", "statefulset/redis").await;
        let mut primary = await_labelled(w, "redis", 0).await;
        let (service, mut kept) = (w.redis_address("redis-leader").await, None);
        let mut write = async || {
            if kept.is_none() {
                kept = KeptConnection::try_open(&service).await.ok();
            }
            let reply = kept.as_mut().ok_or("no connection")?.command("INCR counter").await;
            let reply = reply.inspect_err(|_| kept = None).map_err(|error| error.to_string())?;
            if reply.starts_with(':') { Ok(()) } else { Err(reply) }
        };
        let switch_over = async {
            let mut agent = None;
            for _ in 0..2 {
                eventually("a write succeeds", &mut write).await;
                w.step_down("redis", primary.token, None).await;
                let next = eventually("another pod leads", async || {
                    let _ = write().await;
                    Some(w.labelled_leader("redis").await?).filter(|next| *next != primary).ok_or(String::new())
                });
                primary = next.await;
                eventually("a write succeeds again", &mut write).await;
                if agent.is_none() {
                    agent = Some(w.agent().await);
                }
            }
            assert_eq!(agent.unwrap().metric("errors_total").await, 0);
        };
        tokio::select! {
            () = switch_over => {}
            () = w.keep_changing_a_service() => panic!("the other Service has stopped changing"),
        }
    })
    .await;
}

/// With two nodes, one cut could take two of the servers.
mod three_nodes {
    use super::*;

    #[tokio::test]
    async fn slow_a_primary_that_was_cut_off_comes_back_as_a_replica() {
        solo_scenario("ex-redis-cut", async |w| {
            let _operator = install(w, "redis", "statefulset/redis").await;
            await_replicas(w, &await_labelled(w, "redis", 0).await.pod).await;
            let old = lead_on_node_b(w, "redis").await;
            await_replicas(w, &old.pod).await;
            let old_ip = w.pod_ip(&old.pod).await;

            run("lab", &["cut"]).await;
            assert_eq!(on_node("node-b", &["redis-cli", "-h", &old_ip, "SET", "side", "old"]).await.trim(), "OK");
            let service = w.cluster_ip("redis-leader").await;
            eventually("the new primary takes a write", async || redis(&service, "SET other new").await).await;
            heal_node_b().await;
            let new = await_labelled(w, "redis", old.token).await;
            await_replicas(w, &new.pod).await;
            eventually("the old primary has the new primary's data", async || {
                want!(redis(&old_ip, "GET other").await?, "new");
                want!(redis(&old_ip, "ROLE").await?.starts_with("slave"), true);
                Ok(())
            })
            .await;
        })
        .await;
    }
}
