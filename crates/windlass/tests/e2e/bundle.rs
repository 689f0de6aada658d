//! A real bundle, kube-prometheus: large CRDs with their instances, lists, and an APIService with no backend.

use std::collections::BTreeSet;
use std::env;

use serde_json::{Value, json};

use crate::manifests::assert_quiet;
use crate::rig::objects::has_condition;
use crate::rig::{Cluster, Workspace};

/// Every object that kubectl finds in the files, as the cluster has it. One that is missing fails the test.
fn live_objects(cluster: &Cluster, folder: &str) -> Vec<Value> {
    let mut list = cluster.kubectl(["get", "--recursive", "--filename", folder, "--output", "json"]).success().json();
    serde_json::from_value(list["items"].take()).unwrap()
}

/// Where the object is served, from discovery.
fn path(cluster: &Cluster, object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let kind = format!("{}/{}", text("/apiVersion"), text("/kind"));
    cluster.within(text("/metadata/namespace")).path(&kind, text("/metadata/name"))
}

fn assert_ready(objects: &[Value]) {
    for object in objects {
        let status = &object["status"];
        let ready = match object["kind"].as_str().unwrap() {
            "CustomResourceDefinition" => has_condition(object, "Established"),
            "Deployment" => status["availableReplicas"] == object["spec"]["replicas"],
            "DaemonSet" => status["numberAvailable"] == 1,
            _ => true,
        };
        assert!(ready, "{} {} is not ready: {status}", object["kind"], object["metadata"]["name"]);
    }
}

#[test]
#[ignore = "needs WINDLASS_TEST_BUNDLE, the absolute path of kube-prometheus's manifests folder"]
fn a_real_bundle_is_deployed_in_one_run_and_left_alone_as_manifests_and_as_a_config_group() {
    let folder = env::var("WINDLASS_TEST_BUNDLE").expect("WINDLASS_TEST_BUNDLE must name the manifests folder");
    // An APIService with no backend disturbs discovery and the deletion of namespaces for everybody.
    let cluster = Cluster::private();
    let workspace = Workspace::new(&cluster);
    let app = ["--app", "monitoring", "--manifests", &folder];
    let run = |command: &str| workspace.run(command.split(' ').chain(app)).success();

    assert!(!cluster.exists("Namespace", "monitoring"));
    let mark = cluster.mark();
    let preview = run("preview --json").json();
    assert!(cluster.writes_since(mark).is_empty());

    run("up --skip-preview");
    let objects = live_objects(&cluster, &folder);
    let kinds: BTreeSet<_> = objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
    assert!(kinds.is_superset(&["APIService", "CustomResourceDefinition", "Prometheus", "RoleBinding"].into()));
    // The stack's root is one more.
    assert_eq!(preview["changeSummary"], json!({ "create": objects.len() + 1 }));
    assert_ready(&objects);

    assert_quiet(&cluster, run);

    let paths: Vec<_> = objects.iter().map(|object| path(&cluster, object)).collect();
    run("destroy --yes");
    let left: Vec<_> = paths.iter().filter(|path| cluster.request("GET", path, None).status != 404).collect();
    assert!(left.is_empty(), "{left:#?}");
    assert_eq!(run("stack export").json()["deployment"]["resources"], Value::Null);

    // The cluster is empty again. A second destroy would only repeat the first, since the order is the same.
    let files = ["*.yaml", "setup/*.yaml"].map(|pattern| format!("{folder}/{pattern}"));
    let group = json!({"type": "kubernetes:yaml/v2:ConfigGroup", "properties": {"files": files}});
    workspace.write_project_file(&format!("yaml\nresources: {{monitoring: {group}}}"));
    workspace.run(["stack", "init", "dev"]).success();
    workspace.run(["up", "--yes", "--skip-preview"]).success();
    assert_ready(&live_objects(&cluster, &folder));
    let mark = cluster.mark();
    workspace.run(["up", "--yes", "--skip-preview", "--expect-no-changes"]).success().never_says("Changed outside");
    assert!(cluster.writes_since(mark).is_empty());
}
