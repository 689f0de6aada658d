//! Takes one operation through its stages: lock, preview, confirmation and update.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;
use uuid::Uuid;
use windlass_engine::{Config, Findings, Operation, Outcome, Program, Settings, Store, Verdict};
use windlass_kubernetes::{Host, HostOptions};
use windlass_model::{Op, Snapshot, Value};
use windlass_pulumi::automation::EventLog;
use windlass_pulumi::plugin::{PluginHost, Surroundings};
use windlass_state::{Backend, Ending, Error as StateError, Keyring, StackName, StackStore};

use crate::args::{Approval, RunArgs};
use crate::commands::stack::migrate;
use crate::display::{self, ColorChoice, Display, Format, Kind};
use crate::error::Error;
use crate::interrupt;
use crate::providers::Providers;
use crate::read_ahead::ReadAhead;
use crate::stack_config::Saving;
use crate::stack_references::OtherStacks;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

/// What `--parallel 0` stands for.
const UNLIMITED: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stages {
    PreviewOnly,
    PreviewThenUpdate { confirm: bool },
    UpdateOnly,
}

impl Stages {
    /// As in Pulumi, `--skip-preview` implies `--yes`.
    pub fn new(approval: Approval, preview_only: bool, console: &Console) -> Result<Self, Error> {
        match (preview_only, approval.skip_preview) {
            (true, true) => Err(Error::Usage("--preview-only and --skip-preview cannot be used together".to_owned())),
            (true, false) => Ok(Self::PreviewOnly),
            (false, true) => Ok(Self::UpdateOnly),
            (false, false) => Ok(Self::PreviewThenUpdate { confirm: console.needs_confirmation(approval.yes)? }),
        }
    }
}

pub struct Runner<'a> {
    pub stack: StackName,
    pub state: State,
    pub format: Format,
    pub refresh: bool,
    pub expect_no_changes: bool,
    /// The program is known to hold a secret, even without a preview.
    pub has_secrets: bool,
    pub rehearsal: Option<Rehearsal>,
    /// See [`Settings::companion`].
    pub companion: Option<Arc<dyn Program>>,
    pub other_stacks: Option<Arc<OtherStacks>>,
    config: Config,
    pub surroundings: Surroundings,
    /// `None` if the state is a throwaway one.
    workspace: Option<&'a Workspace>,
    args: &'a RunArgs,
    console: &'a Console,
}

pub struct Rehearsal {
    /// What every Kubernetes provider must use.
    pub kubeconfig: PathBuf,
    pub findings: Arc<Findings>,
}

pub struct State {
    pub backend: Backend,
    pub keyring: Keyring,
    /// The stack file's salt, which new state shares.
    pub salt: Option<String>,
    /// Whether a stack that does not exist is made, and previewed as empty.
    pub made_on_first_use: bool,
}

impl<'a> Runner<'a> {
    /// A run on the stack's real state.
    pub fn new(
        workspace: &'a Workspace,
        stack: StackName,
        args: &'a RunArgs,
        console: &'a Console,
    ) -> Result<Self, Error> {
        let (backend, keyring) = (workspace.backend()?, workspace.keyring(&stack, console));
        let (config, salt) = args.config.load(workspace, &stack, &keyring, Saving::Save)?;
        let other_stacks = Some(OtherStacks::new(workspace, &stack, console)?);
        let surroundings = workspace.project_of(&stack).map(Surroundings::of).unwrap_or_default();
        let state = State { backend, keyring, salt, made_on_first_use: false };
        Ok(Self {
            other_stacks,
            surroundings,
            workspace: Some(workspace),
            ..Self::with_state(stack, state, config, args, console)
        })
    }

    pub fn with_state(
        stack: StackName,
        state: State,
        mut config: Config,
        args: &'a RunArgs,
        console: &'a Console,
    ) -> Self {
        if let Some(namespace) = &args.target.namespace {
            config.insert("kubernetes:namespace".to_owned(), Value::String(namespace.clone()));
        }
        let (refresh, expect_no_changes, has_secrets, rehearsal) = (false, false, false, None);
        Self {
            stack,
            state,
            config,
            refresh,
            expect_no_changes,
            has_secrets,
            rehearsal,
            format: Format::Text,
            companion: None,
            other_stacks: None,
            surroundings: Surroundings::default(),
            workspace: None,
            args,
            console,
        }
    }

