//! What only resources with no key, and providers with versions, run into.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use serde_json::json;
use windlass_model::{Record, Urn, map_from_json};

use super::cloud::{Cloud, SLOW, STICKY};
use super::script::execute;
use super::world::World;
use crate::*;

const REMOTE: &str = "cloud:index:Remote";

/// Those in one group are registered at once.
struct Groups(Vec<Vec<Registration>>);

#[async_trait]
impl Program for Groups {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        let register = async |it: &Registration| match it.type_token.as_str() {
            REMOTE => monitor.construct(it.clone()).await,
            _ => monitor.register(it.clone()).await,
        };
        for group in &self.0 {
            join_all(group.iter().map(register)).await;
        }
        Ok(())
    }
}

struct Stack {
    store: World,
    region: Option<&'static str>,
}

impl Stack {
    fn new() -> Self {
        Self { store: World::new(1), region: None }
    }

    /// The writes, and then the errors.
    fn run(&self, operation: Operation, preview: bool) -> Vec<String> {
        let cloud = Cloud::default();
        let ran = execute(&self.store, operation, preview, |settings| {
            settings.providers = Arc::new(cloud.clone());
            settings.config.extend(self.region.map(|region| ("cloud:region".to_owned(), region.into())));
        });
        [cloud.writes.lock().unwrap().clone(), ran.errors].concat()
    }

    fn up(&self, program: &[Registration]) -> Vec<String> {
        self.run(one_by_one(program), false)
    }
}

fn one_by_one(program: &[Registration]) -> Operation {
    Operation::Update(Arc::new(Groups(program.chunks(1).map(Vec::from).collect())))
}

fn declared(type_token: &str, name: &str, inputs: serde_json::Value) -> Registration {
    let (type_token, name, inputs) = (type_token.into(), name.into(), map_from_json(inputs));
    Registration { type_token, name, inputs, ..Registration::default() }
}

fn bucket(name: &str, inputs: serde_json::Value) -> Registration {
    Registration { custom: true, ..declared("cloud:index:Bucket", name, inputs) }
}

fn urn(it: &Registration) -> Urn {
    Urn::new("s", "p", it.placement.parent.as_ref(), &it.type_token, &it.name).unwrap()
}

fn on_version(version: &str, mut it: Registration) -> Registration {
    it.placement.plugin.insert("version".into(), version.into());
    it
}

fn importing(id: &str, it: Registration) -> Registration {
    Registration { import: Some(Import { id: id.into(), infer_inputs: false }), ..it }
}

#[test]
fn each_version_of_a_plugin_keeps_to_its_own_resources() {
    let stack = Stack::new();
    let program = |size: u8| {
        [("new", SLOW), ("old", "6.0.0")].map(|(name, v)| on_version(v, bucket(name, json!({"size": size}))))
    };
    stack.up(&program(1));
    let late = on_version("6.0.0", bucket("late", json!({})));
    let racing = Operation::Update(Arc::new(Groups(vec![program(2).into(), vec![late]])));
    assert_eq!(stack.run(racing, false), ["update old 6.0.0", "update new 7.0.0", "create late 6.0.0"]);

    let upgraded = program(2).map(|it| on_version("8.0.0", it));
    assert_eq!(stack.up(&upgraded), ["delete late 6.0.0"]);
}

#[test]
fn a_switch_that_failed_can_be_taken_back_and_one_that_is_meant_honours_delete_before_replace() {
    let mut stack = Stack { region: Some("north"), ..Stack::new() };
    let program =
        [bucket("a", json!({})), Registration { delete_before_replace: Some(true), ..bucket("b", json!({})) }];
    stack.up(&program);
    stack.region = Some("nowhere");
    assert_eq!(stack.up(&program), ["rejected"]);
    stack.region = Some("north");
    assert_eq!(stack.up(&program), [""; 0]);
    stack.region = Some("south");
    assert_eq!(stack.up(&program), ["create a south", "delete b north", "create b south", "delete a north"]);
}

#[test]
fn the_options_of_a_provider_can_keep_it_from_switching() {
    let provider = |region: &str| Registration {
        custom: true,
        ..declared("pulumi:providers:cloud", "p", json!({"region": region}))
    };
    let (stack, mut a) = (Stack::new(), bucket("a", json!({})));
    a.placement.provider = Some(urn(&provider("north")));
    let protected = |region| Registration { protect: Some(true), ..provider(region) };
    stack.up(&[protected("north"), a.clone()]);
    let refused = stack.up(&[protected("south"), a.clone()]);
    assert!(refused.len() == 1 && refused[0].contains("protected"), "{refused:?}");
    let ignoring = Registration { ignore_changes: vec!["region".parse().unwrap()], ..provider("south") };
    assert_eq!(stack.up(&[ignoring, a]), [""; 0]);
}

