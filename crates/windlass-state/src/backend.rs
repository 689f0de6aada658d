//! The stacks in one folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::task::spawn_blocking;
use uuid::Uuid;
use windlass_model::Snapshot;

use crate::error::IoContext;
use crate::folder::Folder;
use crate::lock::Lock;
use crate::{Error, Keyring, Sealed, StackName, StackStore, disk, export, format, name};

const LOCK_POLL: Duration = Duration::from_millis(100);

/// Stacks on local disk. The methods that can wait for a lock are async; the others block.
#[derive(Clone, Debug)]
pub struct Backend {
    root: PathBuf,
}

#[derive(Debug)]
pub struct Listed {
    pub name: StackName,
    /// One unreadable stack does not hide the others.
    pub summary: Result<Summary, Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    /// `None` before the first update.
    pub last_update: Option<Timestamp>,
    pub resources: usize,
    /// Whether a process holds the stack's lock.
    pub in_progress: bool,
}

impl Backend {
    /// Nothing is made on disk until the first stack is.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Makes an empty stack with a lineage of its own.
    pub fn create(&self, name: &StackName) -> Result<(), Error> {
        let refuse_existing = || if self.exists(name)? { Err(Error::AlreadyExists(name.clone())) } else { Ok(()) };
        refuse_existing()?;
        let folder = self.folder(name)?;
        disk::create_folders(&folder.path)?;
        let _lock = folder.lock()?;
        // Another process may have got here first.
        refuse_existing()?;
        folder.replace_snapshot(&format::first_snapshot(Uuid::new_v4().simple().to_string())?)
    }

    /// A damaged stack exists.
    pub fn exists(&self, name: &StackName) -> Result<bool, Error> {
        self.folder(name)?.holds_stack()
    }

    /// The stacks of one project or of all, in order of name.
    pub fn list(&self, project: Option<&str>) -> Result<Vec<Listed>, Error> {
        let projects = match project {
            Some(project) => {
                name::validate("project", project)?;
                child(&self.stacks(), project)?;
                vec![project.to_owned()]
            }
            None => disk::subfolders(&self.stacks())?,
        };
        let mut listed = Vec::new();
        for project in projects {
            let parent = self.stacks().join(&project);
            for stack in disk::subfolders(&parent)? {
                let Ok(name) = StackName::new(&project, &stack) else { continue };
                match summarize(&Folder { name: name.clone(), path: parent.join(stack) }) {
                    Err(Error::NotFound(_)) => {}
                    summary => listed.push(Listed { name, summary }),
                }
            }
        }
        Ok(listed)
    }

    /// What [`list`](Self::list) says of one stack.
    pub fn summary(&self, name: &StackName) -> Result<Summary, Error> {
        summarize(&self.folder(name)?)
    }

    /// The state at some moment during the call. Takes no lock and changes nothing.
    pub fn read(&self, name: &StackName, keyring: &Keyring) -> Result<Snapshot, Error> {
        Ok(self.folder(name)?.load()?.decrypt(keyring)?)
    }

    /// As [`read`](Self::read), with no passphrase.
    pub fn read_sealed(&self, name: &StackName) -> Result<Sealed, Error> {
        Ok(Sealed::new(self.folder(name)?.load()?))
    }

    /// The state as a Pulumi deployment, version 3. Secrets are in clear given a keyring, and ciphertext otherwise.
    pub fn export(&self, name: &StackName, show_secrets: Option<&Keyring>) -> Result<String, Error> {
        export::deployment(self.folder(name)?.load()?, show_secrets)
    }

    /// Locks the stack, waiting up to `lock_wait` for it, and reads it. `salt` is the stack file's, which is used if the
    /// state has none yet.
    pub async fn open(
        &self,
        name: &StackName,
        keyring: &Keyring,
        salt: Option<&str>,
        lock_wait: Duration,
    ) -> Result<(Snapshot, StackStore), Error> {
        let (folder, lock) = self.lock(name, lock_wait).await?;
        let (keyring, salt) = (keyring.clone(), salt.map(str::to_owned));
        spawn_blocking(move || StackStore::open(folder, lock, keyring, salt)).await?
    }

    /// Deletes the stack and its backup. One that has resources, or is damaged, needs `force`.
    pub async fn remove(&self, name: &StackName, force: bool, lock_wait: Duration) -> Result<(), Error> {
        let (folder, lock) = self.lock(name, lock_wait).await?;
        let trash = self.root.join(format!("removed-{}", Uuid::new_v4().simple()));
        spawn_blocking(move || remove(&folder, lock, force, &trash)).await?
    }

    async fn lock(&self, name: &StackName, wait: Duration) -> Result<(Folder, Lock), Error> {
        let started = Instant::now();
        loop {
            let (backend, name) = (self.clone(), name.clone());
            let attempt = spawn_blocking(move || {
                let folder = backend.folder(&name)?;
                folder.lock().map(|lock| (folder, lock))
            });
            let left = wait.saturating_sub(started.elapsed());
            match attempt.await? {
                Err(Error::Locked { .. }) if !left.is_zero() => tokio::time::sleep(left.min(LOCK_POLL)).await,
                result => return result,
            }
        }
    }

    fn stacks(&self) -> PathBuf {
        self.root.join("stacks")
    }

    fn folder(&self, name: &StackName) -> Result<Folder, Error> {
        Ok(Folder { name: name.clone(), path: child(&child(&self.stacks(), name.project())?, name.stack())? })
    }
}

/// Refuses a name that only case tells from an existing one. It does so on every disk, because folders get copied.
fn child(parent: &Path, name: &str) -> Result<PathBuf, Error> {
    let mut alike = disk::subfolders(parent)?;
    alike.retain(|existing| existing.eq_ignore_ascii_case(name));
    match alike.first() {
        Some(existing) if !alike.iter().any(|existing| existing == name) => {
            Err(Error::CaseCollision { wanted: name.to_owned(), existing: existing.clone() })
        }
        _ => Ok(parent.join(name)),
    }
}

fn summarize(folder: &Folder) -> Result<Summary, Error> {
    let stored = folder.load()?;
    Ok(Summary { last_update: stored.updated, resources: stored.snapshot.len(), in_progress: folder.is_locked()? })
}

fn remove(folder: &Folder, lock: Lock, force: bool, trash: &Path) -> Result<(), Error> {
    if !folder.holds_stack()? {
        return Err(Error::NotFound(folder.name.clone()));
    }
    if !force && let resources @ 1.. = folder.load()?.snapshot.len() {
        return Err(Error::NotEmpty { name: folder.name.clone(), resources });
    }
    // One rename, so that a crash cannot leave half a stack.
    fs::rename(&folder.path, trash).cannot("remove", &folder.path)?;
    drop(lock);
    if let Some(project) = folder.path.parent() {
        disk::sync_folder(project)?;
        // Frees the project's name, and fails if it has other stacks.
        let _ = fs::remove_dir(project);
    }
    fs::remove_dir_all(trash).cannot("remove", trash)
}

/// The checkpoint of this stack in a self-managed Pulumi backend, where `root` is the folder that holds `.pulumi`.
pub fn find_pulumi_stack(root: &Path, name: &StackName) -> Result<Option<PathBuf>, Error> {
    let stacks = root.join(".pulumi/stacks");
    // Pulumi's older layout has no folders for projects.
    for folder in [stacks.join(name.project()), stacks] {
        for extension in ["json", "json.gz", "json.zst"] {
            let path = folder.join(format!("{}.{extension}", name.stack()));
            if disk::exists(&path)? {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}
