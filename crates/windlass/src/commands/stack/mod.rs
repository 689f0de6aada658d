//! `windlass stack` and its subcommands.

mod export;
mod graph;
mod history;
mod import;
mod lifecycle;
mod list;
pub mod migrate;
mod output;
mod rename;
mod secrets;
mod summary;
mod tag;

use std::path::PathBuf;

use clap::Subcommand;
use jiff::Timestamp;
use windlass_pulumi::ORGANIZATION;
use windlass_state::StackName;

use crate::args::{Locking, Target};
use crate::error::Error;
use crate::passphrase;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;
use lifecycle::Remove;
pub(super) use lifecycle::init;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    show: summary::Args,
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
        None => summary::run(workspace, &show, console),
        Some(Command::Init { no_select, copy_config_from: None, .. }) => init(workspace, !no_select),
        Some(Command::Init { no_select, copy_config_from: Some(source), .. }) => {
            lifecycle::init_as_copy(workspace, &source, !no_select, console)
        }
        Some(Command::Select { create, .. }) => lifecycle::select(workspace, create),
        Some(Command::Ls(list)) => list::run(workspace, &list),
        Some(Command::Unselect) => lifecycle::unselect(workspace),
        Some(Command::Rename(args)) => rename::run(workspace, &args, console).await,
        Some(Command::Tag(command)) => tag::run(workspace, command).await,
        Some(Command::Rm(remove)) => lifecycle::rm(workspace, &remove, console).await,
        Some(Command::Output { shell: true, json: true, .. }) => {
            Err(Error::Usage("only one of --json and --shell may be set".to_owned()))
        }
        Some(Command::Output { name, shell: true, show_secrets, .. }) => {
            output::for_shell(&output::read(workspace, show_secrets || show.show_secrets, console)?, name.as_deref())
        }
        Some(Command::Output { name, json, show_secrets, .. }) => {
            output::print(&output::read(workspace, show_secrets || show.show_secrets, console)?, name.as_deref(), json)
        }
        Some(Command::Export { file, show_secrets, version }) => {
            export::run(workspace, file.as_deref(), version, show_secrets || show.show_secrets, console)
        }
        Some(Command::Graph(args)) => graph::run(workspace, &args),
        Some(Command::Import(args)) => import::import(workspace, &args, console).await,
        Some(Command::Migrate(args)) => migrate::migrate(workspace, &args, console).await,
        Some(Command::History(args)) => history::list(workspace, &args, console),
        Some(Command::Restore { yes, locking }) => history::restore(workspace, yes, locking, console).await,
        Some(Command::ChangeSecretsProvider(args)) => secrets::change(workspace, &args, console).await,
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
