//! `zoocrat inject`, with no cluster.

#![allow(clippy::unwrap_used, reason = "this is how a test fails")]

use std::{
    io::{Seek, Write},
    process::Command,
};

use serde::Deserialize;
use serde_json::{Value, json};

const SETTINGS: &str = "# Source: chart/settings.yaml\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}  # kept\n\
                        data:\n  text: |\n    ---\n    0644\n";
const WORKER: &str = r#"# Source: chart/worker.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: shop}
spec:
  selector: {matchLabels: &labels {app: worker}}
  template:
    metadata: {labels: {<<: *labels, tier: "on"}}
    spec:
      enableServiceLinks: no
      fromALaterVersion: 1
      volumes: [{name: secret, secret: {secretName: it, defaultMode: 0440}}]
      containers:
        - name: worker
          image: worker:1
          command: [celery, -A, "$(APP)"]
          args: [beat, "0755", "yes", "1_000", "a  long\n line ", 0 2 * * *]
          env:
          resources: {limits: {memory: 1Gi, cpu: 0.5, nvidia.com/gpu: 1}}
          securityContext: {capabilities: {drop: [ALL], add: [SETUID, SETGID]}}
          livenessProbe: {httpGet: {port: 8080, path: /health}, periodSeconds: 5}
          startupProbe: {httpGet: {port: 8080}, failureThreshold: 9}
"#;

/// The output and the error output, or only the error output of a failure.
fn inject(args: &[&str], input: &str) -> Result<(String, String), String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_zoocrat"));
    let output =
        command.arg("inject").args(args).env_clear().env("KUBECONFIG", "/nonexistent").stdin(file).output().unwrap();
    let [printed, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() || printed.is_empty(), "{printed}");
    if output.status.success() { Ok((printed, error)) } else { Err(error) }
}

fn guarded(input: &str) -> String {
    inject(&["--image=zoocrat:1", "exec"], input).unwrap().0
}

fn documents(text: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap()).collect()
}

#[test]
fn a_workload_gets_what_exec_needs_and_keeps_the_meaning_of_all_the_rest() {
    let flags = ["--image", "zoocrat:1", "exec", "--stop-signal", "2", "--port=9191", "--grace=1500ms"];
    let (output, notes) = inject(&flags, &format!("{SETTINGS}---\n{WORKER}")).unwrap();
    assert!(output.starts_with(&format!("{SETTINGS}---\n# Source: chart/worker.yaml\n")), "{output}");
    for quoted in ["on", "yes", "0755", "1_000"] {
        assert!(output.contains(&format!("\"{quoted}\"")) || output.contains(&format!("'{quoted}'")), "{output}");
    }
    let workload = &documents(&output)[1];
    let pod = &workload["spec"]["template"]["spec"];
    let (container, copy) = (&pod["containers"][0], &pod["initContainers"][0]);
    let exec = ["/opt/zoocrat/zoocrat", "exec", "--port=9191", "--stop-signal=INT", "--grace=1.5s", "--"];
    assert_eq!(container["command"], json!([&exec[..], &["celery", "-A", "$(APP)"]].concat()));
    assert_eq!(container["args"], json!(["beat", "0755", "yes", "1_000", "a  long\n line ", "0 2 * * *"]));
    assert_eq!(container["securityContext"]["capabilities"]["add"], json!(["SETUID", "SETGID", "KILL"]));
    assert_eq!([&container["livenessProbe"], &container["startupProbe"]], [&Value::Null; 2]);
    assert_eq!(container["readinessProbe"]["tcpSocket"]["port"], 9191);
    assert_eq!(
        (&copy["image"], &copy["resources"]),
        (&json!("zoocrat:1"), &json!({"limits": {"memory": "1Gi", "cpu": "0.5"}}))
    );
    assert_eq!(pod["volumes"][0]["secret"]["defaultMode"], 0o440);
    assert_eq!((&pod["enableServiceLinks"], &pod["fromALaterVersion"]), (&json!(false), &json!(1)));
    assert_eq!(workload["spec"]["template"]["metadata"]["labels"], json!({"app": "worker", "tier": "on"}));

    let election = &documents(&notes)[0];
    assert_eq!(election["metadata"], json!({"name": "worker", "namespace": "shop"}));
    assert_eq!(election["spec"]["listener"], json!({"port": 9191, "grantSeconds": 20}));
    let probe = json!({
        "httpGet": {"port": 8080, "path": "/health"}, "leaderOnly": true, "initialDelayMilliseconds": 90000,
        "periodMilliseconds": 5000, "timeoutMilliseconds": 1000, "failureThreshold": 3,
    });
    assert_eq!(election["spec"]["probe"], probe);

    // A second run needs neither the flags nor a cluster.
    for again in [&flags[..], &["exec"]] {
        assert_eq!(inject(again, &output).unwrap(), (output.clone(), notes.clone()));
    }
    assert_eq!(inject(&["--image=zoocrat:2", "exec"], &output).unwrap().0, output.replace("zoocrat:1", "zoocrat:2"));
}

