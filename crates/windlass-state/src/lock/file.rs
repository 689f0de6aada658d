//! A lock on disk: an OS lock, which ends with the process that holds it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::Holder;
use crate::Error;
use crate::error::IoContext;
use crate::storage::disk;

/// How often, and how far apart, we look again at a lock that is changing hands.
const SETTLE_ATTEMPTS: u32 = 100;
const SETTLE_PAUSE: Duration = Duration::from_millis(5);

/// The file is closed on exec, so children do not keep the lock alive.
pub(crate) struct FileLock(File);

impl FileLock {
    /// Takes the lock, or fails with [`Error::Locked`].
    pub fn acquire(path: &Path) -> Result<Self, Error> {
        for _ in 0..SETTLE_ATTEMPTS {
            let file = disk::private().create(true).truncate(false).open(path).cannot("open", path)?;
            if taken(file.try_lock(), path)? {
                let lock = Self(file);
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
        let ours = self.0.metadata().cannot("read", path)?;
        let there = disk::if_present(fs::metadata(path)).cannot("read", path)?;
        Ok(there.is_some_and(|there| (there.dev(), there.ino()) == (ours.dev(), ours.ino())))
    }

    /// Failure is ignored: on a full disk, removing a stack must still work.
    fn sign(&self) {
        let holder = serde_json::to_vec(&Holder::this_process()).unwrap_or_default();
        let _ = self.0.set_len(0).and_then(|()| (&self.0).write_all(&holder));
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
        // Closing is not enough while a child that was just forked still shares the descriptor.
        let _ = self.0.unlock();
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
