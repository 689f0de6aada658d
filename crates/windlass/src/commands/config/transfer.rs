//! The subcommands that fill a stack's file from elsewhere: from another stack, or from its own last update.

use std::fs;

use serde_json::Value as Json;
use windlass_state::SecretError;

use super::Context;
use crate::error::{Error, IoContext};
use crate::stdio::{self, Console};

#[derive(clap::Args)]
pub struct CopyArgs {
    /// The value to copy [default: all]
    key: Option<String>,
    /// The stack to copy to
    #[arg(short, long, value_name = "STACK")]
    dest: String,
    /// Take KEY as a path into a list or map
    #[arg(long)]
    path: bool,
}

impl Context<'_> {
    pub(super) fn copy(self, args: &CopyArgs, console: &Console) -> Result<(), Error> {
        let (workspace, stack) = (self.workspace, self.workspace.parse_stack(&args.dest)?);
        if stack == self.stack {
            return Err(Error::Usage("current stack and destination stack are the same".to_owned()));
        }
        if !workspace.backend()?.exists(&stack)? {
            return Err(workspace.no_stack(&stack)?);
        }
        let mut target = Context::new(workspace, stack, None, true, console)?;
        target.take_from(&self, args.key.as_deref().map(|key| (key, args.path)))
    }

    /// Copies one key or path, or everything. Secrets are encrypted again, under this stack's key.
    pub(super) fn take_from(&mut self, source: &Context<'_>, only: Option<(&str, bool)>) -> Result<(), Error> {
        let values = source.file.values();
        let names = only.map_or_else(|| values.keys().map(|name| (name.as_str(), false)).collect(), |key| vec![key]);
        for (name, is_path) in names {
            let key = self.parse(name, is_path)?;
            let mut value = key.get(&values).ok_or_else(|| source.not_found(name))?.clone();
            windlass_pulumi::project::replace_ciphertexts(&mut value, &mut |ciphertext| {
                let salt = source.file.salt().ok_or(SecretError::MalformedSalt)?;
                let plaintext = source.keyring.unlock(Some(salt))?.decrypt(ciphertext)?;
                Ok::<_, Error>(self.crypter()?.encrypt(&plaintext)?)
            })?;
            self.file.put(&key, value)?;
        }
        Ok(self.file.save()?)
    }

    /// The history has each value as the program received it, so a map that held a secret comes back as one secret.
    pub(super) fn refresh(&mut self, force: bool) -> Result<(), Error> {
        let backend = self.workspace.backend()?;
        let history = backend.history(&self.stack)?;
        let last =
            history.iter().find(|update| !["state", "restore", "import", "rename"].contains(&update.kind.as_str()));
        let last = last.ok_or_else(|| Error::Failed("no previous deployment to take the configuration from".into()))?;
        let config = backend.config_of(&self.stack, last, Some(&self.keyring))?;
        for name in self.file.values().keys().filter(|name| !config.contains_key(name)) {
            self.file.remove(&self.parse(name, false)?)?;
        }
        for (name, value) in &config {
            let (key, text) = (self.parse(name, false)?, value.as_str().unwrap_or_default());
            match serde_json::from_str(text) {
                _ if value.is_secret() => self.set_secret(&key, text)?,
                Ok(structure @ (Json::Array(_) | Json::Object(_)))
                    if serde_json::to_string(&structure).is_ok_and(|it| it == text) =>
                {
                    self.file.put(&key, structure)?;
                }
                _ => self.file.set(&key, text)?,
            }
        }
        if !force && self.file.path().exists() {
            let mut backup = self.file.path().with_added_extension("bak");
            while backup.exists() {
                backup.add_extension("bak");
            }
            fs::copy(self.file.path(), &backup).cannot(format!("write {}", backup.display()))?;
            stdio::write_line(&format!("backed up existing configuration file to {}", backup.display()))?;
        }
        self.file.save()?;
        stdio::write_line(&format!("refreshed configuration for stack '{}'", self.stack.stack()))
    }
}
