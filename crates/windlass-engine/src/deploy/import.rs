//! Adopts an object that exists already. Nothing is recorded until that has succeeded, so a failed import leaves the
//! object to its owner.

use std::sync::Arc;

use windlass_model::{Op, Reason, Resource, Stage, Step};

use super::{Deployment, creation};
use crate::execute::with_outputs;
use crate::ledger::{Entry, Fate, Match};
use crate::run::Halt;
use crate::{Found, Import, Transition, planner};

/// The `import` option may stay in a program after it has done its work.
pub(super) fn is_pending(import: &Import, old: Option<&Resource>) -> bool {
    let id = Some(&import.id);
    import.infer_inputs || old.is_none_or(|old| old.id.as_ref() != id && old.options.import_id.as_ref() != id)
}

impl Deployment<'_> {
    pub(super) async fn import(&mut self, import: Import, by_name: Option<Entry>) -> Result<Entry, Halt> {
        let exists = |old: &Resource| old.stage != Stage::Deleted;
        if import.infer_inputs && by_name.as_ref().is_some_and(|(_, old)| exists(old)) {
            return Err(Halt::Failed("the stack has a resource of that type and name already".into()));
        }
        let live = self.read_live(&import).await?;
        if import.infer_inputs {
            self.goal.resource.inputs = live.inputs.clone();
        }
        let target = self.check(Some(&live)).await?;
        if let Some((wanted, found)) = target.identity.key().zip(live.key.as_ref()).filter(|(a, b)| a != b) {
            return Err(Halt::Failed(format!("it declares {wanted}, but its `import` option names {found}")));
        }
        let replaced = match self.claim(&target, by_name).await? {
            Match::Fresh => None,
            Match::Kept((id, old)) if old.key.is_none() && !exists(&old) => {
                self.run.ledger().set_fate(id, Fate::Replaced);
                Some(id)
            }
            Match::Kept((_, old)) if import.infer_inputs => {
                return Err(Halt::Failed(format!("'{}' is in the stack already, as {}", import.id, old.urn)));
            }
            // An id may have several spellings, of which the provider has answered with its own.
            Match::Kept(old) if old.1.key.is_some() || old.1.id == live.id => return self.reconcile_moved(old).await,
            // With no key to tell them apart, the URN has led to the entry of another id.
            Match::Kept((id, old)) => {
                self.run.ledger().set_fate(id, Fate::Replaced);
                planner::permit_replacement(&old, &target.new).map(|()| Some(id))?
            }
            Match::Outgrown((id, old)) => planner::permit_replacement(&old, &target.new).map(|()| Some(id))?,
        };

        let (old, new) = (Arc::new(live), target.new);
        let transition =
            Transition { old: &old, new: &new, live: Some(&old.outputs), adopting: true, dependencies: &[] };
        let diff = self.diff(transition).await?;
        if let Some(Reason::Field(field)) = diff.replace.first() {
            return Err(Halt::Failed(format!(
                "cannot import '{}': `{field}` differs from the live object and cannot be changed. Declare the live value",
                import.id
            )));
        }
        let step = Step { op: Op::Import, old: Some(old.clone()), changes: diff.changes, ..creation(&new) };
        let id = self.run.ledger().allocate();
        let imported = self.update(id, step, transition, diff.predicted).await?;
        if let Some(replaced) = replaced {
            self.run.ledger().supersede(replaced);
        }
        Ok(imported)
    }

    /// The object, as a resource that was never created.
    async fn read_live(&self, import: &Import) -> Result<Resource, Halt> {
        let goal = &self.goal.resource;
        let declared = (!import.infer_inputs).then_some(&goal.inputs);
        let found = self.run.unless_stopped(self.provider.read(&goal.urn, &import.id, declared)).await??;
        let Found { id, key, uid, inputs, outputs } =
            found.ok_or_else(|| Halt::Failed(format!("cannot import '{}': it does not exist", import.id)))?;
        let id = id.or_else(|| Some(import.id.clone()));
        Ok(with_outputs(Resource { id, key, uid, inputs, ..goal.clone() }, outputs))
    }
}
