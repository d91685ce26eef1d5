//! The MariaDB example, as it stands, on three nodes.

use std::{cell::RefCell, collections::BTreeSet};

use crate::{
    install::examples::{await_labelled, install, lead_on_node_b},
    support::*,
};

const PASSWORD: &str = r#"it's a \ "secret" $HOME"#;

/// The arguments for `timeout` that run a statement as the user `app`.
fn client(host: &str, statement: &str) -> Vec<String> {
    let fixed = "10 mariadb --no-defaults --batch --skip-column-names --connect-timeout=2 --user=app --database=app";
    let given = [format!("--password={PASSWORD}"), format!("--host={host}"), format!("--execute={statement}")];
    fixed.split(' ').map(str::to_owned).chain(given).collect()
}

async fn sql(host: &str, statement: &str) -> Result<String, String> {
    try_run("timeout", &Vec::from_iter(client(host, statement).iter().map(String::as_str)), "").await
}

async fn numbers(host: &str) -> Result<BTreeSet<u64>, String> {
    Ok(sql(host, "SELECT number FROM numbers").await?.lines().map(|line| line.parse().unwrap()).collect())
}

struct Example<'a> {
    w: &'a World,
    service: String,
    acknowledged: RefCell<BTreeSet<u64>>,
    _operator: OperatorProcess,
}

impl<'a> Example<'a> {
    async fn install(w: &'a World) -> Self {
        run("lab", &["load-app", "mariadb"]).await;
        w.three_volumes(999).await;
        let [admin, app] = ["admin", "app"].map(|user| format!("--from-literal={user}={PASSWORD}"));
        w.kubectl(&["create", "secret", "generic", "mariadb", &admin, &app]).await;
        let _operator = install(w, "mariadb", "statefulset/mariadb").await;
        let service = w.cluster_ip("mariadb-leader").await;
        let create = "CREATE TABLE IF NOT EXISTS numbers (number BIGINT PRIMARY KEY)";
        eventually("the table is made", async || sql(&service, create).await).await;
        Self { w, service, acknowledged: RefCell::default(), _operator }
    }

    /// Runs `work` while two clients write through the Service.
    async fn under_writes(&self, work: impl Future<Output = ()>) {
        let write = async |first: u64| {
            for number in first..first + 100_000 {
                if sql(&self.service, &format!("INSERT INTO numbers VALUES ({number})")).await.is_ok() {
                    self.acknowledged.borrow_mut().insert(number);
                }
            }
        };
        tokio::select! {
            () = work => {}
            _ = futures::future::join(write(100_000), write(200_000)) => panic!("the numbers have run out"),
        }
    }

    async fn await_progress(&self) {
        let count = self.acknowledged.borrow().len();
        eventually("writes are acknowledged", async || {
            want!(self.acknowledged.borrow().len() > count + 10, true);
            Ok(())
        })
        .await;
    }

    /// Waits until all three servers are in the queue, have each write that has been acknowledged, and only one takes writes.
    async fn await_all_written(&self) {
        self.await_progress().await;
        let acknowledged = self.acknowledged.borrow().clone();
        eventually("each server has all writes", async || {
            let leader = self.w.labelled_leader("mariadb").await?;
            let status = self.w.election("mariadb").await["status"].take();
            want!((self.w.queue("mariadb").await.len(), &status["notNext"][0]["reason"]), (3, &json!("LaterInQueue")));
            for pod in ["mariadb-0", "mariadb-1", "mariadb-2"] {
                let ip = self.w.pod_ip(pod).await;
                want!((pod, acknowledged.difference(&numbers(&ip).await?).count()), (pod, 0));
                want!(sql(&ip, "SELECT @@read_only").await?.trim() == "0", pod == leader.pod);
            }
            Ok(())
        })
        .await;
    }
}

#[tokio::test]
async fn twenty_step_downs_a_rollout_and_the_loss_of_all_pods_lose_no_write() {
    solo_scenario("ex-mariadb", async |w| {
        let example = Example::install(w).await;
        let work = async {
            for _ in 0..20 {
                example.await_all_written().await;
                let primary = await_labelled(w, "mariadb", 0).await;
                w.step_down("mariadb", primary.token, None).await;
                assert_ne!(await_labelled(w, "mariadb", primary.token).await.pod, primary.pod);
            }
            example.await_all_written().await;
            w.kubectl(&["rollout", "restart", "statefulset/mariadb"]).await;
            w.await_rollout("statefulset/mariadb").await;
            example.await_all_written().await;
            w.await_problems("mariadb", &[]).await;

            w.kubectl(&["delete", "pods", "--selector=app=mariadb"]).await;
            w.await_rollout("statefulset/mariadb").await;
            example.await_all_written().await;
        };
        example.under_writes(work).await;
        println!("{} writes were acknowledged", example.acknowledged.borrow().len());
        let followers = w.cluster_ip("mariadb-followers").await;
        eventually("reads reach a replica", async || numbers(&followers).await).await;
        let refusal = sql(&followers, "INSERT INTO numbers VALUES (1)").await.unwrap_err();
        assert!(refusal.contains("--read-only"), "{refusal}");
    })
    .await;
}

#[tokio::test]
async fn a_primary_that_was_cut_off_confirms_no_write_and_comes_back_as_a_replica() {
    solo_scenario("ex-mariadb-cut", async |w| {
        let example = Example::install(w).await;
        let work = async {
            example.await_all_written().await;
            let old = lead_on_node_b(w, "mariadb").await;
            example.await_all_written().await;
            let (old_ip, init) =
                (w.pod_ip(&old.pod).await, std::fs::read_to_string(lab_folder().join("pid/node-b")).unwrap());
            run("lab", &["cut"]).await;
            let stray = client(&old_ip, "INSERT INTO numbers VALUES (1)");
            let args =
                ["--target", init.trim(), "--net", "timeout"].into_iter().chain(stray.iter().map(String::as_str));
            assert_eq!(
                try_run("nsenter", &Vec::from_iter(args), "").await,
                Err(String::new()),
                "it waits for a replica"
            );
            example.await_progress().await;
            heal_node_b().await;
            example.await_all_written().await;
            assert_ne!(await_labelled(w, "mariadb", old.token).await.pod, old.pod);
            assert!(!numbers(&old_ip).await.unwrap().contains(&1));
            w.kubectl(&["exec", &old.pod, "--", "grep", "-F", "(1),", "/data/replaced.sql"]).await;
        };
        example.under_writes(work).await;
    })
    .await;
}
