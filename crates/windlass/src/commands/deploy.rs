//! `preview`, `up`, `refresh` and `destroy`.

use std::io;
use std::path::Path;
use std::sync::Arc;

use clap::Args;
use windlass_engine::{Operation, Program};
use windlass_kubernetes::pinned_namespace;
use windlass_programs::{Manifests, YamlProgram};
use windlass_pulumi::SdkProgram;
use windlass_pulumi::automation::InlineProgram;
use windlass_pulumi::plugin::Surroundings;
use windlass_sandbox::Version;
use windlass_state::{Backend, StackName};

use super::sandbox;
use crate::args::{Approval, RunArgs, Target};
use crate::display::Format;
use crate::error::Error;
use crate::runner::{Runner, Stages, State};
use crate::stack_config::Saving;
use crate::stack_references::OtherStacks;
use crate::stdio::Console;
use crate::workspace::{Workspace, program_spec, yaml_program};
use crate::{display, env_vars, passphrase};

/// The stack's name in a rehearsal when none is named or selected.
const SANDBOX_STACK: &str = "sandbox";

#[derive(Args)]
pub struct PreviewCommand {
    #[command(flatten)]
    preview: PreviewArgs,
    /// How to print the plan
    #[arg(long, value_name = "FORMAT", default_value = "text", help_heading = "Output")]
    format: Format,
}

#[derive(Args)]
pub struct PreviewArgs {
    #[command(flatten)]
    refresh: RefreshFirst,
    /// Exit with code 7, before any write, if anything would change
    #[arg(long)]
    expect_no_changes: bool,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Args)]
pub struct UpArgs {
    #[command(flatten)]
    approval: Approval,
    /// Rehearse on a throwaway local cluster, optionally of this Kubernetes version
    #[arg(long, value_name = "VERSION", require_equals = true)]
    sandbox: Option<Option<Version>>,
    #[command(flatten)]
    preview: PreviewArgs,
}

#[derive(Args)]
pub struct RefreshArgs {
    #[command(flatten)]
    approval: Approval,
    /// Only show what would change in the state
    #[arg(long)]
    preview_only: bool,
    /// Exit with code 7 if the cluster differs from the state
    #[arg(long)]
    expect_no_changes: bool,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Args)]
pub struct DestroyArgs {
    #[command(flatten)]
    approval: Approval,
    /// Only show what would be deleted
    #[arg(long)]
    preview_only: bool,
    /// Then remove the stack and its configuration file
    #[arg(long)]
    remove: bool,
    #[command(flatten)]
    refresh: RefreshFirst,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Args)]
struct RefreshFirst {
    /// Read the cluster first, so that an update repairs drift
    #[arg(short, long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    refresh: Option<bool>,
}

impl RefreshFirst {
    fn is_wanted(&self, workspace: &Workspace, stack: &StackName) -> bool {
        self.refresh.unwrap_or_else(|| workspace.project_of(stack).is_some_and(|project| project.always_refresh))
    }
}

/// What `preview` and `up` run.
pub(super) enum Source {
    Manifests(Manifests),
    Yaml(YamlProgram),
    Project { spec: windlass_pulumi::ProgramSpec, debug: bool },
    Inline(InlineProgram),
}

impl Source {
    fn for_run(workspace: &Workspace, stack: &StackName, args: &RunArgs) -> Result<Self, Error> {
        let Some(address) = args.automation.client else {
            return Ok(match Self::load(workspace, stack, &args.target)? {
                Self::Project { spec, .. } => Self::Project { spec, debug: args.debug },
                other => other,
            });
        };
        let folder = Surroundings::of(workspace.require_project_of(stack)?).folder();
        Ok(Self::Inline(InlineProgram::new(address, folder)))
    }

    pub(super) fn load(workspace: &Workspace, stack: &StackName, target: &Target) -> Result<Self, Error> {
        if !workspace.is_app() {
            let project = workspace.require_project_of(stack)?;
            return Ok(match yaml_program(project)? {
                Some(program) => Self::Yaml(program),
                None => Self::Project { spec: program_spec(project)?, debug: false },
            });
        }
        if target.manifests.is_empty() {
            return Err(Error::Usage("--app needs --manifests PATH, which says what to deploy".to_owned()));
        }
        let mut manifests = Manifests::load(&target.manifests, io::stdin())?;
        target.values.give_to(&mut manifests)?;
        Ok(Self::Manifests(manifests))
    }

    /// A chart that writes `.Release.Namespace` into its objects must not move them with the kubeconfig's context.
    fn pin_namespace(&mut self, backend: &Backend, stack: &StackName) -> Result<(), Error> {
        if let Self::Manifests(manifests) = self
            && manifests.has_chart()
            && backend.exists(stack)?
        {
            manifests.destination.pinned_namespace = pinned_namespace(backend.read_sealed(stack)?.resources());
        }
        Ok(())
    }

    fn has_secrets(&self) -> bool {
        matches!(self, Self::Manifests(manifests) if manifests.has_secrets())
            || matches!(self, Self::Yaml(program) if program.has_secrets())
    }

    fn into_update(self, kubeconfig: Option<&Path>) -> Operation {
        Operation::Update(self.into_program(kubeconfig))
    }

