//! What can go wrong between us and a cluster.

mod classify;
mod invalid;
#[cfg(test)]
mod tests;

use std::fmt;

pub(crate) use classify::{Subject, classify};
pub use invalid::{Cause, Invalid};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed request, sorted so that no caller has to read a message. Messages can quote what was sent: mask them.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("cannot use {setting}: {problem}")]
    Settings { setting: String, problem: String },
    #[error("cannot get credentials from {origin}: {problem}")]
    Credentials { origin: String, problem: String },
    #[error("{name:?} is not a valid {what}: it may not be empty, `.` or `..`, nor contain `/` or `%`")]
    InvalidName { what: &'static str, name: String },
    #[error("a preview may not write, so {request} was not sent")]
    WriteInPreview { request: String },

    /// `served` holds the `apiVersion`s that do serve the kind. Only discovery fills it.
    #[error("the cluster does not serve {kind} in {api_version}{}", alternatives(served))]
    NotServed { api_version: String, kind: String, served: Vec<String> },
    #[error("the API {api_version} is unavailable: check its APIService and the Service behind it")]
    Unavailable { api_version: String },
    /// The server itself says that the object which the request named does not exist.
    #[error("{object} does not exist")]
    NotFound { object: String },
    #[error("the namespace {namespace} does not exist")]
    NamespaceMissing { namespace: String },
    #[error("{object} already exists")]
    AlreadyExists { object: String },
    /// The request named a UID, and met another object or none.
    #[error("{object} was deleted, or replaced by another object of the same name")]
    UidMismatch { object: String },
    #[error("other field managers own what this would change: {}", joined(.0))]
    FieldConflicts(Vec<FieldConflict>),
    /// The object changed after the `resourceVersion` that the request named, or is in no state to take the request.
    #[error("{message}")]
    Conflict { message: String },
    #[error("{object} does not exist yet, so it cannot have a `metadata.resourceVersion`")]
    ResourceVersionRefused { object: String },
    /// Paths have no leading dot: `spec.replicaz`.
    #[error("unknown field{}: {}", if .0.len() == 1 { "" } else { "s" }, joined(.0))]
    UnknownFields(Vec<String>),
    #[error("{0}")]
    Invalid(Invalid),
    #[error("{message}")]
    Forbidden { reason: Refusal, message: String },
    #[error("the cluster at {server} rejected the credentials: log in again, or check the kubeconfig's user")]
    Unauthorized { server: String },
    #[error("{message}")]
    WebhookUnreachable { message: String },
    /// A webhook that has side effects matches the request.
    #[error("{message}")]
    DryRunUnsupported { message: String },
    /// 410: the `resourceVersion` of a watch, or the token of a paged list, is too old. List again.
    #[error("{message}")]
    Expired { message: String },
    #[error("the cluster is turning requests away (429): {message}")]
    Throttled { message: String },
    /// Any other refusal by the API server. Nothing was written.
    #[error("the cluster refused the request ({code}): {message}")]
    Rejected { code: u16, message: String },
    /// The API server failed part of the way through. `transient` failures were already retried.
    #[error("the cluster failed to handle the request ({code}): {message}")]
    ServerFailure { code: u16, message: String, transient: bool },
    /// An error from something in front of the API server, such as a proxy or a load balancer.
    #[error("{server} answered with HTTP {code}, and not as a Kubernetes API server does: {message}")]
    Gateway { server: String, code: u16, message: String },

    /// No connection was made, so nothing was sent.
    #[error("cannot reach the cluster at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    /// The request may have been sent, but no whole reply came.
    #[error("no complete reply from the cluster at {server}: {cause}")]
    Interrupted { server: String, cause: String },
    #[error("cannot read the reply from {server}: {problem}")]
    BadReply { server: String, problem: String },
    /// The last attempt at a write failed with this error, after one that may have been committed.
    #[error("{0} (an earlier attempt may have been written)")]
    InDoubt(Box<Error>),
}

impl Error {
    /// Whether a write that failed with this error may have been committed all the same.
    pub fn outcome_unknown(&self) -> bool {
        match self {
            Self::Interrupted { .. } | Self::BadReply { .. } | Self::InDoubt(_) => true,
            Self::ServerFailure { code, .. } | Self::Gateway { code, .. } => *code >= 500,
            _ => false,
        }
    }

    /// The error of the last attempt, for matching through [`Error::InDoubt`].
    pub fn latest(&self) -> &Self {
        match self {
            Self::InDoubt(latest) => latest,
            _ => self,
        }
    }
}

/// Why a request was forbidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The user lacks the permission.
    Rbac,
    NamespaceTerminating,
    /// A webhook, a policy or a built-in admission plugin denied this object.
    Admission,
    /// A controller has yet to prepare the namespace: its default ServiceAccount, or the status of a quota.
    NamespaceUnprepared,
    /// The object names a ServiceAccount, a class or a role that does not exist.
    Prerequisite,
}

/// A field that an apply would change and another manager owns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldConflict {
    /// As the server writes it, in the owner's API version: `.spec.containers[name="web"].image`.
    pub field: String,
    pub manager: String,
}

impl fmt::Display for FieldConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (owned by {:?})", self.field, self.manager)
    }
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn alternatives(served: &[String]) -> String {
    if served.is_empty() { String::new() } else { format!("; it is served in {}", joined(served)) }
}
