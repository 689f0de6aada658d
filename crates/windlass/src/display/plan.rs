//! The plan that a preview prints, and the details under each step.

use windlass_model::{Op, Reason, ReplaceOrder, Resource, Role, Step};

use super::diff::DiffWriter;
use super::label::{self, Verb};
use super::style::{ERROR, printable, some_of};
use super::yaml::Slot;
use super::{Kind, Options};

/// One long type must not push every name off the screen.
const WIDEST_KIND: usize = 24;
const LISTED_FIELDS: usize = 8;
const MARGIN: usize = 5;

/// Sorted, so that the same plan prints the same whatever order its steps finished in.
pub fn render(steps: &[&Step], options: &Options) -> String {
    let mut rows: Vec<_> = steps.iter().map(|&step| (label::kind(&step.urn), label::name(step, None), step)).collect();
    rows.sort_by_cached_key(|(kind, name, step)| {
        (is_destructive(step, options.kind), rank(step.op), kind.clone(), name.clone(), step.urn.clone())
    });
    let width = rows.iter().map(|(kind, ..)| kind.len()).filter(|width| *width <= WIDEST_KIND).max().unwrap_or(0);
    let first_destructive = rows.iter().position(|(.., step)| is_destructive(step, options.kind));
    let mut out = String::new();
    for (index, (kind, name, step)) in rows.iter().enumerate() {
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

/// Whether something real is deleted, and not only an entry of the state.
fn is_destructive(step: &Step, kind: Kind) -> bool {
    matches!(step.op, Op::Replace(_) | Op::Delete | Op::DeleteReplaced)
        && !kind.is_refresh()
        && !step.reasons.contains(&Reason::Retained)
        && step.old.as_ref().is_none_or(|old| old.role == Role::Managed)
}

pub fn details(step: &Step, options: &Options, out: &mut String) {
    let moved = label::former(step).map(|former| format!("was {former}"));
    let manner = manner(step.op, options.kind).map(str::to_owned);
    let fields = (!options.diff && !step.changes.is_empty()).then(|| {
        format!("changes {}", some_of(step.changes.iter().map(|change| change.path.to_string()), LISTED_FIELDS))
    });
    for note in moved.into_iter().chain(step.reasons.iter().map(reason)).chain(manner).chain(fields) {
        out.push_str(&format!("{:MARGIN$}{}\n", "", printable(&note)));
    }
    if options.diff {
        diff(step, DiffWriter { out, margin: MARGIN, show_secrets: options.show_secrets });
    }
}

fn diff(step: &Step, mut writer: DiffWriter) {
    match (step.op, step.new.as_deref()) {
        (Op::Create, Some(Resource { inputs, .. })) => {
            inputs.iter().for_each(|(key, value)| writer.change(0, Slot::Key(key), None, Some(value)));
        }
        _ => {
            let sides: Vec<_> = step.old.iter().chain(&step.new).map(|side| &side.inputs).collect();
            writer.changes(&step.changes, &sides);
        }
    }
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
