//! A delete-first replacement takes with it the dependents that could not outlive the old object. They are deleted
//! first, and created again when the program registers them.

use std::collections::HashSet;

use windlass_model::{EntryId, Op, Reason, Record, ReplaceOrder, Resource, Role, Stage, Step, Value};

use crate::ledger::Entry;
use crate::run::{Halt, Run};
use crate::{Doomed, Transition, planner};

/// The step that brings such a dependent back.
pub(super) fn replacement(step: Step) -> Step {
    let reasons = vec![Reason::Asked("it could not outlive a resource that is deleted before it is replaced".into())];
    Step { op: Op::Replace(ReplaceOrder::DeleteFirst), reasons, ..step }
}

impl Run {
    /// Waits until no dependent is being deleted, and gives the entry as that has left it.
    pub(super) async fn after_early_deletes(&self, (id, old): Entry) -> Entry {
        let _quiet = self.early_deletes.read().await;
        (id, self.ledger().before().get(id).cloned().unwrap_or(old))
    }

    /// Deletes `root` to make way for its replacement.
    pub(super) async fn delete_first(&self, root: &Entry) -> Result<(), Halt> {
        let mut dependents = self.doomed_dependents(root.0).await?;
        let exclusive = if dependents.is_empty() { None } else { Some(self.early_deletes.write().await) };
        // One that has been registered meanwhile no longer depends on the old object.
        dependents.retain(|(id, _)| self.ledger().fate(*id).is_none());
        if let Some((_, protected)) = dependents.iter().find(|(_, dependent)| dependent.options.protect) {
            return Err(Halt::Failed(format!("replacing it would delete {}, which is protected", protected.urn)));
        }
        let going: HashSet<EntryId> = dependents.iter().chain([root]).map(|(id, _)| *id).collect();
        let needs_call = |it: &Resource| {
            !it.options.retain_on_delete && !it.links.deleted_with.is_some_and(|id| going.contains(&id))
        };
        let doomed = dependents.iter().chain([root]).filter(|(_, it)| needs_call(it));
        self.review_deletes(doomed.map(|(_, it)| Doomed { resource: it.clone(), replaced: true }).collect()).await?;

        for dependent in dependents.iter().rev() {
            let done = Record::Mark(dependent.0, Stage::Deleted);
            if needs_call(&dependent.1) {
                self.delete(dependent, done).await?;
            } else {
                self.ledger().record(done);
            }
            self.ledger().note_deleted_early(dependent.0);
        }
        drop(exclusive);
        self.delete(root, Record::Mark(root.0, Stage::Deleted)).await
    }

    /// In dependency order. Each provider is asked whether its resource would be replaced if the inputs that came from
    /// a doomed one changed. A bare `dependsOn` dooms nothing.
    async fn doomed_dependents(&self, root: EntryId) -> Result<Vec<Entry>, Halt> {
        if !self.ledger().is_source(root) {
            return Ok(Vec::new());
        }
        let candidates: Vec<Entry> = {
            let ledger = self.ledger();
            let is_open = |id, it: &Resource| {
                // What a failed run has left to be deleted holds on to the old object as much as any other.
                it.role == Role::Managed
                    && !matches!(it.stage, Stage::Creating | Stage::Deleted)
                    && ledger.fate(id).is_none()
            };
            let selected = self.settings.selection.over(ledger.before());
            let ordered =
                ledger.before().in_dependency_order().into_iter().filter(|(id, _)| selected.get(id) == Some(&true));
            ordered.filter(|(id, it)| is_open(*id, it)).map(|(id, it)| (id, it.clone())).collect()
        };
        let (mut going, mut doomed) = (HashSet::from([root]), Vec::new());
        for (id, old) in candidates {
            let tainted = old
                .links
                .property_dependencies
                .iter()
                .filter(|(_, sources)| sources.iter().any(|id| going.contains(id)));
            let unknown: Vec<_> = tainted.map(|(property, _)| (property.clone(), Value::Unknown)).collect();
            let mut goes = old.links.deleted_with.is_some_and(|id| going.contains(&id));
            if !goes && !unknown.is_empty() {
                let mut new = (*old).clone();
                new.inputs.extend(unknown);
                let transition = Transition { old: &old, new: &new, live: None, adopting: false, dependencies: &[] };
                let provider = self.provider_of(&old).await?;
                let diff = self.unless_stopped(provider.diff(transition, &self.reporter.muted())).await??;
                // A Kubernetes object holds up no delete, so one that is only watched can wait for its successor.
                let is_watched = old.key.is_none() && !planner::watched_changes(&old, &new, &diff.changes).is_empty();
                goes = is_watched || !diff.replace.is_empty();
            }
            if goes {
                going.insert(id);
                doomed.push((id, old));
            }
        }
        Ok(doomed)
    }
}
