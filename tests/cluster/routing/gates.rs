//! Gates, with no agent.

use std::time::Duration;

use crate::{
    install::examples::await_labelled,
    support::{fixtures::*, *},
};

async fn strike_all(w: &World, grant_seconds: Option<u32>, faults: &[GateFault]) {
    let mut redis = GatedRedis::start(w, grant_seconds).await;
    for fault in faults {
        println!("{fault:?} strikes {:?}", redis.leader);
        redis.strike(*fault).await;
    }
    redis.assert_exclusive();
}

#[tokio::test]
async fn exclusive_holds_through_step_downs_and_a_hung_server() {
    use GateFault::{HungServer, StepDown};
    scenario("gate-exclusive", async |w| strike_all(w, None, &[StepDown, StepDown, HungServer, StepDown]).await).await;
}

#[tokio::test]
async fn slow_exclusive_holds_without_grants_wherever_the_operator_reaches_the_old_leader() {
    scenario("gate-faults", async |w| strike_all(w, None, &GateFault::WITHOUT_GRANTS).await).await;
}

#[tokio::test]
async fn slow_exclusive_holds_with_grants_also_for_a_frozen_sidecar_and_on_both_sides_of_a_cut() {
    let faults = [&GateFault::WITH_GRANTS[..], &GateFault::WITHOUT_GRANTS].concat();
    solo_scenario("gate-grants", async |w| strike_all(w, Some(10), &faults).await).await;
}

/// Creates web-0 and web-1 with these flags for their sidecars, and the election.
async fn elect_pair(w: &World, flags: &[&str], election: Value) -> Leader {
    for (pod, node) in [("web-0", "node-b"), ("web-1", "node-a")] {
        w.apply(&redis_with_sidecar(pod, node, flags).await).await;
    }
    w.await_ready(&["web-0", "web-1"]).await;
    w.apply(&election).await;
    let leader = await_labelled(w, "web", 0).await;
    w.await_follower(other_than(&leader)).await;
    leader
}

#[tokio::test]
async fn with_no_gate_the_checker_finds_answers_of_the_old_leader() {
    scenario("gate-none", async |w| {
        let _operator = w.operator().await;
        let spec = json!({"staleConnections": "Keep", "service": {"ports": [{"port": REDIS}]}});
        let first = elect_pair(w, &[NOTE_TERM], gated_election(spec)).await;
        let (service, mut writers) = (w.redis_address("web-leader").await, Writers::default());
        writers.add("node-a", &service);
        writers.await_all_in(first.token).await;
        w.step_down("web", first.token, None).await;
        KeptConnection::open(&service, other_than(&first)).await;
        assert!(writers.violations().is_empty());
        // Only node-a is known to route to the new leader by now.
        writers.add("node-a", &service);
        eventually("the checker fails", async || writers.violations().pop().ok_or(String::new())).await;
    })
    .await;
}

#[tokio::test]
async fn kept_connections_follow_through_the_cluster_ip_and_through_one_pod_and_the_election_has_no_problem() {
    scenario("gate-kept", async |w| {
        let _operator = w.operator().await;
        let mut leader = elect_pair(w, &[GATE_FLAG], gated_election(json!({}))).await;
        let addresses = [w.redis_address("web-leader").await, socket_address(&w.pod_ip("web-0").await, GATE)];
        for _ in 0..4 {
            let kept =
                futures::future::join_all(addresses.iter().map(|it| KeptConnection::open(it, &leader.pod))).await;
            w.step_down("web", leader.token, None).await;
            for (connection, address) in kept.into_iter().zip(&addresses) {
                connection.await_reset().await;
                // The first new connection is held until there is a leader, and is never refused.
                assert_eq!(KeptConnection::try_open(address).await.unwrap().pod, other_than(&leader));
            }
            leader = await_labelled(w, "web", leader.token).await;
        }

        let mut connection = KeptConnection::open(&addresses[0], &leader.pod).await;
        connection.command("CLIENT SETNAME gated").await.unwrap();
        let ip = w.pod_ip(&leader.pod).await;
        let clients = run("redis-cli", &["-h", &ip, "CLIENT", "LIST"]).await;
        let seen = clients.lines().find(|line| line.contains("name=gated")).unwrap();
        assert!(seen.contains(&format!(" addr={}", socket_address(&ip, 0).trim_end_matches('0'))), "{seen}");
        let (code, findings, _) = w.plugin(&["doctor"]).await;
        assert!(code == 0 && !findings.contains("agent"), "{findings}");

        w.edit_spec(json!({"staleConnections": "Keep", "service": {"ports": [{"port": REDIS}]}})).await;
        w.await_finding("web", "warning", "the pods have gates, but no Service", 0).await;
        assert!(!w.plugin(&["doctor"]).await.1.contains("declare only others"));
    })
    .await;
}

