//! What others have added beside our own: a variable, a container, a port, a key of a ConfigMap.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::{children, is_keyed, key_fields, step};
use super::{FieldPath, Position, entries};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addition {
    pub path: FieldPath,
    pub manager: String,
}

impl Addition {
    /// Whether it may be an item of `declared` with an edited key, as a port with a new number. To the server that is
    /// one item less and another more, and it may well refuse the two together. A new name makes a new thing.
    pub fn displaces(&self, declared: &Value, live: &Value) -> bool {
        let Some((key, list)) = self.path.0.split_last() else { return false };
        let Some(key) = key_fields(key).filter(|key| !key.contains_key("name")) else { return false };
        let list = FieldPath(list.to_vec());
        let items = |object| list.get(object).and_then(Value::as_array).into_iter().flatten();
        let has_key_of = |ours: &Value, other: &Value| key.keys().all(|it| ours[it].is_null() || ours[it] == other[it]);
        items(declared).any(|ours| !items(live).any(|other| has_key_of(ours, other)))
    }

    /// Appends it to its list in `body`, or with `in_place` puts it where `live` has it. It needs the item that holds it.
    pub fn put_back(&self, live: &Value, body: &mut Value, in_place: bool) {
        let (Some(item), [parents @ .., list, _]) = (self.path.get(live), &self.path.0[..]) else { return };
        let parent = parents.iter().try_fold(body, |value, key| match step(value, key)?.0 {
            Position::Member(name) => value.get_mut(name),
            Position::Item(index) => value.get_mut(index),
        });
        if let (Some(Value::Object(members)), Some(list), Some(Position::Item(index))) =
            (parent, list.strip_prefix("f:"), self.path.locate(live).0.pop())
            && let Value::Array(items) = members.entry(list).or_insert_with(|| Vec::<Value>::new().into())
        {
            items.insert(if in_place { index.min(items.len()) } else { items.len() }, item.clone());
        }
    }
}

/// The list items and data keys of `live` that only other managers own, and that none of the `declared` bodies has.
/// They are in the order of `live`.
pub fn additions(live: &Value, is_ours: impl Fn(&str) -> bool, declared: &[Value]) -> Vec<Addition> {
    let (ours, theirs): (Vec<_>, Vec<_>) = entries(live).partition(|entry| is_ours(entry.manager()));
    let is_added = |path: &FieldPath| {
        path.get(live).is_some()
            && ours.iter().all(|entry| path.within(entry.fields()).is_none())
            && declared.iter().all(|body| path.get(body).is_none())
    };
    let mut found = Vec::new();
    for entry in theirs {
        let mut paths = Vec::new();
        for (key, below) in children(entry.fields()).filter(|(key, _)| !matches!(*key, "f:metadata" | "f:status")) {
            let is_data = matches!(key, "f:data" | "f:binaryData");
            walk(&FieldPath::default().child(key), below, is_data, &is_added, &mut paths);
        }
        found.extend(paths.into_iter().map(|path| Addition { path, manager: entry.manager().to_owned() }));
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|later, earlier| later.path.starts_with(&earlier.path));
    found.sort_by_cached_key(|it| it.path.locate(live));
    found
}

fn walk(
    path: &FieldPath,
    fields: &Value,
    is_data: bool,
    is_added: &impl Fn(&FieldPath) -> bool,
    found: &mut Vec<FieldPath>,
) {
    for (key, below) in children(fields) {
        let path = path.child(key);
        if (is_data || is_keyed(key)) && is_added(&path) {
            found.push(path);
        } else {
            walk(&path, below, false, is_added, found);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(mut live: Value, ours: Value, theirs: Value, declared: Value) -> Vec<String> {
        let managers = json!([{"manager": "us", "fieldsV1": ours}, {"manager": "them", "fieldsV1": theirs}]);
        live["metadata"]["managedFields"] = managers;
        additions(&live, |manager| manager == "us", &[declared]).iter().map(|it| it.path.to_string()).collect()
    }

    fn named(names: &[&str]) -> Value {
        names.iter().map(|name| (format!(r#"k:{{"name":"{name}"}}"#), json!({".": {}, "f:name": {}}))).collect()
    }

    #[test]
    fn only_what_is_neither_declared_nor_ours_was_added() {
        let env = ["added", "declared", "shared"].map(|name| json!({"name": name}));
        let live = json!({"spec": {"env": env, "paused": true}, "data": {"a": "", "b": ""}, "status": {"env": env}});
        let all = named(&["added", "declared", "shared", "gone"]);
        let theirs = json!({
            "f:spec": {"f:env": all, "f:paused": {}}, "f:data": {"f:a": {}, "f:b": {}}, "f:status": {"f:env": all},
        });
        let declared = json!({"spec": {"env": [{"name": "declared"}]}, "data": {"a": ""}});
        let ours = json!({"f:spec": {"f:env": named(&["shared"])}});
        assert_eq!(found(live, ours, theirs, declared), ["data.b", r#"spec.env[name="added"]"#]);
    }

    fn addition(path: Value) -> Addition {
        Addition { path: serde_json::from_value(path).unwrap(), manager: String::new() }
    }

    #[test]
    fn a_port_displaces_a_declared_one_that_is_gone_and_a_variable_never_does() {
        let port = addition(json!(["f:ports", r#"k:{"port":81,"protocol":"TCP"}"#]));
        let ports = |numbers: &[u16]| json!({"ports": numbers.iter().map(|port| json!({"port": port, "protocol": "TCP"})).collect::<Value>()});
        assert!(port.displaces(&ports(&[80]), &ports(&[81])) && !port.displaces(&ports(&[80]), &ports(&[80, 81])));
        let env = |name| json!({"env": [{"name": name}]});
        assert!(!addition(json!(["f:env", r#"k:{"name":"B"}"#])).displaces(&env("A"), &env("B")));
    }

    #[test]
    fn an_item_is_put_back_in_its_place_or_last() {
        let added = addition(json!(["f:pods", r#"k:{"name":"a"}"#, "f:env", r#"k:{"name":"X"}"#]));
        let pod = |names: &[&str]| json!({"pods": [{"name": "a", "env": names.iter().map(|name| json!({"name": name})).collect::<Value>()}]});
        let put_back = |mut body: Value, in_place| {
            added.put_back(&pod(&["X", "A"]), &mut body, in_place);
            body
        };
        assert_eq!([true, false].map(|in_place| put_back(pod(&["A"]), in_place)), [pod(&["X", "A"]), pod(&["A", "X"])]);
        let mut bare = pod(&["X"]);
        added.path.remove(&mut bare);
        assert_eq!(bare, json!({"pods": [{"name": "a"}]}));
        assert_eq!([bare, json!({"pods": []})].map(|body| put_back(body, true)), [pod(&["X"]), json!({"pods": []})]);
    }
}
