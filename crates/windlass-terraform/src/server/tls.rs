//! go-plugin's mutual TLS: each side makes a certificate for this one process, and trusts only the other's.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

pub struct MutualTls {
    pub acceptor: TlsAcceptor,
    certificate: CertificateDer<'static>,
}

impl MutualTls {
    pub fn new(client_pem: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let client = Pinned {
            certificate: CertificateDer::from_pem_slice(client_pem.as_bytes())?,
            algorithms: provider.signature_verification_algorithms,
        };
        let ours = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let (certificate, key) = (ours.cert.der().clone(), PrivatePkcs8KeyDer::from(ours.signing_key.serialize_der()));
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(client))
            .with_single_cert(vec![certificate.clone()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), certificate })
    }

    /// Ours, as the handshake carries it.
    pub fn certificate(&self) -> String {
        BASE64_STANDARD_NO_PAD.encode(&self.certificate)
    }
}

/// The client's certificate is marked as an authority, which path validation refuses in a leaf.
#[derive(Debug)]
struct Pinned {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        (*presented == self.certificate)
            .then(ClientCertVerified::assertion)
            .ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rustls::{ClientConfig, RootCertStore};
    use tokio_rustls::TlsConnector;

    use super::*;

    #[tokio::test]
    async fn only_the_announced_client_is_let_in() {
        let client = || rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let (announced, stranger) = (client(), client());
        let tls = MutualTls::new(&announced.cert.pem()).unwrap();
        for (client, admitted) in [(Some(announced), true), (Some(stranger), false), (None, false)] {
            let mut roots = RootCertStore::empty();
            roots.add(tls.certificate.clone()).unwrap();
            let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots);
            let config = match client {
                Some(it) => {
                    let key = PrivatePkcs8KeyDer::from(it.signing_key.serialize_der());
                    config.with_client_auth_cert(vec![it.cert.der().clone()], key.into()).unwrap()
                }
                None => config.with_no_client_auth(),
            };
            let (near, far) = tokio::io::duplex(1 << 16);
            let connect = TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), far);
            assert_eq!(tokio::join!(tls.acceptor.accept(near), connect).0.is_ok(), admitted);
        }
    }
}
