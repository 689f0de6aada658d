//! The writes and waits that steps are made of. Each write is announced in the journal before it is sent, and what
//! came of it is recorded after.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use windlass_model::{EntryId, Map, Record, Resource, Role, Stage, carry_secrets};

use crate::ledger::Entry;
use crate::run::{Halt, Run};
use crate::{Deletion, FailureKind, HookCall, HookedOperation, Provider, ProviderError, Reporter, Transition, Written};

/// How long a write may still take after an interrupt. If it takes longer, the next run finds out what became of it.
const INTERRUPT_GRACE: Duration = Duration::from_secs(3);
/// How long a premature request is retried after the rest of the run has fallen still.
const PREMATURE_GRACE: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
const STILL_CREATING: &str = "waiting for its provider to finish creating it, which is when its id is known. \
                              Interrupt again to abandon it, which may leave an object that the state does not have";
const NOT_AWAITED: &str = "the run ended before it was ready";

/// Whether the run may yet produce what a premature request lacks.
#[derive(Default)]
pub(crate) struct Activity {
    waits: AtomicUsize,
    last_progress: Mutex<Option<Instant>>,
}

impl Activity {
    pub fn note_progress(&self) {
        *self.last_progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn has_hope(&self, since: Instant) -> bool {
        let last = self.last_progress.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or(since);
        self.waits.load(Ordering::Relaxed) > 0 || last.max(since).elapsed() < PREMATURE_GRACE
    }
}

/// What an interrupt does to a write that is under way.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnInterrupt {
    CutShort,
    Wait,
}

/// Sets a resource's outputs, as secret as its inputs and its options ask.
pub(crate) fn with_outputs(mut resource: Resource, mut outputs: Map) -> Resource {
    carry_secrets(&resource.inputs, &mut outputs);
    for name in &resource.options.additional_secret_outputs {
        if let Some(output) = outputs.get_mut(name) {
            *output = std::mem::take(output).into_secret();
        }
    }
    outputs.share_with(&resource.inputs);
    resource.outputs = outputs;
    resource
}

/// A resource as a write left it.
pub(crate) fn written_resource(goal: &Resource, created: Option<Timestamp>, written: Written) -> Resource {
    let now = Some(Timestamp::now());
    let stage = if written.ready { Stage::Ready } else { Stage::Unready(NOT_AWAITED.into()) };
    let (id, uid) = (Some(written.id), written.uid);
    with_outputs(Resource { stage, id, uid, created: created.or(now), modified: now, ..goal.clone() }, written.outputs)
}

impl Run {
    /// Repeats `attempt` while it is premature and there is hope. Programs often leave out a dependency on a Namespace
    /// or a CRD, and some CRDs are made by a controller that has only just started.
    pub async fn until_timely<T, F>(
        &self,
        reporter: &Reporter,
        attempt: impl Fn() -> F,
    ) -> Result<Result<T, ProviderError>, Halt>
    where
        F: Future<Output = Result<Result<T, ProviderError>, Halt>>,
    {
        let (since, mut pause) = (Instant::now(), FIRST_RETRY);
        loop {
            match attempt().await? {
                Err(error) if error.kind == FailureKind::Premature && self.activity.has_hope(since) => {
                    let next = (pause * 2).min(SLOWEST_RETRY);
                    if pause < next && next == SLOWEST_RETRY {
                        reporter.progress(&format!("trying again: {error}"), true);
                    }
                    self.unless_stopped(sleep(pause)).await?;
                    pause = next;
                }
                result => return Ok(result),
            }
        }
    }

