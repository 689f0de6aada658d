//! Finding and reading manifest files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::error::Fault;
use super::{Document, MAX_FILE_MIB, ManifestError, Problem, parse};

const MAX_FILE_BYTES: u64 = (MAX_FILE_MIB as u64) << 20;

/// Reads a stream, such as standard input, to its end.
pub fn read(reader: impl Read, source_name: &str) -> Result<Vec<Document>, ManifestError> {
    read_sized(reader, 0, source_name)
}

/// Reads a file, whatever its name ends in.
pub fn read_file(path: &Path) -> Result<Vec<Document>, ManifestError> {
    let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    let size = file.metadata().map_err(|cause| unreadable(path, cause))?.len();
    read_sized(file, size, &path.to_string_lossy())
}

fn read_sized(reader: impl Read, expected_size: u64, name: &str) -> Result<Vec<Document>, ManifestError> {
    let too_large = || ManifestError::TooLarge { file: name.to_owned() };
    if expected_size > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(expected_size as usize);
    let size =
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(name.as_ref(), cause))?;
    if size as u64 > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        return Err(Fault::at_offset(&text, offset, Problem::Encoding).in_file(name));
    }
    parse(&text, name)
}

/// Editors' backups (`a.yaml~`, `a.yaml.bak`, `#a.yaml#`) do not have one.
pub fn has_manifest_extension(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Every file under `folder` that is not hidden, sorted by name and with links followed.
pub fn list_folder(folder: &Path) -> Result<Vec<PathBuf>, ManifestError> {
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(entry) if !entry.file_type().is_dir() && has_manifest_extension(entry.path()) => {
                return Err(ManifestError::NotAFile { path: entry.into_path() });
            }
            Ok(_) => {}
            // Links are followed before the filter sees them, and an editor's lock is a hidden link to nowhere.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => {}
            Err(error) => return Err(walk_error(folder, error)),
        }
    }
    Ok(files)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn walk_error(folder: &Path, error: walkdir::Error) -> ManifestError {
    let path = error.path().unwrap_or(folder).to_owned();
    let ancestor = error.loop_ancestor().unwrap_or(folder).to_owned();
    match error.into_io_error() {
        Some(cause) => unreadable(&path, cause),
        None => ManifestError::LinkLoop { link: path, ancestor },
    }
}

fn unreadable(path: &Path, cause: io::Error) -> ManifestError {
    ManifestError::Unreadable { file: path.display().to_string(), cause }
}
