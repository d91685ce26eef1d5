//! Questions and requests about elections.

use super::{OperatorProcess, Traffic, Value, World, eventually, fixtures, http_get, json, socket_address, text, want};

#[derive(Clone, Debug, PartialEq)]
pub struct Leader {
    pub pod: String,
    pub token: i64,
}

/// The follower in an election of the two pods web-0 and web-1.
pub fn other_than(leader: &Leader) -> &'static str {
    if leader.pod == "web-0" { "web-1" } else { "web-0" }
}

impl World {
    /// Starts an operator, the election `web`, and the pods web-0, web-1 and so on, queued in that order.
    pub async fn standard(&self, pods: usize) -> (OperatorProcess, Leader) {
        let operator = self.operator().await;
        (operator, self.elect(json!({}), pods).await)
    }

    /// Creates the pods and the election `web` for an operator that already runs. Returns once web-0 answers through
    /// the Service.
    pub async fn elect(&self, spec: Value, pods: usize) -> Leader {
        let names = self.ready_pods(pods).await;
        self.apply(&fixtures::election("web", spec)).await;
        self.await_queue("web", &names).await;
        self.await_leader("web", "web-0").await
    }

    /// Creates ready pods named web-0, web-1 and so on. Pods that are ready before an election exists join it by age
    /// and name.
    pub async fn ready_pods(&self, count: usize) -> Vec<String> {
        let names: Vec<String> = (0..count).map(|index| format!("web-{index}")).collect();
        for name in &names {
            self.apply(&fixtures::pod(name, json!({}))).await;
        }
        self.await_ready(&names).await;
        names
    }

    pub async fn await_ready(&self, pods: &[impl AsRef<str>]) {
        for pod in pods {
            eventually("the pod is ready", async || {
                let pod = self.try_get(&format!("pods/{}", pod.as_ref())).await?;
                want!(condition(&pod, "Ready")["status"], "True");
                Ok(())
            })
            .await;
        }
    }

    pub async fn election(&self, name: &str) -> Value {
        self.get(&format!("leaderelections/{name}")).await
    }

    /// The participants' ids.
    pub async fn queue(&self, election: &str) -> Vec<String> {
        self.election(election).await["status"]["participants"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| text(&it["id"]))
            .collect()
    }

    pub async fn await_queue(&self, election: &str, ids: &[impl AsRef<str>]) {
        eventually("the queue is as expected", async || {
            want!(self.queue(election).await, ids.iter().map(AsRef::as_ref).collect::<Vec<_>>());
            Ok(())
        })
        .await;
    }

    /// Waits until the election has this condition, and returns the condition's message.
    pub async fn await_condition(&self, election: &str, kind: &str, status: &str, reason: &str) -> String {
        eventually(&format!("{kind} is {status} with reason {reason}"), async || {
            let election = self.try_get(&format!("leaderelections/{election}")).await?;
            let condition = condition(&election, kind);
            want!((text(&condition["status"]), text(&condition["reason"])), (status.to_owned(), reason.to_owned()));
            Ok(text(&condition["message"]))
        })
        .await
    }

    /// Waits until the election lists exactly these problems, and returns the entries.
    pub async fn await_problems(&self, election: &str, reasons: &[&str]) -> Vec<Value> {
        eventually(&format!("{election} has the problems {reasons:?}"), async || {
            let election = self.try_get(&format!("leaderelections/{election}")).await?;
            let problems = election["status"]["problems"].as_array().cloned().unwrap_or_default();
            want!(Vec::from_iter(problems.iter().map(|problem| text(&problem["reason"]))), reasons);
            Ok(problems)
        })
        .await
    }

    /// The leader, if status, labels, the election's own Service and a request through its ClusterIP all agree.
    pub async fn agreed_leader(&self, name: &str) -> Result<Leader, String> {
        let leader = self.labelled_leader(name).await?;
        want!(http_get(&self.address(&format!("{name}-leader")).await?, "/").await, Ok(leader.pod.clone()));
        Ok(leader)
    }