#[tokio::test]
async fn a_restarted_sidecar_learns_its_role_again_in_the_same_term() {
    scenario("gate-restart", async |w| {
        let _operator = w.operator().await;
        let spec = json!({"candidates": {"container": "redis"}});
        let leader = elect_pair(w, &[GATE_FLAG, NOTE_TERM], gated_election(spec)).await;
        let service = w.redis_address("web-leader").await;
        for pod in [&leader.pod, other_than(&leader)] {
            let gate = socket_address(&w.pod_ip(pod).await, GATE);
            let kept = KeptConnection::open(&gate, &leader.pod).await;
            let sidecar = w.sidecar_of(pod).await;
            signal(sidecar, "KILL").await;
            kept.await_reset().await;
            let gone = async || std::fs::metadata(format!("/proc/{sidecar}")).err().ok_or(String::new());
            eventually("the process is gone", gone).await;
            // A gate that knows of no leader would reset this connection after 10 s.
            let accepted = async || tokio::net::TcpStream::connect(&gate).await.map_err(|error| error.to_string());
            eventually("the gate listens again", accepted).await;
            assert_eq!(KeptConnection::try_open(&gate).await.unwrap().pod, leader.pod);
        }
        KeptConnection::open(&service, &leader.pod).await;
        assert_eq!(await_labelled(w, "web", 0).await, leader);
    })
    .await;
}

#[tokio::test]
async fn a_cold_standby_under_exec_and_a_deleted_leader_with_no_pre_stop_delay_refuse_nobody() {
    scenario("gate-exec", async |w| {
        let _operator = w.operator().await;
        for name in ["web-0", "web-1"] {
            let mut pod = pod(name, json!({"spec": {"terminationGracePeriodSeconds": 30}}));
            let container = &mut pod["spec"]["containers"][0];
            container["command"][2] = json!(format!("sleep 2; {}", text(&container["command"][2])));
            container.as_object_mut().unwrap().remove("lifecycle");
            w.apply(&injected(&pod, &["--gate=18080:8080"]).await).await;
        }
        let service = json!({"ports": [{"port": 80, "targetPort": 8080, "gatePort": 18080}]});
        w.apply(&election("web", with(grants(10), json!({"service": service})))).await;
        let first = w.await_term_after("web", 0).await;
        w.await_follower(other_than(&first)).await;

        let traffic = w.traffic("web-leader").await;
        let second = w.hand_over(&first, other_than(&first)).await;
        traffic.await_answer(&second.pod).await;
        // The gate resets the request that is under way, and nothing else may fail.
        let in_step_down = traffic.failures();
        assert!(in_step_down.len() <= 1 && in_step_down.iter().all(|it| it.contains("reset")), "{in_step_down:?}");
        // kube-proxy goes on sending clients to the deleted pod for up to a second.
        let delete = async {
            w.outlast(Duration::from_secs(1)).await;
            w.delete(&format!("pods/{}", second.pod)).await;
            w.await_gone(&format!("pods/{}", second.pod)).await;
        };
        tokio::select! {
            () = delete => {}
            () = w.keep_changing_a_service() => panic!("the other Service has stopped changing"),
        }
        traffic.await_answer(&first.pod).await;
        // The deleted pod's server exits before the gate closes. A client that writes after that has a broken pipe.
        let is_cut = |error: &String| error.contains("reset") || error.contains("Broken pipe");
        let in_deletion = &traffic.failures()[in_step_down.len()..];
        assert!(in_deletion.len() <= 1 && in_deletion.iter().all(is_cut), "{in_deletion:?}");
    })
    .await;
}
