use serde_json::{Value, json};

use super::*;

const WEB: &str = r#"k:{"name":"web"}"#;

fn pod(container: Value, managers: &[(&str, &str, Value)]) -> Value {
    let entry = |(manager, operation, fields): &(&str, &str, Value)| {
        json!({"manager": manager, "operation": operation, "time": "2031-04-05T00:00:00Z",
               "fieldsV1": {"f:spec": {"f:containers": {WEB: fields}}}})
    };
    let managed: Vec<_> = managers.iter().map(entry).collect();
    json!({"kind": "Pod", "metadata": {"resourceVersion": "7", "managedFields": managed},
           "spec": {"containers": [{"name": "injected"}, container]}})
}

fn ours() -> (&'static str, &'static str, Value) {
    ("us", "Apply", json!({".": {}, "f:name": {}, "f:image": {}, "f:resources": {}}))
}

fn recorded() -> Value {
    pod(json!({"name": "web", "image": "a", "resources": {}, "imagePullPolicy": "Always"}), &[ours()])
}

fn summary(changes: &[FieldChange]) -> Vec<String> {
    changes.iter().map(|change| format!("{} by {}", change.path, change.manager.as_deref().unwrap_or("?"))).collect()
}

#[test]
fn an_edit_by_hand_is_drift_with_its_author() {
    let live = pod(
        json!({"name": "web", "image": "b", "resources": {}, "env": [{"name": "X", "value": "1"}]}),
        &[
            ("us", "Apply", json!({".": {}, "f:name": {}, "f:resources": {}})),
            (
                "kubectl-set",
                "Update",
                json!({"f:image": {}, "f:env": {".": {}, r#"k:{"name":"X"}"#: {".": {}, "f:value": {}}}}),
            ),
        ],
    );
    let changes = drift(&recorded(), &live, "us", &[]);
    assert_eq!(
        summary(&changes),
        [
            r#"spec.containers[name="web"].env[name="X"] by kubectl-set"#,
            r#"spec.containers[name="web"].image by kubectl-set"#
        ]
    );
    assert_eq!((&changes[1].recorded, &changes[1].live), (&Some(json!("a")), &Some(json!("b"))));
    assert!(changes[1].path.contains_conflict(r#".spec.containers[name="web"].image"#));
    assert!(!changes[1].path.contains_conflict(r#".spec.containers[name="web"].imagePullPolicy"#));
}

#[test]
fn what_controllers_add_and_the_server_defaults_is_no_drift() {
    let live = pod(
        json!({"name": "web", "image": "a", "resources": {"limits": {"cpu": "1"}}, "imagePullPolicy": "Never"}),
        &[ours(), ("tuner", "Update", json!({"f:resources": {"f:limits": {"f:cpu": {}}}}))],
    );
    assert_eq!(drift(&recorded(), &live, "us", &[]), []);
}

#[test]
fn a_removed_item_is_one_change_with_no_author() {
    let live = pod(json!({"name": "other"}), &[]);
    assert_eq!(summary(&drift(&recorded(), &live, "us", &[])), [r#"spec.containers[name="web"] by ?"#]);
}

#[test]
fn a_field_lost_earlier_is_still_watched() {
    let image: FieldPath = serde_json::from_value(json!(["f:spec", "f:containers", WEB, "f:image"])).unwrap();
    let version = |image| pod(json!({"name": "web", "image": image}), &[("them", "Update", json!({"f:image": {}}))]);
    assert_eq!(
        summary(&drift(&version("b"), &version("c"), "us", &[image])),
        [r#"spec.containers[name="web"].image by them"#]
    );
}

#[test]
fn an_item_is_found_without_its_defaulted_key_field() {
    let path: FieldPath = serde_json::from_value(json!(["f:ports", r#"k:{"port":53,"protocol":"TCP"}"#])).unwrap();
    let declared = json!({"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53}]});
    assert_eq!(path.locate(&declared), (vec![Position::Member("ports".into()), Position::Item(1)], true));
    assert_eq!(path.to_string(), r#"ports[port=53,protocol="TCP"]"#);
}

#[test]
fn the_owned_part_leaves_out_defaults_and_others_items() {
    let owned = json!({"spec": {"containers": [{"name": "web", "image": "a", "resources": {}}]}});
    assert_eq!(owned_by(&recorded(), "us"), owned);
    assert_eq!(owned_by(&recorded(), "nobody"), json!({}));
}

#[test]
fn a_takeover_leaves_others_only_what_we_did_not_declare() {
    let creator = ("creator", "Update", json!({".": {}, "f:name": {}, "f:image": {}, "f:imagePullPolicy": {}}));
    let object = pod(json!({}), &[ours(), creator, ("echo", "Apply", json!({"f:image": {}}))]);
    let expected = pod(json!({}), &[ours(), ("creator", "Update", json!({"f:imagePullPolicy": {}}))]);
    let patch = takeover_patch(&object, "us").unwrap();
    assert_eq!((&patch[0]["value"], &patch[1]["value"]), (&json!("7"), &expected["metadata"]["managedFields"]));
    assert_eq!(takeover_patch(&expected, "us"), None);
}

#[test]
fn a_takeover_leaves_nobody_a_bare_claim_on_a_parent() {
    let ours = ("us", "Apply", json!({"f:resources": {"f:limits": {}}}));
    let creator = ("creator", "Update", json!({"f:resources": {".": {}, "f:limits": {}}}));
    let patch = takeover_patch(&pod(json!({}), &[ours.clone(), creator]), "us").unwrap();
    assert_eq!(patch[1]["value"], pod(json!({}), &[ours])["metadata"]["managedFields"]);
}

#[test]
fn what_only_onlookers_own_is_told_from_what_the_author_wrote() {
    let labels = |names: &[&str]| names.iter().map(|name| (format!("f:{name}"), json!({}))).collect::<Value>();
    let author = json!({"fieldsV1": {"f:metadata": {"f:labels": labels(&["app"])}, "f:spec": {"f:paused": {}}}});
    let watcher = json!({"fieldsV1": {"f:metadata": {"f:labels": labels(&["app", "seen"])}}});
    let scaler = json!({"subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
    let attached = |entries| {
        let paths = attached_by_others(&json!({"metadata": {"managedFields": entries}}));
        paths.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(attached(json!([author, watcher, scaler])), ["metadata.labels.seen", "spec.replicas"]);
    assert!(attached(json!([watcher])).is_empty());
}
