//! What the provider tells the user.

use windlass_kube::WaitError;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Known secrets are masked in it before it is sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{summary}: {detail}")]
pub struct Diagnostic {
    pub severity: Severity,
    pub summary: String,
    pub detail: String,
    /// The part of the configuration to point at. Empty for the whole block.
    pub path: Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

pub type Path = Vec<Step>;

/// A path cannot lead into a set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Attribute(String),
    Key(String),
    Index(usize),
}

impl Diagnostic {
    pub fn error(summary: impl Into<String>, detail: impl ToString) -> Self {
        Self { severity: Severity::Error, summary: summary.into(), detail: detail.to_string(), path: Path::new() }
    }

    pub fn warning(summary: impl Into<String>, detail: impl ToString) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary, detail) }
    }

    pub fn at(self, path: impl IntoIterator<Item = impl Into<Step>>) -> Self {
        Self { path: path.into_iter().map(Into::into).collect(), ..self }
    }
}

impl From<windlass_kube::Error> for Diagnostic {
    fn from(error: windlass_kube::Error) -> Self {
        Self::error("Kubernetes request failed", error)
    }
}

impl From<WaitError> for Diagnostic {
    fn from(error: WaitError) -> Self {
        Self::error("Wait failed", error)
    }
}

impl From<&str> for Step {
    fn from(name: &str) -> Self {
        Self::Attribute(name.to_owned())
    }
}

impl From<usize> for Step {
    fn from(position: usize) -> Self {
        Self::Index(position)
    }
}
