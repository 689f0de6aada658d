//! Hands what earlier managers own to one that applies, as if it had applied it all itself.

use serde_json::{Map, Value, json};

use super::path::{children, step};
use super::{Entry, FieldPath, entries, rewriting_patch};

/// What passes from one entry of `managedFields`.
pub enum Share<'a> {
    All,
    /// The fields that this object has too.
    Within(&'a Value),
    Nothing,
}

/// `object` after `heir` has inherited, or `None` if there is nothing to inherit. `share` is given an entry's manager,
/// and whether that applied. Entries of a subresource stay as they are.
pub fn inherited<'a>(object: &Value, heir: &str, share: impl Fn(&str, bool) -> Share<'a>) -> Option<Value> {
    let (mut remaining, mut fields, mut givers) = (Vec::new(), Map::new(), Vec::new());
    for entry in entries(object) {
        let mut left = entry.fields().as_object().cloned().unwrap_or_default();
        let taken = match share(entry.manager(), entry.0["operation"] == "Apply") {
            _ if entry.is_subresource() => Map::new(),
            _ if entry.is_apply_by(heir) => std::mem::take(&mut left),
            Share::All => std::mem::take(&mut left),
            Share::Within(declared) => split_off(&mut left, declared),
            Share::Nothing => Map::new(),
        };
        givers.extend((!taken.is_empty()).then_some(entry));
        merge(&mut fields, taken);
        if !left.is_empty() {
            let mut rewritten = entry.0.clone();
            rewritten["fieldsV1"] = left.into();
            remaining.push(rewritten);
        }
    }
    if givers.iter().all(|giver| giver.is_apply_by(heir)) {
        return None;
    }
    let Entry(latest) = givers.into_iter().max_by_key(|giver| giver.0["time"].as_str())?;
    remaining.push(json!({
        "manager": heir, "operation": "Apply", "apiVersion": latest["apiVersion"], "time": latest["time"],
        "fieldsType": "FieldsV1", "fieldsV1": fields,
    }));
    let mut object = object.clone();
    object["metadata"]["managedFields"] = remaining.into();
    Some(object)
}

/// A JSON patch that stores the result of [`inherited`]. It fails with a conflict if the object has changed since.
pub fn inheriting_patch(inherited: &Value) -> Value {
    rewriting_patch(inherited, entries(inherited).map(|entry| entry.0.clone()).collect())
}

/// Whether `manager` has the field that a conflict names.
pub fn may_own(object: &Value, manager: &str, conflict: &str) -> bool {
    fn reaches(path: &FieldPath, fields: &Value, conflict: &str) -> bool {
        children(fields).any(|(key, below)| {
            let path = path.child(key);
            if children(below).next().is_some() {
                reaches(&path, below, conflict)
            } else {
                path.contains_conflict(conflict)
            }
        })
    }
    entries(object).any(|entry| entry.manager() == manager && reaches(&FieldPath::default(), entry.fields(), conflict))
}

/// A node with nothing below it is a member of the set, and one with children is if it has the key `.`.
fn merge(into: &mut Map<String, Value>, from: Map<String, Value>) {
    for (key, theirs) in from {
        match (into.get_mut(&key), theirs) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => {
                if ours.is_empty() != theirs.is_empty() {
                    ours.insert(".".into(), json!({}));
                }
                merge(ours, theirs);
            }
            (_, theirs) => drop(into.insert(key, theirs)),
        }
    }
}

/// Takes out of `fields` those that `declared` has.
fn split_off(fields: &mut Map<String, Value>, declared: &Value) -> Map<String, Value> {
    let mut taken = Map::new();
    fields.retain(|key, below| {
        let Some((_, declared)) = step(declared, key) else { return true };
        let is_leaf = children(below).next().is_none();
        let Some(below) = below.as_object_mut() else { return true };
        let mut part = split_off(below, declared);
        part.extend(below.remove_entry("."));
        if is_leaf || !part.is_empty() {
            taken.insert(key.clone(), part.into());
        }
        !below.is_empty()
    });
    taken
}

#[cfg(test)]
mod tests {
    use super::super::applied_by;
    use super::*;

    #[test]
    fn an_heir_gets_whole_entries_and_declared_parts_and_leaves_the_rest() {
        let entry = |manager, operation, fields| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": fields}});
        let mut status = entry("old", "Update", json!({"f:s": {}}));
        status["subresource"] = "status".into();
        let object = json!({"metadata": {"managedFields": [
            entry("old", "Update", json!({})),
            entry("heir", "Apply", json!({"f:a": {}})),
            entry("hand", "Update", json!({"f:b": {}, "f:c": {}})),
            entry("patch", "Apply", json!({"f:d": {}})),
            status,
        ]}});
        let declared = json!({"data": {"b": "1", "d": "1"}});
        let share = |manager: &str, _| match manager {
            "old" => Share::All,
            "hand" => Share::Within(&declared),
            _ => Share::Nothing,
        };
        let after = inherited(&object, "heir", share).unwrap();
        assert_eq!(applied_by(&after, "heir"), Some(&json!({"f:data": {".": {}, "f:a": {}, "f:b": {}}})));
        let left = [entry("hand", "Update", json!({"f:c": {}})), entry("patch", "Apply", json!({"f:d": {}})), status];
        assert_eq!(after["metadata"]["managedFields"].as_array().unwrap()[..3], left);
        assert_eq!(inherited(&after, "heir", share), None);
    }
}
