//! What a preview cannot know.

use serde_json::{Value, json};

use super::{Stack, operations};
use crate::rig::{Cluster, Relay};

/// The start of Pulumi's marker for an unknown value.
const MARKER: &str = "04da6b54";

fn step<'a>(preview: &'a Value, name: &str) -> &'a Value {
    let is_named = |step: &&Value| step["urn"].as_str().unwrap().ends_with(&format!("::{name}"));
    preview["steps"].as_array().unwrap().iter().find(is_named).unwrap()
}

#[test]
fn unknown_values_show_as_unknown_and_their_marker_goes_nowhere() {
    let cluster = Cluster::shared();
    let (mut stack, relay) = (Stack::of_example(&cluster, "unknown-values"), Relay::new(&cluster));
    stack.workspace.use_cluster(&relay);
    let preview = stack.run("preview --diff").success().never_says(MARKER).says("the cluster is not known yet");
    let preview = preview.says("address: [unknown]").says("- [unknown]").says("kubeconfig: [unknown]");
    preview.says("name: web").says("+ create   Service");
    assert!(relay.requests().iter().all(|request| !request.path().contains("/services")));

    stack.skip_type_checks();
    let json = stack.run("preview --json").success().json();
    let outputs = &step(&json, "unknown-values-dev")["newState"]["outputs"];
    assert!(outputs["address"].as_str().unwrap().starts_with(MARKER), "{outputs}");

    let update = stack.configure("exportWhole", "true").run("up --yes").success().never_says(MARKER);
    update.stdout_has("[unknown]").never_says("35:");
    assert_eq!(stack.outputs(), json!({"address": stack.namespace.get("Service", "web")["spec"]["clusterIP"]}));
    assert!(stack.workspace.stored_files().values().all(|content| !content.contains(MARKER)));
    let sent = |request: &crate::rig::Relayed| format!("{} {:?}", request.uri, request.body);
    assert!(relay.requests().iter().all(|request| !sent(request).contains(MARKER)));
}

#[test]
fn a_kubeconfig_that_becomes_unknown_contacts_nothing_and_replaces_nothing() {
    let cluster = Cluster::shared();
    let (stack, relay) = (Stack::of_python(&cluster), Relay::new(&cluster));
    stack.workspace.write_file("remote", relay.kubeconfig().to_string());
    let declare = |origin: &str| {
        stack.program(&format!(
            "
        origin = core.ConfigMap('origin', metadata={{'name': '{origin}'}})
        kubeconfig = origin.metadata.uid.apply(lambda _: open('remote').read())
        remote = Options(provider=k8s.Provider('remote', kubeconfig=kubeconfig, namespace='{}'))
        core.ConfigMap('generated', data={{'a': '1'}}, opts=remote)
        core.ConfigMap('fixed', metadata={{'name': 'fixed'}}, opts=remote)
        k8s.rbac.v1.ClusterRole('role', opts=remote)",
            stack.namespace
        ))
    };
    declare("first").up();
    let seen = relay.requests().len();
    assert_eq!(declare("second").plan(), ["replace origin", "update remote"]);
    assert_eq!(relay.requests().len(), seen);
    assert!(stack.up_writes().iter().all(|write| ["first", "second"].contains(&write.name.as_str())));
}

#[test]
fn what_a_dry_run_makes_up_is_unknown_and_what_it_defaults_is_known() {
    let stack = Stack::of_manifests(&Cluster::shared());
    stack.declare(&[crate::rig::objects::service("web", "NodePort"), crate::rig::objects::job("seed", "sim/done")]);
    let preview = stack.run("preview --json").success().json();
    assert_eq!(operations(&preview), ["create seed", "create web"]);
    for (name, pointer) in [
        ("web", "/metadata/uid"),
        ("web", "/spec/clusterIP"),
        ("web", "/spec/ports/0/nodePort"),
        ("web", "/status"),
        ("seed", "/spec/template/metadata/labels/controller-uid"),
    ] {
        let value = step(&preview, name)["newState"]["outputs"].pointer(pointer).unwrap();
        assert!(value.as_str().is_some_and(|text| text.starts_with(MARKER)), "{pointer}: {value}");
    }
    assert_eq!(step(&preview, "web")["newState"]["outputs"]["spec"]["sessionAffinity"], "None");
}

#[test]
fn a_misspelt_field_is_found_beside_an_unknown_and_when_it_is_unknown_itself() {
    let stack = Stack::of_python(&Cluster::shared());
    stack.program(
        "
        later = core.ConfigMap('later').metadata.uid
        def pod(name, container):
            inputs = {'apiVersion': 'v1', 'kind': 'Pod', 'spec': {'containers': [container]}}
            pulumi.CustomResource('kubernetes:core/v1:Pod', name, inputs)
        pod('right', {'name': later, 'image': later, 'args': [later], 'ports': [{'containerPort': later}]})
        pod('beside', {'name': 'a', 'image': later, 'comand': ['run']})
        pod('itself', {'name': later, 'imagee': later})",
    );
    let preview = stack.run("preview").failure().never_says(MARKER);
    let preview = preview.says(r#"unknown field: spec.containers[name="a"].comand"#).says("].imagee");
    assert!(!preview.stderr.contains("right"), "{preview}");
}
