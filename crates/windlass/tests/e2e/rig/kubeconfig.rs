use std::net::SocketAddr;
use std::path::Path;
use std::{fmt, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::net::RUNTIME;

/// A kubeconfig with one context. Change its fields freely; `to_string` gives the file's text.
#[derive(Clone, Debug)]
pub struct Kubeconfig {
    pub context: String,
    /// The cluster entry: `server`, `certificate-authority-data`, `proxy-url` and so on.
    pub cluster: Value,
    /// The user entry: `token`, `as`, `exec` and so on.
    pub user: Value,
}

impl Kubeconfig {
    /// Reads a sandbox's kubeconfig.
    pub fn read(path: &Path) -> Self {
        let file: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        Self {
            context: "test".to_owned(),
            cluster: file["clusters"][0]["cluster"].clone(),
            user: file["users"][0]["user"].clone(),
        }
    }

    pub fn with_user(&self, user: Value) -> Self {
        Self { user, ..self.clone() }
    }

    pub fn with_cluster_field(&self, field: &str, value: impl Into<Value>) -> Self {
        let mut changed = self.clone();
        changed.cluster[field] = value.into();
        changed
    }

    pub fn server(&self) -> &str {
        self.cluster["server"].as_str().unwrap()
    }

    pub fn address(&self) -> SocketAddr {
        self.server().trim_start_matches("https://").parse().unwrap()
    }

    /// Replaces the credentials in `headers` with this user's token and impersonation.
    pub(super) fn authorize(&self, headers: &mut http::HeaderMap) {
        for name in ["authorization", "impersonate-user", "impersonate-group"] {
            headers.remove(name);
        }
        if let Some(token) = self.user["token"].as_str() {
            headers.insert("authorization", format!("Bearer {token}").parse().unwrap());
        }
        if let Some(user) = self.user["as"].as_str() {
            headers.insert("impersonate-user", user.parse().unwrap());
        }
        for group in self.user["as-groups"].as_array().into_iter().flatten() {
            headers.append("impersonate-group", group.as_str().unwrap().parse().unwrap());
        }
    }

    /// A client that trusts the server and adds nothing: no credentials, proxy, retry or compression.
    pub(super) fn transport(&self) -> kube::Client {
        let pem = BASE64_STANDARD.decode(self.cluster["certificate-authority-data"].as_str().unwrap()).unwrap();
        let mut config = kube::Config::new(self.server().parse().unwrap());
        config.root_cert = Some(vec![CertificateDer::from_pem_slice(&pem).unwrap().to_vec()]);
        config.default_retry = false;
        config.disable_compression = true;
        let _runtime = RUNTIME.enter();
        config.try_into().unwrap()
    }
}

impl fmt::Display for Kubeconfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.context;
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
            "clusters": [{ "name": name, "cluster": self.cluster }],
            "users": [{ "name": name, "user": self.user }],
        });
        write!(f, "{file:#}")
    }
}

impl AsRef<Kubeconfig> for Kubeconfig {
    fn as_ref(&self) -> &Self {
        self
    }
}
