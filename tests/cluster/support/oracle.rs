//! The promise Truthful, judged by the test's own observations. While a Service is dead or wrong, or no work gets done,
//! the election must not be Ready, an alert's expression must hold and every run of `doctor` must say why. While all is
//! well, none of them may complain.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Journal, Value, World, condition, eventually, http_get, prometheus::Prometheus, text, want};

const PROMISED: Duration = Duration::from_secs(30);
/// How many runs of `doctor` must agree. An election whose terms keep failing looks different from moment to moment.
const SAMPLES: usize = 4;

pub struct Oracle<'a> {
    pub world: &'a World,
    pub prometheus: Prometheus,
    pub election: &'a str,
    pub work: Work<'a>,
}

/// What shows that the election's leader works.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// Requests to this Service reach the one pod that has the leader's label, and succeed.
    Service(&'a str),
    /// Lines keep coming into this journal.
    Journal(&'a Journal),
}

impl World {
    /// An oracle for the election `web` and its own Service.
    pub fn oracle(&self, prometheus: Prometheus) -> Oracle<'_> {
        Oracle { world: self, prometheus, election: "web", work: Work::Service("web-leader") }
    }
}

impl Oracle<'_> {
    async fn works(&self) -> bool {
        match self.work {
            Work::Service(service) => self.is_served(service).await,
            Work::Journal(journal) => {
                let before = journal.length();
                sleep(Duration::from_millis(500)).await;
                journal.length() > before
            }
        }
    }

    async fn is_served(&self, service: &str) -> bool {
        let w = self.world;
        let leaders = w.list("pods", &format!("role.zoocrat.io/{}=leader", self.election)).await;
        let (Some(leader), Ok(address)) = (leaders.first(), w.address(service).await) else { return false };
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

    /// Checks all that the promise asks for once the work has been out for too long. The plugin reads the status,
    /// since only the plugin can correct a status that no operator keeps current.
    async fn is_red(&self) -> Result<(), String> {
        let (_, output, error) = self.world.plugin(&["status", self.election, "-o", "json"]).await;
        let election: Value = serde_json::from_str(&output).map_err(|_| error)?;
        want!(condition(&election, "Ready")["status"] == "True", false);
        want!(self.prometheus.alerts().await?.is_empty(), false);
        want!(self.doctor().await.0, 1);
        Ok(())
    }

    /// Runs a test, and fails it if the work is ever out for the promised time while anything is still green.
    pub async fn during<T>(&self, test: impl Future<Output = T>) -> T {
        let sentinel = async {
            let mut last_worked = Instant::now();
            loop {
                sleep(Duration::from_millis(500)).await;
                let told = if last_worked.elapsed() > PROMISED { self.is_red().await } else { Ok(()) };
                // This check comes last, so that an outage which ended meanwhile does not count.
                if self.works().await {
                    last_worked = Instant::now();
                } else if let Err(green) = told {
                    // The alert and the status may be a moment ahead of kube-proxy.
                    sleep(Duration::from_secs(3)).await;
                    assert!(self.works().await, "Truthful: the work of {} is out, but {green}", self.election);
                }
            }
        };
        tokio::select! {
            result = test => result,
            () = sentinel => unreachable!(),
        }
    }

    /// Waits until the work is out, the election is not Ready, the alert's expression holds, and `doctor` has one
    /// problem with all these words. From then on, every sample must show all of that.
    pub async fn await_outage(&self, alert: &str, words: &[&str]) {
        let what = format!("the work of {} is out, and {alert} and doctor tell", self.election);
        self.during(eventually(&what, async || {
            want!(self.works().await, false);
            self.tells(alert, words).await?;
            self.is_red().await
        }))
        .await;
        for _ in 0..SAMPLES {
            self.is_red().await.unwrap();
        }
    }

    /// Waits until the alert's expression holds and `doctor` has one problem with all these words. The work may go on.
    pub async fn await_warning(&self, alert: &str, words: &[&str]) {
        self.await_warnings(&[(alert, words)]).await;
    }

    /// Waits until several problems show at once, each with its alert and its words. Then every sample must show them all.
    pub async fn await_warnings(&self, problems: &[(&str, &[&str])]) {
        let all_tell = async || {
            for (alert, words) in problems {
                self.tells(alert, words).await?;
            }
            Ok::<(), String>(())
        };
        self.during(eventually(&format!("the alerts and doctor tell of {problems:?}"), all_tell)).await;
        for _ in 0..SAMPLES {
            all_tell().await.unwrap();
        }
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
