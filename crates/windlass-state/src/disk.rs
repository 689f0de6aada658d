//! File operations that are private to the user and survive a power cut.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use crate::Error;
use crate::error::IoContext;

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
pub(crate) fn sync_folder(path: &Path) -> Result<(), Error> {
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

pub(crate) fn remove_if_present(path: &Path) -> Result<(), Error> {
    if_present(fs::remove_file(path)).map(drop).cannot("remove", path)
}

/// The names of the folders in `path`, sorted.
pub(crate) fn subfolders(path: &Path) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(path)).cannot("list", path)?.into_iter().flatten() {
        let entry = entry.cannot("list", path)?;
        if entry.path().is_dir() {
            names.extend(entry.file_name().into_string());
        }
    }
    names.sort();
    Ok(names)
}
