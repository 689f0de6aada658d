//! The places that credentials come from.

use std::fmt;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::Config;
use secrecy::ExposeSecret;

use super::exec::ExecPlugin;
use super::gcp::GcpCommand;
use super::oidc::Oidc;
use crate::WarningHandler;
use crate::connection::proxy::ProxyVariables;

/// The kubelet replaces a pod's token long before it expires.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub(super) struct Credential {
    pub authorization: Option<HeaderValue>,
    /// A client certificate and its key, in PEM.
    pub certificate: Option<(String, String)>,
    pub expires: Option<Timestamp>,
}

impl Credential {
    pub(super) fn bearer(token: &str, expires: Option<Timestamp>) -> Result<Self, String> {
        Ok(Self { authorization: Some(authorization("Bearer", token)?), certificate: None, expires })
    }
}

pub(super) enum Source {
    /// A token, a password, or nothing beyond the client certificate that TLS presents.
    Fixed(Option<HeaderValue>),
    TokenFile(PathBuf),
    Exec(Box<ExecPlugin>),
    Gcp(GcpCommand),
    Oidc(Box<Oidc>),
}

impl Source {
    /// Picks the source that kubectl would, and leaves `config` with only certificates and impersonation.
    pub(super) fn take_from(config: &mut Config, proxies: &ProxyVariables) -> Result<Self, String> {
        let user = &mut config.auth_info;
        let (token, file, login) = (user.token.take(), user.token_file.take(), user.username.take());
        let (password, provider, exec) = (user.password.take(), user.auth_provider.take(), user.exec.take());
        let has_certificate = user.client_certificate_data.is_some();
        if let Some(file) = file.map(PathBuf::from).filter(|file| token.is_none() || file.exists()) {
            Ok(Self::TokenFile(file))
        } else if let Some(token) = token {
            Ok(Self::Fixed(Some(authorization("Bearer", token.expose_secret())?)))
        } else if let Some(login) = login {
            let pair = format!("{login}:{}", password.as_ref().map_or("", |password| password.expose_secret()));
            Ok(Self::Fixed(Some(authorization("Basic", &BASE64_STANDARD.encode(pair))?)))
        } else if let Some(provider) = provider {
            match provider.name.as_str() {
                "gcp" => GcpCommand::new(provider.config).map(Self::Gcp),
                "oidc" => Ok(Self::Oidc(Box::new(Oidc::new(provider.config, proxies)))),
                _ => Err("its `auth-provider` is neither `oidc` nor `gcp`; use an `exec` plugin".to_owned()),
            }
        } else if let Some(exec) = exec.filter(|_| !has_certificate) {
            Ok(Self::Exec(Box::new(ExecPlugin::new(exec)?)))
        } else {
            Ok(Self::Fixed(None))
        }
    }

    /// With `after_rejection`, a token that is cached in the kubeconfig will not do.
    pub(super) async fn issue(
        &self,
        after_rejection: bool,
        on_prompt: Option<&WarningHandler>,
    ) -> Result<Credential, String> {
        match self {
            Self::Fixed(authorization) => {
                Ok(Credential { authorization: authorization.clone(), ..Credential::default() })
            }
            Self::TokenFile(path) => {
                let bytes = tokio::fs::read(path).await.map_err(|error| error.to_string())?;
                Credential::bearer(&encoding_rs::UTF_8.decode(&bytes).0, Some(Timestamp::now() + TOKEN_FILE_LIFE))
            }
            Self::Exec(plugin) => plugin.issue(on_prompt).await,
            Self::Oidc(oidc) => oidc.issue(after_rejection, on_prompt).await,
            Self::Gcp(command) => command.issue(after_rejection, on_prompt).await,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(_) => f.write_str("the kubeconfig"),
            Self::TokenFile(path) => write!(f, "the token file {}", path.display()),
            Self::Exec(plugin) => write!(f, "the exec plugin `{}`", plugin.program()),
            Self::Oidc(_) => f.write_str("the `oidc` auth provider"),
            Self::Gcp(_) => f.write_str("the `gcp` auth provider"),
        }
    }
}

pub(super) fn authorization(scheme: &str, secret: &str) -> Result<HeaderValue, String> {
    let secret = secret.trim();
    if secret.is_empty() {
        return Err("the token is empty".to_owned());
    }
    let mut value = HeaderValue::try_from(format!("{scheme} {secret}"))
        .map_err(|_| "the token has a line break or another control character in it")?;
    value.set_sensitive(true);
    Ok(value)
}
