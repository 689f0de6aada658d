use std::fmt;
use std::path::PathBuf;

use windlass_tools::InstallProgress;

use crate::Version;

/// What kind of sandbox to start, and where its programs come from.
#[derive(Clone, Debug)]
pub struct Options {
    /// `None` accepts whatever `programs` holds or is already running, and otherwise means [`Version::DEFAULT`].
    pub version: Option<Version>,
    /// A folder with the four programs. When set, nothing else is tried.
    pub programs: Option<PathBuf>,
    /// Where programs from conda-forge are kept.
    pub cache: PathBuf,
    /// Call admission webhooks. Only those with a `url` on this machine's loopback address can be reached.
    pub webhooks: bool,
    /// Log each request by a client of the sandbox, with the body of each delete.
    pub audit: bool,
}

impl Options {
    pub fn new(cache: PathBuf) -> Self {
        Self { version: None, programs: None, cache, webhooks: false, audit: false }
    }
}

/// A step that takes long enough to tell the user about.
#[derive(Clone, Debug)]
pub enum Progress {
    Install(InstallProgress),
    Starting(Version),
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Install(step) => step.fmt(f),
            Self::Starting(version) => write!(f, "Starting a Kubernetes {version} sandbox"),
        }
    }
}
