//! Changes that need a new object.

use serde_json::{Value, json};

use super::{Stack, verbs, with};
use crate::rig::objects::{config_map, deployment, gadget, job, pod, service, workload};
use crate::rig::{Cluster, Verdict, Webhook, eventually};

#[test]
fn a_replacement_that_keeps_its_name_deletes_first_and_survives() {
    let stack = Stack::of_python(&Cluster::shared());
    let group = stack.install_gadgets(&["v1"], |_| {});
    let declare = |word: &str| {
        stack.program(&format!(
            "
        pod = {{'restart_policy': 'Never', 'containers': [{{'name': 'a', 'image': 'sim/done', 'command': ['{word}']}}]}}
        seed = k8s.batch.v1.Job('seed', metadata={{'name': 'seed-run', 'labels': {{'relay': 'relay-one'}}}},
                                spec={{'template': {{'spec': pod}}}})
        k8s.apiextensions.CustomResource('relay', '{group}/v1', 'Gadget', spec={{'tier': '{word}'}},
            metadata={{'name': seed.metadata.labels['relay']}}, opts=Options(replace_on_changes=['spec.tier']))"
        ))
    };
    let objects = [("Job".to_owned(), "seed-run"), (format!("{group}/v1/Gadget"), "relay-one")];
    let uids = || objects.clone().map(|(kind, name)| stack.namespace.uid(&kind, name));
    declare("one").up();
    let old_uids = uids();

    let preview = declare("two").preview().says("2 to replace").says("spec.template cannot").says("spec.tier cannot");
    assert_eq!(preview.stdout.matches("the old one is deleted first").count(), 2, "{preview}");
    let all_writes = stack.up_writes();
    for (((_, name), old_uid), new_uid) in objects.iter().zip(old_uids).zip(uids()) {
        let writes: Vec<_> = all_writes.iter().filter(|write| write.name == *name).cloned().collect();
        assert_eq!(verbs(&writes), ["delete", "patch"]);
        assert_eq!((&writes[0].body["preconditions"]["uid"], writes[1].status), (&json!(old_uid), 201));
        assert_ne!(new_uid, old_uid);
    }
    stack.assert_quiet();
}

#[test]
fn the_preview_names_each_immutable_field_with_or_without_a_dry_run() {
    let cluster = Cluster::shared();
    let stack = Stack::of_manifests(&cluster);
    let binding = |role: &str| {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "binding"},
               "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}})
    };
    let objects = |word: &str, parallelism: u32| {
        let relabelled = with(deployment("mill", "sim/ok:1", 0), "spec.template.metadata.labels.app", word);
        [
            binding(word),
            with(relabelled, "spec.selector.matchLabels.app", word),
            with(with(workload("StatefulSet", "store", "sim/ok:1"), "spec.replicas", 0), "spec.serviceName", word),
            with(config_map("sealed", json!({"a": word})), "immutable", true),
            with(service("web", "ClusterIP"), "spec.clusterIP", if word == "view" { "" } else { "None" }),
            // Pulumi replaces for these two, which the server lets change.
            pod("solo", &format!("sim/ok:{word}")),
            with(with(job("batch", "sim/done"), "spec.suspend", true), "spec.parallelism", parallelism),
        ]
    };
    stack.declare(&objects("view", 1)).up();
    stack.declare(&objects("edit", 2));
    let reader = cluster.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    for user in [&reader, &cluster] {
        stack.workspace.use_cluster(user);
        let preview = stack.preview().says("2 to update, 5 to replace");
        for field in ["roleRef", "spec.selector", "spec.serviceName", "data", "spec.clusterIP"] {
            assert!(preview.stdout.contains(&format!(" {field} cannot change in place")), "{field}\n{preview}");
        }
    }
    assert_eq!(verbs(&stack.up_writes()).iter().filter(|verb| **verb == "delete").count(), 5);
    stack.assert_quiet();
}

fn with_fixed_tier(crd: &mut Value) {
    let tier = json!({"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]});
    let spec = json!({"type": "object", "properties": {"tier": tier, "size": {"type": "integer", "maximum": 9}}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object", "properties": {"spec": spec}});
}

#[test]
fn the_server_decides_for_a_custom_kind_and_an_invalid_successor_deletes_nothing() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let api_version = format!("{}/v1", stack.install_gadgets(&["v1"], with_fixed_tier));
    let declare = |spec| stack.declare(&[gadget(&api_version, "relay", spec)]);
    declare(json!({"tier": "a", "size": 1})).up();

    declare(json!({"tier": "b", "size": 10})).refused().says("spec.size");
    declare(json!({"tier": "b", "sise": 1})).refused().says("spec.sise");
    assert_eq!(declare(json!({"tier": "a", "size": 2})).plan(), ["update relay"]);
    let preview = declare(json!({"tier": "b", "size": 2})).preview();
    preview.says("spec.tier cannot change in place").never_says("spec.size cannot");
    assert_eq!(verbs(&stack.up_writes()), ["delete", "patch"]);
}

#[test]
fn a_successor_that_admission_would_deny_deletes_nothing() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let namespace = &stack.namespace;
    stack.declare(&[job("seed", "sim/ok:1")]).up();
    let mut webhook = Webhook::reserve();
    webhook.listen(|request| match request["object"]["spec"]["template"]["spec"]["containers"][0]["image"].as_str() {
        Some("sim/ok:banned") => Verdict::Deny("that image is banned".into()),
        _ => Verdict::Allow,
    });
    stack.cluster.create(webhook.configuration("Validating", &namespace.name, "jobs"));
    let probe = format!("{}?dryRun=All", namespace.path("Job", ""));
    eventually("the webhook", || namespace.request("POST", &probe, Some(&job("probe", "sim/ok:banned"))).status >= 400);

    stack.declare(&[job("seed", "sim/ok:banned")]).refused().says("that image is banned");
    assert_eq!(verbs(&stack.declare(&[job("seed", "sim/ok:2")]).up_writes()), ["delete", "patch"]);
}

#[test]
fn a_quota_that_the_old_object_fills_does_not_stop_its_replacement() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let namespace = &stack.namespace;
    stack.declare(&[job("seed", "sim/ok:1")]).up();
    let spec = json!({"hard": {"count/jobs.batch": "1"}});
    namespace.create(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "one"}, "spec": spec}));
    namespace.wait_for("ResourceQuota", "one", |quota| quota["status"]["used"]["count/jobs.batch"] == "1");
    stack.declare(&[job("seed", "sim/ok:2")]);
    stack.preview().says("1 to replace").says("cannot be fully validated");
}

#[test]
fn replace_on_changes_validates_the_successor_first_and_names_a_generated_one_anew() {
    let stack = Stack::of_python(&Cluster::shared());
    let declare = |data: &str| {
        stack.program(&format!(
            "
        options = Options(replace_on_changes=['data.*'])
        fixed = core.ConfigMap('fixed', metadata={{'name': 'fixed'}}, data={data}, opts=options)
        role = k8s.rbac.v1.Role('role', metadata={{'labels': fixed.data}}, opts=Options(replace_on_changes=['*']))"
        ))
    };
    declare("{'a': '1'}").up();
    let roles = stack.namespace.names("Role");
    declare("{'not a key': '1'}").refused().says("not a key");
    assert_eq!(verbs(&declare("{'a': '2'}").up_writes()), ["delete", "patch", "patch", "delete"]);
    assert!(matches!(&stack.namespace.names("Role")[..], [role] if *role != roles[0]));
}
