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
    let typed = format!(
        "resource \"kubernetes_secret_v1\" \"key\" {{\n metadata {{\n name = \"key\"\n namespace = \"{space}\"\n }}\n}}"
    );
    let map = manifest("map", &space, objects::config_map("dials", json!({"of": "north"})), "");
    project.write(map + &typed).apply().success();
    let resources = project.state()["resources"].take();

    let rules = json!([{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["*"]}]);
    for user in [&south, &south.with_rules_in(&space.name, rules)] {
        let mark = user.mark();
        project.use_cluster(user);
        for command in [&["apply"][..], &["apply", "-refresh-only"], &["destroy"], &["destroy", "-refresh=false"]] {
            let refused =
                project.tool(&[command, &["-auto-approve"]].concat()).failure().says("WINDLASS_SWITCH_CLUSTER");
            let refused = refused.says(north.kubeconfig().server()).says(south.kubeconfig().server());
            assert_eq!(refused.stderr.matches("Wrong cluster").count(), 2, "{refused}");
        }
        assert!(user.writes_since(mark).is_empty());
        assert_eq!(project.state()["resources"], resources);
    }

    // State from upstream records no cluster, and another workspace has made the same names here.
    let (ours, mark) = (project.read_file("terraform.tfstate"), south.mark());
    let mut upstreams = project.state();
    upstreams["resources"].as_array_mut().unwrap().retain(|it| it["name"] == "key");
    upstreams["resources"][0]["instances"][0].as_object_mut().unwrap().remove("private");
    project.write_file("terraform.tfstate", upstreams.to_string());
    project.use_cluster(&south);
    let key = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "type": "Opaque"});
    theirs.apply("terraform-windlass", key);
    project.destroy().failure().says("Wrong cluster").says("has another UID");
    assert!(south.writes_since(mark).iter().all(|it| it.verb != "delete"));
    project.write_file("terraform.tfstate", &ours);

    // Terraform forgets all that we noted of a tainted instance.
    project.use_cluster(&north);
    project.tool(&["taint", "kubernetes_manifest.map"]).success();
    project.tool(&["plan", "-out=saved"]).success();
    project.use_cluster(&south);
    project.tool(&["apply", "saved"]).failure().says("Wrong cluster");
    assert_eq!(theirs.get("ConfigMap", "dials")["data"]["of"], "south");
    project.write_file("terraform.tfstate", &ours);

    theirs.delete("Secret", "key");
    theirs.delete("ConfigMap", "dials");
    project.set_env("WINDLASS_SWITCH_CLUSTER", "true");
    project.apply().success().says("2 added");
    assert!(theirs.exists("ConfigMap", "dials") && space.exists("ConfigMap", "dials"));
}

#[test]
fn another_cluster_is_refused_by_uid_when_the_user_may_identify_neither() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let space = north.namespace("tenant");
    south.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space}}));
    for name in ["dials", "gauges"] {
        south.within(&space.name).create(objects::config_map(name, json!({"of": "south"})));
    }
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]);
    let [north, south] = [north, south].map(|cluster| cluster.with_rules_in(&space.name, rules.clone()));
    let project = Project::new(Tool::Terraform, &north);
    let typed = format!(
        "resource \"kubernetes_config_map_v1\" \"it\" {{\n metadata {{\n name = \"gauges\"\n namespace = \"{space}\"\n }}\n}}"
    );
    let map = manifest("map", &space, objects::config_map("dials", json!({"of": "north"})), "");
    project.write(map + &typed).apply().success();
    let (resources, mark) = (project.state()["resources"].take(), south.mark());

    project.use_cluster(&south);
    for command in [&["apply"][..], &["apply", "-refresh-only"], &["destroy"], &["destroy", "-refresh=false"]] {
        let refused = project.tool(&[command, &["-auto-approve"]].concat()).failure();
        assert_eq!(refused.stderr.matches("Wrong cluster").count(), 2, "{refused}");
    }
    assert!(south.writes_since(mark).is_empty());
    assert_eq!(project.state()["resources"], resources);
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
    project.destroy().success().says("0 destroyed");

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
    space.apply("Terraform", harbour(json!({"another": "workspace's"})));
    project.tool(&["destroy", "-auto-approve", "-refresh=false"]).success().says("replaced outside Terraform");
    assert!(space.exists("ConfigMap", "harbour"));
}

#[test]
fn a_plan_writes_nothing_and_needs_no_right_to() {
    let cluster = Cluster::shared();
    let (space, project) = (cluster.namespace("plans"), Project::new(Tool::Terraform, &cluster));
    let group = format!("{}.test", unique("plans"));
    let configuration = |value: &str| {
        let mut crd = objects::gadget_crd(&group, &["v1"]);
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = value.into();
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": value}});
        let mut sealed = objects::config_map("sealed", json!({"k": value}));
        sealed["immutable"] = true.into();
        let job = objects::job("job", &format!("sim/ok:{value}"));
        let objects = [("crd", crd), ("key", secret), ("sealed", sealed), ("job", job)];
        objects.map(|(name, object)| manifest(name, &space, object, "")).concat()
    };
    project.write(configuration("1")).apply().success();
    let (state, mark) = (project.read_file("terraform.tfstate"), cluster.mark());
    let operations = "2 to add, 2 to change, 2 to destroy";
    project.write(configuration("2")).plan().exits_with(2).says(operations);
    assert!(cluster.writes_since(mark).is_empty());

    let reader =
        cluster.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]));
    let mark = reader.mark();
    project.use_cluster(&reader);
    let planned = project.tool(&["plan", "-out=saved"]).success().says(operations);
    assert_eq!(planned.text().matches("Server validation was skipped").count(), 1);
    assert!(reader.writes_since(mark).is_empty());
    assert_eq!(project.read_file("terraform.tfstate"), state);

    project.use_cluster(&cluster);
    project.tool(&["apply", "saved"]).success().says("2 added, 2 changed, 2 destroyed");
    let mut misspelt = objects::deployment("web", "sim/ok", 1);
    misspelt["spec"]["replicaz"] = 1.into();
    project.write(manifest("web", &space, misspelt, "")).plan().exits_with(1).says("unknown field: spec.replicaz");
}
