//! What a run tells its display.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;
use windlass_model::{Drift, Redactor, Resource, Role, Step, Urn, Value};

use crate::SourcePosition;

/// Text in events has its secrets masked already. Values keep theirs as [`Value::Secret`], for the display to mask.
#[derive(Clone, Debug)]
pub enum Event {
    /// Followed by one `StepFinished` or `StepFailed` with the same `Arc`.
    StepStarted(Arc<Step>),
    /// What a running step is waiting for. A `problem` deserves a line in a log; the rest is for a live view.
    StepProgress { urn: Urn, message: String, problem: bool },
    /// `resource` is the new state, which a delete does not have.
    StepFinished { step: Arc<Step>, resource: Option<Arc<Resource>> },
    /// If it `was_stopped`, another failure or an interrupt ended it. Otherwise an error diagnostic says why it failed.
    StepFailed { step: Arc<Step>, was_stopped: bool },
    /// The cluster differs from the state. A refresh has `adopted` the difference; other runs only report it.
    Drift { urn: Urn, drift: Drift, adopted: bool },
    /// An error may name a resource for which no step was started.
    Diagnostic { urn: Option<Urn>, severity: Severity, message: String, source: Option<SourcePosition> },
    /// A line that the program, or its package manager, printed.
    ProgramOutput { stream: Stream, line: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Debug,
    Info,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Sends events about the run, or about one resource. All text passes through here, so all of it is masked.
#[derive(Clone)]
pub struct Reporter {
    events: UnboundedSender<Event>,
    redactor: Arc<Redactor>,
    urn: Option<Urn>,
}

impl Reporter {
    pub fn new(events: UnboundedSender<Event>) -> Self {
        Self { events, redactor: Arc::default(), urn: None }
    }

    #[must_use]
    pub fn about(&self, urn: Option<Urn>) -> Self {
        Self { urn, ..self.clone() }
    }

    /// For a question that is only hypothetical, whose warnings would mislead.
    pub(crate) fn muted(&self) -> Self {
        Self { events: tokio::sync::mpsc::unbounded_channel().0, ..self.clone() }
    }

    /// Masks the secrets inside these values in all later text.
    pub fn conceal<'a>(&self, values: impl IntoIterator<Item = &'a Value>) {
        for value in values {
            value.for_each_secret_string(&mut |secret| self.redactor.add(secret));
        }
    }

    /// Masks a resource's secret inputs, and the outputs that are secret in their own right. A list that is secret only
    /// for one input in it is left out, since most of its text is ordinary words.
    pub(crate) fn conceal_resource(&self, Resource { role, inputs, outputs, .. }: &Resource) {
        let own = outputs
            .iter()
            .filter(|(name, _)| *role != Role::Component && !inputs.get(name).is_some_and(Value::contains_secret));
        self.conceal(inputs.values().chain(own.map(|(_, output)| output).filter(|output| output.is_secret())));
    }

    /// Whether a secret that the run has met is in the text.
    pub fn finds_secret_in(&self, text: &str) -> bool {
        self.mask(text) != text
    }

    pub fn info(&self, message: impl AsRef<str>) {
        self.diagnostic(Severity::Info, message.as_ref());
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.diagnostic(Severity::Warning, message.as_ref());
    }

    pub fn progress(&self, message: &str, problem: bool) {
        if let Some(urn) = self.urn.clone() {
            self.send(Event::StepProgress { urn, message: self.mask(message), problem });
        }
    }

    pub fn output(&self, stream: Stream, line: &str) {
        self.send(Event::ProgramOutput { stream, line: self.mask(line) });
    }

    /// An error sent this way does not fail the run.
    pub fn diagnostic(&self, severity: Severity, message: &str) {
        self.diagnostic_at(severity, message, None);
    }

    pub(crate) fn diagnostic_at(&self, severity: Severity, message: &str, source: Option<SourcePosition>) {
        self.send(Event::Diagnostic { urn: self.urn.clone(), severity, message: self.mask(message), source });
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.redactor.mask(text)
    }

    pub(crate) fn send(&self, event: Event) {
        // A display that has gone away is no reason to stop halfway through an update.
        let _ = self.events.send(event);
    }
}
