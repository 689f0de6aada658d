//! The small files that commands keep: a login, a selected stack, a passphrase. Each appears whole or not at all.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{Error, IoContext};

const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

/// Writes a private file, in place of any that is there.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    draft(path, text.as_bytes(), Permissions::from_mode(PRIVATE_FILE))?.persist(path)?;
    Ok(())
}

/// Writes a private file that survives a power cut. Fails if there is one already.
pub fn create(path: &Path, text: &str) -> io::Result<()> {
    publish_new(draft(path, text.as_bytes(), Permissions::from_mode(PRIVATE_FILE))?, path)
}

/// As [`create`], with the content and permissions of another file.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    publish_new(draft(to, &fs::read(from)?, fs::metadata(from)?.permissions())?, to)
}

pub fn remove_if_present(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.cannot(format!("remove {}", path.display())),
    }
}

fn draft(path: &Path, content: &[u8], permissions: Permissions) -> io::Result<NamedTempFile> {
    let folder = folder_of(path);
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(folder)?;
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

fn publish_new(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    draft.persist_noclobber(path)?;
    File::open(folder_of(path))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_private_and_only_replace_overwrites() {
        let root = tempfile::tempdir().unwrap();
        let (first, second) = (root.path().join("new/first"), root.path().join("second"));
        create(&first, "one").unwrap();
        replace(&second, "two").unwrap();
        assert!(create(&first, "other").is_err() && copy(&second, &first).is_err());
        assert_eq!(fs::read_to_string(&first).unwrap(), "one");
        replace(&first, "other").unwrap();
        assert_eq!(fs::read_to_string(&first).unwrap(), "other");
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(&first), mode(&second), mode(folder_of(&first))], [0o600, 0o600, 0o700]);
    }
}
