//! Subscribers of real Mosquitto, directly and through real Traefik, with the default chart and no field set.

use tokio::process::Command;

use crate::support::{fixtures::*, *};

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
        let port = free_port().to_string();
        let mut traefik = Command::new(format!("{}/apps/traefik/bin/traefik", lab_setting("LAB_CACHE")));
        traefik.arg(format!("--entrypoints.web.address=127.0.0.1:{port}")).arg("--global.checknewversion=false");
        traefik.arg(format!("--providers.kubernetesingress.namespaces={}", w.namespace));
        let _traefik = Daemon::start("traefik", &mut traefik);

        let subscribe = |name: &str, args: [&str; 4]| {
            Daemon::start(&format!("subscriber-{name}"), Command::new(PYTHON).arg("tests/clients/mqtt.py").args(args))
        };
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
