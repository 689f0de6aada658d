//! Changes to a locked stack. Each writes new files, and then publishes them by replacing the head that it has read.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use windlass_model::{Map, Record, Resource, Snapshot, Value};

use crate::format::{Encoder, Head, StoredConfig};
use crate::lock::{Holder, Lock};
use crate::stack::{CONFIG, JOURNAL, SNAPSHOT, Stack, Tail, new_file, random_id};
use crate::storage::{HEAD, Version};
use crate::{Deployment, Ending, Error, Keyring, Origin, Update, history, rename};

pub(crate) const KEPT_SNAPSHOTS: usize = 20;
pub(crate) const KEPT_UPDATES: usize = 100;
const KEPT_SEALS: usize = 20;
/// In characters. With the limits above, it keeps a head small enough for any storage.
const LONGEST_MESSAGE: usize = 1000;

pub(crate) struct Writer {
    pub stack: Stack,
    pub head: Head,
    pub keyring: Keyring,
    pub encoder: Encoder,
    version: Option<Version>,
    /// `None` until this writer has something in the head's journal.
    tail: Option<Tail>,
    /// A write failed, so the files may be behind the encoder. Only a new snapshot brings them together.
    diverged: bool,
    pub lock: Lock,
}

impl Writer {
    /// `salt` is used if the head has none.
    pub fn new(
        stack: Stack,
        lock: Lock,
        (head, version): (Head, Option<Version>),
        keyring: Keyring,
        salt: Option<String>,
    ) -> Self {
        let encoder = Encoder::new(head.lineage.clone(), head.serial(), keyring.clone(), head.salt.clone().or(salt));
        Self { stack, head, keyring, encoder, version, tail: None, diverged: false, lock }
    }

    /// Reads the stack, and completes whatever the last writer left open.
    pub fn open(stack: Stack, lock: Lock, keyring: Keyring, salt: Option<String>) -> Result<(Snapshot, Self), Error> {
        let (mut head, version) = stack.head()?;
        if let Some(to) = rename::destination(&head) {
            return Err(Error::HalfRenamed { from: stack.name, to });
        }
        if let Some(journal) = &head.journal {
            head.seals.extend(stack.seal(journal)?);
        }
        let mut stored = stack.current_snapshot(&head)?;
        let before = stored.snapshot.clone();
        stack.replay(&head, &mut stored)?;
        let is_changed = stored.snapshot != before;
        let was_lost = history::close_lost_update(&mut head, &before, &stored.snapshot);
        head.salt = stored.salt.clone().or(head.salt);
        let snapshot = stored.decrypt(&keyring)?;

        let mut writer = Self::new(stack, lock, (head, Some(version)), keyring, salt);
        // A crash's journal may end in a torn line, and may name entries whose ids the new run will reuse.
        if is_changed {
            writer.checkpoint(snapshot.clone())?;
        } else if was_lost || writer.head.journal.is_some() {
            writer.commit(Head { journal: None, ..writer.head.clone() })?;
        }
        Ok((snapshot, writer))
    }

    pub fn append(&mut self, records: &[Record]) -> Result<(), Error> {
        if self.diverged {
            return Err(Error::NeedsCheckpoint);
        }
        if records.is_empty() {
            return Ok(());
        }
        let bytes = self.encoder.records(records)?;
        let result = self.write_to_journal(&bytes);
        self.diverged = result.is_err();
        result
    }

    fn write_to_journal(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.lock.check()?;
        let journal = self.head.journal.clone().unwrap_or_else(|| new_file(JOURNAL, self.head.serial()));
        if self.head.journal.is_none() {
            self.commit(Head { journal: Some(journal.clone()), ..self.head.clone() })?;
        }
        self.stack.append(&journal, self.tail.get_or_insert_default(), bytes)?;
        // Success lets the engine write to the cluster, and the request may have taken any time.
        self.lock.check()
    }

    pub fn checkpoint(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        let bytes = self.encoder.snapshot(snapshot)?;
        self.diverged = true;
        self.lock.check()?;
        let (serial, mut head) = (self.encoder.serial(), self.head.clone());
        let file = new_file(SNAPSHOT, serial);
        self.stack.write_new(&file, &bytes)?;
        head.snapshots.insert(serial, file);
        head.folded = head.journal.take();
        self.commit(head)?;
        (self.tail, self.diverged) = (None, false);
        Ok(())
    }

    pub fn import(&mut self, deployment: Deployment, message: &str, origin: Option<Origin>) -> Result<(), Error> {
        // A missing passphrase must leave no trace in the history.
        if deployment.resources().iter().flat_map(Resource::properties).any(Value::contains_secret) {
            self.encoder.unlock()?;
        }
        self.begin("import".to_owned(), message, &Map::new())?;
        self.head.origin = origin.or(self.head.origin.take());
        self.checkpoint(deployment.into_snapshot(self.head.lineage.clone()))?;
        self.finish(Ending::Succeeded, BTreeMap::new())
    }

