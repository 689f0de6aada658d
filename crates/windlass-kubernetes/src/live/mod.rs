//! The provider for a cluster that can be contacted.

mod body;
mod cascade;
mod check;
mod dry_run;
mod examine;
mod failure;
mod identity;
mod inherit;
mod observe;
mod prefetch;
mod read;
mod release;
mod remove;
mod successor;
mod write;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use serde_json::Value as Json;
use tokio::sync::OnceCell;
use windlass_engine::{Cascade, Examination, Review};
use windlass_engine::{
    Checked, Deletion, Diff, Found, Monitor, NotReady, Observation, Provider, ProviderError, Registered, Registration,
    Reporter, StartRequest, Transition, Written,
};
use windlass_kube::{Cluster, Criteria, Error, ObjectRef, Progress, Readiness, Waiter};
use windlass_model::{Map, Resource, Urn};

pub use failure::{is_unreachable, with_remedy};
pub use identity::Contact;

use crate::annotations::Annotations;
use crate::components::Components;
use crate::inputs::{metadata_text, text};
use crate::release::{Releases, is_release};
use crate::scopes::Definitions;
use crate::settings::Settings;
use crate::token::is_patch;
use crate::{invoke, outputs};
use prefetch::Prefetch;

pub struct Live {
    cluster: Result<Cluster, Error>,
    session: OnceCell<Result<Session, Error>>,
    settings: Settings,
    pub namespace_is_unknown: bool,
    preview: bool,
    /// The stack's field manager.
    manager: String,
    definitions: Arc<Definitions>,
    components: Arc<Components>,
    releases: Releases,
    prefetch: Prefetch,
    said_validation_is_skipped: AtomicBool,
}

/// A cluster that has answered and said which one it is.
struct Session {
    cluster: Cluster,
    identity: String,
    /// It is the cluster of the provider's imported objects, whose keys do not say.
    holds_imported: bool,
    waiter: Waiter,
}

impl Live {
    pub fn new(
        cluster: Result<Cluster, Error>,
        settings: Settings,
        components: Components,
        request: &StartRequest<'_>,
    ) -> Self {
        let components = Arc::new(components);
        let stack_id: String = request.lineage.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        Self {
            cluster,
            session: OnceCell::new(),
            settings,
            namespace_is_unknown: false,
            preview: request.preview,
            manager: format!("windlass-{stack_id}"),
            definitions: components.definitions.clone(),
            releases: Releases::new(components.clone()),
            components,
            prefetch: Prefetch::new(request.resources, request.refresh),
            said_validation_is_skipped: AtomicBool::new(false),
        }
    }

    /// `None` if the object is not to be waited for.
    fn criteria(&self, inputs: &Map) -> Option<Criteria> {
        let annotations = Annotations::of(inputs);
        let wait_for = annotations.wait_for().ok().flatten();
        (!annotations.skip_await()).then_some(Criteria { wait_for, await_all: self.settings.await_all })
    }

    /// Why `object` is not ready, if it is not.
    async fn unready(&self, session: &Session, target: &ObjectRef, object: &Json, inputs: &Map) -> Option<String> {
        match session.waiter.is_ready(target, object, &self.criteria(inputs)?).await {
            Ok(Readiness::Ready) => None,
            Ok(Readiness::Waiting(why) | Readiness::Failed(why)) => Some(why),
            Err(error) => Some(error.to_string()),
        }
    }
}

impl Session {
    /// The address at which to write `object`: its own API version, and no other.
    async fn address(&self, object: &Map) -> Result<ObjectRef, Error> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| text(object, key).unwrap_or_default());
        let served = self.cluster.resolve(api_version, kind).await?;
        served.locate(metadata_text(object, "namespace"), metadata_text(object, "name").unwrap_or_default())
    }

    /// Makes a request about an object that exists, through another API version if its own is no longer served.
    /// `None` means that nothing serves its kind any more.
    async fn wherever_served<T, F>(&self, object: &Map, request: impl Fn(ObjectRef) -> F) -> Result<Option<T>, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let kind = ["apiVersion", "kind"].map(|key| text(object, key).unwrap_or_default());
        let name = metadata_text(object, "name").unwrap_or_default();
        self.cluster.wherever_served(kind, metadata_text(object, "namespace"), name, request).await
    }

    async fn fetch(&self, object: &Map) -> Result<Option<(ObjectRef, Json)>, Error> {
        let get = |target| async move { Ok(self.cluster.get(&target).await?.map(|found| (target, found))) };
        Ok(self.wherever_served(object, get).await?.flatten())
    }
}

fn uid_of(object: &Json) -> Option<&str> {
    object["metadata"]["uid"].as_str()
}

/// What the engine tells entries apart by before it deletes one. A Patch is one manager's share of an object.
fn entry_uid(resource: &Resource, object: &Json, manager: &str) -> Option<String> {
    let uid = uid_of(object)?;
    Some(if is_patch(&resource.urn, &resource.inputs) { format!("{uid}/{manager}") } else { uid.to_owned() })
}

