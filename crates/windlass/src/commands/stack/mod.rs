//! `windlass stack` and its subcommands.

mod graph;
mod history;
mod import;
mod list;
pub mod migrate;
mod output;
mod rename;
mod secrets;
mod tag;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use jiff::Timestamp;
use windlass_kubernetes::to_pulumi;
use windlass_model::{Map, Value};
use windlass_state::StackName;

use crate::args::{Locking, Target};
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::{ORGANIZATION, Workspace};
use crate::{automation, display, passphrase};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    show: Show,
}

#[derive(clap::Args)]
struct Show {
    /// Show each resource's id
    #[arg(short = 'i', long)]
    show_ids: bool,
    /// Show each resource's URN
    #[arg(short = 'u', long)]
    show_urns: bool,
    /// Show secret outputs in clear
    #[arg(long)]
    show_secrets: bool,
    /// Print only the stack's name
    #[arg(long)]
    show_name: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Make an empty stack, and select it
    #[command(aliases = ["new", "create", "setup"])]
    Init {
        /// The same as --stack
        name: Option<String>,
        /// Keep the present selection
        #[arg(long)]
        no_select: bool,
        /// Start with the configuration of this stack
        #[arg(long, value_name = "STACK")]
        copy_config_from: Option<String>,
        #[command(flatten)]
        secrets: SecretsProvider,
    },
    /// Choose the stack that later commands in this project use
    Select {
        /// The same as --stack
        name: Option<String>,
        /// Make the stack if there is no sign that it exists
        #[arg(short, long)]
        create: bool,
        #[command(flatten)]
        secrets: SecretsProvider,
    },
    /// Select no stack
    Unselect,
    /// Give the stack, with its history and its configuration file, another name
    Rename(rename::Args),
    /// Show and edit the stack's tags
    #[command(subcommand)]
    Tag(tag::Command),
    /// List stacks
    #[command(alias = "list")]
    Ls(list::Args),
    /// Remove a stack and its configuration file
    #[command(aliases = ["remove", "delete"])]
    Rm(Remove),
    /// Print the stack's outputs, or one of them
    Output {
        /// The output [default: all]
        name: Option<String>,
        /// Print NAME=VALUE lines, quoted for a POSIX shell
        #[arg(long)]
        shell: bool,
        /// Print JSON
        #[arg(short, long)]
        json: bool,
        /// Show secrets in clear
        #[arg(long)]
        show_secrets: bool,
    },
    /// Print the graph of the stack's resources, in DOT or Mermaid
    Graph(graph::Args),
    /// Print the stack's state as a Pulumi deployment
    Export {
        /// Write to this file instead
        #[arg(long)]
        file: Option<PathBuf>,
        /// Export secrets in clear
        #[arg(long)]
        show_secrets: bool,
        /// Export the state that this update in the history left
        #[arg(long, value_name = "N")]
        version: Option<u64>,
    },
    /// Replace the stack's state with a Pulumi deployment
    Import(import::Args),
    /// Copy a stack out of a self-managed Pulumi backend, leaving the original alone
    Migrate(migrate::Args),
    /// List the stack's updates
    #[command(alias = "hist")]
    History(history::Args),
    /// Return damaged state to its last good version
    Restore {
        /// Do not ask for confirmation
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        locking: Locking,
    },
    /// Change the passphrase of the stack's secrets
    ChangeSecretsProvider(secrets::Args),
}

#[derive(clap::Args)]
struct SecretsProvider {
    /// How secrets are encrypted: `passphrase`
    #[arg(long, value_name = "KIND", value_parser = passphrase::parse_provider)]
    secrets_provider: Option<String>,
}

#[derive(clap::Args)]
struct Remove {
    /// The same as --stack
    name: Option<String>,
    /// Remove it even if it has resources, which are then abandoned
    #[arg(short, long)]
    force: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Keep the stack's configuration file
    #[arg(long)]
    preserve_config: bool,
    #[command(flatten)]
    locking: Locking,
}

