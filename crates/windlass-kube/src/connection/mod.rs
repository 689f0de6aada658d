//! The way to one API server. Every request passes the same stages here: the preview guard, retries, the rate
//! limit, a slot, credentials and the classification of its answer.

mod credentials;
mod kubeconfig;
mod pem;
mod proxy;
mod rate_limit;
mod relay;
mod request;
mod retry;
mod settings;
mod target;
mod tls;
mod transport;
mod warnings;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, Full};
use kube::Config;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tower::{BoxError, ServiceExt};

pub use kubeconfig::{pod_kubeconfig, read_kubeconfig};
pub(crate) use request::Request;
pub use settings::{Access, ConnectionSettings, RequestSlots, WarningHandler};

use crate::error::classify;
use crate::{Error, Result, json};
use credentials::{Authenticator, Session};
use proxy::Proxy;
use rate_limit::RateLimit;
use request::Repeat;
use retry::{Failure, Retries};
pub use transport::ReplyBody;
use warnings::Warnings;
pub use warnings::with_warnings;

/// The API server gives up on a request after one minute, so this only ends those that it cannot answer.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// For a read while the server has yet to answer anything, unless the user has chosen a timeout.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(30);
/// Retries that go on for this long are announced, or the run would seem to hang.
const QUIET_RETRIES: Duration = Duration::from_secs(3);
/// How often one request may be sent again with new credentials.
const MOST_RENEWALS: u32 = 3;

pub(crate) struct Connection {
    server: String,
    /// All that can decide which cluster answers. A gateway may go by the name in TLS, or by who asks.
    destination: String,
    /// Without its login.
    proxy: Option<String>,
    namespace: String,
    secrets: Vec<String>,
    authenticator: Authenticator,
    access: Access,
    timeout: Option<Duration>,
    slots: RequestSlots,
    rate_limit: Option<RateLimit>,
    warnings: Warnings,
    in_contact: AtomicBool,
}

impl Connection {
    pub(crate) async fn open(settings: ConnectionSettings) -> Result<Self> {
        let open = move || Self::open_in(settings, &kubeconfig::Environment::of_process());
        tokio::task::spawn_blocking(open)
            .await
            .map_err(|error| Error::Settings { setting: "the kubeconfig".to_owned(), problem: error.to_string() })?
    }

    fn open_in(settings: ConnectionSettings, environment: &kubeconfig::Environment) -> Result<Self> {
        let config = kubeconfig::load(&settings, environment)?;
        let Config { cluster_url, proxy_url, tls_server_name, root_cert, auth_info, .. } = &config;
        let route = format!("{cluster_url} {proxy_url:?} {tls_server_name:?} {root_cert:?}");
        let mut destination = serde_json::json!([route, auth_info]);
        destination.sort_all_objects();
        Ok(Self {
            destination: destination.to_string(),
            server: config.cluster_url.to_string().trim_end_matches('/').to_owned(),
            proxy: config.proxy_url.as_ref().and_then(|url| Proxy::parse(url).ok()).map(|proxy| proxy.to_string()),
            namespace: config.default_namespace.clone(),
            secrets: credentials::secrets(&config.auth_info),
            authenticator: Authenticator::new(config, &environment.proxies, settings.on_warning.clone())?,
            access: settings.access,
            timeout: settings.request_timeout.filter(|timeout| !timeout.is_zero()),
            slots: settings.slots,
            rate_limit: RateLimit::new(settings.qps, settings.burst),
            warnings: Warnings::new(settings.on_warning),
            in_contact: AtomicBool::new(false),
        })
    }

    pub(crate) fn server(&self) -> &str {
        &self.server
    }

