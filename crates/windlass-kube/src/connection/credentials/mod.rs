//! Who we are to the server, and keeping that valid for a whole run.

mod command;
mod exec;
mod gcp;
mod oidc;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::FutureExt;
use http::HeaderValue;
use jiff::Timestamp;
use kube::Config;
use kube::config::AuthInfo;
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::time::Instant;

use super::WarningHandler;
use super::proxy::ProxyVariables;
use super::transport::{self, Http};
use crate::{Error, Result};
use source::{Credential, Source};

/// How long a source that failed, or whose new credentials were rejected too, is left alone.
/// Without this pause it would be asked once for each object.
const PAUSE: Duration = Duration::from_secs(10);

/// One connection's view of its user's credentials.
pub(super) struct Authenticator {
    issuer: Arc<Issuer>,
    /// Without the fields that the issuer's source stands for.
    config: Config,
    http: Http,
    /// The connections that present a session's own certificate.
    certified: Mutex<Option<(Arc<Session>, Http)>>,
    on_prompt: Option<WarningHandler>,
}

/// Hands out the current credentials, and asks their source again once for each expiry or rejection.
struct Issuer {
    source: Source,
    /// Held while the source is asked, so that all who wait share one answer.
    state: tokio::sync::Mutex<State>,
}

enum State {
    Unasked,
    Ready(Arc<Session>),
    Failed { error: Error, at: Instant },
}

/// One issue of credentials.
pub(super) struct Session {
    pub authorization: Option<HeaderValue>,
    certificate: Option<(String, String)>,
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
        // A token that expired on its way says nothing against the next one.
        if self.has_expired() {
            return true;
        }
        let renewal_was_in_vain = !self.accepted.load(Ordering::Relaxed)
            && self.replaced_rejected_at.is_some_and(|renewed| renewed.elapsed() < PAUSE);
        let renew = self.renewable && !renewal_was_in_vain;
        self.rejected.fetch_or(renew, Ordering::Relaxed);
        renew
    }

    /// There is no safety margin: it would make short-lived tokens useless, and a late 401 is retried anyway.
    fn is_usable(&self) -> bool {
        !self.rejected.load(Ordering::Relaxed) && !self.has_expired()
    }

    fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Timestamp::now())
    }
}

impl Authenticator {
    pub(super) fn new(mut config: Config, proxies: &ProxyVariables, on_prompt: Option<WarningHandler>) -> Result<Self> {
        let unusable = |problem| Error::Settings { setting: "the kubeconfig's user or cluster".to_owned(), problem };
        let issuer = Issuer::take_from(&mut config, proxies).map_err(unusable)?;
        let http = transport::pool(&config).map_err(|error| unusable(error.to_string()))?;
        Ok(Self { issuer, config, http, certified: Mutex::default(), on_prompt })
    }

    pub(super) async fn session(&self) -> Result<Arc<Session>> {
        self.issuer.session(self.on_prompt.as_ref()).await
    }

    /// The connections to use a session on. A certificate is presented when one opens, so a new one needs new ones.
    pub(super) fn http(&self, session: &Arc<Session>) -> Result<Http> {
        let Some((certificate, key)) = &session.certificate else { return Ok(self.http.clone()) };
        let mut certified = self.certified.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, http)) = certified.as_ref().filter(|(owner, _)| Arc::ptr_eq(owner, session)) {
            return Ok(http.clone());
        }
        let mut config = self.config.clone();
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        let http = transport::pool(&config).map_err(|error| self.issuer.failed(error.to_string()))?;
        *certified = Some((Arc::clone(session), http.clone()));
        Ok(http)
    }
}

impl Issuer {
    /// A user has one issuer for the life of the process. Otherwise the preview, the update and each provider would
    /// log in anew, and all but the first would present an OIDC refresh token that is already spent.
    fn take_from(config: &mut Config, proxies: &ProxyVariables) -> Result<Arc<Self>, String> {
        static ISSUERS: Mutex<BTreeMap<String, Arc<Issuer>>> = Mutex::new(BTreeMap::new());
        let user = &config.auth_info;
        let mut key = json!([user, user.exec.as_ref().map(|exec| &exec.cluster)]);
        key.sort_all_objects();
        let source = Source::take_from(config, proxies)?;
        let new = || Arc::new(Self { source, state: tokio::sync::Mutex::new(State::Unasked) });
        Ok(Arc::clone(
            ISSUERS.lock().unwrap_or_else(PoisonError::into_inner).entry(key.to_string()).or_insert_with(new),
        ))
    }

    async fn session(&self, on_prompt: Option<&WarningHandler>) -> Result<Arc<Session>> {
        let mut state = self.state.lock().await;
        let after_rejection = match &*state {
            State::Ready(session) if session.is_usable() => return Ok(Arc::clone(session)),
            State::Failed { error, at } if at.elapsed() < PAUSE => return Err(error.clone()),
            State::Ready(session) => session.rejected.load(Ordering::Relaxed),
            State::Unasked | State::Failed { .. } => false,
        };
        // Boxed, to keep a large and rare future out of every request's own.
        let result = self.renew(after_rejection, on_prompt).boxed().await.map(Arc::new).map_err(|it| self.failed(it));
        *state = match &result {
            Ok(session) => State::Ready(Arc::clone(session)),
            Err(error) => State::Failed { error: error.clone(), at: Instant::now() },
        };
        result
    }

    async fn renew(&self, after_rejection: bool, on_prompt: Option<&WarningHandler>) -> Result<Session, String> {
        let Credential { authorization, certificate, expires } = self.source.issue(after_rejection, on_prompt).await?;
        Ok(Session {
            certificate,
            authorization,
            // Credentials that arrive expired mean that a clock is wrong, so the server decides.
            expires: expires.filter(|expires| *expires > Timestamp::now()),
            renewable: !matches!(self.source, Source::Fixed(_)),
            replaced_rejected_at: after_rejection.then(Instant::now),
            accepted: AtomicBool::new(false),
            rejected: AtomicBool::new(false),
        })
    }

    fn failed(&self, problem: String) -> Error {
        Error::Credentials { origin: self.source.to_string(), problem }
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
