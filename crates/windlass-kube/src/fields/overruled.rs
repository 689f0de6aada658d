//! Whose fields a write would change. Unlike the server's conflicts, this covers removals and needs no right to write.

use serde_json::Value;

use super::path::{children, is_keyed, leaves};
use super::{Entry, FieldPath, entries};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner<'a> {
    pub manager: &'a str,
    /// When it last changed one of its fields.
    pub time: &'a str,
    pub is_subresource: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overruled<'a> {
    pub path: FieldPath,
    pub owner: Owner<'a>,
    /// The write drops the whole list item or map key that this field belongs to.
    pub is_dropped: bool,
}

impl<'a> Entry<'a> {
    fn owner(self) -> Owner<'a> {
        let time = self.0["time"].as_str().unwrap_or_default();
        Owner { manager: self.manager(), time, is_subresource: self.is_subresource() }
    }
}

pub fn owners(live: &Value) -> impl Iterator<Item = Owner<'_>> {
    entries(live).map(Entry::owner)
}

/// The fields of `live` that a write would change from `before` to `after`, once for each of their owners.
pub fn overruled<'a>(live: &'a Value, before: &Value, after: &Value) -> Vec<Overruled<'a>> {
    let is_changed = |path: &FieldPath| {
        let wanted = path.get(after);
        path.get(before) != wanted
            && path.get(live).is_some_and(|it| Some(it) != wanted && is_one_value(path, it, live))
    };
    let of_entry = |entry: Entry<'a>| {
        let paths = leaves(entry.fields()).into_iter().filter(is_changed);
        paths.map(move |path| Overruled { is_dropped: is_dropped(&path, after), path, owner: entry.owner() })
    };
    entries(live).flat_map(of_entry).collect()
}

/// To own a map whose members are owned one by one says only that it exists.
fn is_one_value(path: &FieldPath, value: &Value, live: &Value) -> bool {
    let owns_a_member = |entry: Entry<'_>| path.within(entry.fields()).is_some_and(|it| children(it).next().is_some());
    value.as_object().is_none_or(|members| !members.is_empty()) && !entries(live).any(owns_a_member)
}

fn is_dropped(path: &FieldPath, after: &Value) -> bool {
    let (positions, is_there) = path.locate(after);
    let is_key = matches!(path.collection_and_key().0, "labels" | "annotations" | "data" | "binaryData");
    !is_there && (is_key || path.0[positions.len()..].iter().any(|key| is_keyed(key)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_write_overrules_the_values_that_it_changes_or_removes() {
        let theirs = json!({
            "f:same": {}, "f:changed": {}, "f:removed": {}, "f:unseen": {}, "f:agreed": {}, "f:selector": {},
            "f:resources": {}, "f:limits": {}, "f:labels": {"f:k": {}},
            "f:env": {r#"k:{"name":"A"}"#: {".": {}, "f:name": {}, "f:value": {}}},
        });
        let before = json!({
            "same": 1, "changed": 1, "removed": 1, "selector": {"a": "1"},
            "resources": {}, "limits": {"cpu": 1}, "labels": {"k": "1"}, "env": [{"name": "A", "value": "1"}],
        });
        let after = json!({
            "same": 1, "changed": 2, "unseen": 2, "agreed": 1, "selector": {"a": "2"},
            "resources": {"cpu": 1}, "limits": {"cpu": 2},
        });
        let mut live = before.clone();
        (live["unseen"], live["agreed"]) = (1.into(), 1.into());
        live["metadata"]["managedFields"] = json!([{"manager": "them", "fieldsV1": theirs}, {"manager": "us", "fieldsV1": {"f:limits": {"f:cpu": {}}}}]);
        let line =
            |it: &Overruled<'_>| format!("{} {}{}", it.owner.manager, it.path, if it.is_dropped { "!" } else { "" });
        let mut lines: Vec<_> = overruled(&live, &before, &after).iter().map(line).collect();
        lines.sort();
        let expected = [
            "them changed",
            r#"them env[name="A"].value!"#,
            "them labels.k!",
            "them removed",
            "them selector",
            "them unseen",
            "us limits.cpu",
        ];
        assert_eq!(lines, expected);
    }
}
