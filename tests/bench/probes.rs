//! What 1,000 probes cost the operator, beside a Floor: a bare client that makes the same connections.

use std::{net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, interval_at, sleep},
};

use crate::{
    fleet, gauges,
    phantoms::Election,
    samples::Samples,
    server::{Server, one_thread},
    support::*,
};

const WINDOW: Duration = Duration::from_secs(10);
/// How often the operator probes a leader by default, and the member that is next.
const PERIODS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(5)];
const REQUEST: &[u8] =
    b"GET / HTTP/1.1\r\nHost: 10.250.0.1:20000\r\nUser-Agent: floor/0.0.0\r\nConnection: close\r\nAccept: */*\r\n\r\n";
const REPLY: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok";

/// Measures each kind of probe, and leaves the elections without a probe, as they were before.
pub async fn measure(w: &World, elections: &[Election], operator: &OperatorProcess, samples: &mut Samples) {
    for handler in ["tcpSocket", "httpGet"] {
        let (port, is_http) = (free_port(), handler == "httpGet");
        let server = Server::start(port, move || is_http.then(|| REPLY.to_owned()));
        let mut record = async |who: &str, cpu_time: &dyn Fn() -> Duration| {
            let (cpu, connections) = (cpu_time(), server.connections());
            sleep(WINDOW).await;
            samples.add(&format!("{handler}/{who}"), (cpu_time() - cpu).div_duration_f64(WINDOW));
            let rate = (server.connections() - connections) as f64 / WINDOW.as_secs_f64();
            samples.add(&format!("{handler}/{who}/rate"), rate);
        };

        let floor = one_thread();
        let thread = floor.spawn(async { std::fs::canonicalize("/proc/thread-self").unwrap() }).await.unwrap();
        for (index, election) in elections.iter().enumerate() {
            for (member, period) in election.members.iter().zip(PERIODS) {
                let first = Instant::now() + period.mul_f64(index as f64 / elections.len() as f64);
                floor.spawn(probe(SocketAddr::new(member.ip, port), is_http, first, period));
            }
        }
        record("Floor", &|| gauges::thread_time(&thread).unwrap()).await;
        floor.shutdown_background();

        fleet::edit(w, elections, json!({"probe": {handler: {"port": port}}})).await;
        record("zoocrat", &|| gauges::cpu_time(operator)).await;
        fleet::edit(w, elections, json!({"probe": null})).await;
    }
}

/// Floor's probe, which has no time limit and parses nothing.
async fn probe(address: SocketAddr, is_http: bool, first: Instant, period: Duration) {
    let mut ticks = interval_at(first, period);
    loop {
        ticks.tick().await;
        let mut stream = TcpStream::connect(address).await.unwrap();
        if is_http {
            stream.write_all(REQUEST).await.unwrap();
            stream.read_to_end(&mut Vec::with_capacity(2 * REPLY.len())).await.unwrap();
            stream.set_zero_linger().unwrap();
        }
    }
}
