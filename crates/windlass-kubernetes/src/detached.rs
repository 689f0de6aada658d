//! A provider whose cluster cannot be contacted. It works from inputs and state alone.

use std::sync::Arc;

use async_trait::async_trait;
use windlass_engine::{
    Checked, Deletion, Diff, Found, Identity, Monitor, Observation, Provider, ProviderError, Registered, Registration,
    Reporter, Transition, Written,
};
use windlass_model::{Map, Resource, Urn};

use crate::compare::compare_offline;
use crate::components::Components;
use crate::inputs::{Declared, Placement, group_kind, metadata_text};
use crate::release::{self, Releases, is_release};
use crate::scopes::{Definitions, scope_of};
use crate::settings::Settings;
use crate::{invoke, predict};

pub enum Absence {
    /// A preview does not know the kubeconfig yet.
    Unknown,
    /// It does not answer, for this reason, and the settings say to go on.
    Unreachable(String),
    /// The objects are only to be printed. The `reader` is asked for those that the program reads.
    Unwanted { reader: Arc<dyn Provider>, reporter: Reporter },
}

pub struct Detached {
    absence: Absence,
    settings: Settings,
    definitions: Arc<Definitions>,
    components: Arc<Components>,
    releases: Releases,
}

impl Detached {
    pub fn new(absence: Absence, settings: Settings, components: Components) -> Self {
        let components = Arc::new(components);
        let releases = Releases::new(components.clone());
        Self { absence, settings, definitions: components.definitions.clone(), components, releases }
    }

    fn no_cluster(&self) -> ProviderError {
        ProviderError::rejected(match &self.absence {
            Absence::Unknown => "the cluster is not known yet",
            Absence::Unreachable(cause) => cause,
            Absence::Unwanted { .. } => "the objects are only being rendered",
        })
    }

    fn takes_all_for_gone(&self) -> bool {
        matches!(self.absence, Absence::Unreachable(_)) && self.settings.delete_unreachable
    }
}

#[async_trait]
impl Provider for Detached {
    async fn check(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        inputs: Map,
        reporter: &Reporter,
    ) -> Result<Checked, ProviderError> {
        if let Some(old) =
            old.filter(|_| matches!(self.absence, Absence::Unreachable(_)) && self.settings.skip_unreachable)
        {
            return Ok(Checked {
                inputs: old.inputs.clone(),
                identity: old.key.clone().map_or(Identity::None, Identity::Named),
            });
        }
        if is_release(urn) {
            let old_key = old.and_then(|old| old.key.as_ref());
            let namespace = self.settings.namespace.as_deref().or(old_key.and_then(|key| key.namespace.as_deref()));
            return self
                .releases
                .check(urn, old, inputs, [old_key.map(|key| &*key.cluster), namespace], reporter)
                .await;
        }
        let declared = Declared::new(urn, old, inputs, &self.definitions, reporter)?;
        // What only the cluster could say is taken to be as it was.
        let old_key = old.and_then(|old| old.key.as_ref());
        let old_scope = old_key.map(scope_of);
        let old_namespace = old.and_then(|old| metadata_text(&old.inputs, "namespace"));
        Ok(declared.place(|inputs| Placement {
            cluster: old_key.map(|key| key.cluster.as_str()),
            default_namespace: self.settings.namespace.as_deref().or(old_namespace),
            scope: group_kind(inputs).and_then(|kind| self.definitions.offline_scope(&kind)).or(old_scope),
        }))
    }

    async fn observe(&self, _: &Resource) -> Result<Option<Observation>, ProviderError> {
        Ok((!self.takes_all_for_gone()).then(Observation::default))
    }

    async fn inspect(&self, _: &Resource) -> Result<Option<Observation>, ProviderError> {
        Err(self.no_cluster())
    }

    async fn diff(&self, transition: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        if is_release(&transition.new.urn) {
            return Ok(release::compare(transition));
        }
        Ok(compare_offline(transition, &self.settings))
    }

    async fn preview_create(&self, new: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        if is_release(&new.urn) {
            return Ok(release::predicted(&new.inputs));
        }
        Ok(predict::created(&new.inputs, None))
    }

    async fn create(&self, _: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        Err(self.no_cluster())
    }

    async fn update(&self, _: Transition<'_>) -> Result<Written, ProviderError> {
        Err(self.no_cluster())
    }

    async fn delete(&self, _: &Resource) -> Result<Deletion, ProviderError> {
        if self.takes_all_for_gone() { Ok(Deletion::Gone) } else { Err(self.no_cluster()) }
    }

    async fn recover(&self, _: &Resource) -> Result<Option<Written>, ProviderError> {
        match self.absence {
            Absence::Unreachable(_) if !self.settings.delete_unreachable => Err(self.no_cluster()),
            _ => Ok(None),
        }
    }

    async fn read(&self, urn: &Urn, id: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        match &self.absence {
            Absence::Unreachable(_) => return Err(self.no_cluster()),
            Absence::Unwanted { reader, reporter } if declared.is_none() => match reader.read(urn, id, None).await {
                Err(error) => reporter.about(Some(urn.clone())).warn(format!("its fields are not known: {error}")),
                found => return found,
            },
            Absence::Unknown | Absence::Unwanted { .. } => {}
        }
        // With no outputs, all of them are unknown to the program.
        Ok(Some(Found {
            id: None,
            key: None,
            uid: None,
            inputs: declared.cloned().unwrap_or_default(),
            outputs: Map::new(),
        }))
    }

    async fn invoke(&self, token: &str, arguments: &Map) -> Result<Map, ProviderError> {
        invoke::invoke(token, arguments, &self.components).await
    }

    async fn construct(&self, registration: Registration, monitor: Monitor) -> Result<Registered, ProviderError> {
        self.components.construct(registration, monitor).await
    }
}
