//! Unpacks a `.tar.gz` that nobody has vouched for.

use std::fs;
use std::io::{self, BufReader, Read};
use std::path::{Component, Path};

use flate2::bufread::MultiGzDecoder;
use tar::{Archive, Entry, EntryType};

/// The largest providers unpack to about 1 GiB.
pub(super) const MAX_BYTES: u64 = 4 << 30;
const MAX_ENTRIES: usize = 200_000;

/// Makes `folder`, and leaves in it whatever it has written if it fails.
pub(super) fn unpack(compressed: impl Read, folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    let folder = folder.canonicalize()?;
    let mut archive = Archive::new(MultiGzDecoder::new(BufReader::new(compressed)).take(2 * MAX_BYTES));
    let mut bytes = 0u64;
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        bytes = bytes.saturating_add(entry.size());
        if bytes > MAX_BYTES || count >= MAX_ENTRIES {
            return Err(io::Error::other(format!("it holds more than {} GiB or {MAX_ENTRIES} files", MAX_BYTES >> 30)));
        }
        unpack_entry(&mut entry, &folder)?;
    }
    // The checksum of the compression comes after the end of the archive.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

fn unpack_entry(entry: &mut Entry<'_, impl Read>, folder: &Path) -> io::Result<()> {
    let (path, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
    let target = entry.link_name()?.unwrap_or_default().into_owned();
    let refuse = |problem: &str| Err(io::Error::other(format!("its entry {path:?} {problem}")));
    match kind {
        EntryType::XGlobalHeader => return Ok(()),
        _ if !descends(&path) => return refuse("lies outside the plugin's folder"),
        EntryType::Link if !descends(&target) => return refuse("links outside the plugin's folder"),
        EntryType::Regular | EntryType::Directory | EntryType::Link | EntryType::Symlink => entry.unpack_in(folder)?,
        _ => return refuse("is not a file, a folder or a link"),
    };
    // A hard link may have copied a symbolic one to another depth, so this goes by what is on the disk.
    let written = folder.join(&path);
    match (fs::read_link(&written), written.parent()) {
        (Ok(target), Some(parent)) if !stays_within(folder, &parent.canonicalize()?, &target) => {
            refuse("links outside the plugin's folder")
        }
        _ => Ok(()),
    }
}

fn descends(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// A `..` counts only at the start: after a name, which may be another link, it could lead anywhere.
fn stays_within(folder: &Path, start: &Path, target: &Path) -> bool {
    match target.strip_prefix("..") {
        Ok(rest) => start.parent().is_some_and(|above| stays_within(folder, above, rest)),
        Err(_) => start.starts_with(folder) && descends(target),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;
    use tar::Header;

    use super::*;

    /// Entries with no content, as a path, a kind, a link's target and the size that the header claims.
    fn archive(entries: &[(&str, EntryType, &str, u64)]) -> Vec<u8> {
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        for (path, kind, target, size) in entries {
            let mut header = Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kind);
            header.set_mode(0o755);
            header.set_size(*size);
            header.set_cksum();
            gzip.write_all(header.as_bytes()).unwrap();
        }
        gzip.write_all(&[0; 1024]).unwrap();
        gzip.finish().unwrap()
    }

    /// Also checks that nothing was written beside the folder.
    fn outcome(archive: &[u8]) -> Result<(), String> {
        let scratch = tempfile::tempdir().unwrap();
        let result = unpack(archive, &scratch.path().join("plugin"));
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
        result.map_err(|error| error.to_string())
    }

    #[test]
    fn links_within_the_folder_are_kept() {
        let entries = [("./lib/tool", EntryType::Regular, "", 0), ("bin/tool", EntryType::Symlink, "../lib/tool", 0)];
        assert_eq!(outcome(&archive(&entries)), Ok(()));
    }

    #[test]
    fn nothing_leads_out_of_the_folder() {
        use EntryType::{Link, Regular, Symlink};
        let escapes: [&[_]; 6] = [
            &[("../file", Regular, "", 0)],
            &[("up", Symlink, "..", 0), ("up/file", Regular, "", 0)],
            &[("here", Symlink, ".", 0), ("up", Symlink, "here/..", 0)],
            &[("here", Symlink, ".", 0), ("here/up", Symlink, "..", 0)],
            &[("file", Link, "../other", 0)],
            &[("root", Symlink, "/", 0)],
        ];
        for entries in escapes {
            assert!(outcome(&archive(entries)).unwrap_err().contains("outside the plugin's folder"), "{entries:?}");
        }
    }

    #[test]
    fn a_huge_odd_or_cut_archive_is_refused() {
        let refusal = |kind, size| outcome(&archive(&[("file", kind, "", size)])).unwrap_err();
        assert!(refusal(EntryType::Regular, MAX_BYTES + 1).contains("more than 4 GiB"));
        assert!(refusal(EntryType::Fifo, 0).contains("not a file"));
        let whole = archive(&[("file", EntryType::Regular, "", 0)]);
        assert!(outcome(&whole[..whole.len() - 4]).is_err());
    }
}
