//! The configuration that a run uses: the stack's file, or the one that `--config-file` names, and `--config`.

use std::path::{Path, PathBuf};

use clap::Args;
use windlass_engine::Config;
use windlass_pulumi::project::{ConfigKey, Project, StackFile};
use windlass_state::{Keyring, StackName};

use crate::error::Error;
use crate::workspace::Workspace;
use crate::{display, passphrase};

#[derive(Args, Clone)]
pub struct ConfigArgs {
    /// Set a value, which a run saves in the stack's file (repeatable)
    #[arg(short = 'c', long, value_name = "KEY=VALUE", help_heading = "Configuration")]
    config: Vec<String>,
    /// Take the keys of --config as paths into lists and maps
    #[arg(long, help_heading = "Configuration")]
    config_path: bool,
    /// Use this file in place of Pulumi.STACK.yaml
    #[arg(long, value_name = "FILE", help_heading = "Configuration")]
    config_file: Option<PathBuf>,
    /// How secrets are encrypted: `passphrase`
    #[arg(long, value_name = "KIND", value_parser = passphrase::parse_provider, hide = true)]
    secrets_provider: Option<String>,
}

/// Whether the values of `--config` reach the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saving {
    Save,
    Discard,
}

impl ConfigArgs {
    /// What the stack's program receives, and the file's salt. A secret in it needs the passphrase.
    pub fn load(
        &self,
        workspace: &Workspace,
        stack: &StackName,
        keyring: &Keyring,
        saving: Saving,
    ) -> Result<(Config, Option<String>), Error> {
        let is_given = self.config_file.is_some() || !self.config.is_empty();
        let project = match workspace.project_of(stack) {
            Some(project) => project,
            None if !is_given => return Ok((Config::new(), None)),
            None if workspace.is_app() => {
                return Err(Error::Usage(
                    "an app has no configuration, so it takes no --config or --config-file".into(),
                ));
            }
            None => workspace.require_project_of(stack)?,
        };
        if let Some(range) = &project.required_pulumi_version {
            display::print_warning(format!("`requiredPulumiVersion: {range}` has no effect in Windlass"));
        }
        let mut file = open(project, stack, self.config_file.as_deref(), !self.config.is_empty())?;
        for pair in &self.config {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            file.set(&ConfigKey::parse(key, &project.name, self.config_path)?, value)?;
        }
        let values = project.config(stack.stack(), &file)?;
        let config = values.resolve(&passphrase::decrypter(keyring, &file, values.has_secrets())?)?;
        if saving == Saving::Save && !self.config.is_empty() {
            file.save()?;
        }
        Ok((config, file.salt().map(str::to_owned)))
    }
}

/// The stack's own file may be missing. One that is `named` may not, unless it is about to be written: a mistyped name
/// would deploy with no configuration.
pub fn open(project: &Project, stack: &StackName, named: Option<&Path>, writes: bool) -> Result<StackFile, Error> {
    match named {
        None => Ok(project.stack_file(stack.stack())?),
        Some(path) if writes || path.exists() => Ok(project.stack_file_at(path)?),
        Some(path) => Err(Error::Failed(format!("--config-file names {}, which does not exist", path.display()))),
    }
}
