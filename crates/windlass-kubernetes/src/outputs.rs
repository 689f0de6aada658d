//! A resource's outputs are its live object, plus a few private keys of ours.

use windlass_kube::GroupKind;
use windlass_model::{Map, PropertyPath, Value, carry_secrets, map_from_json, map_to_json};

use crate::annotations::LAST_APPLIED;
use crate::inputs::{group_kind, is_core};
use crate::scopes::is_definition;

pub const FIELD_MANAGER: &str = "__fieldManager";
/// Where the cluster was when the object was last written. It only helps to name the cluster in a message.
pub const SERVER: &str = "__server";
/// The identity of a Patch resource's cluster. Other resources have it in their key.
pub const CLUSTER: &str = "__cluster";
/// The declared fields that a refresh found changed. The next update may take them back by force.
pub const DRIFTED: &str = "__drifted";
/// Changes whenever the data of a ConfigMap or Secret is edited in place.
pub const DATA_REVISION: &str = "__dataRevision";
/// Pulumi wrote the object last, and no update of ours has taken it over yet.
pub const INHERITED: &str = "__inherited";
const PRIVATE_KEYS: [&str; 6] = [FIELD_MANAGER, SERVER, CLUSTER, DRIFTED, DATA_REVISION, INHERITED];

/// The SDKs' names for these keys of a CRD's schema have underscores, since a dash cannot be in an identifier.
const SCHEMA_EXTENSIONS: [&str; 7] = [
    "x-kubernetes-embedded-resource",
    "x-kubernetes-int-or-string",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-list-type",
    "x-kubernetes-map-type",
    "x-kubernetes-preserve-unknown-fields",
    "x-kubernetes-validations",
];

#[derive(Clone, Copy)]
pub enum Spelling {
    Dashes,
    Underscores,
}

pub fn respell_schema(crd: &mut Map, spelling: Spelling) {
    fn respell(value: &mut Value, renames: &[(String, String)]) {
        match value.reveal_mut() {
            Value::Array(items) => items.iter_mut().for_each(|item| respell(item, renames)),
            Value::Object(members) => {
                if members.keys().next_back().is_some_and(|last| last.as_str() > "x") {
                    for (from, to) in renames {
                        if let Some(member) = members.remove(from) {
                            members.insert(to.clone(), member);
                        }
                    }
                }
                members.values_mut().for_each(|member| respell(member, renames));
            }
            _ => {}
        }
    }
    let renames = SCHEMA_EXTENSIONS.map(|dashes| match spelling {
        Spelling::Dashes => (dashes.replace('-', "_"), dashes.to_owned()),
        Spelling::Underscores => (dashes.to_owned(), dashes.replace('-', "_")),
    });
    if let Some(spec) = crd.get_mut("spec") {
        respell(spec, &renames);
    }
}

/// The outputs for a live object that was declared with `inputs`, with the private keys of `private`.
pub fn from_live(live: serde_json::Value, inputs: &Map, private: &Map) -> Map {
    let mut outputs = map_from_json(live);
    if inputs.values().any(Value::contains_secret) || is_core(&outputs, "Secret") {
        conceal(&mut outputs, inputs);
    }
    if group_kind(&outputs).is_some_and(|kind| is_definition(&kind)) {
        respell_schema(&mut outputs, Spelling::Underscores);
    }
    outputs.extend(PRIVATE_KEYS.iter().filter_map(|key| Some((key.to_string(), private.get(key)?.clone()))));
    outputs
}

