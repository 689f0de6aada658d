//! `render`: a preview that contacts no cluster, and prints the objects in place of the changes.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;
use uuid::Uuid;
use windlass_charts::Capabilities;
use windlass_engine::{Config, Event, Operation, Outcome, Reporter, Settings, Severity, Verdict};
use windlass_kubernetes::{Host, HostOptions, Printout};
use windlass_model::{Snapshot, Urn, Value};
use windlass_pulumi::plugin::{PluginHost, Surroundings};
use windlass_state::{Error as StateError, Keyring, StackName};

use super::deploy::Source;
use crate::args::Target;
use crate::error::Error;
use crate::providers::Providers;
use crate::stack_config::{ConfigArgs, Saving};
use crate::stack_references::OtherStacks;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;
use crate::{display, interrupt};

/// What `helm template` calls a release that has no name.
const UNNAMED_APP: &str = "release-name";
/// The stack's name when none is named or selected.
const UNNAMED_STACK: &str = "render";
const PARALLEL: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    config: ConfigArgs,
    /// Print secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// The Kubernetes version that the app's chart sees [default: Helm's]
    #[arg(long, value_name = "VERSION", requires = "manifests")]
    kube_version: Option<String>,
    /// Further APIs that the app's chart sees, such as monitoring.coreos.com/v1 (repeatable)
    #[arg(long, value_name = "API", value_delimiter = ',', requires = "manifests")]
    api_versions: Vec<String>,
}

pub async fn run(args: Args, console: &Console) -> Result<(), Error> {
    let Args { mut target, config, show_secrets, kube_version, api_versions } = args;
    if !target.manifests.is_empty() {
        target.app.get_or_insert_with(|| UNNAMED_APP.to_owned());
    }
    let workspace = Workspace::new(&target)?;
    let stack = match workspace.stack() {
        Err(Error::NoStackSelected) => workspace.parse_stack(UNNAMED_STACK)?,
        stack => stack?,
    };
    let mut source = Source::load(&workspace, &stack, &target)?;
    if let Source::Manifests(manifests) = &mut source {
        manifests.destination.capabilities = Some(Capabilities { kube_version, api_versions });
    }
    let program = source.into_program(None);
    let keyring = workspace.keyring(&stack, console);
    let snapshot = state(&workspace, &stack, &keyring)?;
    let (config, _) = config.load(&workspace, &stack, &keyring, Saving::Discard)?;
    let (mut settings, providers) = settings(&workspace, &stack, config, &target);
    let (sender, mut events) = unbounded_channel();
    let reporter = Reporter::new(sender);
    // No backend is needed, unless the program reads another stack.
    settings.stacks = OtherStacks::new(&workspace, &stack, console).ok().map(|stacks| stacks.reader(&reporter));

    let token = settings.interrupt.clone();
    let preview = async {
        // Nothing is pruned, so nothing that has left the program can stand in the way.
        let outcome = windlass_engine::run(Operation::Amend(program), settings, snapshot, None, reporter).await;
        providers.shut_down().await;
        outcome
    };
    let mut preview = std::pin::pin!(interrupt::stopping_with(&token, preview));
    let mut declared = HashSet::new();
    let outcome = loop {
        tokio::select! {
            outcome = &mut preview => break outcome,
            Some(event) = events.recv() => note(&event, &mut declared),
        }
    };
    while let Ok(event) = events.try_recv() {
        note(&event, &mut declared);
    }
    print(&outcome, &declared, show_secrets)
}

/// A project's state holds the names that were generated and the outputs that are known. Manifests use neither.
fn state(workspace: &Workspace, stack: &StackName, keyring: &Keyring) -> Result<Snapshot, Error> {
    let empty = || Ok(Snapshot::new(Uuid::new_v4().simple().to_string()));
    if workspace.is_app() {
        return empty();
    }
    match workspace.backend()?.read(stack, keyring) {
        Err(StateError::NotFound(_)) if stack.stack() == UNNAMED_STACK || workspace.trace_of(stack)?.is_some() => {
            empty()
        }
        Err(StateError::NotFound(_)) => Err(workspace.no_stack(stack)?),
        snapshot => Ok(snapshot?),
    }
}

fn settings(
    workspace: &Workspace,
    stack: &StackName,
    mut config: Config,
    target: &Target,
) -> (Settings, Arc<Providers>) {
    config.extend(target.namespace.clone().map(|name| ("kubernetes:namespace".to_owned(), Value::String(name))));
    let surroundings = workspace.project_of(stack).map(Surroundings::of).unwrap_or_default();
    let interrupt = tokio_util::sync::CancellationToken::new();
    let options =
        HostOptions { parallel: PARALLEL, redirect: None, folder: surroundings.folder(), allow_cascade: false };
    let providers = Arc::new(Providers {
        kubernetes: Host::new(options).offline(),
        plugins: PluginHost::new(surroundings, config.clone(), interrupt.clone()),
        rehearsing: false,
    });
    let defaults = Settings::new(stack.project(), stack.stack(), providers.clone());
    (Settings { config, interrupt, rehearsal: true, switch_cluster: true, ..defaults }, providers)
}

fn note(event: &Event, declared: &mut HashSet<Urn>) {
    match event {
        Event::StepFinished { resource: Some(resource), .. } => drop(declared.insert(resource.urn.clone())),
        other => display::print_remark(other),
    }
}

fn print(outcome: &Outcome, declared: &HashSet<Urn>, show_secrets: bool) -> Result<(), Error> {
    match outcome.verdict {
        Verdict::Succeeded => {}
        Verdict::Interrupted => return Err(Error::Cancelled("rendering")),
        _ => return Err(Error::Failed("rendering failed".to_owned())),
    }
    let Printout { yaml, left_out, has_masks } = Printout::new(&outcome.snapshot, declared, show_secrets);
    yaml.strip_suffix('\n').map_or(Ok(()), stdio::write_line)?;
    for (urn, reason) in left_out {
        let (severity, message) = (Severity::Warning, format!("left out: {reason}"));
        display::print_remark(&Event::Diagnostic { urn: Some(urn), severity, message, source: None });
    }
    if has_masks {
        display::print_warning("secrets are masked; to apply this YAML, render it with --show-secrets");
    }
    Ok(())
}
