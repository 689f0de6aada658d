//! Why a command failed, and the exit code that Pulumi gives for it.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use windlass_engine::Verdict;
use windlass_state::{Error as StateError, ImportError, SecretError};

use crate::commands::sandbox;
use crate::{display, env_vars};

const EXIT_FAILED: u8 = 1;
const EXIT_USAGE: u8 = 2;
const EXIT_NO_STACK: u8 = 6;
const EXIT_CHANGES: u8 = 7;
pub const EXIT_CANCELLED: u8 = 8;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    #[error("{message}")]
    Hinted { message: String, hint: &'static str },
    #[error("no Pulumi.yaml project file found in {} or above it", .0.display())]
    NoProject(PathBuf),
    #[error("no stack selected; specify a stack name with --stack")]
    NoStackSelected,
    #[error("no stack named '{stack}' found")]
    NoStack { stack: String, hint: String },
    #[error("no changes were expected but changes {0}")]
    UnexpectedChanges(&'static str),
    #[error("the stack has drifted")]
    Drifted,
    /// The display has told the errors themselves. If the run `is_recorded`, the state has the steps that it finished.
    #[error("{noun} failed after {}{}", display::duration(*elapsed), culprit(*verdict))]
    RunFailed { noun: &'static str, verdict: Verdict, elapsed: Duration, is_recorded: bool },
    #[error("{0} cancelled")]
    Cancelled(&'static str),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error(transparent)]
    Project(#[from] windlass_pulumi::project::ProjectError),
    #[error(transparent)]
    Runtime(#[from] windlass_pulumi::RuntimeError),
    #[error(transparent)]
    Launch(#[from] windlass_pulumi::LaunchError),
    #[error(transparent)]
    EventLog(#[from] windlass_pulumi::automation::EventLogError),
    #[error(transparent)]
    Plugin(#[from] windlass_pulumi::plugin::PluginError),
    #[error(transparent)]
    Manifests(#[from] windlass_programs::LoadError),
    #[error(transparent)]
    Yaml(#[from] windlass_programs::YamlError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    #[error(transparent)]
    Provider(#[from] windlass_terraform::ServeError),
}

impl Error {
    /// A failure, and what to do next.
    pub fn hinted(message: String, hint: &'static str) -> Self {
        Self::Hinted { message, hint }
    }

    /// Pulumi reserves 4 for a failed resource, but exits with 1.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) => EXIT_USAGE,
            Self::NoStackSelected | Self::NoStack { .. } | Self::State(StateError::NotFound(_)) => EXIT_NO_STACK,
            Self::UnexpectedChanges(_) | Self::Drifted => EXIT_CHANGES,
            Self::Cancelled(_) => EXIT_CANCELLED,
            _ => EXIT_FAILED,
        }
    }

    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Hinted { hint, .. } => (*hint).to_owned(),
            Self::NoProject(_) => "name a project's folder with -C, or an app with --app NAME".to_owned(),
            Self::NoStackSelected => {
                "make one with `windlass stack init NAME`, or choose one with `stack select`".into()
            }
            Self::NoStack { hint, .. } => hint.clone(),
            Self::RunFailed { verdict: Verdict::StoreFailed, .. } => {
                "once the backend works, run the command again: it settles what was under way".into()
            }
            Self::RunFailed { is_recorded: true, .. } => {
                "finished steps are recorded: fix the cause, then run the command again".into()
            }
            Self::Cancelled("update" | "destroy") => "run the command again to finish what is left".into(),
            Self::UnexpectedChanges(_) => "to allow them, leave out --expect-no-changes".into(),
            Self::State(StateError::NotFound(_)) => "`windlass stack ls` lists the stacks that exist".into(),
            Self::State(StateError::AlreadyExists(_)) => "choose another name, or use that stack with --stack".into(),
            Self::State(StateError::StillRunning { .. }) => "wait for it with --lock-wait, or end that process".into(),
            Self::State(StateError::Remote { .. } | StateError::Settings(_)) => {
                "check the backend's URL and credentials; `windlass login` chooses another backend".into()
            }
            Self::Import(ImportError::NotJson(_) | ImportError::Malformed(_)) => {
                "give it what `windlass stack export` or `pulumi stack export` printed".into()
            }
            Self::State(StateError::Locked { .. }) => {
                "wait for it with --lock-wait, as in `--lock-wait 5m`, or stop it with `windlass cancel`".to_owned()
            }
            Self::Secret(SecretError::WrongPassphrase)
            | Self::State(StateError::Secret(SecretError::WrongPassphrase)) => {
                format!("set {} or {} to the stack's passphrase", env_vars::PASSPHRASE, env_vars::PASSPHRASE_FILE)
            }
            _ => return None,
        })
    }
}

fn culprit(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::ProgramFailed => ": the program did not complete",
        Verdict::StoreFailed => ": the state could not be stored",
        _ => "",
    }
}

pub trait IoContext<T> {
    /// Completes "cannot `action`".
    fn cannot(self, action: impl Into<String>) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: impl Into<String>) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action: action.into(), cause })
    }
}
