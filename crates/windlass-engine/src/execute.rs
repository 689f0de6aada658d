//! The writes and waits that steps are made of. Each write is announced in the journal before it is sent, and what
//! came of it is recorded after.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use windlass_model::{EntryId, Map, Record, Resource, Stage, carry_secrets};

use crate::ledger::Entry;
use crate::run::{Halt, Run};
use crate::{Deletion, FailureKind, Provider, ProviderError, Reporter, Transition, Written};

/// How long a write may still take after an interrupt. If it takes longer, the next run finds out what became of it.
const INTERRUPT_GRACE: Duration = Duration::from_secs(3);
/// How long a premature request is retried after the rest of the run has fallen still.
const PREMATURE_GRACE: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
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

/// Sets a resource's outputs, as secret as its inputs and its options ask.
pub(crate) fn with_outputs(mut resource: Resource, mut outputs: Map) -> Resource {
    carry_secrets(&resource.inputs, &mut outputs);
    for name in &resource.options.additional_secret_outputs {
        if let Some(output) = outputs.get_mut(name) {
            *output = std::mem::take(output).into_secret();
        }
    }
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

    /// Makes `intent` durable and sends the write. If the write surely changed nothing, `undo` is recorded.
    async fn write<T, F>(
        &self,
        reporter: &Reporter,
        records: Option<(Record, Record)>,
        send: impl Fn() -> F,
    ) -> Result<T, Halt>
    where
        F: Future<Output = Result<T, ProviderError>>,
    {
        let (intent, undo) = records.unzip();
        let attempt = || async {
            let _slot = self.unless_stopped(self.slots.acquire()).await?;
            let cut_short = async {
                self.settings.interrupt.cancelled().await;
                sleep(INTERRUPT_GRACE).await;
            };
            Ok(tokio::select! {
                result = send() => result,
                () = cut_short => Err(ProviderError { kind: FailureKind::Uncertain, message: "interrupted".into() }),
            })
        };
        let result = async {
            if let Some(intent) = intent {
                let durable = self.ledger().intend(intent);
                durable.await?;
            }
            self.until_timely(reporter, attempt).await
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
        let intent = Record::Put(id, Arc::new(Resource { stage: Stage::Creating, ..new.clone() }));
        let undo = match vacated {
            Some(old) => Record::Put(id, Arc::new(Resource { stage: Stage::Deleted, ..self.latest(id, &old) })),
            None => Record::Remove(id),
        };
        let reporter = self.reporter_for(&new.urn);
        let written = self.write(&reporter, Some((intent, undo)), || provider.create(new, dependencies)).await?;
        Ok(self.record_written(id, new, None, written))
    }

    /// `old` with any change that another resource's taking its URN has made to it.
    fn latest(&self, id: EntryId, old: &Resource) -> Resource {
        self.ledger().now().get(id).map_or(old, |latest| latest).clone()
    }

    pub async fn update(
        &self,
        id: EntryId,
        transition: Transition<'_>,
        provider: &dyn Provider,
    ) -> Result<Arc<Resource>, Halt> {
        let Transition { old, new, adopting, .. } = transition;
        let records = (!adopting).then(|| (Record::Mark(id, Stage::Updating), Record::Mark(id, old.stage.clone())));
        let written = self.write(&self.reporter_for(&new.urn), records, || provider.update(transition)).await?;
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
        written: Arc<Resource>,
        created: bool,
        provider: &dyn Provider,
    ) -> Result<Arc<Resource>, Halt> {
        self.activity.waits.fetch_add(1, Ordering::Relaxed);
        let result =
            self.unless_stopped(provider.await_ready(&written, created, &self.reporter_for(&written.urn))).await;
        self.activity.waits.fetch_sub(1, Ordering::Relaxed);
        let record = |stage, outputs| {
            let resource = with_outputs(Resource { stage, ..(*written).clone() }, outputs);
            self.ledger().put(id, resource)
        };
        result?.map(|outputs| record(Stage::Ready, outputs)).map_err(|failure| {
            // The reason is stored as plain text, so it is masked like any message.
            let stage = Stage::Unready(self.reporter.mask(&failure.message));
            record(stage, failure.outputs.unwrap_or_else(|| written.outputs.clone()));
            Halt::Failed(failure.message)
        })
    }

    /// Deletes the object, waits until it is gone, and then records `done`.
    pub async fn delete(&self, (id, old): &Entry, provider: &dyn Provider, done: Record) -> Result<(), Halt> {
        let reporter = self.reporter_for(&old.urn);
        let records = (Record::Mark(*id, Stage::Deleting), Record::Mark(*id, old.stage.clone()));
        if self.write(&reporter, Some(records), || provider.delete(old)).await? == Deletion::Pending {
            self.unless_stopped(provider.await_gone(old, &reporter)).await??;
        }
        self.ledger().record(done);
        Ok(())
    }
}
