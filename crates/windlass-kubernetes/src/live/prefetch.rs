//! Makes the drift check cheap where the stack has many objects of a kind in a namespace. A list of their metadata shows
//! which have changed since they were recorded, and only those are read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value as Json;
use tokio::sync::OnceCell;
use windlass_kube::{Cluster, Error, ListOptions, Metadata, ObjectRef, Page};
use windlass_model::{Map, Resource};

use crate::inputs::{metadata_text, text};

/// With fewer objects than this, single reads cost less than a list of unknown length.
const WORTH_A_LIST: usize = 8;
/// A list is given up once it would bring this many objects for each one of ours.
const MOST_STRANGERS: u64 = 10;
const SMALLEST_PAGE: usize = 64;
const LARGEST_PAGE: usize = 1000;
const LARGEST_PAGE_OF_METADATA: usize = 2500;

/// API version, kind and namespace.
type Collection = [String; 3];
/// UID and resource version.
type Revision = [String; 2];

pub struct Prefetch {
    batches: HashMap<Collection, Batch>,
    /// A refresh judges the readiness of every object anew, and so needs them all.
    wants_all: bool,
}

#[derive(Default)]
struct Batch {
    recorded: HashMap<String, Revision>,
    listed: OnceCell<Mutex<HashMap<String, Listed>>>,
}

pub enum Listed {
    /// The object is exactly as it was recorded.
    Unchanged {
        terminating: bool,
    },
    Whole(Json),
}

fn collection(object: &Map) -> Collection {
    [text(object, "apiVersion"), text(object, "kind"), metadata_text(object, "namespace")]
        .map(|part| part.unwrap_or_default().to_owned())
}

fn revision(resource: &Resource) -> Revision {
    ["uid", "resourceVersion"].map(|key| metadata_text(&resource.outputs, key).unwrap_or_default().to_owned())
}

impl Prefetch {
    pub fn new(resources: &[Arc<Resource>], wants_all: bool) -> Self {
        let mut batches = HashMap::<_, Batch>::new();
        for (resource, key) in resources.iter().filter_map(|resource| Some((resource, resource.key.as_ref()?))) {
            let batch = batches.entry(collection(&resource.inputs)).or_default();
            batch.recorded.insert(key.name.clone(), revision(resource));
        }
        batches.retain(|_, batch| batch.recorded.len() >= WORTH_A_LIST);
        Self { batches, wants_all }
    }

    /// The object as its collection's list had it, once. `None` proves nothing: ask for the object itself.
    pub async fn take(&self, cluster: &Cluster, resource: &Resource, target: &ObjectRef) -> Option<Listed> {
        let batch = self.batches.get(&collection(&resource.inputs))?;
        // Boxed, since only one of the many who wait here runs it.
        let list = || Box::pin(async { Mutex::new(batch.list(cluster, target, self.wants_all).await) });
        let listed = batch.listed.get_or_init(list).await;
        let found = listed.lock().unwrap_or_else(PoisonError::into_inner).remove(target.name())?;
        // A Patch of the same object may have recorded another revision.
        let applies = matches!(found, Listed::Whole(_)) || batch.recorded.get(target.name())? == &revision(resource);
        applies.then_some(found)
    }
}

impl Batch {
    async fn list(&self, cluster: &Cluster, like: &ObjectRef, wants_all: bool) -> HashMap<String, Listed> {
        let (kind, namespace) = (like.kind(), like.namespace());
        let mut listed = HashMap::new();
        if !wants_all {
            let page = |options| async move { cluster.list_metadata(kind, namespace, &options).await };
            let found = self.gather(LARGEST_PAGE_OF_METADATA, page, |it: &Metadata| Some(&it.name)).await;
            let present = found.len();
            for (name, Metadata { uid, resource_version, deletion_timestamp, .. }) in found {
                // An aggregated API may keep no versions.
                if !resource_version.is_empty() && self.recorded.get(&name) == Some(&[uid, resource_version]) {
                    listed.insert(name, Listed::Unchanged { terminating: deletion_timestamp.is_some() });
                }
            }
            if present - listed.len() < WORTH_A_LIST {
                return listed;
            }
        }
        let page = |options| async move { cluster.list(kind, namespace, &options).await };
        for (name, object) in self.gather(LARGEST_PAGE, page, |it: &Json| it["metadata"]["name"].as_str()).await {
            listed.entry(name).or_insert(Listed::Whole(object));
        }
        listed
    }

    /// As many of ours as are cheap to list. A failure, such as a lack of the right to list, only ends it early.
    async fn gather<T, F: Future<Output = Result<Page<T>, Error>>>(
        &self,
        largest_page: usize,
        next_page: impl Fn(ListOptions) -> F,
        name_of: fn(&T) -> Option<&str>,
    ) -> HashMap<String, T> {
        let limit = (self.recorded.len() * 2).clamp(SMALLEST_PAGE, largest_page) as u32;
        let mut options = ListOptions { limit: Some(limit), ..ListOptions::default() };
        let mut found = HashMap::new();
        while let Ok(page) = next_page(options.clone()).await {
            let named = page.items.into_iter().filter_map(|item| Some((name_of(&item)?.to_owned(), item)));
            found.extend(named.filter(|(name, _)| self.recorded.contains_key(name)));
            let missing = (self.recorded.len() - found.len()) as u64;
            if page.continue_token.is_none()
                || missing == 0
                || page.remaining.is_some_and(|rest| rest > missing * MOST_STRANGERS)
            {
                break;
            }
            options.continue_token = page.continue_token;
        }
        found
    }
}
