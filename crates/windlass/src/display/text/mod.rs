//! A run as people read it: progress on stderr as it happens, then the plan or the result on stdout.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use windlass_engine::{Event, Outcome, Severity, SourcePosition};
use windlass_model::{Op, Reason, Resource, Step, Urn};

use super::drift::{self, Finding};
use super::errors::Errors;
use super::label::{self, Verb};
use super::running::Running;
use super::style::{
    CHANGED, ERROR, FAINT, HEADING, PLAIN, WARNING, duration, message, paint, printable, printable_lines, unstyled,
};
use super::terminal::Window;
use super::{Kind, Options, Output, Renderer, plan, summary};

/// How long a log may stay silent while steps are running.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// The most that a view takes of a tall window, so that the log above it stays in sight.
const VIEW_ROWS: usize = 16;

pub struct Text {
    options: Options,
    /// Whether there is a live view, or only a log.
    live: bool,
    window: fn() -> Window,
    running: Running,
    done: usize,
    failed: usize,
    /// The finished steps that a plan lists.
    shown: Vec<Arc<Step>>,
    last_problem: HashMap<Urn, String>,
    last_spoke: Duration,
    drift: Vec<Finding>,
    errors: Errors,
}

impl Renderer for Text {
    fn begin(&mut self, out: &mut Output) {
        let doing = match self.options.kind {
            Kind::Preview => "Previewing an update of",
            Kind::Update => "Updating",
            Kind::Refresh { preview: true } => "Previewing a refresh of",
            Kind::Refresh { preview: false } => "Refreshing",
            Kind::Destroy { preview: true } => "Previewing the destruction of",
            Kind::Destroy { preview: false } => "Destroying",
        };
        if let Some(stack) = &self.options.stack {
            *out.stderr() += &format!("{HEADING}{doing} {}{HEADING:#}\n", printable(stack));
        }
    }

    fn event(&mut self, event: Event, now: Duration, out: &mut Output) {
        match event {
            Event::StepStarted(step) if step.urn.is_default_provider() => {}
            Event::StepStarted(step) => self.running.start(step, now),
            Event::StepProgress { urn, message, problem } => self.progress(urn, message, problem, out),
            Event::StepFinished { step, resource } => self.finished(step, resource.as_deref(), now, out),
            Event::StepFailed { step, was_stopped } => self.step_failed(&step, was_stopped, now, out),
            Event::Drift { .. } if self.options.follows_preview => {}
            Event::Drift { urn, drift, adopted } => self.drift.push(Finding { urn, drift, adopted }),
            Event::Diagnostic { urn, severity, message, source } => {
                self.diagnostic(urn.as_ref(), severity, message, source, out)
            }
            // Tools colour their output, which is better dropped than spelt out.
            Event::ProgramOutput { line, .. } => *out.stderr() += &printable_lines(&unstyled(&line)),
        }
    }

    fn tick(&mut self, now: Duration, out: &mut Output) -> Vec<String> {
        if self.live {
            return self.view(now);
        }
        if !out.is_empty() {
            self.last_spoke = now;
        } else if now.saturating_sub(self.last_spoke) >= HEARTBEAT && self.running.count() > 0 {
            out.stderr().extend(self.view(now).into_iter().map(|line| line + "\n"));
            self.last_spoke = now;
        }
        Vec::new()
    }

    fn end(&mut self, outcome: Option<&Outcome>, now: Duration, out: &mut Output) {
        let mut sections = self.report(outcome);
        sections.retain(|section| !section.is_empty());
        // The blank line that sets the report off from the log is no part of the data.
        if !sections.is_empty() {
            out.stderr().push('\n');
            *out.stdout() += &sections.join("\n");
        }
        if self.live && self.options.kind == Kind::Preview && !self.options.diff && self.has_changed_fields() {
            *out.stderr() += &(paint(FAINT, "Add --diff to see the values that change.") + "\n");
        }
        let errors = self.errors.render();
        if !errors.is_empty() {
            *out.stderr() += &format!("\n{errors}");
        }
        if let Some(outcome) = outcome {
            *out.stderr() += &summary::verdict(outcome.verdict, self.options.kind, now);
        }
    }
}

impl Text {
    pub fn new(options: Options, live: bool) -> Self {
        Self {
            options,
            live,
            window: if live { Window::of_stderr } else { Window::standard },
            running: Running::default(),
            done: 0,
            failed: 0,
            shown: Vec::new(),
            last_problem: HashMap::new(),
            last_spoke: Duration::ZERO,
            drift: Vec::new(),
            errors: Errors::default(),
        }
    }

