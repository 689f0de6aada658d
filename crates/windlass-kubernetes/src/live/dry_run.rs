//! Asks the server, with a dry run, what a write would do: whether it is valid, changes anything, or needs a new object.

use std::sync::atomic::Ordering;

use serde_json::Value as Json;
use windlass_engine::{Diff, FailureKind, ProviderError, Reporter, Transition};
use windlass_kube::{ApplyOptions, Error, Refusal, fields};
use windlass_model::{Map, Reason, Resource, Stage, Value};

use super::body::without_unknowns;
use super::identity::home_of;
use super::inherit::hides_removal;
use super::write::{Applied, Mode};
use super::{Live, Session};
use crate::compare::{Comparison, compare, with_prediction};
use crate::immutable::Differing;
use crate::inputs::{group_kind, is_core, metadata_text, text};
use crate::scopes::{built_in_scope, is_definition};
use crate::token::is_patch;
use crate::{immutable, outputs, predict};

impl Live {
    pub(super) async fn preview_object(
        &self,
        new: &Resource,
        replacing: bool,
        reporter: &Reporter,
    ) -> Result<Map, ProviderError> {
        let session = self.session().await?;
        self.note_definition(new);
        let echo = || Ok(predict::created(&new.inputs, None));
        if replacing || !self.allows_dry_run(session, new).await? {
            return echo();
        }
        match self.apply_new(session, new, &[], Mode::DryRun).await {
            Ok(Applied { object, .. }) => {
                let exists = object["metadata"]["resourceVersion"].as_str().is_some_and(|version| !version.is_empty());
                let answer = outputs::from_live(object, &new.inputs, &Map::new());
                Ok(if exists {
                    predict::updated(&answer.clone(), &new.inputs, &[], Some(answer))
                } else {
                    predict::created(&new.inputs, Some(answer))
                })
            }
            // The object to patch may be one that this run creates, and a patch alone is seldom a valid object.
            Err(Error::Invalid(_))
                if is_patch(&new.urn, &new.inputs) && matches!(session.fetch(&new.inputs).await, Ok(None)) =>
            {
                echo()
            }
            Err(error) => self.excuse(error, new, reporter).and_then(|()| echo()),
        }
    }

    pub(super) async fn diff_object(
        &self,
        transition: Transition<'_>,
        reporter: &Reporter,
    ) -> Result<Diff, ProviderError> {
        let session = self.session().await?;
        let respelled = self.is_respelled(session, transition).await;
        let respelled = respelled.then(|| Resource { inputs: transition.new.inputs.clone(), ..transition.old.clone() });
        let transition = Transition { old: respelled.as_ref().unwrap_or(transition.old), ..transition };
        let Transition { old, new, live, adopting, .. } = transition;
        let mut comparison = compare(transition, &self.settings);
        if home_of(old).is_some_and(|home| home != session.identity) {
            comparison.diff.replace.push(Reason::OtherCluster);
            return Ok(comparison.diff);
        }
        if comparison.is_quiet() && !adopting && old.stage != Stage::Updating {
            return Ok(comparison.diff);
        }
        // The server neither defaults nor normalises plain data, so a dry run before the write would tell nothing new.
        let plain_edit = !self.preview
            && immutable::holds_data(&new.inputs)
            && comparison.immutable.is_empty()
            && !is_replaced_anyway(transition, &comparison);
        let retargeted = is_patch(&new.urn, &new.inputs) && !comparison.diff.replace.is_empty();
        let hidden = hides_removal(transition, &self.manager_for(new, Some(old)));
        if hidden && self.preview {
            // The table cannot tell Pulumi's spelling from a change, so only the update's dry run may decide to replace.
            let suspects = std::mem::take(&mut comparison.immutable.surely);
            comparison.immutable.perhaps.extend(suspects);
        } else if hidden {
            self.take_over_object(old).await?;
        }
        let misleading = retargeted || (hidden && self.preview);
        let (diff, answer) = if live.is_none() || plain_edit || misleading || !self.allows_dry_run(session, new).await?
        {
            (comparison.by_table(), None)
        } else {
            self.dry_run(session, transition, comparison, reporter).await?
        };
        if !self.preview {
            return Ok(diff);
        }
        if !diff.changes.is_empty() {
            self.note_definition(new);
        }
        Ok(with_prediction(diff, transition, answer, &self.settings))
    }

    async fn dry_run(
        &self,
        session: &Session,
        transition: Transition<'_>,
        mut comparison: Comparison,
        reporter: &Reporter,
    ) -> Result<(Diff, Option<Map>), ProviderError> {
        let Transition { old, new, live, .. } = transition;
        let (anyway, patch) = (is_replaced_anyway(transition, &comparison), is_patch(&new.urn, &new.inputs));
        let mode = if anyway && !patch { Mode::ForcedDryRun } else { Mode::DryRun };
        let answer = match self.apply_change(session, transition, mode).await {
            Ok(Applied { object, manager, .. }) => {
                if !anyway && live.is_some_and(|live| changes_nothing(&outputs::to_live(live), &object, &manager)) {
                    comparison.diff.changes.clear();
                }
                Some(outputs::from_live(object, &new.inputs, &old.outputs))
            }
            // With any other fault in it, the new object would be refused after the old one had been deleted.
            Err(Error::Invalid(invalid)) if invalid.is_only_immutable() && !patch => {
                let reasons =
                    immutable::by_server(&invalid.immutable_fields(), &comparison.immutable, &comparison.diff.changes);
                comparison.diff.replace.extend(reasons);
                None
            }
            // A rule may forbid this very change in words that we do not know. The new object has a trial of its own.
            Err(Error::Invalid(_) | Error::Forbidden { reason: Refusal::Admission, .. }) if anyway && !patch => None,
            Err(error) => return self.excuse(error, new, reporter).map(|()| (comparison.by_table(), None)),
        };
        if !patch && !transition.adopting && (anyway || !comparison.diff.replace.is_empty()) {
            self.admit_successor(session, transition, reporter).await.or_else(|it| self.excuse(it, new, reporter))?;
        }
        Ok((comparison.diff, answer))
    }

