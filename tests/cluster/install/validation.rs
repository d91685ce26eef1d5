//! Bad input.

use zookeeper_client::{Acls, CreateMode};

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_api_server_refuses_a_bad_election_and_names_the_cause() {
    scenario("refusals", async |w| {
        let labels = |labels: Value| json!({"podSelector": {"matchLabels": labels}});
        let expression = |expression: Value| json!({"podSelector": {"matchExpressions": [expression]}});
        let ports = |ports: Value| json!({"service": {"ports": ports}});
        let header = |name: &str, value: &str| {
            json!({"probe": {"httpGet": {"port": 80, "httpHeaders": [{"name": name, "value": value}]}}})
        };
        let refused = async |name: &str, spec: Value, cause: &str| {
            let error = w.try_apply(&election(name, spec.clone())).await.expect_err(&spec.to_string());
            assert!(error.contains(cause), "{spec} gave: {error}");
        };
        for (spec, cause) in [
            (json!({"path": null}), "spec.path: Required value"),
            (json!({"path": "services"}), "path must start with '/'"),
            (json!({"path": "/"}), "path must not end with '/' or contain '//'"),
            (json!({"path": "/a//b"}), "path must not end with '/' or contain '//'"),
            (json!({"path": "/a/../b"}), "path must not have a '.' or '..' segment"),
            (json!({"path": "/a/."}), "path must not have a '.' or '..' segment"),
            (json!({"path": "/a\nb"}), "path has a character that ZooKeeper does not allow"),
            (json!({"path": "/🦁"}), "path has a character that ZooKeeper does not allow"),
            (json!({"path": "/a".repeat(257)}), "spec.path: Too long"),
            (json!({"mode": "Lease"}), "spec.mode: Unsupported value: \"Lease\""),
            (json!({"podSelector": null}), "spec.podSelector: Required value"),
            (json!({"podSelector": {"matchLabels": null}}), "the selector must not be empty"),
            (labels(json!({"app": null})), "the selector must not be empty"),
            (json!({"podSelector": {"matchLabels": null, "matchExpressions": []}}), "the selector must not be empty"),
            (labels(json!({"no spaces": "a"})), "every key must be a label key"),
            (labels(json!({"app": "no spaces"})), "spec.podSelector.matchLabels.app in body should match"),
            (expression(json!({"key": "a", "operator": "Bogus"})), "operator: Unsupported value: \"Bogus\""),
            (expression(json!({"key": "a", "operator": "In"})), "values must be given for In and NotIn"),
            (
                expression(json!({"key": "a", "operator": "Exists", "values": ["b"]})),
                "left out for Exists and DoesNotExist",
            ),
            (json!({"participantId": "{pod}"}), "participantId may use braces only as {name}, {namespace}, {ip}, "),
            (json!({"turns": {"autoRequeue": true}}), "turns is for mode Selector only"),
            (
                json!({"mode": "Selector", "turns": {"maxSeconds": 0}}),
                "maxSeconds in body should be greater than or equal to 1",
            ),
            (json!({"mode": "Observe", "turns": {}}), "turns is for mode Selector only"),
            (json!({"idPattern": "(.+)"}), "idPattern is for mode Observe only"),
            (json!({"mode": "Observe", "idPattern": "a".repeat(257)}), "spec.idPattern: Too long"),
            (json!({"probe": {}}), "a probe has exactly one of httpGet, tcpSocket and grpc"),
            (
                json!({"probe": {"httpGet": {"port": 80}, "tcpSocket": {"port": 80}}}),
                "a probe has exactly one of httpGet, tcpSocket and grpc",
            ),
            (
                json!({"probe": {"tcpSocket": {"port": 80}, "periodMilliseconds": 1}}),
                "should be greater than or equal to 50",
            ),
            (header("Host: a", "b"), "a header's name has only letters"),
            (header("A", "b\r\nHost: c"), "a header's value is one line"),
            (json!({"probe": {"httpGet": {"port": 80, "scheme": "https"}}}), "scheme: Unsupported value: \"https\""),
            (json!({"probe": {"httpGet": {"port": 80, "host": "a"}}}), "host: field not declared in schema"),
            (json!({"probe": {"grpc": {"port": 80}, "initialDelayMilliseconds": -1}}), "greater than or equal to 0"),
            (json!({"candidates": {"container": "My App"}}), "spec.candidates.container in body should match"),
            (json!({"candidates": {"check": {}}}), "a check has exactly one of httpGet, tcpSocket and grpc"),
            (json!({"candidates": {"prefer": [{}]}}), "an entry of prefer has a podSelector, a nodeSelector or both"),
            (json!({"candidates": {"prefer": [{"nodeSelector": {}}]}}), "the selector must not be empty"),
            (json!({"candidates": {"returnAfterSeconds": 5}}), "returnAfterSeconds needs prefer"),
            (json!({"mode": "Selector", "candidates": {"leaveCordonedNodes": true}}), "are for mode Latch only"),
            (json!({"mode": "Observe", "candidates": {"check": {"grpc": {"port": 80}}}}), "are for mode Latch only"),
            (json!({"whenDisconnected": "Ignore"}), "spec.whenDisconnected: Unsupported value"),
            (json!({"staleConnections": "reset"}), "spec.staleConnections: Unsupported value: \"reset\""),
            (json!({"mode": "Selector", "staleConnections": "Evict"}), "would evict a pod after every turn"),
            (json!({"listener": {"port": 80, "grantSeconds": 5}}), "greater than or equal to 6"),
            (json!({"listener": {"port": 80, "grantSeconds": 301}}), "less than or equal to 300"),
            (json!({"mode": "Observe", "listener": {"port": 80, "grantSeconds": 6}}), "does not apply to mode Observe"),
            (json!({"mode": "Selector", "turns": {"schedule": "@daily", "intervalSeconds": 1}}), "either schedule or"),
            (json!({"mode": "Selector", "turns": {"timeZone": "UTC"}}), "timeZone needs a schedule"),
            (json!({"mode": "Selector", "turns": {"retries": -1}}), "greater than or equal to 0"),
            (json!({"listener": {}}), "spec.listener.port: Required value"),
            (json!({"listener": {"port": 70000}}), "a port is a number from 1 to 65535"),
            (json!({"listener": {"port": 80, "path": "@evil/"}}), "path must start with '/', and spaces"),
            (json!({"listener": {"port": 80, "path": "/a\r\nHost: b"}}), "must be percent-encoded"),
            (ports(json!([])), "should have at least 1 items"),
            (ports(json!([{"port": 0}])), "port in body should be greater than or equal to 1"),
            (ports(json!([{"port": 80, "targetPort": "8080"}])), "a port is a number from 1 to 65535, without quotes"),
            (ports(json!([{"port": 80}, {"port": 81}])), "when there are several ports, each needs a name of its own"),
        ] {
            refused("web", spec, cause).await;
        }
        refused(&"e".repeat(54), json!({}), "the name must have at most 53 characters").await;
        refused("1web", json!({}), "the name must start with a letter").await;
        refused("a.b", json!({}), "only lower-case letters, digits and '-'").await;

        let created = w.apply(&election("web", json!({}))).await;
        assert_eq!((&created["spec"]["mode"], &created["spec"]["ensemble"]), (&json!("Latch"), &json!("default")));
        assert_eq!(w.election("web").await["status"], json!({"observedGeneration": -1}));
        refused("web", json!({"path": "/other"}), "path is immutable").await;
        refused("web", json!({"mode": "Selector"}), "mode is immutable").await;
        refused("web", json!({"ensemble": "other"}), "ensemble is immutable").await;
        assert!(
            w.kubectl(&["explain", "le.spec.podSelector"]).await.contains("Selects the members among the pods")
        );
    })
    .await;
}

