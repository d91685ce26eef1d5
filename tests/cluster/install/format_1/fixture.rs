//! Puts the objects and the znodes in `tests/released/0.1.0` back into a cluster and a ZooKeeper server.

use std::collections::{BTreeMap, btree_map::Entry};

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};
use zookeeper_client::{Acls, Client, CreateMode};

use crate::support::{fixtures::pod, *};

/// What 0.1.0 stored, with the names and the UIDs of the restored objects in place of the captured ones.
pub struct Fixture {
    objects: Vec<Value>,
    znodes: Vec<Value>,
}

fn read(file: &str) -> Vec<Value> {
    serde_yaml::from_slice(&std::fs::read(format!("tests/released/0.1.0/{file}")).unwrap()).unwrap()
}

fn edit_strings(value: &mut Value, edit: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(fields) => {
            *fields = std::mem::take(fields).into_iter().map(|(key, value)| (edit(&key), value)).collect();
            fields.values_mut().for_each(|value| edit_strings(value, edit));
        }
        _ => {}
    }
}

/// The forms in which a UID is stored: as it is, and hashed into either half of the UUID in a seat's name.
fn stored_forms(uid: &str) -> [String; 3] {
    let hash = String::from_iter(Sha256::digest(uid)[..8].iter().map(|byte| format!("{byte:02x}")));
    let first_half = format!("{}-{}-{}", &hash[..8], &hash[8..12], &hash[12..]);
    [uid.to_owned(), first_half, format!("{}-{}", &hash[..4], &hash[4..])]
}

fn path_of(object: &Value) -> String {
    format!("{}s/{}", text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]))
}

