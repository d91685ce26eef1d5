//! Signed events, and the key's way to the pods.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{fixtures::*, *};

/// Posts an event to the pod's port 9090, and gives the whole reply.
async fn post(w: &World, pod: &str, signature: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(socket_address(&w.pod_ip(pod).await, 9090)).await.unwrap();
    let request =
        format!("POST / HTTP/1.1\r\nZoocrat-Signature: {signature}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

#[tokio::test]
async fn a_pod_is_chosen_only_once_it_has_the_key_and_the_key_goes_with_the_election() {
    scenario("key-late", async |w| {
        let (_operator, journal) = (w.operator().await, w.journal("journal"));
        // The test plays a slow kubelet for web-1, which reads its key from a file of the test's.
        let late_key = w.folder.join("key");
        std::fs::write(&late_key, "").unwrap();
        for name in ["web-0", "web-1", "web-2"] {
            let mut pod = journal.worker(name, "node-a", OBEDIENT);
            if name == "web-1" {
                pod["spec"]["volumes"]
                    .as_array_mut()
                    .unwrap()
                    .push(json!({"name": "late", "hostPath": {"path": late_key}}));
                let mounts = pod["spec"]["containers"][0]["volumeMounts"].as_array_mut().unwrap();
                *mounts.last_mut().unwrap() = json!({"name": "late", "mountPath": "/run/zoocrat/key"});
            }
            w.apply(&pod).await;
        }
        w.await_ready(&["web-0", "web-1", "web-2"]).await;
        w.apply(&election("web", grants(6))).await;
        let first = journal.await_run_after(0).await;
        w.await_field("leaderelections/web", "/status/notNext/0", json!({"pod": "web-1", "reason": "AwaitsKey"})).await;
        w.await_problems("web", &[]).await;
        w.step_down("web", first.token, None).await;
        let second = journal.await_run_after(first.token).await;
        assert_eq!([&first.pod, &second.pod], ["web-0", "web-2"]);

        let key = "/metadata/annotations/zoocrat.io~1key";
        std::fs::write(&late_key, text(w.get("pods/web-1").await.pointer(key).unwrap())).unwrap();
        w.await_role("web-1", Some("follower")).await;
        w.step_down("web", second.token, Some("web-1")).await;
        let third = journal.await_run_after(second.token).await;
        assert_eq!(third.pod, "web-1");
        assert_eq!(w.witness.terms("web").await, [first, second, third]);

        w.delete("leaderelections/web").await;
        w.await_field("pods/web-0", key, Value::Null).await;
    })
    .await;
}

#[tokio::test]
async fn the_manuals_listener_takes_the_operators_events_and_no_other() {
    scenario("key-manual", async |w| {
        let (_operator, recorder) = (w.operator().await, w.listening_pods(1).await);
        let (manual, script) = (std::fs::read_to_string("docs/listeners.md").unwrap(), w.folder.join("listener.py"));
        std::fs::write(&script, manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap()).unwrap();
        let mut pod =
            mounting_key(pod_with_host_files("web-1", "node-a", &[(script.to_str().unwrap(), "/listener.py")]));
        let uid = json!({"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}});
        let probe = json!({"tcpSocket": {"port": 9090}, "periodSeconds": 1, "failureThreshold": 60});
        let container = &pod["spec"]["containers"][0];
        let command = format!("{PYTHON} -u /listener.py & {}", text(&container["command"][2]));
        let changes =
            json!({"command": ["sh", "-c", command], "env": [container["env"][0], uid], "readinessProbe": probe});
        pod["spec"]["containers"][0] = with(pod["spec"]["containers"][0].take(), changes);
        let uid = w.apply(&pod).await["metadata"]["uid"].clone();
        w.await_ready(&["web-1"]).await;
        w.apply(&election("web", json!({"listener": {"port": 9090}}))).await;
        let first = w.await_leader("web", "web-0").await;
        w.await_role("web-1", Some("follower")).await;

        let recorded = recorder.await_call("web-0", "isLeader", |_| true).await;
        let signature = recorded.head.lines().find_map(|line| line.strip_prefix("Zoocrat-Signature: ")).unwrap();
        let forged = with(recorded.body.clone(), json!({"podUID": uid})).to_string();
        for (signature, body) in [("", &forged), (signature, &forged), (signature, &recorded.raw_body)] {
            let reply = post(w, "web-1", signature, body).await;
            assert!(reply.starts_with("HTTP/1.0 401 "), "{reply}");
        }
        let leads = async || w.kubectl(&["logs", "web-1"]).await.matches("isLeader").count();
        assert_eq!(leads().await, 0);
        w.hand_over(&first, "web-1").await;
        assert_eq!(leads().await, 1);
    })
    .await;
}
