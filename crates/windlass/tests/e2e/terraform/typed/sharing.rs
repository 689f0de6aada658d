//! Objects that controllers and people write too.

use serde_json::{Value, json};

use super::{Project, Tool, project_in, set};
use crate::rig::{Cluster, Namespace, objects};

const MILL: &str = r#"
    variable "image" { default = "sim/ok:1" }
    variable "replicas" {
      type    = any
      default = [2]
    }
    variable "env" {
      type    = list(list(string))
      default = []
    }
    resource "kubernetes_deployment_v1" "mill" {
      metadata {
        name      = "mill"
        namespace = "NAMESPACE"
      }
      spec {
        replicas = one(var.replicas)
        selector { match_labels = { app = "mill" } }
        template {
          metadata { labels = { app = "mill" } }
          spec {
            container {
              name  = "main"
              image = var.image
              dynamic "env" {
                for_each = var.env
                content {
                  name  = env.value[0]
                  value = env.value[1]
                }
              }
            }
          }
        }
      }
      wait_for_rollout = false
      # LIFECYCLE
    }
"#;
const IGNORE_REPLICAS: &str = "lifecycle { ignore_changes = [spec[0].replicas] }";

fn containers(namespace: &Namespace) -> Value {
    namespace.get("Deployment", "mill")["spec"]["template"]["spec"]["containers"].take()
}

fn overrule(project: &mut Project, is_on: bool) {
    project.set_env("WINDLASS_OVERRULE", is_on.to_string());
}

#[test]
fn a_scalers_field_is_a_conflict_until_it_is_left_or_overruled() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("scaled");
    let mut project = project_in(Tool::Terraform, &namespace, MILL);
    let scale = || namespace.patch_as("scaler", "Deployment", "mill/scale", json!({"spec": {"replicas": 5}}));
    let attach = |round: &str| {
        let attached = json!({"annotations": {"shop.test/seen": round}, "labels": {"watched": "yes"}});
        let patch = json!({"metadata": attached, "spec": {"template": {"metadata": attached}}});
        namespace.patch_as("scaler", "Deployment", "mill", patch);
    };
    let live = || json!([namespace.get("Deployment", "mill")["spec"]["replicas"], containers(&namespace)[0]["image"]]);
    let conflict = "spec.replicas is owned by \"scaler\"";
    project.apply().success();
    attach("1");
    project.plans_nothing();
    scale();

    let mark = cluster.mark();
    project.apply().failure().says("The apply will not update").says("Error: Field manager conflict").says(conflict);
    set(&mut project, "image", "sim/ok:2");
    let refused = project.plan().says("Error: Field manager conflict").says(conflict);
    refused
        .says("stop declaring it")
        .says(IGNORE_REPLICAS)
        .says("WINDLASS_OVERRULE=true")
        .never_says("shop.test/seen\" =");
    assert!(cluster.writes_since(mark).is_empty());

    let configuration = MILL.replace("NAMESPACE", &namespace.name);
    attach("2");
    project.write(configuration.replace("# LIFECYCLE", IGNORE_REPLICAS)).apply().success().never_says("scaler");
    assert_eq!(live(), json!([5, "sim/ok:2"]));
    set(&mut project, "image", "sim/ok:3");
    set(&mut project, "replicas", "[]");
    project.write(configuration).apply().success().never_says("scaler");
    assert_eq!(live(), json!([5, "sim/ok:3"]));
    let deployment = namespace.get("Deployment", "mill");
    for metadata in [&deployment["metadata"], &deployment["spec"]["template"]["metadata"]] {
        assert_eq!([&metadata["annotations"]["shop.test/seen"], &metadata["labels"]["watched"]], ["2", "yes"]);
    }
    let state = project.state();
    assert_eq!(state["resources"][0]["instances"][0]["attributes"]["live_annotations"]["shop.test/seen"], "2");

    set(&mut project, "replicas", "[2]");
    overrule(&mut project, true);
    project.apply().success().says("overrules other field managers").says(conflict);
    assert_eq!(live(), json!([2, "sim/ok:3"]));
    overrule(&mut project, false);
    scale();
    namespace.patch_as(
        "kubectl-edit",
        "Deployment",
        "mill",
        json!({"spec": {"revisionHistoryLimit": 1, "template": {"spec": {"enableServiceLinks": null}}}}),
    );
    project.destroy().success().says("1 destroyed");
}

