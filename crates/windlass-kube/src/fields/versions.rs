//! Each manager's fields are recorded in the API version that it wrote. Once a CRD has dropped that version, the server
//! fails every apply to the object, since it cannot convert them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{entries, rewriting_patch};

/// The API versions that managers have written `object` in, other than the one that it was read in.
pub fn other_versions(object: &Value) -> BTreeSet<&str> {
    let versions = entries(object).filter_map(|entry| entry.0["apiVersion"].as_str());
    versions.filter(|version| object["apiVersion"] != *version).collect()
}

/// A JSON patch that records the fields of `obsolete` versions in the version of `object`. It fails with a conflict if
/// `object` is no longer the latest.
pub fn relabelling_patch(object: &Value, obsolete: &[&str]) -> Value {
    let relabelled = entries(object).map(|entry| {
        let mut entry = entry.0.clone();
        if entry["apiVersion"].as_str().is_some_and(|version| obsolete.contains(&version)) {
            entry["apiVersion"] = object["apiVersion"].clone();
        }
        entry
    });
    rewriting_patch(object, relabelled.collect())
}
