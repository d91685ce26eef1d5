//! The settings file: the ensembles that elections can use.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::{
    api::{DEFAULT_ENSEMBLE, MAX_PATH, ProblemReason, ZkPath, template},
    election::{Effect, Problem, seat},
    util::{text::read_file, yaml},
    zookeeper::{Access, AclPolicy, Auth, ConnectString, Tls},
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub ensembles: BTreeMap<String, EnsembleSettings>,
}

#[derive(Clone, Debug)]
pub struct EnsembleSettings {
    pub access: Access,
    /// The pod of its one server, in the operator's namespace, to delete when its node is lost.
    pub replace_pod: Option<String>,
    /// The pods of its three servers, in the operator's namespace.
    pub server_pods: Vec<String>,
    chroot: ZkPath,
    /// Curator's namespace, as a template.
    namespace: String,
    allowed_namespaces: Option<Vec<String>>,
    /// The `markerPath` of every ensemble, since two of them may be the same servers.
    marker_paths: Vec<ZkPath>,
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
    #[serde(default)]
    private: bool,
    #[serde(default)]
    generated_password: bool,
    replace_pod: Option<String>,
    #[serde(default)]
    server_pods: Vec<String>,
    #[serde(default, deserialize_with = "filled")]
    allowed_namespaces: Option<Vec<String>>,
    #[serde(default, deserialize_with = "filled")]
    tls: Option<Tls>,
    #[serde(default, deserialize_with = "filled")]
    auth: Option<Auth>,
    acl: Option<AclPolicy>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Retry {
    base_milliseconds: Option<u32>,
    max_milliseconds: Option<u32>,
}

impl Settings {
    /// The settings for a single ensemble with every default.
    pub fn single(connect_string: &str) -> anyhow::Result<Self> {
        Self::validate(serde_json::from_value(
            json!({"ensembles": {DEFAULT_ENSEMBLE: {"connectString": connect_string}}}),
        )?)
    }

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let load = || Self::parse(&read_file(path)?);
        load().with_context(|| format!("cannot use the settings file {path:?}"))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        Self::validate(yaml::from_str(text).map_err(|error| anyhow!(without_value(&error.to_string())))?)
    }

    fn validate(file: File) -> anyhow::Result<Self> {
        ensure!(
            !file.ensembles.is_empty(),
            "ensembles is empty; elections use the one named {DEFAULT_ENSEMBLE:?} unless they name another"
        );
        let validate = |(name, entry): (String, Entry)| {
            ensure!(is_label(&name), "{name:?} cannot name an ensemble; use lower-case letters, digits and '-'");
            let ensemble = entry.validate().with_context(|| format!("ensembles.{}", name))?;
            Ok((name, ensemble))
        };
        let mut ensembles: BTreeMap<_, _> = file.ensembles.into_iter().map(validate).collect::<anyhow::Result<_>>()?;
        ensure!(
            ensembles.values().filter(|ensemble| !ensemble.server_pods.is_empty()).count() < 2,
            "only one ensemble may have serverPods"
        );
        let marker_paths: Vec<ZkPath> =
            ensembles.values().map(|ensemble| ensemble.access.marker_path.clone()).collect();
        ensembles.values_mut().for_each(|ensemble| ensemble.marker_paths.clone_from(&marker_paths));
        Ok(Self { ensembles })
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
            private: self.private,
            marker_path: self.connect_string.chroot.join(&marker_path),
            tls: self.tls,
            auth: self.auth,
            generated_password: self.generated_password.then(Arc::default),
            acl: self.acl.unwrap_or_default(),
        };
        let [has_cert, has_key] =
            access.tls.as_ref().map_or([false; 2], |tls| [tls.cert_file.is_some(), tls.key_file.is_some()]);
        ensure!(!self.generated_password || access.auth.is_none(), "generatedPassword and auth exclude each other");
        ensure!(has_cert == has_key, "tls.certFile and tls.keyFile go together");
        ensure!(
            access.acl == AclPolicy::Open || has_cert || access.auth.is_some(),
            "acl names the creator, so it needs auth or tls.certFile"
        );
        ensure!(
            !zookeepers_own().encloses(&access.marker_path),
            "markerPath is under /zookeeper, which ZooKeeper keeps for itself"
        );
        let allowed_namespaces = self.allowed_namespaces.filter(|allowed| *allowed != ["*"]);
        if let Some(bad) = allowed_namespaces.iter().flatten().find(|namespace| !is_label(namespace)) {
            return Err(anyhow!(
                "allowedNamespaces has {bad:?}, which is not a namespace's name; write [\"*\"] to allow all"
            ));
        }
        ensure!(
            access.first_retry <= access.slowest_retry,
            "retry.baseMilliseconds is larger than retry.maxMilliseconds"
        );
        if let Some(pod) = &self.replace_pod {
            ensure!(is_label(pod), "replacePod is {pod:?}, which is not the name of a StatefulSet's pod");
            ensure!(access.private, "replacePod needs private: true, since other clients may still use the old server");
        }
        if let Some(pod) = self.server_pods.iter().find(|pod| !is_label(pod)) {
            return Err(anyhow!("serverPods has {pod:?}, which is not the name of a StatefulSet's pod"));
        }
        ensure!(
            self.server_pods.is_empty() || self.server_pods.len() == access.servers.split(',').count(),
            "serverPods must name one pod for each server in connectString"
        );
        let namespace = self.namespace.unwrap_or_default().trim().trim_matches('/').to_owned();
        let ensemble = EnsembleSettings {
            access,
            replace_pod: self.replace_pod,
            server_pods: self.server_pods,
            chroot: self.connect_string.chroot,
            namespace,
            allowed_namespaces,
            marker_paths: Vec::new(),
        };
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
        let bad_path = |reason, message: String| {
            Problem::new(reason, Effect::Halts, message, "Create the election again with another path.")
        };
        if self.allowed_namespaces.as_ref().is_some_and(|allowed| allowed.iter().all(|allowed| allowed != namespace)) {
            let message = format!("the ensemble's allowedNamespaces do not include {namespace}");
            let remedy = "Add the namespace there, in the chart's values or kustomize's config.yaml, or create the election again on another ensemble.";
            return Err(Problem::new(ProblemReason::ForbiddenEnsemble, Effect::Halts, message, remedy));
        }
        let full = || anyhow::Ok(self.prefix(namespace)?.join(&path.parse()?));
        let path = full().map_err(|error| bad_path(ProblemReason::InvalidSpec, format!("path: {error}")))?;
        if path.as_str().chars().count() > MAX_PATH {
            let message = format!(
                "path: with {{namespace}} filled in and the ensemble's prefix, it has more than {MAX_PATH} characters"
            );
            return Err(bad_path(ProblemReason::InvalidSpec, message));
        }
        if let Some(name) = path.as_str().split('/').find(|name| seat::tags_in(name).is_some()) {
            return Err(bad_path(ProblemReason::ReservedPath, format!("{name} in the path is named like a seat")));
        }
        let markers = self.marker_paths.iter().map(|markers| (markers.clone(), "the operator"));
        let mut reserved = [(zookeepers_own(), "ZooKeeper")].into_iter().chain(markers);
        match reserved.find(|(reserved, _)| reserved.encloses(&path) || path.encloses(reserved)) {
            Some((reserved, user)) => {
                let message = format!("{path} overlaps {reserved}, which {user} keeps for itself");
                Err(bad_path(ProblemReason::ReservedPath, message))
            }
            None => Ok(path),
        }
    }
}

