use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::error::{Error, IoContext};
use crate::layout::{AUDIT_LOG, KUBECONFIG};
use crate::owner::Supervisor;
use crate::protocol::{Lifetime, Plan};
use crate::{Options, Programs, Progress};

/// A sandbox that ends, and whose files go, when this value is dropped or this process dies in any way.
#[derive(Debug)]
pub struct Sandbox {
    // Fields drop in order: the processes end before their folder goes.
    _supervisor: Supervisor,
    folder: TempDir,
    plan: Plan,
}

impl Sandbox {
    /// Returns once pods can be scheduled. `supervisor` must pass the argument added to it to [`serve`](crate::serve).
    pub fn start(options: &Options, supervisor: Command, progress: &dyn Fn(Progress)) -> Result<Self, Error> {
        let plan = Plan::new(Programs::find(options, progress)?, options, Lifetime::Throwaway);
        progress(Progress::Starting(plan.version()));
        let folder = tempfile::Builder::new()
            .prefix("windlass-sandbox-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .doing("create a folder for the sandbox")?;
        Ok(Self { _supervisor: Supervisor::start(supervisor, folder.path(), &plan)?, folder, plan })
    }

    /// The private folder that holds credentials, data and logs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join(KUBECONFIG)
    }

    /// One audit event per line, if [`Options::audit`] was set.
    pub fn audit_log(&self) -> Option<PathBuf> {
        self.plan.audit.then(|| self.folder().join(AUDIT_LOG))
    }

    pub fn programs(&self) -> &Programs {
        &self.plan.programs
    }

    /// Ends the sandbox and waits for its processes, as dropping it does.
    pub fn stop(self) {}
}
