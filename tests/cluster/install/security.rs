//! Ensembles that require TLS, a client certificate, a digest password or SASL.

use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Permission, SaslOptions};

use crate::support::{fixtures::*, *};

/// Writes a file as the kubelet does, so that no reader sees half of it.
fn mount(w: &World, name: &str, content: impl AsRef<[u8]>) -> String {
    let (draft, path) = (w.folder.join("draft"), w.folder.join(name));
    std::fs::write(&draft, content).unwrap();
    std::fs::rename(draft, &path).unwrap();
    path.display().to_string()
}

async fn await_log(operator: &OperatorProcess, text: &str) {
    eventually(&format!("the operator logs {text}"), async || {
        Some(operator.log()).filter(|log| log.contains(text)).ok_or(operator.log())
    })
    .await;
}

async fn acl_of(znodes: &Znodes, path: &str) -> Vec<String> {
    let (acl, _) = znodes.client.get_acl(path).await.unwrap();
    acl.iter().map(|entry| format!("{} {}", entry.scheme(), entry.permission())).collect()
}

/// Nothing that people or other programs can read may have a secret or a session's id in it.
async fn assert_discreet(w: &World, operator: &OperatorProcess, seats: &[SeatNode], secrets: &[&str]) {
    let metrics = http_get(&operator.address, "/metrics").await.unwrap();
    let told =
        [operator.log(), metrics, w.kubectl(&["get", "le,events,pods,services,leases", "-o=json"]).await].concat();
    let sessions = seats.iter().flat_map(|seat| [seat.session.to_string(), format!("{:x}", seat.session)]);
    for secret in sessions.chain(secrets.iter().map(|secret| (*secret).to_owned())) {
        assert!(!told.contains(&secret), "{secret} has leaked");
    }
}

#[tokio::test]
async fn tls_checks_the_server_and_never_falls_back_to_plaintext() {
    scenario("tls", async |w| {
        let pki = w.pki().await;
        let (zookeeper, secure) = w.secure_zookeeper(&pki, "none").await;
        let ca = mount(w, "ca", pki.read("other-ca.crt"));
        let with_tls = |address: &str, ca: &str| ensemble(json!({"connectString": address, "tls": {"caFile": ca}}));
        let settings = json!({"ensembles": {
            "default": with_tls(&secure, &ca),
            "plain": with_tls(&zookeeper.address, &pki.path("ca.crt")),
            "missing": with_tls(&secure, "/nonexistent"),
        }});
        let _operator = w.operator_with(settings).await;
        w.ready_pods(1).await;
        for (name, ensemble, reason, cause) in [
            (
                "web",
                "default",
                "TlsFailed",
                format!("the certificate of {secure} is not trusted (UnknownIssuer). Check tls.caFile"),
            ),
            ("plain", "plain", "TlsFailed", format!("{} does not complete a TLS handshake", zookeeper.address)),
            ("missing", "missing", "BadCredentials", "cannot read \"/nonexistent\": No such file".to_owned()),
        ] {
            w.apply(&election(name, json!({"ensemble": ensemble}))).await;
            let message = w.await_condition(name, "Stalled", "True", reason).await;
            assert!(message.starts_with(&cause), "{message}");
        }
        assert_eq!(zookeeper.figure("zk_ephemerals_count").await.unwrap(), "0");

        mount(w, "ca", pki.read("ca.crt"));
        w.await_leader("web", "web-0").await;
        assert_eq!(w.znodes_on(&zookeeper.address, "/plain").await.seats().await, []);
    })
    .await;
}

#[tokio::test]
async fn mutual_tls_needs_a_trusted_certificate_and_rotates_it_without_a_new_term() {
    scenario("mtls", async |w| {
        let pki = w.pki().await;
        let (zookeeper, secure) = w.secure_zookeeper(&pki, "need").await;
        // The certificate and its key are in one file, so that they change together.
        let present =
            |name: &str| mount(w, "client", pki.read(&format!("{name}.crt")) + &pki.read(&format!("{name}.key")));
        let client = present("stranger");
        let tls = json!({"caFile": pki.path("ca.crt"), "certFile": client, "keyFile": client});
        let operator = w.operator_on(json!({"connectString": secure, "tls": tls, "acl": "CreatorWorldReadable"})).await;
        w.ready_pods(2).await;
        w.apply(&election("web", json!({}))).await;
        let message = w.await_condition("web", "Stalled", "True", "TlsFailed").await;
        assert!(
            message.starts_with(&format!("{secure} refused the TLS handshake"))
                && message.ends_with("Check tls.certFile."),
            "{message}"
        );

        present("client");
        let leader = w.await_leader("web", "web-0").await;
        let znodes = w.znodes_on(&zookeeper.address, "/web").await;
        let seats = znodes.await_ids(&["web-0", "web-1"]).await;
        assert_eq!(acl_of(&znodes, &format!("{}/{}", znodes.path, seats[0].name)).await, ["x509 ALL", "world READ"]);
        let mut java = w.java_on(&zookeeper.address, "latch", "/web", "java").await;
        w.await_agreement(&mut java, &["web-0", "web-1"]).await;

        present("stranger");
        await_log(&operator, "keeping the old credentials").await;
        present("renewed");
        let adopted = znodes.await_adoption(&seats).await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        let key = pki.read("renewed.key");
        assert_discreet(w, &operator, &[seats, adopted].concat(), &[key.lines().nth(1).unwrap()]).await;
    })
    .await;
}

