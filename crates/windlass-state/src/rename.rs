//! Giving a stack another name. No storage can move several files at once, so the stack is frozen, copied and then
//! erased: wherever that is cut short, at most one of the two can be written, and a second try finishes the job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use windlass_model::{REFERENCE_SIGNATURE, Record, Resource, SIGNATURE_KEY, Snapshot, Urn, Value};

use crate::format::{Head, encode_snapshot};
use crate::lock::Lock;
use crate::stack::{CONFIG, Medium, SNAPSHOT, Stack, new_file, number_of, random_id};
use crate::storage::{HEAD, Version, disk};
use crate::writer::{Writer, next_update};
use crate::{Ending, Error, Keyring, StackName, Update, tags};

/// An entry of this kind that has not ended freezes its stack. Its message is the new name.
const KIND: &str = "rename";

/// A stack that is locked for renaming. Its methods block.
pub struct Renaming {
    source: Writer,
    target: Stack,
    is_published: bool,
}

/// The name that a frozen stack is on its way to.
pub(crate) fn destination(head: &Head) -> Option<StackName> {
    let update = head.updates.last().filter(|last| last.kind == KIND && last.ending.is_none())?;
    let (project, stack) = update.message.split_once('/')?;
    StackName::new(project, stack).ok()
}

impl Renaming {
    pub(crate) fn begin(stack: Stack, lock: Lock, target: Stack, keyring: Keyring) -> Result<Self, Error> {
        let (head, version) = stack.head()?;
        let is_resumed = destination(&head).as_ref() == Some(&target.name);
        // A target that cannot be read may be our copy, and thawing the source beside it would make two of the stack.
        let is_published = is_resumed && target.exists()? && target.head()?.0.lineage == head.lineage;
        let source = match is_resumed {
            true => Writer::new(stack, lock, (head, Some(version)), keyring, None),
            false => Writer::open(stack, lock, keyring, None)?.1,
        };
        let mut renaming = Self { source, target, is_published };
        if !is_published && renaming.target.exists()? {
            return Err(renaming.give_up());
        }
        Ok(renaming)
    }

    /// Makes the stack exist under its new name, with its history and tags. Damaged files of the history are dropped.
    pub fn publish(&mut self) -> Result<(), Error> {
        if self.is_published {
            return Ok(());
        }
        self.freeze()?;
        let Some((_lock, placeholder)) = self.reserve()? else { return Err(self.give_up()) };
        let head = self.copy()?;
        let written = self.target.storage().put_own(&self.target.name, HEAD, &head.encode()?, Some(&placeholder))?;
        self.is_published = written.is_some();
        if self.is_published { Ok(()) } else { Err(self.give_up()) }
    }

    /// Erases what is left under the old name.
    pub fn finish(mut self) -> Result<(), Error> {
        self.publish()?;
        self.source.erase()
    }

    fn freeze(&mut self) -> Result<(), Error> {
        let mut head = self.source.head.clone();
        if destination(&head).is_some() {
            return Ok(());
        }
        let message = format!("{}/{}", self.target.name.project(), self.target.name.stack());
        let config = head.updates.last().and_then(|last| last.config.clone());
        head.updates.push(Update { config, ..next_update(&head, KIND.to_owned(), message) });
        self.source.commit(head)
    }

    /// Another stack has the name, so this one is thawed if it was frozen for it.
    fn give_up(&mut self) -> Error {
        let thawed = self.source.finish(Ending::Failed, BTreeMap::new());
        thawed.err().unwrap_or_else(|| Error::AlreadyExists(self.target.name.clone()))
    }

    /// Writes the head of a removed stack, beside which a part of the files is no stack and no damage.
    fn reserve(&self) -> Result<Option<(Option<Lock>, Version)>, Error> {
        let (storage, name) = (self.target.storage(), &self.target.name);
        let lock = match &self.target.medium {
            Medium::Disk(disk) => {
                disk::create_folders(&disk.folder(name))?;
                Some(self.target.lock(Duration::ZERO)?)
            }
            Medium::Remote(..) => None,
        };
        let found = storage.get(name, HEAD)?;
        if found.as_ref().is_some_and(|found| !Head::decode(&found.bytes).is_ok_and(|head| head.removed)) {
            return Ok(None);
        }
        let placeholder = Head { nonce: random_id(), removed: true, ..Head::default() }.encode()?;
        let written = storage.put_own(name, HEAD, &placeholder, found.map(|found| found.version).as_ref())?;
        Ok(written.map(|version| (lock, version)))
    }

