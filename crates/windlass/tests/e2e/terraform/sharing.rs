//! Taking fields from other managers, and leaving them.

use serde_json::json;

use super::{Project, Tool, manifest};
use crate::rig::{Cluster, objects};

#[test]
fn only_a_force_flag_takes_another_managers_field() {
    let cluster = Cluster::shared();
    let (space, mut project) = (cluster.namespace("force"), Project::new(Tool::Terraform, &cluster));
    let mut shared = objects::config_map("shared", json!({"k": "theirs", "other": "theirs"}));
    shared["metadata"] = json!({"name": "shared", "labels": {"k": "theirs"}, "annotations": {"k": "theirs"}});
    space.apply("operator", shared);
    let overlay = |kind: &str, map: &str, extra: &str| {
        format!(
            r#"resource "kubernetes_{kind}" "it" {{
              {extra}
              metadata {{
                name = "shared"
                namespace = "{space}"
              }}
              {map} = {{ k = "ours" }}
              force = var.force
            }}
            "#
        )
    };
    let kind = "api_version = \"v1\"\n kind = \"ConfigMap\"";
    let own = objects::config_map("own", json!({"k": "ours"}));
    project.write(
        "variable \"force\" { default = false }\n".to_owned()
            + &manifest("own", &space, own, "field_manager { force_conflicts = var.force }")
            + &overlay("labels", "labels", kind)
            + &overlay("annotations", "annotations", kind)
            + &overlay("config_map_v1_data", "data", ""),
    );
    let values = || {
        let [shared, own] = ["shared", "own"].map(|name| space.get("ConfigMap", name));
        let metadata = &shared["metadata"];
        json!([metadata["labels"]["k"], metadata["annotations"]["k"], shared["data"]["k"], own["data"]["k"]])
    };
    project.apply().failure().says("force = true");
    space.patch_as("operator", "ConfigMap", "own", json!({"data": {"k": "theirs"}}));
    let refused = project.apply().failure().says("force_conflicts = true");
    assert_eq!(refused.stderr.matches("is owned by \"operator\"").count(), 4, "{refused}");
    assert_eq!(values(), json!(vec!["theirs"; 4]));

    project.set_env("TF_VAR_force", "true");
    project.apply().success();
    assert_eq!(values(), json!(vec!["ours"; 4]));
    assert_eq!(space.get("ConfigMap", "shared")["data"]["other"], "theirs");
}

#[test]
fn an_imported_object_keeps_what_others_wrote_and_loses_what_leaves_the_configuration() {
    let cluster = Cluster::shared();
    let (space, mut project) = (cluster.namespace("leaving"), Project::new(Tool::Tofu, &cluster));
    let mut web = objects::deployment("web", "sim/ok", 0);
    web["spec"]["template"]["spec"]["automountServiceAccountToken"] = true.into();
    let mut dials = objects::config_map("dials", json!({}));
    dials["metadata"]["labels"] = json!({"injection": "on"});
    for object in [web, dials] {
        cluster.kubectl_with_input(["-n", &space.name, "apply", "-f", "-"], &object.to_string()).success();
    }
    cluster.kubectl(["-n", &space.name, "rollout", "restart", "deployment/web"]).success();
    space.apply("operator", objects::config_map("dials", json!({"k": "theirs"})));
    let restarted = || space.get("Deployment", "web")["spec"]["template"]["metadata"]["annotations"].take();
    let before = restarted();
    project.write(format!(
        r#"variable "labels" {{
          type = map(string)
          default = {{ injection = "on", round = "1" }}
        }}
        import {{
          to = kubernetes_deployment_v1.web
          id = "{space}/web"
        }}
        import {{
          to = kubernetes_config_map_v1.dials
          id = "{space}/dials"
        }}
        resource "kubernetes_config_map_v1" "dials" {{
          metadata {{
            name = "dials"
            namespace = "{space}"
            labels = var.labels
          }}
          lifecycle {{ ignore_changes = [data] }}
        }}
        resource "kubernetes_deployment_v1" "web" {{
          metadata {{
            name = "web"
            namespace = "{space}"
            labels = var.labels
          }}
          spec {{
            selector {{ match_labels = {{ app = "web" }} }}
            template {{
              metadata {{ labels = {{ app = "web" }} }}
              spec {{
                container {{
                  name = "app"
                  image = "sim/ok"
                }}
              }}
            }}
          }}
        }}"#
    ));
    project.apply().success().says("2 imported").never_says("last-applied-configuration");
    assert!(before.is_object() && restarted() == before);

    space.patch_as("kubectl-label", "ConfigMap", "dials", json!({"metadata": {"labels": {"round": "9"}}}));
    project.set_env("TF_VAR_labels", "{}");
    project.apply().success();
    let dials = space.get("ConfigMap", "dials");
    assert!(dials["metadata"]["labels"].is_null() && restarted() == before, "{dials}");
    let owns_key = |entry: &&serde_json::Value| entry["fieldsV1"]["f:data"].get("f:k").is_some();
    let owners = dials["metadata"]["managedFields"].as_array().unwrap().iter().filter(owns_key);
    assert_eq!(owners.map(|entry| &entry["manager"]).collect::<Vec<_>>(), ["operator"]);
}
