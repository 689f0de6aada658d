//! Moving a stack, with its whole history, to another key.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use windlass_model::Value;

use crate::format::{Encoder, Head, StoredConfig, encode_snapshot};
use crate::stack::{CONFIG, SNAPSHOT, new_file, number_of};
use crate::writer::Writer;
use crate::{Crypter, Error, Keyring};

impl Writer {
    /// Copies every file under the new key, and switches to the copies in one step. Damaged files of the history cannot
    /// be copied: they are dropped, and returned.
    pub fn change_key(&mut self, keyring: Keyring) -> Result<Vec<String>, Error> {
        if self.head.journal.is_some() {
            return Err(Error::NeedsCheckpoint);
        }
        let crypter = keyring.unlock(None)?;
        let mut dropped = Vec::new();
        let mut unless_damaged = |copy| match copy {
            Err(Error::Damaged { file, .. }) => {
                dropped.push(file);
                Ok(None)
            }
            copy => copy.map(Some),
        };

        let mut head = Head { snapshots: BTreeMap::new(), folded: None, ..self.head.clone() };
        for (serial, file) in &self.head.snapshots {
            let copy = unless_damaged(self.copy_snapshot(file, *serial, &crypter))?;
            head.snapshots.extend(copy.map(|copy| (*serial, copy)));
        }
        // The folded journal is not copied, so a second copy takes over as the current snapshot's backup.
        if let Some((serial, file)) = self.head.snapshots.last_key_value() {
            head.snapshots.insert(serial + 1, self.copy_snapshot(file, serial + 1, &crypter)?);
        }
        let mut configs = BTreeMap::new();
        for file in self.head.updates.iter().filter_map(|update| update.config.clone()).collect::<BTreeSet<_>>() {
            let copy = unless_damaged(self.copy_config(&file, &crypter))?;
            configs.extend(copy.map(|copy| (file, copy)));
        }
        for update in &mut head.updates {
            update.config = update.config.as_ref().and_then(|file| configs.get(file).cloned());
        }
        self.tidy(&mut head);
        head.salt = Some(crypter.salt().to_owned());

        let unused = self.unused(&head)?;
        self.publish(head)?;
        self.encoder = Encoder::new(self.head.lineage.clone(), self.head.serial(), keyring.clone(), None);
        self.keyring = keyring;
        self.stack.delete(&unused).map(|()| dropped).map_err(|error| Error::Uncleared(Box::new(error)))
    }

    fn copy_snapshot(&self, file: &str, serial: u64, crypter: &Crypter) -> Result<String, Error> {
        let stored = self.stack.snapshot(file)?;
        let written = stored.updated.unwrap_or_else(Timestamp::now);
        let snapshot = stored.decrypt(&self.keyring)?;
        let has_secrets = snapshot.entries().any(|(_, resource)| resource.properties().any(Value::contains_secret));
        let bytes = encode_snapshot(&snapshot, serial, written, has_secrets.then_some(crypter))?;
        let copy = new_file(SNAPSHOT, serial);
        self.stack.write_new(&copy, &bytes).map(|()| copy)
    }

    fn copy_config(&self, file: &str, crypter: &Crypter) -> Result<String, Error> {
        let config = self.stack.config(file)?.open(Some(&self.keyring))?;
        let bytes = StoredConfig::encode(&config, config.values().any(Value::contains_secret).then_some(crypter))?;
        let copy = new_file(CONFIG, number_of(CONFIG, file).unwrap_or_default());
        self.stack.write_new(&copy, &bytes).map(|()| copy)
    }
}
