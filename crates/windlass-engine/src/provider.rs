//! What the engine asks of a provider. The built-in one and any plugin sit behind the same traits.

use std::sync::Arc;

use async_trait::async_trait;
use windlass_model::{Change, FieldDrift, Map, ObjectKey, Reason, Resource, Urn};

use crate::{Called, Examination, Invocation, Monitor, Registered, Registration, Reporter};

/// Finds and configures providers.
#[async_trait]
pub trait ProviderHost: Send + Sync {
    /// [`FailureKind::Unusable`] says that the place which holds the provider's resources is out of reach. Only then may
    /// the engine abandon them, and only after a switch that the user has allowed.
    async fn start(&self, request: StartRequest<'_>) -> Result<Started, ProviderError>;

    /// The JSON schema of the package that the `provider` belongs to, if it has one. No provider is configured for this.
    /// `plugin` is as in [`crate::Placement`].
    async fn schema(&self, _provider: &Urn, _plugin: &Map, _: &Reporter) -> Result<Option<String>, ProviderError> {
        Ok(None)
    }
}

pub struct StartRequest<'a> {
    pub urn: &'a Urn,
    pub package: &'a str,
    /// In a preview it may hold unknowns.
    pub config: &'a Map,
    /// The configuration that the last run used, if there was one.
    pub previous_config: Option<&'a Map>,
    /// What the state holds under this provider, so that it can tell whether it has reached the same place again, and
    /// plan its reads.
    pub resources: &'a [Arc<Resource>],
    /// The user has allowed the provider to reach another place than the one that holds `resources`.
    pub may_switch: bool,
    /// The changed settings that come from a resource which has been created anew, such as a replaced cluster.
    pub renewed: &'a [String],
    /// A preview's provider must be unable to write.
    pub preview: bool,
    /// The run refreshes, so [`Provider::observe`] must read even where that is dear.
    pub refresh: bool,
    /// The engine bounds only writes by this.
    pub parallel: usize,
    /// See [`windlass_model::Snapshot::new`].
    pub lineage: &'a str,
    pub reporter: &'a Reporter,
}

pub struct Started {
    pub provider: Arc<dyn Provider>,
    /// The configuration to store, with whatever is sensitive in it marked secret.
    pub config: Map,
    /// It has reached another place, so the old provider and everything under it are replaced.
    pub switched: bool,
}

