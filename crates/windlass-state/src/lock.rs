//! The right to write one stack: an OS lock, which ends with the process that holds it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{fmt, process, thread};

use jiff::{SignedDuration, Timestamp};
use nix::unistd::{User, gethostname, getuid};
use serde::{Deserialize, Serialize};

use crate::error::IoContext;
use crate::{Error, disk};

/// How often, and how far apart, we look again at a lock that is changing hands.
const SETTLE_ATTEMPTS: u32 = 100;
const SETTLE_PAUSE: Duration = Duration::from_millis(5);

/// The file is closed on exec, so children do not keep the lock alive.
pub(crate) struct Lock(File);

/// What the lock file says. It serves the error message only: the OS decides who holds the lock.
#[derive(Serialize, Deserialize)]
struct Holder {
    user: String,
    host: String,
    pid: u32,
    since: Timestamp,
}

impl Lock {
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
                && let Some(holder) = Holder::read(path)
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

impl Drop for Lock {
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

impl Holder {
    fn this_process() -> Self {
        let uid = getuid();
        Self {
            user: User::from_uid(uid).ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name),
            host: gethostname().map_or_else(|_| "an unknown host".into(), |host| host.to_string_lossy().into_owned()),
            pid: process::id(),
            since: Timestamp::now(),
        }
    }

    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let age = SignedDuration::from_secs(Timestamp::now().duration_since(self.since).as_secs().max(0));
        write!(f, "{}@{} (pid {}), who has held it for {age:#}", self.user, self.host, self.pid)
    }
}