    pub(super) fn into_program(self, kubeconfig: Option<&Path>) -> Arc<dyn Program> {
        match self {
            Self::Manifests(mut manifests) => {
                manifests.destination.kubeconfig = kubeconfig.map(Path::to_owned);
                Arc::new(manifests)
            }
            Self::Yaml(program) => Arc::new(program),
            Self::Inline(program) => Arc::new(program),
            Self::Project { mut spec, debug } => {
                spec.env.extend(kubeconfig.map(|path| (env_vars::KUBECONFIG.into(), path.into())));
                Arc::new(SdkProgram::new(spec).with_debug_messages(debug))
            }
        }
    }
}

pub async fn preview(PreviewCommand { preview, format }: PreviewCommand, console: &Console) -> Result<(), Error> {
    if format != Format::Text && preview.run.json {
        return Err(Error::Usage("only one of --json and --format may be set".to_owned()));
    }
    if format != Format::Text && preview.run.show_secrets {
        return Err(Error::Usage("a plan to share never shows secrets, so --format takes no --show-secrets".into()));
    }
    update(&preview, Stages::PreviewOnly, format, console).await
}

pub async fn up(args: UpArgs, console: &Console) -> Result<(), Error> {
    let approval = Approval { yes: args.approval.yes || args.sandbox.is_some(), ..args.approval };
    let stages = Stages::new(approval, false, console)?;
    match args.sandbox {
        Some(version) => rehearse(&args.preview, version, stages, console).await,
        None => update(&args.preview, stages, Format::Text, console).await,
    }
}

async fn update(args: &PreviewArgs, stages: Stages, format: Format, console: &Console) -> Result<(), Error> {
    let workspace = Workspace::new(&args.run.target)?;
    let stack = if workspace.is_app() { workspace.stack()? } else { workspace.existing_stack()? };
    let mut source = Source::for_run(&workspace, &stack, &args.run)?;
    source.pin_namespace(&workspace.backend()?, &stack)?;
    let mut runner = Runner::new(&workspace, stack, &args.run, console)?;
    runner.state.made_on_first_use = workspace.is_app();
    runner.refresh = args.refresh.is_wanted(&workspace, &runner.stack);
    runner.expect_no_changes = args.expect_no_changes;
    runner.format = format;
    runner.has_secrets = source.has_secrets();
    runner.run(source.into_update(None), stages).await.map(drop)
}

async fn rehearse(
    args: &PreviewArgs,
    version: Option<Version>,
    stages: Stages,
    console: &Console,
) -> Result<(), Error> {
    let workspace = Workspace::new(&args.run.target)?;
    let stack = match workspace.stack() {
        Err(Error::NoStackSelected) => workspace.parse_stack(SANDBOX_STACK)?,
        stack => stack?,
    };
    let source = Source::for_run(&workspace, &stack, &args.run)?;
    let (config, _) = args.run.config.load(&workspace, &stack, &workspace.keyring(&stack, console), Saving::Discard)?;
    if !workspace.is_app() {
        display::print_warning("only the cluster is a sandbox: the program's own code, and whatever it calls, is real");
    }
    let sandbox = sandbox::start_throwaway(version)?;
    // In the sandbox's folder, the state goes with it however this process ends.
    let backend = Backend::new(sandbox.folder().join("state"));
    let state = State { backend, keyring: passphrase::throwaway_keyring(), salt: None, made_on_first_use: true };
    let mut runner = Runner::with_state(stack, state, config, &args.run, console);
    runner.expect_no_changes = args.expect_no_changes;
    // A rehearsal needs no real backend, unless its program reads another stack.
    runner.other_stacks = OtherStacks::new(&workspace, &runner.stack, console).ok();
    runner.redirect = Some(sandbox.kubeconfig());
    runner.surroundings = workspace.project_of(&runner.stack).map(Surroundings::of).unwrap_or_default();
    runner.run(source.into_update(Some(&sandbox.kubeconfig())), stages).await?;
    sandbox.stop();
    display::print_note("The rehearsal succeeded. The sandbox and its state are gone.");
    Ok(())
}

/// What `--run-program` runs. Manifests have neither hooks nor provider settings, so an app needs nothing run.
fn companion(workspace: &Workspace, stack: &StackName, args: &RunArgs) -> Result<Option<Arc<dyn Program>>, Error> {
    if !args.run_program || workspace.is_app() {
        return Ok(None);
    }
    Ok(Some(Source::for_run(workspace, stack, args)?.into_program(None)))
}

pub async fn refresh(args: RefreshArgs, console: &Console) -> Result<(), Error> {
    let stages = Stages::new(args.approval, args.preview_only, console)?;
    let workspace = Workspace::new(&args.run.target)?;
    let mut runner = Runner::new(&workspace, workspace.existing_stack()?, &args.run, console)?;
    runner.expect_no_changes = args.expect_no_changes;
    runner.companion = companion(&workspace, &runner.stack, &args.run)?;
    runner.run(Operation::Refresh, stages).await.map(drop)
}

pub async fn destroy(args: DestroyArgs, console: &Console) -> Result<(), Error> {
    let stages = Stages::new(args.approval, args.preview_only, console)?;
    let workspace = Workspace::new(&args.run.target)?;
    let mut runner = Runner::new(&workspace, workspace.existing_stack()?, &args.run, console)?;
    runner.refresh = args.refresh.is_wanted(&workspace, &runner.stack);
    runner.companion = companion(&workspace, &runner.stack, &args.run)?;
    runner.run(Operation::Destroy, stages).await?;
    if args.remove && stages != Stages::PreviewOnly {
        runner.state.backend.remove(&runner.stack, false, args.run.locking.wait()).await?;
        workspace.forget(&runner.stack, false)?;
        display::print_note(format!("Stack '{}' has been removed.", runner.stack.stack()));
    }
    Ok(())
}
