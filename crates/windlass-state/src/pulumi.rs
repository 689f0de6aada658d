//! A self-managed Pulumi backend, which we only ever read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use aws_lc_rs::digest::{SHA256, digest};
use flate2::read::MultiGzDecoder;
use ruzstd::decoding::StreamingDecoder;

use crate::error::IoContext;
use crate::import::read_limited;
use crate::storage::{self, disk};
use crate::{Error, ImportError, RemoteOptions, StackName};

/// The files under the folder that holds `.pulumi`. Paths are relative to it.
pub(crate) trait Files: Send + Sync {
    /// The files directly in `folder`, each with the time of its last change.
    fn list(&self, folder: &str) -> Result<Vec<(String, SystemTime)>, Error>;

    fn open(&self, path: &str) -> Result<Box<dyn Read>, Error>;

    /// Where the user finds a file.
    fn place_of(&self, path: &str) -> String;
}

pub struct PulumiBackend(Arc<dyn Files>);

/// The state of one of Pulumi's stacks.
pub struct Checkpoint {
    /// Where the user finds it.
    pub place: String,
    /// Decompressed.
    pub bytes: Vec<u8>,
}

impl Checkpoint {
    /// Changes whenever Pulumi stores the stack.
    pub fn digest(&self) -> String {
        hex::encode(digest(&SHA256, &self.bytes))
    }
}

impl PulumiBackend {
    /// `root` holds `.pulumi`.
    pub fn in_folder(root: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Folder(root.into())))
    }

    /// At an `s3`, `gs` or `azblob` URL.
    pub fn remote(url: &str, options: &RemoteOptions) -> Result<Self, Error> {
        let no_bucket = || Error::Settings("Pulumi keeps no stacks in a cluster".into());
        Ok(Self(storage::connect(url, options)?.beside().ok_or_else(no_bucket)?))
    }

    /// `None` if there is no such stack. It fails if Pulumi holds the stack's lock.
    pub fn checkpoint(&self, name: &StackName) -> Result<Option<Checkpoint>, Error> {
        let (project, stack) = (name.project(), name.stack());
        // The older layout has no folders for projects.
        let layouts = [
            (format!(".pulumi/stacks/{project}"), format!(".pulumi/locks/organization/{project}/{stack}")),
            (".pulumi/stacks".to_owned(), format!(".pulumi/locks/{stack}")),
        ];
        for (folder, locks) in layouts {
            let is_checkpoint =
                |file: &str| matches!(file.strip_prefix(stack), Some(".json" | ".json.gz" | ".json.zst"));
            let found = self.0.list(&folder)?.into_iter().filter(|(file, _)| is_checkpoint(file));
            // A change of compression can leave several, and Pulumi goes by the newest.
            let Some((file, _)) = found.max_by_key(|(_, changed)| *changed) else { continue };
            let checkpoint = self.read(&format!("{folder}/{file}"));
            // Asked afterwards, so that an update which began meanwhile is noticed.
            return self.refuse_if_locked(&locks).and(checkpoint).map(Some);
        }
        Ok(None)
    }

    fn read(&self, path: &str) -> Result<Checkpoint, Error> {
        let (place, file) = (self.0.place_of(path), self.0.open(path)?);
        let bytes = match path.rsplit('.').next() {
            Some("gz") => read_limited(MultiGzDecoder::new(file)),
            Some("zst") => StreamingDecoder::new(file)
                .map_err(|error| ImportError::Unreadable(io::Error::other(error)))
                .and_then(read_limited),
            _ => read_limited(file),
        };
        match bytes {
            Ok(bytes) => Ok(Checkpoint { place, bytes }),
            Err(cause) => Err(Error::Checkpoint { place, cause }),
        }
    }

    fn refuse_if_locked(&self, folder: &str) -> Result<(), Error> {
        let mut locks = self.0.list(folder)?.into_iter().map(|(file, _)| file);
        match locks.find(|file| file.ends_with(".json")) {
            Some(file) => Err(Error::LockedByPulumi(self.0.place_of(&format!("{folder}/{file}")))),
            None => Ok(()),
        }
    }
}

struct Folder(PathBuf);

impl Files for Folder {
    fn list(&self, folder: &str) -> Result<Vec<(String, SystemTime)>, Error> {
        let (path, mut files) = (self.0.join(folder), Vec::new());
        for entry in disk::if_present(fs::read_dir(&path)).cannot("list", &path)?.into_iter().flatten() {
            let file = entry.cannot("list", &path)?.path();
            if let Some(found) = disk::if_present(fs::metadata(&file)).cannot("read", &file)?.filter(|it| it.is_file())
            {
                let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
                files.push((name, found.modified().cannot("read", &file)?));
            }
        }
        Ok(files)
    }

    fn open(&self, path: &str) -> Result<Box<dyn Read>, Error> {
        let path = self.0.join(path);
        Ok(Box::new(io::BufReader::new(File::open(&path).cannot("read", &path)?)))
    }

    fn place_of(&self, path: &str) -> String {
        self.0.join(path).display().to_string()
    }
}
