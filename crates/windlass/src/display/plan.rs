//! The plan that a preview prints, and the details under each step.

use std::collections::HashSet;
use std::sync::Arc;

use windlass_model::{Change, Op, PropertyPath, Reason, ReplaceOrder, Role, Segment, Step};

use super::diff::DiffWriter;
use super::label::{self, Verb};
use super::style::{ERROR, printable, wrapped};
use super::{Kind, Options};

/// One long type must not push every name off the screen.
const WIDEST_KIND: usize = 24;
const LISTED_FIELDS: usize = 8;
const MARGIN: usize = 5;
/// Fixed, so that a plan is the same text wherever it is printed.
const COLUMNS: usize = 80;

pub struct Row<'a> {
    pub step: &'a Step,
    pub kind: String,
    pub name: String,
    pub is_destructive: bool,
}

pub fn is_listed(step: &Step, options: &Options) -> bool {
    let unchanged = step.op == Op::Same && step.moved_from().is_none();
    !step.urn.is_default_provider() && (!unchanged || options.show_sames)
}

/// A replacement's line covers its delete. One that an earlier run left undone is a step of its own.
pub fn drop_covered_deletes(steps: &mut Vec<Arc<Step>>) {
    let replacements = steps.iter().filter(|step| matches!(step.op, Op::Replace(_)));
    let replaced: HashSet<_> =
        replacements.flat_map(|step| step.moved_from().into_iter().chain([&step.urn])).cloned().collect();
    steps.retain(|step| step.op != Op::DeleteReplaced || !replaced.contains(&step.urn));
}

/// Sorted, so that the same plan prints the same whatever order its steps finished in.
pub fn rows<'a>(steps: &[&'a Step], kind: Kind) -> Vec<Row<'a>> {
    let row = |&step: &&'a Step| Row {
        step,
        kind: label::kind(&step.urn),
        name: label::name(step, None),
        is_destructive: is_destructive(step, kind),
    };
    let mut rows: Vec<_> = steps.iter().map(row).collect();
    rows.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
    rows
}

impl Row<'_> {
    fn order(&self) -> impl Ord {
        (self.is_destructive, rank(self.step.op), &self.kind, &self.name, &self.step.urn, self.step.op)
    }
}

pub fn render(steps: &[&Step], options: &Options) -> String {
    let rows = rows(steps, options.kind);
    let width = rows.iter().map(|row| row.kind.len()).filter(|width| *width <= WIDEST_KIND).max().unwrap_or(0);
    let first_destructive = rows.iter().position(|row| row.is_destructive);
    let mut out = String::new();
    for (index, Row { step, kind, name, .. }) in rows.iter().enumerate() {
        if first_destructive == Some(index) {
            out += &format!("{}{ERROR}Destructive steps:{ERROR:#}\n", if index == 0 { "" } else { "\n" });
        }
        let verb = Verb::of(step.op, options.kind);
        out += &format!("{} {kind:width$}  {name}\n", verb.column(verb.planned, 8));
        details(step, options, &mut out);
    }
    out
}

/// The order of a plan's steps and of a summary's counts.
pub fn rank(op: Op) -> u8 {
    match op {
        Op::Read => 0,
        Op::Create => 1,
        Op::Import => 2,
        Op::Move => 3,
        Op::Update => 4,
        Op::Discard => 5,
        Op::Replace(_) => 6,
        Op::Delete | Op::DeleteReplaced => 7,
        Op::Same => 8,
    }
}

/// Whether something real is deleted, or may be, and not only an entry of the state.
pub fn is_destructive(step: &Step, kind: Kind) -> bool {
    let may_be_replaced = step.reasons.iter().any(|reason| matches!(reason, Reason::Undetermined(_)));
    (may_be_replaced || matches!(step.op, Op::Replace(_) | Op::Delete | Op::DeleteReplaced))
        && !kind.is_refresh()
        && !step.reasons.contains(&Reason::Retained)
        && step.old.as_ref().is_none_or(|old| old.role == Role::Managed)
}