#[test]
fn an_edit_by_hand_is_undone_and_an_addition_is_reported_and_left() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("edited");
    let mut project = project_in(Tool::Tofu, &namespace, MILL);
    let kubectl_set = |what, to| cluster.kubectl(["-n", &namespace.name, "set", what, "deployment/mill", to]).success();
    let variables = || {
        let pair = |it: &Value| format!("{}={}", it["name"].as_str().unwrap(), it["value"].as_str().unwrap());
        let mut pairs: Vec<_> = containers(&namespace)[0]["env"].as_array().into_iter().flatten().map(pair).collect();
        pairs.sort();
        pairs.join(" ")
    };
    set(&mut project, "replicas", "[0]");
    project.apply().success();
    kubectl_set("image", "main=sim/ok:9");
    kubectl_set("env", "DEBUG=1");
    let mut sidecar = objects::deployment("mill", "sim/ok", 0);
    sidecar["spec"] = json!({"template": {"spec": {"containers": [{"name": "proxy", "image": "sim/ok"}]}}});
    namespace.apply("injector", sidecar);

    let report = r#"containers[name="main"].env[name="DEBUG"], by kubectl-set"#;
    project
        .apply()
        .success()
        .says(r#""sim/ok:9" -> "sim/ok:1""#)
        .says(report)
        .never_says("proxy")
        .never_says("overrules");
    assert_eq!(json!([containers(&namespace)[0]["image"], variables()]), json!(["sim/ok:1", "DEBUG=1"]));
    project.plans_nothing().says(report);

    // The second of these cannot be applied on the server, and is patched.
    for (declared, expected) in
        [(r#"[["A", "1"]]"#, "A=1 DEBUG=1"), (r#"[["B", "1"], ["B", "2"]]"#, "B=1 B=2 DEBUG=1"), ("[]", "DEBUG=1")]
    {
        set(&mut project, "env", declared);
        project.apply().success().says("1 changed");
        assert_eq!(json!([variables(), containers(&namespace)[1]["name"]]), json!([expected, "proxy"]));
    }

    set(&mut project, "env", r#"[["DEBUG", "2"]]"#);
    project.apply().success().never_says("by hand");
    kubectl_set("env", "TRACE=1");
    overrule(&mut project, true);
    project.apply().success().says("TRACE").says("proxy");
    assert_eq!(json!([variables(), containers(&namespace)[1]]), json!(["DEBUG=2", null]));
}

#[test]
fn keys_that_others_add_stay_readable_and_the_maker_of_an_import_is_no_rival() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("keys");
    namespace.apply("old-deployer", objects::config_map("dials", json!({"a": "1", "b": "1", "c": "1"})));
    let configuration = r#"
        variable "dials" { default = { a = "1", b = "1", c = "1" } }
        variable "password" { default = "one" }
        import {
          to = kubernetes_config_map_v1.dials
          id = "NAMESPACE/dials"
        }
        resource "kubernetes_config_map_v1" "dials" {
          metadata {
            name      = "dials"
            namespace = "NAMESPACE"
          }
          data = var.dials
        }
        resource "kubernetes_secret_v1" "keys" {
          metadata {
            name      = "keys"
            namespace = "NAMESPACE"
          }
          data = { password = var.password }
        }
        resource "kubernetes_secret_v1" "unseen" {
          metadata {
            name      = "unseen"
            namespace = "NAMESPACE"
          }
          data_wo          = { (var.password) = "1" }
          data_wo_revision = length(var.password)
        }
        resource "kubernetes_service_v1" "gate" {
          metadata {
            name      = "gate"
            namespace = "NAMESPACE"
          }
          spec {
            port { port = 80 }
          }
        }
        output "token" { value = nonsensitive(lookup(kubernetes_secret_v1.keys.data, "token", "")) }
    "#;
    let mut project = project_in(Tool::Terraform, &namespace, configuration);
    project.apply().success().says("1 imported, 3 added");
    for secret in ["keys", "unseen"] {
        namespace.patch_as("issuer", "Secret", secret, json!({"stringData": {"token": "issued"}}));
    }
    namespace.patch_as("kubectl-edit", "ConfigMap", "dials", json!({"data": {"extra": "1", "hotfix": "1"}}));
    namespace.patch_as("kubectl-edit", "Service", "gate", json!({"spec": {"ports": [{"port": 81}]}}));

    set(&mut project, "password", "second");
    for dials in [r#"{ a = "2", b = "1", c = "1", hotfix = "1" }"#, r#"{ a = "2", b = "2" }"#] {
        project.write_file("terraform.tfvars", format!("dials = {dials}"));
        project.apply().success().says("data.extra, by kubectl-edit").never_says("issuer");
    }
    assert_eq!(namespace.get("ConfigMap", "dials")["data"], json!({"a": "2", "b": "2", "extra": "1"}));
    assert_eq!(namespace.get("Secret", "keys")["data"], json!({"password": "c2Vjb25k", "token": "aXNzdWVk"}));
    assert_eq!(namespace.get("Secret", "unseen")["data"], json!({"second": "MQ==", "token": "aXNzdWVk"}));
    assert_eq!(project.output("token"), "issued");
    let ports = namespace.get("Service", "gate")["spec"]["ports"].take();
    assert_eq!(json!([ports[0]["port"], ports[1]]), json!([80, null]));

    namespace.patch_as("tuner", "ConfigMap", "dials", json!({"data": {"a": "9"}}));
    project.write_file("terraform.tfvars", r#"dials = { a = "2", b = "3" }"#);
    project
        .plan()
        .says("Error: Field manager conflict")
        .says(r#"ignore_changes = [data["a"]]"#)
        .never_says("stop declaring");
}

#[test]
fn a_new_mount_joins_one_that_was_added_and_a_refusal_names_the_additions() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("mounts");
    let configuration = MILL
        .replace(
            "image = var.image",
            r#"image = var.image
        dynamic "volume_mount" {
          for_each = var.mounts
          content {
            name       = "v"
            mount_path = volume_mount.value
          }
        }"#,
        )
        .replace(
            "container {",
            r#"dynamic "volume" {
          for_each = length(var.mounts) > 0 ? ["v"] : []
          content { name = volume.value }
        }
        container {"#,
        )
        .replace("value = env.value[1]", "value = sensitive(env.value[1])");
    let mut project =
        project_in(Tool::Terraform, &namespace, &(configuration + r#"variable "mounts" { default = ["/a"] }"#));
    set(&mut project, "replicas", "[0]");
    set(&mut project, "env", r#"[["PASSWORD", "canary"]]"#);
    project.apply().success();
    let added = json!({"name": "main", "env": [{"name": "FIRST", "value": "1"}], "volumeMounts": [{"name": "v", "mountPath": "/hand"}]});
    let patch = json!({"spec": {"template": {"spec": {"containers": [added]}}}});
    cluster.kubectl(["-n", &namespace.name, "patch", "deployment/mill", "-p", &patch.to_string()]).success();
    let mounts = || {
        let mounts = containers(&namespace)[0]["volumeMounts"].as_array().cloned().unwrap_or_default();
        mounts.iter().map(|it| it["mountPath"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };

    project.write_file("terraform.tfvars", r#"mounts = ["/a", "/b"]"#);
    project.apply().success();
    assert_eq!(mounts(), ["/hand", "/a", "/b"]);
    project.write_file("terraform.tfvars", "mounts = []");
    let refused = project.apply().failure().says("would refuse").says("Not found");
    assert!([refused.stdout, refused.stderr].iter().all(|it| it.contains("The update leaves what others have added")));
    overrule(&mut project, true);
    project.apply().success().says("FIRST").never_says("canary");
    assert_eq!(mounts(), [""; 0]);
}

#[test]
fn a_key_that_was_added_can_become_write_only_and_a_replacement_names_what_it_loses() {
    let namespace = Cluster::shared().namespace("hidden");
    let configuration = r#"
        variable "revision" { default = null }
        variable "type" { default = "Opaque" }
        resource "kubernetes_secret_v1" "keys" {
          metadata {
            name      = "keys"
            namespace = "NAMESPACE"
          }
          type                    = var.type
          data                    = { plain = "1" }
          binary_data_wo          = var.revision == null ? null : { taken = base64encode("canary") }
          binary_data_wo_revision = var.revision
        }
    "#;
    let mut project = project_in(Tool::Terraform, &namespace, configuration);
    project.apply().success();
    namespace.patch_as("kubectl-edit", "Secret", "keys", json!({"stringData": {"taken": "2", "left": "3"}}));
    set(&mut project, "revision", 1);
    project.apply().success().says("data.left, by kubectl-edit").never_says("data.taken");
    assert_eq!(namespace.get("Secret", "keys")["data"], json!({"plain": "MQ==", "taken": "Y2FuYXJ5", "left": "Mw=="}));
    let state = project.read_file("terraform.tfstate");
    assert!(!state.contains("canary") && !state.contains("Y2FuYXJ5"));
    project.plans_nothing();
    set(&mut project, "type", "shop.test/other");
    project.plan().exits_with(2).says("may lose fields that were added by hand").says("data.left");
}
