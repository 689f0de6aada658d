//! `windlass config` and its subcommands.

mod edit;
mod transfer;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::{Map, Value as Json, json};
use windlass_pulumi::project::{ConfigKey, Project, StackFile};
use windlass_state::{Keyring, StackName};

use crate::args::Target;
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;
use crate::{passphrase, stack_config};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The stack [default: the selected one]
    #[arg(short, long, global = true, value_name = "NAME")]
    stack: Option<String>,
    /// Use this file in place of Pulumi.STACK.yaml
    #[arg(long, global = true, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print one value, in clear
    Get {
        #[command(flatten)]
        key: Key,
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Set one value
    Set(edit::Set),
    /// Set several values
    SetAll(edit::SetAll),
    /// Remove one value
    #[command(aliases = ["remove", "delete"])]
    Rm(Key),
    /// Remove several values
    #[command(aliases = ["remove-all", "delete-all"])]
    RmAll(edit::RemoveAll),
    /// Copy values to another stack
    #[command(alias = "copy")]
    Cp(transfer::CopyArgs),
    /// Put back the values that the stack's last update ran with
    Refresh {
        /// Keep no backup of the file
        #[arg(short, long)]
        force: bool,
    },
}

#[derive(clap::Args)]
struct Key {
    /// `name` or `namespace:name`
    #[arg(value_name = "KEY")]
    name: String,
    /// Take KEY as a path into a list or map, such as `db.hosts[0]`
    #[arg(long)]
    path: bool,
}

struct Context<'a> {
    workspace: &'a Workspace,
    project: &'a Project,
    stack: StackName,
    file: StackFile,
    keyring: Keyring,
}

pub fn run(args: Args, console: &Console) -> Result<(), Error> {
    let workspace = &Workspace::new(&Target { stack: args.stack, ..Target::default() })?;
    let writes = matches!(args.command, Some(Command::Set(_) | Command::SetAll(_) | Command::Refresh { .. }));
    let mut context =
        Context::new(workspace, workspace.existing_stack()?, args.config_file.as_deref(), writes, console)?;
    match args.command {
        None => context.list(args.show_secrets, args.json),
        Some(Command::Get { key, json }) => context.get(&key, json || args.json),
        Some(Command::Set(set)) => context.set(&set, console),
        Some(Command::SetAll(all)) => context.set_all(&all),
        Some(Command::Rm(key)) => context.remove(&[key.name], key.path),
        Some(Command::RmAll(all)) => context.remove_all(&all),
        Some(Command::Cp(copy)) => context.copy(&copy, console),
        Some(Command::Refresh { force }) => context.refresh(force),
    }
}

/// Gives `to` all of the configuration of `from`.
pub fn copy_all(workspace: &Workspace, from: StackName, to: StackName, console: &Console) -> Result<(), Error> {
    let source = Context::new(workspace, from, None, false, console)?;
    Context::new(workspace, to, None, true, console)?.take_from(&source, None)
}

impl<'a> Context<'a> {
    fn new(
        workspace: &'a Workspace,
        stack: StackName,
        named_file: Option<&Path>,
        writes: bool,
        console: &Console,
    ) -> Result<Self, Error> {
        let project = workspace.require_project_of(&stack)?;
        let file = stack_config::open(project, &stack, named_file, writes)?;
        Ok(Self { workspace, project, keyring: workspace.keyring(&stack, console), stack, file })
    }

    fn parse(&self, name: &str, as_path: bool) -> Result<ConfigKey, Error> {
        Ok(ConfigKey::parse(name, &self.project.name, as_path)?)
    }

    fn list(&self, show_secrets: bool, json: bool) -> Result<(), Error> {
        let config = self.project.config(self.stack.stack(), &self.file)?;
        let decrypt = passphrase::decrypter(&self.keyring, &self.file, show_secrets && config.has_secrets())?;
        let own_prefix = format!("{}:", self.project.name);
        let (mut entries, mut rows) = (Map::new(), Vec::new());
        for (key, value) in config.entries() {
            let opened = value.open(&decrypt)?;
            rows.push([key.strip_prefix(&own_prefix).unwrap_or(key).to_owned(), opened.0.clone()]);
            let is_hidden = value.is_secret() && !show_secrets;
            let entry = if is_hidden { json!({"secret": true}) } else { to_json(opened, value.is_secret()) };
            entries.insert(key.to_owned(), entry);
        }
        if json { stdio::write_json(&entries.into()) } else { stdio::write_table("", ["KEY", "VALUE"], rows) }
    }

    fn get(&self, key: &Key, json: bool) -> Result<(), Error> {
        let config = self.project.config(self.stack.stack(), &self.file)?;
        let value = config.get(&self.parse(&key.name, key.path)?).ok_or_else(|| self.not_found(&key.name))?;
        let opened = value.open(&passphrase::decrypter(&self.keyring, &self.file, value.is_secret())?)?;
        if json { stdio::write_json(&to_json(opened, value.is_secret())) } else { stdio::write_line(&opened.0) }
    }

    fn not_found(&self, name: &str) -> Error {
        Error::hinted(
            format!("configuration key '{name}' not found for stack '{}'", self.stack.stack()),
            "`windlass config` lists the keys",
        )
    }
}

fn to_json((text, structure): (String, Option<Json>), secret: bool) -> Json {
    let mut entry = json!({"value": text, "secret": secret});
    if let Some(structure) = structure {
        entry["objectValue"] = structure;
    }
    entry
}
