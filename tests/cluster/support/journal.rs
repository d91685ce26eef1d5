//! Workers under `zoocrat exec` that all append to one file, which shows who has run when.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::PathBuf};

use super::{Leader, Value, World, eventually, fixtures, json, try_run, with};

/// A script that writes a line twenty times a second, from a child that has detached. Both the script and the child
/// ignore SIGTERM. The kubelet turns each `$$` into `$`.
pub const STUBBORN: &str = "trap '' TERM; echo $$$$ >/tmp/pid; \
    (setsid sh -c 'while :; do echo $POD $ZOOCRAT_TERM >>/shared; sleep 0.05; done' &); sleep 100000";
/// A script that writes a line twenty times a second, and stops on SIGTERM.
pub const OBEDIENT: &str = "while :; do echo $POD $ZOOCRAT_TERM >>/shared; sleep 0.05; done";

pub struct Journal(PathBuf);

/// The part of an election's spec that asks for grants of this length.
pub fn grants(seconds: u32) -> Value {
    json!({"listener": {"port": 9090, "grantSeconds": seconds}, "service": null})
}

/// The workload, as `zoocrat inject exec` prints it.
pub async fn injected(workload: &Value, flags: &[&str]) -> Value {
    inject(workload, "exec", flags).await
}

/// The workload, as `zoocrat inject sidecar` prints it.
pub async fn with_sidecar(workload: &Value, flags: &[&str]) -> Value {
    inject(workload, "sidecar", flags).await
}

async fn inject(workload: &Value, command: &str, flags: &[&str]) -> Value {
    let args = [&["inject", concat!("--image=zoocrat:", env!("CARGO_PKG_VERSION")), command], flags].concat();
    serde_json::from_str(&try_run(env!("CARGO_BIN_EXE_zoocrat"), &args, &workload.to_string()).await.unwrap()).unwrap()
}

impl World {
    pub fn journal(&self, name: &str) -> Journal {
        let file = self.folder.join(name);
        fs::write(&file, "").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o666)).unwrap();
        Journal(file)
    }

    /// Creates the pods web-0, web-1 and so on, on these nodes, and then their election `web`.
    pub async fn workers(&self, nodes: &[&str], script: &str, spec: Value) -> Journal {
        let journal = self.journal("journal");
        let names = Vec::from_iter((0..nodes.len()).map(|index| format!("web-{index}")));
        for (name, node) in names.iter().zip(nodes) {
            self.apply(&journal.worker(name, node, script)).await;
        }
        self.await_ready(&names).await;
        self.apply(&fixtures::election("web", spec)).await;
        journal
    }
}

impl Journal {
    pub fn worker(&self, name: &str, node: &str, script: &str) -> Value {
        let files = [(env!("CARGO_BIN_EXE_zoocrat"), "/opt/zoocrat"), (self.0.to_str().unwrap(), "/shared")];
        let mut pod = fixtures::pod_with_host_files(name, node, &files);
        let container = &mut pod["spec"]["containers"][0];
        let uid = json!({"name": "ZOOCRAT_POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}});
        let changes = json!({
            "command": ["/opt/zoocrat", "exec", "--", "sh", "-c", script],
            "env": [container["env"][0], uid],
            "ports": [{"containerPort": 9090}],
            "readinessProbe": {"tcpSocket": {"port": 9090}, "periodSeconds": 1, "failureThreshold": 60},
            "lifecycle": null,
        });
        *container = with(container.take(), changes);
        fixtures::mounting_key(pod)
    }

    /// A workload named `web` whose program is this script, with no `exec`. Its pods set `ZOOCRAT_TERM` only under `exec`.
    pub fn plain_workload(&self, kind: &str, replicas: u32, script: &str) -> Value {
        let mut spec =
            fixtures::pod_with_host_files("web", "", &[(self.0.to_str().unwrap(), "/shared")])["spec"].take();
        let changes = json!({"command": ["sh", "-c", script], "ports": null, "lifecycle": null});
        spec["containers"][0] = with(spec["containers"][0].take(), changes);
        let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": with(spec, json!({"nodeName": null}))});
        fixtures::workload(kind, replicas, template)
    }

    pub fn text(&self) -> String {
        fs::read_to_string(&self.0).unwrap()
    }

    pub fn append(&self, line: &str) {
        writeln!(fs::File::options().append(true).open(&self.0).unwrap(), "{line}").unwrap();
    }

    pub fn length(&self) -> u64 {
        fs::metadata(&self.0).unwrap().len()
    }

    /// Each unbroken stretch of one run's lines. It fails if two runs have interleaved.
    pub fn runs(&self) -> Vec<Leader> {
        let text = self.text();
        let mut lines = Vec::from_iter(text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')));
        lines.dedup();
        let run = |line: &&str| {
            let (pod, token) = line.split_once(' ').unwrap();
            Leader { pod: pod.to_owned(), token: token.parse().unwrap() }
        };
        let runs = Vec::from_iter(lines.iter().map(run));
        assert!(runs.is_sorted_by(|earlier, later| earlier.token < later.token), "Alone: lines interleave: {runs:?}");
        runs
    }

    /// Waits until a run with a larger token writes.
    pub async fn await_run_after(&self, token: i64) -> Leader {
        eventually("a later run writes", async || {
            let runs = self.runs();
            runs.last().filter(|run| run.token > token).cloned().ok_or(format!("{runs:?}"))
        })
        .await
    }

    /// Waits until a second's worth of further lines has come, and gives the last run.
    pub async fn await_more(&self) -> Leader {
        let lines = || self.text().lines().count();
        let wanted = lines() + 20;
        eventually(
            "the work goes on",
            async || if lines() >= wanted { Ok(()) } else { Err(format!("{:?}", self.runs())) },
        )
        .await;
        self.runs().pop().unwrap()
    }
}
