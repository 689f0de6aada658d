use k8s_openapi::api::{apps, batch, core, networking, rbac, storage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use windlass_kube::fields::Position;

use super::*;
use crate::diagnostic::{Severity, Step};
use crate::schema::Presence;
use crate::typed::codec::Codec;
use crate::typed::field::{Check, Field, Shape};
use crate::typed::tables::RESOURCES;
use crate::value::Value;

fn table(name: &str) -> Vec<Field> {
    let (_, table) = RESOURCES.iter().flatten().find(|(it, _)| it.strip_prefix("kubernetes_") == Some(name)).unwrap();
    table().fields
}

fn value(json: Json) -> Value {
    (&json).into()
}

/// A configuration that sets each optional field with a chance of `density` in 100.
fn configuration(fields: &[Field], rng: &mut fastrand::Rng, density: u8) -> Value {
    let mut config = Value::object([]);
    for field in
        fields.iter().filter(|it| it.presence != Presence::Computed && !matches!(it.check, Some(Check::Refused(_))))
    {
        if field.presence != Presence::Required && rng.u8(..100) >= density {
            continue;
        }
        let count = rng.usize(1..=2);
        let chosen = match &field.shape {
            Shape::Scalar(codec) => scalar(field, *codec, rng),
            Shape::List(codec) | Shape::Set(codec) => {
                Value::List((0..count).map(|_| scalar(field, *codec, rng)).collect())
            }
            Shape::Map(codec) => {
                Value::object(["a", "b/c"].into_iter().take(count).map(|key| (key, scalar(field, *codec, rng))))
            }
            Shape::Blocks(blocks) => {
                let count = if blocks.at_most_one { 1 } else { count };
                Value::List((0..count).map(|_| configuration(&blocks.fields, rng, density)).collect())
            }
        };
        config.set(field.name, chosen);
    }
    config
}

fn scalar(field: &Field, codec: Codec, rng: &mut fastrand::Rng) -> Value {
    let texts: &[&str] = match (codec, field.check) {
        (Codec::Bool, _) => return rng.bool().into(),
        (Codec::Int, _) => return rng.i64(0..3).into(),
        (_, Some(Check::OneOf(values))) => values,
        _ if field.name == "binary_data" => &["AAH/"],
        (Codec::Text, _) => &["a", "b", "80", "é ~/"],
        (Codec::IntText, _) => &["0", "7", "007"],
        (Codec::IntOrText, _) => &["0", "80", "http", "25%"],
        (Codec::Octal, _) => &["0", "0644", "00400"],
        (Codec::Quantity, _) => &["0.5", "500m", "1Gi"],
    };
    texts[rng.usize(..texts.len())].into()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_was_written_reads_back_with_no_change_planned(seed: u64, density in 10..70_u8) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for (name, table) in RESOURCES.iter().flatten() {
            let fields = table().fields;
            let config = configuration(&fields, &mut rng, density);
            let planned = plan(&fields, &config, &Value::Null);
            let object = expand(&fields, &planned, None).unwrap();
            let state = flatten(&fields, &object, &planned);
            prop_assert!(state.is_wholly_known(), "{name}");
            let next = plan(&fields, &config, &state);
            prop_assert!(same_block(&fields, &next, &state), "{name}: {next:?}\nis not\n{state:?}");
            prop_assert_eq!(replacements(&fields, &state, &next), Vec::<Vec<Step>>::new());
            prop_assert_eq!(&flatten(&fields, &object, &state), &state, "{}: a second read differs", name);
            let rewritten = expand(&fields, &next, Some(Live { json: &object, state: &state })).unwrap();
            prop_assert_eq!(rewritten, object, "{}", name);
        }
    }

    #[test]
    fn the_final_plan_keeps_what_a_plan_with_unknown_values_promised(seed: u64, density in 10..70_u8) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for name in ["deployment", "service", "config_map", "cluster_role_binding", "ingress_v1", "persistent_volume_claim"] {
            let fields = table(name);
            let original = configuration(&fields, &mut rng, density);
            let (_, state) = created(&fields, &original);
            for config in [configuration(&fields, &mut rng, density), original] {
                let first = plan(&fields, &partly_unknown(&config, &mut rng), &state);
                prop_assert_eq!(broken_promise(&first, &plan(&fields, &config, &state)), None, "{}", name);
            }
        }
    }
}

fn partly_unknown(config: &Value, rng: &mut fastrand::Rng) -> Value {
    match config {
        Value::List(items) => Value::List(items.iter().map(|it| partly_unknown(it, rng)).collect()),
        Value::Map(_) => Value::object(config.entries().map(|(key, it)| (key, partly_unknown(it, rng)))),
        _ if rng.u8(..4) == 0 => Value::Unknown,
        _ => config.clone(),
    }
}

