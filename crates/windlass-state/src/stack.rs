//! One stack's files: how they are named and read, and the few steps that differ between a disk and remote storage.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use uuid::Uuid;

use crate::format::{Fault, Head, Stored, StoredConfig};
use crate::lock::Lock;
use crate::lock::file::{self, FileLock};
use crate::lock::lease::{self, Lease};
use crate::storage::{Disk, HEAD, LOCK, Storage, Version, disk, in_parallel, stem};
use crate::tags::TAGS;
use crate::{Error, Origin, RemoteOptions, StackName};

pub(crate) const SNAPSHOT: &str = "snapshot";
pub(crate) const JOURNAL: &str = "journal";
pub(crate) const CONFIG: &str = "config";
const LOCK_POLL: Duration = Duration::from_millis(100);

/// A disk has OS locks and can append to a file. Remote storage has a lease, and a file for each append.
#[derive(Clone)]
pub(crate) enum Medium {
    Disk(Arc<Disk>),
    Remote(Arc<dyn Storage>, RemoteOptions),
}

impl Medium {
    pub fn storage(&self) -> &dyn Storage {
        match self {
            Self::Disk(disk) => &**disk,
            Self::Remote(storage, _) => &**storage,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Stack {
    pub name: StackName,
    pub medium: Medium,
}

/// Where the next append to a journal goes.
#[derive(Default)]
pub(crate) struct Tail {
    file: Option<File>,
    segments: u64,
}

pub(crate) fn random_id() -> String {
    Uuid::new_v4().simple().to_string()
}

/// `<kind>-<number>-<random>`, which no other writer will choose.
pub(crate) fn new_file(kind: &str, number: u64) -> String {
    format!("{kind}-{number}-{}", &random_id()[..12])
}

/// The number in the name of a file of this kind.
pub(crate) fn number_of(kind: &str, file: &str) -> Option<u64> {
    file.strip_prefix(kind)?.strip_prefix('-')?.split_once('-')?.0.parse().ok()
}

fn segment(journal: &str, index: u64) -> String {
    format!("{journal}.{index}")
}

impl Stack {
    pub fn storage(&self) -> &dyn Storage {
        self.medium.storage()
    }

    pub fn not_found(&self) -> Error {
        Error::NotFound(self.name.clone())
    }

    /// True for a damaged stack too.
    pub fn exists(&self) -> Result<bool, Error> {
        match self.head() {
            Ok(_) | Err(Error::Damaged { .. } | Error::NewerVersion { .. }) => Ok(true),
            Err(Error::NotFound(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Writes the head of an empty stack with a lineage of its own.
    pub fn create(&self, origin: Option<Origin>) -> Result<(), Error> {
        let vacancy = || match self.storage().get(&self.name, HEAD)? {
            Some(found) if Head::decode(&found.bytes).is_ok_and(|head| head.removed) => Ok(Some(found.version)),
            None if !self.exists()? => Ok(None),
            _ => Err(Error::AlreadyExists(self.name.clone())),
        };
        let mut vacant = vacancy()?;
        let mut _lock = None;
        if let Medium::Disk(disk) = &self.medium {
            disk::create_folders(&disk.folder(&self.name))?;
            _lock = Some(self.lock(Duration::ZERO)?);
            vacant = vacancy()?;
        }
        let head = Head { lineage: random_id(), nonce: random_id(), origin, ..Head::default() };
        let written = self.storage().put_own(&self.name, HEAD, &head.encode()?, vacant.as_ref())?;
        written.map(drop).ok_or_else(|| Error::AlreadyExists(self.name.clone()))
    }

    pub fn head(&self) -> Result<(Head, Version), Error> {
        let mut found = self.storage().get(&self.name, HEAD)?;
        if found.is_none() && !self.data_files(&[])?.is_empty() {
            // Unless the stack was made this very moment, its head is lost.
            found = Some(self.storage().get(&self.name, HEAD)?.ok_or_else(|| self.missing(HEAD))?);
        }
        let found = found.ok_or_else(|| self.not_found())?;
        match Head::decode(&found.bytes).map_err(|fault| self.explain(HEAD, fault))? {
            head if head.removed => Err(self.not_found()),
            head => Ok((head, found.version)),
        }
    }

    /// Snapshots, journals and configurations, but for those with one of these stems.
    pub fn data_files(&self, except: &[&str]) -> Result<Vec<String>, Error> {
        let mut files = self.storage().files(&self.name, &[except, &[HEAD]].concat())?;
        files.retain(|file| [SNAPSHOT, JOURNAL, CONFIG].iter().any(|kind| number_of(kind, file).is_some()));
        Ok(files)
    }

    /// Reads what a head names, with no lock. A writer may delete those files meanwhile, and then we start again.
    pub fn view<T>(&self, read: impl Fn(&Head) -> Result<T, Error>) -> Result<T, Error> {
        let (mut head, mut version) = self.head()?;
        loop {
            let result = read(&head);
            // A journal that has been deleted looks like an empty one, so success alone proves nothing.
            if result.is_ok() && head.journal.is_none() {
                return result;
            }
            let (now, latest) = self.head()?;
            let journal_is_kept = head.journal.iter().all(|journal| now.files().any(|file| file == journal));
            if latest == version || (result.is_ok() && journal_is_kept) {
                return result;
            }
            (head, version) = (now, latest);
        }
    }

    /// The current snapshot with its journal replayed.
    pub fn state(&self, head: &Head) -> Result<Stored, Error> {
        let mut stored = self.current_snapshot(head)?;
        self.replay(head, &mut stored)?;
        Ok(stored)
    }

    pub fn current_snapshot(&self, head: &Head) -> Result<Stored, Error> {
        let Some((serial, file)) = head.snapshots.last_key_value() else {
            return Ok(Stored::empty(head.lineage.clone()));
        };
        let stored = self.snapshot(file)?;
        if (stored.snapshot.lineage(), stored.serial) != (&head.lineage, *serial) {
            return Err(self.explain(file, Fault::Mismatch("it is a snapshot of another stack or time".into())));
        }
        Ok(stored)
    }

    pub fn replay(&self, head: &Head, stored: &mut Stored) -> Result<(), Error> {
        let Some(journal) = &head.journal else { return Ok(()) };
        let (bytes, gap) = self.journal(journal)?;
        stored.replay(&bytes).map_err(|fault| self.explain(journal, fault))?;
        gap.map_or(Ok(()), |segment| Err(self.missing(&segment)))
    }

    pub fn snapshot(&self, file: &str) -> Result<Stored, Error> {
        Stored::decode(&self.bytes(file)?).map_err(|fault| self.explain(file, fault))
    }

    pub fn config(&self, file: &str) -> Result<StoredConfig, Error> {
        StoredConfig::decode(&self.bytes(file)?).map_err(|fault| self.explain(file, fault))
    }

    fn bytes(&self, file: &str) -> Result<Vec<u8>, Error> {
        Ok(self.storage().get(&self.name, file)?.ok_or_else(|| self.missing(file))?.bytes)
    }

    /// A journal's bytes up to its end, or up to a segment that is missing, and then that segment's name.
    pub fn journal(&self, journal: &str) -> Result<(Vec<u8>, Option<String>), Error> {
        let files = match &self.medium {
            Medium::Disk(_) => {
                return Ok((self.storage().get(&self.name, journal)?.map_or(vec![], |it| it.bytes), None));
            }
            Medium::Remote(..) => (0..self.segment_count(journal)?).map(|at| segment(journal, at)).collect::<Vec<_>>(),
        };
        let mut bytes = Vec::new();
        for (found, file) in in_parallel(&files, |file| self.storage().get(&self.name, file))?.into_iter().zip(files) {
            match found {
                Some(found) if found.bytes.is_empty() => break,
                Some(found) => bytes.extend(found.bytes),
                None => return Ok((bytes, Some(file))),
            }
        }
        Ok((bytes, None))
    }

    fn segment_count(&self, journal: &str) -> Result<u64, Error> {
        let mut files = self.data_files(&[])?;
        files.retain(|file| stem(file) == journal);
        let last = files.iter().filter_map(|file| file.split_once('.')?.1.parse::<u32>().ok()).max();
        // A number beyond the count of files can only follow a gap, which one more is enough to find.
        Ok(last.map_or(0, |last| u64::from(last).min(files.len() as u64) + 1))
    }

    /// One round trip. On remote storage it fails if the journal has been sealed.
    pub fn append(&self, journal: &str, tail: &mut Tail, bytes: &[u8]) -> Result<(), Error> {
        match &self.medium {
            Medium::Disk(disk) => disk.append(&self.name, journal, &mut tail.file, bytes),
            Medium::Remote(..) => self.write_new(&segment(journal, tail.segments), bytes).map(|()| tail.segments += 1),
        }
    }

    /// Puts an empty segment where the journal's writer, should it be alive, would put its next. Returns its name.
    pub fn seal(&self, journal: &str) -> Result<Option<String>, Error> {
        let Medium::Remote(storage, _) = &self.medium else { return Ok(None) };
        // The last segment may be a seal already.
        let mut index = self.segment_count(journal)?.saturating_sub(1);
        while storage.put_own(&self.name, &segment(journal, index), &[], None)?.is_none() {
            if storage.get(&self.name, &segment(journal, index))?.is_some() {
                index += 1;
            }
        }
        Ok(Some(segment(journal, index)))
    }

    pub fn write_new(&self, file: &str, bytes: &[u8]) -> Result<(), Error> {
        let written = self.storage().put_own(&self.name, file, bytes, None)?;
        written.map(drop).ok_or(Error::LockLost("another run has taken it"))
    }

    pub fn delete(&self, files: &[String]) -> Result<(), Error> {
        in_parallel(files, |file| self.storage().delete(&self.name, file)).map(drop)
    }

    pub fn lock(&self, wait: Duration) -> Result<Lock, Error> {
        let path = match &self.medium {
            Medium::Disk(disk) => disk.folder(&self.name).join(LOCK),
            Medium::Remote(..) if !self.exists()? => return Err(self.not_found()),
            Medium::Remote(storage, options) => {
                return Lease::acquire(storage, &self.name, options, wait).map(Lock::Lease);
            }
        };
        let started = Instant::now();
        loop {
            let left = wait.saturating_sub(started.elapsed());
            match FileLock::acquire(&path) {
                Err(Error::Locked { .. }) if !left.is_zero() => thread::sleep(left.min(LOCK_POLL)),
                Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => return Err(self.not_found()),
                result => return result.map(Lock::File),
            }
        }
    }

    /// Asks the lock's holder to stop, and waits until it has. Returns who that was.
    pub fn cancel(&self, patience: Duration) -> Result<Option<String>, Error> {
        match &self.medium {
            Medium::Disk(disk) => file::cancel(&disk.folder(&self.name).join(LOCK), patience),
            Medium::Remote(storage, _) => lease::cancel(&**storage, &self.name, patience),
        }
    }

    pub fn is_locked(&self) -> Result<bool, Error> {
        match &self.medium {
            Medium::Disk(disk) => file::is_held(&disk.folder(&self.name).join(LOCK)),
            Medium::Remote(storage, _) => lease::seems_held(&**storage, &self.name),
        }
    }

    /// Removes the stack in one step, if its head is still `version`, and then clears away its files.
    pub fn erase(&self, lock: Lock, version: Option<&Version>) -> Result<(), Error> {
        let storage = match &self.medium {
            Medium::Disk(disk) => return disk.erase(&self.name),
            Medium::Remote(storage, _) => &**storage,
        };
        let files = [self.data_files(&[])?, vec![TAGS.to_owned()]].concat();
        let tombstone = Head { nonce: random_id(), removed: true, ..Head::default() };
        lock.check()?;
        let written = storage.put_own(&self.name, HEAD, &tombstone.encode()?, version)?;
        let version = written.ok_or(Error::LockLost("another run has changed the stack"))?;
        self.delete(&files)?;
        storage.discard(&self.name, HEAD, &version)?;
        drop(lock);
        lease::discard_if_free(storage, &self.name)
    }

    fn missing(&self, file: &str) -> Error {
        Error::Damaged { file: self.storage().locate(&self.name, file), cause: "it is missing".into() }
    }

    fn explain(&self, file: &str, fault: Fault) -> Error {
        let file = self.storage().locate(&self.name, file);
        match fault {
            Fault::Newer(version) => Error::NewerVersion { file, version },
            Fault::Mismatch(cause) => Error::Damaged { file, cause },
            Fault::Damage { line, cause } => Error::Damaged { file, cause: format!("line {line}: {cause}") },
        }
    }
}
