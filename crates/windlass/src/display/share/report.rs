//! What every document says of a preview. All its text is printable, and none is escaped for a markup yet.

use std::collections::HashMap;
use std::sync::Arc;

use windlass_engine::{Event, Outcome, Severity, Verdict};
use windlass_model::{Op, Step, Urn};

use super::super::diff::{self, Line, Mark};
use super::super::drift::{self, Finding};
use super::super::errors::Errors;
use super::super::label::{self, Verb};
use super::super::style::{PLAIN, counted, message, printable, unstyled};
use super::super::{Options, plan, summary};

pub struct Report {
    pub stack: String,
    /// Such as `1 to create, 4 unchanged`.
    pub counts: String,
    pub is_complete: bool,
    /// In the order of a plan.
    pub rows: Vec<Row>,
    pub outputs: Vec<Line>,
    pub drift: String,
    pub warnings: String,
    pub errors: String,
}

pub struct Row {
    pub op: Op,
    pub verb: &'static str,
    pub kind: String,
    pub name: String,
    pub urn: String,
    pub notes: Vec<String>,
    pub diff: Vec<Line>,
    pub is_destructive: bool,
    /// Whether a plan in text has it.
    pub is_listed: bool,
    /// The stack itself, which is no part of the graph.
    pub is_root: bool,
    /// The positions of its dependencies and its provider.
    pub needs: Vec<usize>,
    pub parent: Option<usize>,
}

impl Report {
    pub fn title(&self) -> &'static str {
        if self.is_complete { "Plan" } else { "Incomplete plan" }
    }

    /// What a reader must not miss, in our own words alone.
    pub fn alerts(&self) -> Vec<String> {
        let failed = (!self.is_complete).then(|| "The preview did not succeed, so steps may be missing.".to_owned());
        let destructive = self.rows.iter().filter(|row| row.is_destructive).count();
        let destructive =
            (destructive > 0).then(|| format!("This plan has {}.", counted(destructive, "destructive step")));
        failed.into_iter().chain(destructive).collect()
    }
}

/// A diff as text, with the marks in the first column.
pub fn marked(lines: &[Line]) -> String {
    lines.iter().map(|line| format!("{} {}\n", line.mark.symbol(), line.text)).collect()
}

#[derive(Default)]
pub struct Gathered {
    steps: Vec<Arc<Step>>,
    drift: Vec<Finding>,
    warnings: Vec<String>,
    errors: Errors,
}

impl Gathered {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::StepFinished { step, .. } if !step.urn.is_default_provider() => self.steps.push(step.clone()),
            Event::Drift { urn, drift, adopted } => {
                self.drift.push(Finding { urn: urn.clone(), drift: drift.clone(), adopted: *adopted });
            }
            Event::Diagnostic { urn, severity: Severity::Warning, message: text, .. } => {
                self.warnings.push(message(PLAIN, "warning", urn.as_ref().map(label::resource).as_deref(), text));
            }
            Event::Diagnostic { urn, severity: Severity::Error, message, source } => {
                self.errors.add(urn.as_ref(), message.clone(), source.clone());
            }
            _ => {}
        }
    }

    pub fn report(mut self, outcome: Option<&Outcome>, options: &Options) -> Report {
        plan::drop_covered_deletes(&mut self.steps);
        drift::note_recreated(&mut self.drift, &self.steps);
        // The same plan gives the same document, so a job can tell whether its comment is out of date.
        self.warnings.sort();
        self.warnings.dedup();
        self.errors.sort();
        let counts = outcome.map(|outcome| unstyled(&summary::counts(outcome, &self.steps, options.kind)));
        Report {
            stack: printable(options.stack.as_deref().unwrap_or_default()).into_owned(),
            counts: counts.as_deref().and_then(|line| line.trim_end().split_once(": ")).unwrap_or_default().1.into(),
            is_complete: outcome.is_some_and(|outcome| outcome.verdict == Verdict::Succeeded),
            rows: rows(&self.steps, options),
            outputs: outcome.map(|outcome| outputs(outcome, options)).unwrap_or_default(),
            drift: unstyled(&drift::list(&mut self.drift, 0, false)),
            warnings: self.warnings.concat(),
            errors: unstyled(&self.errors.render()),
        }
    }
}

fn outputs(outcome: &Outcome, options: &Options) -> Vec<Line> {
    if outcome.outputs.is_unknown() && !summary::outputs(outcome, options).is_empty() {
        return vec![Line { mark: Mark::Same, text: "[unknown]".to_owned() }];
    }
    summary::output_lines(outcome, options)
}

fn rows(steps: &[Arc<Step>], options: &Options) -> Vec<Row> {
    let rows = plan::rows(&steps.iter().map(Arc::as_ref).collect::<Vec<_>>(), options.kind);
    let mut positions = HashMap::new();
    for (position, row) in rows.iter().enumerate().filter(|(_, row)| row.step.op != Op::DeleteReplaced) {
        // What is deleted knows a resource that has moved by its old name.
        if let Some(former) = row.step.moved_from() {
            positions.entry(former).or_insert(position);
        }
        positions.insert(&row.step.urn, position);
    }
    let find = |urn: &Urn| positions.get(urn).copied().filter(|_| !urn.is_stack());
    let row = |plan::Row { step, kind, name, is_destructive }: &plan::Row| Row {
        op: step.op,
        verb: Verb::of(step.op, options.kind).planned,
        kind: kind.clone(),
        name: name.clone(),
        urn: printable(step.urn.as_str()).into_owned(),
        notes: plan::notes(step, options.kind),
        diff: diff::of_step(step, false),
        is_destructive: *is_destructive,
        is_listed: plan::is_listed(step, options),
        is_root: step.urn.is_stack(),
        needs: step
            .related
            .dependencies
            .iter()
            .chain(step.related.provider.iter().map(|(urn, _)| urn))
            .filter_map(find)
            .collect(),
        parent: step.related.parent.as_ref().and_then(find),
    };
    rows.iter().map(row).collect()
}
