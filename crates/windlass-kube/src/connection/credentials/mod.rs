//! Who we are to the server, and keeping that valid for a whole run.

mod command;
mod exec;
mod gcp;
mod oidc;
mod source;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::FutureExt;
use http::HeaderValue;
use jiff::Timestamp;
use kube::Config;
use kube::config::AuthInfo;
use secrecy::ExposeSecret;
use tokio::time::Instant;

use super::WarningHandler;
use super::proxy::ProxyVariables;
use super::transport::{self, Http};
use crate::{Error, Result};
use source::{Credential, Source};

/// How long a source that failed, or whose new credentials were rejected too, is left alone.
/// Without this pause it would be asked once for each object.
const PAUSE: Duration = Duration::from_secs(10);

/// Hands out the current credentials, and asks their source again once for each expiry or rejection.
pub(super) struct Authenticator {
    source: Source,
    /// Without the fields that `source` stands for.
    config: Config,
    http: Http,
    on_prompt: Option<WarningHandler>,
    /// Held while the source is asked, so that all who wait share one answer.
    state: tokio::sync::Mutex<State>,
}

enum State {
    Unasked,
    Ready(Arc<Session>),
    Failed { error: Error, at: Instant },
}

/// One issue of credentials, and the connections to use them on.
pub(super) struct Session {
    pub http: Http,
    pub authorization: Option<HeaderValue>,
    expires: Option<Timestamp>,
    renewable: bool,
    /// When these credentials were issued in place of rejected ones.
    replaced_rejected_at: Option<Instant>,
    accepted: AtomicBool,
    rejected: AtomicBool,
}

impl Session {
    pub(super) fn accept(&self) {
        self.accepted.store(true, Ordering::Relaxed);
    }

    /// Notes a 401, and says whether new credentials are worth trying.
    pub(super) fn reject(&self) -> bool {
        let renewal_was_in_vain = !self.accepted.load(Ordering::Relaxed)
            && self.replaced_rejected_at.is_some_and(|renewed| renewed.elapsed() < PAUSE);
        let renew = self.renewable && !renewal_was_in_vain;
        self.rejected.fetch_or(renew, Ordering::Relaxed);
        renew
    }

    /// There is no safety margin: it would make short-lived tokens useless, and a late 401 is retried anyway.
    fn is_usable(&self) -> bool {
        !self.rejected.load(Ordering::Relaxed) && self.expires.is_none_or(|expires| Timestamp::now() < expires)
    }
}

impl Authenticator {
    pub(super) fn new(mut config: Config, proxies: &ProxyVariables, on_prompt: Option<WarningHandler>) -> Result<Self> {
        let unusable = |problem| Error::Settings { setting: "the kubeconfig's user or cluster".to_owned(), problem };
        let source = Source::take_from(&mut config, proxies).map_err(unusable)?;
        let http = transport::pool(&config).map_err(|error| unusable(error.to_string()))?;
        Ok(Self { source, config, http, on_prompt, state: tokio::sync::Mutex::new(State::Unasked) })
    }

    pub(super) async fn session(&self) -> Result<Arc<Session>> {
        let mut state = self.state.lock().await;
        let after_rejection = match &*state {
            State::Ready(session) if session.is_usable() => return Ok(Arc::clone(session)),
            State::Failed { error, at } if at.elapsed() < PAUSE => return Err(error.clone()),
            State::Ready(session) => session.rejected.load(Ordering::Relaxed),
            State::Unasked | State::Failed { .. } => false,
        };
        // Boxed, to keep a large and rare future out of every request's own.
        let result = self
            .renew(after_rejection)
            .boxed()
            .await
            .map(Arc::new)
            .map_err(|problem| Error::Credentials { origin: self.source.to_string(), problem });
        *state = match &result {
            Ok(session) => State::Ready(Arc::clone(session)),
            Err(error) => State::Failed { error: error.clone(), at: Instant::now() },
        };
        result
    }

    async fn renew(&self, after_rejection: bool) -> Result<Session, String> {
        let Credential { authorization, certificate, expires } =
            self.source.issue(after_rejection, self.on_prompt.as_ref()).await?;
        let http = match certificate {
            Some((certificate, key)) => self.pool_with(&certificate, &key)?,
            None => self.http.clone(),
        };
        Ok(Session {
            http,
            authorization,
            // Credentials that arrive expired mean that a clock is wrong, so the server decides.
            expires: expires.filter(|expires| *expires > Timestamp::now()),
            renewable: !matches!(self.source, Source::Fixed(_)),
            replaced_rejected_at: after_rejection.then(Instant::now),
            accepted: AtomicBool::new(false),
            rejected: AtomicBool::new(false),
        })
    }

    /// A certificate is presented when a connection opens, so a new one needs new connections.
    fn pool_with(&self, certificate: &str, key: &str) -> Result<Http, String> {
        let mut config = self.config.clone();
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        transport::pool(&config).map_err(|error| error.to_string())
    }
}

/// The secrets that are written in a kubeconfig's user.
pub(super) fn secrets(user: &AuthInfo) -> Vec<String> {
    let own = [&user.token, &user.password, &user.client_key_data].into_iter().flatten().map(|s| s.expose_secret());
    let of_provider = user.auth_provider.iter().flat_map(|provider| {
        let keys = ["access-token", "id-token", "refresh-token", "client-secret"];
        keys.into_iter().filter_map(|key| provider.config.get(key)).map(String::as_str)
    });
    own.chain(of_provider).map(str::trim).filter(|secret| !secret.is_empty()).map(str::to_owned).collect()
}
