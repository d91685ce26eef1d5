//! Who leads, as pods come and go.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_first_pod_leads_and_everything_says_so_until_it_is_deleted() {
    scenario("basics", async |w| {
        let (_operator, first) = w.standard(3).await;

        let seats = w.znodes("/web").await.await_ids(&["web-0", "web-1", "web-2"]).await;
        for (index, seat) in seats.iter().enumerate() {
            let (uuid, suffix) = seat.name.strip_prefix("_c_").unwrap().split_at(36);
            assert!(uuid::Uuid::try_parse(uuid).is_ok(), "{}", seat.name);
            assert_eq!((suffix, seat.session), (format!("-latch-{index:010}").as_str(), seats[0].session));
        }
        let uid = async |pod: &str| w.get(&format!("pods/{pod}")).await["metadata"]["uid"].clone();
        let leader_keys = json!({
            "role.zoocrat.io/web": "leader", "member.zoocrat.io/web": uid("web-0").await, "term.zoocrat.io/web": first.token.to_string(),
        });
        assert_eq!(w.keys("web-0").await, leader_keys);
        assert_eq!(w.keys("web-1").await, json!({"role.zoocrat.io/web": "follower", "member.zoocrat.io/web": uid("web-1").await}));
        assert_eq!(w.get("services/web-leader").await["spec"]["selector"], json!({"member.zoocrat.io/web": uid("web-0").await}));

        let election = w.election("web").await;
        let status = &election["status"];
        assert_eq!(status["path"], format!("/{}/web", w.namespace));
        assert_eq!(status["participants"][0], json!({"id": "web-0", "pod": "web-0", "isLeader": true}));
        assert_eq!(status["participants"][1], json!({"id": "web-1", "pod": "web-1", "isLeader": false}));
        assert_eq!((&status["observedGeneration"], &election["metadata"]["finalizers"]), (&json!(1), &Value::Null));
        let table = w.kubectl(&["get", "le"]).await;
        let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
        assert_eq!(rows[0], ["NAME", "MODE", "LEADER", "PARTICIPANTS", "TERM", "READY", "REASON", "STATE", "AGE"]);
        assert_eq!(rows[1][..6], ["web", "Latch", "web-0", "3", &first.token.to_string(), "True"]);

        w.delete("pods/web-0").await;
        let second = w.await_leader("web", "web-1").await;
        assert_eq!(w.end_reason("web", &first).await, "PodDeleted");
        w.await_queue("web", &["web-1", "web-2"]).await;
        w.await_event("Normal", "TermEnded", &format!("pod web-0 no longer leads (term {}): PodDeleted", first.token)).await;
        w.await_event("Normal", "LeaderElected", &format!("pod web-1 leads (term {})", second.token)).await;
    })
    .await;
}

#[tokio::test]
async fn nothing_is_written_while_nothing_changes() {
    scenario("quiet", async |w| {
        let (operator, _) = w.standard(2).await;
        let znodes = w.znodes("/web").await;
        let state = async || {
            // At this log level every step is logged, even a step that changes nothing.
            let writes = operator.log().lines().filter(|line| line.contains("election{")).count();
            (w.versions().await, znodes.client.check_stat(&znodes.path).await.unwrap(), writes)
        };
        // The operator logs the write that names the leader a moment after that write can be seen.
        eventually("the last write is logged", async || {
            let log = operator.log();
            log.split_once("the leader has changed")
                .is_some_and(|(_, rest)| rest.contains("DEBUG"))
                .then_some(())
                .ok_or(log)
        })
        .await;
        let before = state().await;
        w.assert_throughout(SLOWEST_RETRY + MARGIN, async || assert_eq!(state().await, before)).await;
    })
    .await;
}

