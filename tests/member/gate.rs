//! A leader's gate, between clients and a server that the test plays.

use std::{
    io::{ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    process::Command,
    thread,
    time::Duration,
};

use rustix::process::Signal;
use serde_json::{Value, json};
use socket2::{Domain, SockRef, Socket, Type};

use crate::pod::*;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

/// A socket that keeps its port from other tests, and refuses connections until somebody listens there.
fn reserve(ip: &str) -> (Socket, SocketAddr) {
    let address = SocketAddr::new(ip.parse().unwrap(), 0);
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None).unwrap();
    socket.bind(&address.into()).and_then(|()| socket.set_reuse_address(true)).unwrap();
    socket.set_read_timeout(PATIENCE).unwrap();
    let bound = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, bound)
}

struct Gated {
    pod: Pod,
    gate: SocketAddr,
    server: TcpListener,
    member: Value,
}

impl Gated {
    /// The pod has this address, and may open this many files. Its server does not listen yet.
    fn start(ip: &str, files: u32, flags: &[&str]) -> Self {
        let ((_reserved, gate), (server, address)) = (reserve("::"), reserve(ip));
        let (port, mut command) = (gate.port(), Command::new("prlimit"));
        command.args([&format!("--nofile={files}"), env!("CARGO_BIN_EXE_zoocrat"), "sidecar"]).args(OWN_FLAGS);
        command.arg(format!("--gate={port}:{}", address.port())).args(flags).env("ZOOCRAT_POD_UID", UID);
        let member = json!({"ip": ip, "gates": [port], "timeoutSeconds": 30});
        Self { pod: Pod::spawn(command), gate: SocketAddr::new(address.ip(), port), server: server.into(), member }
    }

    fn listen(&self) {
        SockRef::from(&self.server).listen(1024).unwrap();
    }

    fn leading(ip: &str) -> Self {
        let gated = Self::start(ip, 1024, &[]);
        gated.lead(LONG);
        gated
    }

    /// The server listens, and the pod gets a grant that ends in this many milliseconds.
    fn lead(&self, left: u64) {
        self.listen();
        assert_eq!(self.pod.grant_member("isLeader", 1, &self.member, left).status, 200);
        assert_eq!(rest(&self.accept()).unwrap(), b"", "the sidecar has tried the server's port");
    }

    fn dial(&self) -> TcpStream {
        let client = TcpStream::connect(self.gate).unwrap();
        client.set_read_timeout(PATIENCE).unwrap();
        client
    }

    fn accept(&self) -> TcpStream {
        self.server.accept().unwrap().0
    }

    /// The client's end and the server's end of a connection that the gate has begun to pass on.
    fn connect(&self) -> (TcpStream, TcpStream) {
        let (mut client, mut server) = (self.dial(), self.accept());
        server.write_all(b"!").and_then(|()| client.read_exact(&mut [0])).unwrap();
        (client, server)
    }
}

fn rest(mut stream: &TcpStream) -> Result<Vec<u8>, ErrorKind> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map(|_| bytes).map_err(|error| error.kind())
}

#[test]
fn a_server_may_speak_first_and_either_side_may_half_close_or_reset_in_both_ip_families() {
    for ip in ["127.0.0.1", "::1"] {
        let gated = Gated::leading(ip);
        for is_client_first in [true, false] {
            let (client, server) = gated.connect();
            let (mut first, mut second) = if is_client_first { (client, server) } else { (server, client) };
            first.write_all(b"question").and_then(|()| first.shutdown(Shutdown::Write)).unwrap();
            assert_eq!(rest(&second).unwrap(), b"question");
            let answer = Vec::from_iter((0..8_000_000).map(|index: u32| (index % 251) as u8));
            thread::scope(|scope| {
                let answer = &answer;
                scope.spawn(move || second.write_all(answer).unwrap());
                assert!(rest(&first).unwrap() == *answer);
            });

            let (client, server) = gated.connect();
            let (first, second) = if is_client_first { (client, server) } else { (server, client) };
            SockRef::from(&first).set_linger(Some(Duration::ZERO)).unwrap();
            drop(first);
            assert_eq!(rest(&second), Err(ErrorKind::ConnectionReset));
        }
    }
}

