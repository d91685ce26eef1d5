//! Makes the API server refuse writes.

use super::{World, eventually, json, run, try_run};

impl World {
    /// Has every update of this pod refused, until `thaw`.
    pub async fn freeze(&self, pod: &str) {
        self.freeze_any("pod", pod).await;
    }

    /// Has every update of the named object refused, until `thaw`. Its `kind` must be in the core group.
    pub async fn freeze_any(&self, kind: &str, frozen: &str) {
        let message = format!("this {kind} is frozen");
        let name = &self.namespace;
        let object = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let policy = json!({
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
                "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [format!("{kind}s")], "resourceNames": [frozen]}],
            },
            "validations": [{"expression": "false", "message": message}],
        });
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        for object in [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)]
        {
            try_run("kubectl", &["apply", "-f", "-"], &object.to_string()).await.unwrap();
        }
        eventually("the policy is in force", async || {
            match self.try_kubectl(&["label", kind, frozen, "probe=1", "--dry-run=server"], "").await {
                Err(error) if error.contains(&message) => Ok(()),
                other => Err(format!("{other:?}")),
            }
        })
        .await;
    }

    pub async fn thaw(&self) {
        run("kubectl", &["delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", &self.namespace])
            .await;
    }
}
