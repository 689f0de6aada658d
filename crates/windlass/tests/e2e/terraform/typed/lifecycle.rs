//! Failed rollouts, adoption, secrets, and what the cluster says of a write.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Tool, project_in, set};
use crate::rig::{Cluster, Verdict, Webhook, eventually, objects, unique};

const KIOSK: &str = r#"
    variable "image" {}
    variable "patience" { default = "5m" }
    resource "kubernetes_deployment_v1" "kiosk" {
      metadata {
        name      = "kiosk"
        namespace = "NAMESPACE"
      }
      spec {
        replicas = 2
        selector { match_labels = { app = "kiosk" } }
        template {
          metadata { labels = { app = "kiosk" } }
          spec {
            container {
              name  = "main"
              image = var.image
            }
          }
        }
      }
      timeouts { update = var.patience }
    }
"#;

#[test]
fn a_failed_rollout_fails_again_until_it_is_mended() {
    let namespace = Cluster::shared().namespace("rollout");
    let mut project = project_in(Tool::Terraform, &namespace, KIOSK);
    set(&mut project, "image", "sim/ok:1");
    project.apply().success();
    let uid = namespace.uid("Deployment", "kiosk");

    set(&mut project, "image", "sim/missing");
    set(&mut project, "patience", "1s");
    project.apply().failure().says("Wait failed");
    let is_stuck = |pod: &serde_json::Value| pod["status"].to_string().contains("ImagePullBackOff");
    eventually("a pod that cannot pull", || namespace.list("Pod").iter().any(is_stuck));
    set(&mut project, "patience", "3s");
    project.apply().failure().says("Wait failed").says("kiosk-").says("ImagePullBackOff");
    project.apply().failure().says("1 to change").says("Wait failed");

    set(&mut project, "image", "sim/ok:2");
    set(&mut project, "patience", "5m");
    project.apply().success();
    let deployment = namespace.get("Deployment", "kiosk");
    assert_eq!(deployment["metadata"]["uid"], uid);
    assert_eq!([&deployment["status"]["updatedReplicas"], &deployment["status"]["availableReplicas"]], [2, 2]);
    project.plans_nothing();
}

#[test]
fn a_late_webhook_is_waited_for_and_its_denial_fails_the_run() {
    let cluster = Cluster::shared();
    let (namespace, mut webhook) = (cluster.namespace("hooked"), Webhook::reserve());
    cluster.create(webhook.configuration("Validating", &namespace.name, "deployments"));
    let probe = || namespace.try_create(objects::deployment(&unique("probe"), "sim/ok:1", 0));
    eventually("the webhook to be heeded", || probe().into_result().is_err());
    let mut project = project_in(Tool::Terraform, &namespace, KIOSK);
    set(&mut project, "image", "sim/ok:1");
    let mark = cluster.mark();
    let mut run = project.start(&["apply", "-auto-approve"]);
    run.wait_until("a refused write", |_| !cluster.writes_since(mark).is_empty());
    webhook.listen(|request| match request["object"]["spec"]["template"]["spec"]["containers"][0]["image"].as_str() {
        Some("sim/ok:2") => Verdict::Deny("that image is not signed".to_owned()),
        _ => Verdict::Allow,
    });
    run.wait().success().says("1 added");

    set(&mut project, "image", "sim/ok:2");
    project.apply().failure().says("that image is not signed");
    assert_eq!(namespace.get("Deployment", "kiosk")["metadata"]["generation"], 1);
}

#[test]
fn adoption_is_explicit_and_then_complete() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("adopt");
    let harbour = objects::config_map("harbour", json!({"a": "1", "b": "2"})).to_string();
    cluster.kubectl_with_input(["-n", &namespace.name, "apply", "-f", "-"], &harbour).success();
    namespace.patch_as("watcher", "ConfigMap", "harbour", json!({"metadata": {"labels": {"watched": "yes"}}}));
    let uid = namespace.uid("ConfigMap", "harbour");
    let configuration = r#"
        variable "data" { default = { a = "1", b = "2" } }
        resource "kubernetes_config_map_v1" "harbour" {
          metadata {
            name      = "harbour"
            namespace = "NAMESPACE"
          }
          data = var.data
        }
    "#;
    let project = project_in(Tool::Terraform, &namespace, configuration);
    let id = format!("{}/harbour", namespace.name);
    project.apply().failure().says("already exists").says(&id);
    project.destroy().success().says("0 destroyed");
    project.write_file("import.tf", format!("import {{\n to = kubernetes_config_map_v1.harbour\n id = {id:?}\n}}"));
    project.apply().success().says("1 imported, 0 added, 0 changed");

    project.write_file("terraform.tfvars", r#"data = { a = "1" }"#);
    project.apply().success().says("1 changed");
    let live = namespace.get("ConfigMap", "harbour");
    assert_eq!(
        json!([live["data"], live["metadata"]["labels"], live["metadata"]["uid"]]),
        json!([{"a": "1"}, {"watched": "yes"}, uid])
    );
}