#[tokio::test]
async fn a_digest_password_opens_the_acl_and_a_new_one_inherits_the_creators_rights() {
    scenario("digest", async |w| {
        let zookeeper = w.zookeeper().await;
        let session = async |password: &str| {
            let client = Client::connector().with_auth("digest", format!("operator:{password}").as_bytes()).connect(&zookeeper.address).await;
            Znodes { client: client.unwrap(), path: format!("/{}/web", w.namespace) }
        };
        let old = session("first-secret").await;
        old.client.set_acl("/", &[Acl::new(Permission::ALL, AuthId::authed())], None).await.unwrap();

        let auth = json!({"scheme": "Digest", "usernameFile": mount(w, "user", "operator\n"), "passwordFile": mount(w, "password", "wrong-secret")});
        let settings = json!({"connectString": zookeeper.address, "auth": auth, "acl": "Creator"});
        let mut operator = w.operator_on(settings.clone()).await;
        w.ready_pods(2).await;
        w.apply(&election("web", json!({}))).await;
        assert!(w.await_condition("web", "Stalled", "True", "AccessDenied").await.contains("a wrong digest password looks like this too"));

        mount(w, "password", "first-secret\r\n");
        let leader = w.await_leader("web", "web-0").await;
        let seats = old.await_ids(&["web-0", "web-1"]).await;
        assert_eq!(acl_of(&old, &old.path).await, ["digest ALL"]);

        mount(w, "password", "second-secret\n");
        await_log(&operator, "the credentials have changed, and the new ones work").await;
        let new = session("second-secret").await;
        let adopted = new.await_adoption(&seats).await;
        assert_eq!(old.client.list_children(&old.path).await, Err(zookeeper_client::Error::NoAuth));
        assert_discreet(w, &operator, &[seats, adopted.clone()].concat(), &["-secret"]).await;

        // A replica that never knew the old password takes over.
        operator.end("TERM").await;
        let _operator = w.operator_on(settings).await;
        new.await_adoption(&adopted).await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
    })
    .await;
}

/// Starts a server that requires SASL, and has the users `operator` and `next`.
async fn zookeeper_with_sasl(w: &World) -> servers::ZooKeeperServer {
    let users = r#"user_operator="first-secret" user_next="second-secret""#;
    mount(
        w,
        "jaas.conf",
        format!("Server {{ org.apache.zookeeper.server.auth.DigestLoginModule required {users}; }};"),
    );
    let provider = "authProvider.sasl=org.apache.zookeeper.server.auth.SASLAuthenticationProvider";
    w.zookeeper_with(&format!("{provider}\nsessionRequireClientSASLAuth=true")).await
}

#[tokio::test]
async fn a_restart_of_a_server_that_requires_sasl_ends_no_term() {
    scenario("sasl-restart", async |w| {
        let mut zookeeper = zookeeper_with_sasl(w).await;
        let (user, password) = (mount(w, "user", "operator"), mount(w, "password", "first-secret"));
        let auth = json!({"scheme": "Sasl", "usernameFile": user, "passwordFile": password});
        let _operator =
            w.operator_on(json!({"connectString": zookeeper.address, "auth": auth, "sessionTimeoutSeconds": 40})).await;
        let leader = w.elect(json!({}), 2).await;
        let traffic = w.traffic("web-leader").await;
        zookeeper.kill().await;
        zookeeper.start().await;
        w.await_condition("web", "Connected", "True", "Reconnected").await;
        assert_eq!(w.await_term_after("web", 0).await, leader);
        let next = w.hand_over(&leader, "web-1").await;
        traffic.assert_went_to(&["web-0", "web-1"]).await;
        assert_eq!(w.witness.terms("web").await, [leader, next]);
    })
    .await;
}

