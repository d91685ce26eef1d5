//! Publishes announcements as Kubernetes Events, and logs each warning and each change of leader.

use std::time::Duration;

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{Api, Client, Resource, api::PostParams};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use tracing::{debug, info, warn};

use crate::{
    api::{LeaderElection, Status, Uid},
    apiserver::{
        Key,
        request::{TIMEOUT, within},
    },
    election::{Announcement, Election, announcements, succession},
    kubernetes::request::MANAGER,
};

/// How many Events may wait. Events are sent one at a time and never delay an election, so further Events are dropped.
const BACKLOG: usize = 4096;
/// How long an Event is held back. Sent at once, it would compete for the API server with the rest of the handover that
/// it tells of.
const DELAY: Duration = Duration::from_millis(200);
const MAX_NOTE_BYTES: usize = 1024;
const MAX_INSTANCE_BYTES: usize = 128;

pub struct Events {
    queue: mpsc::Sender<PendingEvent>,
}

/// An Event that waits to be sent. Thousands may wait, and this form takes a quarter of the memory of an `Event`.
struct PendingEvent {
    due: Instant,
    at: Timestamp,
    key: Key,
    uid: Uid,
    announcement: Announcement,
}

impl Events {
    /// Starts the task that sends Events. The `kube` crate's recorder is not used: it merges repeats and keeps the
    /// first note, which names the wrong term.
    pub fn start(client: Client, identity: &str) -> Self {
        let ((queue, mut backlog), instance) =
            (mpsc::channel::<PendingEvent>(BACKLOG), cut(identity, MAX_INSTANCE_BYTES));
        tokio::spawn(async move {
            while let Some(waiting) = backlog.recv().await {
                sleep_until(waiting.due).await;
                let api = Api::<Event>::namespaced(client.clone(), &waiting.key.namespace);
                let event = waiting.into_event(&instance);
                if let Err(error) = within(TIMEOUT, api.create(&PostParams::default(), &event)).await {
                    debug!("cannot create an Event: {error}");
                }
            }
        });
        Self { queue }
    }

    /// Announces what has changed. Call this method when `status` has just replaced `election.status`.
    pub fn publish(&self, election: &Election, status: &Status) {
        if let Some(change) = succession(&election.status, status) {
            let term = change.term.map(|term| term.0);
            info!(
                leader = change.leader,
                term,
                previous = change.previous,
                reason = change.reason,
                detail = change.detail,
                "the leader has changed"
            );
        }
        for announcement in announcements(&election.status, status) {
            if announcement.warning {
                warn!(reason = announcement.reason, "{}", announcement.note);
            }
            let (key, uid) = (Key::new(&election.namespace, &election.name), election.uid.clone());
            let waiting = PendingEvent { due: Instant::now() + DELAY, at: Timestamp::now(), key, uid, announcement };
            if self.queue.try_send(waiting).is_err() {
                debug!("too many Events are waiting; dropped one");
            }
        }
    }
}

impl PendingEvent {
    fn into_event(self, instance: &str) -> Event {
        let Self { at, key: Key { namespace, name }, uid, announcement, .. } = self;
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{name}-")),
                namespace: Some(namespace.clone()),
                ..ObjectMeta::default()
            },
            regarding: Some(ObjectReference {
                api_version: Some(LeaderElection::api_version(&()).into()),
                kind: Some(LeaderElection::kind(&()).into()),
                namespace: Some(namespace),
                name: Some(name),
                uid: Some(uid.to_string()),
                ..ObjectReference::default()
            }),
            event_time: Some(MicroTime(at)),
            type_: Some(if announcement.warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Elect".to_owned()),
            reason: Some(announcement.reason),
            note: Some(cut(&announcement.note, MAX_NOTE_BYTES)),
            reporting_controller: Some(MANAGER.to_owned()),
            reporting_instance: Some(instance.to_owned()),
            ..Event::default()
        }
    }
}

fn cut(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}
