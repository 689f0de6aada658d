//! Field-level differences between two sets of properties.

use std::collections::BTreeSet;

use crate::{Map, PropertyPath, Segment, Value};

/// One field that differs. If either side is secret, both are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PropertyPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Add,
    Update,
    Delete,
}

impl Change {
    pub fn new(path: PropertyPath, old: Option<&Value>, new: Option<&Value>) -> Self {
        let secret = old.zip(new).is_some_and(|(old, new)| old.contains_secret() || new.contains_secret());
        let shown = |side: Option<&Value>| side.cloned().map(|value| if secret { value.into_secret() } else { value });
        Self { path, old: shown(old), new: shown(new) }
    }

    pub fn kind(&self) -> ChangeKind {
        match (&self.old, &self.new) {
            (None, _) => ChangeKind::Add,
            (_, None) => ChangeKind::Delete,
            _ => ChangeKind::Update,
        }
    }
}

/// The deepest fields that differ, in order. A secret is compared whole, since its keys may be secret too.
/// Becoming secret is no change; an unknown always is one.
pub fn diff(old: &Map, new: &Map) -> Vec<Change> {
    let mut changes = Vec::new();
    diff_members(&PropertyPath::default(), old, new, &mut changes);
    changes
}

fn diff_members(path: &PropertyPath, old: &Map, new: &Map, changes: &mut Vec<Change>) {
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        diff_values(|| path.child(Segment::Key(key.clone())), old.get(key), new.get(key), changes);
    }
}

fn diff_values(
    path: impl FnOnce() -> PropertyPath,
    old: Option<&Value>,
    new: Option<&Value>,
    changes: &mut Vec<Change>,
) {
    match (old, new) {
        (Some(old), Some(new)) if old.same_as(new) => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => diff_members(&path(), old, new, changes),
        (Some(Value::Array(old)), Some(Value::Array(new))) => diff_items(&path(), old, new, changes),
        _ => changes.push(Change::new(path(), old, new)),
    }
}

/// The common tail is set aside first, so that one item put into or taken out of a list is one change.
fn diff_items(path: &PropertyPath, old: &[Value], new: &[Value], changes: &mut Vec<Change>) {
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old.same_as(new)).count();
    let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);
    for index in 0..old.len().max(new.len()) {
        diff_item(path.child(Segment::Index(index)), old.get(index), new.get(index), changes);
    }
}

// Not generic, which ends the chain of instantiations that the recursion would otherwise make.
fn diff_item(path: PropertyPath, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<Change>) {
    diff_values(|| path, old, new, changes);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::map_from_json;

    fn lines(old: &Map, new: &Map) -> Vec<String> {
        diff(old, new).iter().map(|change| format!("{}: {:?} {:?}", change.path, change.old, change.new)).collect()
    }

    #[test]
    fn reports_the_deepest_fields() {
        let old = map_from_json(json!({"a": {"b": 1, "c": [{"d": 1}, 2]}, "gone": true}));
        let new = map_from_json(json!({"a": {"b": 1, "c": [{"d": 2}, 2], "e.f": "x"}}));
        assert_eq!(
            lines(&old, &new),
            ["a.c[0].d: Some(1) Some(2)", r#"a["e.f"]: None Some("x")"#, "gone: Some(true) None"]
        );
    }

    #[test]
    fn an_item_put_into_a_list_is_one_change() {
        let (old, new) = (map_from_json(json!({"l": [1, 2, 3]})), map_from_json(json!({"l": [1, 9, 2, 3]})));
        assert_eq!(lines(&old, &new), ["l[1]: None Some(9)"]);
    }

    #[test]
    fn the_plain_side_of_a_secret_change_is_masked_too() {
        let old = map_from_json(json!({"same": "x", "token": "old"}));
        let new = Map::from(["same", "token"].map(|key| (key.into(), Value::from("x").into_secret())));
        assert_eq!(lines(&old, &new), ["token: Some([secret]) Some([secret])"]);
    }
}
