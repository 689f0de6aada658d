//! The subcommands that set and remove values. Each saves the file once, so it makes all of its changes or none.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read};

use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Number, Value as Json};
use windlass_pulumi::project::ConfigKey;
use windlass_state::Crypter;

use super::{Context, Key};
use crate::display;
use crate::error::{Error, IoContext};
use crate::stdio::{self, Console};

/// Far more than a program can receive.
const MAX_VALUE_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
pub struct Set {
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
    /// Store the value with this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<Kind>,
    /// Keep the final newline of standard input
    #[arg(long)]
    raw: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    String,
    Int,
    Bool,
    Float,
}

#[derive(clap::Args)]
pub struct SetAll {
    /// Set a value in clear (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    plaintext: Vec<String>,
    /// Set an encrypted value (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    secret: Vec<String>,
    /// Take the keys as paths into lists and maps
    #[arg(long)]
    path: bool,
    /// Set the values of this text, in the form that `config --json` prints
    #[arg(long, value_name = "JSON")]
    json: Option<String>,
}

#[derive(clap::Args)]
pub struct RemoveAll {
    /// The keys to remove
    #[arg(value_name = "KEY", required = true)]
    names: Vec<String>,
    /// Take the keys as paths into lists and maps
    #[arg(long)]
    path: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonEntry {
    value: Option<String>,
    object_value: Option<Json>,
    #[serde(default)]
    secret: bool,
}

impl Kind {
    fn parse(self, text: &str) -> Result<Json, Error> {
        let (value, wanted) = match self {
            Self::String => (Some(text.into()), "text"),
            Self::Int => (text.parse::<i64>().ok().map(Json::from), "a whole number"),
            Self::Bool => (text.to_lowercase().parse().ok().map(Json::Bool), "true or false"),
            Self::Float => (text.parse().ok().and_then(Number::from_f64).map(Json::Number), "a finite number"),
        };
        value.ok_or_else(|| Error::Failed(format!("with this --type the value must be {wanted}")))
    }
}

impl Context<'_> {
    pub(super) fn set(&mut self, set: &Set, console: &Console) -> Result<(), Error> {
        if set.secret && (set.plaintext || set.kind.is_some()) {
            return Err(Error::Usage("--secret cannot be used together with --plaintext or --type".to_owned()));
        }
        let key = self.parse(&set.key.name, set.key.path)?;
        let value = set.value.clone().map_or_else(|| read_value(set, console), Ok)?;
        match set.kind {
            _ if set.secret => self.set_secret(&key, &value)?,
            Some(kind) => self.file.put(&key, kind.parse(&value)?)?,
            None => self.file.set(&key, &value)?,
        }
        if !set.secret && !set.plaintext && looks_like_secret(&set.key.name, &value) {
            display::print_warning(format!("'{key}' looks like a secret and is stored in clear; --secret encrypts it"));
        }
        Ok(self.file.save()?)
    }

    pub(super) fn set_all(&mut self, all: &SetAll) -> Result<(), Error> {
        if all.json.is_some() && (all.path || !all.plaintext.is_empty() || !all.secret.is_empty()) {
            return Err(Error::Usage("--json cannot be used together with --plaintext, --secret or --path".into()));
        }
        for pair in &all.plaintext {
            let (name, value) = split_pair(pair)?;
            self.file.set(&self.parse(name, all.path)?, value)?;
        }
        for pair in &all.secret {
            let (name, value) = split_pair(pair)?;
            self.set_secret(&self.parse(name, all.path)?, value)?;
        }
        all.json.iter().try_for_each(|json| self.set_json(json))?;
        Ok(self.file.save()?)
    }

    fn set_json(&mut self, json: &str) -> Result<(), Error> {
        // The parser's own message may quote a secret.
        let entries: BTreeMap<String, JsonEntry> = serde_json::from_str(json).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            Error::Usage(format!("--json is not what `config --json` prints, at line {line}, column {column}"))
        })?;
        for (name, JsonEntry { value, object_value, secret }) in entries {
            let key = self.parse(&name, false)?;
            let text = value.or_else(|| object_value.as_ref().map(Json::to_string));
            let text = text.ok_or_else(|| Error::Usage(format!("'{name}' has no `value` in --json")))?;
            match object_value {
                _ if secret => self.set_secret(&key, &text)?,
                Some(structure) => self.file.put(&key, serde_json::from_str(&text).unwrap_or(structure))?,
                None => self.file.set(&key, &text)?,
            }
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, names: &[String], as_paths: bool) -> Result<(), Error> {
        for name in names {
            self.file.remove(&self.parse(name, as_paths)?)?;
        }
        Ok(self.file.save()?)
    }

    pub(super) fn remove_all(&mut self, all: &RemoveAll) -> Result<(), Error> {
        self.remove(&all.names, all.path)
    }

    pub(super) fn set_secret(&mut self, key: &ConfigKey, value: &str) -> Result<(), Error> {
        let ciphertext = self.crypter()?.encrypt(value)?;
        Ok(self.file.set_secret(key, &ciphertext)?)
    }

    /// Gives the file a salt, if it has none.
    pub(super) fn crypter(&mut self) -> Result<Crypter, Error> {
        if let Some(salt) = self.file.salt() {
            return Ok(self.keyring.unlock(Some(salt))?);
        }
        // The state may have a passphrase already, and a stack has only one.
        let crypter = self.keyring.unlock(self.workspace.backend()?.salt(&self.stack)?.as_deref())?;
        self.file.set_salt(crypter.salt())?;
        Ok(crypter)
    }
}

/// A key that holds `=` is written in quotes.
fn split_pair(pair: &str) -> Result<(&str, &str), Error> {
    let parts = match pair.split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => rest.split_once(&format!("{quote}=")),
        _ => pair.split_once('='),
    };
    parts.ok_or_else(|| Error::Failed("--plaintext and --secret take KEY=VALUE".to_owned()))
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
