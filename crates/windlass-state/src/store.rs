//! A stack that is open for writing.

use std::fs::File;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use windlass_engine::{Store, StoreError};
use windlass_model::{Record, Snapshot};

use crate::folder::Folder;
use crate::format::Encoder;
use crate::lock::Lock;
use crate::{Error, Keyring};

/// Holds the stack's lock until it is dropped.
pub struct StackStore(Arc<Mutex<Writer>>);

struct Writer {
    folder: Folder,
    encoder: Encoder,
    journal: Option<File>,
    /// A write failed, so the files may be behind the encoder. Only a new snapshot brings them together.
    diverged: bool,
    _lock: Lock,
}

impl StackStore {
    pub(crate) fn open(
        folder: Folder,
        lock: Lock,
        keyring: Keyring,
        salt: Option<String>,
    ) -> Result<(Snapshot, Self), Error> {
        let stored = folder.load()?;
        let (serial, salt) = (stored.serial, stored.salt.clone().or(salt));
        let snapshot = stored.decrypt(&keyring)?;
        let encoder = Encoder::new(snapshot.lineage().to_owned(), serial, keyring, salt);
        let mut writer = Writer { folder, encoder, journal: None, diverged: false, _lock: lock };
        // A crash's journal may end in a torn line, and may name entries whose ids the new run will reuse.
        if writer.folder.has_journal()? {
            writer.checkpoint(snapshot.clone())?;
        }
        Ok((snapshot, Self(Arc::new(Mutex::new(writer)))))
    }

    /// Gets the key for this stack's secrets now, so that no prompt or failure comes in the middle of a run.
    /// Stores nothing.
    pub async fn unlock(&self) -> Result<(), Error> {
        self.with_writer(|writer| writer.encoder.unlock().map(drop)).await
    }

    /// The guard travels with the work, so writes stay in order and under the lock even if the caller stops waiting.
    async fn with_writer(
        &self,
        work: impl FnOnce(&mut Writer) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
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

impl Writer {
    fn append(&mut self, records: &[Record]) -> Result<(), Error> {
        if self.diverged {
            return Err(Error::NeedsCheckpoint);
        }
        if records.is_empty() {
            return Ok(());
        }
        let bytes = self.encoder.records(records)?;
        let result = self.folder.append(&mut self.journal, &bytes);
        self.diverged = result.is_err();
        result
    }

    fn checkpoint(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        let bytes = self.encoder.snapshot(snapshot)?;
        self.journal = None;
        let result = self.folder.replace_snapshot(&bytes);
        self.diverged = result.is_err();
        result
    }
}
