use std::path::PathBuf;
use std::{env, fmt};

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

/// `WINDLASS_CACHE`, or else `$XDG_CACHE_HOME/windlass`, or else `~/.cache/windlass`.
pub fn default_cache() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    folder("WINDLASS_CACHE")
        .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("windlass")))
        .or_else(|| Some(env::home_dir()?.join(".cache/windlass")))
}

/// A step that takes long enough to tell the user about.
#[derive(Clone, Debug)]
pub enum Progress {
    WaitingForInstall,
    Installing { packages: String },
    Starting(Version),
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WaitingForInstall => write!(f, "Waiting for another process to install the sandbox's programs"),
            Self::Installing { packages } => write!(f, "Installing {packages} from conda-forge (first use only)"),
            Self::Starting(version) => write!(f, "Starting a Kubernetes {version} sandbox"),
        }
    }
}
