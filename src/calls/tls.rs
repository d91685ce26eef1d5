//! TLS for probes. Like the kubelet, the operator does not verify the server, because a pod's certificate rarely names
//! its IP.

use std::{
    net::SocketAddr,
    sync::{Arc, LazyLock},
};

use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{
        ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
        client::{
            Resumption,
            danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        },
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, ServerName, UnixTime},
    },
};

use super::{connection::refused, metered::Stream};
use crate::election::{Fault, FaultCause};

static CONNECTOR: LazyLock<Result<TlsConnector, Error>> = LazyLock::new(|| {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions()?.dangerous();
    let mut config = builder.with_custom_certificate_verifier(Arc::new(AnyCertificate)).with_no_client_auth();
    // Sessions are not resumed, because an address passes from pod to pod.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config).into())
});

pub async fn handshake<S: Stream>(stream: S, to: SocketAddr) -> Result<TlsStream<S>, Fault> {
    let failed =
        |error| refused(format!("no TLS handshake on port {}: {error}", to.port())).caused_by(FaultCause::NotTls);
    CONNECTOR.as_ref().map_err(refused)?.connect(to.ip().into(), stream).await.map_err(failed)
}

/// Accepts a certificate without parsing it, so that a certificate of X.509 version 1 passes too.
#[derive(Debug)]
struct AnyCertificate;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        aws_lc_rs::default_provider().signature_verification_algorithms.supported_schemes()
    }
}
