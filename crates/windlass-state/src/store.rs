//! A stack that is open for writing.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use windlass_engine::{Config, Store, StoreError};
use windlass_model::{Record, Snapshot};

use crate::format::Head;
use crate::writer::Writer;
use crate::{CancelProbe, Deployment, Ending, Error, Keyring, Origin};

/// Holds the stack's lock until it is dropped.
pub struct StackStore(Arc<Mutex<Writer>>, CancelProbe);

impl StackStore {
    pub(crate) fn new(writer: Writer) -> Self {
        let probe = writer.lock.cancel_probe();
        Self(Arc::new(Mutex::new(writer)), probe)
    }

    pub fn cancel_probe(&self) -> CancelProbe {
        Arc::clone(&self.1)
    }

    /// Gets the key for this stack's secrets now, so that no prompt or failure comes in the middle of a run.
    /// Stores nothing.
    pub async fn unlock(&self) -> Result<(), Error> {
        self.with_writer(|writer| writer.encoder.unlock().map(drop)).await
    }

    /// Adds an entry to the history. If it is never [finished](Self::finish), it is shown as [`Ending::Lost`].
    pub async fn begin(&self, kind: &str, message: &str, config: &Config) -> Result<(), Error> {
        let (kind, message, config) = (kind.to_owned(), message.to_owned(), config.clone());
        self.with_writer(move |writer| writer.begin(kind, &message, &config)).await
    }

    pub async fn finish(&self, ending: Ending, changes: BTreeMap<String, usize>) -> Result<(), Error> {
        self.with_writer(move |writer| writer.finish(ending, changes)).await
    }

    /// Replaces the whole state, as a new version in the history. An `origin` is recorded in the same step.
    pub async fn import(&self, deployment: Deployment, message: &str, origin: Option<Origin>) -> Result<(), Error> {
        let message = message.to_owned();
        self.with_writer(move |writer| writer.import(deployment, &message, origin)).await
    }

    /// Forgets where the stack was migrated from.
    pub async fn detach(&self) -> Result<(), Error> {
        self.with_writer(|writer| writer.commit(Head { origin: None, ..writer.head.clone() })).await
    }

    /// Encrypts the state and its history under `keyring`'s new salt, all in one step, and deletes the old files.
    /// Returns the files of the history that were too damaged to keep.
    pub async fn change_key(&self, keyring: &Keyring) -> Result<Vec<String>, Error> {
        let keyring = keyring.clone();
        self.with_writer(move |writer| writer.change_key(keyring)).await
    }

    /// The guard travels with the work, so writes stay in order and under the lock even if the caller stops waiting.
    async fn with_writer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Writer) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut writer = Arc::clone(&self.0).lock_owned().await;
        spawn_blocking(move || work(&mut writer)).await?
    }
}

#[async_trait]
impl Store for StackStore {
    async fn append(&mut self, records: Vec<Record>) -> Result<(), StoreError> {
        Ok(self.with_writer(move |writer| writer.append(&records)).await?)
    }

    async fn checkpoint(&mut self, snapshot: Snapshot) -> Result<(), StoreError> {
        Ok(self.with_writer(move |writer| writer.checkpoint(snapshot)).await?)
    }
}
