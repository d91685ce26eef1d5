//! Today's operator takes over what release 0.1.0 stored, which is format 1. No program of that release runs here.

mod fixture;

use self::fixture::Fixture;
use super::format_2::kept_status;
use crate::support::*;

fn token(election: &Value) -> i64 {
    election["status"]["term"].as_i64().unwrap()
}

#[tokio::test]
async fn leaders_tokens_queues_and_histories_are_kept() {
    scenario("format-1", async |w| {
        let (zookeeper, fixture) = (w.zookeeper().await, Fixture::restore_objects(w).await);
        let (sessions, elections) = (fixture.restore_znodes(&zookeeper.address).await, fixture.all("LeaderElection"));
        let pod_keys = async || [w.keys("web-0").await, w.keys("web-1").await, w.keys("web-2").await];
        let stored_keys = pod_keys().await;
        w.await_answer("mine", "web-1").await;
        let traffic = w.traffic("mine").await;

        let _operator = w.operator_on(json!({"connectString": zookeeper.address})).await;
        for stored in &elections {
            let (name, path) = (text(&stored["metadata"]["name"]), text(&stored["status"]["path"]));
            let znodes = Znodes::connect(&zookeeper.address, path.clone()).await;
            let seats = eventually("no seat is left with the old operator's session", async || {
                let seats = znodes.seats().await;
                want!(seats.iter().filter(|seat| seat.session == sessions.operator.session_id().0).count(), 0);
                Ok(seats)
            })
            .await;
            assert_eq!(Vec::from_iter(seats.into_iter().map(|seat| seat.name)), fixture.seats(&path));

            // The changelog's step for these elections. The new generation shows that today's operator wrote the status.
            let election = format!("leaderelections/{name}");
            let patched = w.patch(&election, json!({"spec": {"whenDisconnected": null}})).await;
            assert_ne!(patched["metadata"]["generation"], stored["status"]["observedGeneration"]);
            w.await_field(&election, "/status/observedGeneration", patched["metadata"]["generation"].clone()).await;
            w.await_condition(&name, "Ready", "True", "Running").await;
            assert_eq!(kept_status(&w.election(&name).await), kept_status(stored));
        }
        drop(sessions.operator);
        for (today, stored) in pod_keys().await.into_iter().zip(stored_keys) {
            assert_eq!(with(today.clone(), stored), today, "a pod has lost a key, or has another value in it");
        }
        w.await_condition("resting", "LeaderElected", "False", "BetweenTurns").await;
        w.await_leader("observed", "web-2").await;
        traffic.assert_went_to(&["web-1"]).await;

        let highest = elections.iter().map(token).max().unwrap();
        for (name, queue) in [("web", &["web-2", "java", "web-0", "web-1"][..]), ("once", &["web-2"])] {
            let stored = elections.iter().find(|election| election["metadata"]["name"] == name).unwrap();
            let leader = w.await_leader(name, "web-1").await;
            assert_eq!(leader.token, token(stored));
            w.step_down(name, leader.token, None).await;
            assert!(w.await_leader(name, "web-2").await.token > highest);
            w.await_queue(name, queue).await;
            assert_eq!(w.end_reason(name, &leader).await, "SteppedDown");
            let history = |election: &Value| kept_status(election)["history"].as_array().unwrap().clone();
            assert_eq!(history(&w.election(name).await)[1..], history(stored));
        }
        w.await_answer("mine", "web-2").await;
    })
    .await;
}

#[tokio::test]
async fn tokens_rise_on_an_empty_zookeeper_though_the_lease_has_no_high_water_mark() {
    scenario("format-1-empty", async |w| {
        let (zookeeper, fixture) = (w.zookeeper().await, Fixture::restore_objects(w).await);
        let highest = fixture.all("LeaderElection").iter().map(token).max().unwrap();
        let _operator = w.operator_on(json!({"connectString": zookeeper.address})).await;
        w.await_term_after("web", highest).await;
        assert_eq!(w.election("web").await["status"]["path"], format!("/{}/{{namespace}}/web", w.namespace));
    })
    .await;
}
