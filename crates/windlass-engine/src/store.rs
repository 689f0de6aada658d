//! Where a run's records go.

use async_trait::async_trait;
use windlass_model::{Record, Snapshot};

pub type StoreError = Box<dyn std::error::Error + Send + Sync>;

/// One stack's state, locked for writing.
#[async_trait]
pub trait Store: Send {
    /// Adds records to the journal, in order. They are durable when this returns `Ok`. After an error or a crash, the
    /// journal holds some prefix of them, and the engine appends nothing more before a checkpoint.
    async fn append(&mut self, records: Vec<Record>) -> Result<(), StoreError>;

    /// Atomically replaces the stored snapshot and its journal. After an error or a crash, either the old pair or the
    /// new snapshot is there.
    async fn checkpoint(&mut self, snapshot: Snapshot) -> Result<(), StoreError>;
}
