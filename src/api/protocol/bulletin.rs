//! What the active replica says about itself on the Lease, for standbys and the CLI.
//!
//! The bulletin goes out with the renewals, so it costs no write, and it gets through when an election's status cannot
//! be written.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::keys;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bulletin {
    /// The bulletin's author. A replica that gives way leaves its bulletin on a Lease that another replica then holds.
    pub holder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The holder's links to ZooKeeper. They are present only while some ensemble is lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub links: Option<Links>,
    /// What keeps it from running elections. The key is `namespace/election`, a namespace, or empty for all.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub troubles: BTreeMap<String, String>,
    /// The remedy for each of the troubles, under the same key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub remedies: BTreeMap<String, String>,
    /// The nodes that the holder pings. A standby pings them too, so that it knows them when it takes over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pinged: Vec<IpAddr>,
    /// The address of the holder's own node, if that node is among those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_address: Option<IpAddr>,
    /// The leaders from which the holder hears nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// For each ensemble, what is unwise about the pods of its servers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub warnings: BTreeMap<String, Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub message: String,
    pub remedy: String,
}

/// The TCP port on which nodes are pinged. Nothing listens there, so a node that is alive refuses the connection. The
/// port is outside the default ranges of node ports and of ephemeral ports.
pub const PING_PORT: u16 = 64999;

/// Asks a standby whether it reaches a leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: u32,
    pub namespace: String,
    pub election: String,
    pub pod: String,
}

/// A standby's answers. They are on a Lease of their own, so that they cannot make a renewal fail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answers {
    pub replica: String,
    /// For the id of each question, whether the standby reaches the leader. `None` if the standby cannot tell.
    pub reaches: BTreeMap<u32, Option<bool>>,
}

/// The ensembles that a replica reaches, and those that it does not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Links {
    pub reached: BTreeSet<String>,
    pub lost: BTreeSet<String>,
}

impl Bulletin {
    /// The bulletin of the Lease's present holder, or of its last holder if it has none.
    pub fn on(lease: &Lease) -> Option<Self> {
        let holder = lease.spec.as_ref()?.holder_identity.as_ref();
        let bulletin: Self = serde_json::from_str(lease.annotations().get(keys::BULLETIN)?).ok()?;
        holder.is_none_or(|holder| *holder == bulletin.holder).then_some(bulletin)
    }

    /// The trouble that explains most, and its remedy.
    pub fn trouble_of(&self, namespace: &str, election: &str) -> Option<(&str, &str)> {
        let found =
            |key: &str| Some((self.troubles.get(key)?.as_str(), self.remedies.get(key).map_or("", String::as_str)));
        ["", namespace, &format!("{namespace}/{election}")].into_iter().find_map(found)
    }
}

impl Links {
    /// Whether a replica that reaches these ensembles would gain one, and lose none.
    pub fn are_bettered_by(&self, others: &BTreeSet<String>) -> bool {
        self.reached.is_subset(others) && !self.lost.is_disjoint(others)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bulletin_with_a_field_that_only_another_version_knows_is_read() {
        let stored = r#"{"holder":"a","node":"node-a","privateEnsembles":["default"]}"#;
        let lease = json!({"metadata": {"annotations": {keys::BULLETIN: stored}}, "spec": {"holderIdentity": "a"}});
        let expected = Bulletin { holder: "a".into(), node: Some("node-a".into()), ..Bulletin::default() };
        assert_eq!(Bulletin::on(&serde_json::from_value(lease).unwrap()), Some(expected));
    }

    #[test]
    fn a_standby_is_better_only_if_it_gains_an_ensemble_and_loses_none() {
        let set = |names: &str| names.chars().map(String::from).collect();
        let links = Links { reached: set("a"), lost: set("bc") };
        for (standby, is_better) in [("abc", true), ("ab", true), ("a", false), ("bc", false), ("", false)] {
            assert_eq!(links.are_bettered_by(&set(standby)), is_better, "{standby}");
        }
    }
}
