//! Certificates, keys, tokens and kubeconfigs, new for each sandbox.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, PKCS_ED25519, SignatureAlgorithm,
};
use serde_json::json;

use super::write;
use crate::Error;

pub const CA_CERTIFICATE: &str = "ca.crt";
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const ETCD_CA_CERTIFICATE: &str = "etcd-ca.crt";
/// Serves etcd, and is the API server's client certificate for it.
pub const ETCD_CERTIFICATE: &str = "etcd.crt";
pub const ETCD_KEY: &str = "etcd.key";
pub const SIGNING_KEY: &str = "service-accounts.key";
pub const VERIFYING_KEY: &str = "service-accounts.pub";
pub const TOKENS: &str = "tokens.csv";

/// The user name of the controller manager, the scheduler and the node, which the audit log leaves out.
pub const SYSTEM_USER: &str = "windlass:sandbox";

pub struct Credentials {
    authority: rcgen::Certificate,
    pub admin_token: String,
    pub system_token: String,
}

impl Credentials {
    /// Makes the credentials and writes the files that the control plane reads. No authority's key is stored.
    pub fn create() -> Result<Self, Error> {
        let authority = issue(&PKCS_ECDSA_P256_SHA256, [CA_CERTIFICATE, CERTIFICATE, KEY])?;
        // The API server connects once for each kind, and conda-forge's etcd spends seconds on those handshakes with P-256.
        issue(&PKCS_ED25519, [ETCD_CA_CERTIFICATE, ETCD_CERTIFICATE, ETCD_KEY])?;

        let signing_key = KeyPair::generate()?;
        write(SIGNING_KEY, signing_key.serialize_pem())?;
        write(VERIFYING_KEY, signing_key.public_key_pem())?;

        let (admin_token, system_token) = (token()?, token()?);
        let row = |token: &str, user: &str| format!("{token},{user},{user},system:masters\n");
        write(TOKENS, row(&admin_token, "admin") + &row(&system_token, SYSTEM_USER))?;
        Ok(Self { authority, admin_token, system_token })
    }

    pub fn kubeconfig(&self, server: SocketAddr, token: &str) -> String {
        const NAME: &str = "windlass-sandbox";
        let authority = BASE64_STANDARD.encode(self.authority.pem());
        let cluster = json!({ "server": format!("https://{server}"), "certificate-authority-data": authority });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": NAME,
            "contexts": [{ "name": NAME, "context": { "cluster": NAME, "user": NAME } }],
            "clusters": [{ "name": NAME, "cluster": cluster }],
            "users": [{ "name": NAME, "user": { "token": token } }],
        });
        format!("{kubeconfig:#}\n")
    }

    /// Built by hand, because loading a kubeconfig would pick up a proxy from the environment.
    pub fn system_client(&self, server: SocketAddr) -> Result<kube::Client, Error> {
        let url = http::Uri::builder().scheme("https").authority(server.to_string()).path_and_query("/").build();
        let mut config = kube::Config::new(url.map_err(kube::Error::HttpError)?);
        config.root_cert = Some(vec![self.authority.der().to_vec()]);
        config.auth_info.token = Some(self.system_token.clone().into());
        config.disable_compression = true;
        config.default_retry = false;
        Ok(config.try_into()?)
    }
}

/// Writes a new authority's certificate, a certificate that it has signed, and that one's key. Returns the first.
fn issue(algorithm: &'static SignatureAlgorithm, files: [&str; 3]) -> Result<rcgen::Certificate, Error> {
    let [authority_file, certificate_file, key_file] = files;
    let authority = authority(KeyPair::generate_for(algorithm)?)?;
    let key = KeyPair::generate_for(algorithm)?;
    write(authority_file, authority.pem())?;
    write(certificate_file, loopback_certificate()?.signed_by(&key, &authority)?.pem())?;
    write(key_file, key.serialize_pem())?;
    Ok(authority.as_ref().clone())
}

fn authority(key: KeyPair) -> Result<CertifiedIssuer<'static, KeyPair>, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "windlass-sandbox-ca");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    CertifiedIssuer::self_signed(params, key)
}

fn loopback_certificate() -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, "windlass-sandbox");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

fn token() -> Result<String, rcgen::Error> {
    let mut bytes = [0; 24];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| rcgen::Error::RingUnspecified)?;
    Ok(hex::encode(bytes))
}
