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

use super::rehearse;
use crate::args::{Approval, RunArgs, Target};
use crate::display::Format;
use crate::error::Error;
use crate::read_ahead::ReadAhead;
use crate::runner::{Runner, Stages};
use crate::stdio::Console;
use crate::workspace::{Workspace, program_spec, yaml_program};
use crate::{display, env_vars};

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
    /// Rehearse on a throwaway local cluster, optionally of this Kubernetes version, and list what it rejects or deprecates
    #[arg(long, value_name = "VERSION")]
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
    pub(super) fn for_run(workspace: &Workspace, stack: &StackName, args: &RunArgs) -> Result<Self, Error> {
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
    match args.sandbox {
        Some(version) => rehearse::run(&args.preview.run, version, args.preview.expect_no_changes, console).await,
        None => update(&args.preview, Stages::new(args.approval, false, console)?, Format::Text, console).await,
    }
}

async fn update(args: &PreviewArgs, stages: Stages, format: Format, console: &Console) -> Result<(), Error> {
    let workspace = Workspace::new(&args.run.target)?;
    let stack = if workspace.is_app() { workspace.stack()? } else { workspace.existing_stack()? };
    // An update must hold the lock before it reads.
    let read_ahead =
        (stages == Stages::PreviewOnly && workspace.is_app()).then(|| ReadAhead::start(&workspace, &stack));
    let mut source = Source::for_run(&workspace, &stack, &args.run)?;
    source.pin_namespace(&workspace.backend()?, &stack)?;
    let mut runner = Runner::new(&workspace, stack, &args.run, console)?;
    runner.state.made_on_first_use = workspace.is_app();
    runner.refresh = args.refresh.is_wanted(&workspace, &runner.stack);
    runner.expect_no_changes = args.expect_no_changes;
    runner.format = format;
    runner.has_secrets = source.has_secrets();
    let operation = Operation::Update(source.into_program(None));
    match read_ahead.transpose()? {
        None => runner.run(operation, stages).await.map(drop),
        read_ahead => runner.preview(operation, read_ahead).await.map(drop),
    }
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