pub async fn run(Args { command, mut target, show }: Args, console: &Console) -> Result<(), Error> {
    if let Some(
        Command::Init { name, .. }
        | Command::Select { name, .. }
        | Command::Rm(Remove { name, .. })
        | Command::Migrate(migrate::Args { name, .. }),
    ) = &command
    {
        if name.is_some() && target.stack.is_some() {
            return Err(Error::Usage("only one of --stack or argument stack name may be specified, not both".into()));
        }
        target.stack = target.stack.or(name.clone());
        if target.stack.is_none() && !matches!(command, Some(Command::Rm(_) | Command::Migrate(_))) {
            let missing = Error::Usage("missing stack name".to_owned());
            target.stack =
                Some(if console.is_interactive() { stdio::ask("Stack name:")? } else { return Err(missing) });
        }
    }
    let workspace = &Workspace::new(&target)?;
    match command {
        None => summarize(workspace, &show, console),
        Some(Command::Init { no_select, copy_config_from: None, .. }) => init(workspace, !no_select),
        Some(Command::Init { no_select, copy_config_from: Some(source), .. }) => {
            init_as_copy(workspace, &source, !no_select, console)
        }
        Some(Command::Select { create, .. }) => select(workspace, create),
        Some(Command::Ls(list)) => list::run(workspace, &list),
        Some(Command::Unselect) => unselect(workspace),
        Some(Command::Rename(args)) => rename::run(workspace, &args, console).await,
        Some(Command::Tag(command)) => tag::run(workspace, command).await,
        Some(Command::Rm(remove)) => rm(workspace, &remove, console).await,
        Some(Command::Output { shell: true, json: true, .. }) => {
            Err(Error::Usage("only one of --json and --shell may be set".to_owned()))
        }
        Some(Command::Output { name, shell: true, show_secrets, .. }) => {
            output::for_shell(&outputs(workspace, show_secrets || show.show_secrets, console)?, name.as_deref())
        }
        Some(Command::Output { name, json, show_secrets, .. }) => {
            output::print(&outputs(workspace, show_secrets || show.show_secrets, console)?, name.as_deref(), json)
        }
        Some(Command::Export { file, show_secrets, version }) => {
            export(workspace, file.as_deref(), version, show_secrets || show.show_secrets, console)
        }
        Some(Command::Graph(args)) => graph::run(workspace, &args),
        Some(Command::Import(args)) => import::import(workspace, &args, console).await,
        Some(Command::Migrate(args)) => migrate::migrate(workspace, &args, console).await,
        Some(Command::History(args)) => history::list(workspace, &args, console),
        Some(Command::Restore { yes, locking }) => history::restore(workspace, yes, locking, console).await,
        Some(Command::ChangeSecretsProvider(args)) => secrets::change(workspace, &args, console).await,
    }
}

pub(super) fn init(workspace: &Workspace, select: bool) -> Result<(), Error> {
    let stack = workspace.stack()?;
    if workspace.project().is_ok() {
        workspace.require_project_of(&stack)?;
    }
    // The Automation API makes a stack whenever it finds none, and nobody would read a warning.
    if automation::is_named_pulumi()
        && !workspace.backend()?.exists(&stack)?
        && let Some(path) = workspace.pulumi_state(&stack)?
    {
        return Err(Error::Failed(format!(
            "Pulumi keeps this stack in {path}; take it over with `windlass stack migrate`, or start afresh with \
             `windlass stack init`"
        )));
    }
    workspace.backend()?.create(&stack)?;
    if let Some(path) = workspace.pulumi_state(&stack)? {
        display::print_warning(format!(
            "Pulumi has a stack of this name in {path}; the new one has none of its resources"
        ));
    }
    if select && workspace.project_of(&stack).is_some() {
        workspace.select(&stack)?;
    }
    stdio::write_line(&format!("Created stack '{}'", stack.stack()))
}

fn init_as_copy(workspace: &Workspace, source: &str, select: bool, console: &Console) -> Result<(), Error> {
    let source = workspace.parse_stack(source)?;
    workspace.require_project_of(&source)?;
    if !workspace.backend()?.exists(&source)? {
        return Err(workspace.no_stack(&source)?);
    }
    init(workspace, select)?;
    super::config::copy_all(workspace, source, workspace.stack()?, console)
}

fn unselect(workspace: &Workspace) -> Result<(), Error> {
    stdio::write_line(if workspace.unselect()?.is_some() { "Stack was unselected" } else { "No stack was selected" })
}