/// The first place at which Terraform would find the final plan inconsistent.
fn broken_promise(first: &Value, last: &Value) -> Option<String> {
    let within = |step: &dyn std::fmt::Display, a, b| broken_promise(a, b).map(|rest| format!("{step}/{rest}"));
    match (first, last) {
        (Value::Unknown, _) => None,
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|at| within(&at, &a[at], &b[at]))
        }
        (Value::Map(a), Value::Map(b)) if a.keys().eq(b.keys()) => {
            a.keys().find_map(|key| within(key, &a[key], &b[key]))
        }
        _ => (first != last).then(|| format!("{first:?} became {last:?}")),
    }
}

#[test]
fn a_map_promises_no_key_that_may_prove_null() {
    let fields = table("config_map");
    let config = |added: Value| {
        let mut config = value(json!({"metadata": [{"name": "a"}]}));
        config.set("data", Value::object([("kept", "1".into()), ("added", added)]));
        config
    };
    let (_, state) = created(&fields, &config(Value::Null));
    let [first, last] = [Value::Unknown, Value::Null].map(|added| plan(&fields, &config(added), &state));
    assert_eq!(broken_promise(&first, &last), None);
}

#[test]
fn every_field_has_the_name_and_type_that_the_api_gives_it() {
    fn check<T: Serialize + DeserializeOwned>(name: &str) {
        let fields = table(name);
        for seed in 0..4 {
            let config = configuration(&fields, &mut fastrand::Rng::with_seed(seed), 100);
            let sent = expand(&fields, &plan(&fields, &config, &Value::Null), None).unwrap();
            let understood = json!(serde_json::from_value::<T>(sent.clone()).unwrap());
            assert_within(&sent, &understood, name);
        }
    }
    fn assert_within(sent: &Json, understood: &Json, path: &str) {
        match sent {
            Json::Object(members) => {
                members.iter().for_each(|(key, it)| assert_within(it, &understood[key], &format!("{path}.{key}")))
            }
            Json::Array(items) => {
                items.iter().enumerate().for_each(|(at, it)| assert_within(it, &understood[at], path))
            }
            _ => assert_eq!(sent, understood, "{path}"),
        }
    }
    check::<apps::v1::DaemonSet>("daemon_set_v1");
    check::<apps::v1::Deployment>("deployment_v1");
    check::<apps::v1::StatefulSet>("stateful_set_v1");
    check::<batch::v1::CronJob>("cron_job_v1");
    check::<core::v1::Service>("service_v1");
    check::<networking::v1::Ingress>("ingress_v1");
    check::<rbac::v1::ClusterRole>("cluster_role_v1");
    check::<storage::v1::StorageClass>("storage_class_v1");
}

fn deployment(spec: Json, pod: Json) -> Value {
    let mut spec = value(spec);
    spec.set("template", value(json!([{"metadata": [{}], "spec": [pod]}])));
    Value::object([("metadata", value(json!([{"name": "a"}]))), ("spec", Value::List(vec![spec]))])
}

/// The object that a configuration creates, and its state.
fn created(fields: &[Field], config: &Value) -> (Json, Value) {
    let planned = plan(fields, config, &Value::Null);
    let object = expand(fields, &planned, None).unwrap();
    let state = flatten(fields, &object, &planned);
    (object, state)
}

#[test]
fn a_new_container_inherits_nothing_from_the_one_that_it_displaces() {
    let fields = table("deployment");
    let old = json!({"name": "old", "resources": [{"limits": {"cpu": "1"}}]});
    let (_, state) = created(&fields, &deployment(json!({}), json!({"container": [old]})));
    let planned =
        plan(&fields, &deployment(json!({}), json!({"container": [{"name": "new"}, {"name": "old"}]})), &state);
    let containers = &planned["spec"][0]["template"][0]["spec"][0]["container"];
    assert_eq!(containers[0]["resources"], Value::Unknown);
    assert_eq!(containers[1]["resources"][0]["limits"]["cpu"], "1".into());
}

#[test]
fn what_changed_since_the_plan_and_is_not_in_it_stays() {
    let fields = table("deployment");
    let config = |image| deployment(json!({"replicas": "2"}), json!({"container": [{"name": "a", "image": image}]}));
    let (mut object, prior) = created(&fields, &config("one"));
    object["spec"]["replicas"] = 5.into();
    let current = flatten(&fields, &object, &prior);
    let wanted = rebase(&fields, &prior, &plan(&fields, &config("two"), &prior), &current);
    let body = expand(&fields, &wanted, Some(Live { json: &object, state: &current })).unwrap();
    object["spec"]["template"]["spec"]["containers"][0]["image"] = "two".into();
    assert_eq!(body, object);
}

