//! What others have attached to an object without having written it: labels, annotations, finalizers, a scale.

use serde_json::Value;

use super::path::children;
use super::{Entry, FieldPath, entries};

/// The fields that no author of `object` owns, and someone else does. An author is a manager of more than its
/// `metadata` and subresources. Where there is none, nothing tells the managers apart, and the result is empty.
pub fn attached_by_others(object: &Value) -> Vec<FieldPath> {
    let is_author = |entry: &Entry<'_>| {
        !entry.is_subresource() && children(entry.fields()).any(|(key, _)| !matches!(key, "f:metadata" | "f:status"))
    };
    let (authors, others): (Vec<_>, Vec<_>) = entries(object).partition(is_author);
    let mut attached = Vec::new();
    for fields in others.iter().filter(|_| !authors.is_empty()).map(|entry| entry.fields()) {
        let path = |keys: &[&str]| FieldPath(keys.iter().map(|key| key.to_string()).collect());
        attached.extend(children(&fields["f:spec"]).map(|(key, _)| path(&["f:spec", key])));
        for (collection, members) in children(&fields["f:metadata"]) {
            attached.extend(children(members).map(|(key, _)| path(&["f:metadata", collection, key])));
        }
    }
    attached.retain(|path| authors.iter().all(|author| path.within(author.fields()).is_none()));
    attached
}
