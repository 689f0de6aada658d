//! What a program is to the engine, and what it may ask.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::oneshot;
use windlass_model::{Map, PropertyPath, Resource, Timeouts, Urn, Value};

use crate::run::Run;
use crate::{InvokeTransform, NamedHook, Reporter, Settings, Severity, SourcePosition, Transform};

/// `namespace:name` to a string, or to a secret string. Structured values are JSON text, as the SDKs expect.
pub type Config = Map;

/// Where values that came from other resources stand among some properties, and which resources those were.
pub type Origins = BTreeMap<PropertyPath, Vec<Urn>>;

#[async_trait]
pub trait Program: Send + Sync {
    /// Registers every resource that should exist. `Ok` says that the list is complete: all else is then deleted.
    /// It must end promptly once [`Monitor::stopping`] does. One program may be run again, for a preview and an update.
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError>;
}

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    /// The cause has been logged as an error already, or the engine asked the program to stop.
    #[error("the program failed")]
    Reported,
    #[error("{0}")]
    Failed(String),
}

/// Where a resource sits among the others. Every URN in it must have been registered in this run.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub parent: Option<Urn>,
    /// Without one, the provider is inherited from the parent, or is the package's default.
    pub provider: Option<Urn>,
    /// What the default provider's configuration gets besides the stack's: the SDK's `version`, which also names that
    /// provider, and under `__internal` whatever finds its plugin.
    pub plugin: Map,
    pub dependencies: Vec<Urn>,
}

#[derive(Clone, Debug, Default)]
pub struct Registration {
    pub type_token: String,
    pub name: String,
    /// False for a component.
    pub custom: bool,
    pub inputs: Map,
    pub placement: Placement,
    pub property_dependencies: BTreeMap<String, Vec<Urn>>,
    /// As far as the program has said. A remote component is shown only these parts of its inputs as outputs.
    pub origins: Origins,
    /// By package, for this resource and its descendants.
    pub providers: BTreeMap<String, Urn>,
    pub aliases: Vec<Alias>,
    /// Inherited from the parent if unset, as is `retain_on_delete`.
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    /// If unset, the provider decides.
    pub delete_before_replace: Option<bool>,
    pub deleted_with: Option<Urn>,
    pub replace_with: Vec<Urn>,
    /// A change from one value to another replaces the resource.
    pub replacement_trigger: Option<Value>,
    /// For this resource and its descendants.
    pub transforms: Vec<Arc<dyn Transform>>,
    /// Names given to [`Monitor::register_hook`], by [`crate::HookPoint::name`].
    pub hooks: BTreeMap<String, Vec<String>>,
    pub ignore_changes: Vec<PropertyPath>,
    pub replace_on_changes: Vec<PropertyPath>,
    pub additional_secret_outputs: Vec<String>,
    pub timeouts: Timeouts,
    pub import: Option<Import>,
    pub source: Option<SourcePosition>,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub id: String,
    /// Take the inputs from the live object, for want of a program that declares them.
    pub infer_inputs: bool,
}

/// A URN that the resource may have had. What is left out of a `Spec` is as it is now.
#[derive(Clone, Debug)]
pub enum Alias {
    Urn(Urn),
    Spec {
        name: Option<String>,
        type_token: Option<String>,
        stack: Option<String>,
        project: Option<String>,
        parent: AliasParent,
    },
}

#[derive(Clone, Debug)]
pub enum AliasParent {
    Same,
    None,
    Urn(Urn),
}

/// A request to read something that the stack does not own.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub type_token: String,
    pub name: String,
    /// `None` if it is unknown.
    pub id: Option<String>,
    pub inputs: Map,
    pub placement: Placement,
    pub additional_secret_outputs: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub token: String,
    pub arguments: Map,
    /// For a method, the resources that each argument came from.
    pub argument_dependencies: BTreeMap<String, Vec<Urn>>,
    /// As in [`Registration`].
    pub origins: Origins,
    pub placement: Placement,
}

/// What a method returned. In a preview, a missing output is unknown.
#[derive(Clone, Debug, Default)]
pub struct Called {
    pub outputs: Map,
    pub dependencies: BTreeMap<String, Vec<Urn>>,
}

#[derive(Clone, Debug)]
pub struct Registered {
    pub urn: Urn,
    /// `None` for a component, and in a preview for what does not exist yet.
    pub id: Option<String>,
    pub outputs: Map,
    /// For a remote component, the resources that each output came from.
    pub dependencies: BTreeMap<String, Vec<Urn>>,
    /// It does not exist and the run has left it out, so its outputs are unknown even in an update.
    pub skipped: bool,
}