#[test]
fn a_key_that_the_plan_does_not_change_keeps_its_latest_value() {
    let data = |data: Json| value(json!({"data": data}));
    let (prior, planned) = (data(json!({"a": "1", "b": "1", "c": "1"})), data(json!({"a": "1", "b": "2", "e": ""})));
    let current = data(json!({"a": "9", "b": "9", "c": "9", "d": "9"}));
    let rebased = rebase(&table("config_map"), &prior, &planned, &current);
    assert_eq!(rebased["data"], value(json!({"a": "9", "b": "2", "d": "9", "e": ""})));
}

#[test]
fn mounts_of_one_volume_are_not_taken_for_each_other() {
    let mounts = |paths: &[&str]| {
        let mounts: Json = paths.iter().map(|path| json!({"name": "v", "mount_path": path})).collect();
        deployment(json!({}), json!({"container": [{"name": "a", "volume_mount": mounts}]}))
    };
    let rebased = rebase(&table("deployment"), &mounts(&["/a", "/b"]), &mounts(&["/a"]), &mounts(&["/b", "/a"]));
    let container = &rebased["spec"][0]["template"][0]["spec"][0]["container"][0];
    assert_eq!(container["volume_mount"], value(json!([{"name": "v", "mount_path": "/a"}])));
}

#[test]
fn an_attribute_to_ignore_ends_where_the_configuration_does() {
    let (fields, config) = (table("deployment"), deployment(json!({}), json!({"container": [{"name": "a"}]})));
    let attribute = |path: &str| {
        let step = |it: &str| it.parse().map_or_else(|_| Position::Member(it.to_owned()), Position::Item);
        attribute_at(&fields, &config, &path.split('.').map(step).collect::<Vec<_>>()).map(|(attribute, _)| attribute)
    };
    let pod = |rest| Some(format!("spec[0].template[0].spec[0].{rest}"));
    assert_eq!(attribute("spec.template.spec.containers.0.image"), pod("container[0].image"));
    assert_eq!(attribute("spec.template.spec.securityContext.runAsUser"), pod("security_context"));
    assert_eq!(attribute("spec.template.spec.schedulingGates.0"), None);
}

#[test]
fn a_claim_is_replaced_to_shrink_and_not_to_grow() {
    let fields = table("persistent_volume_claim");
    let config = |size: &str| {
        value(json!({"metadata": [{"name": "a"}], "spec": [{"resources": [{"requests": {"storage": size}}]}]}))
    };
    let (_, state) = created(&fields, &config("1Gi"));
    let replaced = |size| replacements(&fields, &state, &plan(&fields, &config(size), &state));
    assert!(replaced("1024Mi").is_empty() && replaced("2G").is_empty());
    let requests: Vec<Step> = vec!["spec".into(), 0.into(), "resources".into(), 0.into(), "requests".into()];
    assert_eq!(replaced("1G"), [requests]);
}

#[test]
fn data_replaces_only_what_was_immutable() {
    let fields = table("config_map");
    let config = |immutable: bool, text: &str| {
        value(json!({"metadata": [{"name": "a"}], "immutable": immutable, "data": {"k": text}}))
    };
    for was_immutable in [false, true] {
        let (_, state) = created(&fields, &config(was_immutable, "one"));
        let paths = replacements(&fields, &state, &plan(&fields, &config(true, "two"), &state));
        assert_eq!(paths.len(), usize::from(was_immutable));
    }
}

#[test]
fn bad_values_are_refused_with_what_they_must_be() {
    let pod = json!({
        "container": [{"name": "a", "resources": [{"limits": {"memory": "1GB"}}], "port": [{"container_port": 70000}]}],
        "volume": [{"secret": [{"default_mode": "644"}]}, {"local": [{}]}],
        "dns_policy": "Mine",
    });
    let found = validate(&table("deployment"), &deployment(json!({"replicas": "two"}), pod));
    assert!(found.iter().all(|it| it.severity == Severity::Error && it.path[0] == "spec".into()));
    let details: Vec<_> = found.iter().map(|it| it.detail.as_str()).collect();
    let expected =
        ["whole number", "from 1 to 65535", "a quantity", "an octal mode", "can be local", "one of ClusterFirst"];
    assert!(
        details.len() == expected.len() && details.iter().zip(expected).all(|(it, part)| it.contains(part)),
        "{details:?}"
    );
}

#[test]
fn a_value_that_was_held_back_is_sent_once_it_applies() {
    let fields = table("service");
    let config = |ty: &str| {
        value(json!({"metadata": [{"name": "a"}], "spec": [{"type": ty, "allocate_load_balancer_node_ports": false}]}))
    };
    let (object, state) = created(&fields, &config("ClusterIP"));
    let planned = plan(&fields, &config("LoadBalancer"), &state);
    let body = expand(&fields, &planned, Some(Live { json: &object, state: &state })).unwrap();
    assert_eq!([object, body].map(|it| it["spec"]["allocateLoadBalancerNodePorts"].as_bool()), [None, Some(false)]);
}
