//! Who owns which field of an object, read from its `metadata.managedFields`.
//!
//! A field set is a tree of JSON objects. Its keys are `f:<name>` for a member, `k:<JSON>` for a list item with those
//! key fields, `v:<JSON>` for an item of a set, `i:<n>` for an item by position, and `.` for the node itself.

mod additions;
mod drift;
mod inheritance;
mod onlookers;
mod overruled;
mod path;
mod takeover;
#[cfg(test)]
mod tests;
mod unclaimed;
mod versions;

use serde_json::{Map, Value, json};

pub use additions::{Addition, additions};
pub use drift::{FieldChange, drift};
pub use inheritance::{Share, inherited, inheriting_patch, may_own};
pub use onlookers::attached_by_others;
pub use overruled::{Overruled, Owner, overruled, owners};
pub use path::{FieldPath, Position};
pub use takeover::takeover_patch;
pub use unclaimed::leave_to_others;
pub use versions::{other_versions, relabelling_patch};

use path::{children, step};

/// Where client-side `kubectl apply` keeps a copy of the object, even of a Secret.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether a field manager is a person at a terminal, and not a program that will write again.
pub fn is_by_hand(manager: &str) -> bool {
    manager.starts_with("kubectl")
}

/// One entry of `managedFields`.
#[derive(Clone, Copy)]
struct Entry<'a>(&'a Value);

impl<'a> Entry<'a> {
    fn manager(self) -> &'a str {
        self.0["manager"].as_str().unwrap_or_default()
    }

    fn fields(self) -> &'a Value {
        &self.0["fieldsV1"]
    }

    fn is_subresource(self) -> bool {
        self.0["subresource"].as_str().is_some_and(|name| !name.is_empty())
    }

    fn is_apply_by(self, manager: &str) -> bool {
        self.manager() == manager && self.0["operation"] == "Apply" && !self.is_subresource()
    }
}

fn entries(object: &Value) -> impl Iterator<Item = Entry<'_>> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten().map(Entry)
}

/// A JSON patch that gives `object` these entries, if it is still the latest version.
fn rewriting_patch(object: &Value, entries: Vec<Value>) -> Value {
    json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": object["metadata"]["resourceVersion"]},
        {"op": "replace", "path": "/metadata/managedFields", "value": entries},
    ])
}

/// The field set that `manager` has applied to `object`, if it has any.
pub fn applied_by<'a>(object: &'a Value, manager: &str) -> Option<&'a Value> {
    entries(object).find(|entry| entry.is_apply_by(manager)).map(Entry::fields)
}

/// The part of `object` that `manager` owns, with its live values.
pub fn owned_by(object: &Value, manager: &str) -> Value {
    applied_by(object, manager).map_or_else(|| Map::new().into(), |fields| project(object, fields))
}

fn project(value: &Value, fields: &Value) -> Value {
    let owned = children(fields).filter_map(|(key, below)| Some((step(value, key)?, key, below)));
    match value {
        _ if fields.as_object().is_none_or(Map::is_empty) => value.clone(),
        Value::Array(_) => {
            let mut items: Vec<_> =
                owned.map(|((position, item), key, below)| (position, project_item(item, key, below))).collect();
            items.sort_by(|a, b| a.0.cmp(&b.0));
            items.into_iter().map(|(_, item)| item).collect()
        }
        Value::Object(_) => {
            let members =
                owned.filter_map(|((_, member), key, below)| Some((key.strip_prefix("f:")?, project(member, below))));
            members.collect()
        }
        _ => value.clone(),
    }
}

/// An item cannot be applied without its key fields, whoever owns them.
fn project_item(item: &Value, key: &str, fields: &Value) -> Value {
    let mut projected = project(item, fields);
    if let (Some(members), Some(key_fields)) = (projected.as_object_mut(), path::key_fields(key)) {
        members.extend(key_fields);
    }
    projected
}
