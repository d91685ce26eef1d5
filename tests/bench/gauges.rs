//! What the operator costs, as the kernel and the two servers see it.

use std::{fs, path::Path, time::Duration};

use crate::support::{servers::ask, *};

/// A replica with the default settings and log level.
pub fn start_operator(w: &World) -> OperatorProcess {
    start_operator_under(w, &[])
}

pub fn start_operator_under(w: &World, under: &[&str]) -> OperatorProcess {
    let settings = json!({"ensembles": {"default": ensemble(json!({}))}});
    w.place_operator(settings, &[], Placement { under, ..Placement::default() })
}

/// Returns the most bytes that the process has had resident, its code included.
pub fn peak_memory(process: &Daemon) -> f64 {
    peak_memory_of(process.pid())
}

pub fn peak_memory_of(pid: u32) -> f64 {
    memory(pid, "VmHWM:")
}

/// The resident memory that no file backs.
pub fn private_memory_of(pid: u32) -> f64 {
    memory(pid, "RssAnon:")
}

fn memory(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    kibibytes.unwrap().parse::<f64>().unwrap() * 1024.0
}

pub fn cpu_time(process: &Daemon) -> Duration {
    cpu_time_of(process.pid())
}

pub fn cpu_time_of(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    threads.filter_map(|thread| thread_time(&thread.ok()?.path())).sum()
}

/// Returns a thread's CPU time, from the thread's folder in /proc. The result is `None` if the thread has ended.
pub fn thread_time(thread: &Path) -> Option<Duration> {
    let stat = fs::read_to_string(thread.join("schedstat")).ok()?;
    Some(Duration::from_nanos(stat.split(' ').next().unwrap().parse().unwrap()))
}

/// The seconds of CPU time that the lab's busiest programs have had, with their children's.
pub fn lab_cpu() -> [(&'static str, f64); 4] {
    let processes = fs::read_dir("/proc").unwrap();
    let stats: Vec<_> = processes.filter_map(|it| fs::read_to_string(it.ok()?.path().join("stat")).ok()).collect();
    // The kernel keeps 15 characters of a name, and counts in hundredths of a second.
    ["kube-apiserver", "etcd", "kube-controller", "kube-proxy"].map(|name| {
        let named = stats.iter().filter_map(|stat| stat.split_once(&format!(" ({name}) ")));
        let ticks: f64 = named.flat_map(|(_, fields)| fields.split(' ').skip(11).take(4)).map(value).sum();
        assert!(ticks > 0.0, "{name} does not run");
        (name, ticks / 100.0)
    })
}

/// Returns the share of one core that the process uses during the coming `time`.
pub async fn cpu_share(process: &Daemon, time: Duration) -> f64 {
    let before = cpu_time(process);
    tokio::time::sleep(time).await;
    (cpu_time(process) - before).div_duration_f64(time)
}

pub async fn zookeeper_connections() -> usize {
    ask(SHARED_ZOOKEEPER, "cons").await.unwrap().matches(",sid=").count()
}

/// Returns a count that rises with each write by anyone to ZooKeeper, or to a kind other than Lease that the operator
/// may write.
pub async fn writes() -> f64 {
    writes_with(SHARED_ZOOKEEPER).await
}

pub async fn writes_with(zookeeper: &str) -> f64 {
    let state = ask(zookeeper, "srvr").await.unwrap();
    let zxid = u64::from_str_radix(state.lines().find_map(|line| line.strip_prefix("Zxid: 0x")).unwrap(), 16).unwrap();
    api_writes().await + zxid as f64
}

/// Counts the write requests for each kind other than Lease that the operator may write. Writes that are refused count
/// too.
pub async fn api_writes() -> f64 {
    let has = |line: &str, label: &str, values: &[&str]| {
        values.iter().any(|value| line.contains(&format!(",{label}=\"{value}\"")))
    };
    let metrics = run("kubectl", &["get", "--raw", "/metrics"]).await;
    let counters = metrics.lines().filter(|line| {
        line.starts_with("apiserver_request_total{")
            && has(line, "verb", &["POST", "PUT", "PATCH", "APPLY", "DELETE"])
            && has(line, "resource", &["pods", "services", "leaderelections", "events"])
    });
    let requests: f64 = counters.map(value).sum();
    assert!(requests > 0.0, "the API server's metrics count no writes at all");
    requests
}

/// The time that this node's kube-proxy has spent on applying its rules, by its own account.
pub async fn proxy_time() -> Duration {
    let metrics = http_get("127.0.0.1:10249", "/metrics").await.unwrap();
    // Older versions of kube-proxy have one series for both IP families, with no label.
    let mut series = metrics.lines().filter(|line| line.starts_with("kubeproxy_sync_proxy_rules_duration_seconds_sum"));
    Duration::from_secs_f64(value(series.find(|line| !line.contains("IPv6")).unwrap()))
}

fn value(line: &str) -> f64 {
    line.rsplit(' ').next().unwrap().parse().unwrap()
}
