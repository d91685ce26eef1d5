//! The checker of the promise Exclusive: clients that write to Redis, and record when they asked and which term answered.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    os::fd::AsFd,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{eventually, lab_folder, want};

/// The promote hook that lets a server say in which term it answers.
pub const NOTE_TERM: &str = r#"--on-promote=redis-cli -e SET term "$ZOOCRAT_TERM""#;
const PAUSE: Duration = Duration::from_millis(5);
/// A client waits this long for a reply. So a request is still open when a frozen pod wakes.
const READ_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub sent: Instant,
    pub received: Instant,
    pub term: i64,
}

/// A client stops when its record is dropped.
#[derive(Default)]
pub struct Writers {
    records: BTreeMap<(String, SocketAddr), Arc<Mutex<Vec<Answer>>>>,
    retired: Vec<Answer>,
}

impl Writers {
    /// Starts a client in this node's own network. The client keeps its connection for as long as that works.
    pub fn add(&mut self, node: &str, address: &str) {
        let init = fs::read_to_string(lab_folder().join("pid").join(node)).unwrap();
        let network = File::open(format!("/proc/{}/ns/net", init.trim())).unwrap();
        let address: SocketAddr = address.parse().unwrap();
        let record = Arc::downgrade(self.records.entry((node.to_owned(), address)).or_default());
        thread::spawn(move || {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            let mut kept = None;
            while let Some(record) = record.upgrade() {
                match write(address, &mut kept) {
                    Ok(answer) => record.lock().unwrap().push(answer),
                    Err(_) => kept = None,
                }
                drop(record);
                thread::sleep(PAUSE);
            }
        });
    }

    /// Stops the clients of an address, and keeps what they have recorded.
    pub fn retire(&mut self, address: &str) {
        for (_, record) in self.records.extract_if(.., |(_, dialled), _| dialled.to_string() == address) {
            self.retired.extend(record.lock().unwrap().iter());
        }
    }

    /// The latest term that has answered any client.
    pub fn latest_term(&self) -> i64 {
        self.records.values().filter_map(|record| Some(record.lock().unwrap().last()?.term)).max().unwrap_or_default()
    }

    /// Waits until this term has answered a new request of each client.
    pub async fn await_all_in(&self, term: i64) {
        let since = Instant::now();
        eventually(&format!("term {term} answers every client"), async || {
            for (client, record) in &self.records {
                let last = record.lock().unwrap().last().filter(|answer| answer.sent > since).map(|answer| answer.term);
                want!((client, last), (client, Some(term)));
            }
            Ok(())
        })
        .await;
    }

    pub fn answers(&self) -> Vec<Answer> {
        let live = self.records.values().flat_map(|record| record.lock().unwrap().clone());
        live.chain(self.retired.iter().copied()).collect()
    }

    /// The answers to requests that were sent after a later term had answered some client.
    pub fn violations(&self) -> Vec<Answer> {
        let (mut answers, mut first_of_term) = (self.answers(), BTreeMap::new());
        answers.sort_by_key(|answer| answer.received);
        for answer in &answers {
            first_of_term.entry(answer.term).or_insert(answer.received);
        }
        answers.retain(|answer| first_of_term.range(answer.term + 1..).any(|(_, first)| *first < answer.sent));
        answers
    }
}

fn write(address: SocketAddr, kept: &mut Option<BufReader<TcpStream>>) -> io::Result<Answer> {
    let connection = match kept {
        Some(connection) => connection,
        None => kept.insert(BufReader::new(TcpStream::connect_timeout(&address, Duration::from_secs(1))?)),
    };
    connection.get_ref().set_read_timeout(Some(READ_TIMEOUT))?;
    let (sent, mut line) = (Instant::now(), String::new());
    connection.get_ref().write_all(b"INCRBY term 0\r\n")?;
    connection.read_line(&mut line)?;
    let term = line.trim().strip_prefix(':').and_then(|term| term.parse().ok());
    Ok(Answer { sent, received: Instant::now(), term: term.ok_or(io::ErrorKind::InvalidData)? })
}
