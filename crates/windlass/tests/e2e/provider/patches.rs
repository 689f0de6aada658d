//! Resources that own only some fields of an object.

use serde_json::json;

use super::{Stack, managers};
use crate::rig::Cluster;
use crate::rig::objects::{config_map, deployment, gadget};

fn patch(name: &str, target: &str, data: &str) -> String {
    format!(" core.ConfigMapPatch('{name}', metadata={{'name': '{target}'}}, data={data})\n")
}

#[test]
fn a_patch_is_created_updated_renamed_retargeted_and_deleted_without_touching_the_rest() {
    let stack = Stack::of_python(&Cluster::shared());
    let namespace = &stack.namespace;
    let data = |name| namespace.get("ConfigMap", name)["data"].take();
    for name in ["dials", "other"] {
        namespace.create(config_map(name, json!({"theirs": "1"})));
    }
    let second = patch("second", "dials", "{'z': '1'}");
    stack.program(&(patch("first", "dials", "{'a': '1', 'b': '1'}") + &second)).run("up --yes").success();
    assert_eq!(data("dials"), json!({"theirs": "1", "a": "1", "b": "1", "z": "1"}));
    stack.assert_quiet();

    stack.program(&(patch("first", "dials", "{'a': '2'}") + &second)).up();
    assert_eq!(data("dials"), json!({"theirs": "1", "a": "2", "z": "1"}));
    stack.program(&(patch("renamed", "dials", "{'a': '2'}") + &second)).up();
    assert_eq!(data("dials"), json!({"theirs": "1", "a": "2", "z": "1"}));
    assert_eq!(managers(&namespace.get("ConfigMap", "dials")).len(), 3);

    stack.program(&(patch("renamed", "other", "{'a': '2'}") + &second)).up();
    assert_eq!([data("dials"), data("other")], [json!({"theirs": "1", "z": "1"}), json!({"theirs": "1", "a": "2"})]);

    namespace.delete("ConfigMap", "other");
    stack.run("destroy --yes").success();
    assert_eq!(data("dials"), json!({"theirs": "1"}));
    assert!(!namespace.exists("ConfigMap", "other"));
}

#[test]
fn a_patch_conflicts_until_forced_and_cannot_take_a_required_field_with_it() {
    let stack = Stack::of_python(&Cluster::shared());
    let namespace = &stack.namespace;
    namespace.create(deployment("mill", "sim/ok:1", 1));
    let declare = |force: &str| {
        stack.program(&format!(
            "
        metadata = {{'name': 'mill', 'annotations': {{'pulumi.com/patchForce': '{force}'}}}}
        template = {{'spec': {{'containers': [{{'name': 'app', 'image': 'sim/ok:2'}}]}}}}
        k8s.apps.v1.DeploymentPatch('image', metadata=metadata, spec={{'template': template}})"
        ))
    };
    declare("false").run("preview").failure().says(r#"containers[name="app"].image is owned by "rig""#);
    declare("true").up();
    let live = namespace.get("Deployment", "mill");
    assert_eq!(live["spec"]["template"]["spec"]["containers"][0]["image"], "sim/ok:2");
    assert_eq!((&live["status"]["observedGeneration"], &live["status"]["updatedReplicas"]), (&json!(2), &json!(1)));
    stack.run("destroy --yes").failure().says("retainOnDelete");
    assert_eq!(namespace.get("Deployment", "mill")["spec"], live["spec"]);
}

#[test]
fn a_patch_follows_its_object_in_one_stack_and_works_on_custom_kinds() {
    let stack = Stack::of_python(&Cluster::shared());
    let api_version = format!("{}/v1", stack.install_gadgets(&["v1"], |_| {}));
    stack.namespace.create(gadget(&api_version, "relay", json!({"size": 1})));
    let declare = |value: &str| {
        stack.program(&format!(
            "
        dials = core.ConfigMap('dials', data={{'a': '{value}'}})
        core.ConfigMapPatch('extra', metadata={{'name': dials.metadata.name}}, data={{'b': '1'}})
        k8s.apiextensions.CustomResourcePatch('tier', '{api_version}', 'Gadget', metadata={{'name': 'relay'}}, spec={{'tier': 'a'}})
        pulumi.export('name', dials.metadata.name)"
        ))
    };
    for value in ["1", "2"] {
        declare(value).run("up --yes").success();
        let dials = stack.namespace.get("ConfigMap", stack.outputs()["name"].as_str().unwrap());
        assert_eq!(dials["data"], json!({"a": value, "b": "1"}));
    }
    assert_eq!(stack.namespace.get(&format!("{api_version}/Gadget"), "relay")["spec"], json!({"size": 1, "tier": "a"}));
    stack.program(" core.ConfigMapPatch('nameless', data={'b': '1'})").refused().says("`metadata.name`");
}
