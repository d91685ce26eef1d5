//! Users' Services of every type. Each reaches the leader only, or is reported.

use crate::support::{fixtures::*, *};

/// What cluster DNS answers for the Service, sorted.
async fn resolve(w: &World, service: &str) -> Vec<String> {
    let name = format!("{service}.{}.svc.cluster.local", w.namespace);
    let mut addresses = Vec::new();
    for kind in ["-type=a", "-type=aaaa"] {
        let answer = try_run("busybox", &["nslookup", kind, &name, &lab_setting("LAB_ADDRESS")], "").await;
        addresses.extend(
            answer.unwrap_or_default().lines().filter_map(|line| line.strip_prefix("Address: ").map(str::to_owned)),
        );
    }
    addresses.sort();
    addresses
}

async fn addresses_of(w: &World, pod: &str) -> Vec<String> {
    let pod = w.get(&format!("pods/{pod}")).await;
    let mut addresses: Vec<String> =
        pod["status"]["podIPs"].as_array().unwrap().iter().map(|it| text(&it["ip"])).collect();
    addresses.sort();
    addresses
}

#[tokio::test]
async fn the_name_of_a_headless_service_gives_the_leader_alone() {
    scenario("headless", async |w| {
        let (_operator, _) = w.standard(2).await;
        let headless = service("headless", json!({"clusterIP": "None"}));
        let manifest = headless.to_string();
        w.try_kubectl(&["apply", "-f", "-"], &manifest).await.unwrap();
        w.apply(&service("applied", json!({"clusterIP": "None"}))).await;

        for leader in ["web-0", "web-1"] {
            let (code, _, error) = w.plugin(&["step-down", "--to", leader]).await;
            assert_eq!((code, error.as_str()), (0, ""));
            for service in ["headless", "applied"] {
                eventually("DNS gives the leader", async || {
                    want!(resolve(w, service).await, addresses_of(w, leader).await);
                    Ok(())
                })
                .await;
            }
        }
        assert_eq!(w.try_kubectl(&["diff", "-f", "-"], &manifest).await.unwrap(), "");
        w.await_finding("web", "ok", "Service headless is headless", 0).await;

        // What a user has asked for is not changed, even where the cluster cannot give it.
        w.apply(&service("both", json!({"clusterIP": "None", "ipFamilyPolicy": "RequireDualStack"}))).await;
        if lab_setting("LAB_IP") == "dual" {
            w.await_field(
                "services/both",
                "/spec/selector",
                w.get("services/applied").await["spec"]["selector"].clone(),
            )
            .await;
        } else {
            let message = w.await_condition("web", "LeaderElected", "False", "WriteFailed").await;
            assert!(message.contains("this cluster is not configured for dual-stack services"), "{message}");
        }
        assert_eq!(w.get("services/both").await["spec"]["ipFamilyPolicy"], "RequireDualStack");
    })
    .await;
}