#[tokio::test]
async fn sasl_refuses_a_wrong_password_and_a_server_that_has_no_sasl() {
    scenario("sasl", async |w| {
        let zookeeper = zookeeper_with_sasl(w).await;
        let auth = json!({"scheme": "Sasl", "usernameFile": mount(w, "user", "operator"), "passwordFile": mount(w, "password", "wrong-secret")});
        let secured = ensemble(json!({"connectString": zookeeper.address, "auth": auth}));
        let operator = w.operator_with(json!({"ensembles": {"default": secured, "lax": ensemble(json!({"auth": auth}))}})).await;
        w.ready_pods(1).await;
        w.apply(&election("web", json!({}))).await;
        w.apply(&election("lax", json!({"ensemble": "lax"}))).await;
        let message = w.await_condition("web", "Stalled", "True", "AuthFailed").await;
        assert!(message.starts_with("ZooKeeper refused the credentials. Check the username and the password"), "{message}");
        assert!(message.ends_with("only with zookeeper.fips-mode=false."), "{message}");
        assert!(w.await_condition("lax", "Stalled", "True", "AuthFailed").await.contains("that the server has SASL set up."));

        mount(w, "password", "first-secret\n");
        let leader = w.await_leader("web", "web-0").await;
        let client = Client::connector().with_sasl(SaslOptions::digest_md5("operator", "first-secret")).connect(&zookeeper.address).await;
        let znodes = Znodes { client: client.unwrap(), path: format!("/{}/web", w.namespace) };
        let seats = znodes.await_ids(&["web-0"]).await;

        mount(w, "password", "second-secret");
        await_log(&operator, "keeping the old credentials: ZooKeeper refused the credentials").await;
        mount(w, "user", "next");
        znodes.await_adoption(&seats).await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        assert_discreet(w, &operator, &seats, &["-secret"]).await;
    })
    .await;
}

#[tokio::test]
async fn a_path_with_too_many_children_stalls_its_election_and_no_other() {
    scenario("crowded", async |w| {
        let (_operator, leader) = w.standard(2).await;
        let znodes = w.znodes("/crowded").await;
        znodes.sit(b"first").await;
        for batch in 0..10 {
            let mut multi = znodes.client.new_multi_writer();
            for index in 0..1000 {
                multi
                    .add_create(
                        &format!("{}/x{batch}-{index}", znodes.path),
                        &[],
                        &CreateMode::Ephemeral.with_acls(Acls::anyone_all()),
                    )
                    .unwrap();
            }
            multi.commit().await.unwrap();
        }
        w.apply(&election("crowded", json!({}))).await;
        let message = w.await_condition("crowded", "Stalled", "True", "TooManySeats").await;
        let start = format!("cannot read {}: it has more children than the limit of 10000. Check", znodes.path);
        assert!(message.starts_with(&start), "{message}");
        w.hand_over(&leader, "web-1").await;
        drop(znodes);
        w.await_leader("crowded", "web-0").await;
    })
    .await;
}

#[tokio::test]
async fn an_observer_changes_no_acl_and_keeps_its_session_when_a_new_password_is_wrong() {
    scenario("observer-login", async |w| {
        let zookeeper = w.zookeeper().await;
        let client = Client::connector().with_auth("digest", b"druid:right").connect(&zookeeper.address).await.unwrap();
        let private = |mode: CreateMode| mode.with_acls(Acls::creator_all());
        client.mkdir("/druid/web", &private(CreateMode::Persistent)).await.unwrap();
        let auth = json!({"scheme": "Digest", "usernameFile": mount(w, "user", "druid"), "passwordFile": mount(w, "password", "right")});
        let settings = json!({"connectString": format!("{}/druid", zookeeper.address), "namespace": null, "auth": auth, "acl": "Creator"});
        let operator = w.operator_on(settings).await;
        w.ready_pods(1).await;
        client.create("/druid/web/_c_a-latch-", b"web-0", &private(CreateMode::EphemeralSequential)).await.unwrap();
        w.apply(&election("web", json!({"mode": "Observe"}))).await;
        let leader = w.await_leader("web", "web-0").await;

        let before = client.get_acl("/druid").await.unwrap();
        mount(w, "password", "wrong");
        await_log(&operator, "keeping the old credentials: the new ones may not read /druid/web").await;
        assert_eq!(client.get_acl("/druid").await.unwrap(), before);
        assert_eq!(w.await_leader("web", "web-0").await, leader);
    })
    .await;
}
