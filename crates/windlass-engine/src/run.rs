//! One preview, update, refresh or destroy, from its start to its outcome.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{RwLock, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use windlass_model::{Map, Op, Resource, Snapshot, Step, Urn, Value};

use crate::callbacks::SharedCallbacks;
use crate::execute::Activity;
use crate::journal;
use crate::ledger::Ledger;
use crate::registry::Registry;
use crate::{
    Config, Event, FailureKind, Findings, Monitor, Program, ProgramError, ProviderError, ProviderHost, Reporter,
    Selection, Severity, SourcePosition, StackReader, Store,
};

#[derive(Clone)]
pub enum Operation {
    /// Runs the program, then deletes what it did not register.
    Update(Arc<dyn Program>),
    /// Runs a program that lists only some resources, and leaves the rest alone.
    Amend(Arc<dyn Program>),
    /// Brings the state in line with the cluster.
    Refresh,
    Destroy,
}

#[derive(Clone)]
pub struct Settings {
    pub project: String,
    pub stack: String,
    pub config: Config,
    /// Messages show paths from here.
    pub folder: PathBuf,
    /// How many writes may be under way at once.
    pub parallel: usize,
    /// Adopt drift before planning, so that an update repairs it.
    pub refresh: bool,
    /// Allow a provider to reach another cluster than the one that holds its resources.
    pub switch_cluster: bool,
    pub providers: Arc<dyn ProviderHost>,
    /// Cancel it to stop cleanly, within a few seconds of the last of `awaited_creates`.
    pub interrupt: CancellationToken,
    /// Counts the creates under way that an interrupt waits for, since nothing could find their objects later.
    pub awaited_creates: TaskTracker,
    pub selection: Selection,
    /// After a failure, go on with all that does not depend on it. Nothing is pruned after a failed registration.
    pub continue_on_error: bool,
    /// Allow deletes that destroy what the stack does not own.
    pub allow_cascade: bool,
    /// The run is a rehearsal, so no hook is called, and programs are told that it is a preview.
    pub rehearsal: bool,
    /// With these, an update writes only to Kubernetes, and notes here what goes wrong with a resource.
    pub findings: Option<Arc<Findings>>,
    /// A refresh or destroy runs this first, changing nothing, to have its hooks and its providers' present settings.
    pub companion: Option<Arc<dyn Program>>,
    pub stacks: Option<Arc<dyn StackReader>>,
}