impl Fixture {
    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.objects.iter().filter(|object| object["kind"] == kind).cloned().collect()
    }

    /// The names of the seats below `path`, in the order of the queue.
    pub fn seats(&self, path: &str) -> Vec<String> {
        let name = |znode: &Value| text(&znode["path"]).strip_prefix(&format!("{path}/")).map(str::to_owned);
        let mut names = Vec::from_iter(self.znodes.iter().filter_map(name));
        names.sort_by_key(|name| name[name.len() - 10..].to_owned());
        names
    }

    fn edit(&mut self, edit: impl Fn(&str) -> String) {
        self.objects.iter_mut().chain(&mut self.znodes).for_each(|value| edit_strings(value, &edit));
    }

    fn map_uid(&mut self, captured: &Value, restored: &Value) {
        let [old, new] = [captured, restored].map(|object| stored_forms(&text(&object["metadata"]["uid"])));
        for (old, new) in old.iter().zip(&new) {
            self.edit(|text| text.replace(old, new));
        }
    }

    /// Moves every time forward, so that the Lease's last renewal is now. Otherwise turns and intervals would be over.
    fn map_times(&mut self) {
        let captured: Timestamp = text(&self.all("Lease")[0]["spec"]["renewTime"]).parse().unwrap();
        let age = SignedDuration::from_secs(Timestamp::now().duration_since(captured).as_secs());
        self.edit(|text| match text.parse::<Timestamp>() {
            Ok(time) if text.contains('.') => format!("{:.6}", time + age),
            Ok(time) => (time + age).to_string(),
            Err(_) => text.to_owned(),
        });
    }

    /// Restores the pods with their keys, the elections with their status, the Services and the Lease.
    pub async fn restore_objects(w: &World) -> Self {
        let mut fixture = Self { objects: read("objects.yaml"), znodes: read("znodes.yaml") };
        let namespace = fixture.all("Namespace").remove(0);
        fixture.edit(|it| it.replace(&text(&namespace["metadata"]["name"]), &w.namespace));
        let restored = w.kubectl(&["get", "namespace", &w.namespace, "-o=json"]).await;
        fixture.map_uid(&namespace, &serde_json::from_str(&restored).unwrap());

        for captured in fixture.all("Pod") {
            let name = text(&captured["metadata"]["name"]);
            fixture.map_uid(&captured, &w.apply(&pod(&name, json!({}))).await);
            w.await_ready(&[name]).await;
        }
        fixture.map_times();
        // A Service names the UID of its election, so the elections are restored first.
        for kind in ["LeaderElection", "Service", "Lease"] {
            for captured in fixture.all(kind) {
                let metadata = json!({"uid": null, "resourceVersion": null, "managedFields": null});
                let addresses = json!({"clusterIP": null, "clusterIPs": null, "ipFamilies": null});
                let new = with(captured.clone(), json!({"metadata": metadata, "spec": addresses, "status": null}));
                fixture.map_uid(&captured, &w.apply(&new).await);
            }
        }
        for election in fixture.all("LeaderElection") {
            w.patch_status(&path_of(&election), election["status"].clone()).await;
            let restored = w.get(&path_of(&election)).await;
            for part in ["spec", "status"] {
                assert_eq!(restored[part], election[part], "today's schema has changed what was stored");
            }
        }
        for pod in fixture.all("Pod") {
            let keys = json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
            w.patch(&path_of(&pod), json!({"metadata": keys})).await;
        }
        // Each field gets its stored manager back. The operator reads there who has written a Service's selector.
        for object in ["Pod", "LeaderElection", "Service", "Lease"].into_iter().flat_map(|kind| fixture.all(kind)) {
            let owners = json!({"metadata": {"managedFields": object["metadata"]["managedFields"]}});
            w.patch(&path_of(&object), owners).await;
        }
        fixture
    }

    /// Restores the znodes on an empty server. Returns a session for each session that owned ephemeral znodes.
    ///
    /// Tokens are zxids, so filler writes bring the server to each znode's zxid before that znode is created.
    pub async fn restore_znodes(&self, server: &str) -> Sessions {
        let connect = async || Znodes::connect(server, String::new()).await.client;
        let (persistent, ephemeral) = (CreateMode::Persistent, CreateMode::Ephemeral);
        let number = |znode: &Value, field: &str| znode[field].as_i64().unwrap();
        let mut sessions = BTreeMap::new();
        for znode in &self.znodes {
            if let Entry::Vacant(session) = sessions.entry(number(znode, "ephemeralOwner")) {
                session.insert(connect().await);
            }
        }
        let filler = sessions[&0].clone();
        let advance_to = async |zxid: i64| while filler.set_data("/", &[], None).await.unwrap().mzxid < zxid {};

        let mut zxid = 0;
        for znode in &self.znodes {
            if zxid < number(znode, "czxid") - 1 {
                advance_to(number(znode, "czxid") - 1).await;
            }
            let owner = number(znode, "ephemeralOwner");
            let options = if owner == 0 { persistent } else { ephemeral }.with_acls(Acls::anyone_all());
            let (path, data) = (text(&znode["path"]), text(&znode["data"]));
            zxid = sessions[&owner].create(&path, data.as_bytes(), &options).await.unwrap().0.czxid;
        }
        // A new seat's number counts every child that its parent has had, so the deleted children are replayed.
        for znode in &self.znodes {
            let child = format!("{}/deleted", text(&znode["path"]));
            for _ in 0..(number(znode, "cversion") - number(znode, "numChildren")) / 2 {
                filler.create(&child, &[], &persistent.with_acls(Acls::anyone_all())).await.unwrap();
                filler.delete(&child, None).await.unwrap();
            }
        }
        advance_to(self.znodes.iter().map(|znode| number(znode, "pzxid")).max().unwrap()).await;

        let marker = self.znodes.iter().find(|znode| text(&znode["path"]).contains("/writer-")).unwrap();
        Sessions { operator: sessions.remove(&number(marker, "ephemeralOwner")).unwrap(), _contenders: sessions }
    }
}

/// The sessions that keep the restored ephemeral znodes alive.
pub struct Sessions {
    /// Stands for the session of the 0.1.0 operator.
    pub operator: Client,
    _contenders: BTreeMap<i64, Client>,
}
