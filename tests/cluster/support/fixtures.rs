//! Manifests.

use super::{Value, json, lab_setting, with};

/// An election among the pods with `app: web`, with a Service of its own.
pub fn election(name: &str, spec: Value) -> Value {
    let base = json!({
        "path": format!("/{name}"),
        "podSelector": {"matchLabels": {"app": "web"}},
        "service": {"ports": [{"port": 80, "targetPort": 8080}]},
    });
    json!({"apiVersion": "zoocrat.io/v1alpha1", "kind": "LeaderElection", "metadata": {"name": name}, "spec": with(base, spec)})
}

/// A web server that answers with its pod's name, and goes on answering until `drain` seconds after it is deleted.
pub fn template(drain: u32) -> Value {
    // Older versions of Kubernetes refuse a sleep of no time.
    let delay = if drain > 0 { json!({"sleep": {"seconds": drain}}) } else { json!({"exec": {"command": ["true"]}}) };
    json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": drain + 5,
            "containers": [{
                "name": "web",
                "image": "busybox:1.37",
                "command": ["sh", "-c", "trap 'exit 0' TERM; echo $POD >/tmp/index.html; httpd -f -p 8080 -h /tmp & wait $!"],
                "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
                "ports": [{"name": "http", "containerPort": 8080}],
                "lifecycle": {"preStop": delay},
            }],
        },
    })
}

pub fn pod(name: &str, patch: Value) -> Value {
    with(with(template(0), json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}})), patch)
}

/// A Deployment or a StatefulSet named `web`.
pub fn workload(kind: &str, replicas: u32, template: Value) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "web"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template},
    })
}

/// A user's own Service, marked for the election `web`.
pub fn service(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "labels": {"zoocrat.io/election": "web"}},
        "spec": with(json!({"ports": [{"port": 80, "targetPort": 8080}]}), spec),
    })
}

/// A user's own Service without the label that marks it for an election.
pub fn unmarked_service(name: &str, spec: Value) -> Value {
    with(service(name, spec), json!({"metadata": {"labels": null}}))
}

/// The block of YAML in a page of the manual that starts with this text.
pub fn manual_block(page: &str, start: &str) -> String {
    let text = std::fs::read_to_string(page).unwrap();
    let block = text.split("```yaml\n").find(|block| block.starts_with(start));
    block
        .unwrap_or_else(|| panic!("{page} has no block that starts with {start:?}"))
        .split("```")
        .next()
        .unwrap()
        .to_owned()
}

pub const PYTHON: &str = "/usr/bin/python3";

/// A pod that runs a script of `tests/clients` with this machine's Python. The shell lets `kill -1` reach the script.
pub fn python_pod(name: &str, node: &str, script: &str) -> Value {
    let postgresql = format!("{}/postgresql", lab_setting("LAB_CACHE"));
    let scripts = std::fs::canonicalize("tests/clients").unwrap().display().to_string();
    let mut pod = pod_with_host_files(name, node, &[(&postgresql, "/opt/postgresql"), (&scripts, "/opt/tests")]);
    let command = format!("trap 'exit 0' TERM; {PYTHON} /opt/tests/{script} & wait $!");
    pod["spec"]["containers"][0]["command"][2] = json!(command);
    pod
}

/// A pod that can run this machine's programs. It also gets these files, each at the path beside it, and may write
/// to the files under `/shared`.
pub fn pod_with_host_files(name: &str, node: &str, files: &[(&str, &str)]) -> Value {
    let own = ["/usr", "/lib", "/lib64", "/etc/passwd"].into_iter().filter(|path| std::fs::exists(path).unwrap());
    let mounts = own.map(|path| (path, path)).chain(files.iter().copied());
    let (volumes, mounts): (Vec<Value>, Vec<Value>) = mounts
        .enumerate()
        .map(|(index, (from, to))| {
            let name = format!("volume-{index}");
            (
                json!({"name": name, "hostPath": {"path": from}}),
                json!({"name": name, "mountPath": to, "readOnly": !to.starts_with("/shared")}),
            )
        })
        .unzip();
    let security = json!({"runAsUser": 65534});
    let mut pod = pod(name, json!({"spec": {"nodeName": node, "volumes": volumes, "securityContext": security}}));
    pod["spec"]["containers"][0]["volumeMounts"] = json!(mounts);
    pod
}

/// The pod, with the operator's key where `zoocrat inject` puts it.
pub fn mounting_key(mut pod: Value) -> Value {
    let items = json!([{"path": "key", "fieldRef": {"fieldPath": "metadata.annotations['zoocrat.io/key']"}}]);
    pod["spec"]["volumes"].as_array_mut().unwrap().push(json!({"name": "key", "downwardAPI": {"items": items}}));
    let mounts = pod["spec"]["containers"][0]["volumeMounts"].as_array_mut().unwrap();
    mounts.push(json!({"name": "key", "mountPath": "/run/zoocrat"}));
    pod
}
