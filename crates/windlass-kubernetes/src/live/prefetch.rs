//! Makes the drift check cheap: one list where the stack has many objects of a kind in a namespace.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value as Json;
use tokio::sync::OnceCell;
use windlass_kube::{Cluster, ListOptions, ObjectRef};
use windlass_model::{Map, Resource};

use crate::inputs::{metadata_text, text};

/// With fewer objects than this, single reads cost less than a list of unknown length.
const WORTH_A_LIST: usize = 8;
/// A list is given up once it would bring this many objects for each one of ours.
const MOST_STRANGERS: u64 = 10;
const PAGE_SIZES: (usize, usize) = (64, 1000);

/// API version, kind and namespace.
type Collection = [String; 3];

pub struct Prefetch(HashMap<Collection, Batch>);

#[derive(Default)]
struct Batch {
    names: HashSet<String>,
    listed: OnceCell<Mutex<HashMap<String, Json>>>,
}

fn collection(object: &Map) -> Collection {
    [text(object, "apiVersion"), text(object, "kind"), metadata_text(object, "namespace")]
        .map(|part| part.unwrap_or_default().to_owned())
}

impl Prefetch {
    pub fn new(resources: &[Arc<Resource>]) -> Self {
        let mut batches = HashMap::<_, Batch>::new();
        for (resource, key) in resources.iter().filter_map(|resource| Some((resource, resource.key.as_ref()?))) {
            batches.entry(collection(&resource.inputs)).or_default().names.insert(key.name.clone());
        }
        batches.retain(|_, batch| batch.names.len() >= WORTH_A_LIST);
        Self(batches)
    }

    /// The object as its collection's list had it, once. `None` proves nothing: ask for the object itself.
    pub async fn take(&self, cluster: &Cluster, object: &Map, target: &ObjectRef) -> Option<Json> {
        let batch = self.0.get(&collection(object))?;
        let listed = batch.listed.get_or_init(async || Mutex::new(list(cluster, target, &batch.names).await)).await;
        listed.lock().unwrap_or_else(PoisonError::into_inner).remove(target.name())
    }
}

/// As many of `names` as are cheap to list. A failure, such as a lack of the right to list, only ends it early.
async fn list(cluster: &Cluster, like: &ObjectRef, names: &HashSet<String>) -> HashMap<String, Json> {
    let limit = (names.len() * 2).clamp(PAGE_SIZES.0, PAGE_SIZES.1) as u32;
    let mut options = ListOptions { limit: Some(limit), ..ListOptions::default() };
    let mut found = HashMap::new();
    while let Ok(page) = cluster.list(like.kind(), like.namespace(), &options).await {
        let named =
            page.items.into_iter().filter_map(|item| Some((item["metadata"]["name"].as_str()?.to_owned(), item)));
        found.extend(named.filter(|(name, _)| names.contains(name)));
        let missing = (names.len() - found.len()) as u64;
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
