//! Live upgrades from release 0.2.0, which stores format 2, under traffic and with a command running.

use crate::support::{fixtures::*, *};

/// The folder in which `tests/released/build` lays out the files and the program of 0.2.0.
const OLD: &str = "target/lab/0.2.0";
const OLD_IMAGE: &str = "zoocrat:0.2.0";
const NEW_IMAGE: &str = concat!("zoocrat:", env!("CARGO_PKG_VERSION"));
/// The grant of the manual's example. It is longer than the default session timeout.
const GRANT_SECONDS: u32 = 20;

/// Words of commands on the upgrade page.
const UPGRADE: &str = "--set image.tag= --wait";
const ROLLBACK: &str = "helm rollback";
const BACK_ON_THREE_SERVERS: &str = "--version 0.2.0";
const STOP_SERVERS: &str = "delete statefulset zoocrat-zookeeper --cascade=foreground";

/// What an election must keep when the operator's version changes. A later version may add fields to the status, so
/// this has only the fields that 0.2.0 has.
pub fn kept_status(election: &Value) -> Value {
    let status = &election["status"];
    let pick = |object: &Value, fields: &[&str]| Value::from_iter(fields.iter().map(|it| (*it, object[it].clone())));
    let pick_each = |list: &Value, fields: &[&str]| {
        Value::from_iter(list.as_array().into_iter().flatten().map(|object| pick(object, fields)))
    };
    json!({
        "name": election["metadata"]["name"],
        "path": status["path"],
        "leader": pick(&status["leader"], &["id", "pod", "since"]),
        "term": status["term"],
        "queue": pick_each(&status["participants"], &["id", "pod"]),
        "history": pick_each(&status["history"], &["term", "pod", "from", "to", "reason"]),
    })
}

/// A pod that runs a command under the `zoocrat exec` of the old image. The command logs each of its starts.
fn old_worker(w: &World, name: &str) -> Value {
    let program = json!({"name": "zoocrat", "mountPath": "/opt/zoocrat"});
    let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let spec = json!({
        "initContainers": [
            {"name": "zoocrat", "image": OLD_IMAGE, "args": ["copy", "/opt/zoocrat"], "volumeMounts": [program]},
        ],
        "containers": [{
            "name": "worker",
            "image": "busybox:1.37",
            "command": ["/opt/zoocrat/zoocrat", "exec", "--", "sh", "-c", format!("echo command begins; {OBEDIENT}")],
            "env": [field("POD", "metadata.name"), field("ZOOCRAT_POD_UID", "metadata.uid")],
            "readinessProbe": {"tcpSocket": {"port": 9090}, "periodSeconds": 1, "failureThreshold": 60},
            "volumeMounts": [program, {"name": "journal", "mountPath": "/shared"}],
        }],
        "volumes": [
            {"name": "zoocrat", "emptyDir": {}},
            {"name": "journal", "hostPath": {"path": w.folder.join("journal")}},
        ],
    });
    pod(name, json!({"metadata": {"labels": {"app": "worker"}}, "spec": spec}))
}

/// The elections that 0.2.0 runs before the upgrade: a latch with two Services, a selector between two turns, and a
/// command under a grant.
struct Elections<'a> {
    w: &'a World,
    operator_namespace: &'a str,
    journal: Journal,
    /// The Services that get requests while the version changes, each with the election that steers it.
    services: Vec<(&'static str, &'static str)>,
}

impl<'a> Elections<'a> {
    async fn start(w: &'a World, operator_namespace: &'a str) -> Self {
        let journal = w.journal("journal");
        for name in ["worker-0", "worker-1"] {
            w.apply(&old_worker(w, name)).await;
        }
        w.apply(&service("mine", json!({}))).await;
        let first = w.elect(json!({}), 3).await;
        w.hand_over(&first, "web-1").await;
        w.await_queue("web", &["web-1", "web-2", "web-0"]).await;
        w.await_answer("mine", "web-1").await;

        w.await_ready(&["worker-0", "worker-1"]).await;
        let workers = json!({"podSelector": {"matchLabels": {"app": "worker"}}});
        w.apply(&election("worker", with(grants(GRANT_SECONDS), workers))).await;

        let turns = json!({"autoRequeue": true, "maxSeconds": 1, "intervalSeconds": 3600});
        w.apply(&election("resting", json!({"mode": "Selector", "turns": turns}))).await;
        w.await_condition("resting", "LeaderElected", "False", "BetweenTurns").await;
        w.await_queue("resting", &["web-1", "web-2", "web-0"]).await;

        journal.await_run_after(0).await;
        w.await_field("leaderelections/worker", "/status/leader/pod", json!("worker-0")).await;
        Self { w, operator_namespace, journal, services: vec![("web-leader", "web"), ("mine", "web")] }
    }

