//! The right to write one stack. It ends with its holder, but what keeps state whole is that writes are conditional.

pub(crate) mod file;
pub(crate) mod lease;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, process};

use jiff::{SignedDuration, Timestamp};
use nix::unistd::{User, gethostname, getuid};
use serde::{Deserialize, Serialize};

use crate::Error;

/// How often `cancel` looks whether the holder has let go.
const CANCEL_POLL: Duration = Duration::from_millis(200);

/// Tells a lock's holder whether someone has asked it to stop. It sends no request, so it can be asked often.
pub type CancelProbe = Arc<dyn Fn() -> bool + Send + Sync>;

/// Released when it is dropped.
pub(crate) enum Lock {
    File(file::FileLock),
    Lease(lease::Lease),
}

impl Lock {
    /// Fails if another process may have taken the lock.
    pub fn check(&self) -> Result<(), Error> {
        match self {
            Self::File(_) => Ok(()),
            Self::Lease(lease) => lease.check(),
        }
    }

    pub fn cancel_probe(&self) -> CancelProbe {
        match self {
            Self::File(lock) => lock.cancel_probe(),
            Self::Lease(lease) => lease.cancel_probe(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Holder {
    user: String,
    host: String,
    pid: u32,
    pub since: Timestamp,
}

/// The name that locks and the history know this user by.
pub fn user_name() -> String {
    let uid = getuid();
    User::from_uid(uid).ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name)
}

impl Holder {
    pub fn this_process() -> Self {
        Self {
            user: user_name(),
            host: gethostname().map_or_else(|_| "an unknown host".into(), |host| host.to_string_lossy().into_owned()),
            pid: process::id(),
            since: Timestamp::now(),
        }
    }

    pub fn name(&self) -> String {
        format!("{}@{}", self.user, self.host)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let age = SignedDuration::from_secs(Timestamp::now().duration_since(self.since).as_secs().max(0));
        write!(f, "{} (pid {}), who has held it for {age:#}", self.name(), self.pid)
    }
}
