//! Keeps an apply from claiming what it does not change.

use serde_json::Value;

use super::path::{children, key_fields};
use super::{FieldPath, Position, entries};

/// Takes out of both `bodies` the fields that they agree on, and that in `live` only other managers own.
pub fn leave_to_others(live: &Value, is_ours: impl Fn(&str) -> bool, bodies: &mut [Value; 2]) {
    let (ours, theirs): (Vec<_>, Vec<_>) = entries(live).partition(|entry| is_ours(entry.manager()));
    let mut paths = Vec::new();
    theirs.iter().for_each(|entry| leaves(&FieldPath::default(), entry.fields(), &mut paths));
    paths.retain(|path| {
        path.get(&bodies[0]) == path.get(&bodies[1]) && ours.iter().all(|entry| path.within(entry.fields()).is_none())
    });
    for body in bodies {
        for path in &paths {
            if let (positions, true) = path.locate(body) {
                remove(body, &positions);
            }
        }
    }
}

/// Without the fields that name an item, which an apply cannot leave out.
fn leaves(path: &FieldPath, fields: &Value, found: &mut Vec<FieldPath>) {
    let naming = path.0.last().and_then(|key| key_fields(key)).unwrap_or_default();
    for (key, below) in children(fields) {
        if children(below).next().is_some() {
            leaves(&path.child(key), below, found);
        } else if key.strip_prefix("f:").is_some_and(|name| !naming.contains_key(name)) {
            found.push(path.child(key));
        }
    }
}

/// A map that this leaves empty goes too.
fn remove(value: &mut Value, positions: &[Position]) {
    match (positions, value) {
        ([Position::Item(index), rest @ ..], Value::Array(items)) => remove(&mut items[*index], rest),
        ([Position::Member(name), rest @ ..], Value::Object(members)) => {
            let Some(member) = members.get_mut(name) else { return };
            remove(member, rest);
            if rest.is_empty() || member.as_object().is_some_and(|it| it.is_empty()) {
                members.remove(name);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_unchanged_and_wholly_anothers_is_left_out() {
        let item = json!({r#"k:{"name":"A"}"#: {".": {}, "f:name": {}, "f:value": {}}});
        let theirs = json!({"f:data": {"f:k": {}}, "f:env": item, "f:shared": {}, "f:changed": {}, "f:dropped": {}});
        let live = json!({"metadata": {"managedFields": [
            {"manager": "them", "fieldsV1": theirs},
            {"manager": "us", "fieldsV1": {"f:shared": {}}},
        ]}});
        let env = json!([{"name": "A", "value": "1"}]);
        let mut bodies = [
            json!({"data": {"k": "1"}, "env": env, "shared": 1, "changed": 1, "dropped": 1}),
            json!({"data": {"k": "1"}, "env": env, "shared": 1, "changed": 2}),
        ];
        leave_to_others(&live, |manager| manager == "us", &mut bodies);
        assert_eq!(bodies[0], json!({"env": [{"name": "A"}], "shared": 1, "changed": 1, "dropped": 1}));
        assert_eq!(bodies[1], json!({"env": [{"name": "A"}], "shared": 1, "changed": 2}));
    }
}