    /// Adds a Curator latch that waits in the queue of `web`, and a second latch that an election observes.
    async fn add_java(&mut self, servers: &str) -> [Java; 2] {
        let w = self.w;
        let mut waiting = w.java_in(&w.namespace, servers, "/web", "java", &[]).await;
        waiting.send("join").await;
        w.await_agreement(&mut waiting, &["web-1", "web-2", "web-0", "java"]).await;

        let mut observed = w.java_in(&w.namespace, servers, "/observed", "web-0", &[]).await;
        observed.send("join").await;
        w.apply(&election("observed", json!({"mode": "Observe"}))).await;
        w.await_leader("observed", "web-0").await;
        self.services.push(("observed-leader", "observed"));
        [waiting, observed]
    }

    /// Each election's status and every term that its pods have had, and how often each worker has begun its command.
    async fn kept(&self) -> Vec<String> {
        let (w, mut kept) = (self.w, Vec::new());
        for election in w.list("leaderelections", "").await {
            let terms = w.witness.terms(&text(&election["metadata"]["name"])).await;
            kept.push(format!("{} {terms:?}", kept_status(&election)));
        }
        for name in ["worker-0", "worker-1"] {
            let restarts =
                w.get(&format!("pods/{name}")).await["status"]["containerStatuses"][0]["restartCount"].clone();
            let starts = w.kubectl(&["logs", name, "--container=worker"]).await.matches("command begins\n").count();
            kept.push(format!("{name}: {starts} starts of the command, {restarts} restarts of the container"));
        }
        kept
    }

    /// Waits until every replica runs `image`, and the bundled ZooKeeper has finished any restart.
    async fn await_operator(&self, image: &str) {
        let kubectl = async |args: &[&str]| run("kubectl", &[&["-n", self.operator_namespace], args].concat()).await;
        kubectl(&["rollout", "status", "deployments,statefulsets", "--selector=app.kubernetes.io/name=zoocrat"]).await;
        eventually(&format!("only replicas of {image} are left"), async || {
            let replicas = "--selector=app.kubernetes.io/component=operator";
            let images = kubectl(&["get", "pods", replicas, "-o=jsonpath={.items[*].spec.containers[0].image}"]).await;
            want!(images, format!("{image} {image}"));
            Ok(())
        })
        .await;
    }

    /// Runs `change`, which replaces the operator with `image`, and asserts that no election and no client notices.
    async fn assert_undisturbed_by(&self, image: &str, change: impl Future<Output = String>) {
        let (w, before, run, mut traffic) = (self.w, self.kept().await, self.journal.await_more().await, Vec::new());
        for (service, election) in &self.services {
            let leader = w.labelled_leader(election).await.unwrap();
            traffic.push((w.traffic(service).await, leader.pod));
        }
        change.await;
        self.await_operator(image).await;
        // The command works on for longer than a grant and a session last, so the present replicas must have renewed
        // the grant and adopted the seats.
        for _ in 0..=GRANT_SECONDS {
            assert_eq!(self.journal.await_more().await, run);
        }
        assert_eq!(self.kept().await, before);
        for (traffic, leader) in traffic {
            traffic.assert_went_to(&[&leader]).await;
        }
    }

    /// Asserts that a step-down moves the traffic to `web`, and the command to `worker`, each with a higher token.
    async fn assert_hands_over_to(&self, web: &str, worker: &str) {
        let w = self.w;
        let (leader, run) = (w.labelled_leader("web").await.unwrap(), self.journal.await_more().await);
        assert!(w.hand_over(&leader, web).await.token > leader.token);
        assert_eq!(w.end_reason("web", &leader).await, "SteppedDown");
        w.await_answer("mine", web).await;

        w.step_down("worker", run.token, None).await;
        assert_eq!(self.journal.await_run_after(run.token).await.pod, worker);
        assert_eq!(w.end_reason("worker", &run).await, "SteppedDown");
        w.await_field("leaderelections/worker", "/status/leader/pod", json!(worker)).await;
        w.await_field("leaderelections/worker", "/status/participants/1/id", json!(run.pod)).await;
        eventually("the old leader is at the back of the queue", async || {
            want!(w.queue("web").await.pop(), Some(leader.pod.clone()));
            Ok(())
        })
        .await;
    }

    /// Upgrades from the default values. Helm's error has the one extra command.
    async fn assert_survive_an_upgrade_to_three_servers(&self) {
        let upgrade = async {
            run_remedy(&try_manual(self.w, UPGRADE).await.unwrap_err()).await;
            follow_manual(self.w, UPGRADE).await
        };
        self.assert_undisturbed_by(NEW_IMAGE, upgrade).await;
        assert_eq!(self.w.bundled_servers().await.len(), 3);
        self.w.await_field("leaderelections/worker", "/status/claim/grant/private", json!(false)).await;
        self.assert_hands_over_to("web-2", "worker-1").await;
    }

