//! Applications that take a large download, each under its example. `make test-apps` runs these.

use crate::support::{fixtures::*, *};

fn listens_on(port: u16) -> Value {
    json!({"tcpSocket": {"port": port}})
}

async fn get_json(host: &str, port: u16, path: &str) -> Result<Value, String> {
    serde_json::from_str(&http_get(&socket_address(host, port), path).await?).map_err(|error| error.to_string())
}

fn sparks_jar(name: &str) -> String {
    format!("{}/pyspark/jars/{name}", app_folder("spark"))
}

fn classpath(w: &World) -> String {
    format!("{}:{}", w.classes(), sparks_jar("*"))
}

async fn compile(w: &World, source: &str) {
    let jars = classpath(w);
    run("javac", &["-Xlint:all,-path,-classfile", "-proc:none", "-Werror", "-cp", &jars, "-d", &w.classes(), source])
        .await;
}

/// Deletes one leader, and lets the next hang. `serves` is given the Service's address and the leader's name and
/// address, and asks the application itself, through the Service, whether that pod answers and leads.
async fn fails_over_twice(
    w: &World,
    (example, election): (&str, &str),
    app: App<'_>,
    serves: impl AsyncFn(&str, &str, &str) -> Result<(), String>,
) {
    let _operator = w.operator().await;
    let pods = Vec::from_iter((0..app.replicas).map(|index| format!("{}-{index}", app.name)));
    w.apply_example(example).await;
    w.start_app(app, SHARED_ZOOKEEPER).await;
    let service = w.cluster_ip(&format!("{election}-leader")).await;
    let await_leader_after = async |token: i64| {
        eventually("the Service reaches the application's leader, and the other pod stands by", async || {
            let leader = w.labelled_leader(election).await?;
            want!(leader.token > token, true);
            serves(&service, &leader.pod, &w.pod_ip(&leader.pod).await).await?;
            want!(w.list("pods", &format!("role.zoocrat.io/{election}=follower")).await.len(), pods.len() - 1);
            Ok(leader)
        })
        .await
    };
    let first = await_leader_after(0).await;
    // The finalizer holds back the pod's replacement, which could otherwise win a single lock before the other pod.
    let doomed = format!("pods/{}", first.pod);
    w.patch(&doomed, json!({"metadata": {"finalizers": ["zoocrat.io/test"]}})).await;
    w.delete(&doomed).await;
    eventually("the other pod leads", async || {
        want!(w.labelled_leader(election).await?.token > first.token, true);
        Ok(())
    })
    .await;
    w.patch(&doomed, json!({"metadata": {"finalizers": null}})).await;
    let second = await_leader_after(first.token).await;
    assert_ne!(second.pod, first.pod);
    assert_eq!(w.end_reason(election, &first).await, "PodDeleted");

    // This leader hangs and is not killed, because a leader that restarts at once could win a single lock again.
    w.kubectl(&["exec", &second.pod, "--", "kill", "-STOP", "-1"]).await;
    w.await_field(&format!("leaderelections/{election}"), "/status/leader/pod", json!(first.pod)).await;
    w.kill_app(&second.pod).await;
    let third = await_leader_after(second.token).await;
    assert_eq!(w.witness.terms(election).await, [first, second, third]);
    let (code, findings, _) = w.plugin(&["doctor"]).await;
    assert_eq!(code, 0, "{findings}");
}

