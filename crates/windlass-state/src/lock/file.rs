//! A lock on disk: an OS lock, which ends with the process that holds it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::{CANCEL_POLL, CancelProbe, Holder};
use crate::Error;
use crate::error::IoContext;
use crate::storage::disk;

/// How often, and how far apart, we look again at a lock that is changing hands.
const SETTLE_ATTEMPTS: u32 = 100;
const SETTLE_PAUSE: Duration = Duration::from_millis(5);

/// Beside the lock, for as long as someone waits for its holder to stop.
const CANCEL: &str = "cancel";

/// The file is closed on exec, so children do not keep the lock alive.
pub(crate) struct FileLock {
    file: File,
    /// What we write into the file, and what a request to stop quotes.
    signature: Vec<u8>,
    request: PathBuf,
}

impl FileLock {
    /// Takes the lock, or fails with [`Error::Locked`].
    pub fn acquire(path: &Path) -> Result<Self, Error> {
        for _ in 0..SETTLE_ATTEMPTS {
            let file = disk::private().create(true).truncate(false).open(path).cannot("open", path)?;
            if taken(file.try_lock(), path)? {
                let signature = serde_json::to_vec(&Holder::this_process())?;
                let lock = Self { file, signature, request: path.with_file_name(CANCEL) };
                if lock.is_at(path)? {
                    lock.sign();
                    return Ok(lock);
                }
            } else if is_held(path)?
                && let Some(holder) = read_holder(path)
            {
                return Err(Error::Locked { holder: holder.to_string() });
            }
            // We met a passing `is_held`, a holder that has yet to sign, or a stack that was removed under us.
            thread::sleep(SETTLE_PAUSE);
        }
        Err(Error::Locked { holder: format!("a process that has not named itself in {}", path.display()) })
    }

    fn is_at(&self, path: &Path) -> Result<bool, Error> {
        let ours = self.file.metadata().cannot("read", path)?;
        let there = disk::if_present(fs::metadata(path)).cannot("read", path)?;
        Ok(there.is_some_and(|there| (there.dev(), there.ino()) == (ours.dev(), ours.ino())))
    }

    /// Failure is ignored: on a full disk, removing a stack must still work.
    fn sign(&self) {
        let _ = self.file.set_len(0).and_then(|()| (&self.file).write_all(&self.signature));
    }

    pub fn cancel_probe(&self) -> CancelProbe {
        let (request, signature) = (self.request.clone(), self.signature.clone());
        Arc::new(move || fs::read(&request).is_ok_and(|quoted| quoted == signature))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
        // Closing is not enough while a child that was just forked still shares the descriptor.
        let _ = self.file.unlock();
    }
}

/// Whether a writer holds the lock. Changes no byte, and never makes a writer fail.
pub(crate) fn is_held(path: &Path) -> Result<bool, Error> {
    let Some(file) = disk::if_present(File::open(path)).cannot("open", path)? else { return Ok(false) };
    let free = taken(file.try_lock_shared(), path)?;
    if free {
        file.unlock().cannot("unlock", path)?;
    }
    Ok(!free)
}

/// A file carries the request, and not a signal: the holder may be another user, or in another container.
pub(crate) fn cancel(path: &Path, patience: Duration) -> Result<Option<String>, Error> {
    let (started, request) = (Instant::now(), path.with_file_name(CANCEL));
    let mut asked: Option<(Vec<u8>, String)> = None;
    while is_held(path)? {
        let signature = fs::read(path).unwrap_or_default();
        match (&asked, serde_json::from_slice::<Holder>(&signature)) {
            (Some((known, _)), Ok(_)) if *known != signature => break,
            (None, Ok(holder)) => {
                let file = disk::private().create(true).truncate(true).open(&request);
                file.and_then(|mut file| file.write_all(&signature)).cannot("write", &request)?;
                asked = Some((signature, holder.to_string()));
            }
            _ if started.elapsed() > patience => {
                let holder = asked.map_or("a process that has not named itself".to_owned(), |(_, holder)| holder);
                return Err(Error::StillRunning { holder });
            }
            _ => thread::sleep(CANCEL_POLL),
        }
    }
    let _ = fs::remove_file(request);
    Ok(asked.map(|(_, holder)| holder))
}

fn taken(attempt: Result<(), TryLockError>, path: &Path) -> Result<bool, Error> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause).cannot("lock", path),
    }
}

/// It serves the error message only: the OS decides who holds the lock.
fn read_holder(path: &Path) -> Option<Holder> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
