//! The end of a run: outputs, counts and the verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use windlass_engine::{Outcome, Verdict};
use windlass_model::{Map, Op, Step, Value, diff};

use super::diff::{DiffWriter, Differ, Line};
use super::label::Verb;
use super::style::{HEADING, duration, paint};
use super::yaml::Slot;
use super::{Kind, Options, plan};

/// The stack's outputs by name. If the whole is secret, so is each.
pub fn named_outputs(outputs: &Value) -> Map {
    let mut members = outputs.as_object().cloned().unwrap_or_default();
    if outputs.is_secret() {
        members.values_mut().for_each(|member| *member = std::mem::take(member).into_secret());
    }
    members
}

pub fn outputs(outcome: &Outcome, options: &Options) -> String {
    let heading = paint(HEADING, "Outputs:");
    if shows_outputs(outcome, options) && outcome.outputs.is_unknown() {
        return format!("{heading} [unknown]\n");
    }
    let mut out = String::new();
    DiffWriter { out: &mut out, margin: 1, show_secrets: options.show_secrets }.lines(&output_lines(outcome, options));
    if out.is_empty() { out } else { format!("{heading}\n{out}") }
}

/// A run that failed has no outputs to speak of.
fn shows_outputs(outcome: &Outcome, options: &Options) -> bool {
    !options.suppress_outputs && outcome.verdict == Verdict::Succeeded
}

/// The outputs that change, and after an update the others too.
pub fn output_lines(outcome: &Outcome, options: &Options) -> Vec<Line> {
    if !shows_outputs(outcome, options) || outcome.outputs.is_unknown() {
        return Vec::new();
    }
    let (old, new) = (&outcome.old_outputs, &named_outputs(&outcome.outputs));
    let mut differ = Differ::new(options.show_secrets);
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let [before, after] = [old, new].map(|side| Map::from_iter(side.get(name).map(|v| (name.clone(), v.clone()))));
        match (diff(&before, &after).as_slice(), new.get(name)) {
            ([], Some(value)) if options.kind == Kind::Update => differ.unchanged(Slot::Key(name), value),
            (changes, _) => differ.changes(changes, &[old, new]),
        }
    }
    differ.lines
}

/// `steps` are those that the plan lists, among which may be deletes that an earlier run left undone.
pub fn counts(outcome: &Outcome, steps: &[Arc<Step>], kind: Kind) -> String {
    let (mut counts, verdict) = (outcome.counts.clone(), outcome.verdict);
    counts.insert(Op::DeleteReplaced, steps.iter().filter(|step| step.op == Op::DeleteReplaced).count());
    let mut ranked = BTreeMap::new();
    for (&op, count) in counts.iter().filter(|(_, count)| **count > 0) {
        ranked.entry(plan::rank(op)).or_insert((op, 0)).1 += count;
    }
    let phrase = |&(op, count): &(Op, usize)| match Verb::of(op, kind) {
        verb if kind.is_preview() && op != Op::Same => paint(verb.style, format_args!("{count} to {}", verb.planned)),
        verb => paint(verb.style, format_args!("{count} {}", verb.done)),
    };
    let phrases = ranked.values().map(phrase).collect::<Vec<_>>().join(", ");
    let heading = match (kind.is_preview(), verdict) {
        (true, Verdict::Succeeded) => "Plan:",
        (true, _) => "Incomplete plan:",
        (false, _) => "Resources:",
    };
    let quiet = ranked.values().all(|(op, _)| matches!(op, Op::Same | Op::Read));
    match (paint(HEADING, heading), verdict == Verdict::Succeeded, phrases.is_empty()) {
        (_, false, true) => String::new(),
        (heading, true, true) => format!("{heading} no changes\n"),
        (heading, true, false) if quiet => format!("{heading} no changes ({phrases})\n"),
        (heading, ..) => format!("{heading} {phrases}\n"),
    }
}

/// A preview needs none, since its plan says it all. A run that failed ends with the command's error instead.
pub fn verdict(verdict: Verdict, kind: Kind, elapsed: Duration) -> String {
    let run = match (verdict, kind) {
        (Verdict::Succeeded, Kind::Update) => "Update",
        (Verdict::Succeeded, Kind::Refresh { preview: false }) => "Refresh",
        (Verdict::Succeeded, Kind::Destroy { preview: false }) => "Destroy",
        _ => return String::new(),
    };
    paint(HEADING, format_args!("{run} succeeded in {}.", duration(elapsed))) + "\n"
}
