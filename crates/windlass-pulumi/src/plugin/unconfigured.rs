//! Stands in for a plugin whose settings a preview does not know yet.

use std::sync::Arc;

use async_trait::async_trait;
use windlass_engine::{
    Called, Checked, Deletion, Diff, Found, Identity, Invocation, Monitor, Observation, Provider, ProviderError,
    Registered, Registration, Reporter, Transition, Written,
};
use windlass_model::{Map, Reason, Resource, Urn};

const UNKNOWN_SETTINGS: &str = "the settings of its provider are not known yet";

pub(super) struct Unconfigured;

#[async_trait]
impl Provider for Unconfigured {
    async fn check(&self, _: &Urn, _: Option<&Resource>, inputs: Map, _: &Reporter) -> Result<Checked, ProviderError> {
        Ok(Checked { inputs, identity: Identity::None })
    }

    async fn observe(&self, _: &Resource) -> Result<Option<Observation>, ProviderError> {
        Ok(Some(Observation::default()))
    }

    /// Stored inputs have been through the plugin's check and these have not, so comparing them would mislead.
    async fn diff(&self, _: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        Ok(Diff { update: vec![Reason::Asked(UNKNOWN_SETTINGS.into())], ..Diff::default() })
    }

    async fn preview_create(&self, _: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        Ok(Map::new())
    }

    async fn create(&self, _: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        Err(ProviderError::rejected(UNKNOWN_SETTINGS))
    }

    async fn update(&self, _: Transition<'_>) -> Result<Written, ProviderError> {
        Err(ProviderError::rejected(UNKNOWN_SETTINGS))
    }

    async fn delete(&self, _: &Resource) -> Result<Deletion, ProviderError> {
        Err(ProviderError::rejected(UNKNOWN_SETTINGS))
    }

    async fn recover(&self, intent: &Resource) -> Result<Option<Written>, ProviderError> {
        Err(super::provider::unsettled(intent))
    }

    async fn read(&self, _: &Urn, _: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        Ok(Some(Found {
            id: None,
            key: None,
            uid: None,
            inputs: declared.cloned().unwrap_or_default(),
            outputs: Map::new(),
        }))
    }

    async fn invoke(&self, _: &str, _: &Map) -> Result<Map, ProviderError> {
        Ok(Map::new())
    }

    async fn call(&self, _: Invocation, _: Monitor) -> Result<Called, ProviderError> {
        Ok(Called::default())
    }

    async fn construct(&self, registration: Registration, monitor: Monitor) -> Result<Registered, ProviderError> {
        // The transforms have been applied already.
        let empty = Registration { custom: false, transforms: Vec::new(), ..registration };
        let component =
            monitor.register(empty).await.map_err(|refused| ProviderError::rejected(refused.to_string()))?;
        monitor.keep_children(&component.urn);
        Ok(component)
    }

    fn knows_types_of(&self, _: &Map) -> bool {
        false
    }
}
