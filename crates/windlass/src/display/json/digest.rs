//! The one object that a preview prints.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};
use windlass_engine::{Event, Outcome};
use windlass_model::{Op, Resource, Step};

use super::super::{Options, Output, Renderer};
use super::step::{REFRESH, View, op_name, with_outputs};
use super::{Diagnostic, Tally, config, object, pretty};

pub struct Digest {
    options: Options,
    steps: Vec<(Arc<Step>, Option<Arc<Resource>>)>,
    diagnostics: Vec<Json>,
    tally: Tally,
}

impl Renderer for Digest {
    fn begin(&mut self, _out: &mut Output) {}

    fn event(&mut self, event: Event, _now: Duration, _out: &mut Output) {
        self.tally.note(&event);
        match event {
            Event::StepFinished { step, resource } if self.lists(&step) => self.steps.push((step, resource)),
            Event::StepFailed { step, .. } if self.lists(&step) => self.steps.push((step, None)),
            other => {
                let lasting = Diagnostic::of(other).filter(|d| !d.ephemeral && d.severity != "debug");
                self.diagnostics.extend(lasting.map(|diagnostic| {
                    let message = format!("{}{}", diagnostic.prefix, diagnostic.message);
                    object(
                        [("message", message.into()), ("severity", diagnostic.severity.into())],
                        [("urn", diagnostic.urn())],
                    )
                }));
            }
        }
    }

    fn end(&mut self, outcome: Option<&Outcome>, now: Duration, out: &mut Output) {
        let digest = object(
            [("duration", json!(u64::try_from(now.as_nanos()).unwrap_or(u64::MAX)))],
            [
                ("config", config(&self.options.config)),
                ("steps", self.steps(outcome)),
                ("diagnostics", std::mem::take(&mut self.diagnostics).into()),
                ("changeSummary", outcome.map(|outcome| self.tally.changes(outcome)).into()),
            ],
        );
        *out.stdout() += &pretty(&digest);
        self.tally.explain(out);
    }
}

impl Digest {
    pub fn new(options: Options) -> Self {
        Self { options, steps: Vec::new(), diagnostics: Vec::new(), tally: Tally::default() }
    }

    fn lists(&self, step: &Step) -> bool {
        let protects = |side: &Option<Arc<Resource>>| side.as_ref().map(|resource| resource.options.protect);
        let unchanged = matches!(step.op, Op::Same | Op::Move) && protects(&step.old) == protects(&step.new);
        let always = self.options.show_sames || self.options.kind.is_refresh() || step.urn.is_stack();
        !step.urn.is_default_provider() && (always || !unchanged)
    }

    /// As in Pulumi, a replacement is one step here. A delete that an earlier one left undone is listed too.
    fn steps(&self, outcome: Option<&Outcome>) -> Json {
        let replacements = self.steps.iter().map(|(step, _)| step).filter(|step| matches!(step.op, Op::Replace(_)));
        let replaced: HashSet<_> =
            replacements.flat_map(|step| step.moved_from().into_iter().chain([&step.urn])).collect();
        let listed =
            self.steps.iter().filter(|(step, _)| step.op != Op::DeleteReplaced || !replaced.contains(&step.urn));
        listed.map(|(step, result)| self.step(step, result.as_deref(), outcome)).collect()
    }

    fn step(&self, step: &Step, result: Option<&Resource>, outcome: Option<&Outcome>) -> Json {
        let root =
            result.filter(|_| step.urn.is_stack()).zip(outcome).map(|(root, outcome)| with_outputs(root, outcome));
        let op = if self.options.kind.is_refresh() && step.op == Op::Same { REFRESH } else { op_name(step.op) };
        View { step, result: root.as_ref().or(result), options: &self.options }.preview_step(op)
    }
}
