//! The promise Truthful, judged by the test's own traffic: while a Service is dead or wrong, an alert's expression must
//! hold and `doctor` must say why, and while all is well neither may complain.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Value, World, eventually, http_get, prometheus::Prometheus, text, want};

const PROMISED: Duration = Duration::from_secs(30);

pub struct Oracle<'a> {
    pub world: &'a World,
    pub prometheus: Prometheus,
    pub election: &'a str,
    pub service: &'a str,
}

impl World {
    /// An oracle for the election `web` and its own Service.
    pub fn oracle(&self, prometheus: Prometheus) -> Oracle<'_> {
        Oracle { world: self, prometheus, election: "web", service: "web-leader" }
    }
}

impl Oracle<'_> {
    /// Whether requests reach the one pod that has the leader's label.
    async fn is_served(&self) -> bool {
        let w = self.world;
        let leaders = w.list("pods", &format!("role.zoocrat.io/{}=leader", self.election)).await;
        let (Some(leader), Ok(address)) = (leaders.first(), w.address(self.service).await) else { return false };
        // Ten requests are enough to meet a second endpoint.
        for _ in 0..10 {
            if http_get(&address, "/").await != Ok(text(&leader["metadata"]["name"])) {
                return false;
            }
        }
        true
    }

    /// Runs `doctor`, and returns its exit code and the problems with their remedies.
    async fn doctor(&self) -> (i32, Vec<String>) {
        let (code, output, error) = self.world.plugin(&["doctor", self.election, "-o", "json"]).await;
        let report: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("doctor failed: {error}"));
        let problems = report[0]["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "problem");
        (code, problems.map(|it| format!("{} {}", text(&it["message"]), text(&it["remedy"]))).collect())
    }

    /// Runs a test, and fails it if the Service is ever out for the promised time with nothing to tell of it.
    pub async fn during<T>(&self, test: impl Future<Output = T>) -> T {
        let sentinel = async {
            let mut last_served = Instant::now();
            loop {
                sleep(Duration::from_millis(500)).await;
                let (alerts, is_overdue) = (self.prometheus.alerts().await, last_served.elapsed() > PROMISED);
                let told = if is_overdue { Some(self.doctor().await) } else { None };
                // This check comes last, so that an outage which ended meanwhile does not count.
                if self.is_served().await {
                    last_served = Instant::now();
                } else if let Some(told) = told.filter(|(code, _)| *code != 1 || alerts == Ok(Vec::new())) {
                    // The alert and the status may be a moment ahead of kube-proxy.
                    sleep(Duration::from_secs(3)).await;
                    assert!(self.is_served().await, "Truthful: {} is out, with {alerts:?} and {told:?}", self.service);
                }
            }
        };
        tokio::select! {
            result = test => result,
            () = sentinel => unreachable!(),
        }
    }

    /// Waits until the Service is out, the alert's expression holds, and `doctor` has one problem with all these words.
    pub async fn await_outage(&self, alert: &str, words: &[&str]) {
        self.during(eventually(&format!("{} is out, and {alert} and doctor tell", self.service), async || {
            want!(self.is_served().await, false);
            self.tells(alert, words).await
        }))
        .await;
    }

    /// Waits until the alert's expression holds and `doctor` has one problem with all these words. The Service may
    /// still work.
    pub async fn await_warning(&self, alert: &str, words: &[&str]) {
        self.during(eventually(&format!("{alert} and doctor tell"), async || self.tells(alert, words).await)).await;
    }

    async fn tells(&self, alert: &str, words: &[&str]) -> Result<(), String> {
        let alerts = self.prometheus.alerts().await?;
        alerts.iter().find(|name| *name == alert).ok_or(format!("the alerts are {alerts:?}"))?;
        let (code, problems) = self.doctor().await;
        let is_named = problems.iter().any(|problem| words.iter().all(|word| problem.contains(word)));
        if code == 1 && is_named { Ok(()) } else { Err(format!("doctor exits with {code}, and finds {problems:?}")) }
    }

    /// Waits until Prometheus knows the election, and neither an alert nor `doctor` complains.
    pub async fn await_quiet(&self) {
        self.prometheus
            .await_values(&format!("max(zoocrat_election_info{{election='{}'}})", self.election), &["1"])
            .await;
        eventually("nothing complains", async || {
            want!(self.prometheus.alerts().await?, [""; 0]);
            want!(self.doctor().await, (0, Vec::new()));
            Ok(())
        })
        .await;
        // Wait for a later scrape, so that the rules have been evaluated on the present state.
        let now = self.prometheus.values("vector(time())").await.unwrap().remove(0);
        self.prometheus.await_values(&format!("max(timestamp(zoocrat_lease_held)) > bool {now} + 1"), &["1"]).await;
        assert_eq!(self.prometheus.alerts().await, Ok(Vec::new()));
    }
}
