//! Creates and updates, by server-side apply. A dry run takes the same path as the write that it stands for.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::Value as Json;
use windlass_engine::{FailureKind, ProviderError, Transition, Written};
use windlass_kube::{ApplyOptions, Error, FieldConflict, ObjectRef, fields};
use windlass_model::{Map, Resource, Value};

use super::body::Body;
use super::failure::read_failed;
use super::inherit::{after_takeover, is_inherited, is_made_by_pulumi, is_settled_in};
use super::observe::drifted_paths;
use super::{Live, Session, entry_uid, is_terminating, uid_of};
use crate::annotations::Annotations;
use crate::inputs::{group_kind, text};
use crate::outputs::{self, CLUSTER, DATA_REVISION, FIELD_MANAGER, INHERITED, SERVER};
use crate::rollout;
use crate::scopes::is_definition;
use crate::token::is_patch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Write,
    DryRun,
    /// A dry run for an object that is to be replaced, so that conflicts with its present owners are beside the point.
    ForcedDryRun,
}

/// The result of an apply.
pub struct Applied {
    pub target: ObjectRef,
    pub object: Json,
    pub manager: String,
}

impl Live {
    /// The field manager to write `new` with. A Patch has its own, which it keeps when it is renamed.
    pub(super) fn manager_for(&self, new: &Resource, old: Option<&Resource>) -> String {
        if let Some(chosen) = Annotations::of(&new.inputs).field_manager() {
            return chosen.to_owned();
        }
        if !is_patch(&new.urn, &new.inputs) {
            return self.manager.clone();
        }
        let kept = old.filter(|old| Annotations::of(&old.inputs).field_manager().is_none());
        kept.and_then(|old| text(&old.outputs, FIELD_MANAGER)).map(str::to_owned).unwrap_or_else(|| {
            format!("{}-{}", self.manager, hex::encode(&digest(&SHA256, new.urn.as_str().as_bytes()).as_ref()[..4]))
        })
    }

    fn always_forces(&self, new: &Resource) -> bool {
        self.settings.force || self.settings.client_side || Annotations::of(&new.inputs).patch_force()
    }

    pub(super) async fn apply_new(
        &self,
        session: &Session,
        new: &Resource,
        dependencies: &[Arc<Resource>],
        mode: Mode,
    ) -> Result<Applied, Error> {
        let (cluster, dry_run) = (&session.cluster, mode != Mode::Write);
        let target = session.address(&new.inputs).await?;
        let manager = self.manager_for(new, None);
        let body = || Body::of(new).consuming(dependencies, None);
        let options = ApplyOptions { manager: &manager, force: self.always_forces(new), dry_run };
        let object = if is_patch(&new.urn, &new.inputs) {
            session.cluster.apply_repairing(&target, &known(body(), &manager)?, options).await?
        } else {
            match cluster.create(&target, &known(body(), &manager)?, &manager, dry_run).await {
                Err(exists @ Error::AlreadyExists { .. }) => {
                    let Some(live) = cluster.get(&target).await?.filter(|live| !is_terminating(live)) else {
                        return Err(Error::Conflict { message: format!("an earlier {target} is still being deleted") });
                    };
                    // Only the stack's own manager proves that we made it. One that the program named could be anyone's.
                    if fields::applied_by(&live, &self.manager).is_none() && !self.settings.upsert {
                        return Err(exists);
                    }
                    let applied = session
                        .cluster
                        .apply_repairing(&target, &known(body().only_for(uid_of(&live)), &manager)?, options)
                        .await?;
                    let in_doubt = |error| Error::InDoubt(Box::new(error));
                    if dry_run {
                        applied
                    } else {
                        session.cluster.take_over(&target, applied, &manager).await.map_err(in_doubt)?
                    }
                }
                result => result?,
            }
        };
        Ok(Applied { target, object, manager })
    }