pub fn details(step: &Step, options: &Options, out: &mut String) {
    let fields = if options.diff { Vec::new() } else { changed_fields(&step.changes) };
    for line in notes(step, options.kind).iter().chain(&fields) {
        out.push_str(&format!("{:MARGIN$}{line}\n", ""));
    }
    if options.diff {
        DiffWriter { out, margin: MARGIN, show_secrets: options.show_secrets }.step(step);
    }
}

/// What a step was called, why it is needed, and how it is done.
pub fn notes(step: &Step, kind: Kind) -> Vec<String> {
    let moved = label::former(step).map(|former| format!("was {former}"));
    let notes = moved.into_iter().chain(step.reasons.iter().map(reason)).chain(manner(step.op, kind).map(Into::into));
    notes.map(|note| printable(&note).into_owned()).collect()
}

/// The first few fields, on lines that fit. A list stands for its items if several of them change.
fn changed_fields(changes: &[Change]) -> Vec<String> {
    const LEAD: &str = "changes";
    let mut fields = Vec::new();
    for run in changes.chunk_by(|a, b| innermost_list(a).is_some_and(|list| innermost_list(b) == Some(list))) {
        match innermost_list(&run[0]) {
            Some(list) if run.iter().any(|change| innermost_item(change) != innermost_item(&run[0])) => {
                fields.push(list.iter().cloned().collect::<PropertyPath>());
            }
            _ => fields.extend(run.iter().map(|change| change.path.clone())),
        }
    }
    let words = fields.iter().take(LISTED_FIELDS).enumerate().map(|(index, field)| {
        format!("{}{}", printable(&field.to_string()), if index + 1 < fields.len() { "," } else { "" })
    });
    let more = (fields.len() > LISTED_FIELDS).then(|| format!("and {} more", fields.len() - LISTED_FIELDS));
    let lines = wrapped(words.chain(more), COLUMNS - MARGIN - LEAD.len() - 1);
    let lead = |index| if index == 0 { LEAD } else { "" };
    lines.iter().enumerate().map(|(index, line)| format!("{:1$} {line}", lead(index), LEAD.len())).collect()
}

fn innermost_list(change: &Change) -> Option<&[Segment]> {
    Some(innermost_item(change)?.split_last()?.1)
}

fn innermost_item(change: &Change) -> Option<&[Segment]> {
    let path = change.path.segments();
    Some(&path[..=path.iter().rposition(|segment| matches!(segment, Segment::Index(_)))?])
}

/// What the operation's name leaves unsaid.
pub fn manner(op: Op, kind: Kind) -> Option<&'static str> {
    match op {
        Op::Replace(ReplaceOrder::CreateFirst) => Some("the new one is created first, then the old one is deleted"),
        Op::Replace(ReplaceOrder::DeleteFirst) => Some("the old one is deleted first, then the new one is created"),
        Op::DeleteReplaced => Some("the old half of a replacement"),
        Op::Delete if kind.is_refresh() => Some("already gone, so it only leaves the state"),
        _ => None,
    }
}

pub fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Field(path) => format!("{path} cannot change in place"),
        Reason::Undetermined(path) => format!("may be replaced: {path} is not known yet and cannot change in place"),
        Reason::OtherCluster => "it belongs on another cluster now".to_owned(),
        Reason::Unready => "the last run did not see it become ready".to_owned(),
        Reason::Interrupted => "the last run was cut short while changing it".to_owned(),
        Reason::Terminating => "it is being deleted, but is still declared".to_owned(),
        Reason::ConfigChanged(source) => format!("its pods roll because {source} changed"),
        Reason::Asked(why) => why.clone(),
        Reason::AlwaysWritten => "its provider writes it on every run".to_owned(),
        Reason::Retained => "retained: it leaves the state and is not deleted".to_owned(),
    }
}
