//! What is said when the agent is missing, or cannot work.

use tokio::net::TcpListener;

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_agent_says_at_its_start_what_the_node_lacks() {
    scenario("agent-check", async |_| {
        // Each of the last three cases has a network of its own.
        let track = "nft 'add table ip t; add chain ip t c { type filter hook output priority 0; }; add rule ip t c ct state new'";
        let in_own_network = |setup: &str| format!("unshare --net sh -c \"ip link set lo up && {setup} && exec \\\"$0\\\" agent\"");
        for (command, lack) in [
            ("setpriv --bounding-set=-net_raw --inh-caps=-all \"$0\" agent".to_owned(), "the capability NET_RAW"),
            ("setpriv --bounding-set=-net_admin --inh-caps=-all \"$0\" agent".to_owned(), "the capability NET_ADMIN"),
            (in_own_network("true"), "the agent needs the host's network"),
            (in_own_network("ip link add kube-ipvs0 type bridge && ip address add 10.96.0.1 dev kube-ipvs0"), "IPVS mode"),
            (in_own_network(&format!("{track} && sysctl net.netfilter.nf_conntrack_tcp_loose=0")), "tcp_loose is 0"),
        ] {
            let error = try_run("timeout", &["30", "sh", "-c", &command, env!("CARGO_BIN_EXE_zoocrat")], "").await.unwrap_err();
            assert!(error.starts_with("error: the agent cannot work on this node: ") && error.contains(lack), "{error}");
        }
    })
    .await;
}

#[tokio::test]
async fn status_and_doctor_say_where_no_agent_is_ready() {
    scenario("agent-status", async |w| {
        let port = free_port();
        let values = format!("--set=watchNamespaces={{{}}},replicaCount=1,agent.port={port}", w.namespace);
        w.install_chart_on_shared_zookeeper(&[&values]).await;
        w.kubectl(&["apply", "-f", "manifests/examples/web.yaml"]).await;
        w.patch("leaderelections/web", json!({"spec": {"staleConnections": "Reset"}})).await;
        let await_complaint = async |kind: &str, text: &str| {
            eventually(&format!("{kind} says: {text}"), async || {
                let found = condition(&w.election("web").await, kind).clone();
                want!((&found["status"], &found["reason"]), (&json!("True"), &json!("NoAgent")));
                Some(self::text(&found["message"])).filter(|message| message.contains(text)).ok_or(found.to_string())
            })
            .await;
            let problem = w.await_problems("web", &["NoAgent"]).await.remove(0);
            let finding =
                w.await_finding("web", "problem", &format!("NoAgent: {}", self::text(&problem["message"])), 1).await;
            assert_eq!(finding["remedy"], problem["remedy"]);
        };
        await_complaint("Stalled", "Set the chart value agent.enabled=true").await;
        let first = w.await_term_after("web", 0).await;
        w.await_field("leaderelections/web", "/status/participantCount", json!(3)).await;
        let (code, _, warning) = w.plugin(&["step-down"]).await;
        assert!(code == 0 && warning.contains("warning: staleConnections is Reset, but"), "{warning}");
        let leader = w.await_term_after("web", first.token).await;

        let _taken_on_node_a = TcpListener::bind(("::", port)).await.unwrap();
        w.helm(&["upgrade", "zoocrat", "charts/zoocrat", "--reuse-values", "--set=agent.enabled=true"]).await;
        await_complaint(
            "Stalled",
            "no agent is ready on any node. The agents' namespace needs the Pod Security level privileged",
        )
        .await;

        w.allow_privileged_pods().await;
        w.kubectl(&["rollout", "restart", "daemonset/zoocrat-agent"]).await;
        await_complaint("Ready", "no agent is ready on 1 of 2 nodes (node-a)").await;

        drop(_taken_on_node_a);
        w.kubectl(&[
            "delete",
            "pods",
            "--selector=app.kubernetes.io/component=agent",
            "--field-selector=spec.nodeName=node-a",
        ])
        .await;
        w.await_condition("web", "Ready", "True", "Running").await;
        w.await_finding("web", "ok", "the operator", 0).await;
        assert_eq!(w.await_term_after("web", 0).await, leader);

        let account = format!("--as=system:serviceaccount:{}:zoocrat-agent", w.namespace);
        let rights = w.kubectl(&["auth", "can-i", "--list", "--no-headers", &account]).await;
        // Every account may ask about itself, and read some paths that are no resource.
        let rights = rights.lines().filter(|line| !line.starts_with("selfsubject") && !line.starts_with(' '));
        let rights: Vec<String> = rights.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
        assert_eq!(rights, ["services [] [] [list watch]", "endpointslices.discovery.k8s.io [] [] [list watch]"]);

        let ports = json!([{"name": "a", "port": 53, "protocol": "UDP"}, {"name": "b", "port": 80}]);
        w.apply(&service("headless", json!({"clusterIP": "None"}))).await;
        w.apply(&service("odd", json!({"ports": ports, "externalIPs": ["192.0.2.1"]}))).await;
        for gap in
            ["headless, since it is headless", "odd on port 53, since that is UDP", "odd through its externalIPs"]
        {
            w.await_finding("web", "warning", &format!("the agent cannot end connections to Service {gap}"), 0).await;
        }
    })
    .await;
}
