//! What can go wrong with state.

use std::io;
use std::path::{Path, PathBuf};

use windlass_model::{IntegrityError, Urn};

use crate::format::{MAX_DEPTH, VERSION};
use crate::{SecretError, StackName};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name:?} is not a valid {kind} name: {problem}")]
    InvalidName { kind: &'static str, name: String, problem: &'static str },
    #[error(
        "the name '{wanted}' differs only in case from the existing '{existing}', and some disks cannot tell them \
         apart; use '{existing}' or another name"
    )]
    CaseCollision { wanted: String, existing: String },
    #[error("no stack named '{}' found in project '{}'", .0.stack(), .0.project())]
    NotFound(StackName),
    #[error("stack '{}' already exists in project '{}'", .0.stack(), .0.project())]
    AlreadyExists(StackName),
    #[error(
        "stack '{}' still has resources ({resources}); destroy them first, or pass --force to abandon them",
        .name.stack()
    )]
    NotEmpty { name: StackName, resources: usize },
    #[error("the stack is currently locked by {holder}; the lock ends when that process does")]
    Locked { holder: String },
    #[error(
        "{} has state format version {version}, and this Windlass reads up to version {VERSION}; upgrade Windlass",
        .path.display()
    )]
    NewerVersion { path: PathBuf, version: u64 },
    #[error("the state is damaged: {}: {cause}. {remedy}", .path.display())]
    Damaged { path: PathBuf, cause: String, remedy: String },
    #[error("the state cannot be stored: {0}")]
    Integrity(#[from] IntegrityError),
    #[error("the state cannot be stored: {0} holds a value nested more than {MAX_DEPTH} levels deep")]
    TooDeep(Urn),
    #[error("the state cannot be stored: it belongs to another stack (lineage {found}, not {expected})")]
    ForeignSnapshot { found: String, expected: String },
    #[error("the journal takes no more records after a failed write, until a snapshot is stored")]
    NeedsCheckpoint,
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error("the state cannot be written as JSON: {0}")]
    Encode(#[from] serde_json::Error),
    #[error("cannot {action} {}: {cause}", .path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("work on the state was cut short: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

pub(crate) trait IoContext<T> {
    /// Completes "cannot `action` `path`".
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause })
    }
}
