//! Certificates, and a ZooKeeper server that uses them.

use std::path::PathBuf;

use super::{World, free_port, run, servers::ZooKeeperServer};

/// `ca` has signed `server`, `client` and `renewed`. `other-ca` has signed `stranger`. Each has a `.crt` and a `.key`.
pub struct Pki(PathBuf);

impl Pki {
    pub fn path(&self, file: &str) -> String {
        self.0.join(file).display().to_string()
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.join(file)).unwrap()
    }
}

impl World {
    pub async fn pki(&self) -> Pki {
        let pki = Pki(self.folder.clone());
        let files = |name: &str| [".crt", ".key"].map(|suffix| pki.path(&format!("{name}{suffix}")));
        for (name, subject, issuer) in [
            ("ca", "ca", None),
            ("other-ca", "other-ca", None),
            ("server", "server", Some("ca")),
            ("client", "operator", Some("ca")),
            ("renewed", "operator", Some("ca")),
            ("stranger", "operator", Some("other-ca")),
        ] {
            let ([cert, key], subject, issuer) = (files(name), format!("/CN={subject}"), issuer.map(files));
            let mut args = vec!["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
            args.extend(["-subj", &subject, "-out", &cert, "-keyout", &key]);
            if let Some([cert, key]) = &issuer {
                args.extend([
                    "-CA",
                    cert,
                    "-CAkey",
                    key,
                    "-addext",
                    "basicConstraints=CA:FALSE",
                    "-addext",
                    "subjectAltName=IP:10.200.0.1",
                ]);
            }
            run("openssl", &args).await;
        }
        pki
    }

    /// Starts a server with TLS, and also returns its secure address, which pods can reach. Its plain address is for
    /// the test. `client_auth` is `none` or `need`.
    pub async fn secure_zookeeper(&self, pki: &Pki, client_auth: &str) -> (ZooKeeperServer, String) {
        std::fs::write(pki.path("server.pem"), pki.read("server.key") + &pki.read("server.crt")).unwrap();
        let port = free_port();
        let settings = [
            "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
            &format!("secureClientPortAddress=10.200.0.1\nsecureClientPort={port}\nssl.clientAuth={client_auth}"),
            &format!("ssl.keyStore.type=PEM\nssl.keyStore.location={}", pki.path("server.pem")),
            &format!("ssl.trustStore.type=PEM\nssl.trustStore.location={}", pki.path("ca.crt")),
        ];
        (self.zookeeper_with(&settings.join("\n")).await, format!("10.200.0.1:{port}"))
    }
}
