//! What the provider refuses to do.

use serde_json::json;

use super::{Project, Tool, manifest};
use crate::rig::{Cluster, objects, unique};

#[test]
fn another_cluster_is_refused_until_the_user_switches() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let space = north.namespace("compass");
    south.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space}}));
    let theirs = south.within(&space.name);
    theirs.create(objects::config_map("dials", json!({"of": "south"})));
    let mut project = Project::new(Tool::Terraform, &north);
    project.write(manifest("map", &space, objects::config_map("dials", json!({"of": "north"})), "")).apply().success();
    let resources = project.state()["resources"].take();

    let limited =
        south.with_rules_in(&space.name, json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]));
    for (user, command) in [(&south, "apply"), (&limited, "destroy")] {
        let mark = user.mark();
        project.use_cluster(user);
        let refused = project.tool(&[command, "-auto-approve"]).failure().says("WINDLASS_SWITCH_CLUSTER");
        refused.says(north.kubeconfig().server()).says(south.kubeconfig().server());
        project.tool(&["destroy", "-auto-approve", "-refresh=false"]).failure().says("Wrong cluster");
        assert!(user.writes_since(mark).is_empty());
        assert_eq!(project.state()["resources"], resources);
    }

    theirs.delete("ConfigMap", "dials");
    project.set_env("WINDLASS_SWITCH_CLUSTER", "true");
    project.apply().success().says("1 added");
    assert!(theirs.exists("ConfigMap", "dials") && space.exists("ConfigMap", "dials"));
}

#[test]
fn a_cascade_needs_consent_and_what_terraform_deletes_anyway_does_not() {
    let cluster = Cluster::shared();
    let (elsewhere, group) = (cluster.namespace("elsewhere"), format!("{}.test", unique("cascade")));
    let [meadow, plain] = ["meadow", "plain"].map(unique);
    let namespace = |name: &str| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let mut project = Project::new(Tool::Tofu, &cluster);
    project.write(
        manifest("meadow", "", namespace(&meadow), "")
            + &manifest("plain", "", namespace(&plain), "")
            + &manifest("inside", &plain, objects::config_map("inside", json!({})), "")
            + &manifest("crd", "", objects::gadget_crd(&group, &["v1"]), ""),
    );
    project.apply().success();
    cluster.within(&meadow).create(objects::claim("disk"));
    for name in ["one", "two"] {
        elsewhere.create(objects::gadget(&format!("{group}/v1"), name, json!({})));
    }

    project
        .write("")
        .plan()
        .exits_with(2)
        .says(&format!("{meadow}/disk"))
        .says("/one")
        .says("/two")
        .never_says(&format!("ConfigMap {plain}/inside"));
    project.apply().failure().says("WINDLASS_ALLOW_CASCADE");
    let crd = format!("gadgets.{group}");
    for (kind, name) in [("Namespace", &meadow), ("CustomResourceDefinition", &crd)] {
        assert!(cluster.get(kind, name)["metadata"]["deletionTimestamp"].is_null());
    }
    assert!(!cluster.exists("Namespace", &plain));
    project.set_env("WINDLASS_ALLOW_CASCADE", "true");
    project.apply().success();
    assert!(!cluster.exists("Namespace", &meadow) && !cluster.exists("CustomResourceDefinition", &crd));
}

#[test]
fn adoption_is_explicit_and_then_complete_and_a_stuck_delete_keeps_its_entry() {
    let cluster = Cluster::shared();
    let (space, project) = (cluster.namespace("harbour"), Project::new(Tool::Terraform, &cluster));
    let harbour = |data| objects::config_map("harbour", data);
    let both = harbour(json!({"a": "1", "b": "2"}));
    cluster.kubectl_with_input(["apply", "-n", &space.name, "-f", "-"], &both.to_string()).success();
    let before = space.patch_as("watcher", "ConfigMap", "harbour", json!({"metadata": {"labels": {"seen": "yes"}}}));
    let id = format!("apiVersion=v1,kind=ConfigMap,name=harbour,namespace={space}");
    let declared = manifest("it", &space, both, "");
    project.write(&declared).apply().failure().says("already exists").says(&id);

    project.write(format!("{declared}import {{\n to = kubernetes_manifest.it\n id = \"{id}\"\n}}"));
    project.apply().success().says("1 imported");
    project.plans_nothing();
    project.write(manifest("it", &space, harbour(json!({"a": "1"})), "timeouts { delete = \"1s\" }")).apply().success();
    let after = space.patch("ConfigMap", "harbour", json!({"metadata": {"finalizers": ["demo.test/hold"]}}));
    assert_eq!((&after["data"], &after["metadata"]["labels"]), (&json!({"a": "1"}), &json!({"seen": "yes"})));
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);

    project.destroy().failure().says("harbour").says("demo.test/hold");
    assert_eq!(project.state()["resources"][0]["name"], "it");
    space.patch("ConfigMap", "harbour", json!({"metadata": {"finalizers": null}}));
    space.create(harbour(json!({"someone": "else's"})));
    project.tool(&["destroy", "-auto-approve", "-refresh=false"]).success().says("replaced outside Terraform");
    assert!(space.exists("ConfigMap", "harbour"));
}

#[test]
fn a_plan_writes_nothing_and_needs_no_right_to() {
    let cluster = Cluster::shared();
    let (space, project) = (cluster.namespace("plans"), Project::new(Tool::Terraform, &cluster));
    let configuration = |value: &str| {
        let map = |name| manifest(name, &space, objects::config_map(name, json!({"k": value})), "");
        map("one") + &map("two") + &manifest("job", &space, objects::job("job", &format!("sim/ok:{value}")), "")
    };
    project.write(configuration("1")).apply().success();
    let (state, mark) = (project.read_file("terraform.tfstate"), cluster.mark());
    project.write(configuration("2")).plan().exits_with(2).says("1 to add, 2 to change, 1 to destroy");
    assert!(cluster.writes_since(mark).is_empty());

    project.use_cluster(
        &cluster.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}])),
    );
    let planned = project.plan().exits_with(2).says("Server validation was skipped").says("3 to change");
    assert_eq!(planned.text().matches("validation was skipped").count(), 1);
    assert_eq!(project.read_file("terraform.tfstate"), state);

    project.use_cluster(&cluster);
    project.apply().success().says("1 added, 2 changed, 1 destroyed");
    let mut misspelt = objects::deployment("web", "sim/ok", 1);
    misspelt["spec"]["replicaz"] = 1.into();
    project.write(manifest("web", &space, misspelt, "")).plan().exits_with(1).says("unknown field: spec.replicaz");
}
