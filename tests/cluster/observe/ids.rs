//! Mode Observe: from the bytes in a seat to a pod, and what is said when that fails.

use zookeeper_client::{Acls, CreateMode};

use super::basics::observed;
use crate::support::{fixtures::*, *};

fn flinks_payload(ip: &str) -> Vec<u8> {
    [b"\xac\xed\x00\x05w\x18\x00\x16", format!("http://{ip}:8081").as_bytes(), b"sr\x00\x0ejava.util.UUID\xbc\x99"]
        .concat()
}

/// Waits until `doctor` reports an unmatched leader with this text, and gives the remedy.
async fn remedy_for(w: &World, finding: &str) -> String {
    text(&w.await_finding("web", "problem", &format!("UnmatchedLeader: {finding}"), 1).await["remedy"])
}

#[tokio::test]
async fn a_binary_or_empty_id_is_a_fault_and_the_suggested_pattern_mends_it() {
    scenario("binary-id", async |w| {
        let _operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&observed(json!({}))).await;
        let znodes = w.znodes("/web").await;

        let seat = znodes.sit(b"").await;
        w.await_condition("web", "Ready", "False", "UnmatchedLeader").await;
        w.await_condition("web", "LeaderElected", "False", "UnmatchedLeader").await;
        assert_eq!(remedy_for(w, "the leader's seat has no id").await, "Add a probe that only the leader passes");
        znodes.client.delete(&seat, None).await.unwrap();

        // The length of this host, 0x30, reads as a digit.
        let protobuf = |pod: &str| format!("\n\x03ns1\x1a0{pod:/<48} \x01").into_bytes();
        let payloads = [
            (r"\xac\xed\x00\x05w\x18\x00\x16http://", flinks_payload(&w.pod_ip("web-1").await), "web-1"),
            (r"\n\u{3}ns1\u{1a}0web-0", protobuf("web-0"), "web-0"),
            (r"\n\u{3}ns1\u{1a}0", protobuf(&format!("{}:80", w.pod_ip("web-1").await)), "web-1"),
        ];
        for (shown, payload, pod) in payloads {
            w.edit_spec(json!({"idPattern": null})).await;
            let seat = znodes.sit(&payload).await;
            let remedy = remedy_for(w, &format!("the leader's id \"{shown}")).await;
            w.await_condition("web", "Stalled", "True", "UnmatchedLeader").await;
            let setting =
                remedy.strip_prefix(&format!("If that is pod {pod}, set ")).unwrap_or_else(|| panic!("{remedy}"));
            w.edit_spec(serde_yaml::from_str(setting).unwrap()).await;
            w.await_leader("web", pod).await;
            znodes.client.delete(&seat, None).await.unwrap();
            w.await_no_leader("web").await;
        }

        znodes.sit(b"web-0").await;
        let remedy = remedy_for(w, "idPattern '(").await;
        assert_eq!(remedy, r"If that is pod web-0, set idPattern: '(web-\d+)'");
    })
    .await;
}

