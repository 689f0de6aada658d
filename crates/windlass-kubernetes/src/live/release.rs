//! Hands Helm releases their cluster.

use std::sync::Arc;

use futures::future::try_join_all;
use windlass_engine::{Checked, Found, ProviderError, Reporter};
use windlass_model::{Map, Resource, Stage, Urn};

use super::failure::read_failed;
use super::{Live, Session};
use crate::release::{Contents, OnCluster, is_release};

impl Live {
    pub(super) fn releases_in<'a>(&'a self, session: &'a Session) -> OnCluster<'a> {
        let Session { cluster, identity, .. } = session;
        OnCluster { releases: &self.releases, cluster, identity, manager: &self.manager, preview: self.preview }
    }

    pub(super) async fn releases_for(&self, resource: &Resource) -> Result<OnCluster<'_>, ProviderError> {
        Ok(self.releases_in(self.session_for(resource).await?))
    }

    pub(super) fn default_namespace<'a>(&'a self, session: &'a Session) -> &'a str {
        self.settings.namespace.as_deref().unwrap_or(session.cluster.context_namespace())
    }

    pub(super) async fn check_release(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        inputs: Map,
        reporter: &Reporter,
    ) -> Result<Checked, ProviderError> {
        let session = self.session().await?;
        let namespace = (!self.namespace_is_unknown).then(|| self.default_namespace(session));
        let checked = self.releases.check(urn, old, inputs, [Some(&session.identity), namespace], reporter).await?;
        self.releases.note_adopter(&checked.inputs);
        Ok(checked)
    }

    /// An object that a release of this stack has taken over keeps its UID, so no precondition would spare it.
    pub(super) async fn is_adopted(&self, session: &Session, resource: &Resource) -> Result<bool, ProviderError> {
        if !self.releases.has_adopters() {
            return Ok(false);
        }
        let found = session.fetch(&resource.inputs).await.map_err(read_failed)?;
        Ok(found.is_some_and(|(_, live)| self.releases.has_adopted(&live)))
    }

    pub(super) async fn read_release(&self, id: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        let session = self.session().await?;
        self.releases_in(session).read(id, self.default_namespace(session), declared).await
    }

    /// Of the releases among `resources` that are on this provider's cluster.
    pub(super) async fn release_contents(&self, resources: &[Arc<Resource>]) -> Result<Vec<Contents>, ProviderError> {
        let here = self.releases_in(self.session().await?);
        let is_here = |it: &&Arc<Resource>| it.key.as_ref().is_some_and(|key| key.cluster == here.identity);
        let releases = resources.iter().filter(|it| is_release(&it.urn) && it.stage != Stage::Deleted).filter(is_here);
        let readings: Vec<_> = releases.map(|release| here.contents(release)).collect();
        try_join_all(readings).await
    }

    /// Whether the cluster of `session` is the stack's, where its identity cannot say. A release is as good a witness as
    /// an object.
    pub(super) async fn is_witnessed(
        &self,
        session: &Session,
        resources: &[Arc<Resource>],
    ) -> Result<bool, windlass_kube::Error> {
        let is_sure_to_exist = |it: &Resource| matches!(it.stage, Stage::Ready | Stage::Unready(_));
        let releases: Vec<_> = resources.iter().filter(|it| is_release(&it.urn) && it.key.is_some()).collect();
        let all_must_exist =
            !releases.is_empty() && resources.iter().all(|it| is_release(&it.urn) && is_sure_to_exist(it));
        // A migrated release has no uid, and its name may be in use on every cluster.
        let has_objects = resources.iter().any(|it| !is_release(&it.urn) && it.uid.is_some());
        let witnesses: Vec<_> = releases.into_iter().filter(|it| it.uid.is_some() || !has_objects).collect();
        for release in witnesses {
            if self.releases_in(session).holds(release).await {
                return Ok(true);
            }
        }
        Ok(!all_must_exist && session.holds_any(resources).await?)
    }
}
