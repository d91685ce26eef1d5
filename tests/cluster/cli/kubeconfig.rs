//! The plugin with the kubeconfigs that kubectl takes.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::support::{fixtures::*, *};

fn lab_file(name: &str) -> String {
    lab_folder().join(name).display().to_string()
}

/// Writes a kubeconfig that replaces the current user when it comes before the lab's kubeconfig in a list.
fn user_file(w: &World, user: Value) -> String {
    let file = w.folder.join("user.kubeconfig");
    std::fs::write(&file, json!({"users": [{"name": "admin", "user": user}]}).to_string()).unwrap();
    file.display().to_string()
}

async fn status(w: &World, files: &[&str]) -> Result<String, String> {
    let list = format!("KUBECONFIG={}", files.join(":"));
    try_run("env", &[&list, env!("CARGO_BIN_EXE_zoocrat"), "status", "-n", &w.namespace], "").await
}

#[tokio::test]
async fn a_list_of_kubeconfigs_may_name_files_that_are_missing_or_empty() {
    scenario("kubeconfig-list", async |w| {
        w.apply(&election("web", json!({}))).await;
        let (lab, empty) = (lab_file("kubeconfig"), w.folder.join("empty").display().to_string());
        std::fs::write(&empty, "").unwrap();
        let expected = status(w, &[&lab]).await.unwrap();
        assert!(expected.contains("web"));
        for files in [&["/nonexistent", &lab][..], &[&lab, "/nonexistent"], &["", &empty, "/dev/null", &lab, ""]] {
            assert_eq!(status(w, files).await.as_ref(), Ok(&expected), "{files:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_version_1_client_certificate_is_refused_with_a_remedy_that_works() {
    scenario("kubeconfig-v1", async |w| {
        w.apply(&election("web", json!({}))).await;
        let [key, request, cert] =
            ["user.key", "user.csr", "user.crt"].map(|name| w.folder.join(name).display().to_string());
        let new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", &key];
        run("openssl", &[&["req", "-subj", "/O=system:masters/CN=user", "-out", &request], &new_key[..]].concat())
            .await;
        let (ca, ca_key) = (lab_file("pki/ca.crt"), lab_file("pki/ca.key"));
        let signer = format!("-in {request} -out {cert} -CA {ca} -CAkey {ca_key} -set_serial 1");
        let files = [user_file(w, json!({"client-certificate": cert, "client-key": key})), lab_file("kubeconfig")];

        // From 3.2 on, OpenSSL makes version 1 only when it is asked to.
        let old_way = format!("openssl req -x509v1 {signer} || openssl x509 -req {signer}");
        run("bash", &["-c", &old_way]).await;
        let error = status(w, &[&files[0], &files[1]]).await.unwrap_err();
        assert!(error.contains("client certificate is X.509 version 1"), "{error}");

        run("bash", &["-c", &format!("{} {signer}", error.split('`').nth(1).unwrap())]).await;
        assert!(status(w, &[&files[0], &files[1]]).await.unwrap().contains("web"));
    })
    .await;
}

/// The two endpoints of an OIDC provider that a refresh uses. The provider gives `token` for the refresh token `good`.
async fn provide_oidc(socket: TcpListener, token: String) {
    let chain = CertificateDer::pem_file_iter(lab_file("pki/apiserver.crt")).unwrap().flatten().collect();
    let key = PrivateKeyDer::from_pem_file(lab_file("pki/apiserver.key")).unwrap();
    let tls = TlsAcceptor::from(Arc::new(
        ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    ));
    let endpoint = format!("https://{}/token", socket.local_addr().unwrap());
    for _ in 0..100 {
        let mut stream = tls.accept(socket.accept().await.unwrap().0).await.unwrap();
        let mut request = Vec::new();
        let has = |request: &[u8], text: &str| String::from_utf8_lossy(request).contains(text);
        while !has(&request, "openid-configuration") && !has(&request, "&refresh_token=") {
            assert_ne!(stream.read_buf(&mut request).await.unwrap(), 0);
        }
        let (code, body) = match () {
            () if has(&request, "openid-configuration") => (200, json!({"token_endpoint": endpoint})),
            () if has(&request, "&refresh_token=good") => (200, json!({"id_token": token})),
            () => (400, json!({"error": "invalid_grant"})),
        };
        let reply = format!("HTTP/1.0 {code} -\r\nContent-Length: {}\r\n\r\n{body}", body.to_string().len());
        stream.write_all(reply.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn an_expired_oidc_token_is_refreshed_or_the_remedy_is_named() {
    scenario("kubeconfig-oidc", async |w| {
        w.apply(&election("web", json!({}))).await;
        // A service account's token is a JWT that the API server takes.
        w.kubectl(&["create", "role", "reader", "--verb=list", "--resource=leaderelections"]).await;
        w.kubectl(&[
            "create",
            "rolebinding",
            "reader",
            "--role=reader",
            &format!("--serviceaccount={}:default", w.namespace),
        ])
        .await;
        let token = w.kubectl(&["create", "token", "default"]).await.trim().to_owned();
        let socket = TcpListener::bind(("127.0.0.1", free_port())).await.unwrap();
        let issuer = format!("https://{}", socket.local_addr().unwrap());

        let with_refresh_token = async |refresh_token: &str| {
            let config = json!({
                "idp-issuer-url": issuer, "client-id": "kubectl", "client-secret": "s", "refresh-token": refresh_token,
                "id-token": format!("e30.{}.", URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#)),
            });
            status(
                w,
                &[&user_file(w, json!({"auth-provider": {"name": "oidc", "config": config}})), &lab_file("kubeconfig")],
            )
            .await
        };
        let test = async {
            assert!(eventually("the token works", async || with_refresh_token("good").await).await.contains("web"));
            let error = with_refresh_token("spent").await.unwrap_err();
            assert!(
                error.contains("OIDC token cannot be used") && error.contains("run any kubectl command"),
                "{error}"
            );
        };
        tokio::select! {
            () = test => {}
            () = provide_oidc(socket, token) => panic!("the provider was asked too often"),
        }
    })
    .await;
}
