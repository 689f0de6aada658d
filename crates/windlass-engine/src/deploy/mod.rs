//! Takes one managed resource from its registration to its goal: match, check, compare, plan, act.

mod dependents;
mod import;
mod replace;
mod steps;

use std::sync::Arc;

use windlass_model::{EntryId, Map, ObjectKey, Op, Reason, Resource, Role, Stage, Step, flatten_references};

use crate::declare::Placer;
use crate::execute::with_outputs;
use crate::goal::Goal;
use crate::ledger::{Entry, Match};
use crate::planner::{self, Action, Plan, Presence};
use crate::run::{Halt, Run};
use crate::{Diff, Identity, Provider, Reporter, Transition};
use steps::Predecessor;

struct Deployment<'a> {
    run: &'a Run,
    provider: Arc<dyn Provider>,
    reporter: Reporter,
    goal: Goal,
    dependencies: Vec<Arc<Resource>>,
    placer: &'a mut Placer,
}

/// The goal, as the provider has checked it.
struct Target {
    new: Arc<Resource>,
    identity: Identity,
}

impl Run {
    pub async fn deploy(&self, mut goal: Goal, placer: &mut Placer) -> Result<Entry, Halt> {
        let provider = self.provider_of(&goal.resource).await?;
        if !provider.accepts_references() {
            flatten_references(&mut goal.resource.inputs);
        }
        let dependencies = self.ledger().dependencies(&goal.resource.links);
        let reporter = self.reporter_for(&goal.resource.urn);
        Deployment { run: self, provider, reporter, goal, dependencies, placer }.carry_out().await
    }

    /// The reasons to replace it that lie outside its inputs.
    pub fn asked_replacement(&self, old: &Resource, new: &Resource) -> Vec<Reason> {
        let ledger = self.ledger();
        let companions =
            new.links.replace_with.iter().chain(&new.links.deleted_with).filter(|id| ledger.is_replacement(**id));
        let with = companions
            .filter_map(|id| ledger.now().get(*id))
            .map(|it| format!("it is replaced with {}", it.urn.name()));
        let forced = self.settings.selection.forces_replacement(&new.urn).then(|| "--replace names it".to_owned());
        let triggered = planner::is_triggered(old, new).then(|| "its replacementTrigger changed".to_owned());
        with.chain(forced).chain(triggered).map(Reason::Asked).collect()
    }
}