/// A protection whose key is there with nothing under it must not be read as switched off.
fn filled<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// The parser quotes a string that stands where it should not, and that may be a password.
fn without_value(error: &str) -> String {
    match error.split_once("invalid type: string \"").zip(error.rsplit_once("\", expected")) {
        Some(((before, _), (_, after))) => format!("{before}invalid type: a string, expected{after}"),
        None => error.to_owned(),
    }
}

fn zookeepers_own() -> ZkPath {
    ZkPath::prefix("zookeeper").unwrap_or_default()
}

fn is_label(name: &str) -> bool {
    let inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&name.len()) && name.chars().all(inner) && name.trim_matches('-') == name
}

/// What the settings come to, for `--check`. It has no secret in it.
impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.ensembles.iter().try_for_each(|(name, EnsembleSettings { access, chroot, namespace, allowed_namespaces, .. })| {
            let Access { servers, session_timeout, marker_path, acl, private, .. } = access;
            let allowed = allowed_namespaces.as_ref().map_or("all".to_owned(), |allowed| allowed.join(","));
            let no_auth = if access.generated_password.is_some() { "generated" } else { "none" };
            let (tls, auth) = (access.tls.is_some(), access.auth.as_ref().map_or(no_auth.to_owned(), |auth| format!("{:?}", auth.scheme)));
            let prefix = chroot.child(namespace);
            writeln!(f, "{name}: servers={servers} prefix={prefix} session={session_timeout:?} markers={marker_path} namespaces={allowed} tls={tls} auth={auth} acl={acl:?} private={private}")
        })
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
        let ensemble = ensemble("connectString: zk/base, namespace: '/k8s/{namespace}/'").unwrap();
        assert_eq!(ensemble.locate("shop", "/web").unwrap().as_str(), "/base/k8s/shop/web");
        assert_eq!(ensemble.access.marker_path.as_str(), "/base/zoocrat");
    }

    #[test]
    fn reserved_paths_cannot_be_used_or_enclosed() {
        let ensemble = ensemble("connectString: zk, markerPath: /ops/markers").unwrap();
        for path in [
            "/zookeeper",
            "/zookeeper/x",
            "/a/_c_ba7816bf-8f01-cfea-e3b0-c44298fc1c14-latch-0000000007/b",
            "/ops",
            "/ops/markers",
            "/ops/markers/x",
        ] {
            assert_eq!(ensemble.locate("shop", path).unwrap_err().reason, ProblemReason::ReservedPath, "{path}");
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
            ("connectString: zk, acl: Creator", "ensembles.default: acl names the creator, so it needs auth"),
            (
                "connectString: zk, tls: {caFile: a, certFile: b}",
                "ensembles.default: tls.certFile and tls.keyFile go together",
            ),
            ("connectString: zk, auth: 'me:secret'", "ensembles.default.auth: invalid type: a string, expected"),
            ("connectString: zk, tls: {}", "ensembles.default.tls: missing field `caFile`"),
            ("connectString: zk, tls: ", "ensembles.default.tls: "),
            ("connectString: zk, allowedNamespaces: [a, '*']", "ensembles.default: allowedNamespaces has \"*\""),
            ("connectString: zk, replacePod: zk-0", "ensembles.default: replacePod needs private: true"),
            ("connectString: zk, private: true, replacePod: a/b", "ensembles.default: replacePod is \"a/b\""),
            ("connectString: zk, serverPods: [a, b]", "ensembles.default: serverPods must name one pod for each"),
            ("connectString: zk, markerPath: x", "ensembles.default: markerPath: a path must start with"),
        ] {
            let error = format!("{:#}", ensemble(fields).unwrap_err());
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