    /// False if part of the object is unknown, or its schema is about to change. It is then checked as far as it can be.
    async fn allows_dry_run(&self, session: &Session, new: &Resource) -> Result<bool, ProviderError> {
        let Some(kind) = group_kind(&new.inputs) else { return Ok(false) };
        if self.preview && self.definitions.has_changed(&kind) {
            return Ok(false);
        }
        if !new.inputs.values().any(Value::contains_unknown) {
            return Ok(true);
        }
        let spelling_check = async {
            let served =
                session.cluster.resolve(text(&new.inputs, "apiVersion").unwrap_or_default(), &kind.kind).await?;
            let namespace = metadata_text(&new.inputs, "namespace").unwrap_or(session.cluster.context_namespace());
            let target = served.locate(Some(namespace), metadata_text(&new.inputs, "name").unwrap_or("unknown"))?;
            let options = ApplyOptions { manager: &self.manager, force: true, dry_run: true };
            session.cluster.apply(&target, &without_unknowns(&new.inputs), options).await
        };
        match spelling_check.await {
            Err(error @ Error::UnknownFields(_)) => Err(self.write_failed(error, new)),
            _ => Ok(false),
        }
    }

    fn note_definition(&self, new: &Resource) {
        if let Some(name) = metadata_text(&new.inputs, "name").filter(|_| is_core(&new.inputs, "Namespace")) {
            self.definitions.note_namespace(name);
        }
        if group_kind(&new.inputs).is_some_and(|kind| is_definition(&kind)) {
            self.definitions.note(&new.inputs, true);
        }
    }

    /// Passes over a failed dry run that says nothing of the real write. A preview runs before what the object needs
    /// is there, and perhaps with fewer rights. An update has no such excuse.
    fn excuse(&self, error: Error, new: &Resource, reporter: &Reporter) -> Result<(), ProviderError> {
        let is_custom = group_kind(&new.inputs).is_some_and(|kind| built_in_scope(&kind).is_none());
        match &error {
            Error::DryRunUnsupported { .. } => {}
            _ if !self.preview => return Err(self.dry_run_failed(error, new)),
            Error::NotServed { .. } if is_custom => {}
            Error::NamespaceMissing { namespace } if self.definitions.note_namespace(namespace) => {
                reporter.about(None).warn(format!("{error}, and nothing declared so far creates it"));
            }
            Error::NamespaceMissing { .. } | Error::Forbidden { reason: Refusal::NamespaceUnprepared, .. } => {}
            Error::Forbidden { reason: Refusal::Rbac, .. } => {
                if !self.said_validation_is_skipped.swap(true, Ordering::Relaxed) {
                    reporter.about(None).warn("server validation was skipped where these credentials may not write");
                }
            }
            Error::Forbidden { reason: Refusal::Prerequisite, .. }
            | Error::WebhookUnreachable { .. }
            | Error::Conflict { .. } => {
                reporter.warn(format!("it cannot be validated yet: {error}"));
            }
            _ => return Err(self.dry_run_failed(error, new)),
        }
        Ok(())
    }

    fn dry_run_failed(&self, error: Error, new: &Resource) -> ProviderError {
        let failure = self.write_failed(error, new);
        if failure.kind == FailureKind::Uncertain { ProviderError::rejected(failure.message) } else { failure }
    }
}

/// Whether the program or a convention asks for a replacement, whatever the server says.
fn is_replaced_anyway(Transition { old, new, adopting, .. }: Transition<'_>, comparison: &Comparison) -> bool {
    let asked = !adopting && !Differing::at(&new.options.replace_on_changes, &old.inputs, &new.inputs).is_empty();
    asked || !comparison.diff.replace.is_empty()
}

/// Whether an apply would leave the object, and what we own of it, as they are: `0.5` for `500m`, say.
fn changes_nothing(live: &Json, applied: &Json, manager: &str) -> bool {
    let owned =
        |object| (fields::applied_by(object, manager), fields::owned_by(object, manager).get("status").cloned());
    owned(live) == owned(applied) && content(live) == content(applied)
}

/// The object without its status and the record of its writes.
pub(super) fn content(object: &Json) -> Value {
    let mut content = object.clone();
    content.as_object_mut().map(|members| members.remove("status"));
    if let Some(metadata) = content.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.retain(|key, _| !matches!(key.as_str(), "managedFields" | "resourceVersion"));
    }
    Value::from(content)
}
