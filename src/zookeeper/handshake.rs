//! Finds out why TLS fails. The ZooKeeper client reports any failure to connect as "no available hosts".

use std::{io, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, Error, RootCertStore,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    },
};

use super::credentials::Credentials;

const TIMEOUT: Duration = Duration::from_secs(2);

/// Why TLS fails, and the remedy.
type Diagnosis = (String, &'static str);

/// Returns the cause, if some server can be reached and no server completes a handshake.
pub async fn diagnose(servers: &str, credentials: &Credentials) -> Option<Diagnosis> {
    let connector = match connector(credentials.ca.as_ref()?, credentials.identity.as_ref()) {
        Ok(connector) => connector,
        Err(error) => return Some((format!("the TLS files cannot be used: {error}"), "Check the files under tls.")),
    };
    let attempts = servers.split(',').map(|server| timeout(TIMEOUT, attempt(&connector, server)));
    let mut causes = Vec::new();
    for result in join_all(attempts).await.into_iter().flatten().flatten() {
        causes.push(result.err()?);
    }
    causes.into_iter().next()
}

fn connector(ca: &str, identity: Option<&(String, String)>) -> Result<TlsConnector, Error> {
    let certificates = |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect::<Vec<_>>();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(ca));
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let config = match identity {
        Some((cert, key)) => {
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
                .map_err(|_| Error::General("no private key".to_owned()))?;
            builder.with_client_auth_cert(certificates(cert), key)?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

/// Tries a handshake with one server. Returns `None` if the server cannot be reached at all.
async fn attempt(connector: &TlsConnector, server: &str) -> Option<Result<(), Diagnosis>> {
    let host = ServerName::try_from(server.rsplit_once(':')?.0.trim_matches(['[', ']']).to_owned()).ok()?;
    let mut stream = match connector.connect(host, TcpStream::connect(server).await.ok()?).await {
        Ok(stream) => stream,
        Err(error) => return Some(Err(explain(server, &error))),
    };
    // In TLS 1.3 a server refuses a client's certificate only after the handshake seems done.
    let _ = stream.write_all(b"srvr").await;
    Some(match stream.read_u8().await {
        Err(error) if tls_error(&error).is_some() => Err(explain(server, &error)),
        _ => Ok(()),
    })
}

fn tls_error(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

fn explain(server: &str, error: &io::Error) -> Diagnosis {
    match tls_error(error) {
        // Only the error's name is kept. The error for an expired certificate has the present time in it, and a status
        // message must not keep changing.
        Some(Error::InvalidCertificate(why)) => {
            let why: String = format!("{why:?}").chars().take_while(char::is_ascii_alphabetic).collect();
            let message = format!("the certificate of {server} is not trusted ({})", why.trim_end_matches("Context"));
            (message, "Check tls.caFile and the server's name.")
        }
        Some(Error::AlertReceived(alert)) => {
            (format!("{server} refused the TLS handshake ({alert:?})"), "Check tls.certFile.")
        }
        _ => (format!("{server} does not complete a TLS handshake"), "Check that this is its secure port."),
    }
}