    pub(crate) fn destination(&self) -> &str {
        &self.destination
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(crate) fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// Sends a request and reads its successful reply whole.
    pub(crate) async fn send(&self, request: Request<'_>) -> Result<Response<Bytes>> {
        self.exchange(&request, read_whole).await
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T> {
        json::parse(self.send(request).await?.body()).map_err(|error| self.bad_reply(error))
    }

    /// Sends a request and returns as soon as a successful reply starts.
    pub(crate) async fn stream(&self, request: Request<'_>) -> Result<ReplyBody> {
        self.exchange(&request, |reply| std::future::ready(Ok(reply.into_body()))).await
    }

    pub(crate) fn bad_reply(&self, problem: impl Display) -> Error {
        Error::BadReply { server: self.server.clone(), problem: problem.to_string() }
    }

    async fn exchange<T, F>(&self, request: &Request<'_>, read: fn(Response<ReplyBody>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, BoxError>>,
    {
        if self.access == Access::Preview && request.writes() {
            return Err(Error::WriteInPreview { request: format!("{} {}", request.method, request.target) });
        }
        let is_planning = match self.access {
            Access::ReadWrite => false,
            Access::Preview => true,
            Access::PlanAndWrite => request.dry_run,
        };
        let (mut retries, mut in_doubt) = (Retries::new(request.repeat, is_planning), false);
        let mut waited = Duration::ZERO;
        loop {
            let failure = match self.attempt(request, read).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let Some(delay) = retries.next_delay(&failure, self.in_contact.load(Ordering::Relaxed)) else {
                return Err(self.give_up(request, failure.error, in_doubt));
            };
            in_doubt |= request.writes() && failure.error.outcome_unknown();
            waited += failure.took + delay;
            if waited >= QUIET_RETRIES {
                self.warnings.report_retry(&failure.error);
            }
            tokio::time::sleep(delay).await;
        }
    }

    fn give_up(&self, request: &Request<'_>, error: Error, in_doubt: bool) -> Error {
        // One request has waited for the server in vain, so the rest need not.
        if matches!(error, Error::Unreachable { .. }) && request.repeat != Repeat::Never {
            self.in_contact.store(false, Ordering::Relaxed);
        }
        if in_doubt && !error.outcome_unknown() { Error::InDoubt(Box::new(error)) } else { error }
    }

    /// One attempt, which goes again at once if the server rejects credentials that can be renewed.
    async fn attempt<T, F>(&self, request: &Request<'_>, read: fn(Response<ReplyBody>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, BoxError>>,
    {
        if let Some(limit) = &self.rate_limit {
            tokio::time::sleep(limit.reserve(Instant::now())).await;
        }
        let first_contact = !self.in_contact.load(Ordering::Relaxed) && !request.writes();
        let usual = if first_contact { FIRST_CONTACT_TIMEOUT } else { DEFAULT_TIMEOUT };
        let timeout = self.timeout.unwrap_or(usual).min(request.timeout);
        // Credentials come second, or they could expire in the queue for a slot.
        let _slot = self.slots.take().await;
        let mut renewals = 0;
        loop {
            let session = self.authenticator.session().await?;
            let sent = Instant::now();
            // Boxed, so that the many requests that wait for a slot stay small.
            let result = tokio::time::timeout(timeout, Box::pin(self.round_trip(&session, request, read)))
                .await
                .unwrap_or_else(|_| Err(self.interrupted(format!("timed out after {timeout:?}")).into()));
            let unauthorized = matches!(result, Err(Failure { error: Error::Unauthorized { .. }, .. }));
            if !unauthorized || renewals == MOST_RENEWALS || !session.reject() {
                return result.map_err(|failure| Failure { took: sent.elapsed(), ..failure });
            }
            renewals += 1;
        }
    }

    async fn round_trip<T, F>(
        &self,
        session: &Arc<Session>,
        request: &Request<'_>,
        read: fn(Response<ReplyBody>) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, BoxError>>,
    {
        let broken = |error: BoxError| self.transport_error(&error);
        let reply = self.authenticator.http(session)?.oneshot(self.encode(session, request)?).await.map_err(broken)?;
        self.in_contact.store(true, Ordering::Relaxed);
        if request.warns {
            self.warnings.report(reply.headers());
        }
        if reply.status() != StatusCode::UNAUTHORIZED {
            session.accept();
        }
        if reply.status().is_success() {
            return Ok(read(reply).await.map_err(broken)?);
        }
        let (head, body) = read_whole(reply).await.map_err(broken)?.into_parts();
        let error = classify(&self.server, request.subject, head.status.as_u16(), &head.headers, &body);
        Err(Failure { retry_after: retry::retry_after(&head.headers, jiff::Timestamp::now()), ..error.into() })
    }

    fn encode(&self, session: &Session, request: &Request<'_>) -> Result<http::Request<Full<Bytes>>> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(format!("{}{}", self.server, request.target))
            .header(ACCEPT, request.accept)
            .header(USER_AGENT, concat!("windlass/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &session.authorization {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        let body = match &request.body {
            Some((content_type, body)) => {
                builder = builder.header(CONTENT_TYPE, *content_type);
                Full::new(body.clone())
            }
            None => Full::default(),
        };
        builder.body(body).map_err(|error| Error::Rejected { code: 400, message: error.to_string() })
    }

    fn transport_error(&self, error: &BoxError) -> Error {
        let mut cause = transport::describe(error.as_ref());
        if transport::nothing_was_sent(error) {
            if let Some(proxy) = &self.proxy {
                cause = format!("{cause} (through the proxy {proxy})");
            }
            if let Some(remedy) = tls::remedy(error.as_ref()) {
                cause = format!("{cause}; {remedy}");
            }
            Error::Unreachable { server: self.server.clone(), cause }
        } else {
            self.interrupted(cause)
        }
    }

    fn interrupted(&self, cause: String) -> Error {
        Error::Interrupted { server: self.server.clone(), cause }
    }
}

async fn read_whole(reply: Response<ReplyBody>) -> Result<Response<Bytes>, BoxError> {
    let (head, body) = reply.into_parts();
    Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
}