impl Deployment<'_> {
    async fn carry_out(mut self) -> Result<Entry, Halt> {
        let (run, urn) = (self.run, self.goal.resource.urn.clone());
        let interrupted = run.ledger().interrupted_by_name(&urn, self.goal.former_urns());
        for entry in interrupted {
            Box::pin(run.recover(entry, Some(&*self.provider))).await?;
        }
        let by_name = run.ledger().find_by_name(&urn, self.goal.former_urns())?;
        let named = by_name.as_ref().map(|(_, old)| old.clone()).filter(|old| old.role == Role::Managed);
        if let Some(import) = self.goal.import.clone().filter(|import| import::is_pending(import, named.as_deref())) {
            return Box::pin(self.import(import, by_name)).await;
        }

        let target = self.check(named.as_deref()).await?;
        match self.claim(&target, by_name).await? {
            Match::Fresh => self.create(creation(&target.new), target.new, Predecessor::None).await,
            Match::Outgrown(old) => Box::pin(self.outgrow(old, target)).await,
            Match::Kept(old) if named.is_some_and(|named| Arc::ptr_eq(&named, &old.1)) => {
                Box::pin(self.reconcile(old, target)).await
            }
            Match::Kept(old) => Box::pin(self.reconcile_moved(old)).await,
        }
    }

    /// Checks the goal's inputs, with the values of `old` at the ignored paths.
    async fn check(&self, old: Option<&Resource>) -> Result<Target, Halt> {
        let goal = &self.goal.resource;
        let mut inputs = goal.inputs.clone();
        if let Some(old) = old {
            for path in planner::ignore_changes(&goal.options.ignore_changes, &old.inputs, &mut inputs) {
                self.reporter
                    .info(format!("cannot ignore changes to `{path}`: its parent was removed or changed shape"));
            }
        }
        self.check_inputs(old, inputs).await
    }

    async fn check_inputs(&self, old: Option<&Resource>, inputs: Map) -> Result<Target, Halt> {
        let goal = &self.goal.resource;
        let check = || self.run.unless_stopped(self.provider.check(&goal.urn, old, inputs.clone(), &self.reporter));
        let checked = self.run.until_timely(&self.reporter, check).await??;
        self.reporter.conceal(checked.inputs.values());
        // Most resources are unchanged. Sharing spares their memory, and makes each later comparison instant.
        let unchanged = old.map(|old| &old.inputs).filter(|inputs| **inputs == checked.inputs);
        let new = Resource {
            key: checked.identity.key().cloned(),
            inputs: unchanged.cloned().unwrap_or(checked.inputs),
            links: goal.links.clone(),
            options: goal.options.clone(),
            ..Resource::new(goal.urn.clone(), Role::Managed)
        };
        Ok(Target { new: Arc::new(new), identity: checked.identity })
    }

    async fn diff(&self, transition: Transition<'_>) -> Result<Diff, Halt> {
        let diff = || self.run.unless_stopped(self.provider.diff(transition, &self.reporter));
        Ok(self.run.until_timely(&self.reporter, diff).await??)
    }

    async fn claim(&self, target: &Target, by_name: Option<Entry>) -> Result<Match, Halt> {
        if let Some((_, old)) = by_name.as_ref().filter(|(_, old)| may_be_same_object(old, &target.new)) {
            // Its old provider may yet find out that this is its cluster. A failure matters only if it has to delete.
            let _ = Box::pin(self.run.provider_of(old)).await;
        }
        let interrupted = target.identity.key().and_then(|key| self.run.ledger().interrupted_by_key(key));
        if let Some(entry) = interrupted {
            Box::pin(self.run.recover(entry, Some(&*self.provider))).await?;
        }
        self.run.ledger().claim(&target.new, &target.identity, by_name)
    }

    /// The key led to another entry than the URN did, so the values to keep at ignored paths are that entry's.
    async fn reconcile_moved(&mut self, old: Entry) -> Result<Entry, Halt> {
        let target = self.check(Some(&old.1)).await?;
        self.reconcile(old, target).await
    }

    /// The declaration stands for the same object as the entry.
    async fn reconcile(&mut self, entry: Entry, mut target: Target) -> Result<Entry, Halt> {
        let (id, old) = self.run.after_early_deletes(entry).await;
        if self.is_beyond_reach(&old).await? {
            return Box::pin(self.replace_elsewhere((id, old))).await;
        }
        let seen = self.run.look_at(id, old, &*self.provider).await?;
        let old = seen.resource;
        if self.run.settings.refresh && !target.new.options.ignore_changes.is_empty() {
            target = self.check(Some(&old)).await?;
        }
        let new = target.new.clone();
        let live = (seen.presence == Presence::Present).then(|| seen.outputs.as_ref().unwrap_or(&old.outputs));
        let dependencies = self.dependencies.clone();
        let transition = Transition { old: &old, new: &new, live, adopting: false, dependencies: &dependencies };
        let mut diff = self.diff(transition).await?;
        diff.replace.extend(self.run.asked_replacement(&old, &new));
        // What went with a replaced Namespace, CRD or patched object is our own doing, and no drift to leave alone.
        let renewed =
            dependencies.iter().find(|it| live.is_none() && it.role == Role::Managed && it.created > old.created);
        diff.update.extend(renewed.map(|it| Reason::Asked(format!("it went with the old {}", it.urn.name()))));
        let Plan { action, reasons } = planner::plan(&old, &new, seen.presence, &diff)?;

        let step = |op| Step { op, old: Some(old.clone()), reasons: reasons.clone(), ..creation(&new) };
        match action {
            Action::Keep => {
                let kept = self.keep(id, unwritten(&old, &new, Stage::Ready)).await?;
                self.run.step(step(planner::quiet_op(&old, &new)), async { Ok(Some(kept.clone())) }).await?;
                Ok((id, kept))
            }
            Action::Await => {
                let kept = self.keep(id, unwritten(&old, &new, old.stage.clone())).await?;
                self.finish(id, step(Op::Update), async { Ok(kept) }).await
            }
            Action::Update => {
                self.update(id, Step { changes: diff.changes, ..step(Op::Update) }, transition, diff.predicted).await
            }
            Action::Recreate => {
                let step = if self.run.ledger().was_deleted_early(id) {
                    dependents::replacement(step(Op::Create))
                } else {
                    creation(&new)
                };
                self.create(step, new, Predecessor::Gone((id, old))).await
            }
            Action::Replace => {
                if seen.presence == Presence::Present {
                    self.spare_import()?;
                }
                let step = Step { changes: diff.changes, ..step(Op::Create) };
                Box::pin(self.replace((id, old), target, step, diff.delete_first)).await
            }
        }
    }

    /// Records a resource that needs no write.
    async fn keep(&self, id: EntryId, mut kept: Resource) -> Result<Arc<Resource>, Halt> {
        if !self.run.preview
            && let Some(outputs) = self.run.unless_stopped(self.provider.take_over(&kept)).await??
        {
            kept = with_outputs(kept, outputs);
        }
        Ok(self.run.ledger().put(id, kept))
    }
}

/// The resource has changed providers, and its keys differ in the cluster alone.
fn may_be_same_object(old: &Resource, new: &Resource) -> bool {
    let keys = old.key.as_ref().zip(new.key.as_ref()).filter(|_| old.links.provider != new.links.provider);
    keys.is_some_and(|(old, new)| old != new && ObjectKey { cluster: new.cluster.clone(), ..old.clone() } == *new)
}

fn creation(new: &Arc<Resource>) -> Step {
    Step::new(Op::Create, new.urn.clone(), None, Some(new.clone()))
}

/// The new declaration with the old object.
fn unwritten(old: &Resource, new: &Resource, stage: Stage) -> Resource {
    let Resource { id, uid, created, modified, outputs, .. } = old.clone();
    with_outputs(Resource { stage, id, uid, created, modified, ..new.clone() }, outputs)
}