#[test]
fn a_file_as_editors_and_templates_leave_it_gives_the_same_result_as_a_clean_one() {
    let clean = format!("{SETTINGS}---\n{WORKER}");
    for input in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("---\n\n---\n# Source: chart/empty.yaml\n--- \n{SETTINGS}...\n---\n\u{feff}{WORKER}---"),
        clean.trim_end().to_owned(),
    ] {
        assert_eq!(guarded(&input), guarded(&clean), "{input}");
    }
}

#[test]
fn every_kind_of_workload_is_changed_also_in_json_and_in_a_list() {
    let pod = json!({"containers": [{"name": "it", "command": ["run"]}]});
    let workload = |kind: &str| {
        let spec = json!({"selector": {"matchLabels": {"app": "it"}}, "template": {"spec": pod}});
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": format!("1.{}", "long-".repeat(20) + kind)}, "spec": spec})
    };
    let bare = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "it"}, "spec": pod});
    let items = [workload("Deployment"), workload("StatefulSet"), workload("DaemonSet"), bare, workload("Job")];
    let input = format!("\u{feff}{:#}\r\n", json!({"apiVersion": "v1", "kind": "List", "items": items}));
    let (output, notes) = inject(&["exec", "--image=zoocrat:1", "-f", "-"], &input).unwrap();
    let changed = serde_json::from_str::<Value>(&output).unwrap()["items"].take();
    for index in 0..3 {
        assert_eq!(
            changed[index]["spec"]["template"]["spec"]["readinessGates"][0]["conditionType"],
            "zoocrat.io/release"
        );
    }
    assert_eq!((&changed[3]["spec"]["containers"][0]["command"][3], &changed[4]), (&json!("run"), &items[4]));
    let elections = documents(&notes);
    assert_eq!(elections.len(), 4);
    assert_eq!(elections[0]["metadata"]["name"], format!("ng-{}deployment", "long-".repeat(8)));
    assert_eq!(elections[3]["spec"]["podSelector"]["matchLabels"], changed[3]["metadata"]["labels"]);
}

#[test]
fn the_example_is_what_inject_makes() {
    let example = std::fs::read_to_string("manifests/examples/singleton-worker.yaml").unwrap();
    assert_eq!(inject(&["exec"], &example).unwrap().0, example);
}