    pub(super) async fn apply_change(
        &self,
        session: &Session,
        transition: Transition<'_>,
        mode: Mode,
    ) -> Result<Applied, Error> {
        let Transition { old, new, live, adopting, dependencies } = transition;
        let target = session.address(&new.inputs).await?;
        let manager = self.manager_for(new, Some(old));
        let inherits = is_inherited(old) && !is_patch(&old.urn, &old.inputs);
        let old_manager = text(&old.outputs, FIELD_MANAGER).filter(|old_manager| *old_manager != manager && !inherits);

        let (mut body, mut latest) = (Body::of(new), None);
        if inherits || !new.options.ignore_changes.is_empty() {
            latest = session.cluster.get(&target).await?;
        }
        // A dry run cannot take over from Pulumi, so it goes by the owners that the object would have then.
        let inherited = latest.as_ref().and_then(|latest| after_takeover(old, latest, &manager));
        if let Some(latest) = inherited.as_ref().or(latest.as_ref()) {
            body = body.ignoring(latest, old_manager.unwrap_or(&manager));
        }
        if let Some(latest) = latest.filter(|it| inherits && mode == Mode::Write && uid_of(it) == old.uid.as_deref()) {
            session.cluster.inherit(&target, latest, &manager, |it| after_takeover(old, it, &manager)).await?;
        }
        let uid = old.uid.as_deref().filter(|_| !is_patch(&new.urn, &new.inputs));
        let body = known(body.consuming(dependencies, live).only_for(uid), &manager)?;

        let force = adopting || mode == Mode::ForcedDryRun || self.always_forces(new);
        let options = ApplyOptions { manager: &manager, force, dry_run: mode != Mode::Write };
        let drifted = drifted_paths(old);
        let is_ours = |conflict: &FieldConflict| {
            Some(conflict.manager.as_str()) == old_manager
                || inherited.as_ref().is_some_and(|inherited| mode != Mode::Write && is_settled_in(inherited, conflict))
                || conflict.field.ends_with(rollout::ANNOTATION)
                || drifted.iter().any(|path| path.contains_conflict(&conflict.field))
        };
        let mut object = match session.cluster.apply_repairing(&target, &body, options).await {
            Err(Error::FieldConflicts(mut conflicts)) => {
                conflicts.retain(|conflict| !is_ours(conflict));
                if !conflicts.is_empty() {
                    return Err(Error::FieldConflicts(conflicts));
                }
                session.cluster.apply_repairing(&target, &body, ApplyOptions { force: true, ..options }).await?
            }
            result => result?,
        };
        let in_doubt = |error| Error::InDoubt(Box::new(error));
        if mode == Mode::Write && adopting {
            object = session.cluster.take_over(&target, object, &manager).await.map_err(in_doubt)?;
        }
        if let Some(old_manager) = old_manager.filter(|_| mode == Mode::Write) {
            object = session.cluster.release(&target, uid_of(&object), old_manager).await.map_err(in_doubt)?;
        }
        Ok(Applied { target, object, manager })
    }

    pub(super) async fn create_object(
        &self,
        new: &Resource,
        dependencies: &[Arc<Resource>],
    ) -> Result<Written, ProviderError> {
        let session = self.session().await?;
        match self.apply_new(session, new, dependencies, Mode::Write).await {
            Ok(applied) => Ok(self.written(session, new, applied, Map::new()).await),
            Err(Error::Conflict { message }) => Err(ProviderError { kind: FailureKind::Premature, message }),
            Err(error) => Err(self.write_failed(error, new)),
        }
    }

    pub(super) async fn update_object(&self, transition: Transition<'_>) -> Result<Written, ProviderError> {
        let Transition { old, new, .. } = transition;
        let session = self.session_for(old).await?;
        let applied =
            self.apply_change(session, transition, Mode::Write).await.map_err(|error| self.write_failed(error, new))?;
        let revision = rollout::data_revision(old, &new.inputs, &self.settings);
        Ok(self
            .written(session, new, applied, revision.map(|it| (DATA_REVISION.into(), it)).into_iter().collect())
            .await)
    }

    /// The object that an interrupted create made, which has our field manager on it.
    pub(super) async fn find_own(&self, intent: &Resource) -> Result<Option<Written>, ProviderError> {
        let session = self.session_for(intent).await?;
        let manager = self.manager_for(intent, None);
        let Some((target, object)) = session.fetch(&intent.inputs).await.map_err(read_failed)? else { return Ok(None) };
        let inherited = is_inherited(intent) && is_made_by_pulumi(&object) && !is_patch(&intent.urn, &intent.inputs);
        // One on its way out is what a delete-first replacement left, not what it made.
        if (fields::applied_by(&object, &manager).is_none() && !inherited) || is_terminating(&object) {
            return Ok(None);
        }
        let private = inherited.then(|| (INHERITED.to_owned(), Value::Bool(true))).into_iter().collect();
        Ok(Some(self.written(session, intent, Applied { target, object, manager }, private).await))
    }

    async fn written(&self, session: &Session, new: &Resource, applied: Applied, mut private: Map) -> Written {
        let Applied { target, object, manager } = applied;
        let uid = entry_uid(new, &object, &manager);
        let defines_kind = group_kind(&new.inputs).is_some_and(|kind| is_definition(&kind));
        if defines_kind {
            self.definitions.note(&new.inputs, true);
        }
        if is_patch(&new.urn, &new.inputs) {
            private.insert(CLUSTER.into(), session.identity.as_str().into());
        }
        private.extend([(FIELD_MANAGER.into(), manager.into()), (SERVER.into(), session.cluster.server().into())]);
        // An established CRD's new version is not served at once, and only the wait sees to that.
        let ready = !defines_kind && self.unready(session, &target, &object, &new.inputs).await.is_none();
        Written {
            id: target.location().to_string(),
            uid,
            ready,
            outputs: outputs::from_live(object, &new.inputs, &private),
        }
    }
}

fn known(body: Body<'_>, manager: &str) -> Result<Json, Error> {
    body.finish(manager)
        .ok_or_else(|| Error::Rejected { code: 400, message: "part of the object is not known yet".into() })
}
