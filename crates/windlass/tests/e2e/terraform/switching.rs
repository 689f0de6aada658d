//! From `hashicorp/kubernetes` to us and back, for the types that work with any kind.

use serde_json::json;

use super::{Project, Tool, manifest};
use crate::rig::{Cluster, Namespace, objects, unique};

fn configuration(space: &Namespace, group: &str, round: u8) -> String {
    let mut web = objects::deployment("web", "sim/ok", 1);
    web["spec"]["revisionHistoryLimit"] = round.to_string().into();
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": 1}});
    let mut service = objects::service("web", "ClusterIP");
    service["spec"]["ports"][0]["targetPort"] = format!("808{round}").into();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"k": format!("v{round}")}});
    let target = format!("metadata {{\n name = \"shared\"\n namespace = \"{space}\"\n }}");
    let kind = "api_version = \"v1\"\n kind = \"ConfigMap\"";
    [
        manifest("map", space, objects::config_map("dials", json!({"round": round, "on": true})), ""),
        manifest("web", space, web, "wait { rollout = true }"),
        manifest("service", space, service, "field_manager { name = \"network\" }"),
        manifest("secret", space, secret, "computed_fields = [\"stringData\"]"),
        manifest("gadget", space, objects::gadget(&format!("{group}/v1"), "toy", json!({"parts": [1, "a"]})), ""),
        format!(
            r#"resource "kubernetes_labels" "it" {{
              {kind}
              {target}
              labels = {{ "round-{round}" = "yes" }}
              field_manager = "labeller"
            }}
            resource "kubernetes_annotations" "it" {{
              {kind}
              {target}
              annotations = {{ "round-{round}" = "yes" }}
              field_manager = "annotator"
            }}
            resource "kubernetes_config_map_v1_data" "it" {{
              {target}
              data = {{ "round-{round}" = "yes" }}
            }}
            data "kubernetes_resource" "it" {{
              {kind}
              metadata {{
                name = "fixed"
                namespace = "{space}"
              }}
            }}
            data "kubernetes_resources" "it" {{
              {kind}
              namespace = "{space}"
              field_selector = "metadata.name=fixed"
            }}
            output "map" {{ value = kubernetes_manifest.map.object }}
            output "specs" {{ value = [for it in [kubernetes_manifest.web, kubernetes_manifest.service, kubernetes_manifest.gadget] : it.object.spec] }}
            output "read" {{ value = [data.kubernetes_resource.it.object, data.kubernetes_resources.it.objects] }}"#
        ),
    ]
    .concat()
}

fn there_and_back(tool: Tool) {
    let cluster = Cluster::shared();
    let (space, group) = (cluster.namespace("switch"), format!("{}.test", unique("switch")));
    cluster.install_crd(objects::gadget_crd(&group, &["v1"]));
    for name in ["shared", "fixed"] {
        space.create(objects::config_map(name, json!({"theirs": "kept"})));
    }
    let project = Project::new(tool, &cluster);
    project.write(configuration(&space, &group, 1)).use_upstream().apply().success();
    let pods = space.names("Pod");

    let mark = cluster.mark();
    project.use_ours().plans_nothing();
    assert!(cluster.requests_since(mark).iter().all(|request| request.verb != "patch"));

    project.write(configuration(&space, &group, 2)).apply().success().says("0 added, 7 changed, 0 destroyed");
    assert_eq!(space.get("ConfigMap", "dials")["data"], json!({"round": "2", "on": "true"}));
    assert_eq!(space.get("Service", "web")["spec"]["ports"][0]["targetPort"], 8082);
    assert_eq!(space.get("Secret", "key")["data"], json!({"k": "djI="}));
    let shared = space.get("ConfigMap", "shared");
    assert_eq!(shared["data"], json!({"theirs": "kept", "round-2": "yes"}));
    assert_eq!([&shared["metadata"]["labels"], &shared["metadata"]["annotations"]], [&json!({"round-2": "yes"}); 2]);
    assert_eq!(space.names("Pod"), pods);
    project.plans_nothing();

    project.use_upstream().plans_nothing();
    project.use_ours().destroy().success();
    let shared = space.get("ConfigMap", "shared");
    assert_eq!((&shared["data"], shared["metadata"].get("labels")), (&json!({"theirs": "kept"}), None));
    assert!(space.names("Pod").is_empty() && !space.exists("ConfigMap", "dials"));
}

#[test]
fn terraform_switches_to_us_and_back_with_no_change() {
    there_and_back(Tool::Terraform);
}

#[test]
fn tofu_switches_to_us_and_back_with_no_change() {
    there_and_back(Tool::Tofu);
}

#[test]
fn the_oldest_terraform_sets_keys_side_by_side_on_the_oldest_kubernetes() {
    let cluster = Cluster::shared_1_21();
    let (space, project) = (cluster.namespace("old"), Project::new(Tool::OldestTerraform, &cluster));
    space.create(objects::workload("DaemonSet", "agent", "sim/ok"));
    let configuration = |count: u8| {
        let map = manifest("map", &space, objects::config_map("dials", json!({"count": count.to_string()})), "");
        format!(
            r#"{map}
            resource "terraform_data" "late" {{}}
            resource "kubernetes_annotations" "it" {{
              count = {count}
              api_version = "apps/v1"
              kind = "DaemonSet"
              metadata {{
                name = "agent"
                namespace = "{space}"
              }}
              template_annotations = {{
                "key-${{count.index}}" = "set"
                late = terraform_data.late.id == "" ? "set" : null
              }}
            }}"#
        )
    };
    let keys = || space.get("DaemonSet", "agent")["spec"]["template"]["metadata"]["annotations"].take();
    project.write(configuration(3)).apply().success();
    assert_eq!(keys(), json!({"key-0": "set", "key-1": "set", "key-2": "set"}));
    project.plans_nothing();
    project.write(configuration(1)).apply().success().says("1 changed, 2 destroyed");
    assert_eq!((keys(), &space.get("ConfigMap", "dials")["data"]["count"]), (json!({"key-0": "set"}), &json!("1")));
}
