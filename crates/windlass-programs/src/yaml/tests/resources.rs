use std::time::Duration;

use windlass_engine::{Alias, AliasParent};
use windlass_model::{Urn, Value};

use super::Case;
use crate::yaml::request::Request;
use crate::yaml::schema::Schema;

fn names(urns: &[Urn]) -> Vec<&str> {
    let mut names: Vec<_> = urns.iter().map(Urn::name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[test]
fn each_property_depends_on_the_resources_that_it_came_from() {
    let asked = Case::new(
        "
resources:
  last:
    type: demo:Thing
    properties: {x: '${derived}', y: '${b}', z: {fn::pulumiResourceName: '${d}'}, dropped: null}
    options: {dependsOn: ['${c}']}
  a: {type: 'demo:Thing'}
  b: {type: 'demo:Thing'}
  c: {type: 'demo:Thing'}
  d: {type: 'demo:Thing'}
variables:
  derived: {'fn::demo:get': {of: '${a.id}'}}",
    )
    .run();
    let last = &asked.registrations["last"];
    assert_eq!(["x", "y", "z"].map(|key| names(&last.property_dependencies[key])), [vec!["a"], vec!["b"], vec![]]);
    assert_eq!(names(&last.placement.dependencies), ["a", "b", "c"]);
    assert_eq!(last.inputs["y"].get("id"), Some(&"id-b".into()));
    assert!(!last.inputs.contains_key("dropped"));
}

#[test]
fn options_reach_the_engine() {
    let asked = Case::new(
        "
resources:
  mine: {type: 'pulumi:providers:demo', options: {version: v1.2.3}}
  other: {type: 'demo:Thing'}
  it:
    type: demo:mod:Thing
    options:
      additionalSecretOutputs: [token]
      aliases: ['urn:pulumi:dev::shop::t::old', {name: older, noParent: true}, {parent: '${other}'}]
      customTimeouts: {create: 1h30m}
      deleteBeforeReplace: true
      deletedWith: ${other}
      ignoreChanges: ['spec.list[0]']
      import: some/id
      parent: ${other}
      protect: false
      provider: ${mine}
      providers: ['${mine}']
      replaceOnChanges: ['*']
      replaceWith: ['${other}']
      replacementTrigger: 7
      RetainOnDelete: true",
    )
    .run();
    assert_eq!(asked.registrations["mine"].inputs["version"], "1.2.3".into());
    let it = &asked.registrations["it"];
    assert_eq!((it.protect, it.retain_on_delete, it.delete_before_replace), (Some(false), Some(true), Some(true)));
    let linked = [&it.placement.parent, &it.placement.provider, &it.deleted_with];
    assert_eq!(linked.map(|urn| urn.as_ref().unwrap().name()), ["other", "mine", "other"]);
    assert_eq!((it.providers["demo"].name(), names(&it.replace_with)), ("mine", vec!["other"]));
    assert_eq!([&it.ignore_changes[0], &it.replace_on_changes[0]].map(|path| path.segments().len()), [3, 1]);
    assert_eq!(it.timeouts.create, Some(Duration::from_secs(5400)));
    assert_eq!((it.import.as_ref().unwrap().id.as_str(), &*it.additional_secret_outputs[0]), ("some/id", "token"));
    assert_eq!(it.replacement_trigger, Value::from_f64(7.0));
    assert!(matches!(
        it.aliases[..],
        [
            Alias::Urn(_),
            Alias::Spec { name: Some(_), parent: AliasParent::None, .. },
            Alias::Spec { name: None, parent: AliasParent::Urn(_), .. }
        ]
    ));
    assert!(it.placement.dependencies.is_empty());
}

#[test]
fn a_default_provider_serves_the_resources_and_functions_of_its_package() {
    let asked = Case::new(
        "
resources:
  served: {type: 'demo:Thing', properties: {a: {'fn::demo:get': null}}}
  apart: {type: 'demo:Thing', options: {provider: '${second}'}}
  foreign: {type: 'other:Thing'}
  first: {type: 'pulumi:providers:demo', defaultProvider: true}
  second: {type: 'pulumi:providers:demo'}",
    )
    .run();
    let provider = |name: &str| asked.registrations[name].placement.provider.as_ref().map(Urn::name);
    assert_eq!(["served", "apart", "foreign"].map(provider), [Some("first"), Some("second"), None]);
    assert_eq!(asked.invocations[0].placement.provider.as_ref().unwrap().name(), "first");
}

#[test]
fn kubernetes_types_are_registered_as_the_sdks_register_them() {
    let asked = Case::new(
        "
resources:
  short: {type: 'kubernetes:v1:Pod'}
  patch: {type: 'kubernetes:core/v1:PodPatch'}
  chart: {type: 'kubernetes:helm.sh/v4:Chart'}
  custom:
    type: kubernetes:apiextensions.k8s.io:CustomResourcePatch
    properties: {apiVersion: demo.test/v1, kind: Gadget}",
    )
    .run();
    let of = |name: &str| &asked.registrations[name];
    assert_eq!(of("short").type_token, "kubernetes:core/v1:Pod");
    assert_eq!(of("custom").type_token, "kubernetes:demo.test/v1:GadgetPatch");
    assert_eq!([&of("patch").inputs["kind"], &of("custom").inputs["kind"]], [&"Pod".into(), &"Gadget".into()]);
    assert!(of("short").custom && !of("chart").custom);
}

#[test]
fn reads_have_their_ids_and_one_serves_every_call_on_a_stack() {
    let asked = Case::new(
        "
resources:
  prod: {type: 'pulumi:pulumi:StackReference'}
  made: {type: 'demo:Thing'}
  read: {type: 'demo:Thing', get: {id: '${made.id}'}}
outputs:
  it: [{fn::stackReference: [test, a]}, {fn::stackReference: [test, b]}]",
    )
    .preview()
    .run();
    let ids: Vec<_> = asked.readings.iter().map(|reading| reading.id.as_deref()).collect();
    assert_eq!(ids, [Some("prod"), Some("test"), None]);
    assert_eq!(names(&asked.readings[2].placement.dependencies), ["made"]);
}

#[test]
fn a_schema_spells_out_tokens_and_marks_secrets_components_and_former_types() {
    let program = "
resources:
  main: {type: 'pulumi:providers:aws', properties: {secretKey: k, region: r}}
  db: {type: 'aws:rds:DBInstance', properties: {password: p}}
  service: {type: 'aws:Service', properties: {task: {size: 1, images: [a, '${db.password}']}, db: '${db}'}}
  other: {type: 'aws:rds:dbinstance'}";
    let schema = serde_json::json!({
        "provider": {"inputProperties": {"secretKey": {"secret": true}, "region": {"type": "string"}}},
        "resources": {
            "aws:rds/dbInstance:DBInstance": {
                "inputProperties": {"password": {"secret": true}},
                "properties": {"token": {"secret": true}, "arn": {}},
                "aliases": [{"type": "aws:rds/old:Old"}, {"name": "unused"}],
            },
            "aws:index:Service": {"isComponent": true},
        },
    });
    let (schema, asked): (Schema, _) = (serde_json::from_value(schema).unwrap(), Case::new(program).run());
    let [main, db, service, other] = ["main", "db", "service", "other"].map(|name| {
        let mut request = Request::Register(Box::new(asked.registrations[name].clone()));
        schema.complete(&mut request);
        let Request::Register(registration) = request else { unreachable!() };
        registration
    });
    assert_eq!(Value::Object(main.inputs).to_string(), r#"{"region": "r", "secretKey": [secret]}"#);
    assert_eq!((&*db.type_token, &*other.type_token), ("aws:rds/dbInstance:DBInstance", "aws:rds:dbinstance"));
    assert!(db.custom && db.inputs["password"].is_secret() && db.additional_secret_outputs == ["token"]);
    assert!(matches!(&db.aliases[..], [Alias::Spec { type_token: Some(old), .. }] if old == "aws:rds/old:Old"));
    assert!(!service.custom);
    assert_eq!(service.origins.keys().map(ToString::to_string).collect::<Vec<_>>(), ["task.images[1]"]);
}