impl Registered {
    pub(crate) fn new(urn: Urn, resource: Option<&Resource>) -> Self {
        let (id, outputs) =
            resource.map(|resource| (resource.id.clone(), resource.outputs.clone())).unwrap_or_default();
        Self { urn, id, outputs, dependencies: BTreeMap::new(), skipped: resource.is_none() }
    }
}

/// The resource failed or was skipped. The engine has reported why, and the run has failed whatever the program does.
/// A preview goes on, to find the other errors too, and skips whatever names this URN.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the resource was not deployed")]
pub struct Refused {
    pub urn: Option<Urn>,
}

/// The program may recover from this, so it is the program's to report.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvokeError(pub(crate) String);

/// A resource that has been written, and may not be ready yet. Others can already name it as a dependency.
pub struct Submitted {
    pub urn: Urn,
    pub(crate) ready: oneshot::Receiver<Result<Registered, Refused>>,
}

impl Submitted {
    pub async fn ready(self) -> Result<Registered, Refused> {
        self.ready.await.unwrap_or(Err(Refused { urn: Some(self.urn) }))
    }
}

/// A program's handle on the run. Calls may be concurrent, and dropping one does not abandon its work.
#[derive(Clone)]
pub struct Monitor(pub(crate) Arc<Run>);

impl Monitor {
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn is_preview(&self) -> bool {
        self.0.preview
    }

    /// What programs are told. In a rehearsal too they must hold back their side effects, and expect unknowns.
    pub fn is_dry_run(&self) -> bool {
        self.0.preview || self.0.settings.rehearsal
    }

    /// Brings a resource to its goal, and returns when it is ready.
    pub async fn register(&self, registration: Registration) -> Result<Registered, Refused> {
        self.submit(registration).await?.ready().await
    }

    /// As [`Self::register`], but returns once the resource is written. The run still waits for it to be ready.
    pub async fn submit(&self, registration: Registration) -> Result<Submitted, Refused> {
        self.0.submit(registration).await
    }

    pub async fn read(&self, reading: Reading) -> Result<Registered, Refused> {
        self.0.read(reading).await
    }

    /// `None` if the result is unknown.
    pub async fn invoke(&self, invocation: Invocation) -> Result<Option<Map>, InvokeError> {
        self.0.invoke(invocation).await
    }

    pub async fn call(&self, invocation: Invocation) -> Result<Called, InvokeError> {
        self.0.call(invocation).await
    }

    /// Has a provider build a component.
    pub async fn construct(&self, registration: Registration) -> Result<Registered, Refused> {
        self.0.construct(registration).await
    }

    /// Says that a registered component cannot tell all of its children in this run, so none of them is deleted.
    pub fn keep_children(&self, component: &Urn) {
        self.0.keep_children(component);
    }

    /// The id of a resource that this run has registered, if it has one yet. A provider's goes into references to it.
    pub fn id_of(&self, urn: &Urn) -> Option<String> {
        let ledger = self.0.ledger();
        ledger.now().get(ledger.placed(urn, "resource").ok()?.id?)?.id.clone()
    }

    pub fn register_stack_transform(&self, transform: Arc<dyn Transform>) {
        self.0.callbacks.lock().stack_transforms.push(transform);
    }

    pub fn register_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.0.callbacks.lock().invoke_transforms.push(transform);
    }

    /// False if the name is taken.
    #[must_use]
    pub fn register_hook(&self, name: String, hook: NamedHook) -> bool {
        let hooks = &mut self.0.callbacks.lock().hooks;
        !hooks.contains_key(&name) && hooks.insert(name, hook).is_none()
    }

    /// Says what a successful end would, and returns when the deletes are done. It is for a program that has to stay
    /// alive for its hooks. Any other should simply end, since only its exit proves that it has not failed.
    pub async fn complete(&self) {
        self.0.program_done.cancel();
        self.0.all_done.cancelled().await;
    }

    /// Sets the outputs of a component or of the stack: an object, or in a preview [`Value::Unknown`].
    /// They take effect only if the program succeeds.
    pub fn register_outputs(&self, urn: Urn, outputs: Value) {
        self.0.register_outputs(urn, outputs);
    }

    /// An error fails the run.
    pub fn log(&self, severity: Severity, urn: Option<Urn>, message: &str) {
        self.0.log(severity, urn, message);
    }

    pub fn reporter(&self) -> &Reporter {
        &self.0.reporter
    }

    /// Ends when the program should: the user has interrupted the run, or a step of an update has failed.
    pub async fn stopping(&self) {
        self.0.stop.cancelled().await;
    }
}
