use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::Version;

/// Why a sandbox could not start, run or stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the sandbox needs {needed}, which is not on PATH, and there is no micromamba, mamba or conda to install it \
         with; install one of those three, or set WINDLASS_SANDBOX_BIN to a folder that holds etcd, kube-apiserver, \
         kube-controller-manager and kube-scheduler"
    )]
    NoInstaller { needed: String },

    #[error("cannot install {needed}: {cause}")]
    Install { needed: String, cause: windlass_tools::InstallError },

    #[error(
        "{} has no executable {name}; the sandbox needs etcd, kube-apiserver, kube-controller-manager and \
         kube-scheduler there",
        folder.display()
    )]
    MissingProgram { folder: PathBuf, name: &'static str },

    #[error("cannot tell the Kubernetes version of {}: `--version` printed {output:?}", program.display())]
    UnknownVersion { program: PathBuf, output: String },

    #[error("Kubernetes {wanted} was asked for, but {} holds {found}", folder.display())]
    WrongVersion { folder: PathBuf, wanted: Version, found: Version },

    #[error("the sandbox needs Kubernetes {oldest} or later, not {0}", oldest = Version::OLDEST)]
    TooOld(Version),

    #[error("a sandbox is already running with other settings ({running}); end it with `windlass sandbox down` first")]
    AlreadyRunning { running: String },

    #[error("{name} ended unexpectedly ({status}); its log ends with:\n{log}")]
    Exited { name: &'static str, status: ExitStatus, log: String },

    #[error("gave up waiting for {what} after {seconds} s: {cause}")]
    Timeout { what: &'static str, seconds: u64, cause: String },

    /// An error from the supervisor's process, which reaches the owner as text.
    #[error("the sandbox did not start: {0}")]
    Supervisor(String),

    #[error("cannot make the sandbox's credentials: {0}")]
    Credentials(#[from] rcgen::Error),

    #[error("cannot reach the sandbox's API server: {0}")]
    Api(#[from] kube::Error),

    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

/// Says what was being done when an I/O error happened.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &str) -> Result<T, Error>;
    fn doing_to(self, verb: &str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &str) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action: action.to_owned(), cause })
    }

    fn doing_to(self, verb: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action: format!("{verb} {}", path.display()), cause })
    }
}
