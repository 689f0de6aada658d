//! Stacks in a folder, in files that are private to the user and survive a power cut.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::{Object, Storage, Version, stem};
use crate::error::IoContext;
use crate::{Error, StackName};

/// Only the lock's holder writes, so one name serves, and a crash leaves no growing pile.
const SCRATCH: &str = "scratch";

/// Its writes are conditional only under the stack's lock.
pub(crate) struct Disk {
    pub root: PathBuf,
}

impl Disk {
    pub fn folder(&self, stack: &StackName) -> PathBuf {
        self.root.join("stacks").join(stack.project()).join(stack.stack())
    }

    /// Refuses a name that only case tells from an existing one. It does so on every disk, because folders get copied.
    pub fn refuse_case_collision(&self, stack: &StackName) -> Result<(), Error> {
        child(&child(&self.root.join("stacks"), stack.project())?, stack.stack()).map(drop)
    }

    /// Adds to a file durably, and creates it if `open` is `None`.
    pub fn append(&self, stack: &StackName, name: &str, open: &mut Option<File>, bytes: &[u8]) -> Result<(), Error> {
        let path = self.folder(stack).join(name);
        let file = match open {
            Some(file) => file,
            None => {
                let file = private().create_new(true).open(&path).cannot("create", &path)?;
                sync_folder(&self.folder(stack))?;
                open.insert(file)
            }
        };
        file.write_all(bytes).and_then(|()| file.sync_data()).cannot("write", &path)
    }

    /// Removes a stack in one rename, which needs no free space and cannot leave half of it.
    pub fn erase(&self, stack: &StackName) -> Result<(), Error> {
        let (folder, trash) = (self.folder(stack), self.root.join(format!("removed-{}", Uuid::new_v4().simple())));
        fs::rename(&folder, &trash).cannot("remove", &folder)?;
        if let Some(project) = folder.parent() {
            sync_folder(project)?;
            // Frees the project's name, and fails if it has other stacks.
            let _ = fs::remove_dir(project);
        }
        fs::remove_dir_all(&trash).cannot("remove", &trash)
    }
}

impl Storage for Disk {
    fn get(&self, stack: &StackName, file: &str) -> Result<Option<Object>, Error> {
        let path = self.folder(stack).join(file);
        let bytes = if_present(fs::read(&path)).cannot("read", &path)?;
        Ok(bytes.map(|bytes| Object { version: version_of(&bytes), bytes }))
    }

    fn put(
        &self,
        stack: &StackName,
        file: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Error> {
        if self.get(stack, file)?.map(|found| found.version).as_ref() != expected {
            return Ok(None);
        }
        let folder = self.folder(stack);
        let (path, scratch) = (folder.join(file), folder.join(SCRATCH));
        remove_if_present(&scratch)?;
        let write = |mut draft: File| draft.write_all(bytes).and_then(|()| draft.sync_all());
        let written = private().create_new(true).open(&scratch).and_then(write);
        if written.is_err() {
            // The disk may be full, and the first error is the one to report.
            let _ = fs::remove_file(&scratch);
        }
        written.and_then(|()| fs::rename(&scratch, &path)).cannot("write", &path)?;
        sync_folder(&folder)?;
        Ok(Some(version_of(bytes)))
    }

    fn delete(&self, stack: &StackName, file: &str) -> Result<(), Error> {
        remove_if_present(&self.folder(stack).join(file))
    }

    fn files(&self, stack: &StackName, except: &[&str]) -> Result<Vec<String>, Error> {
        let mut files = names_in(&self.folder(stack), Path::is_file)?;
        files.retain(|file| !except.contains(&stem(file)));
        Ok(files)
    }

    fn stacks(&self, project: Option<&str>) -> Result<Vec<StackName>, Error> {
        let root = self.root.join("stacks");
        let projects = match project {
            Some(project) => child(&root, project).map(|_| vec![project.to_owned()])?,
            None => names_in(&root, Path::is_dir)?,
        };
        let mut stacks = Vec::new();
        for project in projects {
            let names = names_in(&root.join(&project), Path::is_dir)?;
            stacks.extend(names.iter().flat_map(|stack| StackName::new(&project, stack)));
        }
        Ok(stacks)
    }

    fn locate(&self, stack: &StackName, file: &str) -> String {
        self.folder(stack).join(file).display().to_string()
    }
}

/// The start of a head holds a checksum and a nonce, and no other file is ever replaced.
fn version_of(bytes: &[u8]) -> Version {
    Version { tag: Some(hex::encode(&bytes[..bytes.len().min(256)])), generation: None }
}

fn child(parent: &Path, name: &str) -> Result<PathBuf, Error> {
    let mut alike = names_in(parent, Path::is_dir)?;
    alike.retain(|existing| existing.eq_ignore_ascii_case(name));
    match alike.first() {
        Some(existing) if !alike.iter().any(|existing| existing == name) => {
            Err(Error::CaseCollision { wanted: name.to_owned(), existing: existing.clone() })
        }
        _ => Ok(parent.join(name)),
    }
}

/// Options under which a new file is the user's alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options
}

pub(crate) fn create_folders(path: &Path) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    parent.map_or(Ok(()), create_folders)?;
    // `recursive` also accepts a folder that another process has just made.
    DirBuilder::new().recursive(true).mode(0o700).create(path).cannot("create", path)?;
    sync_folder(parent.unwrap_or(Path::new(".")))
}

/// Makes the folder's list of names durable.
fn sync_folder(path: &Path) -> Result<(), Error> {
    match File::open(path).and_then(|folder| folder.sync_all()) {
        // Some network and FUSE file systems have no such operation.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        result => result.cannot("flush", path),
    }
}

/// `None` for a file that is not there. Any other failure stays one, so that nothing unreadable passes for absent.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) fn exists(path: &Path) -> Result<bool, Error> {
    Ok(if_present(fs::symlink_metadata(path)).cannot("read", path)?.is_some())
}

fn remove_if_present(path: &Path) -> Result<(), Error> {
    if_present(fs::remove_file(path)).map(drop).cannot("remove", path)
}

/// The wanted names in a folder, sorted.
fn names_in(path: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(path)).cannot("list", path)?.into_iter().flatten() {
        let entry = entry.cannot("list", path)?;
        if wanted(&entry.path()) {
            names.extend(entry.file_name().into_string());
        }
    }
    names.sort();
    Ok(names)
}