    /// The leader, if status and labels agree.
    pub async fn labelled_leader(&self, name: &str) -> Result<Leader, String> {
        let election = self.try_get(&format!("leaderelections/{name}")).await?;
        want!(condition(&election, "Ready")["status"], "True");
        want!(condition(&election, "LeaderElected")["reason"], "PodLeads");
        let leader = Leader {
            pod: text(&election["status"]["leader"]["pod"]),
            token: election["status"]["term"].as_i64().unwrap(),
        };
        let labelled = self.list("pods", &format!("role.zoocrat.io/{name}=leader")).await;
        let token_of = |pod: &Value| text(&pod["metadata"]["annotations"][format!("term.zoocrat.io/{name}")]);
        let labelled: Vec<_> = labelled.iter().map(|pod| (text(&pod["metadata"]["name"]), token_of(pod))).collect();
        want!(labelled, [(leader.pod.clone(), leader.token.to_string())]);
        Ok(leader)
    }

    pub async fn await_leader(&self, election: &str, pod: &str) -> Leader {
        eventually(&format!("{pod} leads {election}"), async || {
            let leader = self.agreed_leader(election).await?;
            want!(leader.pod, pod);
            Ok(leader)
        })
        .await
    }

    /// Waits for a term with a token above `token`.
    pub async fn await_term_after(&self, election: &str, token: i64) -> Leader {
        eventually(&format!("{election} has a term after {token}"), async || {
            let leader = self.agreed_leader(election).await?;
            if leader.token > token { Ok(leader) } else { Err(format!("{leader:?} leads")) }
        })
        .await
    }

    /// Waits until the history says why this term ended.
    pub async fn end_reason(&self, election: &str, term: &Leader) -> String {
        text(&self.past_term(election, term).await["reason"])
    }

    pub async fn past_term(&self, election: &str, term: &Leader) -> Value {
        eventually("the term is in the history", async || {
            let history = self.election(election).await["status"]["history"].clone();
            let past = history
                .as_array()
                .into_iter()
                .flatten()
                .find(|past| past["term"] == term.token && past["pod"] == term.pod);
            past.cloned().ok_or(history.to_string())
        })
        .await
    }

    /// Waits until no pod has the leader role and the election's own Service refuses connections.
    pub async fn await_no_leader(&self, election: &str) {
        eventually("nobody leads", async || {
            want!(self.list("pods", &format!("role.zoocrat.io/{election}=leader")).await.len(), 0);
            self.is_closed(&format!("{election}-leader"), election).await
        })
        .await;
    }

    pub async fn is_closed(&self, service: &str, election: &str) -> Result<(), String> {
        let selector = self.try_get(&format!("services/{service}")).await?["spec"]["selector"].clone();
        want!(selector, json!({format!("member.zoocrat.io/{election}"): "none"}));
        want!(http_get(&self.address(service).await?, "/").await.is_err(), true);
        Ok(())
    }

    pub async fn address(&self, service: &str) -> Result<String, String> {
        Ok(socket_address(&text(&self.try_get(&format!("services/{service}")).await?["spec"]["clusterIP"]), 80))
    }

    pub async fn await_answer(&self, service: &str, pod: &str) {
        eventually(&format!("{pod} answers at {service}"), async || {
            want!(http_get(&self.address(service).await?, "/").await, Ok(pod.to_owned()));
            Ok(())
        })
        .await;
    }

    /// Waits until so many requests in a row reach the pod that the Service can have no other endpoint.
    pub async fn await_only(&self, service: &str, pod: &str) {
        eventually(&format!("only {pod} answers at {service}"), async || {
            let address = self.address(service).await?;
            for _ in 0..30 {
                want!(http_get(&address, "/").await, Ok(pod.to_owned()));
            }
            Ok(())
        })
        .await;
    }

    pub async fn await_followers(&self, pods: &[&str]) {
        eventually(&format!("just {pods:?} answer as followers"), async || {
            let (address, mut seen) = (self.address("web-followers").await?, std::collections::BTreeSet::new());
            for _ in 0..30 {
                seen.insert(http_get(&address, "/").await?);
            }
            want!(Vec::from_iter(seen), pods);
            Ok(())
        })
        .await;
    }

    pub async fn step_down(&self, election: &str, token: impl ToString, successor: Option<&str>) {
        let request = json!({"zoocrat.io/step-down": token.to_string(), "zoocrat.io/successor": successor});
        self.annotate(&format!("leaderelections/{election}"), request).await;
    }

    /// Asks the leader of `web` to step down, and waits until this pod leads.
    pub async fn hand_over(&self, from: &Leader, to: &str) -> Leader {
        self.step_down("web", from.token, None).await;
        self.await_leader("web", to).await
    }

