//! Everyday edits on which a plain server-side apply goes wrong.

use serde_json::json;

use super::{Stack, with};
use crate::rig::objects::{claim, config_map, deployment, workload};
use crate::rig::{Cluster, unique};

#[test]
fn a_workload_leaves_its_defaulted_rolling_strategy() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let (web, db) = (deployment("web", "sim/ok:1", 1), workload("StatefulSet", "db", "sim/ok:1"));
    stack.declare(&[web.clone(), db.clone()]).up();
    let uid = stack.namespace.uid("Deployment", "web");

    let recreate = with(web, "spec.strategy", json!({"type": "Recreate"}));
    stack.declare(&[recreate, with(db, "spec.updateStrategy", json!({"type": "OnDelete"}))]).run("up --yes").success();
    assert_eq!(stack.namespace.get("Deployment", "web")["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(stack.namespace.get("StatefulSet", "db")["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
    assert_eq!(stack.namespace.uid("Deployment", "web"), uid);
    stack.assert_quiet();
}

#[test]
fn an_aggregated_role_leaves_its_rules_to_the_controller() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let name = unique("viewer");
    let selector = json!({"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name},
                      "aggregationRule": {"clusterRoleSelectors": [selector]}, "rules": []});
    stack.declare(std::slice::from_ref(&role)).up();
    stack.cluster.wait_for("ClusterRole", &name, |role| role["rules"][0].is_object());
    stack.assert_quiet();
    stack.declare(&[with(role, "metadata.labels", json!({"tier": "one"}))]).up();
    assert!(stack.cluster.get("ClusterRole", &name)["rules"][0].is_object());
}

#[test]
fn a_mounted_claim_is_not_deleted_to_be_replaced() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "ledger"}}]);
    let user = with(deployment("web", "sim/ok:1", 1), "spec.template.spec.volumes", volumes);
    stack.declare(&[claim("ledger"), user.clone()]).up();

    stack.declare(&[with(claim("ledger"), "spec.accessModes", json!(["ReadWriteMany"])), user]);
    stack.run("up --skip-preview --allow-cascade").failure().says("scale the workload to 0");
    assert!(stack.namespace.get("PersistentVolumeClaim", "ledger")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_preview_warns_of_a_namespace_that_nothing_creates() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let name = unique("later");
    let dials = with(config_map("dials", json!({})), "metadata.namespace", name.as_str());
    stack.declare(std::slice::from_ref(&dials)).preview().says("nothing declared so far creates it");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    stack.declare(&[dials, namespace]).preview().never_says("warning");
}
