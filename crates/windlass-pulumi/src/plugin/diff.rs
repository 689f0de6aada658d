//! Turns a plugin's verdict on a change into the fields and reasons that a preview shows.

use std::collections::BTreeMap;

use windlass_engine::Diff;
use windlass_model::{Change, FieldDrift, Map, PropertyPath, Reason, Segment, diff};

use crate::wire::proto::{DiffChanges, DiffResponse, PropertyDiff, PropertyDiffKind as Kind};

/// The input that holds a dynamic provider's code.
pub(super) const CODE: &str = "__provider";

pub(super) struct Sides<'a> {
    pub old_inputs: &'a Map,
    pub old_outputs: &'a Map,
    pub new_inputs: &'a Map,
}

pub(super) fn interpret(reply: &DiffResponse, sides: &Sides<'_>) -> Diff {
    let of_inputs = diff(sides.old_inputs, sides.new_inputs);
    match reply.changes() {
        DiffChanges::DiffNone => return Diff::default(),
        DiffChanges::DiffUnknown if of_inputs.is_empty() => return Diff::default(),
        DiffChanges::DiffUnknown | DiffChanges::DiffSome => {}
    }
    let detailed: BTreeMap<_, _> = reply.detailed_diff.iter().collect();
    let mut changes = if !detailed.is_empty() {
        detailed.iter().map(|(text, detail)| detailed_change(path(text), detail, sides)).collect()
    } else if !reply.diffs.is_empty() {
        reply.diffs.iter().flat_map(|key| changes_under(&path(key), &of_inputs, sides)).collect()
    } else {
        of_inputs
    };
    changes.retain(|change| !is_internal(&change.path) && (change.old.is_some() || change.new.is_some()));

    let mut fields: Vec<_> =
        detailed.iter().filter(|(_, detail)| replaces(detail)).map(|(text, _)| path(text)).collect();
    for key in reply.replaces.iter().map(|key| path(key)) {
        if !fields.iter().any(|field| key.covers(field)) {
            fields.push(key);
        }
    }
    let unexplained = changes.is_empty() && fields.is_empty();
    let has_new_code = sides.old_inputs.get(CODE) != sides.new_inputs.get(CODE);
    let why = if has_new_code { "the code of its provider changed" } else { "its provider reports a change" };
    Diff {
        changes,
        replace: fields.into_iter().map(Reason::Field).collect(),
        update: unexplained.then(|| Reason::Asked(why.to_owned())).into_iter().collect(),
        delete_first: reply.delete_before_replace,
        predicted: Map::new(),
    }
}

pub(super) fn demands_replacement(reply: &DiffResponse) -> bool {
    reply.changes() != DiffChanges::DiffNone
        && (!reply.replaces.is_empty() || reply.detailed_diff.values().any(replaces))
}

pub(super) fn drift(recorded: &Map, live: &Map) -> Vec<FieldDrift> {
    let changes = diff(recorded, live).into_iter().filter(|change| !is_internal(&change.path));
    let drift = |Change { path, old, new }| FieldDrift {
        field: path.to_string(),
        recorded: old,
        live: new,
        manager: None,
        time: None,
    };
    changes.map(drift).collect()
}

fn replaces(detail: &PropertyDiff) -> bool {
    matches!(detail.kind(), Kind::AddReplace | Kind::DeleteReplace | Kind::UpdateReplace)
}

fn path(text: &str) -> PropertyPath {
    text.parse().unwrap_or_else(|_| PropertyPath::of_keys([text]))
}

/// Providers keep their own records, such as a dynamic provider's code, under keys like `__provider`.
fn is_internal(path: &PropertyPath) -> bool {
    path.segments().iter().any(|segment| matches!(segment, Segment::Key(key) if key.starts_with("__")))
}

