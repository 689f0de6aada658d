//! Makes one manager the only owner of what it has applied.
//!
//! Applying a value that a field already has only shares the field, and a shared field stays when we drop it later.

use serde_json::{Map, Value};

use super::path::children;
use super::{applied_by, entries, rewriting_patch};

/// Fields that another API version of their kind knows by another name.
const RENAMED: &[(&str, &str, &str)] =
    &[("Ingress", "f:defaultBackend", "f:backend"), ("Ingress", "f:backend", "f:defaultBackend")];

/// A JSON patch that takes the fields of `manager` out of every other entry, or `None` if none is shared. It fails
/// with a conflict if `object` is no longer the latest version.
pub fn takeover_patch(object: &Value, manager: &str) -> Option<Value> {
    let ours = applied_by(object, manager)?;
    let mut shared = false;
    let mut remaining = Vec::new();
    for entry in entries(object) {
        let mut rewritten = entry.0.clone();
        if !entry.is_apply_by(manager) && !entry.is_subresource() {
            let Some(theirs) = rewritten.get_mut("fieldsV1").and_then(Value::as_object_mut) else { continue };
            subtract_renamed(theirs, ours, &object["kind"]);
            subtract(theirs, ours);
            let emptied = theirs.is_empty();
            shared |= rewritten != *entry.0;
            if emptied {
                continue;
            }
        }
        remaining.push(rewritten);
    }
    shared.then(|| rewriting_patch(object, remaining))
}

fn subtract(theirs: &mut Map<String, Value>, ours: &Value) {
    if ours.get(".").is_some() {
        theirs.remove(".");
    }
    for (key, our_part) in children(ours) {
        let Some(their_part) = theirs.get_mut(key).and_then(Value::as_object_mut) else { continue };
        if children(our_part).next().is_none() {
            their_part.remove(".");
        }
        subtract(their_part, our_part);
        // Either way they would own the field itself, which Kubernetes 1.21 takes to mean all that is in it.
        if their_part.keys().all(|key| key == ".") {
            theirs.remove(key);
        }
    }
}

fn subtract_renamed(theirs: &mut Map<String, Value>, ours: &Value, kind: &Value) {
    for (_, our_name, their_name) in RENAMED.iter().filter(|(renamed_in, ..)| kind == renamed_in) {
        if let (Some(_), Some(Value::Object(spec))) = (ours["f:spec"].get(our_name), theirs.get_mut("f:spec")) {
            spec.remove(*their_name);
        }
    }
}