#[test]
fn what_depends_on_a_component_is_deleted_before_all_that_it_holds() {
    let group = declared("cloud:index:Group", "group", json!({}));
    let [mut first, mut second, mut user] = ["first", "second", STICKY].map(|name| bucket(name, json!({})));
    (first.placement.parent, second.placement.parent) = (Some(urn(&group)), Some(urn(&group)));
    user.placement.dependencies = vec![urn(&group)];

    let stack = Stack::new();
    stack.up(&[group.clone(), first.clone(), user.clone()]);
    assert_eq!(stack.up(&[group.clone(), second.clone(), user.clone()]), ["create second", "delete first"]);
    assert_eq!(stack.run(Operation::Destroy, false), ["delete sticky", "delete second"]);

    // Pulumi's state names only the component.
    stack.up(&[group.clone(), second, user.clone()]);
    let mut state = stack.store.reopen();
    let id = state.current(&urn(&user)).unwrap();
    let mut migrated = (**state.get(id).unwrap()).clone();
    migrated.links.dependencies = state.current(&urn(&group)).into_iter().collect();
    state.apply(Record::Put(id, Arc::new(migrated)));
    stack.store.lock().stored = state;
    assert_eq!(stack.run(Operation::Destroy, false), ["delete sticky", "delete second"]);
}

#[test]
fn an_imported_object_is_neither_replaced_nor_deleted_while_the_program_names_it() {
    let mut stack = Stack::new();
    let database = |name, zone: u8| bucket(name, json!({"zone": zone}));
    assert_eq!(stack.up(&[importing("Main", database("db", 1))]), ["adopt main"]);
    let is_refused = |said: Vec<String>| said.len() == 1 && said[0].contains("`import` option still names 'Main'");
    assert!(is_refused(stack.up(&[importing("Main", database("db", 2))])));

    assert_eq!(stack.up(&[database("db", 1)]), [""; 0]);
    assert_eq!(stack.up(&[importing("MAIN", database("db", 1))]), [""; 0], "another spelling of its id");
    assert_eq!(stack.up(&[importing("Main", database("renamed", 1))]), ["adopt main"]);
    stack.region = Some("south");
    assert!(is_refused(stack.up(&[importing("Main", database("renamed", 1))])));
}

#[test]
fn a_refresh_records_the_id_that_the_provider_answers_with() {
    let stack = Stack::new();
    stack.up(&[bucket("Loud", json!({}))]);
    stack.run(Operation::Refresh, false);
    assert_eq!(stack.run(Operation::Destroy, false), ["delete loud"]);
}

#[test]
fn a_delete_first_replacement_takes_dependents_that_watch_it_and_those_left_by_a_failed_run() {
    let root = |zone: u8| Registration { delete_before_replace: Some(true), ..bucket("root", json!({"zone": zone})) };
    let user = |root_zone: u8| Registration {
        property_dependencies: [("uses".into(), vec![urn(&root(0))])].into(),
        replace_on_changes: vec!["uses".parse().unwrap()],
        ..bucket("user", json!({"uses": root_zone}))
    };
    let stack = Stack::new();
    stack.up(&[root(1), user(1)]);
    let failing = bucket("failing", json!({"fault": "rejected"}));
    assert_eq!(stack.up(&[root(1), user(2), failing]), ["create user", "rejected"]);
    let writes = stack.up(&[root(3), user(3)]);
    assert_eq!(writes, ["delete user", "delete user", "delete root", "create root", "create user"]);
    assert!(stack.store.reopen().entries().all(|(_, resource)| !resource.superseded));
}

#[test]
fn a_preview_reports_each_components_own_error_and_no_echo_of_a_childs() {
    let program = [declared(REMOTE, "first", json!({"size": 1})), declared(REMOTE, "second", json!({}))];
    let errors = Stack::new().run(one_by_one(&program), true);
    assert_eq!(
        errors,
        ["its dependency urn:pulumi:s::p::t::missing has not been registered", "second lacks its arguments"]
    );
}
