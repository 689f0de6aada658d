//! A provider that behaves as plugins do: its objects have ids and no keys, and it waits within its writes.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::task::yield_now;
use windlass_model::{Map, PropertyPath, Reason, Resource, Urn, Value, diff};

use crate::*;

/// The version whose start takes longest.
pub const SLOW: &str = "7.0.0";
/// A delete of this object takes longer than any other.
pub const STICKY: &str = "sticky";

#[derive(Clone, Default)]
pub struct Cloud {
    /// Each write, as `verb id`, and the version and region of its provider where that has them.
    pub writes: Arc<Mutex<Vec<String>>>,
    config: Map,
}

fn text<'a>(properties: &'a Map, key: &str) -> Option<&'a str> {
    properties.get(key).and_then(Value::as_str)
}

async fn dawdle() {
    for _ in 0..100 {
        yield_now().await;
    }
}

/// Ids are answered in lower case.
fn found(id: &str, inputs: &Map) -> Found {
    Found { id: Some(id.to_lowercase()), key: None, uid: None, inputs: inputs.clone(), outputs: Map::new() }
}

impl Cloud {
    fn write(&self, verb: &str, id: &str) -> Written {
        let words = [Some(verb), Some(id), text(&self.config, "version"), text(&self.config, "region")];
        self.writes.lock().unwrap().push(words.into_iter().flatten().collect::<Vec<_>>().join(" "));
        Written { id: id.to_owned(), uid: None, outputs: Map::new(), ready: true }
    }
}

#[async_trait]
impl ProviderHost for Cloud {
    async fn start(
        &self,
        StartRequest { config, previous_config, .. }: StartRequest<'_>,
    ) -> Result<Started, ProviderError> {
        if text(config, "version") == Some(SLOW) {
            dawdle().await;
        }
        let switched = previous_config.is_some_and(|previous| previous.get("region") != config.get("region"));
        Ok(Started {
            provider: Arc::new(Self { config: config.clone(), ..self.clone() }),
            config: config.clone(),
            switched,
        })
    }
}

#[async_trait]
impl Provider for Cloud {
    async fn check(&self, _: &Urn, _: Option<&Resource>, inputs: Map, _: &Reporter) -> Result<Checked, ProviderError> {
        Ok(Checked { inputs, identity: Identity::None })
    }

    async fn observe(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        let refreshed = resource.id.as_ref().map(|id| found(id, &resource.inputs));
        Ok(Some(Observation { refreshed, ..Observation::default() }))
    }

    /// Only `zone` cannot change in place.
    async fn diff(&self, Transition { old, new, .. }: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        let (changes, zone) = (diff(&old.inputs, &new.inputs), PropertyPath::of_keys(["zone"]));
        let replace = changes.iter().filter(|it| it.path == zone).map(|it| Reason::Field(it.path.clone())).collect();
        Ok(Diff { changes, replace, ..Diff::default() })
    }

    async fn preview_create(&self, _: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        Ok(Map::new())
    }

    async fn create(&self, new: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        if text(&new.inputs, "fault").is_some() || text(&self.config, "region") == Some("nowhere") {
            return Err(ProviderError::rejected("rejected"));
        }
        Ok(self.write("create", new.urn.name()))
    }

    async fn update(&self, Transition { old, adopting, .. }: Transition<'_>) -> Result<Written, ProviderError> {
        Ok(self.write(if adopting { "adopt" } else { "update" }, old.id.as_ref().unwrap()))
    }

    async fn delete(&self, resource: &Resource) -> Result<Deletion, ProviderError> {
        let id = resource.id.as_ref().unwrap();
        if id == STICKY {
            dawdle().await;
        }
        self.write("delete", id);
        Ok(Deletion::Gone)
    }

    async fn recover(&self, _: &Resource) -> Result<Option<Written>, ProviderError> {
        Err(ProviderError::rejected("it has no id"))
    }

    async fn read(&self, _: &Urn, id: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        Ok(Some(found(id, declared.unwrap_or(&Map::new()))))
    }

    async fn invoke(&self, _: &str, _: &Map) -> Result<Map, ProviderError> {
        Ok(Map::new())
    }

    /// Fails for its arguments, or else for a child that is refused.
    async fn construct(&self, registration: Registration, monitor: Monitor) -> Result<Registered, ProviderError> {
        let (name, has_arguments) = (registration.name.clone(), !registration.inputs.is_empty());
        let parent = monitor.register(registration).await.unwrap().urn;
        if !has_arguments {
            return Err(ProviderError::rejected(format!("{name} lacks its arguments")));
        }
        let dependencies = vec!["urn:pulumi:s::p::t::missing".parse().unwrap()];
        let placement = Placement { parent: Some(parent), dependencies, ..Placement::default() };
        let child = Registration { type_token: "cloud:index:Part".into(), name, placement, ..Registration::default() };
        monitor.register(child).await.map_err(|_| ProviderError::rejected("an echo"))
    }

    async fn can_succeed(&self, old_provider: &Resource) -> Result<bool, ProviderError> {
        Ok(old_provider.inputs.get("region") == self.config.get("region"))
    }

    fn knows_types_of(&self, old_config: &Map) -> bool {
        old_config.get("version") == self.config.get("version")
    }

    fn waits_within_writes(&self) -> bool {
        true
    }
}
