//! The cascade guard: what else is lost with a Namespace, a CRD or a replaced claim. This file asks the cluster, and
//! [`judge`] decides.

mod judge;
mod origin;
mod stack;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use serde_json::Value as Json;
use tokio::sync::{OnceCell, Semaphore};
use windlass_engine::{Cascade, Doomed, ProviderError, Review};
use windlass_kube::{ApiKind, Catalogue, Cluster, Error, GroupKind, ListOptions, Metadata, OwnerReference, Scope};
use windlass_model::Resource;

use super::failure::read_failed;
use super::{Live, is_terminating, uid_of};
use crate::scopes::is_definition;
use judge::{Container, Contents, Gap, Lineage, Losses, Object};
use stack::{Stack, is_claim, kind_of};

/// Few enough that a list's time is the server's, and not time in our queue.
const LISTS_AT_ONCE: usize = 16;
/// A kind whose conversion webhook is down can keep a list waiting for minutes.
const LIST_PATIENCE: Duration = Duration::from_secs(60);
/// Past this many owners outside what is deleted, an owner chain counts as leading nowhere.
const MOST_OWNER_LOOKUPS: usize = 1000;

impl Live {
    pub(super) async fn review_cascades(&self, review: Review<'_>) -> Result<Vec<Cascade>, ProviderError> {
        let risky: Vec<_> = review.doomed.iter().filter(|doomed| is_risky(doomed)).collect();
        if risky.is_empty() {
            return Ok(Vec::new());
        }
        let session = self.session().await?;
        let surveyor = Surveyor::new(&session.cluster);
        let inspect = async |doomed: &Doomed| {
            let resource = &doomed.resource;
            let live = self.session_for(resource).await?.fetch(&resource.inputs).await.map_err(read_failed)?;
            match live.map(|(_, live)| live).filter(|live| is_deletable(resource, live)) {
                Some(live) => surveyor.inspect(resource, &live).await.map_err(read_failed),
                None => Ok(Finding::Plain(Losses::default())),
            }
        };
        let findings = try_join_all(risky.iter().map(|doomed| inspect(doomed))).await?;

        let stack = Stack::new(&session.identity, &self.manager, review.stack, review.leaving, review.destroying);
        let objects: Vec<&Object> = findings.iter().flat_map(Finding::objects).collect();
        let lineage = surveyor.trace(&objects, &stack).await;
        let cascades = risky.iter().zip(&findings).map(|(doomed, finding)| {
            let Losses { needs_consent, incidental } = match finding {
                Finding::Plain(losses) => losses.clone(),
                Finding::Holds(contents) => judge::losses(contents, &stack, &lineage),
            };
            Cascade { urn: doomed.resource.urn.clone(), needs_consent, incidental }
        });
        Ok(cascades.filter(|cascade| !(cascade.needs_consent.is_empty() && cascade.incidental.is_empty())).collect())
    }
}

fn is_namespace(kind: &GroupKind) -> bool {
    kind.group.is_empty() && kind.kind == "Namespace"
}

fn is_risky(Doomed { resource, replaced }: &Doomed) -> bool {
    resource
        .key
        .as_ref()
        .map(kind_of)
        .is_some_and(|kind| is_namespace(&kind) || is_definition(&kind) || (is_claim(&kind) && *replaced))
}

/// Our delete names the UID, so it spares a successor. And what is on its way out is past saving.
fn is_deletable(resource: &Resource, live: &Json) -> bool {
    resource.uid.as_deref().is_none_or(|uid| uid_of(live) == Some(uid)) && !is_terminating(live)
}

enum Finding {
    Plain(Losses),
    Holds(Contents),
}

impl Finding {
    fn objects(&self) -> &[Object] {
        match self {
            Self::Plain(_) => &[],
            Self::Holds(contents) => &contents.objects,
        }
    }
}

struct Surveyor<'a> {
    cluster: &'a Cluster,
    catalogue: OnceCell<Catalogue>,
    lists: Semaphore,
}

