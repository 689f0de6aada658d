//! Deletes an object, or takes a Patch resource's fields off one.

use windlass_engine::{Deletion, ProviderError, Reporter};
use windlass_kube::{Error, Propagation, fields};
use windlass_model::Resource;

use super::failure::{explain_wait, read_failed};
use super::{Live, Session, report_to};
use crate::annotations::Annotations;
use crate::inputs::{group_kind, metadata_text, text};
use crate::outputs::FIELD_MANAGER;
use crate::token::is_patch;

fn owns_pods(resource: &Resource) -> bool {
    group_kind(&resource.inputs).is_some_and(|kind| windlass_kube::owns_pods(&kind))
}

impl Live {
    pub(super) async fn delete_object(&self, resource: &Resource) -> Result<Deletion, ProviderError> {
        let session = self.session_for(resource).await?;
        if is_patch(&resource.urn, &resource.inputs) {
            return self.unpatch(session, resource).await.map(|()| Deletion::Gone);
        }
        if self.is_adopted(session, resource).await? {
            return Ok(Deletion::Gone);
        }
        let annotations = Annotations::of(&resource.inputs);
        let usual = if owns_pods(resource) { Propagation::Foreground } else { Propagation::Background };
        let propagation = annotations.propagation().unwrap_or(usual);
        let uid = resource.uid.as_deref().unwrap_or_default();
        let delete = |target| async move { session.cluster.delete(&target, uid, propagation).await };
        let deletion = session
            .wherever_served(&resource.inputs, delete)
            .await
            .map_err(|error| self.write_failed(error, resource))?;
        if deletion == Some(windlass_kube::Deletion::Supplanted) {
            self.refuse_if_restored(session, resource).await?;
        }
        let takes_time = owns_pods(resource) || matches!(text(&resource.inputs, "kind"), Some("Namespace" | "Pod"));
        Ok(match deletion {
            Some(windlass_kube::Deletion::Pending) if !(takes_time && annotations.skip_await()) => Deletion::Pending,
            _ => Deletion::Gone,
        })
    }

    /// A restore from a backup gives our object a new UID. To take it for someone else's would leave it untracked.
    async fn refuse_if_restored(&self, session: &Session, resource: &Resource) -> Result<(), ProviderError> {
        match session.fetch(&resource.inputs).await.map_err(read_failed)? {
            Some((target, live)) if fields::applied_by(&live, &self.manager).is_some() => {
                Err(ProviderError::rejected(format!(
                    "{target} has a new UID and still carries this stack's fields, as after a restore. Run `windlass refresh` first"
                )))
            }
            _ => Ok(()),
        }
    }

    async fn unpatch(&self, session: &Session, patch: &Resource) -> Result<(), ProviderError> {
        let uid = metadata_text(&patch.outputs, "uid").unwrap_or_default();
        let manager = text(&patch.outputs, FIELD_MANAGER).unwrap_or_default();
        let release = |target| async move { session.cluster.release(&target, Some(uid), manager).await };
        match session.wherever_served(&patch.inputs, release).await {
            Ok(_) | Err(Error::UidMismatch { .. } | Error::NotFound { .. } | Error::NamespaceMissing { .. }) => Ok(()),
            Err(error @ Error::Invalid(_)) => Err(ProviderError::rejected(format!(
                "the object cannot do without the fields of this patch: {error}. To leave them there, set `retainOnDelete`"
            ))),
            Err(error) => Err(self.write_failed(error, patch)),
        }
    }

    pub(super) async fn await_removal(&self, resource: &Resource, reporter: &Reporter) -> Result<(), ProviderError> {
        let session = self.session_for(resource).await?;
        let served =
            session.wherever_served(&resource.inputs, |target| async { Ok(target) }).await.map_err(read_failed)?;
        let Some(target) = served else { return Ok(()) };
        let timeout = Annotations::of(&resource.inputs).timeout(resource.options.timeouts.delete);
        let gone = session.waiter.until_gone(
            &target,
            resource.uid.as_deref().unwrap_or_default(),
            timeout,
            report_to(reporter),
        );
        gone.await.map_err(|error| ProviderError::rejected(explain_wait(&error)))
    }
}
