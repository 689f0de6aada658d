use std::io;
use std::path::Path;

use windlass_kube::manifest::ManifestError;
use windlass_tools::InstallError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{program} is not on PATH, and {cause}. Install {program}, or set {variable} to its path")]
    NotInstalled { program: &'static str, variable: &'static str, cause: InstallError },

    #[error("{variable} names {path}, which is not an executable")]
    BadVariable { variable: &'static str, path: String },

    #[error("{path} is not Helm 3.13 or later, or Helm 4: `version` printed {output:?}. Set WINDLASS_HELM to another")]
    UnsupportedHelm { path: String, output: String },

    /// A program ran and refused. `message` is its own.
    #[error("{command} failed: {message}")]
    Failed { command: String, message: String },

    #[error("cannot read what {command} printed: {problem}")]
    BadOutput { command: String, problem: String },

    /// What the caller asked for makes no sense.
    #[error("{0}")]
    Invalid(String),

    #[error(transparent)]
    Manifest(#[from] ManifestError),

    #[error(transparent)]
    Cluster(#[from] windlass_kube::Error),

    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

/// Says what was being done when an I/O error happened.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &str) -> Result<T>;
    fn doing_to(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|cause| Error::Io { action: action.to_owned(), cause })
    }

    fn doing_to(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action: format!("{verb} {}", path.display()), cause })
    }
}