#[tokio::test]
async fn flinks_client_reaches_the_leading_jobmanager() {
    scenario("flink", async |w| {
        let app =
            App { name: "jobmanager", script: "flink.sh", package: "flink", replicas: 2, readiness: listens_on(8081) };
        std::fs::write(w.folder.join("config.yaml"), "rest.retry.max-attempts: 1").unwrap();
        let znodes = w.znodes("/flink/default/leader/dispatcher/connection_info").await;
        fails_over_twice(w, ("observe-flink", "jobmanager"), app, async |service, _, ip| {
            // A standby answers too, so the answer must come from where the dispatcher is.
            let settings = get_json(service, 8081, "/jobmanager/config").await?;
            want!(settings.as_array().unwrap().contains(&json!({"key": "rest.address", "value": ip})), true);
            let (dispatcher, _) = znodes.client.get_data(&znodes.path).await.map_err(|error| error.to_string())?;
            want!(String::from_utf8_lossy(&dispatcher).contains(&format!("@{ip}:")), true);

            let (settings, jars) =
                (format!("FLINK_CONF_DIR={}", w.folder.display()), app_folder("flink") + "/pyflink/lib/*");
            let client = [&settings, "java", "-cp", &jars, "org.apache.flink.client.cli.CliFrontend"];
            let jobs = try_run("env", &[&client[..], &["list", "-m", &format!("{service}:8081")]].concat(), "").await?;
            jobs.contains("No running jobs.").then_some(()).ok_or(jobs)
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn sparks_rest_calls_reach_the_master_that_is_alive() {
    scenario("spark", async |w| {
        let app = App {
            name: "spark-master",
            script: "spark.sh",
            package: "spark",
            replicas: 2,
            readiness: listens_on(6066),
        };
        fails_over_twice(w, ("observe-spark", "spark-master"), app, async |service, _, ip| {
            let master = get_json(service, 8080, "/json/").await?;
            want!((text(&master["status"]), text(&master["url"])), ("ALIVE".to_owned(), format!("spark://{ip}:7077")));
            want!(get_json(service, 6066, "/v1/submissions/readyz").await?["success"], true);
            Ok(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn requests_reach_the_node_that_hadoops_elector_has_made_active() {
    scenario("hadoop", async |w| {
        compile(w, "tests/apps/Unshade.java").await;
        run("java", &["-cp", &classpath(w), "Unshade", &sparks_jar("hadoop-client-api-3.5.0.jar"), &w.classes()]).await;
        compile(w, "tests/apps/Elector.java").await;
        let app =
            App { name: "namenode", script: "hadoop.sh", package: "spark", replicas: 2, readiness: listens_on(9870) };
        fails_over_twice(w, ("observe-hdfs", "namenode"), app, async |service, pod, _| {
            want!(http_get(&socket_address(service, 9870), "/isActive").await?, pod);
            let host = format!("{pod}.namenode.{}.svc.cluster.local", w.namespace);
            want!(w.election("namenode").await["status"]["leader"]["id"], host);
            Ok(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn solrs_rest_calls_reach_the_overseer() {
    scenario("solr", async |w| {
        let readiness = json!({"httpGet": {"port": 8983, "path": "/solr/admin/info/health"}});
        let app = App { name: "solr", script: "solr.sh", package: "solr", replicas: 2, readiness };
        fails_over_twice(w, ("observe-solr", "overseer"), app, async |service, _, ip| {
            let node = json!(format!("{ip}:8983_solr"));
            want!(get_json(service, 8983, "/solr/admin/info/system").await?["node"], node);
            want!(get_json(service, 8983, "/solr/admin/collections?action=OVERSEERSTATUS").await?["leader"], node);
            Ok(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn curator_5_9_and_our_pods_lead_in_turn_and_each_kind_has_its_service() {
    scenario("curator-5-9", async |w| {
        assert!(std::fs::exists(sparks_jar("curator-recipes-5.9.0.jar")).unwrap());
        compile(w, "tests/curator/Contender.java").await;
        let _operator = w.operator().await;
        w.apply_example("beside-curator").await;
        w.apply(&pod("ours", json!({"metadata": {"labels": {"app": "invoices"}}}))).await;
        w.await_queue("invoices", &["ours"]).await;
        let app = App {
            name: "invoices-java",
            script: "curator.sh",
            package: "spark",
            replicas: 1,
            readiness: listens_on(8080),
        };
        w.start_app(app, SHARED_ZOOKEEPER).await;

        let java = "invoices-java-0";
        let await_leader = async |queue: [&str; 2]| {
            let [own, other] =
                if queue[0] == java { ["invoices-java", "invoices"] } else { ["invoices", "invoices-java"] };
            w.await_queue("invoices", &queue).await;
            eventually("Curator and the Services agree", async || {
                let get = async |election: &str| {
                    http_get(&socket_address(&w.cluster_ip(&format!("{election}-leader")).await, 8080), "/").await.ok()
                };
                want!((get(own).await, get(other).await), (Some(queue[0].to_owned()), None));
                let log = w.try_kubectl(&["logs", java], "").await?;
                want!(log.lines().rfind(|line| line.ends_with("Leader")) == Some("isLeader"), queue[0] == java);
                w.labelled_leader(own).await
            })
            .await
        };
        for end_java in ["leave", "kill"] {
            let ours = await_leader(["ours", java]).await;
            w.step_down("invoices", ours.token, None).await;
            await_leader([java, "ours"]).await;
            match end_java {
                "leave" => {
                    drop(w.kubectl(&["exec", java, "--", "sh", "-c", "printf 'leave\njoin\n' >/tmp/commands"]).await)
                }
                _ => w.kill_app(java).await,
            }
        }
        await_leader(["ours", java]).await;
    })
    .await;
}
