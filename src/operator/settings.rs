//! The settings file: the ensembles that elections can use.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;

use crate::{
    api::{DEFAULT_ENSEMBLE, ZkPath, template, yaml},
    election::Problem,
    zookeeper::{Access, ConnectString},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub ensembles: BTreeMap<String, EnsembleSettings>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EnsembleSettings {
    pub access: Access,
    chroot: ZkPath,
    /// Curator's namespace, as a template.
    namespace: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    ensembles: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    connect_string: ConnectString,
    namespace: Option<String>,
    session_timeout_seconds: Option<u32>,
    connection_timeout_seconds: Option<u32>,
    retry: Option<Retry>,
    marker_path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Retry {
    base_milliseconds: Option<u32>,
    max_milliseconds: Option<u32>,
}

impl Settings {
    /// One ensemble with every default.
    pub fn single(connect_string: ConnectString) -> anyhow::Result<Self> {
        let entry = Entry {
            connect_string,
            namespace: None,
            session_timeout_seconds: None,
            connection_timeout_seconds: None,
            retry: None,
            marker_path: None,
        };
        Ok(Self { ensembles: BTreeMap::from([(DEFAULT_ENSEMBLE.to_owned(), entry.validate()?)]) })
    }

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let load = || Self::parse(&std::fs::read_to_string(path)?);
        load().with_context(|| format!("cannot use the settings file {path:?}"))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let file: File = yaml::from_str(text)?;
        ensure!(
            !file.ensembles.is_empty(),
            "ensembles is empty; elections use the one named {DEFAULT_ENSEMBLE:?} unless they name another"
        );
        let validate = |(name, entry): (String, Entry)| {
            let ensemble = entry.validate().with_context(|| format!("ensembles.{}", name.escape_debug()))?;
            Ok((name, ensemble))
        };
        Ok(Self { ensembles: file.ensembles.into_iter().map(validate).collect::<anyhow::Result<_>>()? })
    }
}

impl Entry {
    fn validate(self) -> anyhow::Result<EnsembleSettings> {
        let positive = |key: &str, value: Option<u32>, default: u32| match value.unwrap_or(default) {
            value @ 1..=3_600_000 => Ok(u64::from(value)),
            value => Err(anyhow!("{key} is {value}, but must be from 1 to 3600000")),
        };
        let retry = self.retry.unwrap_or_default();
        let marker_path: ZkPath = self.marker_path.as_deref().unwrap_or("/zoocrat").parse().context("markerPath")?;
        let access = Access {
            servers: self.connect_string.servers,
            session_timeout: Duration::from_secs(positive("sessionTimeoutSeconds", self.session_timeout_seconds, 15)?),
            connection_timeout: Duration::from_secs(positive(
                "connectionTimeoutSeconds",
                self.connection_timeout_seconds,
                15,
            )?),
            first_retry: Duration::from_millis(positive("retry.baseMilliseconds", retry.base_milliseconds, 100)?),
            slowest_retry: Duration::from_millis(positive("retry.maxMilliseconds", retry.max_milliseconds, 2000)?),
            marker_path: self.connect_string.chroot.join(&marker_path),
        };
        ensure!(
            access.first_retry <= access.slowest_retry,
            "retry.baseMilliseconds is larger than retry.maxMilliseconds"
        );
        let namespace = self.namespace.unwrap_or_default().trim().trim_matches('/').to_owned();
        let ensemble = EnsembleSettings { access, chroot: self.connect_string.chroot, namespace };
        ensemble.prefix("default").context("namespace")?;
        Ok(ensemble)
    }
}

impl EnsembleSettings {
    fn prefix(&self, namespace: &str) -> anyhow::Result<ZkPath> {
        let prefix = template::render(&self.namespace, &[("{namespace}", namespace)])?;
        Ok(self.chroot.join(&ZkPath::prefix(&prefix)?))
    }

    /// The full path of an election in the Kubernetes namespace `namespace`.
    pub fn locate(&self, namespace: &str, path: &str) -> Result<ZkPath, Problem> {
        let full = || anyhow::Ok(self.prefix(namespace)?.join(&path.parse()?));
        let path = full().map_err(|error| Problem { reason: "InvalidSpec", message: format!("path: {error}") })?;
        let reserved = [
            (ZkPath::prefix("zookeeper").unwrap_or_default(), "ZooKeeper"),
            (self.access.marker_path.clone(), "the operator"),
        ];
        match reserved.iter().find(|(reserved, _)| reserved.encloses(&path) || path.encloses(reserved)) {
            Some((reserved, user)) => {
                let message = format!("{path} overlaps {reserved}, which {user} keeps for itself; choose another path");
                Err(Problem { reason: "ReservedPath", message })
            }
            None => Ok(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ensemble(fields: &str) -> anyhow::Result<EnsembleSettings> {
        Ok(Settings::parse(&format!("ensembles:\n  default: {{{fields}}}\n"))?.ensembles.remove("default").unwrap())
    }

    #[test]
    fn a_path_goes_under_the_chroot_and_the_namespace() {
        let ensemble = ensemble("connectString: zk/root, namespace: '/k8s/{namespace}/'").unwrap();
        assert_eq!(ensemble.locate("shop", "/web").unwrap().as_str(), "/root/k8s/shop/web");
        assert_eq!(ensemble.access.marker_path.as_str(), "/root/zoocrat");
    }

    #[test]
    fn reserved_paths_cannot_be_used_or_enclosed() {
        let ensemble = ensemble("connectString: zk, markerPath: /ops/markers").unwrap();
        for path in ["/zookeeper", "/zookeeper/x", "/ops", "/ops/markers", "/ops/markers/x"] {
            assert_eq!(ensemble.locate("shop", path).unwrap_err().reason, "ReservedPath", "{path}");
        }
        assert!(ensemble.locate("shop", "/ops/markers2").is_ok());
    }

    #[test]
    fn a_refusal_names_the_key() {
        for (fields, expected) in [
            ("connectString: zk, sessionTimeout: 5", "ensembles.default: unknown field `sessionTimeout`"),
            ("connectString: zk, connectString: zk", "ensembles.default: duplicate entry with key \"connectString\""),
            ("connectString: 'zk:x'", "ensembles.default: the port in \"zk:x\" is not a number"),
            ("connectString: zk, sessionTimeoutSeconds: 0", "ensembles.default: sessionTimeoutSeconds is 0"),
            ("connectString: zk, namespace: a/../b", "ensembles.default: namespace: a path must not have a \".\""),
            ("connectString: zk, markerPath: x", "ensembles.default: markerPath: a path must start with"),
        ] {
            let error = format!("{:#}", ensemble(fields).unwrap_err());
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
