//! Sends Kubernetes to the built-in provider, and every other package to its plugin.

use async_trait::async_trait;
use windlass_engine::{ProviderError, ProviderHost, Reporter, StartRequest, Started};
use windlass_model::{Map, Urn};
use windlass_pulumi::plugin::PluginHost;

pub const BUILT_IN: &str = "kubernetes";

pub struct Providers {
    pub kubernetes: windlass_kubernetes::Host,
    /// A rehearsal has none, since a plugin would change real things.
    pub plugins: Option<PluginHost>,
}

impl Providers {
    pub async fn shut_down(&self) {
        if let Some(plugins) = &self.plugins {
            plugins.shut_down().await;
        }
    }
}

#[async_trait]
impl ProviderHost for Providers {
    async fn start(&self, request: StartRequest<'_>) -> Result<Started, ProviderError> {
        match &self.plugins {
            _ if request.package == BUILT_IN => self.kubernetes.start(request).await,
            Some(plugins) => plugins.start(request).await,
            None => Err(ProviderError::rejected(format!(
                "`up --sandbox` rehearses only Kubernetes, and the provider `{}` would change real things; \
                 use `preview` for this program",
                request.package
            ))),
        }
    }

    async fn schema(&self, provider: &Urn, plugin: &Map, reporter: &Reporter) -> Result<Option<String>, ProviderError> {
        match self.plugins.as_ref().filter(|_| provider.provided_package() != Some(BUILT_IN)) {
            Some(plugins) => plugins.schema(provider, plugin, reporter).await,
            None => Ok(None),
        }
    }
}
