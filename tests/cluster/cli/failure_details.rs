//! Why the leader changed, and what a probe really got.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_history_the_events_and_the_log_have_the_pods_answer_bounded_and_escaped() {
    scenario("details", async |w| {
        let operator = w.spawn_operator(json!({"ensembles": {"default": ensemble(json!({}))}}), &["--log-format=json"]);
        let listener = w.listening_pods(2).await;
        let probe =
            json!({"httpGet": {"port": 8080, "path": "/cgi-bin/health?key=secret"}, "timeoutMilliseconds": 5000});
        let answer = async |pod: &str, reply: &str| {
            let script = "mkdir -p /tmp/cgi-bin; cd /tmp/cgi-bin; cat >new; mv new reply; \
                [ -e health ] || printf '#!/bin/sh\\ncat reply' >health; chmod +x health";
            w.try_kubectl(&["exec", "-i", pod, "--", "sh", "-c", script], reply).await.unwrap();
        };
        for pod in ["web-0", "web-1"] {
            answer(pod, OK).await;
        }
        w.apply(&election("web", json!({"probe": probe, "listener": {"port": 9090}}))).await;
        let first = w.await_leader("web", "web-0").await;

        let body = format!("disk\nfull\x1b[2J{}", "!".repeat(5000));
        answer("web-0", &format!("HTTP/1.1 503 Busy\r\nContent-Length: {}\r\n\r\n{body}", body.len())).await;
        let second = w.await_leader("web", "web-1").await;
        let got = format!("probe: 503 from /cgi-bin/health, saying \"disk full\\u{{1b}}[2J{}…\"", "!".repeat(101));
        assert_eq!(w.past_term("web", &first).await["detail"], got);
        let note = format!("pod web-0 no longer leads (term {}): ProbeFailed; {got}", first.token);
        w.await_event("Normal", "TermEnded", &note).await;
        let lines = Vec::from_iter(operator.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        assert_eq!(lines.iter().filter(|line| line["leader"] == "web-1" && line["detail"] == got).count(), 1);

        answer("web-0", OK).await;
        let refusal = "HTTP/1.1 500 Oops\r\nContent-Length: 10\r\n\r\nno licence";
        listener
            .answer(move |pod, event| Reaction::with(if (pod, event) == ("web-0", "isLeader") { refusal } else { OK }));
        let (code, _, error) = w.plugin(&["step-down"]).await;
        let why = "web-1 has stepped down, but it leads again, since no other member took over; the term of web-0 ended \
                   with ListenerFailed";
        assert!(code == 1 && error.contains(why), "{code}: {error}");
        w.await_term_after("web", second.token).await;
        let (code, table, warning) = w.plugin(&["history"]).await;
        assert_eq!((code, warning.as_str()), (0, ""));
        let rows = Vec::from_iter(
            table.lines().map(|line| Vec::from_iter(line.split("   ").map(str::trim).filter(|cell| !cell.is_empty()))),
        );
        assert_eq!(rows[0], ["TERM", "POD", "BEGAN", "ENDED", "LASTED", "ENDED BY", "DETAIL"]);
        assert_eq!(rows[1][5..], ["ProbeFailed", &got]);
        assert_eq!(rows[2][5..], ["SteppedDown", "asked by admin"]);
        assert_eq!(rows[3][5..], ["ListenerFailed", "listener: 500 from /, saying \"no licence\""]);
        assert_eq!((rows[4][1], rows[4][3]), ("web-1", "<leading>"));
        assert!(rows[1][2].parse::<k8s_openapi::jiff::Timestamp>().is_ok());
        let listed: Value = serde_json::from_str(&w.plugin(&["history", "-o=json"]).await.1).unwrap();
        assert_eq!(listed, w.election("web").await["status"]["history"]);
    })
    .await;
}

#[tokio::test]
async fn doctor_says_what_the_probe_got_and_its_advice_fits_the_pod() {
    scenario("advice", async |w| {
        let (_operator, leader) = w.standard(1).await;
        let advice = async |severity, start, code| {
            let finding = w.await_finding("web", severity, start, code).await;
            text(&finding["remedy"])
        };
        assert_eq!(advice("warning", "no probe", 0).await, "Add to the election: probe: {tcpSocket: {port: 8080}}");

        // The pod's port 8443 leads to a real TLS server.
        let tls = format!("nc -ll -p 8443 -e /bin/nc {} 6443", lab_address());
        w.kubectl(&["exec", "web-0", "--", "sh", "-c", &format!("mkdir /tmp/folder; {tls} >/dev/null 2>&1 &")]).await;
        let probe = async |port: u16, path: &str| {
            let probe =
                json!({"httpGet": {"port": port, "path": path}, "timeoutMilliseconds": 3000, "failureThreshold": 1});
            w.apply(&election("web", json!({"probe": probe}))).await;
        };
        let fails =
            "NobodyPassesProbe: pod web-0 fails the probe, but is not replaced, because no other member passes it";
        let starts = [
            "404 from /missing",
            "400 from /, saying \"Client sent an HTTP request to an HTTPS server",
            "cannot connect to port 9",
        ]
        .map(|got| format!("{fails}: {got}"));
        for (port, path, start, remedy) in [
            (8080, "/missing", &starts[0], "The pods answer, but not at that path"),
            (8443, "/", &starts[1], "If that port speaks TLS"),
            (9, "/", &starts[2], "Check that the pods listen on that port"),
        ] {
            probe(port, path).await;
            assert!(advice("problem", start, 1).await.starts_with(remedy));
        }
        probe(8080, "/folder").await;
        let redirected = "ProbeRedirects: the probe gets 302 from /folder, a redirect";
        assert!(advice("warning", redirected, 0).await.ends_with("Probe the path that the redirect leads to."));
        assert_eq!(w.witness.terms("web").await, [leader]);
    })
    .await;
}
