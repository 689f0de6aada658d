//! Asks the cluster what a Namespace or a CRD holds, and who owns it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value as Json;
use tokio::sync::{OnceCell, Semaphore};

use super::{Container, Contents, Deleter, Gap, Lineage, Object};
use crate::{ApiKind, Catalogue, Cluster, Error, GroupKind, ListOptions, Metadata, OwnerReference, Scope};

/// Few enough that a list's time is the server's, and not time in our queue.
const LISTS_AT_ONCE: usize = 16;
/// A kind whose conversion webhook is down can keep a list waiting for minutes.
const LIST_PATIENCE: Duration = Duration::from_secs(60);
/// Past this many owners outside what is deleted, an owner chain counts as leading nowhere.
const MOST_OWNER_LOOKUPS: usize = 1000;

pub struct Surveyor<'a> {
    cluster: &'a Cluster,
    catalogue: OnceCell<Catalogue>,
    lists: Semaphore,
}

impl<'a> Surveyor<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, catalogue: OnceCell::new(), lists: Semaphore::new(LISTS_AT_ONCE) }
    }

    /// The delete of a claim that must go before its replacement would wait for ever on a pod that uses it, and could
    /// not be taken back.
    pub async fn refuse_if_mounted(&self, claim: &Json) -> Result<(), Error> {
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
        let Some(pod) = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).find(mounts) else {
            return Ok(());
        };
        Err(Error::Conflict {
            message: format!(
                "the claim {name} cannot be replaced while the pod {} uses it: give the new claim another name, or scale \
                 the workload to 0 first",
                pod["metadata"]["name"]
            ),
        })
    }

    pub async fn namespace(&self, name: &str) -> Result<Contents, Error> {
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

    pub async fn instances(&self, definition: &Json) -> Contents {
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
    pub async fn trace(&self, objects: &[&Object], deleter: &impl Deleter) -> Lineage {
        let mut lineage = Lineage::of(objects.iter().map(|object| &object.metadata));
        let mut asked = HashSet::new();
        let mut climbers: Vec<Metadata> = objects.iter().map(|object| object.metadata.clone()).collect();
        while !climbers.is_empty() {
            let owners = climbers.iter().flat_map(|it| it.owner_references.iter().map(move |owner| (owner, it)));
            let unknown: Vec<_> = owners
                .filter(|(owner, _)| !lineage.knows(&owner.uid) && !deleter.has_uid(&owner.uid))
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