#[tokio::test]
async fn advice_fits_every_member_and_never_leads_to_the_wrong_one() {
    scenario("id-advice", async |w| {
        let _operator = w.operator().await;
        for (name, node) in [("east-0", "node-a"), ("west-1", "node-b")] {
            w.apply(&pod(name, json!({"spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&["east-0", "west-1"]).await;
        w.apply(&observed(json!({}))).await;
        let (znodes, namespace) = (w.znodes("/web").await, &w.namespace);
        let dashed = format!("x@{}.{namespace}.pod.cluster.local", w.pod_ip("west-1").await.replace('.', "-"));
        for (id, is_a_fault, advice) in [
            (r#"{"host":"east-0"}"#, true, r"If that is pod east-0, set idPattern: '(east-\d+|west-\d+)'"),
            (r#"{"last":"east-0","host":"west-1"}"#, true, "Its payload mentions both east-0 and west-1"),
            (r#"{"host":"east-01"}"#, true, "If a member leads"),
            (
                &format!(r#"{{"host":"east-0.db.{namespace}.svc"}}"#),
                true,
                r"If that is pod east-0, set idPattern: '(east-\d+\.",
            ),
            ("east-0.db.staging.svc.cluster.local:8080", false, "The domain there is not that of pod east-0"),
            (&dashed, false, "If that is pod west-1, set idPattern: "),
            ("1", false, "If that is pod west-1, set participantId: '{ordinal}'"),
            ("node-a:18080", false, "If that is pod east-0, set participantId: '{node}:18080'"),
        ] {
            let seat = znodes.sit(id.as_bytes()).await;
            let remedy = remedy_for(w, &format!("the leader's id \"{id}\" matches no member")).await;
            assert!(remedy.starts_with(advice), "{id}: {remedy}");
            w.await_condition("web", "LeaderElected", if is_a_fault { "False" } else { "True" }, "UnmatchedLeader")
                .await;
            znodes.client.delete(&seat, None).await.unwrap();
        }
        w.edit_spec(json!({"participantId": "{name}"})).await;
        znodes.sit(b"east-0:8080").await;
        assert_eq!(
            remedy_for(w, "the leader's id \"east-0:8080\"").await,
            "If that is pod east-0, remove participantId"
        );
    })
    .await;
}

#[tokio::test]
async fn a_bad_pattern_is_named_and_takes_no_traffic_from_the_leader() {
    scenario("bad-pattern", async |w| {
        let _operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&observed(json!({"idPattern": "id=(.+)\n"}))).await;
        let znodes = w.znodes("/web").await;
        let (seat, _) = (znodes.sit(b"id=web-0").await, znodes.sit(b"id=web-1").await);
        let leader = w.await_leader("web", "web-0").await;
        w.await_queue("web", &["web-0", "web-1"]).await;

        let traffic = w.traffic("web-leader").await;
        for (pattern, cause) in [("id=(.+", "unclosed group, at character 4"), ("(.{999}){999}", "it compiles to more")]
        {
            w.edit_spec(json!({"idPattern": pattern})).await;
            let message = w.await_condition("web", "Stalled", "True", "InvalidPattern").await;
            assert!(message.starts_with(&format!("idPattern cannot be used: {cause}")), "{message}");
        }
        w.await_finding("web", "problem", "InvalidPattern: ", 1).await;
        traffic.assert_went_to(&["web-0"]).await;
        assert_eq!(w.witness.terms("web").await, [leader]);

        znodes.client.delete(&seat, None).await.unwrap();
        w.await_no_leader("web").await;
        w.edit_spec(json!({"idPattern": "id=(.+)"})).await;
        w.await_leader("web", "web-1").await;
    })
    .await;
}

#[tokio::test]
async fn a_missing_path_and_the_parent_of_a_lock_are_named() {
    scenario("wrong-path", async |w| {
        let _operator = w.operator().await;
        w.ready_pods(1).await;
        w.apply(&observed(json!({}))).await;
        let missing = format!("the path /{}/web does not exist on ensemble default", w.namespace);
        w.await_finding("web", "problem", &format!("Progressing: {missing}. If the application has a leader"), 1).await;
        let lacks_leader = async |why: &str| {
            text(&w.await_finding("web", "problem", &format!("NoWorkingLeader: no leader is working: {why}"), 1).await["remedy"])
        };
        lacks_leader(&missing).await;

        let Znodes { client, path } = &w.znodes("/web").await;
        let open = |mode: CreateMode| mode.with_acls(Acls::anyone_all());
        client.mkdir(path, &open(CreateMode::Persistent)).await.unwrap();
        lacks_leader("the path is a persistent node with no children").await;
        // A child that outlives its session is no seat, whatever its name ends in.
        for (child, mode) in [("epoch-0000000001", CreateMode::Persistent), ("leader", CreateMode::Ephemeral)] {
            client.create(&format!("{path}/{child}"), b"web-0", &open(mode)).await.unwrap();
        }
        let remedy =
            lacks_leader("the path has no seat, only children that were ignored: leader, epoch-0000000001").await;
        assert!(remedy.ends_with("create the election again with the path /web/leader"), "{remedy}");
    })
    .await;
}

#[tokio::test]
async fn an_id_may_name_a_node_and_a_long_one_leaves_the_tables_readable() {
    scenario("node-id", async |w| {
        let _operator = w.operator().await;
        // The pod `done` has finished, and names the same node as host-1.
        for (name, node) in [("host-0", "node-a"), ("host-1", "node-b"), ("done", "node-b")] {
            let container = match name {
                "done" => json!({"name": "a", "image": "busybox:1.37", "command": ["true"]}),
                _ => json!({"name": "a", "image": "pause:lab"}),
            };
            let spec =
                json!({"hostNetwork": true, "nodeName": node, "restartPolicy": "Never", "containers": [container]});
            w.apply(&pod(name, json!({"spec": spec}))).await;
        }
        w.await_ready(&["host-0", "host-1"]).await;
        w.await_field("pods/done", "/status/phase", json!("Succeeded")).await;
        w.apply(&observed(json!({"participantId": "{node}:8080", "service": null}))).await;
        let (znodes, long) = (w.znodes("/web").await, "x".repeat(200));
        let (seat, _) = (znodes.sit(long.as_bytes()).await, znodes.sit(b"node-b:8080").await);
        w.await_queue("web", &[&long, "node-b:8080"]).await;

        let ((_, overview, _), (_, details, _)) = (w.plugin(&["status"]).await, w.plugin(&["status", "web"]).await);
        let tables = overview
            + details.split("Problems:").next().unwrap()
            + details.split("Queue:").nth(1).unwrap().split("Conditions:").next().unwrap();
        assert!(tables.contains("xx…") && tables.lines().all(|line| line.chars().count() <= 140), "{tables}");

        znodes.client.delete(&seat, None).await.unwrap();
        eventually("the pod on that node leads", async || {
            want!(w.labelled_leader("web").await?.pod, "host-1");
            Ok(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_leader_that_another_election_has_seated_is_foreign_and_no_fault() {
    scenario("observed-own", async |w| {
        let operator = w.operator().await;
        w.ready_pods(1).await;
        w.apply(&pod("ours", json!({"metadata": {"labels": {"app": "ours"}}}))).await;
        let same_path = observed(json!({}))["spec"]["path"].take();
        w.apply(&election("ours", json!({"path": same_path, "podSelector": {"matchLabels": {"app": "ours"}}}))).await;
        w.await_leader("ours", "ours").await;
        w.apply(&observed(json!({}))).await;
        w.await_condition("web", "LeaderElected", "True", "ForeignLeader").await;
        w.await_finding("web", "ok", "1 of 1 selected pods", 0).await;

        // The next replica holds the seat in a session of its own.
        drop(operator);
        let _operator = w.operator().await;
        w.edit_spec(json!({"sharedPath": true})).await;
        w.await_field("leaderelections/web", "/status/observedGeneration", json!(2)).await;
        w.await_condition("web", "LeaderElected", "True", "ForeignLeader").await;
    })
    .await;
}
