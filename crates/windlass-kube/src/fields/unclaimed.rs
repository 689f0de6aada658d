//! Keeps an apply from claiming what it does not change.

use serde_json::Value;

use super::entries;
use super::path::leaves;

/// Takes out of both `bodies` the fields that they agree on, and that in `live` only other managers own.
pub fn leave_to_others(live: &Value, is_ours: impl Fn(&str) -> bool, bodies: &mut [Value; 2]) {
    let (ours, theirs): (Vec<_>, Vec<_>) = entries(live).partition(|entry| is_ours(entry.manager()));
    let mut paths: Vec<_> = theirs.iter().flat_map(|entry| leaves(entry.fields())).collect();
    paths.retain(|path| {
        path.get(&bodies[0]) == path.get(&bodies[1]) && ours.iter().all(|entry| path.within(entry.fields()).is_none())
    });
    for body in bodies {
        paths.iter().for_each(|path| path.remove(body));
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
