//! The steps that write: hooks, the write itself or its preview, and the wait.

use std::sync::Arc;

use windlass_model::{EntryId, Map, Op, ReplaceOrder, Resource, Stage, Step};

use super::Deployment;
use crate::execute::with_outputs;
use crate::ledger::Entry;
use crate::run::Halt;
use crate::{HookCall, HookedOperation, Transition, Written};

/// What a create takes the place of.
pub(super) enum Predecessor {
    None,
    /// The entry is reused, and its object is gone already.
    Gone(Entry),
    DeletedFirst(Entry),
    DeletedLast(EntryId),
}

impl Deployment<'_> {
    pub(super) async fn create(
        &mut self,
        step: Step,
        new: Arc<Resource>,
        predecessor: Predecessor,
    ) -> Result<Entry, Halt> {
        let (run, provider, reporter) = (self.run, self.provider.clone(), self.reporter.clone());
        let (id, vacated) = match &predecessor {
            Predecessor::Gone((id, old)) | Predecessor::DeletedFirst((id, old)) => (*id, Some(old.clone())),
            Predecessor::None | Predecessor::DeletedLast(_) => (run.ledger().allocate(), None),
        };
        if matches!(step.op, Op::Replace(_)) {
            run.ledger().note_replacement(id);
        }
        // An object that goes first is gone by the time of the create, but not in a preview.
        let replacing = step.op == Op::Replace(ReplaceOrder::DeleteFirst);
        let dependencies = std::mem::take(&mut self.dependencies);
        let write = async {
            if let Predecessor::DeletedFirst(old) = &predecessor {
                Box::pin(run.delete_first(old)).await?;
            }
            run.before_hooks(HookCall::new(HookedOperation::Create, None, Some(&new))).await?;
            let created = if run.preview {
                let outputs = run.unless_stopped(provider.preview_create(&new, replacing, &reporter)).await??;
                run.ledger().put(id, with_outputs((*new).clone(), outputs))
            } else {
                run.create(id, &new, vacated, &dependencies, &*provider).await?
            };
            if let Predecessor::DeletedLast(old) = &predecessor {
                run.ledger().supersede(*old);
            }
            Ok(created)
        };
        // Between the delete and the create, a declared object is missing.
        let write = async { if replacing { run.see_through(write).await } else { write.await } };
        self.finish(id, step, write).await
    }

    pub(super) async fn update(
        &mut self,
        id: EntryId,
        step: Step,
        transition: Transition<'_>,
        predicted: Map,
    ) -> Result<Entry, Halt> {
        let (run, provider) = (self.run, self.provider.clone());
        let Transition { old, new, .. } = transition;
        let write = async {
            run.before_hooks(HookCall::new(HookedOperation::Update, Some(old), Some(new))).await?;
            if !run.preview {
                return run.update(id, transition, &*provider).await;
            }
            let written = Written {
                id: old.id.clone().unwrap_or_default(),
                uid: old.uid.clone(),
                outputs: predicted,
                ready: true,
            };
            Ok(run.record_written(id, new, old.created, written))
        };
        self.finish(id, step, write).await
    }

    /// Runs `step`: its write, and then the wait for what was written.
    pub(super) async fn finish(
        &mut self,
        id: EntryId,
        step: Step,
        write: impl Future<Output = Result<Arc<Resource>, Halt>>,
    ) -> Result<Entry, Halt> {
        let run = self.run;
        let (operation, old) = match step.op {
            Op::Create | Op::Replace(_) => (HookedOperation::Create, None),
            _ => (HookedOperation::Update, step.old.clone()),
        };
        let work = async {
            let mut resource = write.await?;
            self.placer.place(run, &resource.urn, Some(id));
            if resource.stage != Stage::Ready && !run.preview {
                resource = Box::pin(run.await_ready(id, resource, operation, &*self.provider)).await?;
            }
            run.after_hooks(HookCall::new(operation, old.as_deref(), Some(&resource))).await;
            Ok(Some(resource))
        };
        let resource = run.step(step, Box::pin(work)).await?.ok_or(Halt::Stopped)?;
        Ok((id, resource))
    }
}
