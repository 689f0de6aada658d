//! What a provider does for a program with no step of its own: functions, methods and remote components.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_model::{Map, Urn, Value, flatten_references};

use crate::goal::inherit_providers;
use crate::run::{Halt, Run};
use crate::{Called, Invocation, InvokeError, Monitor, Placement, Provider, Refused, Registered, Registration};

/// SDKs call it to turn a resource reference back into a resource.
const GET_RESOURCE: &str = "pulumi:pulumi:getResource";

impl Run {
    /// `None` if the provider is one that the run has left out.
    async fn provider_for(
        &self,
        token: &str,
        placement: &Placement,
        providers: &BTreeMap<String, Urn>,
    ) -> Result<Option<Arc<dyn Provider>>, Halt> {
        // A method of a provider is named after the provider's own type.
        let package =
            token.strip_prefix("pulumi:providers:").unwrap_or(token).split([':', '/']).next().unwrap_or_default();
        let id = match providers.get(package) {
            Some(urn) => self.ledger().placed(urn, "provider")?.id,
            None => Some(self.default_provider(package, placement.plugin.clone()).await?),
        };
        let Some(id) = id else { return Ok(None) };
        self.provider(id).await.map(Some)
    }

    async fn callee(&self, invocation: &mut Invocation) -> Result<Option<Arc<dyn Provider>>, Halt> {
        self.reporter.conceal(invocation.arguments.values());
        let providers = inherit_providers(&self.ledger(), &invocation.placement, &BTreeMap::new())?;
        let provider = self.provider_for(&invocation.token, &invocation.placement, &providers).await?;
        if provider.as_ref().is_some_and(|provider| !provider.accepts_references()) {
            flatten_references(&mut invocation.arguments);
        }
        Ok(provider)
    }

    fn invoke_error(&self, halt: Halt) -> InvokeError {
        match halt {
            Halt::Failed(message) | Halt::Fatal(message) => InvokeError(self.reporter.mask(&message)),
            Halt::Stopped if self.findings().is_some() && !self.stop.is_cancelled() => {
                InvokeError("its provider could not be started for this rehearsal".into())
            }
            Halt::Stopped => InvokeError("the run is stopping".into()),
        }
    }

    pub async fn invoke(&self, mut invocation: Invocation) -> Result<Option<Map>, InvokeError> {
        let work = async {
            if invocation.token == GET_RESOURCE {
                return self.describe_resource(&invocation.arguments).map(Some);
            }
            let transforms = self.callbacks.lock().invoke_transforms.clone();
            for transform in transforms {
                let result = self.unless_stopped(transform.apply(invocation)).await?;
                invocation = result.map_err(|error| Halt::Failed(format!("a transform failed: {error}")))?;
            }
            if invocation.arguments.values().any(Value::contains_unknown) {
                return Ok(None);
            }
            let Some(provider) = self.callee(&mut invocation).await? else { return Ok(None) };
            let result = self.unless_stopped(provider.invoke(&invocation.token, &invocation.arguments)).await??;
            self.reporter.conceal(result.values());
            Ok(Some(result))
        };
        work.await.map_err(|halt| self.invoke_error(halt))
    }

    fn describe_resource(&self, arguments: &Map) -> Result<Map, Halt> {
        let text = arguments.get("urn").and_then(Value::as_str).unwrap_or_default();
        let urn: Urn = text.parse().map_err(|error| Halt::Failed(format!("{GET_RESOURCE}: {error}")))?;
        let ledger = self.ledger();
        let resource = ledger.placed(&urn, "resource")?.id.and_then(|id| ledger.now().get(id));
        let outputs = ledger.held_outputs(&urn).or(resource.map(|resource| &resource.outputs));
        let provider = resource.and_then(|resource| ledger.related(&resource.links).provider);
        Ok(Map::from([
            ("urn".into(), text.into()),
            ("id".into(), resource.and_then(|resource| resource.id.clone()).unwrap_or_default().into()),
            (
                "provider".into(),
                provider.and_then(|(urn, id)| Some(format!("{urn}::{}", id?))).unwrap_or_default().into(),
            ),
            ("state".into(), Value::Object(outputs.cloned().unwrap_or_default())),
        ]))
    }

    pub async fn call(self: &Arc<Self>, mut invocation: Invocation) -> Result<Called, InvokeError> {
        let work = async {
            let Some(provider) = self.callee(&mut invocation).await? else { return Ok(Called::default()) };
            Ok(self.unless_stopped(provider.call(invocation, Monitor(self.clone()))).await??)
        };
        work.await.map_err(|halt| self.invoke_error(halt))
    }

    /// The provider registers the component itself, and its children, so this holds no slot and declares nothing.
    pub async fn construct(self: &Arc<Self>, registration: Registration) -> Result<Registered, Refused> {
        let urn = self.urn_of(&registration)?;
        let parent = registration.placement.parent.clone();
        self.note_declaration(&urn, &registration);
        let rehearsed = self.findings().map(|_| registration.clone());
        let work = async {
            let own_transforms = registration.transforms.clone();
            let mut registration = self.transformed(&urn, registration).await?;
            self.callbacks.lock().held_transforms.insert(urn.clone(), own_transforms);
            self.reporter.conceal(registration.inputs.values());
            for dependency in &registration.placement.dependencies {
                self.ledger().placed(dependency, "dependency")?;
            }
            registration.providers =
                inherit_providers(&self.ledger(), &registration.placement, &registration.providers)?;
            match self.provider_for(&registration.type_token, &registration.placement, &registration.providers).await? {
                Some(provider) => {
                    Ok(self.unless_stopped(provider.construct(registration, Monitor(self.clone()))).await??)
                }
                None if self.findings().is_some() => Err(Halt::Stopped),
                None => {
                    Err(Halt::Failed("its provider does not exist yet, and this run leaves out what that needs".into()))
                }
            }
        };
        let result = work.await;
        if let (Err(halt), Some(registration)) = (&result, rehearsed.filter(|_| !self.stop.is_cancelled())) {
            return Ok(self.stand_in(urn, registration, halt).await);
        }
        result.map_err(|halt| {
            // If one of its children failed, that has been said already.
            let is_echo = self.ledger().is_troubled(&urn);
            if !is_echo || self.is_healthy() {
                self.report(&urn, &halt);
            }
            self.ledger().refuse(&urn);
            self.ledger().note_trouble(parent.as_ref());
            Refused { urn: Some(urn.clone()) }
        })
    }
}
