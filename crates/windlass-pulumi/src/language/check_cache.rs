//! The folder in which the Node launcher keeps passed type checks. The launcher reads and writes its files.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use tempfile::TempDir;

const FOLDER: &str = "programs";
const PRIVATE: u32 = 0o700;
const MAX_FILES: usize = 256;
const MAX_BYTES: u64 = 128 << 20;

pub(crate) enum CheckCache {
    Lasting(PathBuf),
    /// Where the user's cache is of no use, an update still has the check of its preview.
    Temporary(TempDir),
}

impl CheckCache {
    pub fn of_user() -> Option<Self> {
        Self::within(windlass_tools::default_cache().as_deref())
    }

    fn within(cache: Option<&Path>) -> Option<Self> {
        let temporary =
            || tempfile::Builder::new().prefix("windlass-").permissions(Permissions::from_mode(PRIVATE)).tempdir();
        match cache.map(claim) {
            Some(Ok(folder)) => Some(Self::Lasting(folder)),
            _ => temporary().ok().map(Self::Temporary),
        }
    }

    pub fn folder(&self) -> &Path {
        match self {
            Self::Lasting(folder) => folder,
            Self::Temporary(folder) => folder.path(),
        }
    }
}

/// Its files hold source code and are run as the user, so it must be the user's alone.
fn claim(cache: &Path) -> io::Result<PathBuf> {
    // The program has another working directory.
    let folder = std::path::absolute(cache.join(FOLDER))?;
    fs::create_dir_all(cache)?;
    DirBuilder::new().recursive(true).mode(PRIVATE).create(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o777 != PRIVATE {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    // Permissions do not tell of a read-only mount.
    tempfile::tempfile_in(&folder)?;
    trim(&folder, MAX_FILES, MAX_BYTES)?;
    Ok(folder)
}

/// Keeps the files that were used last. Another run may be trimming too.
fn trim(folder: &Path, max_files: usize, max_bytes: u64) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.flatten();
    let mut files: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
    let mut bytes = 0;
    for (index, (metadata, path)) in files.into_iter().enumerate() {
        bytes += metadata.len();
        if index >= max_files || bytes > max_bytes {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_files_used_longest_ago_go_first() {
        let folder = tempfile::tempdir().unwrap();
        for (name, used) in [("b", 2), ("d", 4), ("a", 1), ("c", 3)] {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(used)).unwrap();
        }
        let left_by = |max_files, max_bytes| {
            trim(folder.path(), max_files, max_bytes).unwrap();
            ["a", "b", "c", "d"].into_iter().filter(|name| folder.path().join(name).exists()).collect::<String>()
        };
        assert_eq!([left_by(4, 40), left_by(3, 40), left_by(3, 29)], ["abcd", "bcd", "cd"]);
    }

    #[test]
    fn a_folder_that_is_not_private_and_writable_gives_way_to_a_temporary_one() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join(FOLDER);
        let is_used = || CheckCache::within(Some(cache.path())).unwrap().folder() == folder;
        assert!(is_used());
        for mode in [0o777, 0o750, 0o500] {
            fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
            assert!(!is_used(), "{mode:o}");
        }
        fs::remove_dir(&folder).unwrap();
        let elsewhere = CheckCache::within(None).unwrap();
        symlink(elsewhere.folder(), &folder).unwrap();
        assert!(!is_used());
        fs::remove_file(&folder).unwrap();
        fs::write(&folder, "").unwrap();
        assert!(!is_used());
    }
}