    /// The outcome of the last stage, if all of them succeeded.
    pub async fn run(&self, operation: Operation, stages: Stages) -> Result<Outcome, Error> {
        if stages == Stages::PreviewOnly {
            return self.preview(operation, None).await;
        }
        let State { backend, keyring, salt, made_on_first_use } = &self.state;
        self.check_origin(true)?;
        if *made_on_first_use {
            match backend.create(&self.stack) {
                // Whoever holds the lock has made the stack, or is making it.
                Ok(()) | Err(StateError::AlreadyExists(_) | StateError::Locked { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let (snapshot, mut store) =
            backend.open(&self.stack, keyring, salt.as_deref(), self.args.locking.wait()).await?;
        let _listener = interrupt::on_cancel(store.cancel_probe());
        let mut has_secrets = self.has_secrets || self.config.values().any(Value::contains_secret);
        if let Stages::PreviewThenUpdate { confirm } = stages {
            let preview = self.stage(&operation, snapshot.clone(), None, self.event_log().await?, stages).await?;
            let noun = noun(&operation);
            if confirm && !stdio::confirm(&format!("Do you want to perform this {noun}?"))? {
                return Err(Error::Failed(format!("confirmation declined, not proceeding with the {noun}")));
            }
            has_secrets |= preview.outputs.contains_secret()
                || preview.snapshot.entries().any(|(_, resource)| resource.properties().any(Value::contains_secret));
        }
        if has_secrets {
            store.unlock().await?;
        }
        let log = self.event_log().await?;
        store.begin(history_kind(&operation), self.args.message.as_deref().unwrap_or_default(), &self.config).await?;
        self.stage(&operation, snapshot, Some(&mut store), log, stages).await
    }

    /// A run of [`Stages::PreviewOnly`].
    pub async fn preview(&self, operation: Operation, read_ahead: Option<ReadAhead>) -> Result<Outcome, Error> {
        let State { backend, keyring, made_on_first_use, .. } = &self.state;
        self.check_origin(false)?;
        let read = match read_ahead {
            Some(read_ahead) => read_ahead.finish().await,
            None => None,
        };
        let snapshot = match read.unwrap_or_else(|| backend.read(&self.stack, keyring)) {
            Err(StateError::NotFound(_)) if *made_on_first_use => Snapshot::new(Uuid::new_v4().simple().to_string()),
            snapshot => snapshot?,
        };
        self.stage(&operation, snapshot, None, self.event_log().await?, Stages::PreviewOnly).await
    }

    fn check_origin(&self, will_write: bool) -> Result<(), Error> {
        self.workspace.map_or(Ok(()), |workspace| migrate::check_origin(workspace, &self.stack, will_write))
    }

    /// As in Pulumi, each stage starts the log afresh.
    async fn event_log(&self) -> Result<Option<EventLog>, Error> {
        let Some(target) = &self.args.automation.event_log else { return Ok(None) };
        Ok(Some(EventLog::open(target).await?))
    }

    /// One run of the engine, which is a preview if there is no store.
    async fn stage(
        &self,
        operation: &Operation,
        snapshot: Snapshot,
        mut store: Option<&mut StackStore>,
        log: Option<EventLog>,
        stages: Stages,
    ) -> Result<Outcome, Error> {
        let (preview, started) = (store.is_none(), Instant::now());
        let event_log = log.as_ref().map(EventLog::sender);
        let (reporter, display) = Display::start_logged(self.display_options(operation, preview, stages), event_log);
        self.console.share_with(display.suspender());
        reporter.conceal(self.config.values());
        let (mut settings, providers) = self.settings();
        settings.stacks = self.other_stacks.as_ref().map(|stacks| stacks.reader(&reporter));
        let (token, awaited) = (settings.interrupt.clone(), settings.awaited_creates.clone());
        let run = async {
            let journal = store.as_deref_mut().map(|store| store as &mut dyn Store);
            let outcome = windlass_engine::run(operation.clone(), settings, snapshot, journal, reporter).await;
            providers.shut_down().await;
            display.finish(&outcome).await;
            if let Some(store) = &store {
                record_ending(store, &outcome).await;
            }
            if let Some(log) = log {
                // The run's result is in the state, whatever becomes of its log.
                log.close().await.unwrap_or_else(|error| display::print_warning(error.to_string()));
            }
            outcome
        };
        let outcome = interrupt::stopping_after(&token, awaited, run).await;

        let noun = if preview { "preview" } else { noun(operation) };
        match outcome.verdict {
            Verdict::Interrupted => Err(Error::Cancelled(noun)),
            verdict @ (Verdict::ResourceFailed | Verdict::ProgramFailed | Verdict::StoreFailed) => {
                let is_recorded = !preview && self.workspace.is_some();
                Err(Error::RunFailed { noun, verdict, elapsed: started.elapsed(), is_recorded })
            }
            // A signal that came too late to stop the preview must still stop the update.
            Verdict::Succeeded if preview && token.is_cancelled() => Err(Error::Cancelled(noun)),
            Verdict::Succeeded if self.expect_no_changes && ops(&outcome).any(Op::is_change) => {
                Err(Error::UnexpectedChanges(if preview { "were proposed" } else { "occurred" }))
            }
            Verdict::Succeeded => Ok(outcome),
        }
    }

    fn settings(&self) -> (Settings, Arc<Providers>) {
        let parallel = usize::try_from(self.args.parallel).ok().filter(|&limit| limit > 0).unwrap_or(UNLIMITED);
        let interrupt = CancellationToken::new();
        let providers = Arc::new(Providers {
            kubernetes: Host::new(HostOptions {
                parallel,
                redirect: self.rehearsal.as_ref().map(|it| it.kubeconfig.clone()),
                folder: self.surroundings.folder(),
                allow_cascade: self.args.allow_cascade,
            }),
            plugins: PluginHost::new(self.surroundings.clone(), self.config.clone(), interrupt.clone()),
            rehearsing: self.rehearsal.is_some(),
        });
        let settings = Settings {
            interrupt,
            config: self.config.clone(),
            folder: self.workspace.map(|it| it.folder().to_owned()).unwrap_or_default(),
            parallel,
            refresh: self.refresh,
            switch_cluster: self.args.switch_cluster,
            selection: self.args.selection.clone().into(),
            continue_on_error: self.args.continue_on_error,
            allow_cascade: self.args.allow_cascade,
            companion: self.companion.clone(),
            rehearsal: self.rehearsal.is_some(),
            findings: self.rehearsal.as_ref().map(|it| it.findings.clone()),
            ..Settings::new(self.stack.project(), self.stack.stack(), providers.clone())
        };
        (settings, providers)
    }

    fn display_options(&self, operation: &Operation, preview: bool, stages: Stages) -> display::Options {
        display::Options {
            follows_preview: !preview && stages != Stages::UpdateOnly,
            kind: match operation {
                Operation::Update(_) | Operation::Amend(_) if preview => Kind::Preview,
                Operation::Update(_) | Operation::Amend(_) => Kind::Update,
                Operation::Refresh => Kind::Refresh { preview },
                Operation::Destroy => Kind::Destroy { preview },
            },
            stack: Some(format!("{}/{}", self.stack.project(), self.stack.stack())),
            json: self.args.json,
            format: self.format,
            all_on_stdout: self.args.automation.is_automated() && !self.args.json && self.format == Format::Text,
            diff: self.args.diff,
            show_sames: self.args.show_sames,
            show_secrets: self.args.show_secrets,
            suppress_outputs: self.args.suppress_outputs,
            debug: self.args.debug,
            color: ColorChoice::global(),
            interactive: self.console.is_interactive(),
            config: self.config.clone(),
        }
    }
}

fn noun(operation: &Operation) -> &'static str {
    match operation {
        Operation::Update(_) => "update",
        Operation::Amend(_) => "import",
        Operation::Refresh => "refresh",
        Operation::Destroy => "destroy",
    }
}

/// Pulumi's name for the operation in a stack's history.
fn history_kind(operation: &Operation) -> &'static str {
    if matches!(operation, Operation::Amend(_)) { "resource-import" } else { noun(operation) }
}

/// The state is stored by now, so a failure here is no failure of the run.
async fn record_ending(store: &StackStore, outcome: &Outcome) {
    let ending = match outcome.verdict {
        Verdict::Succeeded => Ending::Succeeded,
        Verdict::Interrupted => Ending::Cancelled,
        _ => Ending::Failed,
    };
    let mut changes = BTreeMap::new();
    for op in ops(outcome) {
        *changes.entry(display::op_name(op).to_owned()).or_default() += outcome.counts[&op];
    }
    if let Err(error) = store.finish(ending, changes).await
        && outcome.verdict != Verdict::StoreFailed
    {
        display::print_warning(format!("the stack's history does not say how this run ended: {error}"));
    }
}

fn ops(outcome: &Outcome) -> impl Iterator<Item = Op> {
    outcome.counts.iter().filter(|(_, count)| **count > 0).map(|(op, _)| *op)
}
