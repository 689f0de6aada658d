//! TLS to a server. kube decides whom to trust; the client's certificate is set here.

use std::error::Error as StdError;
use std::io;
use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use kube::Config;
use kube::client::ConfigExt;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, Error, InconsistentKeys};
use secrecy::ExposeSecret;
use tower::BoxError;

use super::pem;

pub(super) fn over<C>(connector: C, config: &Config) -> Result<HttpsConnector<C>, BoxError> {
    // This fails only if a provider is installed already.
    let _ = aws_lc_rs::default_provider().install_default();
    let mut anonymous = config.clone();
    let user = std::mem::take(&mut anonymous.auth_info);
    let mut tls = anonymous.rustls_client_config()?;
    let certificate = pem::load("client-certificate", user.client_certificate_data.as_deref(), None)?;
    let key = pem::load("client-key", user.client_key_data.as_ref().map(ExposeSecret::expose_secret), None)?;
    if let Some((certificate, key)) = certificate.zip(key) {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity(&certificate, &key)?));
    }
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| "`tls-server-name` is not a host name")?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder.enable_http1().wrap_connector(connector))
}

/// What to do about a server's certificate that was refused.
pub(super) fn remedy(error: &(dyn StdError + 'static)) -> Option<&'static str> {
    // The `source` of an I/O error skips the error that it wraps.
    let mut causes = std::iter::successors(Some(error), |cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => (*cause).source(),
    });
    match causes.find_map(|cause| cause.downcast_ref())? {
        Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            Some("check the kubeconfig's `certificate-authority`, which changes when a cluster is made anew")
        }
        Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
            Some("set the kubeconfig's `tls-server-name` to a name that the certificate has")
        }
        _ => None,
    }
}

/// rustls's usual way refuses the X.509 version 1 certificates that `openssl x509 -req` makes and Kubernetes accepts.
fn identity(certificate: &str, key: &str) -> Result<CertifiedKey, String> {
    let chain = pem::certificates("client-certificate", certificate)?.into_iter().map(Into::into).collect();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .ok()
        .and_then(|key| aws_lc_rs::sign::any_supported_type(&key).ok())
        .ok_or("`client-key` is not an unencrypted RSA (2048 bits or more), ECDSA or Ed25519 key in PEM")?;
    let identity = CertifiedKey::new(chain, key);
    match identity.keys_match() {
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err("`client-key` is not the key of `client-certificate`".to_owned())
        }
        _ => Ok(identity),
    }
}
