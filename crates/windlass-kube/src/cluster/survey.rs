//! Finds out what a cluster holds, without fetching the objects' content.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Cluster, ListOptions, Page};
use crate::connection::Request;
use crate::discovery::catalogue::{self, Catalogue};
use crate::error::Subject;
use crate::{ApiKind, Result};

const PAGE_SIZE: u32 = 500;

/// What an object's `metadata` says of who made it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<String>,
    /// Only the keys: kubectl's annotation holds a copy of the object, even of a Secret.
    pub annotations: BTreeMap<String, serde::de::IgnoredAny>,
    pub owner_references: Vec<OwnerReference>,
    pub managed_fields: Vec<ManagedFields>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ManagedFields {
    pub manager: String,
    /// Empty for a write to the object itself.
    pub subresource: String,
}

#[derive(Deserialize)]
struct Item {
    metadata: Metadata,
}

impl Cluster {
    /// Asks every API what it serves. Nothing is cached.
    pub async fn catalogue(&self) -> Result<Catalogue> {
        catalogue::fetch(&self.0.connection).await
    }

    /// The metadata of all objects of a kind, in one namespace or in all.
    pub async fn survey(&self, kind: &ApiKind, namespace: Option<&str>) -> Result<Vec<Metadata>> {
        let (mut found, mut options) = (Vec::new(), ListOptions { limit: Some(PAGE_SIZE), ..ListOptions::default() });
        loop {
            let request = metadata_request(kind, namespace)?.without_warnings();
            let page = self.page(request, &options, |item: Item| item.metadata).await?;
            found.extend(page.items);
            options.continue_token = page.continue_token;
            if options.continue_token.is_none() {
                return Ok(found);
            }
        }
    }

    /// As [`list`](Self::list), without the objects' content.
    pub async fn list_metadata(
        &self,
        kind: &ApiKind,
        namespace: Option<&str>,
        options: &ListOptions,
    ) -> Result<Page<Metadata>> {
        self.page(metadata_request(kind, namespace)?, options, |item: Item| item.metadata).await
    }
}

fn metadata_request<'a>(kind: &'a ApiKind, namespace: Option<&str>) -> Result<Request<'a>> {
    Ok(Request::get(kind.collection_path(namespace)?, Subject::Collection(kind)).metadata_only())
}
