//! An update as one JSON patch. That serves for an object that server-side apply would refuse, and for a dry run of
//! removals, for which an apply must first claim the fields.

use serde_json::{Value as Json, json};
use windlass_kube::fields::Addition;

/// It replaces whole lists, so they must hold what others added.
pub fn json_patch(live: &Json, mut bodies: [Json; 2], added: &[Addition]) -> Json {
    for body in &mut bodies {
        added.iter().for_each(|addition| addition.put_back(live, body, true));
    }
    let mut patch = vec![json!({"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]})];
    differences("", &bodies[0], &bodies[1], live, &mut patch);
    patch.into()
}

fn differences(path: &str, before: &Json, after: &Json, live: &Json, patch: &mut Vec<Json>) {
    let keys: std::collections::BTreeSet<_> =
        [before, after].into_iter().filter_map(Json::as_object).flat_map(|it| it.keys()).collect();
    for key in keys.into_iter().filter(|key| before[key] != after[key]) {
        let path = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
        let is_shared = matches!(key.as_str(), "labels" | "annotations");
        match &after[key] {
            after if live[key].is_object() && (after.is_object() || is_shared) => {
                differences(&path, &before[key], after, &live[key], patch)
            }
            Json::Null if live[key].is_null() => {}
            Json::Null => patch.push(json!({"op": "remove", "path": path})),
            value => patch.push(json!({"op": "add", "path": path, "value": value})),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_spares_the_keys_of_others() {
        let live = json!({"labels": {"a/b": "1", "theirs": "2"}, "probe": {"port": 1}, "args": ["x"]});
        let before = json!({"labels": {"a/b": "1"}, "probe": {"port": 1}, "args": ["x"]});
        let mut patch = Vec::new();
        differences("", &before, &json!({"args": ["y"]}), &live, &mut patch);
        let expected = json!([
            {"op": "add", "path": "/args", "value": ["y"]},
            {"op": "remove", "path": "/labels/a~1b"},
            {"op": "remove", "path": "/probe"},
        ]);
        assert_eq!(json!(patch), expected);
    }
}
