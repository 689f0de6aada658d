use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};
use windlass_kube::{ApiKind, Facts, Readiness, Scope, assess};

use super::field::{Field, Segment};
use super::manifest::compare::{changes, departures, forget};
use super::openapi::Document;
use super::shape::Shape;
use super::waiting;
use crate::value::{Type, Value};

fn pointers(fields: Vec<Field>) -> Vec<String> {
    fields.iter().map(Field::pointer).collect()
}

fn gadget_shape() -> Shape {
    let reference = |name: &str| json!({"allOf": [{"$ref": format!("#/components/schemas/{name}")}]});
    let port =
        json!({"type": "object", "properties": {"target": {"format": "int-or-string"}, "open": {"type": "boolean"}}});
    let document = json!({"components": {"schemas": {
        "Quantity": {"oneOf": [{"type": "string"}, {"type": "number"}]},
        "Loop": {"type": "array", "items": reference("Loop")},
        "test.v1.Gadget": {
            "x-kubernetes-group-version-kind": [{"group": "test", "version": "v1", "kind": "Gadget"}],
            "type": "object",
            "properties": {
                "size": {"type": "integer"}, "cpu": reference("Quantity"), "loop": reference("Loop"), "free": {"type": "object"},
                "ports": {"type": "array", "items": port},
            },
        },
    }}});
    let [group, version, kind, plural] = ["test", "v1", "Gadget", "gadgets"].map(str::to_owned);
    let document: Document = serde_json::from_str(&document.to_string()).unwrap();
    document.shape_of(&ApiKind { group, version, kind, plural, scope: Scope::Cluster })
}

#[test]
fn paths_are_read_as_terraform_writes_them() {
    let pointer = |text: &str| text.parse::<Field>().ok().map(|field| field.pointer());
    assert_eq!(pointer(r#"metadata.annotations["a.b/c]"]"#).unwrap(), "/metadata/annotations/a.b~1c]");
    assert_eq!(pointer("status.my-parts[10].0.x").unwrap(), "/status/my-parts/10/0/x");
    for bad in ["", "a..b", "a[*]", "a[-1]", "a[\"b", "a/b", "[0]"] {
        assert_eq!(pointer(bad), None, "{bad}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_key_can_be_quoted_in_a_path(key in ".{0,8}", index: usize) {
        let expected = Field::of_keys(&["spec", &key]).then(Segment::Index(index));
        prop_assert_eq!(format!("spec[{}][{index}]", json!(key)).parse().ok(), Some(expected));
    }

    #[test]
    fn any_text_is_refused_or_names_a_field(text in r#"[a1é .\[\]"\\-]{0,10}"#) {
        prop_assert!(!text.parse::<Field>().is_ok_and(|field| field.0.is_empty()));
    }
}

#[test]
fn scalars_are_sent_in_the_types_of_the_schema() {
    let mut body = json!({
        "metadata": {"labels": {"on": true}}, "size": "2", "cpu": 1, "free": {"n": "1"},
        "ports": [{"target": "80", "open": "true"}, {"target": "http"}],
    });
    gadget_shape().coerce(&mut body);
    let expected = json!({
        "metadata": {"labels": {"on": "true"}}, "size": 2, "cpu": "1", "free": {"n": "1"},
        "ports": [{"target": 80, "open": true}, {"target": "http"}],
    });
    assert_eq!(body, expected);
}

#[test]
fn an_object_has_every_field_of_its_schema_and_loses_none_of_its_own() {
    let object = gadget_shape().typed(&json!({"ports": [{"target": 80}, {"new": 1}]}));
    let expected = json!([{"target": "80", "open": null}, {"target": null, "open": null, "new": 1}]);
    assert_eq!(object["ports"].to_json(), Some(expected));
    assert!(object["metadata"].as_map().unwrap().contains_key("labels"));
    assert!(object.to_msgpack(&Type::Dynamic).is_ok());
}

#[test]
fn what_the_server_adds_omits_or_retypes_is_no_departure() {
    let declared = json!({"size": "2", "off": false, "none": [], "data": {"blank": ""}, "args": ["a"], "image": "new"});
    let object = json!({"size": 2, "added": 1, "data": {}, "args": ["a", "b"], "image": "old"});
    assert_eq!(pointers(departures(&(&declared).into(), &(&object).into())), ["/args", "/data/blank", "/image"]);
}

#[test]
fn a_dropped_or_unknown_field_is_a_change() {
    let old = Value::from(&json!({"same": [1], "dropped": false, "later": "x"}));
    let new = Value::object([("same", Value::List(vec!["1".into()])), ("later", Value::Unknown)]);
    assert_eq!(pointers(changes(&old, &new)), ["/dropped", "/later"]);
}

#[test]
fn forgetting_a_field_leaves_the_rest_known_and_well_typed() {
    let mut object =
        gadget_shape().typed(&json!({"metadata": {"name": "it", "labels": {"a": "b"}}, "ports": [{"target": 1}]}));
    for path in ["ports[0].open", "metadata.labels.new", "status.phase", "free.deep[3]"] {
        forget(&mut object, &path.parse().unwrap());
        assert!(path.parse::<Field>().unwrap().of(&object).is_unknown(), "{path}");
    }
    assert_eq!([object["metadata"]["name"].as_str(), object["ports"][0]["target"].as_str()], [Some("it"), Some("1")]);
    assert!(object.to_msgpack(&Type::Dynamic).is_ok());
}

#[test]
fn a_wait_matches_fields_of_an_observed_generation() {
    let judge = |fields: Json, observed: u8| {
        let criteria = waiting::criteria(&Value::from(&json!({"wait": [{"fields": fields}]}))).unwrap().unwrap();
        let object = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": observed, "ready": 12}});
        assess(&object, &criteria, Facts::default())
    };
    assert_eq!(judge(json!({"status.ready": "2", "status": "*"}), 2), Readiness::Ready);
    assert!(matches!(judge(json!({"status.ready": "2"}), 1), Readiness::Waiting(_)));
    assert!(matches!(judge(json!({"status.ready": "^2"}), 2), Readiness::Waiting(why) if why.contains("\"12\"")));
    assert!(matches!(judge(json!({"status.absent": "*"}), 2), Readiness::Waiting(_)));
    assert!(matches!(judge(json!({"status": "up"}), 2), Readiness::Failed(_)));
}
