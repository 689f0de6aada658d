//! What others have added beside our own: a variable, a container, a port, a key of a ConfigMap.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::{children, is_keyed, key_fields};
use super::{FieldPath, entries};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addition {
    pub path: FieldPath,
    pub manager: String,
}

/// The list items and data keys of `live` that only other managers own, and that none of the `declared` bodies has.
pub fn additions(live: &Value, is_ours: impl Fn(&str) -> bool, declared: &[Value]) -> Vec<Addition> {
    let (ours, theirs): (Vec<_>, Vec<_>) = entries(live).partition(|entry| is_ours(entry.manager()));
    let is_added = |path: &FieldPath| {
        path.get(live).is_some()
            && ours.iter().all(|entry| path.within(entry.fields()).is_none())
            && declared.iter().all(|body| path.get(body).is_none() && !is_renumbered(path, live, body))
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

/// Whether an item is one of `declared` with an edited key, as a port with a new number. To the server that is one item
/// less and another more, and it would refuse the two together, since they have one name.
fn is_renumbered(path: &FieldPath, live: &Value, declared: &Value) -> bool {
    let Some((key, list)) = path.0.split_last() else { return false };
    let (list, Some(key), Some(item)) = (FieldPath(list.to_vec()), key_fields(key), path.get(live)) else {
        return false;
    };
    let items = |object| list.get(object).and_then(Value::as_array).into_iter().flatten();
    let has_key_of = |ours: &Value, other: &Value| key.keys().all(|it| ours[it].is_null() || ours[it] == other[it]);
    items(declared).any(|ours| ours["name"] == item["name"] && !items(live).any(|other| has_key_of(ours, other)))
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

    #[test]
    fn a_port_with_a_new_number_was_edited_and_one_beside_it_was_added() {
        let theirs = json!({"f:spec": {"f:ports": {r#"k:{"port":81,"protocol":"TCP"}"#: {".": {}}}}});
        let ports = |numbers: &[u16]| {
            let ports: Value = numbers.iter().map(|port| json!({"port": port, "protocol": "TCP"})).collect();
            json!({"spec": {"ports": ports}})
        };
        assert_eq!(found(ports(&[81]), json!({}), theirs.clone(), ports(&[80])), [""; 0]);
        assert_eq!(found(ports(&[80, 81]), json!({}), theirs, ports(&[80])), [r#"spec.ports[port=81,protocol="TCP"]"#]);
    }

    #[test]
    fn an_item_is_taken_out_with_its_list_and_put_back() {
        let path: FieldPath =
            serde_json::from_value(json!(["f:pods", r#"k:{"name":"a"}"#, "f:env", r#"k:{"name":"X"}"#])).unwrap();
        let live = json!({"pods": [{"name": "a", "env": [{"name": "X"}]}]});
        let (mut body, mut without_parent) = (live.clone(), json!({"pods": []}));
        path.remove(&mut body);
        assert_eq!(body, json!({"pods": [{"name": "a"}]}));
        path.copy_item(&live, &mut body);
        path.copy_item(&live, &mut without_parent);
        assert_eq!([body, without_parent], [live, json!({"pods": []})]);
    }
}
