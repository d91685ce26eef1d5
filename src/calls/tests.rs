//! Odd, endless and random replies.

use fastrand::Rng;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncWriteExt, DuplexStream, duplex, sink};

use super::{
    grpc,
    metered::{MAX_REPLY, Metered},
    probe::{fetch, number},
};
use crate::{
    election::{Fault, Outcome},
    tests::{mutated, seeds},
};

/// A cluster test holds each verdict against the kubelet's.
#[derive(Deserialize)]
struct Case {
    reply: String,
    passes: bool,
}

fn cases() -> Vec<Case> {
    serde_json::from_str(include_str!("replies.json")).unwrap()
}

/// A server that sends `start` in pieces of this size, and then repeats `again` until the client hangs up.
fn server(start: &[u8], again: &[u8], piece: usize) -> Metered<DuplexStream> {
    let ((client, server), start, again) = (duplex(piece), start.to_vec(), again.repeat(100));
    let (mut input, mut output) = tokio::io::split(server);
    tokio::spawn(async move { tokio::io::copy(&mut input, &mut sink()).await });
    tokio::spawn(async move {
        output.write_all(&start).await?;
        for _ in 0..100 * MAX_REPLY * usize::from(!again.is_empty()) / again.len().max(1) {
            output.write_all(&again).await?;
        }
        output.shutdown().await
    });
    Metered::new(client, MAX_REPLY)
}

async fn get(stream: Metered<DuplexStream>) -> Result<Outcome, Fault> {
    let get = serde_json::from_value(json!({"port": 80, "path": "/"})).unwrap();
    fetch(stream, "[::1]:80".parse().unwrap(), &get, |body| number(body).map_or(Outcome::Done, Outcome::Number)).await
}

async fn check_health(stream: Metered<DuplexStream>) -> Result<(), Fault> {
    grpc::check_health(stream, "[::1]:80".parse().unwrap(), &serde_json::from_value(json!({"port": 80})).unwrap()).await
}

const SETTINGS: &[u8] = b"\0\0\0\x04\0\0\0\0\0";

#[tokio::test]
async fn replies_are_judged_as_the_kubelet_judges_them() {
    for Case { reply, passes } in cases() {
        for piece in [1, 5, 4096] {
            let verdict = get(server(reply.as_bytes(), b"", piece)).await;
            assert_eq!(verdict.is_ok(), passes, "{reply:?} by {piece}: {verdict:?}");
        }
    }
}

#[tokio::test]
async fn a_reply_that_is_all_framing_ends_at_the_limit() {
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    for (start, again) in
        [("", "HTTP/1.1 102 Processing\r\n\r\n"), ("HTTP/1.1", " "), ("HTTP/1.1 200 ", "OK"), (chunked, "0")]
    {
        let fault = get(server(start.as_bytes(), again.as_bytes(), 4096)).await.unwrap_err();
        assert!(fault.message.ends_with("it has sent more than 256 KiB"), "{start:?}: {fault}");
    }
    let fault = check_health(server(SETTINGS, b"\0\0\x08\x06\0\0\0\0\0pingping", 4096)).await.unwrap_err();
    assert!(fault.message.contains("it has sent more than 256 KiB"), "{fault}");
}

#[tokio::test]
async fn a_mutated_reply_gets_the_same_verdict_however_it_arrives() {
    let (cases, mut passes) = (cases(), 0);
    for seed in seeds(3000) {
        let rng = &mut Rng::with_seed(seed);
        let reply = mutated(rng.choice(&cases).unwrap().reply.as_bytes(), rng);
        let (whole, split) = (get(server(&reply, b"", 4096)).await, get(server(&reply, b"", rng.usize(1..9))).await);
        assert_eq!(whole.as_ref().ok(), split.as_ref().ok(), "{}", reply.escape_ascii());
        assert!(whole.is_err() || reply.starts_with(b"HTTP/"), "{}", reply.escape_ascii());
        passes += usize::from(whole.is_ok());
    }
    assert!(passes > 100);
}