    /// 0.2.0 renews a grant on three servers only while they answer, so the command may stop until they have started.
    async fn assert_survive_going_back_on_three_servers(&self) {
        let w = self.w;
        let (leader, traffic) = (w.labelled_leader("web").await.unwrap(), w.traffic("web-leader").await);
        assert!(std::fs::read_to_string("docs/upgrading.md").unwrap().contains(STOP_SERVERS));
        w.kubectl(&Vec::from_iter(STOP_SERVERS.split(' '))).await;
        follow_manual(w, BACK_ON_THREE_SERVERS).await;
        self.await_operator(OLD_IMAGE).await;
        assert_eq!(w.await_leader("web", &leader.pod).await, leader);
        traffic.assert_went_to(&[&leader.pod]).await;
        let next = if self.journal.await_more().await.pod == "worker-0" { "worker-1" } else { "worker-0" };
        self.assert_hands_over_to("web-0", next).await;
    }

    /// Applies today's manifests with no Helm. The old server goes on until the user runs the command from `doctor`.
    async fn assert_survive_applying(&self, apply: impl AsyncFn() -> Result<String, String>) {
        let refused = async {
            let error = apply().await.unwrap_err();
            assert!(error.contains("StatefulSet \"zoocrat-zookeeper\" is invalid"), "{error}");
            error
        };
        self.assert_undisturbed_by(NEW_IMAGE, refused).await;
        self.assert_hands_over_to("web-2", "worker-1").await;
        let finding = self.w.await_finding("web", "warning", "ZooKeeper is still one server", 0).await;
        let replace = async {
            run_remedy(&text(&finding["remedy"])).await;
            apply().await.unwrap()
        };
        self.assert_undisturbed_by(NEW_IMAGE, replace).await;
        self.assert_hands_over_to("web-0", "worker-0").await;
        assert!(!self.w.plugin(&["doctor", "web"]).await.1.contains("still one server"));
    }

    /// Upgrades with the manual's command, and then goes back with the manual's command.
    async fn assert_survive_an_upgrade_and_a_rollback(&self) {
        self.assert_undisturbed_by(NEW_IMAGE, follow_manual(self.w, UPGRADE)).await;
        self.assert_hands_over_to("web-2", "worker-1").await;
        self.assert_undisturbed_by(OLD_IMAGE, follow_manual(self.w, ROLLBACK)).await;
        self.assert_hands_over_to("web-0", "worker-0").await;
    }
}

/// Runs the Helm command on the upgrade page that has these words, for a chart in this folder and the test's namespace.
async fn try_manual(w: &World, part: &str) -> Result<String, String> {
    let manual = std::fs::read_to_string("docs/upgrading.md").unwrap();
    let line = manual.lines().find(|line| line.starts_with("helm ") && line.contains(part)).unwrap();
    let chart = format!("{}/charts/zoocrat", if part == BACK_ON_THREE_SERVERS { OLD } else { "." });
    let words = line.split_whitespace().skip(1).map(|word| if word.contains("oci://") { &chart } else { word });
    w.try_helm(&Vec::from_iter(words.chain(["--timeout=280s"]))).await
}

async fn follow_manual(w: &World, part: &str) -> String {
    try_manual(w, part).await.unwrap()
}

/// Leaves the cluster with no CRD, and with the old image on its nodes.
async fn prepare_cluster(w: &World) {
    w.remove_crd().await;
    run("lab", &["load-image", &format!("{OLD}/zoocrat")]).await;
}

async fn install_old_chart<'a>(w: &'a World, values: &[&str]) -> Elections<'a> {
    prepare_cluster(w).await;
    w.helm(&[&["install", "zoocrat", &format!("{OLD}/charts/zoocrat"), "--wait", "--timeout=4m"], values].concat())
        .await;
    Elections::start(w, &w.namespace).await
}

async fn assert_survives_beside_java(w: &World, values: &[&str]) {
    let mut elections = install_old_chart(w, &[&[PREFIX_BY_NAMESPACE], values].concat()).await;
    let [mut waiting, _observed] = elections.add_java(&w.advertised_servers().await).await;
    elections.assert_survive_an_upgrade_and_a_rollback().await;

    assert_eq!(waiting.events().await, [""; 0]);
    w.await_agreement(&mut waiting, &["web-0", "java", "web-1", "web-2"]).await;
    w.step_down("web", w.labelled_leader("web").await.unwrap().token, None).await;
    waiting.await_leading().await;
}

#[tokio::test]
async fn solo_an_upgrade_from_the_default_values_takes_one_more_command_and_disturbs_nothing() {
    solo_scenario("format-2-default", async |w| {
        install_old_chart(w, &[]).await.assert_survive_an_upgrade_to_three_servers().await;
    })
    .await;
}