impl<'a> Surveyor<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, catalogue: OnceCell::new(), lists: Semaphore::new(LISTS_AT_ONCE) }
    }

    async fn inspect(&self, resource: &Resource, live: &Json) -> Result<Finding, Error> {
        Ok(match &resource.key {
            Some(key) if is_namespace(&kind_of(key)) => Finding::Holds(self.namespace(&key.name).await?),
            Some(key) if is_definition(&kind_of(key)) => Finding::Holds(self.instances(live).await),
            _ => {
                if !resource.superseded {
                    self.refuse_if_mounted(live).await?;
                }
                Finding::Plain(judge::replaced_claim(live))
            }
        })
    }

    /// The delete of a claim that must go before its replacement would wait for ever on a pod that uses it, and could
    /// not be taken back.
    async fn refuse_if_mounted(&self, claim: &Json) -> Result<(), Error> {
        let (namespace, name) = (claim["metadata"]["namespace"].as_str(), &claim["metadata"]["name"]);
        let running = ListOptions {
            field_selector: Some("status.phase!=Succeeded,status.phase!=Failed".into()),
            ..ListOptions::default()
        };
        let pods = match self.cluster.list(&*self.cluster.resolve("v1", "Pod").await?, namespace, &running).await {
            Err(Error::Forbidden { .. }) => return Ok(()),
            pods => pods?.items,
        };
        let mounts = |pod: &&Json| {
            pod["spec"]["volumes"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|volume| volume["persistentVolumeClaim"]["claimName"] == *name)
        };
        let Some(pod) = pods.iter().filter(|pod| !is_terminating(pod)).find(mounts) else { return Ok(()) };
        Err(Error::Conflict {
            message: format!(
                "the claim {name} cannot be replaced while the pod {} uses it: give the new claim another name, or scale \
                 the workload to 0 first",
                pod["metadata"]["name"]
            ),
        })
    }

    async fn namespace(&self, name: &str) -> Result<Contents, Error> {
        let catalogue = self.catalogue.get_or_try_init(|| self.cluster.catalogue()).await?;
        // Events are the most numerous kind, and nobody misses them.
        let events = GroupKind::new("", "Event");
        let kinds: Vec<_> = catalogue.kinds.iter().filter(|kind| kind.group_kind().canonical() != events).collect();
        let lists = join_all(kinds.iter().map(|kind| self.list(kind, Some(name)))).await;
        let mut contents = Contents::new(Container::Namespace(name.to_owned()));
        contents.unanswered_apis.clone_from(&catalogue.unanswered);
        for (kind, list) in kinds.into_iter().zip(lists) {
            contents.add(kind.group_kind().canonical(), list);
        }
        Ok(contents)
    }

    async fn instances(&self, definition: &Json) -> Contents {
        let (spec, text) = (&definition["spec"], |value: &Json| value.as_str().unwrap_or_default().to_owned());
        let kind = GroupKind::new(text(&spec["group"]), text(&spec["names"]["kind"]));
        let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
        // The stored version needs no conversion webhook, whose server may be gone by now.
        let list = match served.max_by_key(|version| version["storage"] == true) {
            Some(version) => {
                let GroupKind { group, kind } = kind.clone();
                let (version, plural) = (text(&version["name"]), text(&spec["names"]["plural"]));
                let scope = if spec["scope"] == "Cluster" { Scope::Cluster } else { Scope::Namespaced };
                self.list(&Arc::new(ApiKind { group, version, kind, plural, scope }), None).await
            }
            None => Err(Gap::Failed("no version is served".into())),
        };
        let mut contents = Contents::new(Container::Definition(kind.clone()));
        contents.add(kind, list);
        contents
    }

    async fn list(&self, kind: &ApiKind, namespace: Option<&str>) -> Result<Vec<Metadata>, Gap> {
        let _turn = self.lists.acquire().await;
        match tokio::time::timeout(LIST_PATIENCE, self.cluster.survey(kind, namespace)).await {
            Ok(Ok(found)) => Ok(found),
            Ok(Err(Error::NotServed { .. })) => Ok(Vec::new()),
            Ok(Err(Error::Forbidden { .. } | Error::Unavailable { .. })) => Err(Gap::Closed),
            Ok(Err(error)) => Err(Gap::Failed(error.to_string())),
            Err(_) => Err(Gap::Failed("the cluster did not answer in time".to_owned())),
        }
    }

    /// Who owns whom among `objects`, and above them as far as a verdict may hang on it.
    async fn trace(&self, objects: &[&Object], stack: &Stack<'_>) -> Lineage {
        let mut lineage = Lineage::of(objects.iter().map(|object| &object.metadata));
        let mut asked = HashSet::new();
        let mut climbers: Vec<Metadata> = objects.iter().map(|object| object.metadata.clone()).collect();
        while !climbers.is_empty() {
            let owners = climbers.iter().flat_map(|it| it.owner_references.iter().map(move |owner| (owner, it)));
            let unknown: Vec<_> = owners
                .filter(|(owner, _)| !lineage.knows(&owner.uid) && !stack.has_uid(&owner.uid))
                .filter(|(owner, _)| asked.len() < MOST_OWNER_LOOKUPS && asked.insert(owner.uid.clone()))
                .collect();
            let found = join_all(unknown.into_iter().map(|(owner, it)| self.owner(owner, it.namespace.as_deref())));
            climbers = found.await.into_iter().flatten().collect();
            lineage.extend(&climbers);
        }
        lineage
    }

    /// An owner that cannot be read vouches for nothing, which errs towards asking.
    async fn owner(&self, reference: &OwnerReference, namespace: Option<&str>) -> Option<Metadata> {
        let kind = self.cluster.resolve(&reference.api_version, &reference.kind).await.ok()?;
        let mut owner = self.cluster.get(&kind.locate(namespace, &reference.name).ok()?).await.ok()??;
        serde_json::from_value(owner.get_mut("metadata")?.take()).ok()
    }
}
