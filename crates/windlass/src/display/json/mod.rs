//! Pulumi's machine-readable output: one object for a preview, and otherwise an event per line.

mod digest;
mod events;
mod step;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use digest::Digest;
pub use events::EventLines;
use serde_json::{Value as Json, json};
pub use step::op_name;
use windlass_engine::{Config, Event, Outcome, Severity, Stream};
use windlass_model::{Op, Urn, Value};

use super::Output;
use super::drift::{self, Finding};
use super::errors::Errors;
use super::style::{is_unprintable, unstyled};

pub fn pretty(value: &Json) -> String {
    for_terminals(format!("{value:#}\n"))
}

/// JSON lets some control characters stand in a string. Escaping them changes nothing for a parser.
fn for_terminals(json: String) -> String {
    let must_escape = |character| character >= '\x7f' && is_unprintable(character);
    if json.is_ascii() && !json.contains('\x7f') {
        return json;
    }
    json.chars().fold(String::with_capacity(json.len()), |mut escaped, character| {
        if must_escape(character) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
        escaped
    })
}

/// An object with all of `always`, and those of `optional` that are not empty or false.
fn object<const A: usize, const O: usize>(always: [(&str, Json); A], optional: [(&str, Json); O]) -> Json {
    let is_set = |(_, value): &(&str, Json)| match value {
        Json::Null | Json::Bool(false) => false,
        Json::String(text) => !text.is_empty(),
        Json::Array(items) => !items.is_empty(),
        Json::Object(members) => !members.is_empty(),
        _ => true,
    };
    always.into_iter().chain(optional.into_iter().filter(is_set)).collect()
}

/// Every value is text there, and a structured one is JSON inside it.
fn config(config: &Config) -> Json {
    let text = |value: &Value| match step::value(value) {
        Json::String(text) => text,
        structured => structured.to_string(),
    };
    config.iter().map(|(key, value)| (key, text(value))).collect()
}

struct Diagnostic {
    urn: Option<Urn>,
    severity: &'static str,
    prefix: &'static str,
    message: String,
    /// For a live view only.
    ephemeral: bool,
}

impl Diagnostic {
    /// `None` for the start or end of a step.
    fn of(event: Event) -> Option<Self> {
        let ephemeral = matches!(event, Event::StepProgress { .. });
        let (urn, (severity, prefix), message) = match event {
            Event::Diagnostic { urn, severity, message, .. } => (urn, Self::level(severity), message),
            Event::StepProgress { urn, message, problem } => {
                (Some(urn), Self::level(if problem { Severity::Warning } else { Severity::Info }), message)
            }
            Event::Drift { urn, drift, adopted } => {
                let mut message = "changed outside this stack:\n".to_owned();
                drift::describe(&drift, 2, false, &mut message);
                message.extend(drift::advice(&[Finding { urn: urn.clone(), drift, adopted }]).flat_map(|l| [l, "\n"]));
                (Some(urn), Self::level(Severity::Warning), unstyled(&message))
            }
            Event::ProgramOutput { stream: Stream::Stdout, line } => (None, ("info", ""), line),
            Event::ProgramOutput { stream: Stream::Stderr, line } => (None, ("info#err", ""), line),
            Event::StepStarted(_) | Event::StepFinished { .. } | Event::StepFailed { .. } => return None,
        };
        Some(Self { urn, severity, prefix, message: format!("{}\n", message.trim_end_matches('\n')), ephemeral })
    }

    fn level(severity: Severity) -> (&'static str, &'static str) {
        match severity {
            Severity::Debug => ("debug", "debug: "),
            Severity::Info => ("info", ""),
            Severity::Warning => ("warning", "warning: "),
            Severity::Error => ("error", "error: "),
        }
    }

    fn urn(&self) -> Json {
        json!(self.urn.as_ref().map(Urn::as_str))
    }
}

/// What both formats gather along the way for their ending.
#[derive(Default)]
struct Tally {
    errors: Errors,
    /// Pulumi counts a read only if it found something other than last time.
    changed_reads: usize,
}

impl Tally {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Diagnostic { urn, severity: Severity::Error, message, source } => {
                self.errors.add(urn.as_ref(), message.clone(), source.clone());
            }
            Event::StepFinished { step, resource: Some(new) } if step.op == Op::Read => {
                self.changed_reads += usize::from(step.old.as_ref().is_some_and(|old| old.outputs != new.outputs));
            }
            _ => {}
        }
    }

    fn changes(&self, outcome: &Outcome) -> Json {
        let mut changes = BTreeMap::<_, usize>::new();
        for (&op, &count) in &outcome.counts {
            *changes.entry(step::op_name(op)).or_default() += if op == Op::Read { self.changed_reads } else { count };
        }
        changes.into_iter().filter(|(_, count)| *count > 0).collect()
    }

    /// With stdout going to a parser, this is all that a person sees of a failure.
    fn explain(&self, out: &mut Output) {
        *out.stderr() += &self.errors.render();
    }
}