/// Writes and waits are separate calls, so that the engine can journal between them and a wait holds no slot.
/// The engine drops the future of a wait to end it early. It lets a write finish, unless the user interrupts.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Validates and completes inputs. `old` is what keeps a generated name stable.
    async fn check(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        inputs: Map,
        reporter: &Reporter,
    ) -> Result<Checked, ProviderError>;

    /// Reads a resource in the state and says how it has drifted. `None` means that it is surely gone.
    async fn observe(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError>;

    /// As [`Self::observe`], but it fails where that would assume an answer so that a run can go on.
    async fn inspect(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        self.observe(resource).await
    }

    async fn diff(&self, transition: Transition<'_>, reporter: &Reporter) -> Result<Diff, ProviderError>;

    /// The outputs that a create would give. If it is `replacing`, an object of that name may still be there.
    async fn preview_create(&self, new: &Resource, replacing: bool, reporter: &Reporter) -> Result<Map, ProviderError>;

    /// For a rehearsal. The inputs are as the program gave them, and may hold unknowns.
    async fn examine(&self, _: &Resource, _: &Reporter) -> Examination {
        Examination::default()
    }

    async fn create(&self, new: &Resource, dependencies: &[Arc<Resource>]) -> Result<Written, ProviderError>;

    async fn update(&self, transition: Transition<'_>) -> Result<Written, ProviderError>;

    /// An imported resource with what first contact has taught of it, if anything: where its object is.
    fn identified(&self, _: &Resource) -> Option<Resource> {
        None
    }

    /// Called in an update for a resource that needs no write, but which another tool may have left to us. If so, it
    /// returns the outputs to record. It must be safe to repeat, since it is not journaled.
    async fn take_over(&self, _: &Resource) -> Result<Option<Map>, ProviderError> {
        Ok(None)
    }

    /// Waits for a written resource, and returns the outputs that ended the wait. It was just `created`, or updated.
    async fn await_ready(&self, resource: &Resource, _created: bool, _: &Reporter) -> Result<Map, NotReady> {
        Ok(resource.outputs.clone())
    }

    async fn delete(&self, resource: &Resource) -> Result<Deletion, ProviderError>;

    /// Waits out a [`Deletion::Pending`].
    async fn await_gone(&self, _: &Resource, _: &Reporter) -> Result<(), ProviderError> {
        Ok(())
    }

    /// Finds what an interrupted create made. `None` means that it surely made nothing.
    async fn recover(&self, intent: &Resource) -> Result<Option<Written>, ProviderError>;

    /// Reads something that is not in the state, by its id. With `declared` inputs, the result's inputs are the live
    /// values of those; without, they are what a program would declare.
    async fn read(&self, urn: &Urn, id: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError>;

    /// Reads what a program only refers to. The inputs of `resource` may help to find it.
    async fn read_external(&self, resource: &Resource, id: &str) -> Result<Option<Found>, ProviderError> {
        self.read(&resource.urn, id, None).await
    }

    async fn invoke(&self, token: &str, arguments: &Map) -> Result<Map, ProviderError>;

    /// Calls a method of a resource, which may register others.
    async fn call(&self, invocation: Invocation, _: Monitor) -> Result<Called, ProviderError> {
        Err(ProviderError::rejected(format!("the method {} is not supported", invocation.token)))
    }

    /// Registers a component and its children. The registration's `providers` include the inherited ones.
    async fn construct(&self, registration: Registration, _: Monitor) -> Result<Registered, ProviderError> {
        Err(ProviderError::rejected(format!("the component {} is not supported yet", registration.type_token)))
    }

    /// What else these deletes would destroy. Asked in previews too, and before the first of them.
    async fn review_deletes(&self, _: Review<'_>) -> Result<Vec<Cascade>, ProviderError> {
        Ok(Vec::new())
    }

    /// Whether it can manage what another provider of its package has made. Asked only for resources with no key.
    async fn can_succeed(&self, old_provider: &Resource) -> Result<bool, ProviderError> {
        Ok(!old_provider.superseded)
    }

    /// Whether it surely knows every type that a provider of its package with this configuration did.
    fn knows_types_of(&self, _old_config: &Map) -> bool {
        true
    }

    /// Its writes return only once the object is ready. So a create that is cut short leaves no id to [`Self::recover`]
    /// by, and only another write can make an unready object ready.
    fn waits_within_writes(&self) -> bool {
        false
    }

    /// If not, it gets a resource's id in place of a reference to the resource.
    fn accepts_references(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Review<'a> {
    /// This provider's resources that are about to be deleted.
    pub doomed: &'a [Doomed],
    /// Everything that is about to be deleted, under any provider.
    pub leaving: &'a [Arc<Resource>],
    /// Every managed resource in the state, the doomed ones too.
    pub stack: &'a [Arc<Resource>],
    /// The user has asked for a destroy, which says more than a program that declares nothing.
    pub destroying: bool,
}

pub struct Doomed {
    pub resource: Arc<Resource>,
    /// It is still declared, and has or will get a new object.
    pub replaced: bool,
}

/// What deleting one resource takes with it, one line for each thing.
#[derive(Debug, PartialEq, Eq)]
pub struct Cascade {
    pub urn: Urn,
    pub needs_consent: Vec<String>,
    /// Worth only a warning.
    pub incidental: Vec<String>,
}

pub struct Checked {
    pub inputs: Map,
    pub identity: Identity,
}

/// Which object some inputs stand for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    /// The program chose the name, so another resource may claim the object by it.
    Named(ObjectKey),
    /// The provider made up the name.
    Generated(ObjectKey),
    /// It depends on a value that the preview does not know.
    Undetermined,
    /// The resource does not own an object.
    None,
}

impl Identity {
    pub fn key(&self) -> Option<&ObjectKey> {
        match self {
            Self::Named(key) | Self::Generated(key) => Some(key),
            Self::Undetermined | Self::None => None,
        }
    }
}

/// A resource that stays the same object while its declaration changes.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    pub old: &'a Resource,
    pub new: &'a Resource,
    /// The outputs as observed in this run, or `None` if the object is gone.
    pub live: Option<&'a Map>,
    /// The resource is being imported, so the declared fields are to be taken from their present owners.
    pub adopting: bool,
    /// What `new` depends on, as this run has left it.
    pub dependencies: &'a [Arc<Resource>],
}

#[derive(Debug, Default)]
pub struct Diff {
    pub changes: Vec<Change>,
    /// Why the object must be replaced. Empty if it need not be.
    pub replace: Vec<Reason>,
    /// Why it must be updated apart from `changes`, or might have to be replaced.
    pub update: Vec<Reason>,
    /// If it is replaced, the two objects cannot exist side by side. Where keys say so, this need not.
    pub delete_first: bool,
    /// In a preview, the outputs that an update would give.
    pub predicted: Map,
}

pub struct Written {
    pub id: String,
    pub uid: Option<String>,
    pub outputs: Map,
    /// There is nothing to wait for.
    pub ready: bool,
}

pub struct NotReady {
    pub message: String,
    /// The last that was seen of it.
    pub outputs: Option<Map>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Gone,
    Pending,
}

#[derive(Default)]
pub struct Observation {
    /// The resource as a refresh would record it. `None` if nothing about it has changed.
    pub refreshed: Option<Found>,
    pub drift: Vec<FieldDrift>,
    /// Why it is not ready, if it is not.
    pub unready: Option<String>,
    pub terminating: bool,
}

pub struct Found {
    /// Where the provider may know it by another id than the one that it was asked for.
    pub id: Option<String>,
    pub key: Option<ObjectKey>,
    pub uid: Option<String>,
    pub inputs: Map,
    pub outputs: Map,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// Nothing was changed.
    Rejected,
    /// Nothing was changed, for want of something that another resource may be about to supply. Worth trying again.
    Premature,
    /// The write may have happened.
    Uncertain,
    /// The provider cannot work at all, so no other resource need try it.
    Unusable,
}

impl ProviderError {
    pub fn rejected(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Rejected, message: message.into() }
    }
}
