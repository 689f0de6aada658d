//! The settings of `gs://` and `azblob://` backends, under the names that Pulumi gives them.

use std::env;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};

use super::bucket::{retries, settings_error};
use super::url::BackendUrl;
use crate::Error;

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn google(url: &mut BackendUrl) -> Result<Arc<dyn ObjectStore>, Error> {
    let mut builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(&url.host).with_retry(retries());
    if let Some(credentials) = variable("GOOGLE_CREDENTIALS") {
        builder = match credentials.trim_start().starts_with('{') {
            true => builder.with_service_account_key(credentials),
            false => builder.with_application_credentials(credentials),
        };
    } else if let Some(token) = variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
        builder = builder.with_config(GoogleConfigKey::BearerToken, token);
    }
    Ok(Arc::new(builder.build().map_err(settings_error)?))
}

pub(super) fn azure(url: &mut BackendUrl) -> Result<Arc<dyn ObjectStore>, Error> {
    let mut builder = MicrosoftAzureBuilder::from_env().with_container_name(&url.host).with_retry(retries());
    let account = (url.take("storage_account").or_else(|| variable("AZURE_STORAGE_ACCOUNT")))
        .or_else(|| builder.get_config_value(&AzureConfigKey::AccountName))
        .ok_or_else(|| Error::Settings("set AZURE_STORAGE_ACCOUNT, or `storage_account` in its URL".into()))?;
    let domain = url.take("domain").or_else(|| variable("AZURE_STORAGE_DOMAIN"));
    let protocol = url.take("protocol").or_else(|| variable("AZURE_STORAGE_PROTOCOL"));
    let is_emulator = url.take_switch(&["localemu"])?;
    if domain.is_some() || protocol.is_some() {
        let domain = domain.as_deref().unwrap_or("blob.core.windows.net");
        let protocol = protocol.as_deref().unwrap_or("https");
        let is_local = is_emulator || domain.starts_with("127.0.0.1") || domain.starts_with("localhost");
        let host = if is_local { format!("{domain}/{account}") } else { format!("{account}.{domain}") };
        builder = builder.with_endpoint(format!("{protocol}://{host}")).with_allow_http(protocol == "http");
    }
    if let Some(key) = variable("AZURE_STORAGE_KEY") {
        builder = builder.with_access_key(key);
    }
    // Keys and service principals come first. A managed identity, which means instance metadata, comes last.
    let use_cli = variable("AZURE_CLIENT_ID").is_none() && which::which("az").is_ok();
    if use_cli && variable("AZURE_USE_AZURE_CLI").is_none() {
        builder = builder.with_use_azure_cli(true);
    }
    Ok(Arc::new(builder.with_account(account).build().map_err(settings_error)?))
}