#[tokio::test]
async fn an_election_that_cannot_run_says_why_and_disturbs_no_other() {
    scenario("stalled", async |w| {
        let settings = json!({"ensembles": {
            "default": ensemble(json!({})),
            "bare": ensemble(json!({"namespace": null})),
            "theirs": ensemble(json!({"allowedNamespaces": ["theirs"]})),
        }});
        let _operator = w.operator_with(settings).await;
        let leader = w.elect(json!({}), 2).await;
        let locked = w.znodes("/locked").await;
        locked.client.create(&locked.path, &[], &CreateMode::Persistent.with_acls(Acls::anyone_read())).await.unwrap();

        let barred = format!("the ensemble's allowedNamespaces do not include {}", w.namespace);
        for (name, spec, reason, message) in [
            ("barred", json!({"ensemble": "theirs"}), "ForbiddenEnsemble", barred.as_str()),
            (
                "lost",
                json!({"ensemble": "other"}),
                "UnknownEnsemble",
                "the operator's settings have no ensemble named \"other\"",
            ),
            (
                "reserved",
                json!({"ensemble": "bare", "path": "/zoocrat/x"}),
                "ReservedPath",
                "/zoocrat/x overlaps /zoocrat, which the operator keeps for itself",
            ),
            (
                "circular",
                json!({"podSelector": {"matchLabels": {"role.zoocrat.io/circular": "leader"}}}),
                "InvalidSpec",
                "podSelector uses role.zoocrat.io/circular, which this election writes",
            ),
            ("locked", json!({}), "AccessDenied", "cannot change the seats: ZooKeeper's ACL does not allow it"),
        ] {
            w.apply(&election(name, spec)).await;
            let problem = w.await_problems(name, &[reason]).await.remove(0);
            assert_eq!(problem["message"], message);
            let in_full = format!("{message}. {}", text(&problem["remedy"]));
            assert_eq!(w.await_condition(name, "Stalled", "True", reason).await, in_full);
            assert_eq!(w.await_condition(name, "Ready", "False", reason).await, in_full);
            w.await_event("Warning", reason, &in_full).await;
        }
        w.await_condition("lost", "Degraded", "False", "NotRunning").await;
        for (name, remedy) in [("lost", "Add it to ensembles"), ("barred", "Add the namespace there")] {
            let (code, findings, _) = w.plugin(&["doctor", name]).await;
            assert!(code == 1 && findings.contains(remedy), "{findings}");
        }
        w.hand_over(&leader, "web-1").await;

        w.apply(&election("circular", json!({}))).await;
        w.await_leader("circular", "web-0").await;
        locked.client.delete(&locked.path, None).await.unwrap();
        w.await_leader("locked", "web-0").await;
    })
    .await;
}
