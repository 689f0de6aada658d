//! From settings and the environment to one cluster and one user, by kubectl's rules.
//!
//! No error here quotes a setting or a kubeconfig, since either may be a secret. Files that exist may be named.

mod files;
mod pod;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig};
use secrecy::ExposeSecret;

pub use self::files::read_kubeconfig;
use self::pod::Pod;
pub use self::pod::pod_kubeconfig;
use super::proxy::{Proxy, ProxyVariables, is_loopback, is_private_channel};
use super::{ConnectionSettings, pem};
use crate::{Error, Result};

/// All that loading takes from the process.
#[derive(Default)]
pub(super) struct Environment {
    pub kubeconfig: Option<OsString>,
    pub home: Option<PathBuf>,
    pub pod: Option<Pod>,
    pub proxies: ProxyVariables,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        Self {
            kubeconfig: variable("KUBECONFIG"),
            home: std::env::home_dir(),
            pod: Pod::of_process(),
            proxies: ProxyVariables::of_process(),
        }
    }
}

fn unusable(setting: &str, problem: impl Into<String>) -> Error {
    Error::Settings { setting: setting.to_owned(), problem: problem.into() }
}

pub(super) fn load(settings: &ConnectionSettings, environment: &Environment) -> Result<Config> {
    let given = [("kubeconfig", &settings.kubeconfig), ("context", &settings.context), ("cluster", &settings.cluster)];
    if let Some((name, _)) = given.iter().find(|(_, value)| value.as_ref().is_some_and(|text| text.trim().is_empty())) {
        return Err(unusable(&format!("the `{name}` setting"), "it is empty; give it a value or remove it"));
    }
    let pod = environment.pod.as_ref().filter(|_| settings.context.is_none() && settings.cluster.is_none());
    let mut config = match (files::find(settings.kubeconfig.as_deref(), environment)?, pod) {
        (Some((origin, kubeconfig)), _) => select(&origin, kubeconfig, settings)?,
        (None, Some(pod)) => pod.config().map_err(|problem| unusable("this pod's service account", problem))?,
        (None, None) => {
            let problem = "there is none; set `kubeconfig` or KUBECONFIG, or create ~/.kube/config";
            return Err(unusable("a kubeconfig", problem));
        }
    };
    if config.proxy_url.is_none()
        && let Some((variable, url)) = environment.proxies.choose(&config.cluster_url)
    {
        config.proxy_url = Some(proxy_url(url).map_err(|problem| unusable(variable, problem))?);
    }
    Ok(config)
}

fn select(origin: &str, kubeconfig: Kubeconfig, settings: &ConnectionSettings) -> Result<Config> {
    let Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = kubeconfig;
    let missing = |setting: &Option<String>, what: &str, otherwise: &str| match setting {
        Some(_) => unusable(&format!("the `{what}` setting"), format!("{origin} has no {what} of that name")),
        None => unusable(origin, otherwise),
    };
    let context = match settings.context.as_ref().or(current_context.as_ref()) {
        Some(name) => contexts.into_iter().find(|named| named.name == *name).and_then(|named| named.context),
        None if settings.cluster.is_some() => Some(kube::config::Context::default()),
        None if clusters.is_empty() => return Err(unusable(origin, "it is empty, or defines no cluster")),
        None => return Err(unusable(origin, "it has no current-context; set one, or give the `context` setting")),
    };
    let context = context.ok_or_else(|| missing(&settings.context, "context", "its current-context is not defined"))?;
    let name = settings.cluster.as_ref().unwrap_or(&context.cluster);
    let cluster = clusters.into_iter().find(|named| named.name == *name).and_then(|named| named.cluster);
    let cluster =
        cluster.ok_or_else(|| missing(&settings.cluster, "cluster", "the context's cluster is not defined"))?;
    let user = auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref());
    let lacks_user = user.is_none() && context.user.is_some_and(|name| !name.is_empty());

    let user = user.and_then(|named| named.auth_info).unwrap_or_default();
    let had_credentials = has_credentials(&user);
    let mut config = configure(cluster, user).map_err(|problem| unusable(origin, problem))?;
    if let Some(warn) = settings.on_warning.as_ref().filter(|_| had_credentials && !has_credentials(&config.auth_info))
    {
        warn("credentials are not sent over plain HTTP beyond this machine; give the cluster an https `server`");
    }
    // Over plain HTTP, as to `kubectl proxy`, the user plays no part.
    if lacks_user && config.cluster_url.scheme_str() == Some("https") {
        return Err(unusable(origin, "the context's user is not defined"));
    }
    if let Some(namespace) = context.namespace.filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace;
    }
    Ok(config)
}

fn configure(mut cluster: Cluster, mut user: AuthInfo) -> Result<Config, String> {
    let mut config = Config::new(server_url(cluster.server.as_deref().ok_or("the cluster has no `server`")?)?);
    let field = "certificate-authority";
    let authority =
        pem::load(field, cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref())?;
    config.root_cert = authority.as_ref().map(|text| pem::certificates(field, text)).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    if config.accept_invalid_certs && config.root_cert.is_some() {
        return Err("the cluster has both a certificate authority and `insecure-skip-tls-verify`".to_owned());
    }
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    // On this machine, compression only costs time.
    config.disable_compression = cluster.disable_compression.unwrap_or(is_loopback(&config.cluster_url));
    config.proxy_url =
        cluster.proxy_url.as_deref().map(proxy_url).transpose().map_err(|problem| format!("`proxy-url`: {problem}"))?;
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        cluster.certificate_authority_data = authority.map(|text| BASE64_STANDARD.encode(text));
        exec.cluster = Some(ExecAuthCluster::try_from(&cluster).map_err(|error| error.to_string())?);
    }
    // Behind a proxy, even loopback is another machine's.
    let in_the_clear = config.proxy_url.is_some() && config.cluster_url.scheme_str() == Some("http");
    if is_private_channel(&config.cluster_url) && !in_the_clear {
        config.auth_info = with_certificate_inline(user)?;
    }
    Ok(config)
}

fn has_credentials(user: &AuthInfo) -> bool {
    let AuthInfo { token, token_file, username, auth_provider, exec, .. } = user;
    token.is_some() || token_file.is_some() || username.is_some() || auth_provider.is_some() || exec.is_some()
}

fn with_certificate_inline(mut user: AuthInfo) -> Result<AuthInfo, String> {
    let (certificate_file, key_file) = (user.client_certificate.take(), user.client_key.take());
    let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = pem::load("client-key", key_data, key_file.as_deref())?;
    let certificate =
        pem::load("client-certificate", user.client_certificate_data.as_deref(), certificate_file.as_deref())?;
    if certificate.is_some() != key.is_some() {
        return Err("the user has only one of `client-certificate` and `client-key`".to_owned());
    }
    user.client_certificate_data = certificate.map(|text| BASE64_STANDARD.encode(text));
    user.client_key_data = key.map(|text| BASE64_STANDARD.encode(text).into());
    Ok(user)
}

fn server_url(server: &str) -> Result<Uri, &'static str> {
    let url = if server.contains("://") { server.parse() } else { format!("https://{server}").parse::<Uri>() };
    let usable = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.query().is_none()
            && url.host().is_some_and(|host| !host.is_empty())
            && url.authority().is_some_and(|authority| !authority.as_str().contains('@'))
    };
    url.ok().filter(usable).ok_or("the cluster's `server` is not an http or https URL without a login or a query")
}

fn proxy_url(text: &str) -> Result<Uri, &'static str> {
    let url = text.parse().map_err(|_| "it is not a URL")?;
    Proxy::parse(&url).map(|_| url)
}
