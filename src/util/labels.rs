//! An object's labels.

use std::collections::BTreeMap;

/// One line of `key=value` for each. The labels of every pod in the cluster are kept, and a map takes five times the
/// room. Kubernetes allows no `=` in a key, and no line break in either.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(Box<str>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split('\n').find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }
}

impl From<&BTreeMap<String, String>> for Labels {
    fn from(labels: &BTreeMap<String, String>) -> Self {
        let parts: Vec<&str> = labels.iter().flat_map(|(key, value)| [key, "=", value, "\n"]).collect();
        Self(parts.concat().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_key_finds_its_value_which_may_be_empty() {
        let labels = [("app", ""), ("app.kubernetes.io/name", "tier")].map(|(key, value)| (key.into(), value.into()));
        let labels = Labels::from(&BTreeMap::from(labels));
        let found = ["app", "app.kubernetes.io/name", "app.k", "name", "tier", ""].map(|key| labels.get(key));
        assert_eq!(found, [Some(""), Some("tier"), None, None, None, None]);
    }
}