/// Marks the secrets, and the two places where the server or kubectl may keep a copy of one.
fn conceal(outputs: &mut Map, inputs: &Map) {
    let mut paths = vec![PropertyPath::of_keys(["metadata", "annotations", LAST_APPLIED])];
    if is_core(outputs, "Secret") {
        paths.push(PropertyPath::of_keys(["data"]));
    }
    let managed_fields = PropertyPath::of_keys(["metadata", "managedFields"]);
    // They name every key of a map. Those of a Secret's data are no secret.
    let has_secret_keys = !is_core(outputs, "Secret") && inputs.values().any(holds_secret_map);
    if has_secret_keys || managed_fields.get(outputs).is_some_and(|fields| keys_an_item_by_secret(&fields, inputs)) {
        paths.push(managed_fields);
    }
    for path in paths {
        if let Some(value) = path.get(outputs) {
            path.set(outputs, Some(value.into_secret()));
        }
    }
    carry_secrets(inputs, outputs);
}

fn holds_secret_map(value: &Value) -> bool {
    match value {
        Value::Secret(_) => value.as_object().is_some() || value.as_array().is_some(),
        Value::Array(items) => items.iter().any(holds_secret_map),
        Value::Object(members) => members.values().any(holds_secret_map),
        _ => false,
    }
}

/// A field set names a list item by its key, so a secret key or set member appears there in clear.
fn keys_an_item_by_secret(fields: &Value, inputs: &Map) -> bool {
    fn item_keys<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        value.as_array().into_iter().flatten().for_each(|item| item_keys(item, found));
        for (key, below) in value.as_object().into_iter().flatten() {
            found.extend(key.strip_prefix("k:").or_else(|| key.strip_prefix("v:")));
            item_keys(below, found);
        }
    }
    let mut keys = Vec::new();
    item_keys(fields, &mut keys);
    let mut quoted = false;
    for input in inputs.values().filter(|_| !keys.is_empty()) {
        input.for_each_secret_string(&mut |secret| {
            let secret = serde_json::Value::from(secret).to_string();
            quoted |= keys.iter().any(|key| key.contains(&secret));
        });
    }
    quoted
}

/// The object as the server sent it. It is null if the outputs are a preview's, with unknowns.
pub fn to_live(outputs: &Map) -> serde_json::Value {
    let respelled = group_kind(outputs).filter(is_definition).map(|_: GroupKind| {
        let mut outputs = outputs.clone();
        respell_schema(&mut outputs, Spelling::Dashes);
        outputs
    });
    let mut live = map_to_json(respelled.as_ref().unwrap_or(outputs)).unwrap_or_default();
    if let Some(members) = live.as_object_mut() {
        members.retain(|key, _| !PRIVATE_KEYS.contains(&key.as_str()));
    }
    live
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_that_was_only_read_keeps_its_data_and_its_copy_secret() {
        let live = json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": "dg=="},
                          "metadata": {"name": "n", "annotations": {LAST_APPLIED: "{\"k\":\"v\"}"}}});
        let outputs = from_live(live.clone(), &Map::new(), &Map::from([(SERVER.into(), "here".into())]));
        let shown = Value::Object(outputs.clone()).to_string();
        assert!(!shown.contains("dg==") && !shown.contains(r#"\"v\""#) && shown.contains(r#""name": "n""#), "{shown}");
        assert_eq!(to_live(&outputs), live);
    }

    #[test]
    fn a_secret_that_keys_a_list_item_hides_the_field_sets() {
        let live = json!({"metadata": {"managedFields": [{"fieldsV1": {"f:hosts": {"k:{\"ip\":\"10.1.2.3\"}": {}}}}]}});
        let with_secret = |secret: &str| {
            let inputs = Map::from([("hosts".into(), Value::from(secret).into_secret())]);
            from_live(live.clone(), &inputs, &Map::new())["metadata"].contains_secret()
        };
        assert!(with_secret("10.1.2.3") && !with_secret("10.1"));
    }

    #[test]
    fn schema_extensions_have_underscores_only_in_outputs() {
        let live = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                          "spec": {"versions": [{"x-kubernetes-int-or-string": true}]}});
        let outputs = from_live(live.clone(), &Map::new(), &Map::new());
        assert_eq!(outputs["spec"].to_string(), r#"{"versions": [{"x_kubernetes_int_or_string": true}]}"#);
        assert_eq!(to_live(&outputs), live);
    }
}