#[test]
fn what_cannot_be_guarded_is_refused_with_its_cause_and_nothing_is_printed() {
    let with_sidecar = format!("{WORKER}        - {{name: proxy, ports: [{{containerPort: 9090}}]}}\n");
    for (args, input, cause) in [
        (&[][..], WORKER.replace("command: [celery, -A, \"$(APP)\"]", "stdin: true"), "docker image inspect"),
        (
            &[],
            with_sidecar.clone(),
            "Deployment worker: it has several containers; choose one with --container: worker, proxy",
        ),
        (&["--container=worker"], with_sidecar, "container proxy uses port 9090"),
        (&["--container=web"], WORKER.to_owned(), "has a container named \"web\""),
        (&[], WORKER.replace("{name: secret,", "{name: zoocrat,"), "a volume named zoocrat"),
        (&[], WORKER.replace("env:", "env: none"), "its pod spec cannot be read: containers[0].env"),
        (&[], format!("{SETTINGS}---\na: [\n"), "the document that starts at line 10"),
        (&[], format!("{SETTINGS}---\ntext"), "document 2 of the input is not a manifest"),
        (&[], "Error: chart not found".to_owned(), "the input has no manifest"),
        (&[], WORKER.replace("worker:1", "{{ .Values.image }}"), "render it first"),
        (&[], "\n".to_owned(), "the input has no manifest"),
        (&[], "#".repeat(65 << 20), "longer than 64 MiB"),
        (&["-f", "/nonexistent"], String::new(), "cannot read \"/nonexistent\""),
    ] {
        let error = inject(&[args, &["--image=zoocrat:1", "exec"]].concat(), &input).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(inject(&["--image=it", "exec", "--grace=150s"], WORKER).unwrap_err().contains("less than 150 s"));
    assert!(inject(&["--image=it", "exec", "--grace=30s"], WORKER).unwrap().1.contains("grantSeconds: 61"));
    assert!(inject(&["exec"], WORKER).unwrap_err().contains("give --image"));
}

#[test]
fn a_sidecar_gets_the_servers_image_and_settings_starts_first_and_comes_with_its_election() {
    let server = WORKER.replace("env:", "env: [{name: PASSWORD, value: it}]");
    let flags = ["--image=zoocrat:1", "sidecar", "--gate=16379:6379", "--on-follow=echo $(id) $$\r\n", "--check=true"];
    let (printed, election) = inject(&flags, &server).unwrap();
    let [before, after] = [&server, &printed].map(|text| documents(text)[0]["spec"]["template"]["spec"].take());
    let (sidecar, server) = (&after["initContainers"][1], &after["containers"][0]);
    assert_eq!((&after["initContainers"][0]["name"], &sidecar["restartPolicy"]), (&json!("zoocrat"), &json!("Always")));
    let words = ["--gate=16379:6379", "--on-follow=echo $$(id) $$$\n", "--check=true"];
    assert_eq!(sidecar["command"], json!([&["/opt/zoocrat/zoocrat", "sidecar"], &words[..]].concat()));
    assert_eq!((&sidecar["image"], &sidecar["env"][0]), (&server["image"], &server["env"][0]));
    assert_eq!(sidecar["ports"], json!([{"containerPort": 9090, "name": "events"}, {"containerPort": 16379}]));
    for field in ["command", "env", "livenessProbe", "securityContext"] {
        assert_eq!(server[field], before["containers"][0][field]);
    }
    assert_eq!(server["lifecycle"]["preStop"]["httpGet"]["path"], "/pre-stop");
    assert_eq!(sidecar["readinessProbe"]["httpGet"], json!({"port": 9090, "path": "/ready"}));
    assert!(!inject(&["sidecar", "--gate=16379:6379"], &printed).unwrap().0.contains("/ready"));

    let spec = &documents(&election)[0]["spec"];
    let ports = json!([{"name": "tcp-6379", "port": 6379, "gatePort": 16379}]);
    assert_eq!(spec["service"], json!({"followers": true, "ports": ports}));
    assert_eq!((&spec["candidates"]["check"]["httpGet"]["path"], &spec["probe"]), (&json!("/check"), &Value::Null));
    for again in [&flags[..], &["sidecar"]] {
        assert_eq!(inject(again, &printed).unwrap(), (printed.clone(), election.clone()));
    }
    assert!(inject(&["exec"], &printed).unwrap_err().contains("a pod can have only one"));
    assert!(inject(&flags[..2], WORKER).unwrap_err().contains("the sidecar would do nothing"));
}
