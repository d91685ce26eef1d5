//! An election in mode Observe, over Curator latches that stand for two of the pods.

use crate::support::{fixtures::*, *};

const NAME: &str = "observed";
const PODS: [&str; 2] = ["web-0", "web-1"];

pub struct Observed<'a> {
    world: &'a World,
    latches: Vec<Java>,
    /// The index of the latch that led at the last look.
    winner: usize,
}

impl<'a> Observed<'a> {
    pub async fn start(world: &'a World, servers: &str) -> Self {
        let mut latches = Vec::new();
        for pod in PODS {
            let mut latch = world.java_on(servers, "latch", &format!("/{NAME}"), pod).await;
            latch.send("join").await;
            latches.push(latch);
        }
        let probe = json!({"httpGet": {"port": 8080}, "timeoutMilliseconds": 1000});
        world.apply(&election(NAME, json!({"mode": "Observe", "probe": probe}))).await;
        Self { world, latches, winner: 0 }
    }

    /// The winner goes to the back of the queue.
    pub async fn switch_over(&mut self) {
        self.rejoin(PODS[self.winner]).await;
    }

    /// Gives the pod's latch a new seat. A new pod of this name needs that too: a seat that is older than a pod is not
    /// that pod's.
    pub async fn rejoin(&mut self, pod: &str) {
        let Some((_, latch)) = PODS.iter().zip(&mut self.latches).find(|(name, _)| **name == pod) else { return };
        latch.send("leave").await;
        latch.await_following().await;
        latch.send("join").await;
    }

    pub async fn await_agreement(&mut self) {
        self.winner = eventually("the Service reaches the pod whose latch leads", async || {
            let (leader, listing) = (self.world.agreed_leader(NAME).await?, self.latches[0].list().await);
            want!(listing.split(' ').next(), Some(leader.pod.as_str()));
            want!(self.world.queue(NAME).await.len(), PODS.len());
            Ok(PODS.iter().position(|pod| *pod == leader.pod).unwrap())
        })
        .await;
    }
}
