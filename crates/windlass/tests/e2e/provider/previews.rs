//! What a preview checks, and that it cannot write.

use serde_json::json;

use super::{Stack, new_group, operations, secret, with};
use crate::rig::Cluster;
use crate::rig::objects::{deployment, gadget_crd, job};

#[test]
fn a_preview_writes_nothing_and_plans_the_same_for_a_reader() {
    let (cluster, group) = (Cluster::shared(), new_group());
    let stack = Stack::of_manifests(&cluster);
    let objects = |word: &str| {
        let crd = with(gadget_crd(&group, &["v1"]), "spec.names.categories", json!([word]));
        [crd, secret("keys", json!({"k": word})), job("seed", &format!("sim/ok:{word}"))]
    };
    stack.declare(&objects("one")).up();
    stack.declare(&objects("two"));
    let stored = stack.workspace.stored_files();
    let reader =
        cluster.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]));

    for (user, notices) in [(&cluster, 0), (&reader, 1)] {
        stack.workspace.use_cluster(user);
        let mark = user.mark();
        let preview = stack.run("preview --json").success();
        assert_eq!(operations(&preview.json()), ["replace seed", &format!("update gadgets.{group}"), "update keys"]);
        assert_eq!(preview.stdout.matches("server validation was skipped").count(), notices, "{preview}");
        assert!(user.writes_since(mark).is_empty());
        assert_eq!(stack.workspace.stored_files(), stored);
    }
}

#[test]
fn a_misspelt_field_fails_the_preview_with_its_path() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let stack = Stack::of_manifests(&cluster);
        let right = deployment("mill", "sim/ok:1", 0);
        let misspelt = with(right.clone(), "spec.template.spec.containers.0.imagePulPolicy", "Always");
        let fails = |objects: &[_]| {
            let preview = stack.declare(objects).run("preview").failure();
            preview.says(r#"unknown field: spec.template.spec.containers[name="app"].imagePulPolicy"#);
        };
        let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "not-yet"}});
        fails(&[home, with(misspelt.clone(), "metadata.namespace", "not-yet")]);
        fails(std::slice::from_ref(&misspelt));
        stack.declare(&[right]).up();
        fails(&[misspelt]);
        stack.refused();
    }
}
