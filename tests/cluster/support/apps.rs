//! The applications of `tests/apps`, in pods.

use super::{JAVA_FLAGS, Value, World, eventually, fixtures, json, lab_setting, text, want, with};

pub struct App<'a> {
    /// The name of the application's StatefulSet, and the value of its pods' label `app`.
    pub name: &'a str,
    pub script: &'a str,
    /// The package that `lab app` has installed for the application.
    pub package: &'a str,
    pub replicas: u32,
    pub readiness: Value,
}

pub fn app_folder(package: &str) -> String {
    format!("{}/apps/{package}", lab_setting("LAB_CACHE"))
}

impl World {
    /// The folder for the classes that a test compiles. The test's pods have them in `/opt/classes`.
    pub fn classes(&self) -> String {
        self.folder.join("classes").display().to_string()
    }

    pub async fn start_app(&self, App { name, script, package, replicas, readiness }: App<'_>, zookeeper: &str) {
        let real = |path: &str| {
            let real = std::fs::canonicalize(path).unwrap_or_else(|error| panic!("{path}: {error}; see `lab app`"));
            real.display().to_string()
        };
        let (cache, shared) = (lab_setting("LAB_CACHE"), self.folder.join("shared").display().to_string());
        for folder in [&shared, &self.classes()] {
            std::fs::create_dir_all(folder).unwrap();
        }
        std::os::unix::fs::chown(&shared, Some(65534), None).unwrap();
        let java = real(&format!("{cache}/bin/java"));
        // Debian keeps the JDK's settings under /etc.
        let security = real(&java.replace("bin/java", "conf/security/java.security"));
        let settings = security.trim_end_matches("/security/java.security");
        let files = [
            (real(&app_folder(package)), "/opt/app"),
            (real("tests/apps"), "/opt/tests"),
            (format!("{cache}/postgresql"), "/opt/postgresql"),
            (self.classes(), "/opt/classes"),
            (shared, "/shared"),
            (settings.to_owned(), settings),
        ];
        let files = Vec::from_iter(files.iter().map(|(from, to)| (from.as_str(), *to)));
        let mut spec = with(fixtures::pod_with_host_files(name, "", &files)["spec"].take(), json!({"nodeName": null}));
        spec["volumes"].as_array_mut().unwrap().push(json!({"name": "data", "emptyDir": {}}));

        let container = &mut spec["containers"][0];
        container["volumeMounts"].as_array_mut().unwrap().push(json!({"name": "data", "mountPath": "/data"}));
        // The shell lets `kill -1` reach the application, passes SIGTERM on, and waits for its end.
        container["command"][2] = json!(format!("sh /opt/tests/{script} & trap 'kill $!; wait $!' TERM; wait $!"));
        container["ports"].take();
        container["readinessProbe"] = with(json!({"periodSeconds": 1, "timeoutSeconds": 5}), readiness);
        container["env"].as_array_mut().unwrap().extend([
            json!({"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}),
            json!({"name": "NAMESPACE", "value": self.namespace}),
            json!({"name": "ZOOKEEPER", "value": zookeeper}),
            json!({"name": "JAVA", "value": java}),
            json!({"name": "JAVA_TOOL_OPTIONS", "value": format!("{} -Xmx256m", JAVA_FLAGS.join(" "))}),
        ]);
        spec["terminationGracePeriodSeconds"] = json!(30);

        let labels = json!({"app": name});
        let set = fixtures::workload("StatefulSet", replicas, json!({"metadata": {"labels": labels}, "spec": spec}));
        let own = json!({"serviceName": name, "podManagementPolicy": "Parallel", "selector": {"matchLabels": labels}});
        self.apply(&with(set, json!({"metadata": {"name": name}, "spec": own}))).await;
    }

    pub async fn apply_example(&self, example: &str) {
        self.kubectl(&["apply", "-f", &format!("manifests/examples/{example}.yaml")]).await;
    }

    pub async fn cluster_ip(&self, service: &str) -> String {
        let service =
            eventually("the Service exists", async || self.try_get(&format!("services/{service}")).await).await;
        text(&service["spec"]["clusterIP"])
    }

    /// Kills the application as a crash would: it says nothing to ZooKeeper, and its container starts again.
    pub async fn kill_app(&self, pod: &str) {
        let restarts =
            async || self.get(&format!("pods/{pod}")).await["status"]["containerStatuses"][0]["restartCount"].take();
        let before = restarts().await;
        // The container may end before the command has.
        let _ = self.try_kubectl(&["exec", pod, "--", "kill", "-KILL", "-1"], "").await;
        eventually("the container has restarted", async || {
            want!(restarts().await == before, false);
            Ok(())
        })
        .await;
    }
}
