//! Objects that others write too: conflicts, ignored fields and drift.

use serde_json::{Value, json};

use super::{Stack, annotated, managers, secret, with};
use crate::rig::Cluster;
use crate::rig::objects::{claim, config_map, deployment, service};

#[test]
fn a_workload_is_shared_with_a_scaler_and_a_refresh_undoes_only_edits_to_our_fields() {
    let stack = Stack::of_python(&Cluster::shared());
    let namespace = &stack.namespace;
    let declare = |image: &str, replicas: &str, ignored: &str| {
        namespace.try_get("Deployment", "mill").inspect(|_| {
            let beat = json!({"metadata": {"annotations": {"scaler/beat": crate::rig::unique("beat")}}});
            namespace.patch_as("scaler", "Deployment", "mill", beat);
        });
        stack.program(&format!(
            "
        template = {{'metadata': {{'labels': {{'app': 'mill'}}}}, 'spec': {{'containers': [{{'name': 'app', 'image': '{image}'}}]}}}}
        spec = {{'replicas': {replicas}, 'selector': {{'match_labels': {{'app': 'mill'}}}}, 'template': template}}
        k8s.apps.v1.Deployment('mill', metadata={{'name': 'mill'}}, spec=spec, opts=Options(ignore_changes=[{ignored}]))"
        ))
    };
    let live = || namespace.get("Deployment", "mill");
    let container = || live()["spec"]["template"]["spec"]["containers"][0].take();
    declare("sim/ok:1", "2", "").up();
    namespace.patch_as("scaler", "Deployment", "mill/scale", json!({"spec": {"replicas": 5}}));

    let conflict = declare("sim/ok:2", "2", "").run("preview").failure().never_says("scaler/beat");
    conflict.says(r#"spec.replicas is owned by "scaler""#).says("ignoreChanges").says("pulumi.com/patchForce");
    for (replicas, ignored) in [("2", "'spec.replicas'"), ("None", "")] {
        declare("sim/ok:2", replicas, ignored).run("up --yes --diff").success().never_says("scaler/beat");
        assert_eq!((&live()["spec"]["replicas"], &container()["image"]), (&json!(5), &json!("sim/ok:2")));
    }

    for edit in [["image", "app=sim/ok:3"], ["env", "DEBUG=1"]] {
        stack.cluster.kubectl(["set", edit[0], "deployment/mill", edit[1], "-n", &namespace.name]).success();
    }
    let repair = declare("sim/ok:2", "None", "").run("up --yes --refresh").success().never_says("scaler/beat");
    repair.says("image changed by kubectl-set").says(r#"env[name="DEBUG"] added by kubectl-set"#);
    assert_eq!((&container()["image"], &container()["env"][0]["name"]), (&json!("sim/ok:2"), &json!("DEBUG")));
    assert_eq!(live()["spec"]["replicas"], 5);
}

#[test]
fn an_ignored_field_of_ours_keeps_its_value_while_the_rest_is_updated() {
    let stack = Stack::of_python(&Cluster::shared());
    let declare = |value: &str| {
        let data = format!("{{'ours': '{value}', 'taken': '{value}', 'open': '{value}'}}");
        let options = "Options(ignore_changes=['data.ours', 'data.taken'])";
        stack.program(&format!(" core.ConfigMap('dials', metadata={{'name': 'dials'}}, data={data}, opts={options})"))
    };
    declare("1").up();
    stack.namespace.patch_as("tuner", "ConfigMap", "dials", json!({"data": {"taken": "theirs"}}));
    declare("2").up().never_says("Changed outside");
    assert_eq!(stack.namespace.get("ConfigMap", "dials")["data"], json!({"ours": "1", "taken": "theirs", "open": "2"}));
}

#[test]
fn drift_is_always_reported_and_repaired_only_by_a_refresh() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let (namespace, data) = (&stack.namespace, json!({"changed": "1", "removed": "1"}));
    stack.declare(&[
        config_map("dials", data.clone()),
        config_map("lost", json!({})),
        secret("keys", json!({"k": "a"})),
    ]);
    stack.up();
    namespace.patch_as("intruder", "ConfigMap", "dials", json!({"data": {"changed": "2", "removed": null}}));
    namespace.patch_as("intruder", "Secret", "keys", json!({"stringData": {"k": "canary"}}));
    namespace.delete("ConfigMap", "lost");

    let report = stack.preview().says("data.changed changed by intruder").says("data.removed removed");
    report.says("deleted from the cluster").says("data.k changed").never_says("Y2FuYXJ5").says("--refresh");
    assert!(stack.up_writes().is_empty());

    stack.run("refresh --yes").success();
    assert_eq!(stack.plan(), ["create lost", "update dials", "update keys"]);
    stack.up();
    assert_eq!(namespace.get("ConfigMap", "dials")["data"], data);
    assert_eq!(namespace.get("Secret", "keys")["data"]["k"], "YQ==");
    stack.assert_quiet();
}

#[test]
fn what_the_server_normalises_or_defaults_is_no_change() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let objects = |cpu: Value, storage: &str, keys: Value| {
        let limits = "spec.template.spec.containers.0.resources.limits.cpu";
        let sized = with(claim("ledger"), "spec.resources.requests.storage", storage);
        [with(deployment("mill", "sim/ok:1", 0), limits, cpu), sized, service("web", "NodePort"), keys]
    };
    stack.declare(&objects(json!(0.5), "1024Mi", secret("keys", json!({"k": "a"})))).up();
    stack.assert_quiet();
    let encoded = with(secret("keys", Value::Null), "data.k", "YQ==");
    stack.declare(&objects(json!("500m"), "1Gi", encoded)).assert_quiet();
}

#[test]
fn a_conflict_is_forced_by_the_annotation_the_setting_or_client_side_mode() {
    let cluster = Cluster::shared();
    for variable in [None, Some(("ENABLE_PATCH_FORCE", "true")), Some(("ENABLE_SERVER_SIDE_APPLY", "false"))] {
        let mut stack = Stack::of_manifests(&cluster);
        stack.declare(&[config_map("dials", json!({"a": "1"}))]).up();
        stack.namespace.apply("tuner", config_map("dials", json!({"b": "theirs", "c": "theirs"})));
        let mut greedy = config_map("dials", json!({"a": "1", "b": "ours"}));
        stack.declare(&[greedy.clone()]).refused().says(r#"data.b is owned by "tuner""#);

        match variable {
            Some((name, value)) => drop(stack.workspace.set_env(&format!("PULUMI_K8S_{name}"), value)),
            None => greedy = annotated(greedy, "pulumi.com/patchForce", "true"),
        }
        let update = stack.declare(&[greedy]).up();
        assert_eq!(update.text().contains("still applied server-side"), variable.is_some_and(|it| it.1 == "false"));
        let live = stack.namespace.get("ConfigMap", "dials");
        assert_eq!(live["data"], json!({"a": "1", "b": "ours", "c": "theirs"}));
        assert_eq!(live["metadata"]["annotations"].get("kubectl.kubernetes.io/last-applied-configuration"), None);
    }
}

#[test]
fn a_new_field_manager_takes_all_that_the_old_one_had() {
    let stack = Stack::of_manifests(&Cluster::shared());
    stack.declare(&[config_map("dials", json!({"a": "1", "b": "1"}))]).up();
    stack.declare(&[annotated(config_map("dials", json!({"a": "2"})), "pulumi.com/patchFieldManager", "chosen")]).up();
    let live = stack.namespace.get("ConfigMap", "dials");
    assert_eq!((managers(&live), &live["data"]), (vec!["chosen"], &json!({"a": "2"})));
    stack.assert_quiet();
}
