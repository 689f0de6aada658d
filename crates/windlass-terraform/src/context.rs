//! The configured provider, as one call sees it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use regex::Regex;
use tokio_util::sync::CancellationToken;
use windlass_kube::{Cluster, Waiter, with_warnings};
use windlass_model::Redactor;

use crate::diagnostic::{Diagnostic, Result};
use crate::untyped::Shapes;

/// What the user has allowed for this run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Consent {
    pub cascade: bool,
    pub switch_cluster: bool,
    /// A typed resource takes any field from any manager, and removes what others added.
    pub overrule: bool,
}

pub struct Provider {
    pub connection: Connection,
    pub ignore_annotations: Vec<Regex>,
    pub ignore_labels: Vec<Regex>,
    pub consent: Consent,
    pub secrets: Redactor,
    /// Warnings that belong to no one call, as of retries, go out with the next answer.
    pub notices: Arc<Notices>,
    stopping: CancellationToken,
    said_validation_is_skipped: AtomicBool,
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
    pub shapes: Shapes,
}

#[derive(Default)]
pub struct Notices(Mutex<Vec<Diagnostic>>);

pub struct Context {
    pub provider: Arc<Provider>,
    notices: Notices,
}

pub fn cluster_warning(text: &str) -> Diagnostic {
    Diagnostic::warning("Warning from Kubernetes", text)
}

impl Provider {
    pub fn unconfigured(consent: Consent, stopping: CancellationToken) -> Self {
        Self {
            connection: Connection::Unknown,
            ignore_annotations: Vec::new(),
            ignore_labels: Vec::new(),
            consent,
            secrets: Redactor::default(),
            notices: Arc::default(),
            stopping,
            said_validation_is_skipped: AtomicBool::new(false),
        }
    }
}

impl Notices {
    pub fn add(&self, notice: Diagnostic) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(notice);
    }

    fn take(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Context {
    pub fn new(provider: Arc<Provider>) -> Self {
        Self { provider, notices: Notices::default() }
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

    /// Adds a diagnostic to the answer to this call.
    pub fn warn(&self, warning: Diagnostic) {
        self.notices.add(warning);
    }

    /// Adds what the cluster says of the requests of `work` to the answer to this call, and so to the right resource.
    pub async fn hearing_warnings<T>(&self, work: impl Future<Output = T>) -> T {
        let (outcome, texts) = with_warnings(work).await;
        BTreeSet::from_iter(texts).into_iter().for_each(|text| self.warn(cluster_warning(&text)));
        outcome
    }

    /// Says, once for the whole run, that the cluster could not check the plan.
    pub fn warn_of_skipped_validation(&self, cause: impl ToString) {
        if !self.provider.said_validation_is_skipped.swap(true, Ordering::Relaxed) {
            self.warn(Diagnostic::warning("Server validation was skipped", cause));
        }
    }

    /// Masks `secret` in all diagnostics from now on.
    pub fn hide(&self, secret: &str) {
        self.provider.secrets.add(secret);
    }

    /// Abandons `work` if the user interrupts the run.
    pub async fn until_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.provider.stopping.run_until_cancelled(work).await;
        outcome.unwrap_or_else(|| Err(Diagnostic::error("Interrupted", "The run was stopped before this had ended.")))
    }

    /// All that this call has to say, masked.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        let mask = |text: &str| self.provider.secrets.mask(text);
        let all = self.notices.take().into_iter().chain(self.provider.notices.take());
        all.map(|it| Diagnostic { summary: mask(&it.summary), detail: mask(&it.detail), ..it }).collect()
    }
}
