//! State on disk: snapshot, journal, locks and encryption.
//!
//! A [`Backend`] holds stacks. Opening one locks it and gives its snapshot and a [`StackStore`] for the engine to write
//! to; reading one takes no lock. A [`Keyring`] supplies the keys for secrets, in state and in configuration.
//! `docs/state.md` specifies the files.

mod backend;
mod disk;
mod error;
mod export;
mod folder;
mod format;
mod keyring;
mod lock;
mod name;
mod sealed;
mod store;
#[cfg(test)]
mod tests;

pub use backend::{Backend, Listed, Summary, find_pulumi_stack};
pub use error::Error;
pub use keyring::{Crypter, Keyring, PassphraseError, Purpose, SecretError};
pub use name::StackName;
pub use sealed::Sealed;
pub use store::StackStore;