    /// Makes the first of `records` durable and sends the write. If that surely changed nothing, the second is recorded.
    async fn write<T, F>(
        &self,
        call: HookCall<'_>,
        records: Option<(Record, Record)>,
        on_interrupt: OnInterrupt,
        send: impl Fn() -> F,
    ) -> Result<T, Halt>
    where
        F: Future<Output = Result<T, ProviderError>>,
    {
        let reporter = self.reporter.about(call.subject().map(|subject| subject.urn.clone()));
        let (intent, undo) = records.unzip();
        let attempt = || async {
            let _slot = self.unless_stopped(self.slots.acquire()).await?;
            let awaited = (on_interrupt == OnInterrupt::Wait).then(|| self.settings.awaited_creates.token());
            let cut_short = async {
                self.settings.interrupt.cancelled().await;
                if awaited.is_some() {
                    reporter.warn(STILL_CREATING);
                    std::future::pending::<()>().await;
                }
                sleep(INTERRUPT_GRACE).await;
            };
            Ok(tokio::select! {
                result = send() => result,
                () = cut_short => Err(ProviderError { kind: FailureKind::Uncertain, message: "interrupted".into() }),
            })
        };
        let result = async {
            let durable = self.ledger().intend(intent);
            durable.await?;
            let mut errors = Vec::new();
            loop {
                match self.until_timely(&reporter, &attempt).await? {
                    Err(error)
                        if error.kind != FailureKind::Uncertain
                            && self.wants_retry(call, &mut errors, &error.message).await => {}
                    result => return Ok(result),
                }
            }
        };
        let halt = match result.await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) if error.kind == FailureKind::Uncertain => {
                return Err(if self.settings.interrupt.is_cancelled() {
                    Halt::Stopped
                } else {
                    Halt::Failed(format!("{error}\nThe request may have been carried out. The next run will find out."))
                });
            }
            Ok(Err(error)) => error.into(),
            Err(halt) => halt,
        };
        if let Some(undo) = undo {
            self.ledger().record(undo);
        }
        Err(halt)
    }

    /// `vacated` is what the entry held, if it is reused.
    pub async fn create(
        &self,
        id: EntryId,
        new: &Resource,
        vacated: Option<Arc<Resource>>,
        dependencies: &[Arc<Resource>],
        provider: &dyn Provider,
    ) -> Result<Arc<Resource>, Halt> {
        let staged = |stage, object_id| Record::Put(id, Arc::new(Resource { stage, id: object_id, ..new.clone() }));
        let undo = vacated.map_or(Record::Remove(id), |old| staged(Stage::Deleted, old.id.clone()));
        let (call, records) =
            (HookCall::new(HookedOperation::Create, None, Some(new)), (staged(Stage::Creating, None), undo));
        let on_interrupt = if provider.waits_within_writes() { OnInterrupt::Wait } else { OnInterrupt::CutShort };
        let written = self.write(call, Some(records), on_interrupt, || provider.create(new, dependencies)).await?;
        Ok(self.record_written(id, new, None, written))
    }

    pub async fn update(
        &self,
        id: EntryId,
        transition: Transition<'_>,
        provider: &dyn Provider,
    ) -> Result<Arc<Resource>, Halt> {
        let Transition { old, new, adopting, .. } = transition;
        let records = (!adopting).then(|| (Record::Mark(id, Stage::Updating), Record::Mark(id, old.stage.clone())));
        let call = HookCall::new(HookedOperation::Update, Some(old), Some(new));
        let written = self.write(call, records, OnInterrupt::CutShort, || provider.update(transition)).await?;
        Ok(self.record_written(id, new, old.created, written))
    }

    pub fn record_written(
        &self,
        id: EntryId,
        goal: &Resource,
        created: Option<Timestamp>,
        written: Written,
    ) -> Arc<Resource> {
        let resource = written_resource(goal, created, written);
        self.ledger().put(id, resource)
    }

    pub async fn await_ready(
        &self,
        id: EntryId,
        mut resource: Arc<Resource>,
        operation: HookedOperation,
        provider: &dyn Provider,
    ) -> Result<Arc<Resource>, Halt> {
        let (reporter, mut errors) = (self.reporter_for(&resource.urn), Vec::new());
        loop {
            self.activity.waits.fetch_add(1, Ordering::Relaxed);
            let wait = provider.await_ready(&resource, operation == HookedOperation::Create, &reporter);
            let result = self.with_patience(&resource.urn, self.unless_stopped(wait)).await;
            self.activity.waits.fetch_sub(1, Ordering::Relaxed);
            let record = |stage, outputs| {
                let seen = with_outputs(Resource { stage, ..(*resource).clone() }, outputs);
                self.ledger().put(id, seen)
            };
            let failure = match result? {
                Ok(outputs) => return Ok(record(Stage::Ready, outputs)),
                Err(failure) => failure,
            };
            // The reason is stored as plain text, so it is masked like any message.
            let stage = Stage::Unready(self.reporter.mask(&failure.message));
            resource = record(stage, failure.outputs.unwrap_or_else(|| resource.outputs.clone()));
            if !self.wants_retry(HookCall::new(operation, None, Some(&resource)), &mut errors, &failure.message).await {
                return Err(Halt::Failed(failure.message));
            }
            if provider.waits_within_writes() {
                let again =
                    Transition { old: &resource, new: &resource, live: None, adopting: false, dependencies: &[] };
                resource = self.update(id, again, provider).await?;
            }
        }
    }

    /// Deletes the object, waits until it is gone, and then records `done`. A preview only records it.
    pub async fn delete(&self, (id, old): &Entry, done: Record) -> Result<(), Halt> {
        let call = HookCall::new(HookedOperation::Delete, Some(old), None);
        self.before_hooks(call).await?;
        if !self.preview && old.role == Role::Managed {
            let provider = self.provider_of(old).await?;
            let records = (Record::Mark(*id, Stage::Deleting), Record::Mark(*id, old.stage.clone()));
            if self.write(call, Some(records), OnInterrupt::CutShort, || provider.delete(old)).await?
                == Deletion::Pending
            {
                self.unless_stopped(provider.await_gone(old, &self.reporter_for(&old.urn))).await??;
            }
        }
        self.ledger().record(done);
        self.after_hooks(call).await;
        Ok(())
    }
}
