//! Stands in for the Kubernetes provider's host until that exists.

use std::path::PathBuf;

use async_trait::async_trait;
use windlass_engine::{FailureKind, ProviderError, ProviderHost, StartRequest, Started};

#[allow(dead_code)]
pub struct HostOptions {
    pub parallel: usize,
    pub redirect: Option<PathBuf>,
}

pub struct Host;

impl Host {
    pub fn new(_: HostOptions) -> Self {
        Self
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn start(&self, _: StartRequest<'_>) -> Result<Started, ProviderError> {
        Err(ProviderError { kind: FailureKind::Rejected, message: "there is no provider yet".to_owned() })
    }
}
