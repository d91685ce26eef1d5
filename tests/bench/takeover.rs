//! A standby replica takes over the seats.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::{gauges, phantoms::Election, support::*};

/// Starts a standby, and ends the active replica. The time is from the Lease's `acquireTime` to the last seat's `ctime`.
pub async fn replace(w: &World, mut active: Operator, signal: &str, elections: &[Election]) -> (Operator, Duration) {
    let (standby, Znodes { client, path }) = (gauges::start_operator(w), w.znodes("").await);
    eventually("the standby is ready", async || http_get(&standby.address, "/readyz").await).await;
    let mut seats = Vec::new();
    for election in elections {
        let path = format!("{path}/{}", election.name);
        seats.extend(client.list_children(&path).await.unwrap().iter().map(|seat| format!("{path}/{seat}")));
    }
    let stat = async |seat: &str| client.check_stat(seat).await.unwrap().expect("a seat has expired");
    let old_session = stat(&seats[0]).await.ephemeral_owner;

    active.end(signal).await;
    w.await_active(&standby).await;
    let mut last = 0;
    // One at a time and from the back, so that the asking slows nothing down.
    for seat in seats.iter().rev() {
        let adopted = async || {
            let stat = stat(seat).await;
            if stat.ephemeral_owner == old_session { Err(seat.clone()) } else { Ok(stat.ctime) }
        };
        last = last.max(eventually("the seat is adopted", adopted).await);
    }
    let taken: Timestamp = text(&w.get("leases/zoocrat").await["spec"]["acquireTime"]).parse().unwrap();
    (standby, Timestamp::from_millisecond(last).unwrap().duration_since(taken).try_into().unwrap())
}