#[test]
fn write_only_values_outlast_other_changes_and_never_show() {
    let namespace = Cluster::shared().namespace("unseen");
    let configuration = r#"
        variable "password" { ephemeral = true }
        variable "label" {}
        resource "kubernetes_secret_v1" "it" {
          metadata {
            name      = "it"
            namespace = "NAMESPACE"
            labels    = { round = var.label }
          }
          data_wo          = { password = var.password }
          data_wo_revision = 1
          binary_data      = { blob = base64encode(var.label) }
        }
    "#;
    let mut project = project_in(Tool::Terraform, &namespace, configuration);
    for (label, password) in [("a", "canary-one"), ("b", "canary-two")] {
        set(&mut project, "label", label);
        set(&mut project, "password", password);
        project.apply().success().never_says("canary").never_says("Y2FuYXJ5");
        let state = project.read_file("terraform.tfstate");
        assert!(!state.contains("canary") && !state.contains("Y2FuYXJ5"));
    }
    assert_eq!(namespace.get("Secret", "it")["data"], json!({"password": "Y2FuYXJ5LW9uZQ==", "blob": "Yg=="}));
}

#[test]
fn a_job_takes_its_selector_over_and_the_clusters_warning_goes_to_its_own_resource() {
    let namespace = Cluster::shared().namespace("selector");
    let configuration = r#"
        variable "manual" { default = false }
        resource "kubernetes_job_v1" "seed" {
          metadata {
            name      = "seed"
            namespace = "NAMESPACE"
          }
          spec {
            manual_selector = var.manual
            template {
              metadata {}
              spec {
                container {
                  name  = "main"
                  image = "sim/done"
                }
              }
            }
          }
        }
        resource "kubernetes_service_v1" "gate" {
          count = 3
          metadata {
            name      = "gate-${count.index}"
            namespace = "NAMESPACE"
          }
          spec {
            external_name = "ignored.test"
            port { port = 80 }
          }
        }
    "#;
    let mut project = project_in(Tool::Terraform, &namespace, configuration);
    let events = project.tool(&["apply", "-auto-approve", "-json"]).success();
    let events = serde_json::Deserializer::from_str(&events.stdout).into_iter::<serde_json::Value>().flatten();
    let warnings = events.filter(|it| it["diagnostic"]["detail"].to_string().contains("externalName is ignored"));
    let warned: BTreeSet<_> = warnings.map(|it| it["diagnostic"]["address"].as_str().unwrap().to_owned()).collect();
    assert_eq!(warned, (0..3).map(|index| format!("kubernetes_service_v1.gate[{index}]")).collect());
    set(&mut project, "manual", true);
    project.apply().success().says("0 added, 1 changed, 0 destroyed");
    assert_eq!(namespace.get("Job", "seed")["spec"]["manualSelector"], true);
    project.plans_nothing();
}

#[test]
fn a_plan_has_the_cluster_validate_it_without_a_write_and_needs_no_right_to() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("valid");
    let configuration = r#"
        variable "label" { default = "fine" }
        variable "copies" { default = 1 }
        resource "kubernetes_secret_v1" "keys" {
          count = var.copies
          metadata {
            name      = "keys-${count.index}"
            namespace = "NAMESPACE"
            labels    = { note = var.label }
          }
          data = { password = "canary-${var.label}" }
        }
    "#;
    let mut project = project_in(Tool::Terraform, &namespace, configuration);
    project.apply().success();
    let mark = cluster.mark();
    set(&mut project, "label", "not valid");
    project
        .plan()
        .exits_with(2)
        .says("Warning: The cluster would refuse Secret")
        .says("not valid")
        .never_says("canary");
    set(&mut project, "copies", 2);
    project.plan().exits_with(1).says("Error: Cannot write Secret").says("keys-1").never_says("canary");
    assert!(cluster.writes_since(mark).is_empty());

    let reader =
        cluster.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]));
    project.use_cluster(&reader);
    let planned = project.plan().exits_with(2).says("1 to add, 1 to change");
    assert_eq!(planned.text().matches("Server validation was skipped").count(), 1);
}
