//! The command line, with no cluster.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

/// The exit code, the output and the error output.
fn run_as(program: &str, args: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zoocrat"));
    let output = command.arg0(program).args(args).env_clear().env("KUBECONFIG", "/nonexistent").output();
    output.map_or_else(
        |error| (-1, String::new(), error.to_string()),
        |it| {
            (
                it.status.code().unwrap_or(-1),
                String::from_utf8_lossy(&it.stdout).into(),
                String::from_utf8_lossy(&it.stderr).into(),
            )
        },
    )
}

#[test]
fn every_command_has_help_under_the_name_that_it_was_called_by() {
    for command in [
        "status",
        "watch",
        "history",
        "await",
        "step-down",
        "run-now",
        "inject",
        "close",
        "requeue",
        "doctor",
        "run",
        "crd",
        "completion",
    ] {
        for (program, shown) in [("zoocrat", "zoocrat"), ("/bin/kubectl-zoocrat", "kubectl zoocrat")] {
            let (code, help, _) = run_as(program, &[command, "--help"]);
            assert!(code == 0 && help.contains(&format!("Usage: {shown} {command}")), "{help}");
        }
    }
}

#[test]
fn shells_and_kubectl_can_complete() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(run_as("zoocrat", &["completion", shell]).1.contains("step-down"));
    }
    assert_eq!(run_as("kubectl_complete-zoocrat", &["st"]).1, "status\nstep-down\n:4\n");
    assert_eq!(run_as("kubectl_complete-zoocrat", &["step-down", "--t"]).1, "--to\n--timeout\n:4\n");
    assert_eq!(run_as("kubectl_complete-zoocrat", &["status", "-o", ""]).1, "json\nyaml\n:4\n");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (args, expected_code, cause) in [
        (&["status", "../secrets"][..], 2, "a Kubernetes name has only lower-case letters"),
        (&["await", "--timeout=soon"], 2, "write a time such as 30s"),
        (&["status"], 1, "cannot find the cluster: failed to read kubeconfig from '\"/nonexistent\"'"),
        (&["await"], 2, "cannot find the cluster"),
        (&["run"], 2, "--zookeeper <HOST:PORT[,...]>|--config <FILE>"),
        (&["run", "--zookeeper=zk:x"], 1, "the port in \"zk:x\" is not a number"),
        (&["run", "--zookeeper=me:secret@zk"], 1, "a connect string must not hold credentials"),
        (&["run", "--config=/nonexistent"], 1, "cannot use the settings file \"/nonexistent\": No such file"),
    ] {
        let (code, output, error) = run_as("zoocrat", args);
        assert_eq!((code, output.as_str()), (expected_code, ""), "{args:?}");
        assert!(error.contains(cause) && !error.contains("secret@"), "{args:?} gave: {error}");
    }
}

#[test]
fn settings_as_people_save_them_give_the_same_result_and_an_endless_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let check = |text: &str| {
        let file = folder.path().join("settings.yaml");
        std::fs::write(&file, text).unwrap();
        run_as("zoocrat", &["run", "--check", "--config", file.to_str().unwrap()])
    };
    let clean = "ensembles:\n  default:\n    connectString: zk-0:2181,[fd00::1]:2181/base\n    namespace: apps\n";
    let summary = "default: servers=zk-0:2181,[fd00::1]:2181 prefix=/base/apps session=15s markers=/base/zoocrat namespaces=all tls=false auth=none acl=Open private=false\n";
    for text in [
        clean.to_owned(),
        format!("\u{FEFF}{clean}"),
        format!("\u{FEFF}---\r\n# ours\r\n{}", clean.replace('\n', " # why\r\n")),
        clean.replace("zk-0:2181,[fd00::1]:2181", "zk://zk-0 , [fd00::1],"),
        clean.replace("apps", "/apps/"),
    ] {
        assert_eq!(check(&text), (0, summary.to_owned(), String::new()), "{text:?}");
    }
    assert!(
        check(&format!("{clean}  default:\n    connectString: zk\n"))
            .2
            .contains("duplicate entry with key \"default\"")
    );
    assert!(run_as("zoocrat", &["run", "--config=/dev/zero"]).2.ends_with("it is larger than the limit of 1 MiB\n"));
}

#[test]
fn the_operator_takes_all_the_open_files_that_it_may() {
    let (silent, kubeconfig) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::NamedTempFile::new().unwrap());
    let address = silent.local_addr().unwrap().to_string();
    let settings = serde_json::json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{address}")}}],
    });
    std::fs::write(&kubeconfig, settings.to_string()).unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"ulimit -n 500 && ulimit -Sn 50 && exec "$@""#, "-", env!("CARGO_BIN_EXE_zoocrat")]);
    command.args(["run", "--zookeeper", &address]).env_clear().env("KUBECONFIG", kubeconfig.path());
    let mut operator = command.stderr(Stdio::piped()).spawn().unwrap();

    let mut log = BufReader::new(operator.stderr.take().unwrap()).lines();
    let first = log.next().unwrap().unwrap();
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", operator.id())).unwrap();
    operator.kill().and_then(|()| operator.wait()).unwrap();
    let files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    assert_eq!(Vec::from_iter(files.split_whitespace()), ["500", "500", "files"], "{first}");
}