#[tokio::test]
async fn forged_and_removed_keys_are_repaired_without_a_new_term() {
    scenario("forgery", async |w| {
        let (mut operator, leader) = w.standard(2).await;
        let (leader_keys, follower_keys) = (w.keys("web-0").await, w.keys("web-1").await);
        let forge = json!({"role.zoocrat.io/web": "leader", "member.zoocrat.io/web": leader_keys["member.zoocrat.io/web"], FORGED: "yes"});
        let repaired = async || {
            eventually("the keys are repaired", async || {
                want!((w.keys("web-0").await, w.keys("web-1").await), (leader_keys.clone(), follower_keys.clone()));
                Ok(())
            })
            .await;
            assert_eq!(w.await_leader("web", "web-0").await, leader);
        };

        w.label("pods/web-1", forge.clone()).await;
        repaired().await;
        for key in ["role.zoocrat.io/web", "member.zoocrat.io/web"] {
            w.label("pods/web-0", json!({key: null})).await;
            repaired().await;
        }

        operator.end("TERM").await;
        w.label("pods/web-0", json!({"role.zoocrat.io/web": "follower"})).await;
        w.label("pods/web-1", forge).await;
        let _operator = w.operator().await;
        repaired().await;
        assert_eq!(w.witness.terms("web").await, std::slice::from_ref(&leader));
    })
    .await;
}

