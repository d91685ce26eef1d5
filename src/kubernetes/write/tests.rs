//! Sends every kind of step through the real writer, and looks at the requests that reach a server on loopback.
//!
//! The simulator applies preconditions itself, so only this test shows that the real requests carry them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http_body_util::BodyExt;
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::Writer;
use crate::{
    api::{
        Uid, Version,
        keys::{LEADER, OwnService, PodKey},
    },
    apiserver::Key,
    election::{ApiStep, Election, Pod, PodKeys, Promote, Service},
    fencing::authority::{HeldLease, Renewal},
    http::server::{self, ServerRequest, ServerResponse},
};

const POD_VERSION: u128 = 11;
const ELECTION_VERSION: u128 = 22;
const SERVICE_VERSION: u128 = 33;

/// A write as the server received it. The preconditions are taken from where the API server looks for them.
#[derive(Clone, Debug, PartialEq)]
struct SentWrite {
    /// The method, and the path within the namespace.
    line: String,
    version: Value,
    uid: Value,
}

fn write(line: &str, version: Option<u128>, uid: Option<&str>) -> SentWrite {
    SentWrite { line: line.to_owned(), version: json!(version.map(|it| it.to_string())), uid: json!(uid) }
}

/// Answers each read with the Service. Records each write, and refuses it in the words that make `Steer` try again.
async fn respond(request: ServerRequest, writes: &Mutex<Vec<SentWrite>>) -> ServerResponse {
    let (head, body) = request.into_parts();
    if head.method == Method::GET {
        let service = json!({"metadata": {"name": "web-leader", "resourceVersion": SERVICE_VERSION.to_string()}});
        return ServerResponse::new(service.to_string().into());
    }
    let body: Value = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap();
    let path = head.uri.path().split_once("/namespaces/shop/").unwrap().1;
    let preconditions = match head.method {
        Method::DELETE => &body["preconditions"],
        _ if path.ends_with("/eviction") => &body["deleteOptions"]["preconditions"],
        _ => &body["metadata"],
    };
    let (version, uid) = (preconditions["resourceVersion"].clone(), preconditions["uid"].clone());
    writes.lock().push(SentWrite { line: format!("{} {path}", head.method), version, uid });

    let status = json!({"status": "Failure", "code": 422, "message": "spec.ipFamilyPolicy is invalid"});
    let mut response = ServerResponse::new(status.to_string().into());
    *response.status_mut() = StatusCode::UNPROCESSABLE_ENTITY;
    response
}

async fn writes_of(step: &ApiStep) -> Vec<SentWrite> {
    let (listener, writes) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<_>>::default());
    let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    let lease = HeldLease::new(Renewal { sent: Instant::now(), valid_until: in_an_hour() });
    let writer = Writer::new(config.try_into().unwrap(), Arc::default(), lease.authority(), "test");
    let recorded = writes.clone();
    let serve = server::serve(listener, Default::default(), move |request, _| {
        let writes = recorded.clone();
        async move { respond(request, &writes).await }
    });
    let election = Key::new("shop", "web");
    tokio::select! {
        _ = writer.run(&election, step, false) => {}
        () = serve => {}
    }
    writes.lock().clone()
}

fn in_an_hour() -> Instant {
    Instant::now() + Duration::from_secs(3600)
}

/// Each row is both a case and an arm of a `match`. So a new kind of step does not compile until it has a case.
macro_rules! every_step {
    ($($kind:ident $fields:tt => $writes:expr,)*) => {{
        let kind = |step: &ApiStep| match step { $(ApiStep::$kind { .. } => stringify!($kind),)* };
        [$((ApiStep::$kind $fields, $writes.to_vec()),)*].map(|(step, writes)| (kind(&step), step, writes))
    }};
}

#[tokio::test]
async fn every_write_to_an_existing_object_names_the_version_that_it_was_decided_on() {
    let pod = || {
        let (uid, version) = (Uid("pod-uid".into()), Version(POD_VERSION));
        Arc::new(Pod { name: "web-0".into(), uid, version, ..Pod::default() })
    };
    let election = || {
        let (namespace, name) = ("shop".into(), "web".into());
        Arc::new(Election { namespace, name, version: Version(ELECTION_VERSION), ..Election::default() })
    };
    let service = || {
        let (name, uid, version) = ("web-leader".into(), Uid("service-uid".into()), Version(SERVICE_VERSION));
        Arc::new(Service { name, uid, version, dual_stack_by_default: true, ..Service::default() })
    };
    let (keys, status, kind) = (PodKeys::default, Box::default, OwnService::Leader);
    let patch_pod = || write("PATCH pods/web-0", Some(POD_VERSION), None);
    let patch_status = || write("PATCH leaderelections/web/status", Some(ELECTION_VERSION), None);
    let patch_service = || write("PATCH services/web-leader", Some(SERVICE_VERSION), None);

    let cases = every_step! {
        FindPod { name: pod().name.clone(), uid: pod().uid.clone() } => [],
        Demote { pod: pod(), keys: keys() } => [patch_pod()],
        Promote(Promote::for_test(pod(), keys(), in_an_hour())) => [patch_pod()],
        Label { pod: pod(), keys: keys() } => [patch_pod()],
        Adjust { pod: pod(), keys: keys() } => [patch_pod()],
        SetReadinessGate { pod: pod(), gate: Default::default() } =>
            [write("PATCH pods/web-0/status", Some(POD_VERSION), None)],
        GiveKey { pod: pod(), key: "key".into() } => [patch_pod()],
        Evict { pod: pod() } => [write("POST pods/web-0/eviction", Some(POD_VERSION), Some("pod-uid"))],
        Claim { election: election(), status: status(), pod: pod() } => [patch_status()],
        GiveUp { election: election(), status: status() } => [patch_status()],
        Report { election: election(), status: status() } => [patch_status()],
        // A create has no version to name.
        CreateService { election: election(), kind, resets: None } => [write("POST services", None, None)],
        ReshapeService { election: election(), kind, service: service() } => [patch_service()],
        DeleteService { service: service() } =>
            [write("DELETE services/web-leader", Some(SERVICE_VERSION), Some("service-uid"))],
        // The second patch is the retry for a cluster with one IP family.
        Steer { service: service(), member: None, term: None } => [patch_service(), patch_service()],
        Unsteer { service: service() } => [patch_service()],
        AskForResets { service: service(), resets: Some(crate::api::Resets::AtOnce) } => [patch_service()],
        Disown { service: service() } => [patch_service()],
    };
    for (kind, step, expected) in cases {
        assert_eq!(writes_of(&step).await, expected, "{kind}");
    }
}

#[tokio::test]
async fn no_write_but_a_promotion_gives_the_leader_role() {
    let (pod, mut keys) = (Arc::new(Pod { name: "web-0".into(), ..Pod::default() }), PodKeys::default());
    keys.set(PodKey::Role, Some(LEADER));
    let steps = [
        ApiStep::Promote(Promote::for_test(pod.clone(), keys.clone(), in_an_hour())),
        ApiStep::Demote { pod: pod.clone(), keys: keys.clone() },
        ApiStep::Label { pod: pod.clone(), keys: keys.clone() },
        ApiStep::Adjust { pod, keys },
    ];
    for (step, writes) in steps.iter().zip([1, 0, 0, 0]) {
        assert_eq!(writes_of(step).await.len(), writes, "{step:?}");
    }
}
