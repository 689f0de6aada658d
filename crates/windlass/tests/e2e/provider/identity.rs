//! Changes around a stack that must not make its objects look like other ones.

use serde_json::{Value, json};

use super::Stack;
use crate::rig::Cluster;
use crate::rig::objects::config_map;

#[test]
fn a_context_with_another_namespace_moves_nothing() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let elsewhere = stack.cluster.namespace("elsewhere");
    let up_from = |namespace: &str| {
        let mut kubeconfig: Value = serde_json::from_str(&stack.cluster.as_ref().to_string()).unwrap();
        kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
        std::fs::write(stack.workspace.kubeconfig_path(), kubeconfig.to_string()).unwrap();
        stack.workspace.run(["up", "--yes", "--app", "shop", "--manifests", "app.yaml"]).success()
    };
    stack.declare(&[config_map("dials", json!({"a": "1"}))]);
    up_from(&stack.namespace.name);
    let uid = stack.namespace.uid("ConfigMap", "dials");

    up_from(&elsewhere.name).says(&format!("stay in `{}`", stack.namespace.name));
    assert_eq!(stack.namespace.uid("ConfigMap", "dials"), uid);
    assert!(!elsewhere.exists("ConfigMap", "dials"));
}

#[test]
fn a_restored_object_is_not_left_behind_by_a_destroy() {
    let stack = Stack::of_manifests(&Cluster::shared());
    stack.declare(&[config_map("dials", json!({"a": "1"}))]).up();
    let backup = stack.namespace.get("ConfigMap", "dials");
    stack.namespace.delete("ConfigMap", "dials");
    let manager = backup["metadata"]["managedFields"][0]["manager"].as_str().unwrap();
    stack.namespace.apply(manager, config_map("dials", json!({"a": "1"})));

    stack.run("destroy --yes").failure().says("windlass refresh");
    stack.run("refresh --yes").success();
    stack.run("destroy --yes").success();
    assert!(!stack.namespace.exists("ConfigMap", "dials"));
}

#[test]
fn a_generated_name_outlasts_its_mark_and_a_switch_to_rendering_needs_consent() {
    let stack = Stack::of_python(&Cluster::shared());
    stack.program(" core.ConfigMap('dials', data={'a': '1'})").up();
    let generated = || stack.namespace.names("ConfigMap").into_iter().filter(|it| it.starts_with("dials-"));
    let name = generated().next().unwrap();
    stack.namespace.patch("ConfigMap", &name, json!({"metadata": {"annotations": null}}));
    stack.run("refresh --yes").success();
    stack.up();
    assert_eq!(generated().collect::<Vec<_>>(), [name]);

    stack.configure("kubernetes:renderYamlToDirectory", "out").refused().says("--switch-cluster");
}

#[test]
fn a_patch_and_a_read_keep_the_secrets_of_the_object_that_they_share() {
    let stack = Stack::of_python(&Cluster::shared());
    let program = "
        dials = core.ConfigMap('dials', metadata={'name': 'dials'}, data={'key': pulumi.Output.secret('hunter2')})
        core.ConfigMapPatch('more', metadata={'name': dials.metadata.name}, data={'more': '1'})
        core.ConfigMap.get('seen', dials.id)";
    stack.program(program).up();
    stack.run("refresh --yes").success();
    assert_eq!(stack.namespace.get("ConfigMap", "dials")["data"], json!({"key": "hunter2", "more": "1"}));
    assert!(stack.workspace.stored_files().values().all(|content| !content.contains("hunter2")));
}
