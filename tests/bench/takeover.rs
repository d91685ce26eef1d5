//! A standby replica takes over the seats.

use k8s_openapi::jiff::Timestamp;

use crate::{gauges, phantoms::Election, samples::Samples, support::*};

/// Starts a standby, and ends the active replica. Times count from the Lease's `acquireTime`: to the last seat's
/// `ctime`, and to the repair of a label, which shows that the standby has all its lists and runs the elections.
pub async fn replace(
    w: &World,
    mut active: OperatorProcess,
    signal: &str,
    elections: &[Election],
    name: &str,
    samples: &mut Samples,
) -> OperatorProcess {
    let (standby, Znodes { client, path }) = (gauges::start_operator(w), w.znodes("").await);
    eventually("the standby is ready", async || http_get(&standby.address, "/readyz").await).await;
    // The standby must have listed the elections, like a replica that has stood by for long. Nothing outside the
    // standby shows when that list is complete.
    w.outlast(std::time::Duration::from_secs(elections.len() as u64 / 200)).await;
    let mut seats = Vec::new();
    for election in elections {
        let path = format!("{path}/{}", election.name);
        seats.extend(client.list_children(&path).await.unwrap().iter().map(|seat| format!("{path}/{seat}")));
    }
    let stat = async |seat: &str| client.check_stat(seat).await.unwrap().expect("a seat has expired");
    let old_session = stat(&seats[0]).await.ephemeral_owner;

    active.end(signal).await;
    let election = elections.last().unwrap();
    let pod = format!("pods/{}", election.members.last().unwrap().name);
    w.label(&pod, json!({format!("role.zoocrat.io/{}", election.name): null})).await;
    w.await_field(&pod, &format!("/metadata/labels/role.zoocrat.io~1{}", election.name), json!("follower")).await;
    let (running, mut last) = (Timestamp::now(), 0);
    for seat in &seats {
        let adopted = async || {
            let stat = stat(seat).await;
            if stat.ephemeral_owner == old_session { Err(seat.clone()) } else { Ok(stat.ctime) }
        };
        last = last.max(eventually("the seat is adopted", adopted).await);
    }
    let taken: Timestamp = text(&w.get("leases/zoocrat").await["spec"]["acquireTime"]).parse().unwrap();
    for (event, at) in [("adopted", Timestamp::from_millisecond(last).unwrap()), ("running", running)] {
        samples.add(&format!("{name}/{event}"), at.duration_since(taken).as_secs_f64());
    }
    standby
}