    /// Adds an update to the history, and opens a journal for it in the same step.
    pub fn begin(&mut self, kind: String, message: &str, config: &Map) -> Result<(), Error> {
        let mut head = self.head.clone();
        let update = next_update(&head, kind, message.chars().take(LONGEST_MESSAGE).collect());
        head.updates.push(Update { config: self.store_config(update.version, config)?, ..update });
        head.journal.get_or_insert_with(|| new_file(JOURNAL, self.head.serial()));
        self.commit(head)
    }

    /// The last update's file serves again if nothing has changed.
    fn store_config(&mut self, version: u64, config: &Map) -> Result<Option<String>, Error> {
        if config.is_empty() {
            return Ok(None);
        }
        let crypter = config.values().any(Value::contains_secret).then(|| self.encoder.unlock()).transpose()?;
        let keyring = crypter.as_ref().map(|_| &self.keyring);
        let holds_it = |file: &String| {
            self.stack.config(file).is_ok_and(|stored| stored.open(keyring).is_ok_and(|stored| stored == *config))
        };
        if let Some(file) = self.head.updates.last().and_then(|last| last.config.clone()).filter(holds_it) {
            return Ok(Some(file));
        }
        let file = new_file(CONFIG, version);
        self.stack.write_new(&file, &StoredConfig::encode(config, crypter.as_ref())?)?;
        Ok(Some(file))
    }

    pub fn finish(&mut self, ending: Ending, changes: BTreeMap<String, usize>) -> Result<(), Error> {
        let mut head = self.head.clone();
        let Some(update) = head.updates.last_mut().filter(|update| update.ending.is_none()) else { return Ok(()) };
        (update.ended, update.ending, update.changes) = (Some(Timestamp::now()), Some(ending), changes);
        // A journal with records that no snapshot holds stays open, for the next run to fold.
        if self.tail.is_none() {
            head.journal = None;
        }
        self.commit(head)
    }

    /// Publishes `head`. The files that fall out of use are deleted now, or failing that by a later commit.
    pub fn commit(&mut self, mut head: Head) -> Result<(), Error> {
        self.tidy(&mut head);
        let kept: BTreeSet<_> = head.files().collect();
        let dropped = |file: &String| !kept.contains(file) && (self.tail.is_some() || !self.is_journal(file));
        let unused = if self.head.files().any(dropped) { self.unused(&head).unwrap_or_default() } else { Vec::new() };
        self.publish(head)?;
        let _ = self.stack.delete(&unused);
        Ok(())
    }

    pub fn erase(self) -> Result<(), Error> {
        self.stack.erase(self.lock, self.version.as_ref())
    }

    fn is_journal(&self, file: &String) -> bool {
        self.head.journal.as_ref() == Some(file)
    }

    /// Must be asked before `head` is published. If that succeeds, whoever wrote these files can no longer publish
    /// them, so even a writer that then loses its lease deletes nothing of another's.
    pub fn unused(&self, head: &Head) -> Result<Vec<String>, Error> {
        let kept: BTreeSet<_> = head.files().map(String::as_str).collect();
        let mut files = self.stack.data_files(&Vec::from_iter(kept))?;
        files.retain(|file| !head.seals.contains(file));
        Ok(files)
    }

    pub fn publish(&mut self, mut head: Head) -> Result<(), Error> {
        head.nonce = random_id();
        self.lock.check()?;
        let written = self.stack.storage().put_own(&self.stack.name, HEAD, &head.encode()?, self.version.as_ref())?;
        self.version = Some(written.ok_or(Error::LockLost("another run has changed the stack"))?);
        self.head = head;
        Ok(())
    }

    /// Fills in what follows from the rest, and applies the limits.
    pub fn tidy(&self, head: &mut Head) {
        head.salt = self.encoder.salt_in_use().cloned().or(head.salt.take());
        let serial = head.serial();
        if head.journal.is_none()
            && let Some(last) = head.updates.last_mut().filter(|last| last.ending.is_some())
        {
            last.serial.get_or_insert(serial);
        }
        while head.snapshots.len() > KEPT_SNAPSHOTS {
            head.snapshots.pop_first();
        }
        head.updates.drain(..head.updates.len().saturating_sub(KEPT_UPDATES));
        head.seals.drain(..head.seals.len().saturating_sub(KEPT_SEALS));
    }
}

/// The history's entry for what this process begins now.
pub(crate) fn next_update(head: &Head, kind: String, message: String) -> Update {
    Update {
        version: head.updates.last().map_or(1, |last| last.version + 1),
        kind,
        message,
        author: Holder::this_process().name(),
        started: Timestamp::now(),
        ended: None,
        ending: None,
        changes: BTreeMap::new(),
        serial: None,
        config: None,
    }
}
