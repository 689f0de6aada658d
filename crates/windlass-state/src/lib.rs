//! State: snapshot, journal, history, backends, locks and encryption.
//!
//! A [`Backend`] holds stacks. Opening one locks it and gives its snapshot and a [`StackStore`] for the engine to write
//! to; reading one takes no lock. A [`Keyring`] supplies the keys for secrets, in state and in configuration.
//! `docs/state-format.md` specifies the files, and `docs/backends.md` the places that can keep them.

mod backend;
mod error;
mod export;
mod format;
mod history;
mod import;
mod keyring;
mod lock;
mod name;
mod pulumi;
mod rename;
mod restore;
mod rotate;
mod sealed;
mod stack;
mod storage;
mod store;
mod tags;
#[cfg(test)]
mod tests;
mod writer;

pub use backend::{Backend, Listed, Summary, find_pulumi_stack};
pub use error::Error;
pub use format::{Ending, Origin, Update};
pub use import::{Deployment, ImportError};
pub use keyring::{Crypter, Keyring, PassphraseError, Purpose, SecretError};
pub use lock::{CancelProbe, user_name};
pub use name::StackName;
pub use pulumi::{Checkpoint, PulumiBackend};
pub use rename::{Renaming, with_urns};
pub use restore::Restored;
pub use sealed::Sealed;
pub use storage::{Notify, RemoteOptions};
pub use store::StackStore;
pub use tags::Tags;
