//! How the tools that deploy an election judge it.

use super::{Value, World, try_run};

fn lua(json: &Value) -> String {
    match json {
        Value::Object(fields) => format!(
            "{{{}}}",
            fields.iter().map(|(key, value)| format!("[{key:?}] = {},", lua(value))).collect::<String>()
        ),
        Value::Array(items) => format!("{{{}}}", items.iter().map(|item| lua(item) + ",").collect::<String>()),
        Value::Null => "nil".to_owned(),
        scalar => scalar.to_string(),
    }
}

impl World {
    /// Runs the health check as Argo CD does: with `obj` and no libraries.
    pub async fn argo_health(&self, election: &str) -> String {
        let object = lua(&self.election(election).await);
        let script = format!(
            "print(setfenv(assert(loadfile('manifests/argocd/health.lua')), {{obj = {object}, ipairs = ipairs, pairs = pairs}})().status)"
        );
        try_run("lua5.1", &["-"], &script).await.unwrap().trim().to_owned()
    }

    /// Installs or upgrades a chart that has only this election, with `--wait`. Helm 4 and Flux both judge by kstatus.
    pub async fn deploy_with_helm(&self, election: &Value, timeout: &str) -> Result<String, String> {
        let (chart, name) = (self.folder.join("app"), election["metadata"]["name"].as_str().unwrap());
        std::fs::create_dir_all(chart.join("templates")).unwrap();
        std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
        std::fs::write(chart.join("templates/election.yaml"), serde_yaml::to_string(election).unwrap()).unwrap();
        self.try_helm(&["upgrade", "--install", name, chart.to_str().unwrap(), "--wait", "--timeout", timeout]).await
    }

    /// Whether `kubectl wait` passes within this time.
    pub async fn kubectl_waits(&self, election: &str, condition: &str, timeout: &str) -> bool {
        let (object, condition) = (format!("le/{election}"), format!("--for=condition={condition}"));
        self.try_kubectl(&["wait", &object, &condition, "--timeout", timeout], "").await.is_ok()
    }
}