    /// Writes the new stack's files, and returns the head that names them.
    fn copy(&self) -> Result<Head, Error> {
        let (old, stack) = (&self.source.head, &self.source.stack);
        let mut head =
            Head { nonce: random_id(), snapshots: BTreeMap::new(), folded: None, seals: Vec::new(), ..old.clone() };
        for (serial, file) in &old.snapshots {
            match self.copy_snapshot(file, *serial) {
                Err(Error::Damaged { .. }) if *serial != old.serial() => {}
                copy => drop(head.snapshots.insert(*serial, copy?)),
            }
        }
        // The folded journal is not copied, so a second copy takes over as the current snapshot's backup.
        if let Some((serial, file)) = old.snapshots.last_key_value() {
            head.snapshots.insert(serial + 1, self.copy_snapshot(file, serial + 1)?);
        }
        let mut configs = BTreeMap::new();
        for file in old.updates.iter().filter_map(|update| update.config.as_ref()).collect::<BTreeSet<_>>() {
            let Some(found) = stack.storage().get(&stack.name, file)? else { continue };
            let copy = new_file(CONFIG, number_of(CONFIG, file).unwrap_or_default());
            self.target.write_new(&copy, &found.bytes)?;
            configs.insert(file, copy);
        }
        for update in &mut head.updates {
            update.config = update.config.as_ref().and_then(|file| configs.get(file).cloned());
        }
        if let Some(entry) = head.updates.last_mut() {
            entry.message = format!("renamed from {}/{}", stack.name.project(), stack.name.stack());
            (entry.ended, entry.ending) = (Some(Timestamp::now()), Some(Ending::Succeeded));
        }
        self.source.tidy(&mut head);
        tags::write(&self.target, &old.lineage, tags::read(stack, &old.lineage)?)?;
        Ok(head)
    }

    fn copy_snapshot(&self, file: &str, serial: u64) -> Result<String, Error> {
        let (stored, keyring) = (self.source.stack.snapshot(file)?, &self.source.keyring);
        let (written, salt) = (stored.updated.unwrap_or_else(Timestamp::now), stored.salt.clone());
        let snapshot = with_urns(&stored.decrypt(keyring)?, &|urn| self.new_urn(urn));
        let crypter = salt.map(|salt| keyring.unlock(Some(&salt))).transpose()?;
        let copy = new_file(SNAPSHOT, serial);
        self.target.write_new(&copy, &encode_snapshot(&snapshot, serial, written, crypter.as_ref())?).map(|()| copy)
    }

    /// A reference may be to a resource of another stack, and then it stays.
    fn new_urn(&self, urn: &Urn) -> Option<Urn> {
        let (old, new) = (&self.source.stack.name, &self.target.name);
        if (urn.project(), urn.stack()) != (old.project(), old.stack()) {
            return None;
        }
        let name = if urn.is_stack() { format!("{}-{}", new.project(), new.stack()) } else { urn.name().to_owned() };
        Urn::new(new.stack(), new.project(), None, urn.qualified_type(), &name).ok()
    }
}

/// The snapshot with other URNs, in its entries and in the resource references that they hold.
pub fn with_urns(snapshot: &Snapshot, new_urn: &dyn Fn(&Urn) -> Option<Urn>) -> Snapshot {
    let mut renamed = Snapshot::new(snapshot.lineage().to_owned());
    for (id, resource) in snapshot.entries() {
        let mut resource = Resource::clone(resource);
        resource.urn = new_urn(&resource.urn).unwrap_or(resource.urn);
        resource.properties_mut().for_each(|value| redirect(value, new_urn));
        renamed.apply(Record::Put(id, Arc::new(resource)));
    }
    renamed
}

fn redirect(value: &mut Value, new_urn: &dyn Fn(&Urn) -> Option<Urn>) {
    match value.reveal_mut() {
        Value::Array(items) => items.iter_mut().for_each(|item| redirect(item, new_urn)),
        Value::Object(members) if members.get(SIGNATURE_KEY).and_then(Value::as_str) == Some(REFERENCE_SIGNATURE) => {
            let renamed = members.get("urn").and_then(|urn| new_urn(&urn.as_str()?.parse().ok()?));
            members.extend(renamed.map(|urn| ("urn".to_owned(), urn.as_str().into())));
        }
        Value::Object(members) => members.values_mut().for_each(|member| redirect(member, new_urn)),
        _ => {}
    }
}
