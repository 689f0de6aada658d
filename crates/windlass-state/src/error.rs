//! What can go wrong with state.

use std::io;
use std::path::{Path, PathBuf};

use windlass_model::{IntegrityError, Urn};

use crate::format::{MAX_DEPTH, VERSION};
use crate::writer::KEPT_SNAPSHOTS;
use crate::{ImportError, SecretError, StackName};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the state has the new passphrase, but files under the old one remain: {0}; run this command again to finish"
    )]
    Uncleared(Box<Error>),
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
    #[error("Pulumi has locked the stack ({0}); wait for its run to end, or if that has died, run `pulumi cancel`")]
    LockedByPulumi(String),
    #[error("{place}: {cause}")]
    Checkpoint { place: String, cause: ImportError },
    #[error(
        "the renaming of stack '{}' was cut short; finish it with `windlass stack rename organization/{}/{} --stack {}`",
        .from.stack(), .to.project(), .to.stack(), .from.stack()
    )]
    HalfRenamed { from: StackName, to: StackName },
    #[error("{holder}, was asked to stop and has not yet done so")]
    StillRunning { holder: String },
    #[error("the stack's tags are damaged: {file}: {cause}; delete that file to start with none")]
    DamagedTags { file: String, cause: String },
    #[error("this run has lost the stack's lock: {0}; the next run settles whatever it had begun")]
    LockLost(&'static str),
    #[error(
        "{file} has state format version {version}, and this Windlass reads up to version {VERSION}; upgrade Windlass"
    )]
    NewerVersion { file: String, version: u64 },
    #[error("the state is damaged: {file}: {cause}. To return to the last good version, run `windlass stack restore`")]
    Damaged { file: String, cause: String },
    #[error("a file of the stack's history is damaged: {file}: {cause}")]
    DamagedHistory { file: String, cause: String },
    #[error(
        "no good version of the state is left in {0}; put back a copy of your own, or abandon the stack's resources \
         with `windlass stack rm --force`"
    )]
    NothingToRestore(String),
    #[error("the stack's history has no version {0}; `windlass stack history` lists those that it has")]
    NoSuchVersion(u64),
    #[error("the state of version {0} is no longer kept: a stack keeps its last {KEPT_SNAPSHOTS} snapshots")]
    VersionExpired(u64),
    #[error("cannot use the backend: {0}")]
    Settings(String),
    #[error(
        "{0} does not honour conditional writes (If-None-Match and If-Match), so two runs could overwrite each \
         other's state there; upgrade the server, or use another backend"
    )]
    Unconditional(String),
    #[error("cannot {action} {place}: {cause}")]
    Remote { action: &'static str, place: String, cause: String },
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