#[tokio::test]
async fn a_leader_stuck_in_terminating_loses_its_traffic() {
    scenario("terminating", async |w| {
        let _operator = w.operator().await;
        // A deleted pod goes on answering for ten minutes, so only the operator can take its traffic away.
        let lingering =
            |name| pod(name, with(template(600), json!({"metadata": {"finalizers": ["test.zoocrat.io/hold"]}})));
        for name in ["web-0", "web-1"] {
            w.apply(&lingering(name)).await;
        }
        w.apply(&pod("pending", json!({"spec": {"nodeSelector": {"no": "such-node"}}}))).await;
        w.await_ready(&["web-0", "web-1"]).await;
        w.apply(&election("web", json!({}))).await;
        w.await_leader("web", "web-0").await;
        w.await_queue("web", &["web-0", "web-1"]).await;

        let traffic = w.traffic("web-leader").await;
        w.delete("pods/web-0").await;
        w.await_leader("web", "web-1").await;
        traffic.assert_went_to(&["web-0", "web-1"]).await;

        // With no ready endpoint, kube-proxy falls back on a terminating endpoint that is still selected.
        w.delete("pods/web-1").await;
        w.await_no_leader("web").await;
        w.await_condition("web", "LeaderElected", "False", "NoEligibleMember").await;
        for name in ["web-0", "web-1"] {
            let path = format!("pods/{name}");
            let ip = text(&w.get(&path).await["status"]["podIP"]);
            assert_eq!(http_get(&format!("{ip}:8080"), "/").await.unwrap(), name);
            w.patch(&path, json!({"metadata": {"finalizers": null}})).await;
            w.force_delete(&path).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_pod_that_returns_under_the_leaders_name_joins_at_the_back() {
    scenario("same-name", async |w| {
        let mut operator = w.operator().await;
        w.apply(&election("web", json!({}))).await;
        w.apply(&workload("StatefulSet", 3, template(0))).await;
        w.await_queue("web", &["web-0", "web-1", "web-2"]).await;
        let first = w.await_leader("web", "web-0").await;

        w.force_delete("pods/web-0").await;
        w.await_queue("web", &["web-1", "web-2", "web-0"]).await;
        let second = w.await_leader("web", "web-1").await;

        operator.end("TERM").await;
        w.force_delete("pods/web-1").await;
        w.await_ready(&["web-1"]).await;
        let _operator = w.operator().await;
        let third = w.await_leader("web", "web-2").await;
        w.await_queue("web", &["web-2", "web-0", "web-1"]).await;
        assert_eq!(w.end_reason("web", &second).await, "PodDeleted");
        assert_eq!(w.witness.terms("web").await, [first, second, third]);
    })
    .await;
}

#[tokio::test]
async fn a_restart_of_the_leaders_container_ends_its_term() {
    scenario("restart", async |w| {
        let (mut operator, first) = w.standard(2).await;
        let restart = async |pod: &str| {
            // The exec can die with the container that it stops.
            let _ = w.try_kubectl(&["exec", pod, "--", "kill", "1"], "").await;
            w.await_field(&format!("pods/{pod}"), "/status/containerStatuses/0/restartCount", json!(1)).await;
            w.await_ready(&[pod]).await;
        };
        restart("web-0").await;
        let second = w.await_leader("web", "web-1").await;
        assert!(["PodNotReady", "ContainerRestarted"].contains(&w.end_reason("web", &first).await.as_str()));
        w.await_queue("web", &["web-1", "web-0"]).await;

        // No operator sees this pod unready, so only the count of restarts tells.
        operator.end("TERM").await;
        restart("web-1").await;
        let _operator = w.operator().await;
        w.await_leader("web", "web-0").await;
        assert_eq!(w.end_reason("web", &second).await, "ContainerRestarted");
    })
    .await;
}

#[tokio::test]
async fn rollouts_finish_and_an_election_without_pods_is_ready() {
    for kind in ["Deployment", "StatefulSet"] {
        scenario(&format!("roll-{}", kind.to_lowercase()), async |w| {
            let _operator = w.operator().await;
            let name = format!("{kind}/web");
            w.apply(&election("web", json!({}))).await;
            w.apply(&workload(kind, 2, template(0))).await;
            w.await_rollout(&name).await;
            let before = w.await_term_after("web", 0).await;

            w.kubectl(&["rollout", "restart", &name]).await;
            w.await_rollout(&name).await;
            let after = w.await_term_after("web", before.token).await;

            w.kubectl(&["scale", &name, "--replicas=0"]).await;
            w.await_condition("web", "LeaderElected", "False", "NoMembers").await;
            w.await_condition("web", "Ready", "True", "Running").await;
            w.await_no_leader("web").await;
            assert_eq!(w.election("web").await["status"]["participantCount"], 0);

            w.kubectl(&["scale", &name, "--replicas=2"]).await;
            w.await_term_after("web", after.token).await;
        })
        .await;
    }
}

#[tokio::test]
async fn a_pod_has_no_seat_while_it_is_retired_unready_or_not_selected() {
    scenario("eligibility", async |w| {
        let (_operator, first) = w.standard(3).await;
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "maintenance"})).await;
        let second = w.await_leader("web", "web-1").await;
        w.await_queue("web", &["web-1", "web-2"]).await;
        w.await_role("web-0", None).await;
        assert_eq!(w.keys("web-0").await["ended.zoocrat.io/web"], first.token.to_string());
        assert_eq!(w.end_reason("web", &first).await, "Retired");
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": null})).await;
        w.await_queue("web", &["web-1", "web-2", "web-0"]).await;

        w.label("pods/web-1", json!({"app": "quarantined"})).await;
        w.await_leader("web", "web-2").await;
        assert_eq!(w.end_reason("web", &second).await, "Deselected");
        assert_eq!(w.keys("web-1").await, json!({"ended.zoocrat.io/web": second.token.to_string()}));

        let mut probed = pod("probed", json!({}));
        probed["spec"]["containers"][0]["readinessProbe"] =
            json!({"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5});
        w.apply(&probed).await;
        w.await_queue("web", &["web-2", "web-0", "probed"]).await;
        w.step_down("web", w.await_leader("web", "web-2").await.token, Some("probed")).await;
        let last = w.await_leader("web", "probed").await;
        w.kubectl(&["exec", "probed", "--", "rm", "/tmp/index.html"]).await;
        assert_eq!(w.end_reason("web", &last).await, "PodNotReady");
        w.await_leader("web", "web-0").await;
        w.await_queue("web", &["web-0", "web-2"]).await;
    })
    .await;
}

#[tokio::test]
async fn a_new_participant_id_keeps_the_order_and_the_term() {
    scenario("ids", async |w| {
        let (_operator, leader) = w.standard(2).await;
        let znodes = w.znodes("/web").await;
        let before = znodes.seats().await;
        w.apply(&election("web", json!({"participantId": "http://{ip}:8080/{namespace}/{name}"}))).await;

        let mut ids = Vec::new();
        for pod in ["web-0", "web-1"] {
            let ip = w.pod_ip(pod).await;
            ids.push(format!("http://{ip}:8080/{}/{pod}", w.namespace));
        }
        w.await_queue("web", &ids).await;
        let after = znodes.await_ids(&[&ids[0], &ids[1]]).await;
        assert_eq!((&after[0].name, &after[1].name), (&before[0].name, &before[1].name));
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        assert_eq!(w.election("web").await["status"]["leader"]["id"], ids[0]);
    })
    .await;
}

#[tokio::test]
async fn the_longest_names_odd_paths_and_one_pod_in_two_elections_all_work() {
    scenario("names", async |w| {
        let _operator = w.operator().await;
        let (long_pod, long_election) = (["p"; 127].join("."), "e".repeat(53));
        assert_eq!(long_pod.len(), 253);
        w.ready_pods(1).await;
        w.apply(&election(&long_election, json!({"path": "/nifi/leaders/Primary Node"}))).await;
        w.apply(&election("web", json!({"path": "/服务/领导 %2F?#"}))).await;
        let long_term = w.await_leader(&long_election, "web-0").await;
        let web_term = w.await_leader("web", "web-0").await;

        // A kubelet cannot run this pod, since it would name a folder after the pod. So the test writes the status.
        w.apply(&pod(&long_pod, json!({"spec": {"schedulerName": "none"}}))).await;
        let running = json!({"podIP": "10.244.1.250", "conditions": [{"type": "Ready", "status": "True"}]});
        w.patch_status(&format!("pods/{long_pod}"), running).await;
        w.znodes("/nifi/leaders/Primary Node").await.await_ids(&["web-0", &long_pod]).await;
        w.znodes("/服务/领导 %2F?#").await.await_ids(&["web-0", &long_pod]).await;

        w.step_down(&long_election, long_term.token, Some(&long_pod)).await;
        let uid = w.get(&format!("pods/{long_pod}")).await["metadata"]["uid"].clone();
        let selector = json!({format!("member.zoocrat.io/{long_election}"): uid});
        w.await_field(&format!("services/{long_election}-leader"), "/spec/selector", selector).await;
        let leader = eventually("status names the leader", async || w.labelled_leader(&long_election).await).await;
        assert_eq!(leader.pod, long_pod);
        assert_eq!(w.await_leader("web", "web-0").await, web_term);
    })
    .await;
}

#[tokio::test]
async fn a_foreign_seat_is_served_in_its_turn() {
    scenario("foreign", async |w| {
        let (_operator, first) = w.standard(1).await;
        let znodes = w.znodes("/web").await;
        let foreign = znodes.sit(b"billing-vm-3").await;
        w.await_queue("web", &["web-0", "billing-vm-3"]).await;

        w.step_down("web", first.token, None).await;
        znodes.await_ids(&["billing-vm-3", "web-0"]).await;
        assert_eq!(w.get("services/web-leader").await["spec"]["selector"], json!({"member.zoocrat.io/web": "none"}));
        w.await_condition("web", "LeaderElected", "True", "ForeignLeader").await;
        w.await_no_leader("web").await;
        let leader = w.election("web").await["status"]["leader"].clone();
        assert_eq!((&leader["id"], &leader["pod"]), (&json!("billing-vm-3"), &Value::Null));

        znodes.client.delete(&foreign, None).await.unwrap();
        assert_eq!(w.await_term_after("web", first.token).await.pod, "web-0");
    })
    .await;
}

#[tokio::test]
async fn a_forged_ended_annotation_neither_inflates_the_token_nor_blocks_its_pod() {
    scenario("forged-ended", async |w| {
        let (_operator, first) = w.standard(2).await;
        w.annotate("pods/web-1", json!({"ended.zoocrat.io/web": i64::MAX.to_string()})).await;
        w.step_down("web", first.token, None).await;
        assert!(w.await_leader("web", "web-1").await.token < 1 << 32);
    })
    .await;
}

#[tokio::test]
async fn two_elections_on_one_path_are_foreign_to_each_other() {
    scenario("shared-path", async |w| {
        let (_operator, first) = w.standard(1).await;
        let other = |id: &str| election("other", json!({"path": "/web", "participantId": id}));
        w.apply(&other("old")).await;
        w.await_queue("web", &["web-0", "old"]).await;
        w.apply(&other("new")).await;
        w.await_queue("web", &["web-0", "new"]).await;
        w.step_down("web", first.token, None).await;
        w.await_term_after("other", first.token).await;
        w.await_condition("web", "LeaderElected", "True", "ForeignLeader").await;
    })
    .await;
}
