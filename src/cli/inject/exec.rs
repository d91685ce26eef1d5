//! The changes that put a workload's program under `zoocrat exec`.

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Container;
use serde_json::{Value, json};

use super::{
    election, probe,
    workload::{self, Changed, PROGRAM, Workload, add, runs_zoocrat},
};
use crate::{
    api::{StopSignal, keys},
    cli::member_flags::ExecFlags,
};

/// A pod that is Ready while it is on trial must not count as available before the trial has ended.
const MIN_READY_SECONDS: i64 = 15;
/// A grant of this length outlasts the loss of the operator's active replica.
const GRANT_SECONDS: u64 = 20;
const MAX_GRANT_SECONDS: u64 = 300;

pub fn inject(
    workload: &mut Workload<'_>,
    wanted: Option<&str>,
    image: Option<&str>,
    flags: &ExecFlags,
) -> anyhow::Result<Changed> {
    let typed = workload.read()?;
    let (index, container) = workload::choose(&typed, wanted, runs_zoocrat)?;
    let (command, flags) = command_line(container, flags)?;
    workload::check_conflicts(&typed, container, &container.name, &flags.member)?;

    let changed = &mut workload.template()?["spec"]["containers"][index];
    workload::equip(changed, &typed, command, &flags.member);
    replace_probes(changed, flags.member.port);
    let removed = container.liveness_probe.as_ref().filter(|_| changed["livenessProbe"].is_null());
    workload.provide(&typed, container, image)?;
    if !workload.is_pod() {
        add(
            &mut workload.template()?["spec"]["readinessGates"],
            "conditionType",
            json!({"conditionType": keys::RELEASE}),
        );
        let seconds = &mut workload.object["spec"]["minReadySeconds"];
        *seconds = json!(seconds.as_i64().unwrap_or_default().max(MIN_READY_SECONDS));
    }
    let probe = keep_probe(
        workload.template()?,
        removed.and_then(|it| probe::for_election(it, container.startup_probe.as_ref())),
    )?;
    let has_hook = container.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.post_start.is_some());
    let has_claim = typed.volumes.iter().flatten().any(|volume| volume.persistent_volume_claim.is_some());
    let serves = container.ports.iter().flatten().any(|port| port.container_port != i32::from(flags.member.port))
        && flags.member.gates.is_empty();
    let notes = [
        (true, "Its program does not start without it."),
        (
            true,
            "The program starts again whenever it exits. For a scheduled job, add mode: Selector and turns.schedule.",
        ),
        (serves, "A Service of these pods also reaches the standbys, until you label it zoocrat.io/election=NAME."),
        (probe.is_some(), "The probe takes the place of the program's liveness probe, which a standby would fail."),
        (
            removed.is_some() && probe.is_none(),
            "The liveness probe was removed. To replace a leader that hangs, add: probe: {tcpSocket: {port: PORT}, leaderOnly: true}",
        ),
        (has_hook, "The postStart hook also runs on a standby, and must succeed without the program."),
        (has_claim, "Standbys mount the persistent volume too. With ReadWriteOnce, all pods must be on one node."),
    ];
    let spec = json!({
        "path": "/jobs/{namespace}/{name}",
        "listener": {"port": flags.member.port, "grantSeconds": grant_seconds(&flags)?},
        "probe": probe,
        "service": election::service(&flags.member),
    });
    Ok(Changed { spec, notes: notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect() })
}

/// The short grace must be less than half the grant.
fn grant_seconds(flags: &ExecFlags) -> anyhow::Result<u64> {
    let seconds = GRANT_SECONDS.max(flags.grace.unwrap_or_default().saturating_mul(2).as_secs().saturating_add(1));
    ensure!(
        seconds <= MAX_GRANT_SECONDS,
        "--grace must be less than {} s. It applies only when a grant runs out; an ordinary stop gets the pod's grace period",
        MAX_GRANT_SECONDS / 2
    );
    Ok(seconds)
}

/// Stores a new probe in the pod's annotations, or reads the stored one. So a second run prints the same election.
fn keep_probe(pod: &mut Value, new: Option<Value>) -> anyhow::Result<Option<Value>> {
    let Some(probe) = new else {
        let stored = pod["metadata"]["annotations"][keys::PROBE].as_str().map(serde_json::from_str);
        return stored.transpose().with_context(|| format!("its annotation {} cannot be read", keys::PROBE));
    };
    let is_map = |value: &Value| value.is_object() || value.is_null();
    ensure!(is_map(&pod["metadata"]) && is_map(&pod["metadata"]["annotations"]), "its pod's annotations are not a map");
    pod["metadata"]["annotations"][keys::PROBE] = json!(probe.to_string());
    Ok(Some(probe))
}

/// The container's new command, and the flags in it. A container that is under `exec` already keeps its flags, unless new
/// ones are given.
fn command_line(container: &Container, flags: &ExecFlags) -> anyhow::Result<(Vec<String>, ExecFlags)> {
    let Container { name, image, command, lifecycle, .. } = container;
    let mut words = flags.words();
    let program = match command.as_deref().unwrap_or_default() {
        [] => bail!(
            "container {name} has no command, and the image's entrypoint is not known here; put the entrypoint into \
             command, and the image's Cmd into args if there are none. This prints both: docker image inspect --format \
             '{{{{json .Config.Entrypoint}}}} {{{{json .Config.Cmd}}}} {{{{.Config.StopSignal}}}}' {}",
            image.as_deref().unwrap_or("IMAGE")
        ),
        [program, exec, rest @ ..] if program == PROGRAM && exec == "exec" => {
            let end = rest.iter().position(|word| word == "--");
            let (earlier, program) = rest.split_at(end.context("its command runs zoocrat exec with no --")?);
            words = if words.is_empty() { earlier.to_vec() } else { words };
            &program[1..]
        }
        _ if runs_zoocrat(container) => bail!("container {name} already runs zoocrat exec, in a way of its own"),
        program => program,
    };
    let declared = lifecycle.as_ref().and_then(|lifecycle| lifecycle.stop_signal.as_ref());
    if let Some(signal) = declared.filter(|_| !words.iter().any(|word| word.starts_with("--stop-signal"))) {
        let signal = StopSignal::parse(signal).map_err(anyhow::Error::msg).context("lifecycle.stopSignal")?;
        words.push(format!("--stop-signal={signal}"));
    }
    let flags = workload::parse_flags(&words)?;
    let start = [PROGRAM, "exec"].map(str::to_owned).into_iter().chain(words).chain(["--".to_owned()]);
    Ok((start.chain(program.iter().cloned()).collect(), flags))
}

/// A standby runs no program, and would fail the program's probes.
fn replace_probes(container: &mut Value, port: u16) {
    let own = container["ports"].as_array().into_iter().flatten().find(|it| it["containerPort"] == port);
    let names = [json!(port), own.map(|it| it["name"].clone()).unwrap_or_default()];
    let asks_exec = |probe: &Value| probe.pointer("/tcpSocket/port").is_some_and(|target| names.contains(target));
    if let Some(fields) = container.as_object_mut() {
        fields.retain(|field, probe| !field.ends_with("Probe") || asks_exec(probe));
        fields.entry("readinessProbe").or_insert(json!({"tcpSocket": {"port": port}, "periodSeconds": 2}));
    }
}
