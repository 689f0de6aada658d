use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(Value::Unknown),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e30..1e30).prop_map(|float: f64| Value::from(&json!(float))),
        ".{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::btree_map(".{0,4}", inner, 0..4).prop_map(Value::Map),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_value_survives_the_wire(value in values()) {
        let value = value.into_dynamic();
        let bytes = value.to_msgpack(&Type::Dynamic).unwrap();
        prop_assert_eq!(Value::from_msgpack(&bytes, &Type::Dynamic), Ok(value));
    }

    #[test]
    fn stray_bytes_never_panic(bytes in prop::collection::vec(any::<u8>(), 0..32)) {
        let _ = Value::from_msgpack(&bytes, &Type::Dynamic);
        let _ = Value::from_state_bytes(&bytes, &Type::Dynamic);
    }
}

#[test]
fn a_refined_unknown_is_unknown() {
    assert_eq!(Value::from_msgpack(&[0xc7, 3, 12, 0x81, 1, 0xc2], &Type::String), Ok(Value::Unknown));
}

#[test]
fn a_number_wider_than_ours_comes_back_unchanged() {
    let bytes = Value::from("0.10000000000000000000000001").to_msgpack(&Type::String).unwrap();
    assert_eq!(Value::from_msgpack(&bytes, &Type::Number).unwrap().to_msgpack(&Type::Number), Ok(bytes));
}

#[test]
fn state_of_an_earlier_schema_takes_the_present_one() {
    let ty = Type::object([("replicas", Type::String), ("new", Type::Bool), ("any", Type::Dynamic)]);
    let state = json!({"replicas": 2, "gone": 1, "any": {"type": ["set", "number"], "value": [1.0]}});
    let value = Value::from_state(&state, &ty).unwrap();
    assert_eq!(value.to_json(), Some(json!({"replicas": "2", "new": null, "any": [1]})));
}

#[test]
fn a_mismatch_names_its_place_and_not_its_value() {
    let ty = Type::object([("spec", Type::object([("on", Type::Bool)]))]);
    let error = Value::from(&json!({"spec": {"on": "hunter2"}})).to_msgpack(&ty).unwrap_err();
    assert_eq!(error.to_string(), "spec.on: expected a value of type bool");
}

#[test]
fn endless_nesting_is_refused() {
    let refusals = || {
        assert_eq!(Value::from_msgpack(&[0x91; 100_000], &Type::Dynamic), Err(CodecError::TooDeep));
        assert!(Value::from_state_bytes(&[b'['; 100_000], &Type::Dynamic).is_err());
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(refusals).unwrap().join().unwrap();
}
