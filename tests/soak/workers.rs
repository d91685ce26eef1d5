//! Commands under `zoocrat exec`, in one election on each ensemble. Their journals judge the promise Alone.

use crate::{
    faults::InjectedFault,
    support::{fixtures::*, *},
};

/// The elections, and their ensembles.
const ELECTIONS: [(&str, &str); 2] = [("shared-work", "default"), ("private-work", "private")];

pub struct CommandElections<'a> {
    world: &'a World,
    journals: [Journal; 2],
}

impl<'a> CommandElections<'a> {
    pub async fn start(world: &'a World) -> Self {
        let journals = ELECTIONS.map(|(name, _)| world.journal(name));
        for ((name, ensemble), journal) in ELECTIONS.into_iter().zip(&journals) {
            let labels = json!({"app": name});
            for node in ["node-a", "node-b"] {
                let spec = journal.worker(name, node, STUBBORN)["spec"].take();
                let own = json!({"app": name, "node": node});
                let deployment = workload("Deployment", 1, json!({"metadata": {"labels": own}, "spec": spec}));
                let changes =
                    json!({"metadata": {"name": format!("{name}-{node}")}, "spec": {"selector": {"matchLabels": own}}});
                world.apply(&with(deployment, changes)).await;
            }
            // The command should run on node-b whenever it can, because that node gets unplugged.
            let far = json!({"prefer": [{"podSelector": {"matchLabels": {"node": "node-b"}}}]});
            let spec = json!({"ensemble": ensemble, "podSelector": {"matchLabels": labels}, "candidates": far});
            world.apply(&election(name, with(grants(20), spec))).await;
        }
        Self { world, journals }
    }

    /// Gives the term of each command, once both commands run in their election's current term.
    pub async fn await_running(&self) -> [Leader; 2] {
        let running = async |index: usize| {
            eventually("the leader's command runs", async || {
                let leader = self.world.labelled_leader(ELECTIONS[index].0).await?;
                want!(self.journals[index].await_more().await, leader);
                Ok(leader)
            })
            .await
        };
        futures::join!(running(0), running(1)).into()
    }

    /// Does to the workers what the fault does to the other elections' members. Call it once the fault has begun, so
    /// that a pod on an unplugged node does not hear of its deletion.
    pub async fn strike(&self, fault: InjectedFault, runs: &[Leader; 2]) {
        for ((name, _), run) in ELECTIONS.into_iter().zip(runs) {
            match fault {
                InjectedFault::KillPod | InjectedFault::UnplugNode => {
                    self.world.force_delete(&format!("pods/{}", run.pod)).await
                }
                InjectedFault::StepDown => self.world.step_down(name, run.token, None).await,
                _ => {}
            }
        }
    }

    pub fn runs(&self) -> usize {
        self.journals.iter().map(|journal| journal.runs().len()).sum()
    }
}
