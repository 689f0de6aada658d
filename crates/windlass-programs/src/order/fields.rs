//! Reading fields of objects that no schema has checked yet.

use serde_json::Value;

/// The values at a dotted path. An array on the way, or at the end, stands for each of its items.
pub(super) fn values<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = Vec::new();
    collect(root, path, &mut found);
    found
}

pub(super) fn strings<'a>(root: &'a Value, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    values(root, path).into_iter().filter_map(Value::as_str)
}

/// Empty for anything but a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn collect<'a>(value: &'a Value, path: &str, found: &mut Vec<&'a Value>) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
        _ if path.is_empty() => found.push(value),
        _ => {
            let (key, rest) = path.split_once('.').unwrap_or((path, ""));
            collect(&value[key], rest, found);
        }
    }
}
