//! The three ways in which a resource comes to need a new object.

use std::sync::Arc;

use windlass_model::{Op, Reason, ReplaceOrder, Resource, Role, Stage, Step, diff};

use super::steps::Predecessor;
use super::{Deployment, Target, creation};
use crate::ledger::{Entry, Fate};
use crate::run::Halt;
use crate::{Identity, planner};

impl Deployment<'_> {
    /// The URN stands for another object now.
    pub(super) async fn outgrow(&mut self, entry: Entry, target: Target) -> Result<Entry, Halt> {
        let reasons = planner::outgrown_reasons(&entry.1, &target.new);
        self.create_beside(entry, target, reasons).await
    }

    /// Whether the resource's provider is now one that cannot manage the old object. An object with a key needs no such
    /// question, since its key says where it is.
    pub(super) async fn is_beyond_reach(&self, old: &Resource) -> Result<bool, Halt> {
        let moved = old.links.provider.filter(|id| old.key.is_none() && Some(*id) != self.goal.resource.links.provider);
        let Some(old_provider) = moved.and_then(|id| self.run.ledger().now().get(id).cloned()) else {
            return Ok(false);
        };
        Ok(!self.run.unless_stopped(self.provider.can_succeed(&old_provider)).await??)
    }

    pub(super) async fn replace_elsewhere(&mut self, (id, old): Entry) -> Result<Entry, Halt> {
        let target = self.check(None).await?;
        let reasons = vec![Reason::Asked("its new provider cannot manage it".into())];
        // Some names are global, so even two providers cannot each have one.
        if self.goal.delete_before_replace == Some(true) && old.stage != Stage::Deleted {
            let step = self.replacement_of(old.clone(), &target, reasons)?;
            return self.replace((id, old), target, step, true).await;
        }
        self.run.ledger().set_fate(id, Fate::Replaced);
        self.create_beside((id, old), target, reasons).await
    }

    /// The `import` option says that the resource is that very object, which a replacement would delete.
    pub(super) fn spare_import(&self) -> Result<(), Halt> {
        let Some(import) = &self.goal.import else { return Ok(()) };
        Err(Halt::Failed(format!(
            "this change would replace it, and its `import` option still names '{}'. Undo the change, or remove the option",
            import.id
        )))
    }

    /// The step that replaces an existing object, if its options allow that.
    fn replacement_of(&self, old: Arc<Resource>, target: &Target, reasons: Vec<Reason>) -> Result<Step, Halt> {
        planner::permit_replacement(&old, &target.new)?;
        self.spare_import()?;
        let (op, changes) = (Op::Replace(ReplaceOrder::CreateFirst), diff(&old.inputs, &target.new.inputs));
        Ok(Step { op, old: Some(old), changes, reasons, ..creation(&target.new) })
    }

    async fn create_beside(
        &mut self,
        (old_id, old): Entry,
        target: Target,
        reasons: Vec<Reason>,
    ) -> Result<Entry, Halt> {
        let mut step = creation(&target.new);
        if old.role == Role::Managed && old.stage != Stage::Deleted {
            step = self.replacement_of(old, &target, reasons)?;
            self.run.ledger().give_up(old_id);
        }
        self.create(step, target.new, Predecessor::DeletedLast(old_id)).await
    }

    /// The change cannot be made in place. `step` has its changes and reasons.
    pub(super) async fn replace(
        &mut self,
        (id, old): Entry,
        mut target: Target,
        step: Step,
        delete_first: bool,
    ) -> Result<Entry, Halt> {
        if matches!(target.identity, Identity::Generated(_) | Identity::None) {
            // With no old resource to go by, the provider makes up a new name.
            target = self.check(None).await?;
        }
        let order =
            planner::replace_order(&old, &target.identity, self.goal.delete_before_replace.unwrap_or(delete_first));
        if let Some(key) = target.identity.key() {
            self.run.ledger().claim_key(key, &target.new.urn)?;
        }
        let predecessor = match order {
            ReplaceOrder::CreateFirst => {
                self.run.ledger().set_fate(id, Fate::Replaced);
                Predecessor::DeletedLast(id)
            }
            ReplaceOrder::DeleteFirst if !old.options.retain_on_delete => Predecessor::DeletedFirst((id, old)),
            ReplaceOrder::DeleteFirst if old.key.is_some() && old.key == target.new.key => {
                return Err(Halt::Failed(
                    "this change needs a new object of the same name, and `retainOnDelete` keeps the old one. Give it \
                     another name, or remove the option in an update of its own"
                        .into(),
                ));
            }
            ReplaceOrder::DeleteFirst => Predecessor::Gone((id, old)),
        };
        let step = Step { op: Op::Replace(order), new: Some(target.new.clone()), ..step };
        self.create(step, target.new, predecessor).await
    }
}
