//! A standard label selector, with a schema as strict as the one built-in kinds enforce in code.

use std::collections::BTreeMap;

use litemap::LiteMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{api::protocol::keys::PodKey, util::Labels};

const VALUE: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";
const KEY: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic", "x-kubernetes-validations" = [{
    "rule": "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
    "message": "the selector must not be empty: give matchLabels or matchExpressions",
}]))]
pub struct LabelSelector {
    /// Labels that must be there, with exactly these values.
    #[serde(default, skip_serializing_if = "LiteMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LabelValue>", extend("maxProperties" = 32, "x-kubernetes-validations" = [{
        "rule": format!("self.all(key, size(key) <= 317 && key.matches('{KEY}'))"),
        "message": "every key must be a label key: a name of at most 63 letters, digits, '-', '_' or '.', with an optional DNS prefix and '/'",
    }]))]
    pub match_labels: LiteMap<String, String>,

    /// Requirements that the labels must all meet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "message": "values must be given for In and NotIn, and left out for Exists and DoesNotExist",
}]))]
pub struct Requirement {
    /// The label's key.
    #[schemars(length(max = 317), pattern(KEY))]
    pub key: String,

    /// How the label relates to the values.
    pub operator: Operator,

    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<LabelValue>", length(max = 64))]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

struct LabelValue;

impl JsonSchema for LabelValue {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "LabelValue".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "maxLength": 63, "pattern": VALUE})
    }
}

impl LabelSelector {
    /// An empty selector matches nothing. The schema refuses one, and enrolling a whole namespace is the worse mistake.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.keys().next().is_some()
            && self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.is_met(labels))
    }

    /// A key that this election itself puts on pods. What selects by one would change with the leader.
    pub fn key_written_by(&self, election: &str) -> Option<&String> {
        self.keys().find(|key| PodKey::parse(key).is_some_and(|(_, of)| of == election))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|requirement| &requirement.key))
    }
}

impl Requirement {
    fn is_met(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn matches_as_kubernetes_does() {
        let labels = Labels::from(&BTreeMap::from([("app".to_owned(), "web".to_owned())]));
        let expression =
            |key, operator| json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["web"]}]});
        for (selector, expected) in [
            (json!({}), false),
            (json!({"matchLabels": {"app": "web"}}), true),
            (json!({"matchLabels": {"app": "web", "tier": "a"}}), false),
            (expression("app", "In"), true),
            (expression("tier", "In"), false),
            (expression("app", "NotIn"), false),
            (expression("tier", "NotIn"), true),
            (expression("app", "Exists"), true),
            (expression("app", "DoesNotExist"), false),
        ] {
            let parsed: LabelSelector = serde_json::from_value(selector.clone()).unwrap();
            assert_eq!(parsed.matches(&labels), expected, "{selector}");
        }
    }
}
