//! The `oidc` auth provider. kube's own cannot use the issuer's certificate authority or a proxy, nor renew on a 401.

use std::collections::HashMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use jiff::Timestamp;
use kube::Config;
use serde_json::Value;
use tower::{BoxError, ServiceExt};

use super::source::{Credential, authorization};
use crate::WarningHandler;
use crate::connection::pem;
use crate::connection::proxy::{ProxyVariables, is_private_channel};
use crate::connection::transport::{self, ReplyBody};
use crate::object::url_encoded;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_REPLY: usize = 1 << 20;

pub(super) struct Oidc {
    config: HashMap<String, String>,
    proxies: ProxyVariables,
    /// The issuer may replace it each time that it is used.
    refresh_token: tokio::sync::Mutex<Option<String>>,
}

impl Oidc {
    pub(super) fn new(mut config: HashMap<String, String>, proxies: &ProxyVariables) -> Self {
        config.retain(|_, value| !value.is_empty());
        Self { refresh_token: config.remove("refresh-token").into(), config, proxies: proxies.clone() }
    }

    pub(super) async fn issue(
        &self,
        after_rejection: bool,
        on_warning: Option<&WarningHandler>,
    ) -> Result<Credential, String> {
        if let Some(token) = self.setting("id-token")
            && !after_rejection
            && expiry(token).is_none_or(|expiry| expiry > Timestamp::now())
        {
            return Credential::bearer(token, expiry(token));
        }
        let mut refresh_token = self.refresh_token.lock().await;
        let current =
            refresh_token.as_deref().ok_or("it has no valid `id-token` and no `refresh-token`; log in again")?;
        let tokens = self.refresh(current).await?;
        if let Some(next) = tokens["refresh_token"].as_str().filter(|next| *next != current) {
            *refresh_token = Some(next.to_owned());
            if let Some(warn) = on_warning {
                warn(
                    "the OIDC issuer replaced the refresh token, and the kubeconfig is never rewritten, so you may \
                     have to log in again after this run; an exec plugin such as kubelogin avoids this",
                );
            }
        }
        let token =
            tokens["id_token"].as_str().ok_or("the issuer gave no `id_token`; log in with the `openid` scope")?;
        Credential::bearer(token, expiry(token))
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.config.get(key).map(String::as_str)
    }

    async fn refresh(&self, refresh_token: &str) -> Result<Value, String> {
        let issuer = self.setting("idp-issuer-url").ok_or("it has no `idp-issuer-url`")?.trim_end_matches('/');
        let client = url_encoded(self.setting("client-id").ok_or("it has no `client-id`")?);
        let (status, metadata) =
            self.ask(Request::get(format!("{issuer}/.well-known/openid-configuration")), "").await?;
        let endpoint = metadata["token_endpoint"].as_str();
        let endpoint = endpoint.ok_or_else(|| format!("the issuer names no token endpoint (HTTP {status})"))?;

        let post = move || Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let form = format!("grant_type=refresh_token&refresh_token={}&client_id={client}", url_encoded(refresh_token));
        let (status, answer) = match self.setting("client-secret").map(url_encoded) {
            None => self.ask(post(), &form).await?,
            // Issuers differ on where the secret goes, and many do not say.
            Some(secret) => {
                let login = authorization("Basic", &BASE64_STANDARD.encode(format!("{client}:{secret}")))?;
                match self.ask(post().header(AUTHORIZATION, login), &form).await? {
                    (status, answer) if status.is_client_error() && answer["error"] != "invalid_grant" => {
                        self.ask(post(), &format!("{form}&client_secret={secret}")).await?
                    }
                    reply => reply,
                }
            }
        };
        if status.is_success() {
            return Ok(answer);
        }
        let code = answer["error"].as_str().unwrap_or("no reason given");
        Err(format!("the issuer refused the refresh token (HTTP {status}, {code}); log in again"))
    }

    /// The reply's status and JSON, which is null if it has none.
    async fn ask(&self, request: http::request::Builder, body: &str) -> Result<(StatusCode, Value), String> {
        let exchange = async {
            let request = request.header(ACCEPT, "application/json").body(Full::new(Bytes::from(body.to_owned())))?;
            let (head, body) = transport::pool(&self.route(request.uri())?)?.oneshot(request).await?.into_parts();
            let body = limited(body).collect().await?.to_bytes();
            Ok::<_, BoxError>((head.status, serde_json::from_slice(&body).unwrap_or_default()))
        };
        match tokio::time::timeout(TIME_LIMIT, exchange).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(error)) => Err(format!("cannot ask the issuer: {}", transport::describe(error.as_ref()))),
            Err(_) => Err(format!("the issuer did not answer in {} seconds", TIME_LIMIT.as_secs())),
        }
    }

    fn route(&self, url: &Uri) -> Result<Config, BoxError> {
        if !is_private_channel(url) {
            return Err("its address is not https".into());
        }
        let field = "idp-certificate-authority";
        let authority = pem::load(field, self.setting("idp-certificate-authority-data"), self.setting(field))?;
        let mut config = Config::new(url.clone());
        config.root_cert = authority.map(|text| pem::certificates(field, &text)).transpose()?;
        config.proxy_url = self.proxies.choose(url).map(|(_, proxy)| proxy.parse()).transpose()?;
        Ok(config)
    }
}

/// Boxed outside any `async` block, where the compiler could not prove that reading it is `Send`.
fn limited(body: ReplyBody) -> ReplyBody {
    Limited::new(body, LONGEST_REPLY).boxed_unsync()
}

/// The `exp` claim of a JSON web token.
fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64).ok()
}
