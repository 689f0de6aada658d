//! Objects that exist already.

use serde_json::json;

use super::{Stack, managers, verbs};
use crate::rig::Cluster;
use crate::rig::objects::{config_map, deployment};

/// Makes `harbour` by client-side apply, lets another manager label it, and returns its UID.
fn harbour(stack: &Stack) -> String {
    let (namespace, manifest) = (&stack.namespace, config_map("harbour", json!({"a": "1", "b": "2"})));
    stack.cluster.kubectl_with_input(["apply", "-n", &namespace.name, "-f", "-"], &manifest.to_string()).success();
    namespace.patch_as("watcher", "ConfigMap", "harbour", json!({"metadata": {"labels": {"seen": "yes"}}}));
    namespace.uid("ConfigMap", "harbour")
}

#[track_caller]
fn assert_only_b_is_gone(stack: &Stack, uid: &str) {
    let live = stack.namespace.get("ConfigMap", "harbour");
    let found = json!([live["data"], live["metadata"]["labels"], live["metadata"]["uid"]]);
    assert_eq!(found, json!([{"a": "1"}, {"seen": "yes"}, uid]));
}

#[test]
fn an_existing_object_is_refused_until_imported_and_is_then_wholly_ours() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let uid = harbour(&stack);
    let import = format!("import kubernetes:core/v1:ConfigMap harbour {}/harbour", stack.namespace);
    stack.declare(&[config_map("harbour", json!({"a": "1", "b": "2"}))]);
    stack.run("preview").failure().says("already exists");
    stack.refused().says("already exists").says(&format!("`windlass {import}`"));
    stack.run("destroy --yes").success();
    assert_eq!(stack.namespace.uid("ConfigMap", "harbour"), uid);

    stack.run(&format!("{import} --yes")).success().stdout_has("b: \"2\"").never_says("seen");
    stack.assert_quiet();
    stack.declare(&[config_map("harbour", json!({"a": "1"}))]).up();
    assert_only_b_is_gone(&stack, &uid);
}

#[test]
fn the_import_option_takes_over_what_is_declared_and_may_stay() {
    let stack = Stack::of_python(&Cluster::shared());
    let uid = harbour(&stack);
    let declare = |name: &str, data: &str| {
        let options = format!("Options(import_='{}/{name}')", stack.namespace);
        stack.program(&format!(" core.ConfigMap('it', metadata={{'name': 'harbour'}}, data={data}, opts={options})"))
    };
    declare("nowhere", "{}").refused().says("does not exist");
    declare("harbour", "{'a': '1', 'b': 'changed'}").up();
    assert_eq!(stack.namespace.get("ConfigMap", "harbour")["data"]["b"], "changed");
    stack.assert_quiet();
    declare("harbour", "{'a': '1'}").up();
    assert_only_b_is_gone(&stack, &uid);
}

#[test]
fn an_imported_workload_does_not_roll_and_its_scale_stays_with_the_scaler() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let namespace = &stack.namespace;
    namespace.create(deployment("mill", "sim/ok:1", 1));
    namespace.patch_as("scaler", "Deployment", "mill/scale", json!({"spec": {"replicas": 2}}));
    let before = namespace.get("Deployment", "mill");
    stack.run(&format!("import kubernetes:apps/v1:Deployment mill {namespace}/mill --yes --out app.yaml")).success();
    assert!(!stack.workspace.read_file("app.yaml").contains("replicas"));
    let after = namespace.get("Deployment", "mill");
    assert_eq!(
        (&after["spec"], &after["metadata"]["generation"]),
        (&before["spec"], &before["metadata"]["generation"])
    );
    stack.assert_quiet();
}

#[test]
fn upsert_adopts_the_declared_fields_and_forces_nothing() {
    let mut stack = Stack::of_manifests(&Cluster::shared());
    stack.workspace.set_env("PULUMI_K8S_UPSERT_EXISTING_OBJECTS", "true");
    let uid = harbour(&stack);
    stack.declare(&[config_map("harbour", json!({"a": "other"}))]).refused().says("kubectl-client-side-apply");
    stack.declare(&[config_map("harbour", json!({"a": "1", "b": "2"}))]).run("up --yes").success();
    stack.assert_quiet();
    assert_eq!(verbs(&stack.declare(&[config_map("harbour", json!({"a": "1"}))]).up_writes()), ["patch"]);
    assert_only_b_is_gone(&stack, &uid);
    assert!(managers(&stack.namespace.get("ConfigMap", "harbour")).contains(&"watcher"));
}
