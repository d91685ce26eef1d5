//! What is said when the agent is missing, or cannot work.

use std::time::Duration;

use tokio::{net::TcpListener, process::Command};

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn an_agent_that_cannot_work_stays_up_and_says_what_the_node_lacks() {
    scenario("agent-check", async |w| {
        let chain = "add table ip t; add chain ip t c { type filter hook output priority 0; }";
        let in_own_network =
            |setup: &str| format!("unshare --net sh -c \"ip link set lo up && {setup} && exec \\\"$0\\\" agent\"");
        let cases = [
            ("setpriv --bounding-set=-net_raw --inh-caps=-all \"$0\" agent".to_owned(), "the capability NET_RAW"),
            ("setpriv --bounding-set=-net_admin --inh-caps=-all \"$0\" agent".to_owned(), "the capability NET_ADMIN"),
            (in_own_network("true"), "the agent needs the host's network"),
            (
                in_own_network(&format!("nft '{chain}; add rule ip t c ct status dnat drop'")),
                "it cannot nudge a connection",
            ),
        ];
        for (index, (command, lack)) in cases.into_iter().enumerate() {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("exec {command}"), env!("CARGO_BIN_EXE_zoocrat")]);
            let mut agent = Daemon::start(&format!("{}-agent-{index}", w.namespace), &mut shell);
            eventually(&format!("the agent names {lack}"), async || {
                let log = agent.log();
                (log.contains("the agent cannot work on this node: ") && log.contains(lack)).then_some(()).ok_or(log)
            })
            .await;
            assert!(agent.end("TERM").await.success());
        }
    })
    .await;
}

/// Waits for the problem, and checks that `doctor` gives it too. Returns its remedy.
async fn await_no_agent(w: &World, words: &[&str]) -> String {
    let problem = eventually(&format!("the problem says: {words:?}"), async || {
        let problem = w.election("web").await["status"]["problems"][0].clone();
        let says_it = words.iter().all(|words| problem["message"].as_str().is_some_and(|it| it.contains(words)));
        (says_it && problem["reason"] == "NoAgent").then_some(problem.clone()).ok_or(problem.to_string())
    })
    .await;
    let finding = w.await_finding("web", "problem", &format!("NoAgent: {}", text(&problem["message"])), 1).await;
    assert_eq!(finding["remedy"], problem["remedy"]);
    text(&problem["remedy"])
}

#[tokio::test]
async fn no_install_waits_for_the_agent_and_the_election_says_where_and_why_none_works() {
    scenario("agent-status", async |w| {
        let port = free_port();
        let values =
            format!("--set=watchNamespaces={{{}}},replicaCount=1,rbac.nodes=true,agent.port={port}", w.namespace);
        w.install_chart_on_shared_zookeeper(&[&values]).await;
        w.kubectl(&["apply", "-f", "manifests/examples/web.yaml"]).await;
        w.await_condition("web", "Ready", "True", "Running").await;
        w.await_problems("web", &[]).await;
        w.edit_spec(json!({"staleConnections": "Reset"})).await;
        assert!(await_no_agent(w, &["this installation has no agent"]).await.contains("agent.enabled=true"));
        w.await_condition("web", "Stalled", "True", "NoAgent").await;
        w.edit_spec(json!({"staleConnections": null})).await;
        let leader = w.await_term_after("web", 0).await;

        let upgrade = async |values: &str| {
            w.try_helm(&["upgrade", "zoocrat", "charts/zoocrat", "--reuse-values", "--wait", "--timeout=1m", values])
                .await
        };
        let refusal = upgrade("--set=agent.enabled=true").await.unwrap_err();
        assert!(refusal.contains("level restricted") && refusal.contains("--set agent.enabled=false"), "{refusal}");
        let refusal_of_install = w.try_helm(&["install", "second", "charts/zoocrat", "--set=crds.enabled=false"]).await;
        assert!(refusal_of_install.unwrap_err().contains("--set agent.enabled=false"));
        run_remedy(&refusal).await;

        let taken_on_node_a = TcpListener::bind(("::", port)).await.unwrap();
        run("kubectl", &["label", "node", "node-a", &format!("{}=agent", w.namespace)]).await;
        upgrade(&format!("--set=agent.enabled=true,agent.nodeSelector.{}=agent", w.namespace)).await.unwrap();
        w.outlast(Duration::from_secs(20)).await;
        await_no_agent(
            w,
            &["on node node-b there is no agent", &format!("node-a the agent does not answer on port {port}")],
        )
        .await;
        drop(taken_on_node_a);

        // These stand for a network that translates Services by itself, and for Cilium.
        let service_ip = text(&w.get("services/web-leader").await["spec"]["clusterIP"]);
        let elsewhere = to(&w.pod_ip(&leader.pod).await).replace("daddr", "daddr set");
        let untracked =
            Firewall::new("untracked", &[("output", "raw", &format!("{} notrack {elsewhere}", to(&service_ip)))]).await;
        on_node("node-b", &["ip", "link", "add", "cilium_host", "type", "bridge"]).await;
        run("kubectl", &["label", "node", "node-b", &format!("{}=agent", w.namespace)]).await;
        w.kubectl(&["delete", "pods", "--selector=app.kubernetes.io/component=agent"]).await;
        w.await_rollout("daemonset/zoocrat-agent").await;
        let causes = [
            "node-a the agent cannot work, because conntrack does not translate",
            "node-b the agent cannot work, because the interface cilium_host",
        ];
        assert!(await_no_agent(w, &causes).await.contains("set staleConnections to Evict, or to Keep"));
        w.await_condition("web", "Degraded", "True", "NoAgent").await;
        assert_eq!(condition(&w.election("web").await, "Ready")["status"], "True");
        w.edit_spec(json!({"staleConnections": "Keep"})).await;
        w.await_problems("web", &[]).await;
        w.edit_spec(json!({"staleConnections": null})).await;
        await_no_agent(w, &causes).await;

        drop(untracked);
        on_node("node-b", &["ip", "link", "delete", "cilium_host"]).await;
        w.await_problems("web", &[]).await;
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
