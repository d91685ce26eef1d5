//! Switchovers of real Patroni: a Service that zoocrat steers, beside one that a readiness probe routes.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{MissedTickBehavior, interval, sleep, timeout},
};

use crate::{samples::Samples, step_down::PROXY_REST, support::*};

const ROUNDS: u32 = 20;
/// The interval between tries. Each try forks a server process, so more tries would slow what they measure.
const TRY_EVERY: Duration = Duration::from_millis(10);
const QUERY: &str = "SELECT CASE WHEN pg_is_in_recovery() THEN 'read-only' ELSE current_setting('test.pod') END";

/// Two clusters take turns, so that a noisy minute hits both alike.
pub async fn measure(w: &World, samples: &mut Samples) {
    let ours = w.start_patroni(patroni_readiness()).await;
    let settings = json!({"ensembles": {"default": ensemble(json!({"connectString": ours.address}))}});
    let _operator = w.spawn_operator(settings, &[]);
    w.apply_example("observe-patroni").await;
    w.beside("readiness", async |other| {
        // This readiness probe is the quickest that Kubernetes allows.
        let readiness = json!({"httpGet": {"port": 8008, "path": "/primary"}, "failureThreshold": 1});
        let theirs = other.start_patroni(readiness).await;
        let spec = json!({"selector": {"app": "postgres"}, "ports": [{"port": 5432}]});
        other.apply(&fixtures::unmarked_service("postgres-leader", spec)).await;
        for round in 0..ROUNDS {
            for (name, world, zookeeper) in [("zoocrat", w, &ours), ("Readiness", other, &theirs)] {
                // The rounds are spread over the kubelet's second.
                sleep(2 * PROXY_REST + Duration::from_secs(1) * round / ROUNDS).await;
                switch_over(world, &zookeeper.address, name, samples).await;
            }
        }
    })
    .await;
}

async fn switch_over(w: &World, zookeeper: &str, name: &str, samples: &mut Samples) {
    let (members, lock) = (w.await_patroni().await, w.znodes_on(zookeeper, "/service/postgres/leader").await);
    let service = socket_address(&w.cluster_ip("postgres-leader").await, 5432);
    let direct = socket_address(&w.pod_ip(&members[1]).await, 5432);
    await_writable(&service, &members[0]).await;
    sleep(PROXY_REST).await;
    let taken = async {
        let changed = await_holder(&lock, &members[1]).await;
        let ((promoted, _), (reached, read_only)) =
            tokio::join!(await_writable(&direct, &members[1]), await_writable(&service, &members[1]));
        samples.add_time(&format!("patroni/{name}/promoted"), promoted - changed);
        samples.add_time(&format!("patroni/{name}/reached"), reached - changed);
        samples.add_count(&format!("patroni/{name}/read-only"), read_only);
    };
    tokio::join!(biased; taken, w.switch_patroni_over(&members[0], &members[1]));
    w.await_patroni().await;
}

/// Returns the moment at which ZooKeeper tells that this member has the lock.
async fn await_holder(Znodes { client, path }: &Znodes, member: &str) -> Instant {
    let watch = async {
        loop {
            let (_, watcher) = client.check_and_watch_stat(path).await.unwrap();
            if client.get_data(path).await.is_ok_and(|(holder, _)| holder == member.as_bytes()) {
                return Instant::now();
            }
            watcher.changed().await;
        }
    };
    timeout(PATIENCE, watch).await.expect("Patroni does not switch over")
}

/// Returns when the pod first answers as a primary, and how often a read-only server answered before. No try waits for
/// the previous try, so a try that hangs hides nothing.
async fn await_writable(address: &str, pod: &str) -> (Instant, usize) {
    let (mut ticks, mut tries, mut read_only) = (interval(TRY_EVERY), FuturesUnordered::new(), 0);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let answered = async {
        loop {
            tokio::select! {
                _ = ticks.tick() => tries.push(timeout(Duration::from_secs(1), ask(address))),
                Some(reply) = tries.next() => match reply {
                    Ok(Ok(reply)) if reply.contains(pod) => return (Instant::now(), read_only),
                    Ok(Ok(reply)) => read_only += usize::from(reply.contains("read-only")),
                    _ => {}
                },
            }
        }
    };
    timeout(PATIENCE, answered).await.unwrap_or_else(|_| panic!("{pod} does not answer at {address}"))
}

/// A whole session in PostgreSQL's protocol 3.0: the start, the query and the end.
async fn ask(address: &str) -> std::io::Result<String> {
    let message = |tag: &str, body: &str| {
        [tag.as_bytes(), &u32::try_from(body.len() + 4).unwrap().to_be_bytes(), body.as_bytes()].concat()
    };
    let start = message("", "\0\x03\0\0user\0test\0database\0postgres\0\0");
    let (mut stream, mut reply) = (TcpStream::connect(address).await?, Vec::new());
    stream.write_all(&[start, message("Q", &format!("{QUERY}\0")), message("X", "")].concat()).await?;
    stream.read_to_end(&mut reply).await?;
    Ok(String::from_utf8_lossy(&reply).into_owned())
}
