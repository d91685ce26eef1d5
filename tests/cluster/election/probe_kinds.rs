//! The ways of probing, against Python's own HTTP, TLS and gRPC servers.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn https_headers_and_grpc_work_as_the_kubelets_do_and_no_body_meets_a_broken_pipe() {
    scenario("probe-kinds", async |w| {
        let operator = w.operator().await;
        let (pki, mut pod) = (w.pki().await, python_pod("web-0", "node-a", "probed.py"));
        // The kubelet itself shows that the HTTPS and gRPC probes are right. The certificate names another address.
        let vhost = json!([{"name": "Host", "value": "db.invalid"}]);
        let secure = json!({"httpGet": {"port": 8443, "path": "/vhost", "scheme": "HTTPS", "httpHeaders": vhost}});
        let container = &mut pod["spec"]["containers"][0];
        container["env"].as_array_mut().unwrap().push(json!({"name": "PEM", "value": pki.read("server.key") + &pki.read("server.crt")}));
        let patient = json!({"periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 90});
        container["startupProbe"] = with(secure.clone(), patient.clone());
        container["readinessProbe"] = with(json!({"grpc": {"port": 50051, "service": "up"}}), patient);
        w.apply(&pod).await;
        w.await_ready(&["web-0"]).await;
        w.apply(&election("web", json!({"listener": {"port": 8080}}))).await;
        w.await_leader("web", "web-0").await;

        let probe = async |handler: &Value| {
            let timing = json!({"periodMilliseconds": 200, "timeoutMilliseconds": 5000, "failureThreshold": 1});
            w.apply(&election("web", json!({"listener": {"port": 8080}, "probe": with(handler.clone(), timing)}))).await;
        };
        let tags = json!([{"name": "x-tag", "value": " a\n"}, {"name": "X-Tag", "value": "b"}, {"name": "Accept", "value": ""}]);
        let tagged = json!({"httpGet": {"port": 8080, "path": "/tags", "httpHeaders": tags}});
        let grpc = |port: u16, service: Option<&str>| json!({"grpc": with(json!({"port": port}), json!({"service": service}))});
        // Each probe that passes follows a probe that fails, so the change of the status shows that it was made.
        for (failing, got, passing) in [
            (json!({"httpGet": {"port": 8443, "path": "/vhost", "scheme": "HTTPS"}}), "403 from /vhost", secure),
            (json!({"httpGet": {"port": 8080, "scheme": "HTTPS"}}), "no TLS handshake on port 8080", tagged),
            (grpc(50051, Some("down")), "gRPC health says NOT_SERVING", grpc(50051, Some("up"))),
            (grpc(50051, Some("other")), "gRPC health does not know the service \"other\"", grpc(50051, None)),
            (grpc(8080, None), "no gRPC reply from port 8080", json!({"httpGet": {"port": 8080, "path": "/plain"}})),
        ] {
            probe(&failing).await;
            let message = w.await_condition("web", "LeaderElected", "False", "NobodyPassesProbe").await;
            assert!(message.contains(got), "{message}");
            probe(&passing).await;
            w.await_condition("web", "LeaderElected", "True", "PodLeads").await;
        }

        let log = w.kubectl(&["logs", "web-0"]).await;
        for heard in ["GET /tags None ['a', 'b']", "GET /plain */* None", "POST / None None"] {
            assert!(log.lines().any(|line| line == heard), "{heard} is not in:\n{log}");
        }
        assert!(!log.lines().any(|line| line == "broken"), "{log}");
        assert!(!operator.log().contains("db.invalid"), "a header's value is in the log");
    })
    .await;
}
