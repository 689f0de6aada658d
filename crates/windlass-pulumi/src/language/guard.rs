//! Keeps two installs apart, and keeps a broken one from passing for a finished one.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Site;
use crate::LaunchError;

/// Beside the dependencies and not among them, since package managers clear their folder first.
const MARKER: &str = ".windlass-install-unfinished";
const LOCK_POLL: Duration = Duration::from_millis(100);

/// The sole right to check and install the dependencies of one folder.
pub(super) struct InstallGuard {
    marker: PathBuf,
    _lock: File,
}

impl InstallGuard {
    /// Locks the folder itself, which writes nothing, so a read-only project still runs.
    pub async fn acquire(site: &Site<'_>, folder: &Path) -> Result<Self, LaunchError> {
        let lock = File::open(folder).map_err(LaunchError::at(folder))?;
        let mut announced = false;
        // A file system that has no locks is no reason to refuse.
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            if !std::mem::replace(&mut announced, true) && folder.join(MARKER).exists() {
                site.reporter.info(format!("waiting for another install in {}", folder.display()));
            }
            if tokio::time::timeout(LOCK_POLL, site.stopping()).await.is_ok() {
                return Err(LaunchError::Stopped);
            }
        }
        Ok(Self { marker: folder.join(MARKER), _lock: lock })
    }

    pub fn last_install_broke_off(&self) -> bool {
        self.marker.exists()
    }

    pub async fn install(self, steps: impl Future<Output = Result<(), LaunchError>>) -> Result<(), LaunchError> {
        let note = "Windlass began to install dependencies here and has not finished. The next run installs again.\n";
        fs::write(&self.marker, note).map_err(LaunchError::at(&self.marker))?;
        steps.await?;
        fs::remove_file(&self.marker).map_err(LaunchError::at(&self.marker))
    }
}
