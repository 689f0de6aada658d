//! What others have changed in an object since we recorded it.
//!
//! Both sides are the server's own rendering, so defaults and normalised values cancel out.

use serde_json::Value;

use super::path::{children, step};
use super::{Entry, FieldPath, applied_by, entries, is_by_hand};

#[derive(Clone, Debug, PartialEq)]
pub struct FieldChange {
    pub path: FieldPath,
    /// `None` for a field that was added.
    pub recorded: Option<Value>,
    /// `None` for a field that was removed.
    pub live: Option<Value>,
    pub manager: Option<String>,
    pub time: Option<String>,
}

/// The changes to the fields that `manager` owned in `recorded`, and to those that it had `lost` before; then what
/// someone has added by hand outside `metadata` and `status`. Both objects must be in one API version.
pub fn drift(recorded: &Value, live: &Value, manager: &str, lost: &[FieldPath]) -> Vec<FieldChange> {
    let mut paths = Vec::new();
    if let Some(owned) = applied_by(recorded, manager) {
        changed(&FieldPath::default(), owned, recorded, live, &mut paths);
    }
    // A map that we declared empty is still ours when others fill it. One that is replaced whole is not.
    let still_ours = |path: &FieldPath| applied_by(live, manager).and_then(|fields| path.within(fields)).is_some();
    paths.retain(|path| !(path.get(live).is_some_and(Value::is_object) && still_ours(path)));
    paths.extend(lost.iter().filter(|path| path.get(recorded).is_some_and(|was| Some(was) != path.get(live))).cloned());

    // A field added by any other manager is a controller at work, and no drift.
    for entry in entries(live).filter(|entry| is_by_hand(entry.manager()) && !entry.is_subresource()) {
        for (key, fields) in children(entry.fields()).filter(|(key, _)| !matches!(*key, "f:metadata" | "f:status")) {
            added(FieldPath::default().child(key), fields, recorded, &mut paths);
        }
    }
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));

    let describe = |path: FieldPath| {
        let author = path.get(live).and_then(|_| author(live, &path, manager));
        FieldChange {
            recorded: path.get(recorded).cloned(),
            live: path.get(live).cloned(),
            manager: author.map(|entry| entry.manager().to_owned()),
            time: author.and_then(|entry| entry.0["time"].as_str()).map(str::to_owned),
            path,
        }
    };
    paths.into_iter().map(describe).filter(|change| change.recorded != change.live).collect()
}

fn changed(path: &FieldPath, fields: &Value, recorded: &Value, live: &Value, found: &mut Vec<FieldPath>) {
    for (key, below) in children(fields) {
        match (step(recorded, key), step(live, key)) {
            (None, _) => {}
            (Some((_, was)), Some((_, is))) if was == is => {}
            (Some((_, was)), Some((_, is))) if children(below).next().is_some() => {
                changed(&path.child(key), below, was, is, found);
            }
            // Owning an item says that it exists, and nothing of its fields.
            (Some(_), Some(_)) if !key.starts_with("f:") => {}
            _ => found.push(path.child(key)),
        }
    }
}

fn added(path: FieldPath, fields: &Value, recorded: &Value, found: &mut Vec<FieldPath>) {
    let has_items = children(fields).any(|(key, _)| !key.starts_with("f:"));
    if path.get(recorded).is_none() && !has_items {
        return found.push(path);
    }
    children(fields).for_each(|(key, below)| added(path.child(key), below, recorded, found));
}

/// The latest manager other than `ours` to own the field.
fn author<'a>(live: &'a Value, path: &FieldPath, ours: &str) -> Option<Entry<'a>> {
    let owners = entries(live).filter(|entry| entry.manager() != ours && path.within(entry.fields()).is_some());
    owners.max_by_key(|entry| entry.0["time"].as_str())
}