    fn progress(&mut self, urn: Urn, text: String, problem: bool, out: &mut Output) {
        self.running.progress(&urn, &text, problem);
        if problem && !self.live && self.last_problem.get(&urn) != Some(&text) {
            *out.stderr() += &message(CHANGED, "waiting", label::subject(&urn, &text).as_deref(), &text);
            self.last_problem.insert(urn, text);
        }
    }

    fn finished(&mut self, step: Arc<Step>, result: Option<&Resource>, now: Duration, out: &mut Output) {
        let took = self.running.end(&step, now).unwrap_or_default();
        self.done += usize::from(step.is_counted());
        if !plan::is_listed(&step, &self.options) {
            return;
        }
        if !self.options.kind.is_preview() {
            self.log(&step, result, took, out.stderr());
        }
        self.shown.push(step);
    }

    fn log(&self, step: &Step, result: Option<&Resource>, took: Duration, out: &mut String) {
        let Options { kind, diff, .. } = self.options;
        let verb = Verb::of(step.op, kind);
        *out += &format!("{} {}", verb.column(verb.done, 9), label::step(step, result));
        if took.as_secs() > 0 {
            *out += &paint(FAINT, format_args!(" in {}", duration(took)));
        }
        if diff {
            out.push('\n');
            return plan::details(step, &self.options, out);
        }
        let moved = label::former(step).map(|former| format!("was {former}"));
        let is_replacement = matches!(step.op, Op::Replace(_));
        // Without a preview, this line is the only place to say why.
        let is_told =
            |reason: &&Reason| **reason == Reason::Retained || (is_replacement && !self.options.follows_preview);
        let reasons = step.reasons.iter().filter(is_told).map(plan::reason);
        let manner = plan::manner(step.op, kind).filter(|_| !is_replacement).map(str::to_owned);
        out.extend(moved.into_iter().chain(reasons).chain(manner).map(|note| format!(", {}", printable(&note))));
        out.push('\n');
    }

    fn step_failed(&mut self, step: &Arc<Step>, was_stopped: bool, now: Duration, out: &mut Output) {
        self.running.end(step, now);
        self.failed += usize::from(!was_stopped);
        if !self.options.kind.is_preview() && !step.urn.is_default_provider() {
            let (style, word) = if was_stopped { (CHANGED, "stopped") } else { (ERROR, "failed") };
            let doing = Verb::of(step.op, self.options.kind).running;
            *out.stderr() += &format!("{style} ! {word:9}{style:#} {} while {doing}\n", label::step(step, None));
        }
    }

    fn diagnostic(
        &mut self,
        urn: Option<&Urn>,
        severity: Severity,
        text: String,
        source: Option<SourcePosition>,
        out: &mut Output,
    ) {
        let subject = urn.and_then(|urn| label::subject(urn, &text));
        *out.stderr() += &match severity {
            Severity::Error => return self.errors.add(urn, text, source),
            Severity::Debug if !self.options.debug => return,
            Severity::Debug => message(FAINT, "debug", subject.as_deref(), &text),
            Severity::Info if urn.is_none() => printable_lines(&text),
            Severity::Info => message(PLAIN, "info", subject.as_deref(), &text),
            Severity::Warning => message(WARNING, "warning", subject.as_deref(), &text),
        };
    }

    fn has_changed_fields(&self) -> bool {
        self.shown.iter().any(|step| !step.changes.is_empty())
    }

    fn view(&self, now: Duration) -> Vec<String> {
        let counts = [(self.done, "done"), (self.failed, "failed"), (self.running.count(), "running")];
        let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!(", {count} {word}"));
        let status = format!("Working for {}{}", duration(now), counts.collect::<String>());
        let window = (self.window)();
        let rows = window.view_rows().min(VIEW_ROWS).saturating_sub(1);
        let steps = self.running.lines(self.options.kind, now, rows, window.view_columns());
        [paint(HEADING, status)].into_iter().chain(steps).collect()
    }

    fn report(&mut self, outcome: Option<&Outcome>) -> Vec<String> {
        plan::drop_covered_deletes(&mut self.shown);
        drift::note_recreated(&mut self.drift, &self.shown);
        let mut sections = vec![drift::render(&mut self.drift, self.options.show_secrets)];
        if self.options.kind.is_preview() {
            sections.push(plan::render(&self.shown.iter().map(Arc::as_ref).collect::<Vec<_>>(), &self.options));
        }
        if let Some(outcome) = outcome {
            sections.push(summary::outputs(outcome, &self.options));
            sections.push(summary::counts(outcome, &self.shown, self.options.kind));
        }
        sections
    }
}
