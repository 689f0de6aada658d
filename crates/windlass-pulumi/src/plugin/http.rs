//! A GET that follows redirects and honours the proxy variables. Errors name no login and no query, which may be secret.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{ACCEPT, AUTHORIZATION, LOCATION, USER_AGENT};
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Body as _, Bytes, Incoming};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;
use percent_encoding::percent_decode_str;
use rustls::crypto::aws_lc_rs::default_provider;
use tokio::time::timeout;

const MAX_REDIRECTS: usize = 10;
const MAX_JSON_BYTES: u64 = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(60);
const SILENT: &str = "the server sent nothing for a minute";

pub(super) struct Get {
    pub url: String,
    pub accept: &'static str,
    /// Sent to the host of `url`, and to none that it redirects to.
    pub authorization: Option<String>,
}

pub(super) struct Body {
    pub length: Option<u64>,
    incoming: Incoming,
    received: u64,
}

impl Get {
    pub async fn send(&self) -> Result<Body, String> {
        let first: Uri = self.url.parse().map_err(|error| format!("its URL is not valid: {error}"))?;
        let authorization = self.authorization.clone().or_else(|| login(&first));
        let mut uri = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let failed = |problem: String| format!("{}{}: {problem}", origin(&uri), uri.path());
            let authorization = authorization.as_deref().filter(|_| origin(&uri) == origin(&first));
            let response = timeout(PATIENCE, self.send_to(&uri, authorization)).await;
            let response = response.map_err(|_| failed(SILENT.into()))?.map_err(|error| failed(describe(&*error)))?;
            let (status, location) = (response.status(), response.headers().get(LOCATION));
            match location.and_then(|location| location.to_str().ok()) {
                Some(location) if status.is_redirection() => uri = redirect(&uri, location).map_err(failed)?,
                _ if status.is_success() => {
                    let incoming = response.into_body();
                    return Ok(Body { length: incoming.size_hint().exact(), incoming, received: 0 });
                }
                _ => return Err(failed(status.to_string())),
            }
        }
        Err(format!("{} redirects more than {MAX_REDIRECTS} times", origin(&first)))
    }

    async fn send_to(
        &self,
        uri: &Uri,
        authorization: Option<&str>,
    ) -> Result<Response<Incoming>, Box<dyn Error + Send + Sync>> {
        let mut request = Request::get(uri).header(ACCEPT, self.accept);
        request = request.header(USER_AGENT, concat!("windlass/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Empty::<Bytes>::new())?;

        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        let tls = HttpsConnectorBuilder::new()
            .with_provider_and_native_roots(default_provider())?
            .https_or_http()
            .enable_http1();
        let client = Client::builder(TokioExecutor::new());
        let response = match Matcher::from_env().intercept(uri).filter(|_| !is_loopback(uri)) {
            None => client.build(tls.wrap_connector(tcp)).request(request),
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
                return Err("plugins are downloaded only through a proxy whose own URL is http://".into());
            }
            Some(proxy) => {
                let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                client.build(tls.wrap_connector(tunnel)).request(request)
            }
        };
        Ok(response.await?)
    }
}

impl Body {
    /// The next piece, as long as the whole is no more than `limit` bytes.
    pub async fn next(&mut self, limit: u64) -> Result<Option<Bytes>, String> {
        let Some(frame) = timeout(PATIENCE, self.incoming.frame()).await.map_err(|_| SILENT)? else { return Ok(None) };
        let frame = frame.map_err(|error| format!("the download broke off: {}", describe(&error)))?;
        let chunk = frame.into_data().unwrap_or_default();
        self.received += chunk.len() as u64;
        if self.received.max(self.length.unwrap_or_default()) > limit {
            return Err(format!("the server's answer is larger than {} MiB", limit >> 20));
        }
        Ok(Some(chunk))
    }

    pub async fn json(mut self) -> Result<serde_json::Value, String> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next(MAX_JSON_BYTES).await? {
            bytes.extend(chunk);
        }
        serde_json::from_slice(&bytes).map_err(|error| format!("the server's answer is not JSON: {error}"))
    }
}

fn origin(uri: &Uri) -> String {
    let host_and_port = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    format!("{}://{}", uri.scheme_str().unwrap_or_default(), host_and_port.unwrap_or_default())
}

fn login(uri: &Uri) -> Option<String> {
    let (login, _) = uri.authority()?.as_str().rsplit_once('@')?;
    Some(format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(login).collect::<Vec<_>>())))
}

fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn redirect(from: &Uri, location: &str) -> Result<Uri, String> {
    let (scheme, folder) = (from.scheme_str().unwrap_or_default(), from.path().trim_end_matches(|c| c != '/'));
    let url = match location {
        _ if location.starts_with("http://") && scheme == "https" => return Err("it redirects to plain HTTP".into()),
        _ if location.starts_with("http://") || location.starts_with("https://") => location.to_owned(),
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{}{location}", origin(from)),
        _ => format!("{}{folder}{location}", origin(from)),
    };
    url.parse().map_err(|error| format!("it redirects to a URL that is not valid: {error}"))
}

/// The innermost cause, which is the one that says something.
fn describe(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_may_be_relative_but_keeps_tls_and_drops_the_login() {
        let from = Uri::from_static("https://me:pw@a.test/one/two?key");
        let to = |location| redirect(&from, location).map(|uri| uri.to_string());
        let reached = ["three", "/three", "//b.test/x"].map(|location| to(location).unwrap());
        assert_eq!(reached, ["https://a.test/one/three", "https://a.test/three", "https://b.test/x"]);
        assert!(to("http://a.test/").is_err());
        assert_eq!(login(&from).unwrap(), "Basic bWU6cHc=");
    }
}
