//! Reads a stack's state, and derives its key, while the manifests are parsed.

use tokio::task::JoinHandle;
use windlass_model::Snapshot;
use windlass_state::{Error as StateError, SecretError, StackName};

use crate::error::Error;
use crate::stdio::Console;
use crate::workspace::Workspace;

pub struct ReadAhead(JoinHandle<Result<Snapshot, StateError>>);

impl ReadAhead {
    /// It never prompts, since a broken manifest may end the command in the middle of that.
    pub fn start(workspace: &Workspace, stack: &StackName) -> Result<Self, Error> {
        let (backend, keyring) = (workspace.backend()?, workspace.keyring(stack, &Console::new(true)));
        let stack = stack.clone();
        Ok(Self(tokio::task::spawn_blocking(move || backend.read(&stack, &keyring))))
    }

    /// `None` if the state must be read again, by someone who may ask for the passphrase.
    pub async fn finish(self) -> Option<Result<Snapshot, StateError>> {
        self.0.await.ok().filter(|read| !matches!(read, Err(StateError::Secret(SecretError::NoPassphrase(_)))))
    }
}