impl Settings {
    /// A run of the whole stack, with no configuration.
    pub fn new(project: &str, stack: &str, providers: Arc<dyn ProviderHost>) -> Self {
        Self {
            project: project.to_owned(),
            stack: stack.to_owned(),
            config: Config::new(),
            folder: PathBuf::new(),
            parallel: 32,
            refresh: false,
            switch_cluster: false,
            providers,
            interrupt: CancellationToken::new(),
            awaited_creates: TaskTracker::new(),
            selection: Selection::default(),
            continue_on_error: false,
            allow_cascade: false,
            rehearsal: false,
            findings: None,
            companion: None,
            stacks: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    /// A resource could not be planned, written, awaited or deleted.
    ResourceFailed,
    ProgramFailed,
    /// The state could not be stored.
    StoreFailed,
    Interrupted,
}

pub struct Outcome {
    /// Unless it is success or an interrupt, an error diagnostic or a finding has said why.
    pub verdict: Verdict,
    /// The finished steps that summaries count.
    pub counts: BTreeMap<Op, usize>,
    pub old_outputs: Map,
    /// An object, or in a preview possibly [`Value::Unknown`].
    pub outputs: Value,
    /// The state after the run. After a preview it is the state that an update would leave, with its unknowns.
    pub snapshot: Snapshot,
}

/// Carries out `operation` on `snapshot`. Without a store it is a preview. No event is sent after it returns, but
/// the channel may stay open.
pub async fn run(
    operation: Operation,
    mut settings: Settings,
    snapshot: Snapshot,
    store: Option<&mut dyn Store>,
    reporter: Reporter,
) -> Outcome {
    settings.refresh |= matches!(operation, Operation::Refresh);
    reporter.conceal(settings.config.values());
    snapshot.entries().for_each(|(_, resource)| reporter.conceal_resource(resource));
    let old_outputs = snapshot.outputs().cloned().unwrap_or_default();
    let (journal, queue) = journal::channel();
    let ledger = Ledger::new(snapshot, store.is_some().then_some(journal));
    let (preview, destroying) = (store.is_none(), matches!(operation, Operation::Destroy));
    let run = Arc::new(Run { preview, destroying, ..Run::new(settings, ledger, reporter) });

    let work = async {
        run.perform(operation).await;
        run.ledger().close()
    };
    let snapshot = match store {
        None => work.await,
        Some(store) => {
            let store_failed =
                |error| run.fail(Verdict::StoreFailed, None, &format!("cannot store the state: {error}"));
            let (snapshot, written) = tokio::join!(work, queue.write_to(store, store_failed));
            // After a failed append the snapshot may still fit, and it knows more than the journal does.
            if written.any_records
                && let Err(error) = store.checkpoint(snapshot.clone()).await
                && written.complete
            {
                store_failed(error);
            }
            snapshot
        }
    };

    let mut tally = run.tally();
    let interrupted = run.settings.interrupt.is_cancelled().then_some(Verdict::Interrupted);
    let found = run.findings().is_some_and(Findings::any_failure).then_some(Verdict::ResourceFailed);
    Outcome {
        verdict: tally.failure.or(interrupted).or(found).unwrap_or(Verdict::Succeeded),
        counts: std::mem::take(&mut tally.counts),
        old_outputs,
        outputs: if run.ledger().stack_outputs_unknown() {
            Value::Unknown
        } else {
            Value::Object(snapshot.outputs().cloned().unwrap_or_default())
        },
        snapshot,
    }
}

tokio::task_local! {
    /// Set within [`Run::see_through`].
    static SEEING_THROUGH: ();
}

pub(crate) struct Run {
    pub settings: Settings,
    pub preview: bool,
    pub destroying: bool,
    pub reporter: Reporter,
    /// Once cancelled, nothing new starts and every wait ends.
    pub stop: CancellationToken,
    /// One per write under way.
    pub slots: Semaphore,
    /// Cancelled when no more registrations will come.
    pub program_done: CancellationToken,
    pub all_done: CancellationToken,
    /// Cancelled when a rehearsal goes on without an object.
    pub something_is_missing: CancellationToken,
    /// The program is only a companion: its registrations change nothing and show no steps.
    listening: AtomicBool,
    /// Held for writing while the dependents of a delete-first replacement are deleted.
    pub early_deletes: RwLock<()>,
    pub callbacks: SharedCallbacks,
    pub registry: Registry,
    pub activity: Activity,
    pub tasks: TaskTracker,
    ledger: Mutex<Ledger>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    /// Where the resources that are under way are declared.
    sources: HashMap<Urn, SourcePosition>,
    failure: Option<Verdict>,
    had_fatal: bool,
    counts: BTreeMap<Op, usize>,
}

/// Why the work on one resource ended early.
#[derive(Clone, Debug)]
pub(crate) enum Halt {
    /// The cause lies elsewhere, and has been reported there.
    Stopped,
    Failed(String),
    /// It would be the same for every resource, so it is reported once and ends even a preview.
    Fatal(String),
}

impl From<ProviderError> for Halt {
    fn from(error: ProviderError) -> Self {
        match error.kind {
            FailureKind::Unusable => Self::Fatal(error.message),
            _ => Self::Failed(error.message),
        }
    }
}

impl Run {
    /// A preview that destroys nothing.
    pub fn new(settings: Settings, ledger: Ledger, reporter: Reporter) -> Self {
        Self {
            preview: true,
            destroying: false,
            stop: settings.interrupt.child_token(),
            slots: Semaphore::new(settings.parallel.clamp(1, Semaphore::MAX_PERMITS)),
            ledger: Mutex::new(ledger),
            program_done: CancellationToken::new(),
            all_done: CancellationToken::new(),
            something_is_missing: CancellationToken::new(),
            listening: AtomicBool::new(false),
            early_deletes: RwLock::new(()),
            callbacks: SharedCallbacks::default(),
            registry: Registry::default(),
            activity: Activity::default(),
            tasks: TaskTracker::new(),
            tally: Mutex::default(),
            settings,
            reporter,
        }
    }

    async fn perform(self: &Arc<Self>, operation: Operation) {
        let program = match &operation {
            Operation::Update(program) | Operation::Amend(program) => Some(program.clone()),
            Operation::Refresh | Operation::Destroy => {
                self.listening.store(true, Ordering::Relaxed);
                self.settings.companion.clone()
            }
        };
        // The program may outlive its registrations, to serve its hooks.
        let evaluate = async {
            if let Some(program) = program {
                self.evaluate(&*program).await;
            }
            self.program_done.cancel();
        };
        let conclude = async {
            self.program_done.cancelled().await;
            self.conclude_registrations().await;
            if matches!(operation, Operation::Update(_)) && self.is_healthy() {
                self.spare_unknown_children();
            }
            match operation {
                _ if !self.is_healthy() => {}
                Operation::Update(_) | Operation::Destroy => self.prune().await,
                Operation::Refresh => self.refresh_all().await,
                Operation::Amend(_) => {}
            }
            self.all_done.cancel();
        };
        tokio::join!(evaluate, conclude);
    }

    async fn evaluate(self: &Arc<Self>, program: &dyn Program) {
        let Err(error) = program.run(Monitor(self.clone())).await else { return };
        match error {
            // Whatever it says about being stopped would only hide the reason.
            _ if self.stop.is_cancelled() => {}
            ProgramError::Reported if !self.is_healthy() => {}
            error => self.fail(Verdict::ProgramFailed, None, &error.to_string()),
        }
        if !self.settings.continue_on_error {
            self.stop.cancel();
        }
    }

    async fn conclude_registrations(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        let undeployed = self.ledger().any_undeployed();
        if let Some(urn) = undeployed.filter(|_| self.is_healthy() && self.findings().is_none()) {
            self.fail(Verdict::ResourceFailed, Some(&urn), "its deployment ended without a result");
        }
        let unknown = self.settings.selection.first_unknown(|urn| self.ledger().knows(urn));
        if let Some(urn) = unknown.filter(|_| self.is_healthy()) {
            self.fail(
                Verdict::ResourceFailed,
                None,
                &format!("neither the program nor the state has the resource {urn}"),
            );
        }
        if self.listening.swap(false, Ordering::Relaxed) {
            self.ledger().forget_claims();
        } else if self.is_healthy() {
            self.conclude_components().await;
            self.findings().into_iter().for_each(Findings::conclude);
        }
    }

    pub fn is_listening(&self) -> bool {
        self.listening.load(Ordering::Relaxed)
    }

    /// Nothing has failed and nobody has interrupted.
    pub fn is_healthy(&self) -> bool {
        self.tally().failure.is_none() && !self.stop.is_cancelled()
    }

    /// An update stops at its first failure, unless it is told to go on. A preview goes on, to show the others too.
    pub fn fail(&self, verdict: Verdict, urn: Option<&Urn>, message: &str) {
        self.tally().failure.get_or_insert(verdict);
        let mut source = urn.and_then(|urn| self.tally().sources.get(urn).cloned());
        source.iter_mut().for_each(|source| source.shorten(&self.settings.folder));
        self.reporter.about(urn.cloned()).diagnostic_at(Severity::Error, message, source);
        if verdict == Verdict::StoreFailed || !(self.preview || self.settings.continue_on_error) {
            self.stop.cancel();
        }
    }

    /// From now on the resource's errors point at `source`.
    pub fn point_at(&self, urn: &Urn, source: Option<SourcePosition>) {
        match source {
            Some(source) => self.tally().sources.insert(urn.clone(), source),
            None => self.tally().sources.remove(urn),
        };
    }

    pub fn report(&self, urn: &Urn, halt: &Halt) {
        match halt {
            Halt::Failed(message) | Halt::Fatal(message) if self.findings().is_some() => {
                self.note_failure(urn, message)
            }
            Halt::Failed(message) => self.fail(Verdict::ResourceFailed, Some(urn), message),
            Halt::Fatal(message) if !std::mem::replace(&mut self.tally().had_fatal, true) => {
                self.fail(Verdict::ResourceFailed, None, message);
                self.stop.cancel();
            }
            Halt::Fatal(_) | Halt::Stopped => {}
        }
    }

    pub fn log(&self, severity: Severity, urn: Option<Urn>, message: &str) {
        if severity == Severity::Error {
            // Not a stop: the program may have more to say before it ends.
            self.tally().failure.get_or_insert(Verdict::ProgramFailed);
        }
        self.reporter.about(urn).diagnostic(severity, message);
    }

    /// Announces `step`, does `work`, and announces how it went. A failure is reported here.
    pub async fn step(
        &self,
        mut step: Step,
        work: impl Future<Output = Result<Option<Arc<Resource>>, Halt>>,
    ) -> Result<Option<Arc<Resource>>, Halt> {
        if self.is_listening() {
            return work.await;
        }
        if let Some(resource) = step.new.as_ref().or(step.old.as_ref()) {
            step.related = self.ledger().related(&resource.links);
        }
        let step = Arc::new(step);
        self.reporter.send(Event::StepStarted(step.clone()));
        match work.await {
            Ok(resource) => {
                if step.is_counted() {
                    *self.tally().counts.entry(step.op).or_default() += 1;
                }
                resource.iter().for_each(|resource| self.reporter.conceal_resource(resource));
                self.activity.note_progress();
                self.reporter.send(Event::StepFinished { step, resource: resource.clone() });
                Ok(resource)
            }
            Err(halt) => {
                self.report(&step.urn, &halt);
                self.reporter.send(Event::StepFailed { step, was_stopped: matches!(halt, Halt::Stopped) });
                Err(Halt::Stopped)
            }
        }
    }

    /// Does work that changes nothing, and gives it up if the run stops.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        let stop = if SEEING_THROUGH.try_with(|()| ()).is_ok() { &self.settings.interrupt } else { &self.stop };
        tokio::select! {
            biased;
            () = stop.cancelled() => Err(Halt::Stopped),
            result = work => Ok(result),
        }
    }

    /// Once `work` has begun, only an interrupt stops it, and no failure of another resource.
    pub async fn see_through<T>(&self, work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        self.unless_stopped(async {}).await?;
        SEEING_THROUGH.scope((), work).await
    }

    pub fn reporter_for(&self, urn: &Urn) -> Reporter {
        self.reporter.about(Some(urn.clone()))
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
