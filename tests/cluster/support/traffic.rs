//! Real requests, each on a new connection.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{eventually, want};

/// The body of a 200, or what went wrong.
pub async fn http_get(address: &str, path: &str) -> Result<String, String> {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.map(|_| reply)
    };
    let reply =
        timeout(Duration::from_secs(5), exchange).await.map_err(|_| "timed out")?.map_err(|error| error.to_string())?;
    match reply.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => Ok(body.trim().to_owned()),
        _ => Err(reply),
    }
}

/// A steady stream of requests to one address.
pub struct Traffic {
    /// Who answered, with repeats left out, and every failure.
    results: Arc<Mutex<Vec<Result<String, String>>>>,
    _task: JoinSet<()>,
}

impl Traffic {
    /// Returns once the first request has ended.
    pub async fn start(address: String) -> Self {
        let results = Arc::new(Mutex::new(vec![http_get(&address, "/").await]));
        let (mut task, log) = (JoinSet::new(), results.clone());
        task.spawn(async move {
            for _ in 0..50_000 {
                let result = http_get(&address, "/").await;
                {
                    let mut log = log.lock().unwrap();
                    if result.is_err() || log.last() != Some(&result) {
                        log.push(result);
                    }
                }
                sleep(Duration::from_millis(20)).await;
            }
        });
        Self { results, _task: task }
    }

    /// Waits until the latest request was answered by this pod.
    pub async fn await_answer(&self, pod: &str) {
        eventually(&format!("{pod} answers the requests"), async || {
            want!(self.results.lock().unwrap().last().cloned(), Some(Ok(pod.to_owned())));
            Ok(())
        })
        .await;
    }

    pub fn failures(&self) -> Vec<String> {
        self.results.lock().unwrap().iter().filter_map(|result| result.clone().err()).collect()
    }

    pub fn assert_none_failed(self) {
        let results = self.results.lock().unwrap();
        assert!(results.len() > 1 && results.iter().all(Result::is_ok), "{results:?}");
    }

    /// Waits for the last of these pods to answer, and asserts that just they did, in this order, with no failure.
    pub async fn assert_went_to(self, pods: &[&str]) {
        let expected: Vec<Result<String, String>> = pods.iter().map(|pod| Ok((*pod).to_owned())).collect();
        self.await_answer(pods.last().unwrap()).await;
        assert_eq!(*self.results.lock().unwrap(), expected);
    }
}
