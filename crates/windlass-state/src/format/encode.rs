//! From snapshots and records to the bytes to store.

use jiff::Timestamp;
use windlass_model::{EntryId, Map, Record, Resource, Snapshot};

use super::lines::LineWriter;
use super::v1::{Entry, JournalHeader, Line, SnapshotHeader};
use super::value::{Encrypted, Json, inspect};
use crate::{Crypter, Error, Keyring};

type LineOut<'a> = Line<'a, Json<'a, Map, Encrypted<'a>>>;

/// Encodes one stack's successive writes. A call that fails changes nothing, and the bytes of one that succeeds are
/// taken to be stored.
pub(crate) struct Encoder {
    lineage: String,
    /// Of the snapshot that is stored.
    serial: u64,
    keyring: Keyring,
    /// The salt to encrypt under. Without one, the keyring makes one.
    salt: Option<String>,
    salt_in_use: Option<String>,
    journal: Option<Journal>,
}

#[derive(Clone, Copy)]
struct Journal {
    lines: LineWriter,
    has_salt: bool,
}

impl Encoder {
    pub fn new(lineage: String, serial: u64, keyring: Keyring, salt: Option<String>) -> Self {
        Self { lineage, serial, keyring, salt, salt_in_use: None, journal: None }
    }

    pub fn unlock(&mut self) -> Result<Crypter, Error> {
        let crypter = self.keyring.unlock(self.salt.as_deref())?;
        self.salt_in_use = Some(crypter.salt().to_owned());
        Ok(crypter)
    }

    /// The salt of the key that was unlocked, if one was.
    pub fn salt_in_use(&self) -> Option<&String> {
        self.salt_in_use.as_ref()
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// Checks that the resources can be stored, and gets the key if they need it.
    fn prepare<'a>(&mut self, mut resources: impl Iterator<Item = &'a Resource>) -> Result<Option<Crypter>, Error> {
        let secret = resources.try_fold(false, |found, resource| inspect(resource).map(|secret| found || secret))?;
        secret.then(|| self.unlock()).transpose()
    }

    /// The next snapshot. Records after it start a new journal.
    pub fn snapshot(&mut self, mut snapshot: Snapshot) -> Result<Vec<u8>, Error> {
        if snapshot.lineage() != self.lineage {
            return Err(Error::ForeignSnapshot { found: snapshot.lineage().into(), expected: self.lineage.clone() });
        }
        let crypter = self.prepare(snapshot.entries().map(|(_, resource)| &**resource))?;
        snapshot.drop_dangling_links();
        snapshot.verify()?;
        let out = encode_snapshot(&snapshot, self.serial + 1, Timestamp::now(), crypter.as_ref())?;
        self.serial += 1;
        self.journal = None;
        Ok(out)
    }

    /// What to add to the journal, beginning with its header if these are its first records.
    pub fn records(&mut self, records: &[Record]) -> Result<Vec<u8>, Error> {
        let crypter = self.prepare(records.iter().filter_map(|record| match record {
            Record::Put(_, resource) => Some(&**resource),
            Record::Mark(..) | Record::Remove(_) => None,
        }))?;
        let mut out = Vec::new();
        let mut journal = self.journal.map_or_else(|| self.start_journal(&mut out), Ok)?;
        if let Some(crypter) = &crypter
            && !journal.has_salt
        {
            journal.lines.write(&mut out, &LineOut::Salt(crypter.salt().into()))?;
            journal.has_salt = true;
        }
        for record in records {
            let line = match record {
                Record::Put(id, resource) => put(*id, resource, crypter.as_ref()),
                Record::Mark(id, stage) => Line::Mark(id.0, stage.into()),
                Record::Remove(id) => Line::Remove(id.0),
            };
            journal.lines.write(&mut out, &line)?;
        }
        self.journal = Some(journal);
        Ok(out)
    }

    fn start_journal(&self, out: &mut Vec<u8>) -> Result<Journal, Error> {
        let header = JournalHeader { lineage: (&self.lineage).into(), serial: self.serial, started: Timestamp::now() };
        let mut lines = LineWriter::start(out);
        lines.write(out, &header)?;
        Ok(Journal { lines, has_salt: false })
    }
}

/// The key may be absent if there is no secret.
pub(crate) fn encode_snapshot(
    snapshot: &Snapshot,
    serial: u64,
    written: Timestamp,
    crypter: Option<&Crypter>,
) -> Result<Vec<u8>, Error> {
    let header = SnapshotHeader {
        lineage: snapshot.lineage().into(),
        serial,
        written,
        entries: snapshot.len(),
        salt: crypter.map(|crypter| crypter.salt().into()),
    };
    let mut out = Vec::new();
    let mut lines = LineWriter::start(&mut out);
    lines.write(&mut out, &header)?;
    for (id, resource) in snapshot.entries() {
        lines.write(&mut out, &put(id, resource, crypter))?;
    }
    Ok(out)
}

fn put<'a>(id: EntryId, resource: &'a Resource, crypter: Option<&'a Crypter>) -> LineOut<'a> {
    Line::Put(Box::new(Entry::new(id, resource, |properties| Json(properties, Encrypted(crypter)))))
}
