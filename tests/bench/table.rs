//! The samples beside their targets, as a Markdown table.

use crate::{
    fleet::SESSION,
    samples::{Samples, Series},
};

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    Bytes,
    Share,
    Number,
    Billions,
}

#[derive(Clone, Copy)]
enum Target {
    /// The median is this many times smaller than the median of another series.
    Faster(f64, &'static str),
    /// The median is at most this many times the median of another series.
    Within(f64, &'static str),
    /// The median is no smaller than the median of another series.
    Reaches(&'static str),
    /// The [net] ratio to another series is at most this number.
    Grows(f64, &'static str),
    /// The [net] ratio for each election is at most this number. The series has four times as many elections as the
    /// other series.
    Each(f64, &'static str),
    /// The median exceeds the median of another series by at most this amount.
    Adds(f64, &'static str),
    /// The median is no larger than this number.
    Typically(f64),
    /// No sample is larger than this number.
    AtMost(f64),
    /// There is no target. The table shows only the ratio to the median of another series.
    Beside(&'static str),
    /// There is no target. The table shows only the [net] ratio to another series.
    BesideNet(&'static str),
}

enum Row {
    Heading(&'static str),
    Measure(&'static str, &'static str, Unit, &'static [Target]),
    /// Things counted, and how many each run must have.
    Count(&'static str, &'static str, Option<f64>),
}

use Row::{Count, Heading, Measure};
use Target::{Adds, AtMost, Beside, BesideNet, Each, Faster, Grows, Reaches, Typically, Within};
use Unit::{Billions, Bytes, Number, Seconds, Share};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    Heading("The default chart on three nodes: the leader's node is unplugged, until traffic flows"),
    Measure("With no probe", "default/leader/plain", Seconds, &[Typically(5.0)]),
    Measure("With the default probe", "default/leader/probed", Seconds, &[Typically(2.5)]),
    Measure("With no probe, and the active replica and ZooKeeper's leader on that node", "default/all/plain", Seconds, &[AtMost(10.0), Beside("lease/KILL")]),
    Measure("The same with the default probe", "default/all/probed", Seconds, &[AtMost(10.0), Beside("lease/KILL")]),
    Measure("Lease after SIGKILL", "lease/KILL", Seconds, &[]),
    Heading("The default chart: every node is drained in turn, under load"),
    Count("Requests", "default/drain/requests", None),
    Count("Failed requests", "default/drain/failures", Some(0.0)),
    Heading("The default chart: a step-down with 64 kept connections, until all reach the new leader"),
    Measure("With no field set", "default/kept/moved", Seconds, &[Adds(1.2, "default/kept/new")]),
    Measure("New connections", "default/kept/new", Seconds, &[]),
    Count("Failed requests that each have a connection of their own", "default/kept/failures", Some(0.0)),
    Count("The same in a rolling update", "default/rolled/failures", Some(0.0)),
    Heading("The default chart: ten minutes of 30% loss on the active replica's link"),
    Count("Leaders deposed", "default/loss/deposed", Some(0.0)),
    Count("Takeovers by the standby", "default/loss/takeovers", None),
    Heading("The default chart, with the replicas held to 50m of CPU: ten minutes of 200 probed elections"),
    Count("Leaders deposed", "default/starved/deposed", Some(0.0)),
    Measure("Probes a second, of the 440 that are due", "default/starved/probes", Number, &[]),
    Heading("The default chart: 1,000 elections of 5 pods with no probe, idle"),
    Measure("Share of a core", "default/idle/cpu", Share, &[AtMost(0.01)]),
    Count("Writes, except to the Lease", "default/idle/writes", Some(0.0)),
    Measure("Memory", "default/idle/memory", Bytes, &[AtMost(64e6)]),
    Measure("The agent: share of a core", "default/agent/cpu", Share, &[AtMost(0.005)]),
    Measure("The agent: memory", "default/agent/memory", Bytes, &[AtMost(30e6)]),
    Heading("Step-down, until the ClusterIP answers from the new leader"),
    Measure("zoocrat", "quiet/zoocrat/answered", Seconds, &[Faster(13.0, "quiet/Labels/answered"), Within(1.25, "quiet/Floor/answered")]),
    Measure("Floor", "quiet/Floor/answered", Seconds, &[]),
    Measure("Labels", "quiet/Labels/answered", Seconds, &[]),
    Measure("zoocrat, until the Service is rewritten", "quiet/zoocrat/steered", Seconds, &[]),
    Measure("zoocrat, until its EndpointSlice follows", "quiet/zoocrat/sliced", Seconds, &[]),
    Measure("zoocrat, kube-proxy's work on it", "quiet/zoocrat/proxied", Seconds, &[]),
    Count("Failed requests, zoocrat", "quiet/zoocrat/failures", Some(0.0)),
    Count("Failed requests, Labels", "quiet/Labels/failures", None),
    Heading("Step-down while another Service keeps changing"),
    Measure("zoocrat", "busy/zoocrat/answered", Seconds, &[]),
    Measure("Labels", "busy/Labels/answered", Seconds, &[]),
    Count("Failed requests, zoocrat", "busy/zoocrat/failures", Some(0.0)),
    Count("Failed requests, Labels", "busy/Labels/failures", None),
    Heading("Step-down on Kubernetes 1.30, with no other Service changing"),
    Measure("zoocrat", "oldest/zoocrat/answered", Seconds, &[]),
    Measure("Labels", "oldest/Labels/answered", Seconds, &[Beside("oldest/zoocrat/answered")]),
    Count("Failed requests, zoocrat", "oldest/zoocrat/failures", Some(0.0)),
    Count("Failed requests, Labels", "oldest/Labels/failures", None),
    Heading("Leader deleted, until the successor is labelled"),
    Measure("zoocrat", "deleted", Seconds, &[Faster(20.0, "lease/TERM")]),
    Measure("Lease after SIGTERM", "lease/TERM", Seconds, &[]),
    Heading("Node unplugged, until traffic flows"),
    Measure("zoocrat", "unplugged", Seconds, &[Faster(9.5, "lease/KILL")]),
    Measure("Lease after SIGKILL", "lease/KILL", Seconds, &[]),
    Measure("zoocrat, with the active replica on that node", "unplugged/replica", Seconds, &[Typically(4.0)]),
    Heading("Rolling update under load"),
    Count("Requests", "rolled/requests", None),
    Count("Failed requests", "rolled/failures", Some(0.0)),
    Heading("Step-down with 64 kept connections, until all reach the new leader"),
    Count("Keep: connections that moved", "kept/Keep/moved", None),
    Measure("Keep: new connections", "kept/Keep/new", Seconds, &[]),
    Measure("Reset", "kept/quiet/moved", Seconds, &[Within(2.0, "kept/quiet/new")]),
    Measure("Reset: new connections", "kept/quiet/new", Seconds, &[]),
    Measure("While another Service keeps changing", "kept/busy/moved", Seconds, &[Within(2.0, "kept/busy/new")]),
    Measure("The same: new connections", "kept/busy/new", Seconds, &[]),
    Measure("Node unplugged instead", "kept/unplugged/moved", Seconds, &[Adds(0.5, "kept/unplugged/new")]),
    Measure("The same: new connections", "kept/unplugged/new", Seconds, &[]),
    Measure("Beside 100,000 other conntrack entries", "kept/crowded/moved", Seconds, &[Within(2.0, "kept/quiet/moved")]),
    Measure("With 5,000 kept connections", "kept/many/moved", Seconds, &[Within(5.0, "kept/quiet/moved")]),
    Measure("The same, until all are reset", "kept/many/reset", Seconds, &[]),
    Measure("Resets for each connection and handover", "kept/resets", Number, &[Typically(1.0), AtMost(2.0)]),
    Measure("The agent, idle: memory", "agent/idle", Bytes, &[AtMost(20e6)]),
    Measure("The agent, idle: share of a core", "agent/cpu", Share, &[AtMost(0.001)]),
    Measure("The agent's memory through all these cases", "agent/peak", Bytes, &[]),
    Heading("Gates: a step-down while another Service keeps changing"),
    Measure("Until 64 kept connections reach the new leader", "gate/busy/moved", Seconds, &[Faster(6.0, "gate/busy/plain")]),
    Measure("No gate: until new connections reach it", "gate/busy/plain", Seconds, &[]),
    Count("Resets for each connection and handover", "gate/busy/resets", Some(1.0)),
    Measure("The same with the agent", "gate/agent/resets", Number, &[AtMost(2.0)]),
    Heading("Gates: a leader with no preStop delay is deleted"),
    Measure("Until the next leader answers", "gate/deleted/answered", Seconds, &[Faster(5.0, "gate/deleted/plain")]),
    Measure("No gate", "gate/deleted/plain", Seconds, &[]),
    Count("Connections refused", "gate/deleted/refused", Some(0.0)),
    Count("Requests that were under way, and were cut", "gate/deleted/cut", None),
    Heading("Gates: Redis through a gate, through HAProxy in the same pod, and directly"),
    Measure("Small requests a second", "through/gate/rate", Number, &[Reaches("through/HAProxy/rate")]),
    Measure("The same: HAProxy", "through/HAProxy/rate", Number, &[]),
    Measure("The same: direct", "through/direct/rate", Number, &[]),
    Measure("Their 99th percentile", "through/gate/p99", Seconds, &[Within(1.0, "through/HAProxy/p99")]),
    Measure("The same: HAProxy", "through/HAProxy/p99", Seconds, &[]),
    Measure("The same: direct", "through/direct/p99", Seconds, &[]),
    Measure("Bulk, in a second", "through/gate/bulk", Bytes, &[Reaches("through/HAProxy/bulk")]),
    Measure("The same: HAProxy", "through/HAProxy/bulk", Bytes, &[]),
    Measure("The same: direct", "through/direct/bulk", Bytes, &[]),
    Measure("The sidecar's private memory, idle", "through/gate/idle", Bytes, &[AtMost(5e6)]),
    Measure("The same: HAProxy", "through/HAProxy/idle", Bytes, &[]),
    Measure("With 9,800 open connections", "through/gate/open", Bytes, &[Within(1.0, "through/HAProxy/open")]),
    Measure("The same: HAProxy", "through/HAProxy/open", Bytes, &[]),
    Heading("Step-down among 5 members, until the ClusterIP answers from the new leader"),
    Measure("Plain", "choice/plain", Seconds, &[]),
    Measure("With `check` and `prefer`", "choice/chosen", Seconds, &[Within(1.5, "choice/plain")]),
    Measure("With those and `service.followers`", "choice/followers", Seconds, &[Within(1.5, "choice/plain")]),
    Measure("With `check` and `prefer`, and one check that hangs for its 500 ms", "choice/hung", Seconds, &[Adds(0.5, "choice/chosen")]),
    Count("Failed requests", "choice/failures", Some(0.0)),
    Heading("Drain of the leader's node under load, with `leaveCordonedNodes`"),
    Measure("Until `kubectl drain` ends", "drain/time", Seconds, &[]),
    Count("Requests", "drain/requests", None),
    Count("Failed requests", "drain/failures", Some(0.0)),
    Heading("5,000 Node objects"),
    Measure("Memory", "nodes/many", Bytes, &[Adds(10e6, "nodes/few")]),
    Measure("The same with two nodes", "nodes/few", Bytes, &[]),
    Count("Elections woken by a heartbeat of each", "nodes/woken", Some(0.0)),
    Measure("CPU time for those heartbeats", "nodes/cpu", Seconds, &[]),
    Heading("A command under `zoocrat exec`, from its end until the next command starts"),
    Measure("Step-down", "exec/step-down", Seconds, &[Faster(10.0, "lease/TERM")]),
    Measure("Pod deleted", "exec/deleted", Seconds, &[Faster(10.0, "lease/TERM")]),
    Measure("Private memory of `zoocrat exec`", "exec/memory", Bytes, &[AtMost(5e6)]),
    Heading("A command's node is unplugged, with a grant of 10 s, until the next command starts"),
    Measure("zoocrat", "exec/unplugged", Seconds, &[Faster(1.5, "lease/KILL")]),
    Measure("With the active replica on that node", "exec/replica", Seconds, &[Beside("lease/KILL")]),
    Heading("Patroni switches over; from the change in ZooKeeper until the Service reaches the new primary"),
    Measure("zoocrat", "patroni/zoocrat/reached", Seconds, &[AtMost(0.5)]),
    Measure("Routed by a readiness probe", "patroni/Readiness/reached", Seconds, &[Beside("patroni/zoocrat/reached")]),
    Measure("With no Service, until PostgreSQL is promoted", "patroni/zoocrat/promoted", Seconds, &[]),
    Count("Answers from a read-only server, zoocrat", "patroni/zoocrat/read-only", Some(0.0)),
    Count("The same with the readiness probe", "patroni/Readiness/read-only", None),
    Heading("1,000 elections with grants, idle"),
    Measure("Share of a core", "granted/cpu", Share, &[AtMost(0.15)]),
    Count("Writes, except to the Lease", "granted/writes", Some(0.0)),
    Measure("Memory", "granted/memory", Bytes, &[AtMost(64e6)]),
    Heading("1,000 elections of 5 pods, from a cold start"),
    Measure("zoocrat", "fleet/time", Seconds, &[Within(1.15, "fleet/Floor"), Beside("hundred/time")]),
    Measure("Floor", "fleet/Floor", Seconds, &[Beside("hundred/Floor")]),
    Measure("Writes to the API server", "fleet/writes", Number, &[Beside("hundred/writes")]),
    Measure("CPU time, zoocrat", "fleet/cpu", Seconds, &[Beside("hundred/cpu")]),
    Measure("CPU time, API server", "fleet/kube-apiserver", Seconds, &[Beside("hundred/kube-apiserver")]),
    Measure("CPU time, etcd", "fleet/etcd", Seconds, &[Beside("hundred/etcd")]),
    Measure("CPU time, controller manager", "fleet/kube-controller", Seconds, &[Beside("hundred/kube-controller")]),
    Measure("CPU time, kube-proxy on both nodes", "fleet/kube-proxy", Seconds, &[Beside("hundred/kube-proxy")]),
    Measure("Memory", "fleet/memory", Bytes, &[AtMost(64e6), Grows(10.0, "hundred/memory")]),
    Measure("Memory of each replica, through all the cases below", "fleet/peak", Bytes, &[AtMost(64e6)]),
    Count("ZooKeeper connections", "fleet/connections", Some(1.0)),
    Heading("1,000 elections, idle"),
    Count("Writes, except to the Lease", "idle/writes", Some(0.0)),
    Measure("Share of a core", "idle/cpu", Share, &[AtMost(0.01)]),
    Heading("1,000 elections with a probe each, at the default period: share of a core"),
    Measure("`tcpSocket`", "tcpSocket/zoocrat", Share, &[Within(1.3, "tcpSocket/Floor")]),
    Measure("`tcpSocket`, Floor", "tcpSocket/Floor", Share, &[]),
    Measure("`tcpSocket`, connections a second", "tcpSocket/zoocrat/rate", Number, &[Beside("tcpSocket/Floor/rate")]),
    Measure("`httpGet`", "httpGet/zoocrat", Share, &[Within(1.3, "httpGet/Floor")]),
    Measure("`httpGet`, Floor", "httpGet/Floor", Share, &[]),
    Measure("`httpGet`, connections a second", "httpGet/zoocrat/rate", Number, &[Beside("httpGet/Floor/rate")]),
    Heading("One step-down among 1,000 elections"),
    Measure("Until the Service is rewritten", "among/zoocrat/steered", Seconds, &[Within(1.5, "quiet/zoocrat/steered")]),
    Measure("Until its EndpointSlice follows", "among/zoocrat/sliced", Seconds, &[]),
    Measure("kube-proxy's work on it", "among/zoocrat/proxied", Seconds, &[Beside("quiet/zoocrat/proxied")]),
    Measure("Until the ClusterIP answers", "among/zoocrat/answered", Seconds, &[Within(1.5, "quiet/zoocrat/answered")]),
    Measure("The same, Floor", "among/Floor/answered", Seconds, &[]),
    Count("Failed requests", "among/zoocrat/failures", Some(0.0)),
    Heading("The active replica of 1,000 elections goes; counted from when the standby takes the Lease"),
    Measure("Every seat adopted, after SIGTERM", "TERM/adopted", Seconds, &[AtMost(SESSION.as_secs_f64() / 3.0)]),
    Measure("Every seat adopted, after SIGKILL", "KILL/adopted", Seconds, &[AtMost(SESSION.as_secs_f64() / 3.0)]),
    Measure("Elections run again, after SIGKILL", "KILL/running", Seconds, &[]),
    Count("Leaders that moved", "moved", Some(0.0)),
    Heading("200 of 1,000 leaders are lost at once"),
    Measure("Until all Services are rewritten", "lost/zoocrat/steered", Seconds, &[Within(1.5, "lost/Floor/steered")]),
    Measure("The same, Floor", "lost/Floor/steered", Seconds, &[]),
    Measure("Until all EndpointSlices follow", "lost/zoocrat/slices", Seconds, &[]),
    Measure("The same for Floor", "lost/Floor/slices", Seconds, &[]),
    Heading("A shared ensemble freezes under 1,000 elections, of which 100 have a foreign contender"),
    Measure("Until the first Service is closed", "frozen/first", Seconds, &[]),
    Measure("Until those of the 100 are", "frozen/contested", Seconds, &[AtMost(SESSION.as_secs_f64())]),
    Measure("Until the last is", "frozen/last", Seconds, &[]),
    Measure("From its return until all are open again", "frozen/reopened", Seconds, &[]),
    Heading("1,000 elections, each with grants, a probe, a check, `prefer` and a followers' Service"),
    Measure("Memory of each replica, through a cold start, a kill and a frozen ensemble", "features/peak", Bytes, &[AtMost(64e6)]),
    Measure("Share of a core, idle", "features/cpu", Share, &[]),
    Heading("4,000 elections of 5 pods, from a cold start"),
    Measure("Memory", "size-4000/memory", Bytes, &[Each(1.25, "size-1000/memory")]),
    Measure("The same for 1,000", "size-1000/memory", Bytes, &[]),
    Measure("Instructions", "size-4000/instructions", Billions, &[Each(1.25, "size-1000/instructions")]),
    Measure("The same for 1,000", "size-1000/instructions", Billions, &[]),
    Measure("Writes to the API server", "size-4000/writes", Number, &[Each(1.25, "size-1000/writes")]),
    Measure("The same for 1,000", "size-1000/writes", Number, &[]),
    Measure("Time", "size-4000/time", Seconds, &[Beside("size-1000/time")]),
    Measure("The replica is killed: from the takeover until every seat is adopted", "size-4000/adopted", Seconds, &[Beside("size-1000/adopted")]),
    Measure("Memory of the replica that took over", "size-4000/successor", Bytes, &[Each(1.25, "size-1000/successor")]),
    Count("Leaders that moved", "size-4000/moved", Some(0.0)),
    Heading("A private ensemble freezes for 20 s under 1,000 elections, and comes back empty"),
    Count("Services that changed", "private/closed", Some(0.0)),
    Count("Terms that ended", "private/ended", Some(0.0)),
    Count("Requests to one of the Services", "private/requests", None),
    Count("Failed requests", "private/failures", Some(0.0)),
    Measure("From its return until all are seated again", "private/seated", Seconds, &[]),
    Heading("Other shapes, from a cold start"),
    Measure("1 election of 1 pod", "smallest/time", Seconds, &[]),
    Measure("1 election of 1 pod, CPU time", "smallest/cpu", Seconds, &[]),
    Measure("1 election of 1 pod, memory", "smallest/memory", Bytes, &[]),
    Measure("100 elections", "hundred/time", Seconds, &[]),
    Measure("100 elections, Floor", "hundred/Floor", Seconds, &[]),
    Measure("100 elections, writes to the API server", "hundred/writes", Number, &[]),
    Measure("100 elections, CPU time", "hundred/cpu", Seconds, &[]),
    Measure("100 elections, memory", "hundred/memory", Bytes, &[]),
    Measure("50 members", "members-50/time", Seconds, &[]),
    Measure("50 members, CPU time", "members-50/cpu", Seconds, &[]),
    Measure("50 members, memory", "members-50/memory", Bytes, &[]),
    Measure("500 members", "members-500/time", Seconds, &[Within(10.0, "members-50/time"), BesideNet("members-50/time")]),
    Measure("500 members, CPU time", "members-500/cpu", Seconds, &[Within(10.0, "members-50/cpu"), BesideNet("members-50/cpu")]),
    Measure("500 members, memory", "members-500/memory", Bytes, &[Grows(10.0, "members-50/memory")]),
    Heading("100 elections beside 10,000 unrelated pods"),
    Measure("Cold start", "unrelated/time", Seconds, &[Beside("hundred/time")]),
    Measure("Cold start, memory", "unrelated/memory", Bytes, &[Adds(15e6, "hundred/memory")]),
    Measure("Memory of a standby that takes over", "unrelated/successor", Bytes, &[Adds(15e6, "hundred/successor")]),
    Measure("The same without those pods", "hundred/successor", Bytes, &[]),
    Measure("Every seat adopted, beside those pods", "unrelated/adopted", Seconds, &[AtMost(SESSION.as_secs_f64() / 3.0)]),
    Measure("Elections run again, beside those pods", "unrelated/running", Seconds, &[]),
    Measure("The same without those pods", "hundred/running", Seconds, &[]),
];

/// Renders the table. Rows without samples are left out, and so are targets whose baseline has no samples.
pub fn render(samples: &Samples) -> String {
    let mut table = "| Case | Runs | Median | p95 | Max | Target |\n|---|--:|--:|--:|--:|---|\n".to_owned();
    let mut heading = None;
    for row in ROWS {
        let line = match *row {
            Heading(text) => {
                heading = Some(text);
                None
            }
            Measure(label, name, unit, targets) => samples.get(name).map(|series| {
                let figures = [series.median(), series.p95(), series.max()].map(|value| unit.show(value)).join(" | ");
                let verdicts: Vec<_> = targets.iter().filter_map(|it| it.judge(&series, unit, samples)).collect();
                format!("| {label} | {} | {figures} | {} |\n", series.runs(), verdicts.join("<br>"))
            }),
            Count(label, name, wanted) => samples.get(name).map(|series| {
                let verdict =
                    wanted.map(|it| verdict(series.min() == it && series.max() == it, format!("always {it}")));
                let figures = [series.median(), series.p95(), series.max()].map(|count| format!("{count:.0}"));
                format!("| {label} | {} | {} | {} |\n", series.runs(), figures.join(" | "), verdict.unwrap_or_default())
            }),
        };
        if let Some(line) = line {
            table.extend(heading.take().map(|heading| format!("| **{heading}** | | | | | |\n")));
            table += &line;
        }
    }
    table
}

fn verdict(met: bool, text: String) -> String {
    format!("{}: {text}", if met { "Met" } else { "**Missed**" })
}

impl Target {
    fn judge(self, series: &Series, unit: Unit, samples: &Samples) -> Option<String> {
        let median = series.median();
        Some(match self {
            Faster(times, other) => {
                let ratio = samples.get(other)?.median() / median;
                verdict(ratio >= times, format!("{ratio:.1}× faster than {} (≥ {times})", called(other)))
            }
            Within(times, other) => {
                let ratio = median / samples.get(other)?.median();
                verdict(ratio <= times, format!("{ratio:.2}× {} (≤ {times})", called(other)))
            }
            Reaches(other) => {
                let ratio = median / samples.get(other)?.median();
                verdict(ratio >= 1.0, format!("{ratio:.2}× {} (≥ 1)", called(other)))
            }
            Grows(times, other) => {
                let ratio = net(median, other, samples)?;
                verdict((0.0..=times).contains(&ratio), format!("{ratio:.1}× {}, net (≤ {times})", called(other)))
            }
            Each(times, other) => {
                let ratio = median / 4.0 / samples.get(other)?.median();
                verdict(ratio <= times, format!("{ratio:.2}× for each election (≤ {times})"))
            }
            Adds(most, other) => {
                let more = median - samples.get(other)?.median();
                verdict(more <= most, format!("adds {} (≤ {})", unit.show(more), unit.show(most)))
            }
            Typically(most) => verdict(median <= most, format!("a median of at most {}", unit.show(most))),
            AtMost(most) => verdict(series.max() <= most, format!("at most {}", unit.show(most))),
            BesideNet(other) => format!("{:.1}× net", net(median, other, samples)?),
            Beside(other) => format!("{:.1}× {}", median / samples.get(other)?.median(), called(other)),
        })
    }
}

/// The ratio to the median of another series, once the cost of one election with one pod is taken off both.
fn net(median: f64, other: &str, samples: &Samples) -> Option<f64> {
    let base = samples.get(&format!("smallest/{}", other.rsplit('/').next()?))?.median();
    Some((median - base) / (samples.get(other)?.median() - base))
}

/// A baseline's short name.
fn called(series: &str) -> &'static str {
    let names = [
        ("/HAProxy/", "HAProxy"),
        ("gate/", "no gate"),
        ("kept/quiet/moved", "64 alone"),
        ("kept/", "new connections"),
        ("quiet/zoocrat/", "one election"),
        ("hundred/", "100 elections"),
        ("size-1000/", "1,000 elections"),
        ("choice/plain", "plain"),
        ("patroni/zoocrat/", "zoocrat"),
        ("oldest/zoocrat/", "zoocrat"),
        ("Floor", "Floor"),
        ("Labels", "Labels"),
        ("lease/", "Lease"),
        ("members-50/", "50 members"),
    ];
    names.into_iter().find(|(part, _)| series.contains(part)).unwrap().1
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Seconds if value < 0.005 => format!("{:.2} ms", value * 1e3),
            Seconds if value < 1.0 => format!("{:.0} ms", value * 1e3),
            Seconds if value < 10.0 => format!("{value:.2} s"),
            Seconds => format!("{value:.1} s"),
            Bytes => format!("{:.1} MB", value / 1e6),
            Number => format!("{value:.0}"),
            Billions => format!("{:.1} billion", value / 1e9),
            Share => format!("{:.2}%", value * 1e2),
        }
    }
}
