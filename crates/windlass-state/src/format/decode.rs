//! From a snapshot's bytes and a journal's to the state that they stand for.

use std::sync::Arc;

use jiff::Timestamp;
use windlass_model::{EntryId, Record, Resource, Snapshot, Value};

use super::Fault;
use super::lines::LineReader;
use super::v1::{JournalHeader, Line, SnapshotHeader};
use super::value::{self, Properties};
use crate::{Keyring, SecretError};

/// A stack's state as stored.
#[derive(Clone)]
pub(crate) struct Stored {
    /// Each secret in it holds its envelope, not its content.
    pub snapshot: Snapshot,
    pub serial: u64,
    pub salt: Option<String>,
    /// `None` before the first update.
    pub updated: Option<Timestamp>,
}

impl Stored {
    /// The state of a new stack.
    pub fn empty(lineage: String) -> Self {
        Self { snapshot: Snapshot::new(lineage), serial: 0, salt: None, updated: None }
    }

    /// The state that a stack's first journal continues.
    pub fn before(journal: &[u8]) -> Result<Self, Fault> {
        Ok(Self::empty(LineReader::start(journal)?.require::<JournalHeader>()?.lineage.into()))
    }

    pub fn decode(snapshot: &[u8]) -> Result<Self, Fault> {
        let mut lines = LineReader::start(snapshot)?;
        let header: SnapshotHeader = lines.require()?;
        let mut stored = Self {
            snapshot: Snapshot::new(header.lineage.into()),
            serial: header.serial,
            salt: header.salt.map(String::from),
            updated: Some(header.written),
        };
        for _ in 0..header.entries {
            stored.apply(lines.require()?, &lines)?;
        }
        lines.finish().map(|()| stored)
    }

    /// After a fault, the lines before it have been applied.
    pub fn replay(&mut self, journal: &[u8]) -> Result<(), Fault> {
        let mut lines = LineReader::start(journal)?;
        let Some(header) = lines.next::<JournalHeader>()? else { return Ok(()) };
        if header.lineage != self.snapshot.lineage() {
            return Err(Fault::Mismatch(format!("it belongs to another stack (lineage {})", header.lineage)));
        }
        if header.serial != self.serial {
            let (wanted, found) = (header.serial, self.serial);
            return Err(Fault::Mismatch(format!("it continues snapshot {wanted}, not snapshot {found}")));
        }
        self.updated = Some(header.started);
        while let Some(line) = lines.next()? {
            self.apply(line, &lines)?;
        }
        self.snapshot.drop_dangling_links();
        Ok(())
    }

    fn apply(&mut self, line: Line<'_, Properties>, lines: &LineReader<'_>) -> Result<(), Fault> {
        match line {
            Line::Put(entry) => self.snapshot.apply(entry.into_record().map_err(|error| lines.damage(error))?),
            Line::Mark(id, stage) => self.snapshot.apply(Record::Mark(EntryId(id), stage.into())),
            Line::Remove(id) => self.snapshot.apply(Record::Remove(EntryId(id))),
            Line::Salt(salt) => self.salt = Some(salt.into()),
        }
        Ok(())
    }

    /// Unlocks the keyring only if there is a secret.
    pub fn decrypt(self, keyring: &Keyring) -> Result<Snapshot, SecretError> {
        let salt = self.salt.clone();
        self.open_secrets(|envelope| {
            let salt = salt.as_deref().ok_or(SecretError::MalformedSalt)?;
            value::decrypt(envelope, &keyring.unlock(Some(salt))?)
        })
    }

    /// The snapshot with each envelope replaced by what `open` makes of it.
    pub fn open_secrets<E>(self, open: impl Fn(&Value) -> Result<Value, E>) -> Result<Snapshot, E> {
        let mut snapshot = self.snapshot;
        let holders = snapshot.entries().filter(|(_, resource)| resource.properties().any(Value::contains_secret));
        for (id, resource) in holders.map(|(id, resource)| (id, Arc::clone(resource))).collect::<Vec<_>>() {
            let mut resource = Resource::clone(&resource);
            resource.properties_mut().try_for_each(|value| open_within(value, &open))?;
            snapshot.apply(Record::Put(id, resource.into()));
        }
        Ok(snapshot)
    }
}

pub(super) fn open_within<E>(value: &mut Value, open: &impl Fn(&Value) -> Result<Value, E>) -> Result<(), E> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| open_within(item, open)),
        Value::Object(members) => members.values_mut().try_for_each(|member| open_within(member, open)),
        Value::Secret(envelope) => open(envelope).map(|content| **envelope = content),
        _ => Ok(()),
    }
}