#[tokio::test]
async fn slow_going_back_from_the_three_default_servers_costs_no_request() {
    solo_scenario("format-2-back", async |w| {
        let elections = install_old_chart(w, &[]).await;
        elections.assert_survive_an_upgrade_to_three_servers().await;
        elections.assert_survive_going_back_on_three_servers().await;
    })
    .await;
}

#[tokio::test]
async fn slow_three_private_servers_with_volumes_get_their_password_with_one_more_command() {
    solo_scenario("format-2-password", async |w| {
        let elections = install_old_chart(w, &[&w.three_servers_with_volumes().await]).await;
        elections.assert_survive_an_upgrade_to_three_servers().await;
    })
    .await;
}

#[tokio::test]
async fn slow_an_upgrade_and_a_rollback_on_one_bundled_server_disturb_nothing() {
    solo_scenario("format-2-one", async |w| {
        let elections = install_old_chart(w, &["--set=zookeeper.replicas=1"]).await;
        elections.assert_survive_an_upgrade_and_a_rollback().await;
    })
    .await;
}

#[tokio::test]
async fn slow_an_upgrade_with_helm_template_disturbs_nothing() {
    solo_scenario("format-2-template", async |w| {
        let apply = async |chart: &str| {
            w.try_kubectl(&["apply", "-f", "-"], &w.helm(&["template", "zoocrat", chart]).await).await
        };
        prepare_cluster(w).await;
        apply(&format!("{OLD}/charts/zoocrat")).await.unwrap();
        w.await_rollout("deployment/zoocrat").await;
        Elections::start(w, &w.namespace).await.assert_survive_applying(async || apply("charts/zoocrat").await).await;
    })
    .await;
}

#[tokio::test]
async fn slow_an_upgrade_and_a_rollback_on_an_outside_zookeeper_disturb_nothing() {
    solo_scenario("format-2-outside", async |w| {
        let connect = format!("--set=zookeeper.connectString={}", shared_zookeeper_for_pods());
        assert_survives_beside_java(w, &[&connect]).await;
    })
    .await;
}

#[tokio::test]
async fn slow_an_upgrade_and_a_rollback_on_three_bundled_servers_disturb_nothing() {
    solo_scenario("format-2-three", async |w| {
        let peers = "--set=zookeeper.networkPolicy.peers[0].podSelector.matchLabels.app=java";
        assert_survives_beside_java(w, &[&w.three_servers_with_volumes().await, peers]).await;
    })
    .await;
}

#[tokio::test]
async fn slow_an_upgrade_of_the_kustomize_base_disturbs_nothing() {
    solo_scenario("format-2-kustomize", async |w| {
        prepare_cluster(w).await;
        run("kubectl", &["apply", "-k", &format!("{OLD}/manifests/base")]).await;
        run("kubectl", &["-n", "zoocrat", "rollout", "status", "deployment/zoocrat"]).await;
        let elections = Elections::start(w, "zoocrat").await;
        elections
            .assert_survive_applying(async || try_run("kubectl", &["apply", "-k", "manifests/base"], "").await)
            .await;
        run("kubectl", &["delete", "-k", "manifests/base"]).await;
    })
    .await;
}

#[tokio::test]
async fn of_two_namespaces_that_share_a_path_by_accident_the_earlier_has_it_after_an_upgrade() {
    scenario("format-2-early", async |early| {
        early
            .beside("format-2-late", async |late| {
                let settings = json!({"ensembles": {"default": ensemble(json!({"namespace": null}))}});
                let (flags, spec) =
                    (["--watch-namespace", &late.namespace], json!({"path": format!("/{}", early.namespace)}));
                let program = format!("{OLD}/zoocrat");
                let mut old = early.place_operator(
                    settings.clone(),
                    &flags,
                    Placement { program: Some(&program), ..Placement::default() },
                );
                let first = early.elect(spec.clone(), 1).await;
                early.outlast(std::time::Duration::from_secs(1)).await;
                late.ready_pods(1).await;
                late.apply(&election("web", spec)).await;
                late.await_field("leaderelections/web", "/status/participantCount", json!(2)).await;
                early.step_down("web", first.token, None).await;
                let second = late.await_term_after("web", 0).await;

                let _new = early.spawn_operator(settings, &flags);
                old.end("TERM").await;
                early.await_term_after("web", second.token).await;
                assert_eq!(late.keys("web-0").await["role.zoocrat.io/web"], Value::Null);
                let past = late.past_term("web", &second).await;
                assert_eq!(past["detail"], format!("election {}/web has the path", early.namespace));
                late.await_problems("web", &["SharedPath"]).await;
                early.await_queue("web", &["web-0"]).await;
            })
            .await;
    })
    .await;
}
