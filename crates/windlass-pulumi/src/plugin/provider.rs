//! A configured plugin as a provider of the engine's.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Semaphore;
use tonic::{Response, Status};
use windlass_engine::{
    Called, Checked, Deletion, Diff, Found, Identity, Invocation, Monitor, NotReady, Observation, Provider,
    ProviderError, Registered, Registration, Reporter, StartRequest, Transition, Written,
};
use windlass_model::{Map, Reason, Resource, Stage, Urn, carry_secrets};

use super::assets::{restore_contents, without_contents};
use super::configure::Capabilities;
use super::connection::{Client, Connection};
use super::diff::{self, CODE, Sides};
use super::failure::{Failure, accepted};
use super::wanted::Wanted;
use crate::monitor::Server;
use crate::wire::proto;

pub(super) struct Plugin {
    pub connection: Connection,
    pub capabilities: Capabilities,
    /// Where it runs.
    pub folder: PathBuf,
    urn: Urn,
    config: Map,
    preview: bool,
    refresh: bool,
    /// Its code travels in each resource's properties.
    dynamic: bool,
    /// One for each request that changes nothing. A component or method takes none, since it waits for other requests.
    slots: Semaphore,
    memory: Mutex<Memory>,
}

/// What one request leaves for a later one.
#[derive(Default)]
pub(super) struct Memory {
    /// Why what has just been written failed to initialise.
    init_failures: HashMap<Urn, String>,
    /// The imports that differ in nothing from their objects.
    exact_imports: HashSet<Urn>,
    /// Where the plugin registers the children of its components.
    pub monitor: Option<Server>,
}

/// An object as the plugin has read it.
struct Live {
    id: String,
    /// Not every plugin can tell.
    inputs: Option<Map>,
    outputs: Map,
    unready: Option<String>,
}

impl Plugin {
    pub fn new(
        connection: Connection,
        capabilities: Capabilities,
        request: &StartRequest<'_>,
        config: Map,
        dynamic: bool,
        folder: PathBuf,
    ) -> Self {
        let (urn, preview, refresh) = (request.urn.clone(), request.preview, request.refresh);
        let slots = Semaphore::new(request.parallel.clamp(1, Semaphore::MAX_PERMITS));
        Self {
            connection,
            capabilities,
            folder,
            urn,
            config,
            preview,
            refresh,
            dynamic,
            slots,
            memory: Mutex::default(),
        }
    }