fn detailed_change(path: PropertyPath, detail: &PropertyDiff, sides: &Sides<'_>) -> Change {
    let from_outputs = path.get(sides.old_outputs).filter(|_| !detail.input_diff);
    let old = from_outputs.or_else(|| path.get(sides.old_inputs));
    let old = old.filter(|_| !matches!(detail.kind(), Kind::Add | Kind::AddReplace));
    let new = path.get(sides.new_inputs).filter(|_| !matches!(detail.kind(), Kind::Delete | Kind::DeleteReplace));
    Change::new(path, old.as_ref(), new.as_ref())
}

/// If the inputs are the same there, it is the object that has changed.
fn changes_under(key: &PropertyPath, of_inputs: &[Change], sides: &Sides<'_>) -> Vec<Change> {
    let under: Vec<_> = of_inputs.iter().filter(|change| key.overlaps(&change.path)).cloned().collect();
    let drifted = || Change::new(key.clone(), key.get(sides.old_outputs).as_ref(), key.get(sides.new_inputs).as_ref());
    if under.is_empty() { vec![drifted()] } else { under }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    use super::*;

    /// The changes, then the reasons to replace and to update.
    fn verdict(reply: DiffResponse, new: serde_json::Value) -> (Vec<String>, Vec<Reason>, Vec<Reason>) {
        let old_inputs = &map_from_json(json!({"size": 1, "tags": {"a": "x"}, "__provider": "old"}));
        let old_outputs = &map_from_json(json!({"size": 9, "tags": {"a": "x"}}));
        let mut new_inputs = old_inputs.clone();
        new_inputs.extend(map_from_json(new));
        let diff = interpret(&reply, &Sides { old_inputs, old_outputs, new_inputs: &new_inputs });
        let line = |change: &Change| format!("{} {:?} {:?}", change.path, change.old, change.new);
        (diff.changes.iter().map(line).collect(), diff.replace, diff.update)
    }

    fn reply(changes: DiffChanges, replaces: &[&str]) -> DiffResponse {
        let replaces = replaces.iter().map(|key| key.to_string()).collect();
        DiffResponse { changes: changes.into(), replaces, ..Default::default() }
    }

    #[test]
    fn the_inputs_decide_only_when_the_plugin_does_not() {
        let nothing = (vec![], vec![], vec![]);
        assert_eq!(verdict(reply(DiffChanges::DiffNone, &["size"]), json!({"size": 2})), nothing);
        assert_eq!(verdict(reply(DiffChanges::DiffUnknown, &["size"]), json!({})), nothing);
        let (changes, replace, _) = verdict(reply(DiffChanges::DiffUnknown, &["size"]), json!({"size": 2}));
        assert_eq!((changes, replace), (vec!["size Some(1) Some(2)".to_owned()], vec![Reason::Field(path("size"))]));
    }

    #[test]
    fn a_change_with_no_field_to_show_is_still_an_update() {
        let asked = |why: &str| (vec![], vec![], vec![Reason::Asked(why.into())]);
        assert_eq!(verdict(reply(DiffChanges::DiffSome, &[]), json!({})), asked("its provider reports a change"));
        let new_code = verdict(reply(DiffChanges::DiffUnknown, &[]), json!({"__provider": "new"}));
        assert_eq!(new_code, asked("the code of its provider changed"));
    }

    #[test]
    fn a_detailed_diff_names_the_fields_and_the_side_to_compare_with() {
        let detail = |kind: Kind| PropertyDiff { kind: kind.into(), input_diff: false };
        let detailed_diff = [("size".into(), detail(Kind::Update)), ("tags.b".into(), detail(Kind::AddReplace))].into();
        let reply = DiffResponse { detailed_diff, ..reply(DiffChanges::DiffSome, &["tags"]) };
        let (changes, replace, _) = verdict(reply, json!({"tags": {"a": "normalised away", "b": "y"}}));
        assert_eq!(changes, ["size Some(9) Some(1)", "tags.b None Some(\"y\")"]);
        assert_eq!(replace, [Reason::Field(path("tags.b"))]);
    }
}
