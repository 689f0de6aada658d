use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use windlass_model::map_from_json;

use super::*;

/// What an SDK sends for this JSON.
fn wire(json: serde_json::Value) -> Option<proto::Struct> {
    Some(Codec::default().encode(&map_from_json(json)))
}

fn only(value: Value) -> Map {
    Map::from([("a".to_owned(), value)])
}

fn raw(kind: Kind) -> Option<proto::Struct> {
    Some(proto::Struct { fields: HashMap::from([("a".to_owned(), to_bytes(kind))]) })
}

fn refusal(wire: Option<proto::Struct>) -> String {
    Codec::default().decode_inputs(wire).unwrap_err().to_string()
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(Value::Unknown),
        any::<bool>().prop_map(Value::Bool),
        any::<i32>().prop_map(|number| Value::Number(number.into())),
        (-1e9..1e9).prop_map(|number| Value::from_f64(number).unwrap()),
        any::<String>().prop_map(Value::String),
    ];
    leaf.prop_recursive(5, 40, 4, |inner| {
        prop_oneof![
            inner.clone().prop_map(Value::into_secret),
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::Array),
            prop::collection::btree_map(any::<String>(), inner, 0..4)
                .prop_map(|it| Value::Object(it.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn values_survive_the_wire(value in values()) {
        let (codec, members) = (Codec::default(), only(value));
        prop_assert_eq!(codec.decode_inputs(Some(codec.encode(&members))).unwrap(), members);
    }

    #[test]
    fn values_and_their_sources_survive_as_output_values(value in values(), has_source: bool) {
        let source = has_source.then(|| (PropertyPath::of_keys(["a"]), vec!["urn:pulumi:s::p::t::n".parse().unwrap()]));
        let (codec, members, sources) = (Codec::default(), only(value), Origins::from_iter(source));
        prop_assert_eq!(codec.decode_sourced(Some(codec.encode_sourced(&members, &sources))).unwrap(), (members, sources));
    }

    #[test]
    fn our_encoding_is_that_of_the_standard_struct(value in values()) {
        let (codec, members) = (Codec::default(), only(value));
        let standard = prost_types::Struct::decode(&*codec.encode(&members).encode_to_vec()).unwrap();
        let ours = proto::Struct::decode(&*standard.encode_to_vec()).unwrap();
        prop_assert_eq!(codec.decode_inputs(Some(ours)).unwrap(), members);
    }
}

#[test]
fn every_unknown_marker_is_read_and_only_the_first_is_written() {
    let codec = Codec::default();
    for marker in TYPED_UNKNOWNS {
        let decoded = codec.decode_inputs(wire(json!({"a": marker}))).unwrap();
        assert_eq!(decoded, only(Value::Unknown));
        assert_eq!(Some(codec.encode(&decoded)), wire(json!({"a": UNKNOWN})));
    }
}

#[test]
fn whole_doubles_become_integers() {
    let decoded = Codec::default().decode_inputs(raw(Kind::NumberValue(3.0))).unwrap();
    assert_eq!(decoded["a"].to_string(), "3");
    assert_eq!(refusal(raw(Kind::NumberValue(f64::NAN))), "`a` is not a finite number");
}

#[test]
fn an_integer_that_may_have_been_rounded_is_refused_as_an_input_only() {
    let rounded = wire(json!({"spec": {"ids": [1, 9_007_199_254_740_993_u64]}}));
    assert!(refusal(rounded.clone()).starts_with("`spec.ids[1]` is an integer of 2^53 or more"));
    assert!(Codec::default().decode_outputs(rounded).is_ok());
    assert!(Codec::default().decode_inputs(wire(json!({"a": 9_007_199_254_740_991_u64, "b": 1e300}))).is_ok());
}

#[test]
fn a_large_integer_that_we_sent_comes_back_exact_unless_another_shares_its_double() {
    let codec = Codec::default();
    let members = only(Value::Number(i64::MAX.into()));
    let sent = codec.encode(&members);
    assert_eq!(codec.decode_inputs(Some(sent.clone())).unwrap(), members);
    codec.encode(&only(Value::Number((i64::MAX - 1).into())));
    codec.encode(&members);
    assert!(codec.decode_inputs(Some(sent)).is_err());
}

#[test]
fn nesting_past_the_limit_is_refused_without_recursing_into_it() {
    let nested = |levels| {
        let wrap = |inner, _| Kind::ListValue(proto::ListValue { values: vec![to_bytes(inner)] });
        raw((1..levels).fold(Kind::BoolValue(true), wrap))
    };
    assert!(Codec::default().decode_inputs(nested(MAX_DEPTH)).is_ok());
    assert!(refusal(nested(MAX_DEPTH + 1)).ends_with("is nested more than 120 levels deep"));
    assert!(refusal(nested(20_000)).len() < 100);
}

#[test]
fn an_export_that_is_unknown_as_a_whole_is_recognised() {
    let spelled = |text: &str| wire(text.chars().enumerate().map(|(at, c)| (at.to_string(), c.to_string())).collect());
    assert_eq!(Codec::default().decode_outputs(spelled(UNKNOWN)).unwrap(), Value::Unknown);
    assert!(!Codec::default().decode_outputs(spelled(TYPED_UNKNOWNS[0])).unwrap().is_unknown());
}

#[test]
fn an_export_that_is_secret_as_a_whole_makes_each_output_secret() {
    let decode = |value| Codec::default().decode_outputs(wire(json!({SIGNATURE_KEY: SECRET, "value": value}))).unwrap();
    assert_eq!(decode(json!({"a": "x"})), Value::Object(only(Value::from("x").into_secret())));
    assert_eq!(decode(json!("x")).to_string(), r#"{"value": [secret]}"#);
    assert_eq!(decode(json!(UNKNOWN)), Value::Unknown);
}

#[test]
fn assets_stay_objects_and_other_signatures_are_refused() {
    let asset = json!({"a": {SIGNATURE_KEY: ASSET_SIGNATURE, "text": "x"}});
    assert_eq!(Codec::default().decode_inputs(wire(asset.clone())).unwrap(), map_from_json(asset));
    assert!(refusal(wire(json!({"a": {SIGNATURE_KEY: "other"}}))).contains("does not support"));
}

#[test]
fn the_unknown_id_of_a_reference_is_empty_on_the_wire() {
    let sent = wire(json!({"a": {SIGNATURE_KEY: REFERENCE_SIGNATURE, "urn": "u", "id": ""}}));
    let decoded = Codec::default().decode_inputs(sent).unwrap();
    assert_eq!(decoded["a"].get("id"), Some(&Value::Unknown));
    let reference = proto::Value::decode(Codec::default().encode_value(&decoded["a"])).unwrap();
    assert!(matches!(reference.kind, Some(Kind::StructValue(members)) if members.fields["id"] == text("")));
}

#[test]
fn the_preview_only_mark_on_an_exported_resource_is_dropped() {
    let outputs = Codec::default().decode_outputs(wire(json!({"a": {EXPORTED_RESOURCE_KEY: true, "b": 1}})));
    assert_eq!(outputs.unwrap(), json!({"a": {"b": 1}}).into());
}

#[test]
fn an_output_value_goes_back_to_where_it_stood() {
    let urn = "urn:pulumi:s::p::t::n";
    let output = |value| json!({SIGNATURE_KEY: OUTPUT, "value": value, "dependencies": [urn]});
    let sent = || wire(json!({"task": {"value": [1, output(json!({"inner": output(json!("x"))}))], "plain": true}}));
    let codec = Codec::default();
    let (members, origins) = codec.decode_sourced(sent()).unwrap();
    assert_eq!(members, map_from_json(json!({"task": {"value": [1, {"inner": "x"}], "plain": true}})));
    assert_eq!(origins.keys().map(ToString::to_string).collect::<Vec<_>>(), ["task.value[1]", "task.value[1].inner"]);
    let standard = |wire: proto::Struct| prost_types::Struct::decode(&*wire.encode_to_vec()).unwrap();
    assert_eq!(standard(codec.encode_sourced(&members, &origins)), standard(sent().unwrap()));
}
