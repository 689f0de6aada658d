//! Secrets stay out of plans and errors.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Project, Tool, manifest};
use crate::rig::{Cluster, Output, objects};

fn secret(name: &str, values: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values})
}

#[track_caller]
fn discreet(output: Output, token: &str) -> Output {
    output.never_says("canary").never_says(&BASE64_STANDARD.encode("canary")).never_says(token)
}

#[test]
fn no_plan_shows_a_secret_from_its_import_or_create_to_its_destroy() {
    let cluster = Cluster::shared();
    let (space, token) = (cluster.namespace("unseen"), cluster.kubeconfig().user["token"].as_str().unwrap());
    for name in ["adopted", "read"] {
        let by_hand = secret(name, json!({"k": "canary-1"})).to_string();
        cluster.kubectl_with_input(["apply", "-n", &space.name, "-f", "-"], &by_hand).success();
    }
    let mut web = objects::deployment("web", "sim/ok:${var.round}", 0);
    web["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "KEY", "value": "${var.key}"}]);
    let resources = [
        manifest("made", &space, secret("made", json!({"k": "${var.key}", "k${var.round}": "${var.key}"})), ""),
        manifest("adopted", &space, secret("adopted", json!({"k": "${var.key}"})), ""),
        manifest("web", &space, web, "object = sensitive(null)"),
    ];
    let mut project = Project::new(Tool::Terraform, &cluster);
    project.write(format!(
        r#"variable "round" {{}}
        variable "key" {{ sensitive = true }}
        {}
        import {{
          to = kubernetes_manifest.adopted
          id = "apiVersion=v1,kind=Secret,namespace={space},name=adopted"
        }}
        resource "kubernetes_secret_v1" "typed" {{
          metadata {{
            name = "typed"
            annotations = {{ key = var.key }}
            namespace = "{space}"
          }}
          data = {{ k = "canary-${{var.round}}" }}
        }}
        resource "kubernetes_config_map_v1" "annotated" {{
          metadata {{
            name = "annotated"
            namespace = "{space}"
            annotations = {{ key = var.key }}
          }}
        }}
        data "kubernetes_secret_v1" "read" {{
          metadata {{
            name = "read"
            namespace = "{space}"
          }}
        }}
        output "read" {{ value = [data.kubernetes_secret_v1.read.metadata, data.kubernetes_secret_v1.read.live_annotations] }}
        output "filled" {{ value = try(base64decode(kubernetes_manifest.made.object.data.filled), "") }}
        output "mistaken" {{ value = can(base64decode(kubernetes_manifest.made.object.data.k)) }}"#,
        resources.concat()
    ));
    project.set_env("TF_LOG_PROVIDER", "trace").set_env("TF_VAR_round", "1").set_env("TF_VAR_key", "canary-1");
    discreet(project.apply().success(), token).says("1 imported, 4 added");

    project.set_env("TF_VAR_round", "2").set_env("TF_VAR_key", "canary-2");
    discreet(project.apply().success(), token).says("5 changed").says(r#""sim/ok:1" -> "sim/ok:2""#);
    let encoded = BASE64_STANDARD.encode("canary-2");
    assert_eq!(space.get("Secret", "made")["data"], json!({"k": encoded, "k2": encoded}));
    discreet(project.plans_nothing(), token);

    let edited =
        json!({"stringData": {"k": "canary-3"}, "data": {"filled": BASE64_STANDARD.encode("by a controller")}});
    space.patch_as("kubectl-edit", "Secret", "made", edited);
    discreet(project.tool(&["apply", "-auto-approve", "-refresh-only"]).success(), token).says("has changed");
    discreet(project.apply().success(), token).says("1 changed");
    assert_eq!(space.get("Secret", "made")["data"]["k"], encoded);
    assert_eq!([project.output("filled"), project.output("mistaken")], [json!("by a controller"), json!(false)]);
    assert!(!project.read_file("terraform.tfstate").contains(token));
    discreet(project.destroy().success(), token).says("5 destroyed");
}