fn select(workspace: &Workspace, create: bool) -> Result<(), Error> {
    if workspace.is_app() {
        return Err(Error::Usage("an app has no selected stack; pass --stack to each command".to_owned()));
    }
    match workspace.existing_stack() {
        Err(Error::NoStack { .. }) if create && workspace.trace_of(&workspace.stack()?)?.is_none() => {
            init(workspace, true)
        }
        stack => workspace.select(&stack?),
    }
}

/// The shortest name that means this stack here.
fn short_name(workspace: &Workspace, stack: &StackName) -> String {
    match workspace.owner() {
        Ok(owner) if owner == stack.project() => stack.stack().to_owned(),
        _ => format!("{ORGANIZATION}/{}/{}", stack.project(), stack.stack()),
    }
}

fn format_time(time: Timestamp) -> String {
    format!("{time:.3}")
}

async fn rm(workspace: &Workspace, remove: &Remove, console: &Console) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    let name = stack.stack();
    if console.needs_confirmation(remove.yes)?
        && stdio::ask(&format!("This will permanently remove the '{name}' stack. Type its name to confirm:"))? != name
    {
        return Err(Error::Failed("confirmation declined".to_owned()));
    }
    let backend = workspace.backend()?;
    // Pulumi may still need the file for the stack that this one was copied from.
    let keep_config = remove.preserve_config || backend.origin(&stack).is_ok_and(|origin| origin.is_some());
    backend.remove(&stack, remove.force, remove.locking.wait()).await?;
    workspace.forget(&stack, keep_config)?;
    stdio::write_line(&format!("Stack '{name}' has been removed!"))
}

fn summarize(workspace: &Workspace, show: &Show, console: &Console) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    if show.show_name {
        return stdio::write_line(&short_name(workspace, &stack));
    }
    let backend = workspace.backend()?;
    let outputs = outputs(workspace, show.show_secrets, console)?;
    let updated = backend.summary(&stack)?.last_update.map_or("never".to_owned(), format_time);
    stdio::write_line(&format!("Current stack is {}:\n    Last updated: {updated}", short_name(workspace, &stack)))?;

    let state = backend.read_sealed(&stack)?;
    stdio::write_line(&format!("\nCurrent stack resources ({}):", state.resources().len()))?;
    let rows = state.resources().map(|resource| {
        let urn = show.show_urns.then(|| format!("\n        URN: {}", resource.urn));
        let id = resource.id.as_ref().filter(|_| show.show_ids).map(|id| format!("\n        ID: {id}"));
        [
            resource.urn.type_token().to_owned(),
            [resource.urn.name().to_owned()].into_iter().chain(urn).chain(id).collect(),
        ]
    });
    match rows.collect::<Vec<_>>() {
        rows if rows.is_empty() => stdio::write_line("    No resources currently in this stack")?,
        rows => stdio::write_table("    ", ["TYPE", "NAME"], rows)?,
    }
    stdio::write_line("")?;
    output::print(&outputs, None, false)
}

/// Without `show_secrets` each secret reads `[secret]`, and no passphrase is needed.
fn outputs(workspace: &Workspace, show_secrets: bool, console: &Console) -> Result<Map, Error> {
    let (stack, backend) = (workspace.existing_stack()?, workspace.backend()?);
    let sealed = backend.read_sealed(&stack)?.outputs().cloned().unwrap_or_default();
    if !show_secrets || !sealed.values().any(Value::contains_secret) {
        return Ok(sealed);
    }
    Ok(backend.read(&stack, &workspace.keyring(&stack, console))?.outputs().cloned().unwrap_or_default())
}

fn export(
    workspace: &Workspace,
    file: Option<&Path>,
    version: Option<u64>,
    show_secrets: bool,
    console: &Console,
) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    let keyring = show_secrets.then(|| workspace.keyring(&stack, console));
    let deployment = match version {
        Some(version) => workspace.backend()?.export_version(&stack, version, keyring.as_ref(), to_pulumi)?,
        None => workspace.backend()?.export(&stack, keyring.as_ref(), to_pulumi)?,
    };
    match file {
        Some(file) => stdio::write_file(file, deployment.trim_end()),
        None => stdio::write_line(deployment.trim_end()),
    }
}
