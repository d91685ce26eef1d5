//! The three private bundled servers, on which a grant rests on either proof.

use std::time::Duration;

use super::{
    replica::TIMEOUT,
    sabotage::Sabotage,
    world::{World, millis, note},
};
use crate::{
    api::Uid,
    election::{EitherProof, Servers},
    zookeeper::timing,
};

/// Stands for the operator's ten minutes, which no history has room for. Some islands last longer than this.
const MARKER_ALONE: Duration = Duration::from_secs(25);

impl World {
    pub fn either_proof(&self, listed: Option<Servers>, taken: std::time::Instant) -> EitherProof {
        let listed = listed.filter(|_| self.sabotage != Some(Sabotage::NoServerList));
        EitherProof::new(listed, taken, MARKER_ALONE)
    }

    pub fn replace_a_server(&mut self) {
        note!(self, "zookeeper: the pod of a server is replaced");
        self.server_pods += 1;
    }

    /// Reads the servers' pods every second, for the rest of the tenure.
    pub fn follow_servers(&mut self, replica: usize, id: u64) {
        let must_stand = millis(timing::proof_validity(TIMEOUT));
        let tenure = self.tenure(replica);
        let settled = Some(tenure.fenced).filter(|made| tenure.session.is_some() && tenure.proved >= made + must_stand);
        self.request(
            replica,
            2000,
            |world| Servers::from([Uid(world.server_pods.to_string().into())]),
            move |world, servers| {
                let (made, now) = (settled.map(|made| world.instant(made)), world.now().instant);
                let Some(tenure) = world.replicas[replica].tenure.as_mut().filter(|it| it.id == id) else { return };
                servers.into_iter().for_each(|servers| tenure.either_proof.saw(servers, made, now));
                if tenure.either_proof.awaits_a_second_quorum(now) {
                    world.count("moments of waiting for a second quorum");
                }
                world.in_tenure(replica, id, 1000, move |world| world.follow_servers(replica, id));
            },
        );
    }
}
