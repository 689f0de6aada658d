//! One stack's files, and the order of steps that keeps them whole through a crash and beside a reader.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::IoContext;
use crate::format::{Fault, Stored};
use crate::lock::{self, Lock};
use crate::{Error, StackName, disk};

const SNAPSHOT: &str = "snapshot";
const JOURNAL: &str = "journal";
const LOCK: &str = "lock";
/// A folder with the previous snapshot and the journal that continued it.
const BACKUP: &str = "backup";
/// Only the lock's holder writes, so one name serves, and a crash leaves no growing pile.
const SCRATCH: &str = "snapshot.new";

#[derive(Clone)]
pub(crate) struct Folder {
    pub name: StackName,
    pub path: PathBuf,
}

impl Folder {
    /// True for a damaged stack too. A lock file alone is what an interrupted creation leaves.
    pub fn holds_stack(&self) -> Result<bool, Error> {
        Ok(self.has(SNAPSHOT)? || self.has_journal()? || self.has(BACKUP)?)
    }

    pub fn has_journal(&self) -> Result<bool, Error> {
        self.has(JOURNAL)
    }

    fn has(&self, file: &str) -> Result<bool, Error> {
        disk::exists(&self.path.join(file))
    }

    pub fn lock(&self) -> Result<Lock, Error> {
        match Lock::acquire(&self.path.join(LOCK)) {
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Err(self.not_found()),
            result => result,
        }
    }

    pub fn is_locked(&self) -> Result<bool, Error> {
        lock::is_held(&self.path.join(LOCK))
    }

    /// Needs no lock. The journal is opened first, and files are only ever appended to or renamed, so the snapshot read
    /// next is either the one that this journal continues or a later one that includes it.
    pub fn load(&self) -> Result<Stored, Error> {
        let (snapshot_path, journal_path) = (self.path.join(SNAPSHOT), self.path.join(JOURNAL));
        let journal = disk::if_present(File::open(&journal_path)).cannot("open", &journal_path)?;
        let mut stored = match disk::if_present(fs::read(&snapshot_path)).cannot("read", &snapshot_path)? {
            Some(bytes) => Stored::decode(&bytes).map_err(|fault| self.explain(SNAPSHOT, fault))?,
            None if self.holds_stack()? => {
                return Err(self.damaged(SNAPSHOT, "it is missing".into(), self.restoring()));
            }
            None => return Err(self.not_found()),
        };
        if let Some(mut journal) = journal {
            let mut bytes = Vec::new();
            journal.read_to_end(&mut bytes).cannot("read", &journal_path)?;
            stored.replay(&bytes).map_err(|fault| self.explain(JOURNAL, fault))?;
        }
        Ok(stored)
    }

    /// Adds to the journal durably, and creates it if `journal` is `None`.
    pub fn append(&self, journal: &mut Option<File>, bytes: &[u8]) -> Result<(), Error> {
        let path = self.path.join(JOURNAL);
        let file = match journal {
            Some(file) => file,
            None => {
                let file = disk::private().create_new(true).open(&path).cannot("create", &path)?;
                disk::sync_folder(&self.path)?;
                journal.insert(file)
            }
        };
        file.write_all(bytes).and_then(|()| file.sync_data()).cannot("write", &path)
    }

    /// Replaces the snapshot in one rename. The one before it and its journal become the backup.
    pub fn replace_snapshot(&self, bytes: &[u8]) -> Result<(), Error> {
        let (snapshot, scratch) = (self.path.join(SNAPSHOT), self.path.join(SCRATCH));
        let written = write_new(&scratch, bytes).and_then(|()| self.back_up_snapshot());
        if written.is_err() {
            // The disk may be full, and the first error is the one to report.
            let _ = fs::remove_file(&scratch);
        }
        written?;
        fs::rename(&scratch, &snapshot).cannot("replace", &snapshot)?;
        disk::sync_folder(&self.path)?;
        self.retire_journal()
    }

    fn back_up_snapshot(&self) -> Result<(), Error> {
        if !self.has(SNAPSHOT)? {
            return Ok(());
        }
        let (snapshot, folder) = (self.path.join(SNAPSHOT), self.path.join(BACKUP));
        let (scratch, backup) = (folder.join(SCRATCH), folder.join(SNAPSHOT));
        disk::create_folders(&folder)?;
        disk::remove_if_present(&scratch)?;
        // Not every file system has hard links.
        if fs::hard_link(&snapshot, &scratch).is_err() {
            write_new(&scratch, &fs::read(&snapshot).cannot("read", &snapshot)?)?;
        }
        fs::rename(&scratch, &backup).cannot("replace", &backup)?;
        disk::sync_folder(&folder)
    }

    /// Need not be durable: a journal that comes back after a power cut has an old serial, and is ignored.
    fn retire_journal(&self) -> Result<(), Error> {
        let (journal, backup) = (self.path.join(JOURNAL), self.path.join(BACKUP).join(JOURNAL));
        if self.has_journal()? {
            fs::rename(&journal, &backup).cannot("move", &journal)
        } else {
            disk::remove_if_present(&backup)
        }
    }

    fn not_found(&self) -> Error {
        Error::NotFound(self.name.clone())
    }

    fn explain(&self, file: &str, fault: Fault) -> Error {
        const SET_ASIDE: &str = "To go on from the snapshot alone, move the journal elsewhere";
        match fault {
            Fault::Newer(version) => Error::NewerVersion { path: self.path.join(file), version },
            Fault::Mismatch(cause) => self.damaged(file, cause, SET_ASIDE.into()),
            Fault::Damage { line, cause } => {
                let remedy = match line {
                    _ if file == SNAPSHOT => self.restoring(),
                    ..=3 => SET_ASIDE.into(),
                    _ => format!("To go on from the last good record, keep only the file's first {} lines", line - 1),
                };
                self.damaged(file, format!("line {line}: {cause}"), remedy)
            }
        }
    }

    fn restoring(&self) -> String {
        let backup = self.path.join(BACKUP);
        if !backup.join(SNAPSHOT).exists() {
            return "There is no backup; restore the file from a copy of your own".into();
        }
        format!(
            "To return to the last good version, move `{SNAPSHOT}` and any `{JOURNAL}` out of {}, and copy the files \
             of {} into it",
            self.path.display(),
            backup.display()
        )
    }

    fn damaged(&self, file: &str, cause: String, remedy: String) -> Error {
        Error::Damaged { path: self.path.join(file), cause, remedy }
    }
}

fn write_new(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    disk::remove_if_present(path)?;
    let mut file = disk::private().create_new(true).open(path).cannot("create", path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).cannot("write", path)
}
