//! Takes one managed resource from its registration to its goal: match, check, compare, plan, act.

use std::sync::Arc;

use windlass_model::{Change, EntryId, Map, Op, Reason, Record, ReplaceOrder, Resource, Role, Stage, Step, diff};

use crate::declare::{Goal, Placer};
use crate::execute::with_outputs;
use crate::ledger::{Entry, Fate, Match};
use crate::planner::{self, Action, Plan, Presence};
use crate::run::{Halt, Run};
use crate::{Diff, Found, Identity, Import, Provider, Reporter, Transition, Written};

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

/// What a create takes the place of.
enum Predecessor {
    None,
    /// The entry is reused, and its object is gone already.
    Gone(Entry),
    DeletedFirst(Entry),
    DeletedLast(EntryId),
}

impl Run {
    pub async fn deploy(&self, goal: Goal, placer: &mut Placer) -> Result<Entry, Halt> {
        let provider = self.provider_of(&goal.resource).await?;
        let dependencies = self.ledger().dependencies(&goal.resource.links);
        let reporter = self.reporter_for(&goal.resource.urn);
        Deployment { run: self, provider, reporter, goal, dependencies, placer }.carry_out().await
    }
}

impl Deployment<'_> {
    async fn carry_out(mut self) -> Result<Entry, Halt> {
        let (run, urn) = (self.run, self.goal.resource.urn.clone());
        let interrupted = run.ledger().interrupted_by_name(&urn, &self.goal.former_urns);
        for entry in interrupted {
            Box::pin(run.recover(entry, Some(&*self.provider))).await?;
        }
        let by_name = run.ledger().find_by_name(&urn, &self.goal.former_urns)?;
        let named = by_name.as_ref().map(|(_, old)| old.clone()).filter(|old| old.role == Role::Managed);
        if let Some(import) = self.goal.import.clone().filter(|import| is_pending(import, named.as_deref())) {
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
        let new = Resource {
            key: checked.identity.key().cloned(),
            inputs: checked.inputs,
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

    /// The URN stands for another object now.
    async fn outgrow(&mut self, (old_id, old): Entry, target: Target) -> Result<Entry, Halt> {
        if old.role != Role::Managed || old.stage == Stage::Deleted {
            return self.create(creation(&target.new), target.new, Predecessor::DeletedLast(old_id)).await;
        }
        planner::permit_replacement(&old, &target.new)?;
        self.run.ledger().give_up(old_id);
        let step = Step {
            op: Op::Replace(ReplaceOrder::CreateFirst),
            changes: diff(&old.inputs, &target.new.inputs),
            reasons: planner::outgrown_reasons(&old, &target.new),
            old: Some(old),
            ..creation(&target.new)
        };
        self.create(step, target.new, Predecessor::DeletedLast(old_id)).await
    }

    /// The declaration stands for the same object as `old`.
    async fn reconcile(&mut self, (id, old): Entry, mut target: Target) -> Result<Entry, Halt> {
        let seen = self.run.look_at(id, old, &*self.provider).await?;
        let old = seen.resource;
        if self.run.settings.refresh && !target.new.options.ignore_changes.is_empty() {
            target = self.check(Some(&old)).await?;
        }
        let new = target.new.clone();
        let live = (seen.presence == Presence::Present).then(|| seen.outputs.as_ref().unwrap_or(&old.outputs));
        let dependencies = self.dependencies.clone();
        let transition = Transition { old: &old, new: &new, live, adopting: false, dependencies: &dependencies };
        let diff = self.diff(transition).await?;
        let Plan { action, reasons } = planner::plan(&old, &new, seen.presence, &diff)?;

        let step = |op| Step {
            reasons: reasons.clone(),
            ..Step::new(op, new.urn.clone(), Some(old.clone()), Some(new.clone()))
        };
        match action {
            Action::Keep => {
                let kept = self.run.ledger().put(id, unwritten(&old, &new, Stage::Ready));
                self.run.step(step(planner::quiet_op(&old, &new)), async { Ok(Some(kept.clone())) }).await?;
                Ok((id, kept))
            }
            Action::Await => {
                let kept = self.run.ledger().put(id, unwritten(&old, &new, old.stage.clone()));
                self.finish(id, step(Op::Update), async { Ok(kept) }, false).await
            }
            Action::Update => {
                let step = Step { changes: diff.changes, ..step(Op::Update) };
                self.update(id, step, transition, diff.predicted).await
            }
            Action::Recreate => self.create(creation(&new), new, Predecessor::Gone((id, old))).await,
            Action::Replace => self.replace((id, old), target, diff.changes, reasons).await,
        }
    }

    async fn replace(
        &mut self,
        (id, old): Entry,
        mut target: Target,
        changes: Vec<Change>,
        reasons: Vec<Reason>,
    ) -> Result<Entry, Halt> {
        if matches!(target.identity, Identity::Generated(_) | Identity::None) {
            // With no old resource to go by, the provider makes up a new name.
            target = self.check(None).await?;
        }
        let order = planner::replace_order(&old, &target.identity, self.goal.delete_before_replace);
        if let Some(key) = target.identity.key() {
            self.run.ledger().claim_key(key, &target.new.urn)?;
        }
        let predecessor = match order {
            ReplaceOrder::CreateFirst => {
                self.run.ledger().set_fate(id, Fate::Replaced);
                Predecessor::DeletedLast(id)
            }
            ReplaceOrder::DeleteFirst if !old.options.retain_on_delete => Predecessor::DeletedFirst((id, old.clone())),
            ReplaceOrder::DeleteFirst if old.key.is_some() && old.key == target.new.key => {
                return Err(Halt::Failed(
                    "this change needs a new object of the same name, and `retainOnDelete` keeps the old one. Give it \
                     another name, or remove the option in an update of its own"
                        .into(),
                ));
            }
            ReplaceOrder::DeleteFirst => Predecessor::Gone((id, old.clone())),
        };
        let step = Step { op: Op::Replace(order), old: Some(old), changes, reasons, ..creation(&target.new) };
        self.create(step, target.new, predecessor).await
    }

    async fn create(&mut self, step: Step, new: Arc<Resource>, predecessor: Predecessor) -> Result<Entry, Halt> {
        let (run, provider, reporter) = (self.run, self.provider.clone(), self.reporter.clone());
        let (id, vacated) = match &predecessor {
            Predecessor::Gone((id, old)) | Predecessor::DeletedFirst((id, old)) => (*id, Some(old.clone())),
            Predecessor::None | Predecessor::DeletedLast(_) => (run.ledger().allocate(), None),
        };
        let dependencies = std::mem::take(&mut self.dependencies);
        let write = async {
            let created = if run.preview {
                let replacing = matches!(predecessor, Predecessor::DeletedFirst(_));
                let outputs = run.unless_stopped(provider.preview_create(&new, replacing, &reporter)).await??;
                run.ledger().put(id, with_outputs((*new).clone(), outputs))
            } else {
                if let Predecessor::DeletedFirst(old) = &predecessor {
                    Box::pin(run.delete(old, &*provider, Record::Mark(id, Stage::Deleted))).await?;
                }
                run.create(id, &new, vacated, &dependencies, &*provider).await?
            };
            if let Predecessor::DeletedLast(old) = predecessor {
                run.ledger().supersede(old);
            }
            Ok(created)
        };
        self.finish(id, step, write, true).await
    }

    async fn update(
        &mut self,
        id: EntryId,
        step: Step,
        transition: Transition<'_>,
        predicted: Map,
    ) -> Result<Entry, Halt> {
        let (run, provider) = (self.run, self.provider.clone());
        let write = async {
            if !run.preview {
                return run.update(id, transition, &*provider).await;
            }
            let Transition { old, new, .. } = transition;
            let written = Written {
                id: old.id.clone().unwrap_or_default(),
                uid: old.uid.clone(),
                outputs: predicted,
                ready: true,
            };
            Ok(run.record_written(id, new, old.created, written))
        };
        self.finish(id, step, write, false).await
    }

    /// Runs `step`: its write, and then the wait for what was written.
    async fn finish(
        &mut self,
        id: EntryId,
        step: Step,
        write: impl Future<Output = Result<Arc<Resource>, Halt>>,
        created: bool,
    ) -> Result<Entry, Halt> {
        let run = self.run;
        let work = async {
            let mut resource = write.await?;
            self.placer.place(run, &resource.urn, id);
            if resource.stage != Stage::Ready && !run.preview {
                resource = Box::pin(run.await_ready(id, resource, created, &*self.provider)).await?;
            }
            Ok(Some(resource))
        };
        let resource = run.step(step, Box::pin(work)).await?.ok_or(Halt::Stopped)?;
        Ok((id, resource))
    }

    /// Nothing is recorded until the write has succeeded, so that a failed import leaves the object to its owner.
    async fn import(&mut self, import: Import, by_name: Option<Entry>) -> Result<Entry, Halt> {
        let goal = &self.goal.resource;
        if import.infer_inputs && by_name.is_some() {
            return Err(Halt::Failed("the stack has a resource of that type and name already".into()));
        }
        let declared = (!import.infer_inputs).then_some(&goal.inputs);
        let found = self.run.unless_stopped(self.provider.read(&goal.urn, &import.id, declared)).await??;
        let Found { key, uid, inputs, outputs } =
            found.ok_or_else(|| Halt::Failed(format!("cannot import '{}': it does not exist", import.id)))?;
        let live = with_outputs(Resource { id: Some(import.id.clone()), key, uid, inputs, ..goal.clone() }, outputs);
        if import.infer_inputs {
            self.goal.resource.inputs = live.inputs.clone();
        }

        let target = self.check(Some(&live)).await?;
        if let Some((wanted, found)) = target.identity.key().zip(live.key.as_ref()).filter(|(a, b)| a != b) {
            return Err(Halt::Failed(format!("it declares {wanted}, but its `import` option names {found}")));
        }
        let replaced = match self.claim(&target, by_name).await? {
            Match::Kept((_, old)) if import.infer_inputs => {
                return Err(Halt::Failed(format!("'{}' is in the stack already, as {}", import.id, old.urn)));
            }
            Match::Kept(old) => return self.reconcile_moved(old).await,
            Match::Outgrown((id, old)) => planner::permit_replacement(&old, &target.new).map(|()| Some(id))?,
            Match::Fresh => None,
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
        let step = Step {
            changes: diff.changes,
            ..Step::new(Op::Import, new.urn.clone(), Some(old.clone()), Some(new.clone()))
        };
        let id = self.run.ledger().allocate();
        let imported = self.update(id, step, transition, diff.predicted).await?;
        if let Some(replaced) = replaced {
            self.run.ledger().supersede(replaced);
        }
        Ok(imported)
    }
}

fn creation(new: &Arc<Resource>) -> Step {
    Step::new(Op::Create, new.urn.clone(), None, Some(new.clone()))
}

/// The `import` option may stay in a program after it has done its work.
fn is_pending(import: &Import, old: Option<&Resource>) -> bool {
    let id = Some(&import.id);
    import.infer_inputs || old.is_none_or(|old| old.id.as_ref() != id && old.options.import_id.as_ref() != id)
}

/// The new declaration with the old object.
fn unwritten(old: &Resource, new: &Resource, stage: Stage) -> Resource {
    let Resource { id, uid, created, modified, outputs, .. } = old.clone();
    with_outputs(Resource { stage, id, uid, created, modified, ..new.clone() }, outputs)
}