fn is_terminating(object: &Json) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn report_to(reporter: &Reporter) -> impl FnMut(Progress) + use<'_> {
    |progress| match progress {
        Progress::Status(message) => reporter.progress(&message, false),
        Progress::Problem(message) => reporter.progress(&message, true),
    }
}

#[async_trait]
impl Provider for Live {
    async fn check(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        inputs: Map,
        reporter: &Reporter,
    ) -> Result<Checked, ProviderError> {
        if is_release(urn) {
            return self.check_release(urn, old, inputs, reporter).await;
        }
        self.check_inputs(urn, old, inputs, reporter).await
    }

    async fn observe(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        if is_release(&resource.urn) {
            return Box::pin(async { self.releases_for(resource).await?.observe(resource).await }).await;
        }
        self.observe_object(resource).await
    }

    async fn inspect(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        if is_release(&resource.urn) { self.observe(resource).await } else { self.inspect_object(resource).await }
    }

    async fn diff(&self, transition: Transition<'_>, reporter: &Reporter) -> Result<Diff, ProviderError> {
        if is_release(&transition.old.urn) {
            return self.releases_for(transition.old).await?.diff(transition, reporter).await;
        }
        self.diff_object(transition, reporter).await
    }

    async fn preview_create(&self, new: &Resource, replacing: bool, reporter: &Reporter) -> Result<Map, ProviderError> {
        if is_release(&new.urn) {
            return self.releases_for(new).await?.preview_create(new, replacing, reporter).await;
        }
        self.preview_object(new, replacing, reporter).await
    }

    async fn examine(&self, new: &Resource, reporter: &Reporter) -> Examination {
        self.examine_resource(new, reporter).await.unwrap_or_default()
    }

    async fn create(&self, new: &Resource, dependencies: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        if is_release(&new.urn) {
            return self.releases_for(new).await?.create(new).await;
        }
        self.create_object(new, dependencies).await
    }

    async fn update(&self, transition: Transition<'_>) -> Result<Written, ProviderError> {
        if is_release(&transition.old.urn) {
            return self.releases_for(transition.old).await?.update(transition).await;
        }
        self.update_object(transition).await
    }

    fn identified(&self, resource: &Resource) -> Option<Resource> {
        self.session.get()?.as_ref().ok()?.identified(resource)
    }

    async fn take_over(&self, resource: &Resource) -> Result<Option<Map>, ProviderError> {
        if is_release(&resource.urn) {
            return self.releases_for(resource).await?.with_digest(resource).await;
        }
        self.take_over_object(resource).await
    }

    async fn await_ready(&self, resource: &Resource, created: bool, reporter: &Reporter) -> Result<Map, NotReady> {
        if is_release(&resource.urn) {
            let releases = self
                .releases_for(resource)
                .await
                .map_err(|error| NotReady { message: error.message, outputs: None })?;
            return releases.await_ready(resource).await;
        }
        let Resource { inputs, outputs: recorded, options, .. } = resource;
        let Some(criteria) = self.criteria(inputs) else { return Ok(recorded.clone()) };
        let failed = |message| NotReady { message, outputs: None };
        let session = self.session().await.map_err(|error| failed(error.message))?;
        let target = session.address(inputs).await.map_err(|error| failed(with_remedy(&error)))?;
        let timeout =
            Annotations::of(inputs).timeout(if created { options.timeouts.create } else { options.timeouts.update });
        let outputs = |live| outputs::from_live(live, inputs, recorded);
        match session
            .waiter
            .until_ready(&target, outputs::to_live(recorded), &criteria, timeout, report_to(reporter))
            .await
        {
            Ok(ready) => Ok(outputs(ready)),
            Err(error) => {
                Err(NotReady { message: failure::explain_wait(&error), outputs: error.last_seen.map(outputs) })
            }
        }
    }

    async fn delete(&self, resource: &Resource) -> Result<Deletion, ProviderError> {
        if is_release(&resource.urn) {
            return self.releases_for(resource).await?.delete(resource).await;
        }
        self.delete_object(resource).await
    }

    async fn review_deletes(&self, review: Review<'_>) -> Result<Vec<Cascade>, ProviderError> {
        self.review_cascades(review).await
    }

    async fn await_gone(&self, resource: &Resource, reporter: &Reporter) -> Result<(), ProviderError> {
        self.await_removal(resource, reporter).await
    }

    async fn recover(&self, intent: &Resource) -> Result<Option<Written>, ProviderError> {
        if is_release(&intent.urn) {
            return self.releases_for(intent).await?.recover(intent).await;
        }
        self.find_own(intent).await
    }

    async fn read(&self, urn: &Urn, id: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        if is_release(urn) {
            return self.read_release(id, declared).await;
        }
        self.read_by_id(urn, id, declared).await
    }

    async fn invoke(&self, token: &str, arguments: &Map) -> Result<Map, ProviderError> {
        invoke::invoke(token, arguments, &self.components).await
    }

    async fn construct(&self, registration: Registration, monitor: Monitor) -> Result<Registered, ProviderError> {
        self.components.construct(registration, monitor).await
    }
}
