//! Puts a run's deletes through the cascade guard.

mod stack;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures::future::try_join_all;
use serde_json::Value as Json;
use windlass_engine::{Cascade, Doomed, ProviderError, Review};
use windlass_kube::cascade::{self, Contents, Losses, Object, Surveyor};
use windlass_kube::{Error, is_claim, is_definition, is_namespace};
use windlass_model::Resource;

use super::failure::read_failed;
use super::{Live, is_terminating, uid_of};
use crate::inputs::object_key;
use crate::release::is_release;
use stack::{Stack, kind_of};

impl Live {
    pub(super) async fn review_cascades(&self, review: Review<'_>) -> Result<Vec<Cascade>, ProviderError> {
        let doomed_releases: Vec<_> =
            review.doomed.iter().map(|it| it.resource.clone()).filter(|it| is_release(&it.urn)).collect();
        let uninstalled =
            if doomed_releases.is_empty() { Vec::new() } else { self.release_contents(&doomed_releases).await? };
        let released: Vec<_> = uninstalled
            .iter()
            .flat_map(|it| it.deleted())
            .map(|resource| Doomed { resource, replaced: false })
            .collect();
        let risky: Vec<_> = review.doomed.iter().chain(&released).filter(|doomed| is_risky(doomed)).collect();
        if risky.is_empty() {
            return Ok(Vec::new());
        }
        let session = self.session().await?;
        let surveyor = Surveyor::new(&session.cluster);
        let inspect = async |doomed: &Doomed| {
            let resource = &doomed.resource;
            let live = self.session_for(resource).await?.fetch(&resource.inputs).await.map_err(read_failed)?;
            match live.map(|(_, live)| live).filter(|live| is_deletable(resource, live)) {
                Some(live) => survey(&surveyor, resource, &live).await.map_err(read_failed),
                None => Ok(Finding::Plain(Losses::default())),
            }
        };
        let findings = try_join_all(risky.iter().map(|doomed| inspect(doomed))).await?;

        let objects: Vec<&Object> = findings.iter().flat_map(Finding::objects).collect();
        let [all, leaving] = self.with_released_objects(review, &session.identity, &objects).await?;
        let stack = Stack::new(&session.identity, &self.manager, &all, &leaving, review.destroying);
        let lineage = surveyor.trace(&objects, &stack).await;
        let cascades = risky.iter().zip(&findings).map(|(doomed, finding)| {
            let Losses { needs_consent, incidental } = match finding {
                Finding::Plain(losses) => losses.clone(),
                Finding::Holds(contents) => cascade::losses(contents, &stack, &lineage),
            };
            Cascade { urn: doomed.resource.urn.clone(), needs_consent, incidental }
        });
        Ok(cascades.filter(|cascade| !(cascade.needs_consent.is_empty() && cascade.incidental.is_empty())).collect())
    }

    /// The stack and what leaves it, each with those of the `found` objects that its releases hold.
    async fn with_released_objects(
        &self,
        review: Review<'_>,
        cluster: &str,
        found: &[&Object],
    ) -> Result<[Vec<Arc<Resource>>; 2], ProviderError> {
        let key = |it: &Object| object_key(cluster, &it.kind, it.metadata.namespace.as_deref(), &it.metadata.name);
        let live = found.iter().map(|object| (key(object), object.metadata.uid.as_str())).collect();
        let (mut all, mut leaving) = (review.stack.to_vec(), review.leaving.to_vec());
        for contents in self.release_contents(review.stack).await? {
            let objects = contents.among(&live);
            if contents.is_among(review.leaving) {
                leaving.extend(objects.iter().filter(|object| !object.options.retain_on_delete).cloned());
            }
            all.extend(objects);
        }
        Ok([all, leaving])
    }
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

async fn survey(surveyor: &Surveyor<'_>, resource: &Resource, live: &Json) -> Result<Finding, Error> {
    Ok(match &resource.key {
        Some(key) if is_namespace(&kind_of(key)) => Finding::Holds(surveyor.namespace(&key.name).await?),
        Some(key) if is_definition(&kind_of(key)) => Finding::Holds(surveyor.instances(live).await),
        _ => {
            if !resource.superseded {
                surveyor.refuse_if_mounted(live).await?;
            }
            Finding::Plain(cascade::replaced_claim(live))
        }
    })
}
