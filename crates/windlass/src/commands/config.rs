//! `windlass config` and its subcommands.

use std::io::{self, IsTerminal, Read};

use clap::Subcommand;
use serde_json::{Map, Value as Json, json};
use windlass_pulumi::project::{ConfigKey, Project, StackFile};
use windlass_state::{Keyring, StackName};

use crate::args::Target;
use crate::error::{Error, IoContext};
use crate::stdio::{self, Console};
use crate::workspace::Workspace;
use crate::{display, passphrase};

/// Far more than a program can receive.
const MAX_VALUE_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The stack [default: the selected one]
    #[arg(short, long, global = true, value_name = "NAME")]
    stack: Option<String>,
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
    Set(Set),
    /// Remove one value
    #[command(aliases = ["remove", "delete"])]
    Rm(Key),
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

#[derive(clap::Args)]
struct Set {
    #[command(flatten)]
    key: Key,
    /// The value [default: read from standard input or a prompt]
    value: Option<String>,
    /// Encrypt the value
    #[arg(long)]
    secret: bool,
    /// Store the value in clear, even if it looks like a secret
    #[arg(long)]
    plaintext: bool,
    /// Keep the final newline of standard input
    #[arg(long)]
    raw: bool,
}

struct Context<'a> {
    workspace: &'a Workspace,
    project: &'a Project,
    stack: &'a StackName,
    file: StackFile,
    keyring: Keyring,
}

pub fn run(args: Args, console: &Console) -> Result<(), Error> {
    let workspace = &Workspace::new(&Target { stack: args.stack, ..Target::default() })?;
    let stack = &workspace.existing_stack()?;
    let project = workspace.require_project_of(stack)?;
    let (file, keyring) = (project.stack_file(stack.stack())?, workspace.keyring(stack, console));
    let mut context = Context { workspace, project, stack, file, keyring };
    match args.command {
        None => context.list(args.show_secrets, args.json),
        Some(Command::Get { key, json }) => context.get(&key, json || args.json),
        Some(Command::Set(set)) => context.set(&set, console),
        Some(Command::Rm(key)) => context.remove(&key),
    }
}

impl Context<'_> {
    fn parse(&self, key: &Key) -> Result<ConfigKey, Error> {
        Ok(ConfigKey::parse(&key.name, &self.project.name, key.path)?)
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
        let Some(value) = config.get(&self.parse(key)?) else {
            let (key, stack) = (&key.name, self.stack.stack());
            return Err(Error::Failed(format!("configuration key '{key}' not found for stack '{stack}'")));
        };
        let opened = value.open(&passphrase::decrypter(&self.keyring, &self.file, value.is_secret())?)?;
        if json { stdio::write_json(&to_json(opened, value.is_secret())) } else { stdio::write_line(&opened.0) }
    }

    fn set(&mut self, set: &Set, console: &Console) -> Result<(), Error> {
        if set.secret && set.plaintext {
            return Err(Error::Usage("--secret and --plaintext cannot be used together".to_owned()));
        }
        let key = self.parse(&set.key)?;
        let value = set.value.clone().map_or_else(|| read_value(set, console), Ok)?;
        if set.secret {
            let salt = match self.file.salt() {
                Some(salt) => Some(salt.to_owned()),
                // The state may have a passphrase already, and a stack has only one.
                None => self.workspace.backend()?.salt(self.stack)?,
            };
            let crypter = self.keyring.unlock(salt.as_deref())?;
            self.file.set_salt(crypter.salt())?;
            self.file.set_secret(&key, &crypter.encrypt(&value)?)?;
        } else {
            self.file.set(&key, &value)?;
            if !set.plaintext && looks_like_secret(&set.key.name, &value) {
                display::print_warning(format!(
                    "'{key}' looks like a secret and is stored in clear; --secret encrypts it"
                ));
            }
        }
        Ok(self.file.save()?)
    }

    fn remove(&mut self, key: &Key) -> Result<(), Error> {
        self.file.remove(&self.parse(key)?)?;
        Ok(self.file.save()?)
    }
}

fn to_json((text, structure): (String, Option<Json>), secret: bool) -> Json {
    let mut entry = json!({"value": text, "secret": secret});
    if let Some(structure) = structure {
        entry["objectValue"] = structure;
    }
    entry
}

fn read_value(set: &Set, console: &Console) -> Result<String, Error> {
    if io::stdin().is_terminal() {
        return match (console.is_interactive(), set.secret) {
            (false, _) => Err(Error::Usage("config value must be specified in non-interactive mode".to_owned())),
            (true, true) => stdio::ask_hidden("value:"),
            (true, false) => stdio::ask("value:"),
        };
    }
    let mut bytes = Vec::new();
    io::stdin().take(MAX_VALUE_BYTES as u64 + 1).read_to_end(&mut bytes).cannot("read standard input")?;
    match encoding_rs::UTF_8.decode(&bytes) {
        _ if bytes.len() > MAX_VALUE_BYTES => Err(Error::Failed("the value is larger than 4 MiB".to_owned())),
        (_, _, true) => Err(Error::Failed("the value is not UTF-8 text; encode binary data as base64".to_owned())),
        (text, ..) if set.raw => Ok(text.into_owned()),
        (text, ..) => Ok(stdio::without_line_ending(&text).to_owned()),
    }
}

fn looks_like_secret(key: &str, value: &str) -> bool {
    let key = key.to_lowercase();
    ["pass", "pwd", "secret", "token"].iter().any(|word| key.contains(word))
        && value.len() >= 8
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(char::is_alphabetic)
}
