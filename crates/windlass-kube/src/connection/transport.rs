//! A pool of HTTP connections. kube's own stack is not used, because it cannot set `TCP_NODELAY`, blocks the
//! runtime on credential plugins, runs them for every request in a token's last minute, and ignores a 401.

use std::error::Error as StdError;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::rt::{Read, Write};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::proxy::Proxy;
use super::tls;

/// For DNS, TCP, the proxy and TLS together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Shorter than the minute after which cloud load balancers drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(super) type Http = BoxCloneSyncService<Request<Full<Bytes>>, Response<ReplyBody>, BoxError>;
pub type ReplyBody = UnsyncBoxBody<Bytes, BoxError>;

pub(super) fn pool(config: &Config) -> Result<Http, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let Some(url) = &config.proxy_url else { return pool_over(tcp, config) };
    let proxy = Proxy::parse(url)?;
    match proxy.uri().scheme_str() {
        Some("http") => pool_over(tunnel(&proxy, tcp), config),
        Some("https") => pool_over(tunnel(&proxy, tls::over(tcp, &proxy_tls(&proxy, config))?), config),
        _ => {
            let socks = SocksV5::new(proxy.uri().clone(), tcp);
            match proxy.socks_login() {
                Some((user, password)) => pool_over(socks.with_auth(user.to_owned(), password.to_owned()), config),
                None => pool_over(socks, config),
            }
        }
    }
}

fn tunnel<C>(proxy: &Proxy, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    match proxy.http_login() {
        Some(login) => tunnel.with_auth(login.clone()),
        None => tunnel,
    }
}

/// As in kubectl, a proxy's certificate is checked against the cluster's authority, but under the proxy's own name.
fn proxy_tls(proxy: &Proxy, cluster: &Config) -> Config {
    let mut config = Config::new(proxy.uri().clone());
    config.root_cert.clone_from(&cluster.root_cert);
    config.accept_invalid_certs = cluster.accept_invalid_certs;
    config
}

fn pool_over<C>(connector: C, config: &Config) -> Result<Http, BoxError>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let tls = tls::over(connector, config)?;
    let timed = tower::service_fn(move |uri: Uri| {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, tls.clone().oneshot(uri));
        Box::pin(async { connecting.await.map_err(|_| format!("no connection after {CONNECT_TIMEOUT:?}"))? })
    });
    let client = Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(timed);
    let service = ServiceBuilder::new()
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .layer(config.extra_headers_layer()?)
        .service(client)
        .map_response(|reply| reply.map(BodyExt::boxed_unsync))
        .map_err(BoxError::from);
    Ok(BoxCloneSyncService::new(service))
}

pub(super) fn nothing_was_sent(error: &BoxError) -> bool {
    error.downcast_ref::<legacy::Error>().is_some_and(legacy::Error::is_connect)
}

/// An error and its causes in one line, without hyper's opening `client error (Connect)`.
pub(super) fn describe(error: &(dyn StdError + 'static)) -> String {
    let first = if error.is::<legacy::Error>() { error.source().unwrap_or(error) } else { error };
    let mut text = first.to_string();
    for cause in std::iter::successors(first.source(), |cause| (*cause).source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
