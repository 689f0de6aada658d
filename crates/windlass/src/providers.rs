//! Sends Kubernetes to the built-in provider, and every other package to its plugin.

use async_trait::async_trait;
use windlass_engine::{ProviderError, ProviderHost, Reporter, StartRequest, Started};
use windlass_model::{Map, Urn};
use windlass_pulumi::plugin::PluginHost;

pub const BUILT_IN: &str = "kubernetes";

pub struct Providers {
    pub kubernetes: windlass_kubernetes::Host,
    pub plugins: PluginHost,
    /// Only Kubernetes has a sandbox, so a plugin may do no more than preview.
    pub rehearsing: bool,
}

impl Providers {
    pub async fn shut_down(&self) {
        self.plugins.shut_down().await;
    }
}

#[async_trait]
impl ProviderHost for Providers {
    async fn start(&self, request: StartRequest<'_>) -> Result<Started, ProviderError> {
        match request.package {
            BUILT_IN => self.kubernetes.start(request).await,
            _ if self.rehearsing => self.plugins.start_for_previews(request).await,
            _ => self.plugins.start(request).await,
        }
    }

    async fn schema(&self, provider: &Urn, plugin: &Map, reporter: &Reporter) -> Result<Option<String>, ProviderError> {
        if provider.provided_package() == Some(BUILT_IN) {
            return Ok(None);
        }
        match self.plugins.schema(provider, plugin, reporter).await {
            // Its resources are then skipped, with the reason.
            Err(_) if self.rehearsing => Ok(None),
            schema => schema,
        }
    }
}
