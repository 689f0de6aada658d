//! Resources that exist only in the state: components, and what a program merely reads.

use std::sync::Arc;

use jiff::Timestamp;
use windlass_model::{EntryId, Op, Resource, Role, Step, diff};

use crate::execute::with_outputs;
use crate::goal::Goal;
use crate::ledger::{Entry, Fate, Match};
use crate::planner::{permit_replacement, quiet_op};
use crate::run::{Halt, Run};
use crate::{HookCall, HookedOperation, Identity};

/// A component that was created or updated, and what it was before.
pub(crate) type ChangedComponent = (EntryId, Option<Arc<Resource>>);

fn operation(old: Option<&Resource>) -> HookedOperation {
    if old.is_some() { HookedOperation::Update } else { HookedOperation::Create }
}

impl Run {
    /// The entry of a resource that owns no object, and what was in it.
    pub fn claim_by_name(&self, goal: &Goal) -> Result<(EntryId, Option<Arc<Resource>>), Halt> {
        let mut ledger = self.ledger();
        let by_name = ledger.find_by_name(&goal.resource.urn, goal.former_urns())?;
        match ledger.claim(&goal.resource, &Identity::None, by_name)? {
            Match::Kept((id, old)) => Ok((id, Some(old))),
            Match::Outgrown((_, old)) => permit_replacement(&old, &goal.resource).map(|()| (ledger.allocate(), None)),
            Match::Fresh => Ok((ledger.allocate(), None)),
        }
    }

    pub async fn keep_component(&self, goal: Goal) -> Result<Entry, Halt> {
        let (id, old) = self.claim_by_name(&goal)?;
        let outputs = old.as_ref().map(|old| old.outputs.clone()).unwrap_or_default();
        let new = Resource { outputs, ..goal.resource };
        if !new.options.hooks.is_empty() && old.as_ref().is_none_or(|old| !diff(&old.inputs, &new.inputs).is_empty()) {
            self.before_hooks(HookCall::new(operation(old.as_deref()), old.as_deref(), Some(&new))).await?;
            self.ledger().changed_components.push((id, old.clone()));
        }
        self.keep_record(id, old, new, None).await
    }

    /// Only the end of the program says that a component has all its children and its outputs.
    pub async fn conclude_components(&self) {
        self.ledger().commit_outputs(self.preview);
        let changed = std::mem::take(&mut self.ledger().changed_components);
        for (id, old) in changed.into_iter().rev() {
            let new = self.ledger().now().get(id).cloned();
            self.after_hooks(HookCall::new(operation(old.as_deref()), old.as_deref(), new.as_deref())).await;
        }
    }

    /// The step for a resource that exists only in the state. Its `op` follows from its inputs, unless one is given.
    pub async fn keep_record(
        &self,
        id: EntryId,
        old: Option<Arc<Resource>>,
        mut new: Resource,
        op: Option<Op>,
    ) -> Result<Entry, Halt> {
        let mut changes = old.as_ref().map(|old| diff(&old.inputs, &new.inputs)).unwrap_or_default();
        // What a provider first notes down for itself, as on imported state, is no change to its declaration.
        changes.retain(|it| !(new.role == Role::Provider && it.old.is_none() && it.path.to_string().starts_with("__")));
        let op = op.unwrap_or(match &old {
            None => Op::Create,
            Some(old) if changes.is_empty() => quiet_op(old, &new),
            Some(_) => Op::Update,
        });
        let now = Some(Timestamp::now());
        new.created = old.as_ref().map_or(now, |old| old.created);
        new.modified = new.modified.or(old.as_ref().filter(|_| !op.is_change()).map_or(now, |old| old.modified));
        let new = self.ledger().put(id, new);
        let step = Step { changes, ..Step::new(op, new.urn.clone(), old, Some(new.clone())) };
        self.step(step, async { Ok(Some(new.clone())) }).await?;
        Ok((id, new))
    }

    pub async fn keep_external(&self, goal: Goal, object_id: Option<String>) -> Result<Entry, Halt> {
        let mut new = goal.resource.clone();
        // What this preview would create is not there to be read, and the object may well be a product of it.
        let premature =
            self.ledger().dependencies(&new.links).iter().any(|on| on.role == Role::Managed && on.id.is_none());
        let mut uid = None;
        if let Some(object_id) = object_id.filter(|_| !premature) {
            let provider = self.provider_of(&new).await?;
            let found = self.unless_stopped(provider.read_external(&new, &object_id)).await??;
            let found = found.ok_or_else(|| Halt::Failed(format!("resource '{object_id}' does not exist")))?;
            self.reporter.conceal(found.outputs.values());
            uid = found.uid;
            new = with_outputs(Resource { id: found.id.or(Some(object_id)), ..new }, found.outputs);
        } else if !self.preview {
            return Err(Halt::Failed("the id to read is not known".into()));
        }

        let by_name = self.ledger().find_by_name(&new.urn, goal.former_urns())?;
        // One object can have several ids, and an id that a preview does not know may be any of them.
        let is_same = |old: &Resource| old.id == new.id || new.id.is_none() || (uid.is_some() && uid == old.uid);
        let (id, old) = match by_name {
            // Reading what the same URN owned until now gives up the object without deleting it.
            Some((id, old)) if old.role == Role::Managed && is_same(&old) && self.ledger().fate(id).is_none() => {
                self.ledger().set_fate(id, Fate::Kept);
                (id, Some(old))
            }
            _ => self.claim_by_name(&goal)?,
        };
        self.keep_record(id, old, new, Some(Op::Read)).await
    }
}
