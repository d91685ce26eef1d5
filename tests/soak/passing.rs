//! An election in turns that is created before each fault, and deleted during it. It judges the promise Removable.

use crate::support::{fixtures::*, *};

const NAME: &str = "passing";

pub async fn create(w: &World) {
    w.apply(&election(NAME, json!({"mode": "Selector", "turns": {"maxSeconds": 1, "autoRequeue": true}}))).await;
    eventually("a turn has ended", async || {
        want!(w.election(NAME).await["status"]["history"].is_array(), true);
        Ok(())
    })
    .await;
}

pub async fn delete(w: &World) {
    w.delete(&format!("leaderelections/{NAME}")).await;
    w.await_gone(&format!("leaderelections/{NAME}")).await;
}

pub async fn await_no_trace(w: &World, servers: &str) {
    w.await_gone(&format!("services/{NAME}-leader")).await;
    w.znodes_on(servers, &format!("/{NAME}")).await.await_ids(&[]).await;
    eventually("no pod has a key of the deleted election", async || {
        for pod in w.list("pods", "app=web").await {
            let keys = ["labels", "annotations"].map(|map| pod["metadata"][map].as_object());
            let mut keys = keys.into_iter().flatten().flat_map(|map| map.keys());
            want!(keys.find(|key| key.ends_with(&format!(".zoocrat.io/{NAME}"))), None::<&String>);
        }
        Ok(())
    })
    .await;
}
