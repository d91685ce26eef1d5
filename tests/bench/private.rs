//! A private ensemble freezes, and then comes back empty, under 1,000 elections.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::{
    fleet::{self, ELECTIONS, MEMBERS, SESSION},
    load::{self, Load},
    mirror::Mirror,
    phantoms::Phantoms,
    samples::Samples,
    server::Server,
    support::*,
};

pub async fn measure(w: &World, samples: &mut Samples) {
    let (phantoms, mut zookeeper) = (Phantoms::start(w).await, w.zookeeper().await);
    let elections = phantoms.elections(w, ELECTIONS, MEMBERS).await;
    let (names, services) = (fleet::names(&elections, ""), fleet::names(&elections, "-leader"));
    let settings =
        json!({"ensembles": {"default": ensemble(json!({"connectString": zookeeper.address, "private": true}))}});
    let _replicas = [w.spawn_operator(settings.clone(), &[]), w.spawn_operator(settings, &[])];
    let leaders = Mirror::leaders(w).await;
    leaders.await_all(&names, |_, _| true).await;
    fleet::await_endpoints(w, &elections).await;

    let reply = "HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nphantom";
    let _server = Server::start(8080, move || Some(reply.to_owned()));
    w.await_answer(&services[0], "phantom").await;
    let (terms, selectors) = (fleet::terms(w).await, Mirror::selectors(w).await);
    let (began, load) = (Instant::now(), Load::start(&w.address(&services[0]).await.unwrap()));

    zookeeper.pause().await;
    sleep(SESSION + Duration::from_secs(5)).await;
    zookeeper.restart_empty().await;
    let returned = Instant::now();
    let is_seated = async || {
        sleep(Duration::from_millis(200)).await;
        let seats: usize = zookeeper.figure("zk_ephemerals_count").await?.parse().unwrap();
        if seats > ELECTIONS * MEMBERS { Ok(()) } else { Err(format!("{seats} seats")) }
    };
    eventually("every member is seated again", is_seated).await;
    samples.add_time("private/seated", returned.elapsed());
    leaders.await_all(&names, |_, _| true).await;

    let requests = load.finish().await;
    samples.add_count("private/requests", requests.len());
    samples.add_count("private/failures", load::failures(&requests));
    samples.add_count("private/closed", selectors.changed_since(began));
    let ended = fleet::terms(w).await.into_iter().zip(terms).filter(|(now, then)| now != then);
    samples.add_count("private/ended", ended.count());
}
