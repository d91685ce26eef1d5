//! The baseline Floor: the operator's writes, sent back to back by a client that watches, reads and decides nothing.

use std::collections::VecDeque;

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use zookeeper_client::{Acls, Client, CreateMode, MultiWriteResult, MultiWriter};

use crate::{
    phantoms::{Member, WIDTH, create},
    support::*,
};

pub struct Floor<'a> {
    w: &'a World,
    zookeeper: Client,
    marker: String,
}

/// One election, as the writes so far have left it.
pub struct Queue {
    pub name: String,
    /// The members, with the paths of their seats. The first member leads.
    pub seats: VecDeque<(Member, String)>,
    token: i64,
    history: Vec<Value>,
}

fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

impl<'a> Floor<'a> {
    /// No operator may watch the namespace.
    pub async fn new(w: &'a World) -> Self {
        let Znodes { client, path: marker } = w.znodes("/marker").await;
        client.mkdir(&marker, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.unwrap();
        Self { w, zookeeper: client, marker }
    }

    /// Makes all the writes that a new election needs, up to its status.
    pub async fn open(&self, election: &Value, members: &[Member]) -> Queue {
        let name = text(&election["metadata"]["name"]);
        let owner = json!({
            "apiVersion": election["apiVersion"], "kind": election["kind"],
            "name": name, "uid": election["metadata"]["uid"], "controller": true,
        });
        let labels = json!({"zoocrat.io/election": name, "app.kubernetes.io/managed-by": "zoocrat"});
        let service = with(
            fixtures::service(&format!("{name}-leader"), json!({"selector": {key("member", &name): "none"}})),
            json!({"metadata": {"labels": labels, "ownerReferences": [owner]}}),
        );
        create(self.w, &service).await;

        let mut queue = Queue { name, seats: VecDeque::new(), token: 0, history: Vec::new() };
        let persistent = CreateMode::Persistent.with_acls(Acls::anyone_all());
        let mut multi = self.guarded();
        multi.add_create(&self.path(&queue), &[], &persistent).unwrap();
        self.commit(&mut queue, multi, members, false).await;
        let label = async |member: &Member| {
            let labels = json!({key("role", &queue.name): "follower", key("member", &queue.name): member.uid});
            self.w.label(&format!("pods/{}", member.name), labels).await;
        };
        stream::iter(members).for_each_concurrent(WIDTH, label).await;
        self.commit(&mut queue, self.guarded(), &[], true).await;
        self.elect(&queue).await;
        self.report(&queue).await;
        queue
    }

    /// Makes the writes of a handover, from the demotion to the Service's selector. The old leader takes a new seat if
    /// it `rejoins`.
    pub async fn hand_over(&self, queue: &mut Queue, rejoins: bool) {
        let (name, (old, seat)) = (&queue.name, queue.seats.pop_front().unwrap());
        let marks = json!({
            "labels": {key("role", name): rejoins.then_some("follower")},
            "annotations": {key("term", name): null, key("ended", name): queue.token.to_string()},
        });
        self.w.patch(&format!("pods/{}", old.name), json!({"metadata": marks})).await;
        let reason = if rejoins { "SteppedDown" } else { "PodNotReady" };
        queue
            .history
            .insert(0, json!({"term": queue.token, "pod": old.name, "from": now(), "to": now(), "reason": reason}));
        queue.history.truncate(10);

        let mut multi = self.guarded();
        multi.add_delete(&seat, None).unwrap();
        self.commit(queue, multi, rejoins.then_some(old).as_slice(), true).await;
        self.elect(queue).await;
    }

    pub async fn report(&self, queue: &Queue) {
        let leader = &queue.seats[0].0.name;
        self.write_status(queue, json!({"id": leader, "pod": leader, "since": now()}), "PodLeads").await;
    }

    async fn commit(&self, queue: &mut Queue, mut multi: MultiWriter<'_>, joining: &[Member], takes_token: bool) {
        let options = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());
        for member in joining {
            let prefix = format!("{}/_c_{}-latch-", self.path(queue), member.uid);
            multi.add_create(&prefix, member.name.as_bytes(), &options).unwrap();
        }
        if takes_token {
            multi.add_check_version(&queue.seats[0].1, -1).unwrap();
            multi.add_set_data(&self.marker, &[], None).unwrap();
        }
        let mut joining = joining.iter().cloned();
        for result in multi.commit().await.unwrap() {
            match result {
                MultiWriteResult::Create { path, .. } if path.contains("-latch-") => {
                    queue.seats.push_back((joining.next().unwrap(), path))
                }
                MultiWriteResult::SetData { stat } => queue.token = stat.mzxid,
                _ => {}
            }
        }
    }

    async fn elect(&self, queue: &Queue) {
        self.write_status(queue, Value::Null, "HandingOver").await;

        let (name, leader, token) = (&queue.name, &queue.seats[0].0, queue.token.to_string());
        let marks = json!({"labels": {key("role", name): "leader"}, "annotations": {key("term", name): token}});
        self.w.patch(&format!("pods/{}", leader.name), json!({"metadata": marks})).await;
        let steer = json!({
            "metadata": {"annotations": {"zoocrat.io/term": token}},
            "spec": {"selector": {key("member", name): leader.uid}},
        });
        self.w.patch(&format!("services/{name}-leader"), steer).await;
    }

    async fn write_status(&self, queue: &Queue, leader: Value, reason: &str) {
        let (head, seat) = &queue.seats[0];
        let participants = queue.seats.iter().take(100).map(
            |(member, _)| json!({"id": member.name, "pod": member.name, "isLeader": leader["pod"] == member.name}),
        );
        let conditions = [
            ("Ready", true, "Running", "the election has no problem".to_owned()),
            ("LeaderElected", !leader.is_null(), reason, format!("pod {} leads", head.name)),
            ("Connected", true, "Connected", "the session is alive".to_owned()),
            ("Stalled", false, "NotStalled", String::new()),
            ("Degraded", false, "NoProblems", String::new()),
        ];
        // The first claim comes before any report.
        let first = leader.is_null() && queue.history.is_empty();
        let conditions = conditions.iter().filter(|(kind, ..)| !first || *kind == "LeaderElected");
        let conditions = conditions.map(|(kind, holds, reason, message)| {
            json!({
                "type": kind, "status": if *holds { "True" } else { "False" }, "reason": reason, "message": message,
                "lastTransitionTime": format!("{:.0}", Timestamp::now()), "observedGeneration": 1,
            })
        });
        let status = json!({
            "observedGeneration": 1,
            "path": self.path(queue),
            "leader": leader,
            "term": queue.token,
            "claim": {"pod": head.name, "podUID": head.uid, "seat": seat.rsplit('/').next(), "restarts": 0, "since": now()},
            "participants": participants.collect::<Vec<_>>(),
            "participantCount": queue.seats.len(),
            "history": queue.history,
            "conditions": conditions.collect::<Vec<_>>(),
        });
        self.w.patch_status(&format!("leaderelections/{}", queue.name), status).await;
    }

    fn guarded(&self) -> MultiWriter<'_> {
        let mut multi = self.zookeeper.new_multi_writer();
        multi.add_check_version(&self.marker, -1).unwrap();
        multi
    }

    fn path(&self, queue: &Queue) -> String {
        format!("/{}/{}", self.w.namespace, queue.name)
    }
}

fn key(kind: &str, election: &str) -> String {
    format!("{kind}.zoocrat.io/{election}")
}