#[test]
fn clients_are_held_until_the_hook_has_ended_and_the_server_listens_and_are_reset_before_the_demote_hook() {
    let gated = Gated::start(
        "127.0.0.1",
        1024,
        &["--on-promote=echo >promoted", "--on-demote=echo >demoting; until [ -e go ]; do sleep 0.01; done"],
    );
    let (pod, mut client) = (&gated.pod, gated.dial());
    client.write_all(b"?").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(pod.promote(1, &gated.member).status, 200));
        pod.await_file("promoted");
        gated.listen();
    });
    assert_eq!(rest(&gated.accept()).unwrap(), b"", "the sidecar has tried the server's port");
    let mut server = gated.accept();
    server.read_exact(&mut [0]).unwrap();

    let call = pod.send_member("notLeader", 1, &gated.member, Value::Null);
    pod.await_file("demoting");
    for end in [&client, &server] {
        end.set_nonblocking(true).unwrap();
        assert_eq!(rest(end), Err(ErrorKind::ConnectionReset));
    }
    std::fs::write(pod.folder.path().join("go"), "").unwrap();
    assert_eq!(read_reply(call).status, 200);
    assert_eq!(rest(&gated.dial()), Err(ErrorKind::ConnectionReset), "no leader has come");
    gated.server.set_nonblocking(true).unwrap();
    assert_eq!(gated.server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_pod_whose_server_does_not_listen_on_the_pods_address_refuses_to_lead() {
    let mut gated = Gated::start("127.0.0.1", 1024, &[]);
    gated.listen();
    (gated.member["ip"], gated.member["timeoutSeconds"]) = (json!("127.0.0.2"), json!(2));
    let (reply, port) = (gated.pod.promote(1, &gated.member), gated.server.local_addr().unwrap().port());
    let words = format!("the gate finds no server at 127.0.0.2:{port}; the server must listen on the pod's address");
    assert_eq!((reply.status, reply.body), (500, words));
}

#[test]
fn a_gate_that_wakes_after_its_grant_passes_nothing() {
    let [gated, witness] = [(); 2].map(|()| Gated::start("127.0.0.1", 1024, &[]));
    let [(mut client, server), (other, _other_server)] = [&gated, &witness].map(|gated| {
        gated.lead(6000);
        gated.connect()
    });
    gated.pod.signal(Signal::STOP);
    assert_eq!(rest(&other), Err(ErrorKind::ConnectionReset), "the later grant runs out");
    client.write_all(b"write").unwrap();
    gated.pod.signal(Signal::CONT);
    assert_eq!((&server).read(&mut [0]).map_err(|error| error.kind()), Err(ErrorKind::ConnectionReset));
}

#[test]
fn stalled_readers_cost_no_memory_and_hold_up_nobody() {
    let gated = Gated::leading("127.0.0.1");
    let (before, piece) = (gated.pod.memory(), [7; 1 << 16]);
    let stalled = Vec::from_iter((0..20).map(|_| {
        let (client, mut server) = gated.connect();
        server.set_write_timeout(Some(Duration::from_millis(50))).unwrap();
        let written: usize = (0..2000).map_while(|_| server.write(&piece).ok()).sum();
        assert!(written < 100_000_000, "the gate takes whatever it is given");
        (client, written)
    }));
    gated.connect();
    assert!(gated.pod.memory() < before + 2000);
    for (client, written) in stalled {
        assert_eq!(rest(&client).unwrap().len(), written);
    }
}

#[test]
fn a_gate_that_is_full_resets_new_clients_and_still_takes_renewals_and_runs_hooks() {
    let gated = Gated::start("127.0.0.1", 356, &["--on-demote=echo >demoted"]);
    gated.lead(LONG);
    let mut kept = Vec::from_iter((0..50).map(|_| gated.connect()));
    for _ in 0..500 {
        let result = TcpStream::connect(gated.gate).map_err(|error| error.kind()).and_then(|client| rest(&client));
        assert_eq!(result, Err(ErrorKind::ConnectionReset));
    }
    assert!(gated.pod.file("log").contains("resetting new clients, since 50 are connected"));
    assert_eq!(gated.pod.grant_member("stillLeader", 1, &gated.member, LONG).status, 200);
    let (client, server) = &mut kept[0];
    client.write_all(b"?").and_then(|()| server.read_exact(&mut [0])).unwrap();
    assert_eq!(gated.pod.tell("notLeader", 1, &gated.member).status, 200);
    assert_eq!(gated.pod.file("demoted"), "\n");
}

/// The client closes first, so the gate's port is in TIME_WAIT when its turn comes again.
#[test]
fn more_short_connections_than_the_gate_has_source_ports_all_get_through() {
    let gated = Gated::leading("127.0.0.1");
    for _ in 0..6000 {
        let (client, server) = gated.connect();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(rest(&server).unwrap(), b"");
        drop(server);
        assert_eq!(rest(&client).unwrap(), b"");
    }
}
