//! Subscribers of real Mosquitto, directly and through real Traefik: with the default chart, and with gates and no agent.

use tokio::process::Command;

use crate::{
    install::examples::await_labelled,
    support::{fixtures::*, *},
};

fn broker(name: &str, node: &str) -> Value {
    let app = format!("{}/apps/mosquitto", lab_setting("LAB_CACHE"));
    let scripts = std::fs::canonicalize("tests/clients").unwrap().display().to_string();
    let mut pod = pod_with_host_files(name, node, &[(&app, "/opt/app"), (&scripts, "/opt/tests")]);
    let script = &mut pod["spec"]["containers"][0]["command"][2];
    *script = json!(format!(
        "printf '%s\\n' 'allow_anonymous true' 'listener 1883' 'listener 9001' 'protocol websockets' >/tmp/conf; \
         /opt/app/usr/sbin/mosquitto -c /tmp/conf & {PYTHON} /opt/tests/mqtt.py publish $POD & {}",
        text(script)
    ));
    pod
}

fn ingress(service: &str) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": 9001}}});
    let paths = json!([{"path": format!("/{service}"), "pathType": "Prefix", "backend": backend}]);
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": service}, "spec": {"rules": [{"http": {"paths": paths}}]}})
}

/// Starts Traefik for the namespace's Ingresses, and gives its port.
fn traefik(w: &World) -> (Daemon, String) {
    let port = free_port().to_string();
    let mut traefik = Command::new(format!("{}/apps/traefik/bin/traefik", lab_setting("LAB_CACHE")));
    traefik.arg(format!("--entrypoints.web.address=127.0.0.1:{port}")).arg("--global.checknewversion=false");
    traefik.arg(format!("--providers.kubernetesingress.namespaces={}", w.namespace));
    (Daemon::start("traefik", &mut traefik), port)
}

fn subscribe(name: &str, args: [&str; 4]) -> Daemon {
    Daemon::start(&format!("subscriber-{name}"), Command::new(PYTHON).arg("tests/clients/mqtt.py").args(args))
}

async fn await_all_at(subscribers: &[&Daemon], pod: &str) {
    eventually(&format!("every subscriber hears {pod}"), async || {
        for subscriber in subscribers {
            want!(subscriber.log().lines().last().map(str::to_owned), Some(pod.to_owned()));
        }
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn subscribers_follow_a_step_down_a_hung_leader_and_a_lost_node_also_through_traefik() {
    solo_scenario("mosquitto", async |w| {
        w.install_on_three_nodes().await;
        for node in NODES {
            w.force_delete(&format!("pods/{}", node.replace("node", "on"))).await;
        }
        let members = [("web-0", "node-a"), ("web-1", "node-c"), ("web-2", "node-b")];
        for (name, node) in members {
            w.apply(&broker(name, node)).await;
        }
        w.await_ready(&members.map(|(name, _)| name)).await;
        let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}, {"name": "mqtt", "port": 1883}, {"name": "ws", "port": 9001}]);
        w.apply(&election("web", json!({"service": {"ports": ports}, "probe": {"httpGet": {"port": 8080}}}))).await;
        let first = w.await_leader("web", "web-0").await;

        // Traefik dials the pods of the Service `plain` by itself, as it does by default.
        w.apply(&service("plain", json!({"ports": ports}))).await;
        let manual = std::fs::read_to_string("docs/connections.md").unwrap();
        let annotate = manual.lines().find(|line| line.starts_with("kubectl annotate service web-leader")).unwrap();
        w.kubectl(&Vec::from_iter(annotate.split_whitespace().skip(1))).await;
        for service in ["web-leader", "plain"] {
            w.try_kubectl(&["create", "-f", "-"], &ingress(service).to_string()).await.unwrap();
        }
        let (_traefik, port) = traefik(w);

        let ip = text(&w.get("services/web-leader").await["spec"]["clusterIP"]);
        let direct = subscribe("direct", ["tcp", &ip, "1883", "/"]);
        let proxied = subscribe("proxied", ["websockets", "127.0.0.1", &port, "/web-leader"]);
        let plain = subscribe("plain", ["websockets", "127.0.0.1", &port, "/plain"]);
        await_all_at(&[&direct, &proxied, &plain], "web-0").await;

        w.hand_over(&first, "web-1").await;
        await_all_at(&[&direct, &proxied], "web-1").await;
        w.assert_throughout(AGENT_SEARCHES, async || assert_eq!(plain.log(), "web-0\n")).await;

        w.kubectl(&["exec", "web-1", "--", "kill", "-STOP", "-1"]).await;
        await_all_at(&[&direct, &proxied], "web-2").await;

        w.outlast(AGENT_SEARCHES).await;
        run("lab", &["cut"]).await;
        await_all_at(&[&direct, &proxied], "web-0").await;
    })
    .await;
}

#[tokio::test]
async fn gates_bring_subscribers_to_the_leader_through_a_cluster_ip_stale_dns_traefik_and_a_single_pod() {
    assert_eq!(lab_setting("LAB_DNS_CACHE"), "30");
    scenario("mosquitto-gates", async |w| {
        let _operator = w.operator().await;
        let members = [("web-0", "node-a"), ("web-1", "node-b"), ("web-2", "node-a")];
        for (name, node) in members {
            w.apply(&with_sidecar(&broker(name, node), &["--gate=11883:1883", "--gate=19001:9001"]).await).await;
        }
        w.await_ready(&members.map(|(name, _)| name)).await;
        let ports =
            json!([{"name": "mqtt", "port": 1883, "gatePort": 11883}, {"name": "ws", "port": 9001, "gatePort": 19001}]);
        w.apply(&election("web", json!({"service": {"ports": ports}, "listener": {"port": 9090}}))).await;
        w.apply(&service("headless", json!({"clusterIP": "None", "ports": [{"port": 11883}]}))).await;
        let mut leader = await_labelled(w, "web", 0).await;
        w.try_kubectl(&["create", "-f", "-"], &ingress("web-leader").to_string()).await.unwrap();
        let (_traefik, port) = traefik(w);

        let subscribers = [
            subscribe("service", ["tcp", &w.cluster_ip("web-leader").await, "1883", "/"]),
            subscribe("traefik", ["websockets", "127.0.0.1", &port, "/web-leader"]),
            subscribe("one-pod", ["tcp", &w.pod_ip("web-1").await, "11883", "/"]),
        ];
        let by_name = python_pod("by-name", "node-b", "mqtt.py tcp headless 11883 /");
        w.apply(&with(by_name, json!({"metadata": {"labels": null}}))).await;
        let (name, mut stale_answers) = (format!("headless.{}.svc.cluster.local", w.namespace), 0);
        for _ in 0..4 {
            await_all_at(&subscribers.each_ref(), &leader.pod).await;
            eventually("the subscriber that dials the name hears the leader", async || {
                want!(w.try_kubectl(&["logs", "by-name", "--tail=1"], "").await?, format!("{}\n", leader.pod));
                Ok(())
            })
            .await;
            let answer = w.kubectl(&["exec", "by-name", "--", "nslookup", "-type=a", &name]).await;
            let ip = w.pod_ip(&leader.pod).await;
            stale_answers += usize::from(!answer.split_whitespace().any(|word| word == ip));
            w.step_down("web", leader.token, None).await;
            leader = await_labelled(w, "web", leader.token).await;
        }
        assert!(stale_answers > 0, "DNS has always named the leader");
        w.await_problems("web", &[]).await;
    })
    .await;
}
