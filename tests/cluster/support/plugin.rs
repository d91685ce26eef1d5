//! `kubectl zoocrat`, as a user runs it.

use std::time::Duration;

use tokio::process::Command;

use super::{Value, World, eventually, run, text};

/// Runs the kubectl command in a message, as a user who copies it does.
pub async fn run_remedy(message: &str) {
    let (_, rest) = message.rsplit_once("kubectl ").unwrap_or_else(|| panic!("there is no command in: {message}"));
    run("kubectl", &Vec::from_iter(rest.split('`').next().unwrap().split_whitespace())).await;
}

impl World {
    /// Runs the plugin through kubectl, and gives its exit code, output and error output.
    pub async fn plugin(&self, args: &[&str]) -> (i32, String, String) {
        let link = self.folder.join("kubectl-zoocrat");
        if !link.exists() {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_zoocrat"), link).unwrap();
        }
        let path = format!("{}:{}", self.folder.display(), std::env::var("PATH").unwrap());
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["zoocrat", "-n", &self.namespace]).args(args).env("PATH", path).kill_on_drop(true);
        let output = tokio::time::timeout(Duration::from_secs(120), kubectl.output()).await.unwrap().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// Waits until `doctor` exits with this code, and has a finding that starts with `message`. Gives the finding.
    pub async fn await_finding(&self, election: &str, severity: &str, message: &str, expected_code: i32) -> Value {
        eventually(&format!("doctor finds: {message}"), async || {
            let (code, output, error) = self.plugin(&["doctor", election, "-o", "json"]).await;
            let report: Value = serde_json::from_str(&output).map_err(|_| error)?;
            let mut findings = report[0]["findings"].as_array().unwrap().iter();
            let found = findings.find(|it| it["severity"] == severity && text(&it["message"]).starts_with(message));
            found.filter(|_| code == expected_code).cloned().ok_or(format!("{code}: {output}"))
        })
        .await
    }
}
