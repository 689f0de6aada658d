//! The configured provider, as one call sees it.

use std::sync::{Arc, Mutex, PoisonError};

use regex::Regex;
use windlass_kube::{Cluster, Waiter};

use crate::diagnostic::{Diagnostic, Result};

pub struct Provider {
    pub connection: Connection,
    pub ignore_annotations: Vec<Regex>,
    pub ignore_labels: Vec<Regex>,
}

pub enum Connection {
    /// The settings depend on what has yet to be applied.
    Unknown,
    /// Not an error until something needs the cluster, since the same run may yet create it.
    Unusable(Diagnostic),
    Live(Session),
}

pub struct Session {
    pub cluster: Cluster,
    pub waiter: Waiter,
}

pub struct Context {
    pub provider: Arc<Provider>,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Context {
    pub fn new(provider: Arc<Provider>) -> Self {
        Self { provider, warnings: Mutex::default() }
    }

    /// Whether the provider's settings are unknown, so that a plan must do without the cluster.
    pub fn is_unknown(&self) -> bool {
        matches!(self.provider.connection, Connection::Unknown)
    }

    pub fn session(&self) -> Result<&Session> {
        match &self.provider.connection {
            Connection::Live(session) => Ok(session),
            Connection::Unusable(diagnostic) => Err(diagnostic.clone()),
            Connection::Unknown => Err(Diagnostic::error(
                "The provider's settings are not known yet",
                "They depend on something that has yet to be applied. Name that in `depends_on`, or apply it first.",
            )),
        }
    }

    /// Adds a warning to the answer to this call.
    pub fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }

    pub fn into_warnings(self) -> Vec<Diagnostic> {
        self.warnings.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