    /// Waits until the status of `web` gives this id as next, and lists `others` in `notNext`, each as `pod reason`.
    pub async fn await_next(&self, next: Option<&str>, others: &[&str]) {
        eventually("the status says who is next", async || {
            let status = self.election("web").await["status"].clone();
            let not_next = status["notNext"].as_array().into_iter().flatten();
            let reasons = Vec::from_iter(not_next.map(|it| format!("{} {}", text(&it["pod"]), text(&it["reason"]))));
            want!((status["next"]["id"].as_str(), json!(reasons)), (next, json!(others)));
            Ok(())
        })
        .await;
    }

    /// Changes the spec of `web`, and waits until the operator has seen the change.
    pub async fn edit_spec(&self, spec: Value) {
        let generation =
            self.patch("leaderelections/web", json!({"spec": spec})).await["metadata"]["generation"].clone();
        self.await_field("leaderelections/web", "/status/observedGeneration", generation).await;
    }

    /// Waits until the operator has acted on all earlier changes to the election, so that a test can assert what the
    /// operator has left alone.
    ///
    /// It sets `sharedPath` and unsets it, and waits for the status each time. The operator starts its other steps
    /// before it writes the status, and the steps that wait for a status before it writes the next one. The field has
    /// no effect while the ensemble is not private and no other election is on the path.
    pub async fn await_decisions(&self) {
        for value in [json!(true), Value::Null] {
            self.edit_spec(json!({"sharedPath": value})).await;
        }
    }

    /// Starts requests to the Service's ClusterIP.
    pub async fn traffic(&self, service: &str) -> Traffic {
        Traffic::start(self.address(service).await.unwrap()).await
    }

    /// Uses up kube-proxy's one batch a second, as a busy cluster does.
    pub async fn keep_changing_a_service(&self) {
        self.apply(&fixtures::unmarked_service("other", json!({"selector": {"app": "web"}}))).await;
        for port in 1000..10_000 {
            self.patch("services/other", json!({"spec": {"ports": [{"port": port, "targetPort": 8080}]}})).await;
            tokio::time::sleep(std::time::Duration::from_millis(250)).await;
        }
    }

    pub async fn pod_ip(&self, pod: &str) -> String {
        text(&self.get(&format!("pods/{pod}")).await["status"]["podIP"])
    }

    /// Waits until a rollout is complete. `workload` is a kind and a name, as in `deployment/web`.
    pub async fn await_rollout(&self, workload: &str) {
        self.kubectl(&["rollout", "status", workload]).await;
    }

    /// Every label and annotation of zoocrat's on the pod.
    pub async fn keys(&self, pod: &str) -> Value {
        let metadata = self.get(&format!("pods/{pod}")).await["metadata"].clone();
        let entries = ["labels", "annotations"]
            .into_iter()
            .flat_map(|map| metadata[map].as_object().cloned().unwrap_or_default());
        Value::Object(entries.filter(|(key, _)| key.contains(".zoocrat.io/") && key != super::FORGED).collect())
    }

    pub async fn await_role(&self, pod: &str, role: Option<&str>) {
        self.await_field(&format!("pods/{pod}"), "/metadata/labels/role.zoocrat.io~1web", json!(role)).await;
    }

    /// Waits until this pod can take over. A pod that mounts the operator's key gets its role only after it has accepted
    /// an event, but the status can name it as next before that.
    pub async fn await_follower(&self, pod: &str) {
        self.await_role(pod, Some("follower")).await;
        self.await_next(Some(pod), &[]).await;
    }

    /// Waits for an Event about an election with this type, reason and text, and returns how many there are.
    pub async fn await_event(&self, kind: &str, reason: &str, note: &str) -> usize {
        eventually(&format!("there is a {kind} Event {reason}: {note}"), async || {
            let mut events = self.list("events", "").await;
            events.retain(|event| event["involvedObject"]["kind"] == "LeaderElection");
            let count = events
                .iter()
                .filter(|it| it["type"] == kind && it["reason"] == reason && it["message"] == note)
                .count();
            if count > 0 {
                Ok(count)
            } else {
                Err(format!("{:?}", events.iter().map(|it| text(&it["message"])).collect::<Vec<_>>()))
            }
        })
        .await
    }

    /// The version of every pod, Service and election. Any write to one of them changes the result.
    pub async fn versions(&self) -> Vec<(String, String)> {
        let mut objects = Vec::new();
        for plural in ["pods", "services", "leaderelections"] {
            objects.extend(self.list(plural, "").await);
        }
        objects.iter().map(|it| (text(&it["metadata"]["name"]), text(&it["metadata"]["resourceVersion"]))).collect()
    }
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}