    pub async fn close(&self) {
        self.connection.cancel().await;
        // It holds the run, which holds this.
        self.memory().monitor = None;
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn encode(&self, properties: &Map) -> Option<proto::Struct> {
        self.connection.encode(properties, self.capabilities)
    }

    fn encode_hashes(&self, properties: &Map) -> Option<proto::Struct> {
        self.encode(&without_contents(properties))
    }

    /// Sends a request that changes nothing.
    async fn ask<T, F>(&self, request: impl FnOnce(Client) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let _slot = self.slots.acquire().await;
        self.connection.send(request).await
    }

    /// Sends a create or an update. The engine bounds those that are no previews.
    async fn write<T, F>(&self, request: impl FnOnce(Client) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        if self.preview { self.ask(request).await } else { self.connection.send(request).await }
    }

    /// What is named like a secret in any of `sources` is secret too.
    fn decode(&self, wire: Option<proto::Struct>, sources: &[&Map]) -> Result<Map, ProviderError> {
        let mut properties = self.connection.decode(wire)?;
        restore_contents(&mut properties, sources);
        sources.iter().for_each(|source| carry_secrets(source, &mut properties));
        Ok(properties)
    }

    /// A dynamic provider looks for its code in the state, which lacks it before an import and after a failed create.
    fn with_code(&self, state: &Map, inputs: &Map) -> Map {
        let code = inputs.iter().filter(|(key, _)| self.dynamic && *key == CODE);
        code.chain(state).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    async fn send_create(&self, new: &Resource) -> Result<proto::CreateResponse, Failure> {
        let request = proto::CreateRequest {
            urn: new.urn.to_string(),
            r#type: new.urn.type_token().into(),
            name: new.urn.name().into(),
            properties: self.encode(&new.inputs),
            timeout: seconds(new.options.timeouts.create),
            preview: self.preview,
        };
        self.write(async |mut client| client.create(request).await).await
    }

    async fn send_update(&self, transition: Transition<'_>) -> Result<Option<proto::Struct>, Failure> {
        let Transition { old, new, live, .. } = transition;
        let request = proto::UpdateRequest {
            urn: new.urn.to_string(),
            r#type: new.urn.type_token().into(),
            name: new.urn.name().into(),
            id: old.id.clone().unwrap_or_default(),
            old_inputs: self.encode_hashes(&old.inputs),
            olds: self.encode_hashes(live.unwrap_or(&old.outputs)),
            news: self.encode(&new.inputs),
            ignore_changes: new.options.ignore_changes.iter().map(ToString::to_string).collect(),
            timeout: seconds(new.options.timeouts.update),
            preview: self.preview,
        };
        Ok(self.write(async |mut client| client.update(request).await).await?.properties)
    }

    /// The object exists, so whatever else went wrong is left for [`Provider::await_ready`] to report.
    fn written(&self, urn: &Urn, id: String, wire: Option<proto::Struct>, mut faults: Vec<String>) -> Written {
        let outputs = self.connection.decode(wire).unwrap_or_else(|error| {
            faults.push(error.message);
            Map::new()
        });
        if !faults.is_empty() {
            self.memory().init_failures.insert(urn.clone(), faults.join("\n"));
        }
        Written { id, uid: None, outputs, ready: faults.is_empty() }
    }

    async fn send_read(&self, urn: &Urn, id: &str, inputs: &Map, state: &Map) -> Result<Option<Live>, ProviderError> {
        let request = proto::ReadRequest {
            urn: urn.to_string(),
            r#type: urn.type_token().into(),
            name: urn.name().into(),
            id: id.to_owned(),
            inputs: self.encode_hashes(inputs).filter(|_| !inputs.is_empty()),
            properties: self.encode_hashes(state),
        };
        let (reply, unready) = match self.ask(async |mut client| client.read(request).await).await {
            Ok(reply) if reply.id.is_empty() => return Ok(None),
            Ok(reply) => (reply, None),
            Err(failure) => {
                let proto::ErrorResourceInitFailed { inputs, properties, reasons, .. } =
                    failure.init_failure().ok_or(failure)?;
                (proto::ReadResponse { id: id.to_owned(), inputs, properties }, Some(reasons.join("\n")))
            }
        };
        Ok(Some(Live {
            id: reply.id,
            inputs: Some(self.decode(reply.inputs, &[inputs])?).filter(|inputs| !inputs.is_empty()),
            outputs: self.decode(reply.properties, &[inputs, state])?,
            unready,
        }))
    }
}

#[async_trait]
impl Provider for Plugin {
    async fn check(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        inputs: Map,
        _: &Reporter,
    ) -> Result<Checked, ProviderError> {
        let request = proto::CheckRequest {
            urn: urn.to_string(),
            r#type: urn.type_token().into(),
            name: urn.name().into(),
            olds: self.encode(old.map_or(&Map::new(), |old| &old.inputs)),
            news: self.encode(&inputs),
            random_seed: std::iter::repeat_with(|| fastrand::u8(..)).take(32).collect(),
        };
        let inputs = match self.ask(async |mut client| client.check(request).await).await {
            Err(failure) if failure.is_unimplemented() => inputs,
            reply => {
                let reply = reply?;
                accepted(&reply.failures)?;
                if reply.inputs.is_some() { self.decode(reply.inputs, &[&inputs])? } else { inputs }
            }
        };
        Ok(Checked { inputs, identity: Identity::None })
    }

    /// A read may take seconds and count against a quota, so there is no drift check on every run.
    async fn observe(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        if !self.refresh && resource.stage == Stage::Ready {
            return Ok(Some(Observation::default()));
        }
        let Resource { urn, id, inputs, outputs, .. } = resource;
        let state = self.with_code(outputs, inputs);
        let live = self.send_read(urn, id.as_deref().unwrap_or_default(), inputs, &state).await?;
        Ok(live.map(|live| Observation {
            drift: match &live.inputs {
                _ if resource.stage != Stage::Ready => Vec::new(),
                Some(live_inputs) => diff::drift(inputs, live_inputs),
                None => diff::drift(outputs, &live.outputs),
            },
            refreshed: Some(found(live.id, live.inputs.unwrap_or_else(|| inputs.clone()), live.outputs)),
            unready: live.unready,
            terminating: false,
        }))
    }

    async fn inspect(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        if resource.stage != Stage::Ready {
            return Err(ProviderError::rejected("its last write did not succeed, so there is nothing to compare with"));
        }
        self.observe(resource).await
    }

    async fn diff(&self, transition: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        let Transition { old, new, live, adopting, .. } = transition;
        let old_outputs = live.unwrap_or(&old.outputs);
        let request = proto::DiffRequest {
            urn: new.urn.to_string(),
            r#type: new.urn.type_token().into(),
            name: new.urn.name().into(),
            id: old.id.clone().unwrap_or_default(),
            old_inputs: self.encode_hashes(&old.inputs),
            olds: self.encode_hashes(old_outputs),
            news: self.encode_hashes(&new.inputs),
            ignore_changes: new.options.ignore_changes.iter().map(ToString::to_string).collect(),
        };
        let reply = match self.ask(async |mut client| client.diff(request).await).await {
            Err(failure) if failure.is_unimplemented() => proto::DiffResponse::default(),
            reply => reply?,
        };
        let mut diff =
            diff::interpret(&reply, &Sides { old_inputs: &old.inputs, old_outputs, new_inputs: &new.inputs });
        diff.update.extend(matches!(old.stage, Stage::Unready(_)).then_some(Reason::Unready));
        let differs = !(diff.changes.is_empty() && diff.update.is_empty());
        if adopting && !differs {
            self.memory().exact_imports.insert(new.urn.clone());
        }
        if self.preview && live.is_some() && diff.replace.is_empty() {
            diff.predicted = match (differs, self.capabilities.preview) {
                (false, _) => old_outputs.clone(),
                (true, false) => new.inputs.clone(),
                (true, true) => self.connection.decode(self.send_update(transition).await?)?,
            };
        }
        Ok(diff)
    }

    async fn preview_create(&self, new: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        if !self.capabilities.preview {
            return Ok(new.inputs.clone());
        }
        self.connection.decode(self.send_create(new).await?.properties)
    }

    async fn create(&self, new: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        let _creating = self.connection.creating.read().await;
        match self.send_create(new).await {
            Ok(reply) if reply.id.is_empty() => Err(ProviderError::rejected(
                "its provider gave it no id, so whatever it has created is not recorded in the state",
            )),
            Ok(reply) => Ok(self.written(&new.urn, reply.id, reply.properties, Vec::new())),
            Err(failure) => {
                let partial = failure.init_failure().filter(|partial| !partial.id.is_empty()).ok_or(failure)?;
                Ok(self.written(&new.urn, partial.id, partial.properties, partial.reasons))
            }
        }
    }

    async fn update(&self, transition: Transition<'_>) -> Result<Written, ProviderError> {
        let (urn, id) = (&transition.new.urn, transition.old.id.clone().unwrap_or_default());
        if transition.adopting && self.memory().exact_imports.contains(urn) {
            return Ok(Written { id, uid: None, outputs: transition.old.outputs.clone(), ready: true });
        }
        let mut written = match self.send_update(transition).await {
            Ok(outputs) => self.written(urn, id, outputs, Vec::new()),
            Err(failure) => {
                let partial = failure.init_failure().ok_or(failure)?;
                self.written(urn, id, partial.properties, partial.reasons)
            }
        };
        if !written.ready && written.outputs.is_empty() {
            written.outputs = transition.old.outputs.clone();
        }
        restore_contents(
            &mut written.outputs,
            &[&transition.new.inputs, &transition.old.inputs, &transition.old.outputs],
        );
        Ok(written)
    }

    /// Reports how the last write ended.
    async fn await_ready(&self, resource: &Resource, _: bool, _: &Reporter) -> Result<Map, NotReady> {
        match self.memory().init_failures.remove(&resource.urn) {
            Some(message) => Err(NotReady { message, outputs: None }),
            None => Ok(resource.outputs.clone()),
        }
    }

    async fn delete(&self, resource: &Resource) -> Result<Deletion, ProviderError> {
        let request = proto::DeleteRequest {
            urn: resource.urn.to_string(),
            r#type: resource.urn.type_token().into(),
            name: resource.urn.name().into(),
            id: resource.id.clone().unwrap_or_default(),
            old_inputs: self.encode_hashes(&resource.inputs),
            properties: self.encode_hashes(&self.with_code(&resource.outputs, &resource.inputs)),
            timeout: seconds(resource.options.timeouts.delete),
        };
        self.connection.send(async |mut client| client.delete(request).await).await?;
        Ok(Deletion::Gone)
    }

    async fn recover(&self, intent: &Resource) -> Result<Option<Written>, ProviderError> {
        Err(unsettled(intent))
    }

    /// Providers tell an import from a refresh by its having no state.
    async fn read(&self, urn: &Urn, id: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        let (nothing, declared) = (Map::new(), declared.cloned().unwrap_or_default());
        let state = self.with_code(&nothing, &declared);
        let Some(mut live) = self.send_read(urn, id, &nothing, &state).await? else { return Ok(None) };
        let declared_outputs = || live.outputs.clone().into_iter().filter(|(key, _)| declared.contains_key(key));
        let mut inputs = live.inputs.unwrap_or_else(|| declared_outputs().collect());
        carry_secrets(&declared, &mut inputs);
        carry_secrets(&declared, &mut live.outputs);
        Ok(Some(found(live.id, inputs, live.outputs)))
    }

    async fn read_external(&self, resource: &Resource, id: &str) -> Result<Option<Found>, ProviderError> {
        let live = self.send_read(&resource.urn, id, &Map::new(), &resource.inputs).await?;
        Ok(live.map(|live| found(live.id, resource.inputs.clone(), live.outputs)))
    }

    async fn invoke(&self, token: &str, arguments: &Map) -> Result<Map, ProviderError> {
        let request = proto::ProviderInvokeRequest { tok: token.to_owned(), args: self.encode(arguments) };
        let reply = self.ask(async |mut client| client.invoke(request).await).await?;
        accepted(&reply.failures)?;
        Ok(self.capabilities.conceal_results(arguments, self.decode(reply.r#return, &[arguments])?))
    }

    async fn call(&self, invocation: Invocation, monitor: Monitor) -> Result<Called, ProviderError> {
        self.call_method(invocation, &monitor).await
    }

    async fn construct(&self, registration: Registration, monitor: Monitor) -> Result<Registered, ProviderError> {
        self.construct_component(registration, &monitor).await
    }

    async fn can_succeed(&self, old_provider: &Resource) -> Result<bool, ProviderError> {
        Ok(self.dynamic || !self.connection.leads_elsewhere(&self.urn, &old_provider.inputs, &self.config).await?)
    }

    fn knows_types_of(&self, old_config: &Map) -> bool {
        let package = self.urn.provided_package().unwrap_or_default();
        let plugin = |config| Wanted::from_config(package, config).ok().map(|it| (it.release, it.parameter));
        plugin(old_config) == plugin(&self.config)
    }

    fn waits_within_writes(&self) -> bool {
        true
    }

    fn accepts_references(&self) -> bool {
        self.capabilities.references
    }
}

fn found(id: String, inputs: Map, outputs: Map) -> Found {
    Found { id: Some(id), key: None, uid: None, inputs, outputs }
}

/// Zero leaves it to the plugin.
fn seconds(timeout: Option<Duration>) -> f64 {
    timeout.unwrap_or_default().as_secs_f64()
}

/// A plugin can be asked about an object only by its id, which is what an interrupted create never returned.
pub(super) fn unsettled(intent: &Resource) -> ProviderError {
    ProviderError::rejected(format!(
        "an earlier run was cut short while creating it, and its provider cannot tell whether it exists. Find out, and \
         run `windlass state delete '{}'`, which forgets only that attempt. If it exists, then adopt it with the \
         `import` option",
        intent.urn
    ))
}
