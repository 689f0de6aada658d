//! The engine events that an update, refresh or destroy prints, one to a line.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};
use windlass_engine::{Event, Outcome, Verdict};
use windlass_model::{Op, ReplaceOrder, Resource, Step};

use super::super::{Options, Output, Renderer};
use super::step::{CREATE_REPLACEMENT, DELETE_REPLACED, REFRESH, View, op_name, with_outputs};
use super::{Diagnostic, Tally, config, for_terminals, object};

const STARTED: &str = "resourcePreEvent";
const FINISHED: &str = "resOutputsEvent";

pub struct EventLines {
    options: Options,
    /// In seconds since 1970.
    started: i64,
    sequence: u64,
    /// The stack's own step, which is reported as finished once its outputs are known.
    root: Option<(Arc<Step>, Arc<Resource>)>,
    tally: Tally,
}

impl Renderer for EventLines {
    fn begin(&mut self, out: &mut Output) {
        self.emit("preludeEvent", json!({"config": config(&self.options.config)}), Duration::ZERO, out);
    }

    fn event(&mut self, event: Event, now: Duration, out: &mut Output) {
        self.tally.note(&event);
        match event {
            Event::StepStarted(step) | Event::StepFinished { step, .. } | Event::StepFailed { step, .. }
                if step.urn.is_default_provider() => {}
            Event::StepStarted(step) => self.emit(STARTED, self.payload(self.first_op(&step), &step, None), now, out),
            Event::StepFinished { step, resource: Some(root) } if step.urn.is_stack() => self.root = Some((step, root)),
            Event::StepFinished { step, resource } => self.finished(&step, resource.as_deref(), now, out),
            Event::StepFailed { step, .. } => {
                let mut payload = self.payload(self.first_op(&step), &step, None);
                payload["status"] = 0.into();
                payload["steps"] = 0.into();
                self.emit("resOpFailedEvent", payload, now, out);
            }
            other => {
                if let Some(diagnostic) = Diagnostic::of(other).filter(|d| self.options.debug || d.severity != "debug")
                {
                    self.emit("diagnosticEvent", diagnostic_payload(&diagnostic), now, out);
                }
            }
        }
    }

    fn end(&mut self, outcome: Option<&Outcome>, now: Duration, out: &mut Output) {
        if let Some(outcome) = outcome {
            if let Some((step, root)) = self.root.take() {
                self.finished(&step, Some(&with_outputs(&root, outcome)), now, out);
            }
            self.emit("summaryEvent", self.summary(outcome, now), now, out);
        }
        self.emit("cancelEvent", json!({}), now, out);
        self.tally.explain(out);
    }
}

impl EventLines {
    pub fn new(options: Options, started: i64) -> Self {
        Self { options, started, sequence: 0, root: None, tally: Tally::default() }
    }

    fn first_op(&self, step: &Step) -> &'static str {
        if self.options.kind.is_refresh() { REFRESH } else { ops(step.op).0 }
    }

    fn finished(&mut self, step: &Step, result: Option<&Resource>, now: Duration, out: &mut Output) {
        let (first, rest) = ops(step.op);
        self.emit(FINISHED, self.payload(first, step, result), now, out);
        for op in rest {
            self.emit(STARTED, self.payload(op, step, None), now, out);
            self.emit(FINISHED, self.payload(op, step, result), now, out);
        }
    }

    fn payload(&self, op: &str, step: &Step, result: Option<&Resource>) -> Json {
        let metadata = View { step, result, options: &self.options }.metadata(op);
        object([("metadata", metadata)], [("planning", self.options.kind.is_preview().into())])
    }

    fn summary(&self, outcome: &Outcome, now: Duration) -> Json {
        json!({
            "resourceChanges": self.tally.changes(outcome),
            "durationSeconds": now.as_secs(),
            "maybeCorrupt": outcome.verdict == Verdict::StoreFailed,
            "PolicyPacks": {},
            "isPreview": self.options.kind.is_preview(),
            "result": match outcome.verdict {
                Verdict::Succeeded => "succeeded",
                Verdict::Interrupted => "canceled",
                _ => "failed",
            },
        })
    }

    fn emit(&mut self, name: &str, payload: Json, now: Duration, out: &mut Output) {
        let (sequence, timestamp) = (self.sequence, self.started.saturating_add_unsigned(now.as_secs()));
        let line = format!("{{\"sequence\":{sequence},\"timestamp\":{timestamp},\"{name}\":{payload}}}\n");
        *out.stdout() += &for_terminals(line);
        self.sequence += 1;
    }
}

/// Pulumi's steps for one of ours: the first, and those that follow it.
fn ops(op: Op) -> (&'static str, &'static [&'static str]) {
    match op {
        // Its `delete-replaced` is a step of ours too, and comes after the program has ended.
        Op::Replace(ReplaceOrder::CreateFirst) => (CREATE_REPLACEMENT, &["replace"]),
        Op::Replace(ReplaceOrder::DeleteFirst) => (DELETE_REPLACED, &["replace", CREATE_REPLACEMENT]),
        other => (op_name(other), &[]),
    }
}

fn diagnostic_payload(diagnostic: &Diagnostic) -> Json {
    let Diagnostic { severity, prefix, message, ephemeral, .. } = diagnostic;
    object(
        [("message", json!(message)), ("color", json!("never")), ("severity", json!(severity))],
        [("urn", diagnostic.urn()), ("prefix", json!(prefix)), ("ephemeral", json!(ephemeral))],
    )
}