#[tokio::test]
async fn every_address_of_a_load_balancer_reaches_the_leader_alone() {
    scenario("load-balancer", async |w| {
        let (_operator, first) = w.standard(2).await;
        let created =
            w.apply(&service("outer", json!({"type": "LoadBalancer", "ipFamilyPolicy": "PreferDualStack"}))).await;
        // The test stands in for the cloud's controller, with an address that only the lab routes.
        let ingress = if lab_address().is_ipv4() { "10.96.255.255" } else { "fd00:96::" };
        w.patch_status("services/outer", json!({"loadBalancer": {"ingress": [{"ip": ingress}]}})).await;

        let cluster_ips = created["spec"]["clusterIPs"].as_array().unwrap();
        assert_eq!(cluster_ips.len(), if lab_setting("LAB_IP") == "dual" { 2 } else { 1 });
        let node_port = created["spec"]["ports"][0]["nodePort"].as_u64().unwrap().try_into().unwrap();
        let nodes =
            run("kubectl", &["get", "nodes", "-o=jsonpath={..addresses[?(@.type=='InternalIP')].address}"]).await;
        let mut addresses = vec![socket_address(ingress, 80)];
        addresses.extend(cluster_ips.iter().map(|ip| socket_address(&text(ip), 80)));
        addresses.extend(nodes.split_whitespace().map(|node| socket_address(node, node_port)));
        assert_eq!(addresses.len(), 1 + 3 * cluster_ips.len());

        let mut streams = Vec::new();
        for address in addresses {
            eventually(&format!("{address} answers"), async || http_get(&address, "/").await).await;
            streams.push(Traffic::start(address).await);
        }
        w.step_down("web", first.token, None).await;
        for traffic in streams {
            traffic.assert_went_to(&["web-0", "web-1"]).await;
        }

        w.patch(
            "services/outer",
            json!({"spec": {"internalTrafficPolicy": "Local", "externalTrafficPolicy": "Local"}}),
        )
        .await;
        for policy in ["internal", "external"] {
            w.await_finding("web", "warning", &format!("Service outer has {policy}TrafficPolicy Local"), 0).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_service_that_had_a_selector_or_endpoints_of_its_own_forgets_them_or_is_reported() {
    scenario("formerly", async |w| {
        let (_operator, _) = w.standard(2).await;
        let apply = async |object: Value| w.try_kubectl(&["apply", "-f", "-"], &object.to_string()).await.unwrap();
        let follower = w.pod_ip("web-1").await;

        apply(unmarked_service("selected", json!({"selector": {"role.zoocrat.io/web": "follower"}}))).await;
        apply(unmarked_service("listed", json!({}))).await;
        let subsets = json!([{"addresses": [{"ip": follower}], "ports": [{"port": 8080}]}]);
        apply(json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "listed"}, "subsets": subsets}))
            .await;
        apply(unmarked_service("sliced", json!({}))).await;
        apply(json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
            "metadata": {"name": "by-hand", "labels": {"kubernetes.io/service-name": "sliced"}},
            "addressType": if lab_address().is_ipv4() { "IPv4" } else { "IPv6" },
            "endpoints": [{"addresses": [follower]}], "ports": [{"name": "", "port": 8080}],
        }))
        .await;
        for name in ["selected", "listed", "sliced"] {
            w.await_answer(name, "web-1").await;
            apply(service(name, json!({}))).await;
        }

        let cause =
            "Service sliced also sends traffic to the EndpointSlice by-hand, which does not follow its selector";
        let message = w.await_condition("web", "LeaderElected", "False", "ServiceConflict").await;
        assert_eq!(message, format!("{cause}. Delete that slice."));
        w.await_finding("web", "problem", &format!("ServiceConflict: {cause}"), 1).await;
        w.delete("endpointslices/by-hand").await;
        w.await_leader("web", "web-0").await;
        for name in ["selected", "listed", "sliced"] {
            w.await_only(name, "web-0").await;
        }

        w.apply(&service("alias", json!({"type": "ExternalName", "externalName": "web.invalid"}))).await;
        let message = w.await_condition("web", "LeaderElected", "False", "ServiceConflict").await;
        assert!(message.starts_with("Service alias is of type ExternalName, which ignores a selector"), "{message}");
    })
    .await;
}

#[tokio::test]
async fn a_service_that_cannot_be_written_holds_up_only_what_is_unsafe_without_it() {
    scenario("unwritable", async |w| {
        w.apply(&service("mine", json!({}))).await;
        w.freeze_any("service", "mine").await;
        let _operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&election("web", json!({}))).await;
        let message = w.await_condition("web", "LeaderElected", "False", "WriteFailed").await;
        assert!(
            message.starts_with("cannot steer Service mine") && message.contains("this service is frozen. "),
            "{message}"
        );
        w.await_finding("web", "problem", "WriteFailed: cannot steer Service mine", 1).await;

        let (code, said, error) = w.plugin(&["step-down"]).await;
        assert!(
            code == 1 && error.contains("web-1 leads web") && error.contains(", but cannot steer Service mine"),
            "{said}{error}"
        );
        w.await_answer("web-leader", "web-1").await;

        // The frozen Service reaches nobody, so a foreign contender may lead, and the seats may go with the election.
        let znodes = w.znodes("/web").await;
        let foreign = znodes.sit(b"vm").await;
        w.await_queue("web", &["web-1", "web-0", "vm"]).await;
        for _ in 0..2 {
            let (code, _, error) = w.plugin(&["step-down"]).await;
            assert!(code == 1 && error.contains("has stepped down") && error.contains("Service mine"), "{error}");
        }
        znodes.await_ids(&["vm", "web-1", "web-0"]).await;
        w.delete("leaderelections/web").await;
        znodes.await_ids(&["vm"]).await;
        znodes.client.delete(&foreign, None).await.unwrap();

        // Once the Service reaches a pod, that pod keeps its seat until the Service is closed.
        w.thaw().await;
        w.label("pods/web-1", json!({"app": null})).await;
        w.apply(&election("web", json!({}))).await;
        let leader = w.await_leader("web", "web-0").await;
        w.await_answer("mine", "web-0").await;
        w.freeze_any("service", "mine").await;
        znodes.sit(b"vm").await;
        w.await_queue("web", &["web-0", "vm"]).await;
        w.step_down("web", leader.token, None).await;
        w.await_finding("web", "problem", "WriteFailed: cannot close Service mine", 1).await;
        assert_eq!(znodes.seats().await[0].id, "web-0");
        w.thaw().await;
        znodes.await_ids(&["vm", "web-0"]).await;
    })
    .await;
}
