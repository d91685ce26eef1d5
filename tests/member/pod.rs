//! A member's process, and the operator's side of its events.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{Engine, engine::general_purpose::STANDARD};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub const UID: &str = "0b9d6f0e-6f0c-4c55-9d53-0f3f1c0a7a11";
/// A time that is longer than any test.
pub const LONG: u64 = 300_000;

pub const OWN_FLAGS: [&str; 2] = ["--port=0", "--log-format=json"];

pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(5));
    }
}

pub fn zoocrat(subcommand: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zoocrat"));
    command
        .arg(subcommand)
        .args(arguments)
        .env("ZOOCRAT_POD_UID", format!("{UID}\n"))
        .env("ZOOCRAT_KEY_FILE", "/dev/null");
    command
}

pub fn key(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

/// The header's value, as the manual describes it.
pub fn sign(key: &Ed25519KeyPair, body: &str) -> String {
    static SENT: AtomicU64 = AtomicU64::new(0);
    let text = format!("test {} {:x}", SENT.fetch_add(1, Ordering::Relaxed), Sha256::digest(body));
    format!("{text} {}", STANDARD.encode(key.sign(text.as_bytes())))
}

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub status: u16,
    pub reading: Option<(String, u64)>,
    pub body: String,
    pub was_killed: bool,
}

pub fn read_reply(mut stream: TcpStream) -> Reply {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    assert!(!text.contains(UID), "{text}");
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let reading = head.lines().find_map(|line| line.strip_prefix("zoocrat-reading: ")?.split_once(' '));
    let reading = reading.map(|(nonce, clock)| (nonce.to_owned(), clock.parse().unwrap()));
    Reply {
        status: head[9..12].parse().unwrap(),
        reading,
        body: body.to_owned(),
        was_killed: head.contains("zoocrat-killed"),
    }
}

pub struct Pod {
    pub process: Child,
    pub folder: TempDir,
    pub port: u16,
}

impl Pod {
    pub fn start(flags: &[&str], script: &str) -> Self {
        Self::spawn(zoocrat("exec", &[&OWN_FLAGS, flags, &["--", "sh", "-c", script]].concat()))
    }

    pub fn sidecar(flags: &[&str]) -> Self {
        Self::spawn(zoocrat("sidecar", &[&OWN_FLAGS, flags].concat()))
    }

    pub fn spawn(mut command: Command) -> Self {
        let folder = TempDir::new().unwrap();
        let log = fs::File::create(folder.path().join("log")).unwrap();
        fs::write(folder.path().join("key"), STANDARD.encode(key(1).public_key())).unwrap();
        command.env("ZOOCRAT_KEY_FILE", "key");
        let mut pod = Self {
            process: command.current_dir(&folder).stdin(Stdio::piped()).stderr(log).spawn().unwrap(),
            folder,
            port: 0,
        };
        let first: Value = serde_json::from_str(pod.await_file("log").lines().next().unwrap()).unwrap();
        pod.port = first["port"].as_u64().unwrap().try_into().unwrap();
        pod
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    pub fn await_file(&self, name: &str) -> String {
        eventually(&format!("{name} is written"), || Some(self.file(name)).filter(|text| text.ends_with('\n')))
    }

    /// Returns the id of the process that has written its id to this file.
    pub fn pid(&self, name: &str) -> Pid {
        Pid::from_raw(self.await_file(name).trim().parse().unwrap()).unwrap()
    }

    /// Which of the processes that have written the files `command` and `detached` exist.
    pub fn running(&self) -> [bool; 2] {
        ["command", "detached"].map(|name| Path::new(&format!("/proc/{}", self.pid(name))).exists())
    }

    pub fn send_raw(&self, body: &str) -> TcpStream {
        self.send_with(&sign(&key(1), body), body)
    }

    pub fn send_with(&self, signature: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let request = format!(
            "POST / HTTP/1.1\r\nHost: pod\r\nZoocrat-Signature: {signature}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, event: &str, term: u64, grant: &Value) -> TcpStream {
        self.send_raw(&json!({"event": event, "reason": "", "podUID": UID, "term": term, "grant": grant}).to_string())
    }

    /// `notLeader`, with this many milliseconds for the command to stop.
    pub fn dismiss(&self, term: u64, delay: u64, limit: u64) -> TcpStream {
        let stop = json!({"delayMilliseconds": delay, "limitMilliseconds": limit});
        self.send_raw(
            &json!({"event": "notLeader", "reason": "", "podUID": UID, "term": term, "stop": stop}).to_string(),
        )
    }

    pub fn call(&self, event: &str, term: u64, grant: &Value) -> Reply {
        read_reply(self.send(event, term, grant))
    }

    /// A grant of 10 seconds, which ends in this many milliseconds.
    pub fn grant(&self, term: u64, left: u64) -> Value {
        let (nonce, clock) = self.call("stillLeader", term, &Value::Null).reading.unwrap();
        json!({"nonce": nonce, "until": clock + left, "seconds": 10})
    }

    pub fn lead(&self, term: u64, left: u64) -> Value {
        let grant = self.grant(term, left);
        assert_eq!(self.call("isLeader", term, &grant).status, 200);
        grant
    }

    /// An event for a pod that has a sidecar or a gate. `member` and `more` add fields.
    pub fn send_member(&self, event: &str, term: u64, member: &Value, more: Value) -> TcpStream {
        let mut body = json!({"event": event, "reason": "", "podUID": UID, "term": term, "member": member});
        body.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.send_raw(&body.to_string())
    }

    pub fn tell(&self, event: &str, term: u64, member: &Value) -> Reply {
        read_reply(self.send_member(event, term, member, Value::Null))
    }

    /// Promotes a sidecar with no grant.
    pub fn promote(&self, term: u64, member: &Value) -> Reply {
        let mut member = member.clone();
        member["nonce"] = json!(self.tell("stillLeader", term, &member).reading.unwrap().0);
        let leader = json!({"leader": {"id": "own", "pod": "own", "ip": member["ip"]}});
        read_reply(self.send_member("isLeader", term, &member, leader))
    }

    /// Sends an event with a grant of 10 seconds, which ends in this many milliseconds.
    pub fn grant_member(&self, event: &str, term: u64, member: &Value, left: u64) -> Reply {
        let (nonce, clock) = self.tell("stillLeader", term, member).reading.unwrap();
        let grant = json!({"grant": {"nonce": nonce, "until": clock + left, "seconds": 10}});
        read_reply(self.send_member(event, term, member, grant))
    }

    /// The private memory, in kilobytes.
    pub fn memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn await_exit(&mut self) -> Option<i32> {
        eventually("zoocrat exits", || self.process.try_wait().unwrap()).code()
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
