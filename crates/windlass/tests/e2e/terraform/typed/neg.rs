//! Values that a controller writes to an annotation later.

use std::time::Duration;

use serde_json::json;

use super::{Project, Tool, project_in, set};
use crate::rig::{Cluster, Namespace, consistently};

const EXAMPLE: &str = include_str!("../../../../../../examples/terraform-neg/main.tf");
const STATUS: &str = "cloud.google.com/neg-status";

fn answer(namespace: &Namespace, groups: serde_json::Value) {
    let status = json!({"network_endpoint_groups": groups, "zones": ["a"]}).to_string();
    namespace.patch_as("neg-controller", "Service", "shop", json!({"metadata": {"annotations": {STATUS: status}}}));
}

fn example(tool: Tool, namespace: &Namespace, configuration: &str) -> Project {
    let mut project = project_in(tool, namespace, configuration);
    std::fs::remove_file(project.path("requirements.tf")).unwrap();
    set(&mut project, "namespace", &namespace.name);
    project
}

#[test]
fn one_apply_passes_a_groups_name_on_and_the_next_plan_is_empty() {
    for tool in [Tool::Terraform, Tool::Tofu] {
        let namespace = Cluster::shared().namespace("neg");
        let project = example(tool, &namespace, EXAMPLE);
        project.apply().success();
        let status = namespace.get("Service", "shop")["metadata"]["annotations"][STATUS].take();
        let status: serde_json::Value = serde_json::from_str(status.as_str().unwrap()).unwrap();
        assert!(status["network_endpoint_groups"]["80"].is_string());
        assert_eq!(namespace.get("ConfigMap", "backend")["data"]["group"], status["network_endpoint_groups"]["80"]);
        assert_eq!(project.output("zones"), status["zones"]);
        project.plans_nothing();
    }
}

#[test]
fn an_update_waits_until_the_status_covers_every_exposed_port() {
    let namespace = Cluster::shared().namespace("neg");
    let held = EXAMPLE.replace("annotations = {", "annotations = {\n \"sim/held\" = \"true\"");
    let mut project = example(Tool::Terraform, &namespace, &held);
    let creating = project.start(&["apply", "-auto-approve"]);
    namespace.wait_for("Service", "shop", |_| true);
    answer(&namespace, json!({"80": "first"}));
    creating.wait().success();

    set(&mut project, "ports", "[80, 443]");
    project.write(held.replace("  wait_for_annotations", "  timeouts { update = \"1s\" }\n  wait_for_annotations"));
    project.apply().failure().says("no current group for port 443");

    let retrying = project.write(&held).start(&["apply", "-auto-approve"]);
    answer(&namespace, json!({"80": "second", "443": "secure"}));
    retrying.wait().success();
    assert_eq!(project.output("groups"), json!({"80": "second", "443": "secure"}));
    assert_eq!(namespace.get("ConfigMap", "backend")["data"]["group"], "second");

    project.write(held.replace("app = \"shop\"", "app = \"store\""));
    project.apply().success().says("Plan: 0 to add, 1 to change");
    assert!(namespace.get("Service", "shop")["metadata"]["annotations"][STATUS].is_string());
}

#[test]
fn a_port_that_is_no_longer_exposed_loses_its_name_though_the_service_takes_ingresses() {
    let namespace = Cluster::shared().namespace("neg");
    let configuration = EXAMPLE.replace("{ exposed_ports", "{ ingress = true, exposed_ports");
    let configuration = configuration.replace("for_each = var.ports", "for_each = [80, 443]");
    let mut project = example(Tool::Terraform, &namespace, &configuration);
    for (ports, count) in [("[80, 443]", 2), ("[80]", 1)] {
        set(&mut project, "ports", ports);
        project.apply().success();
        assert_eq!(project.output("groups").as_object().unwrap().len(), count);
    }
}

#[test]
fn a_data_source_waits_for_the_group_that_an_ingress_brings() {
    let namespace = Cluster::shared().namespace("neg");
    let configuration = r#"
        resource "kubernetes_service_v1" "shop" {
          metadata {
            name        = "shop"
            namespace   = "NAMESPACE"
            annotations = { "cloud.google.com/neg" = jsonencode({ ingress = true }) }
          }
          spec {
            dynamic "port" {
              for_each = { web = 80, older = 81 }
              content {
                name = port.key
                port = port.value
              }
            }
          }
        }
        resource "kubernetes_ingress_v1" "shop" {
          metadata {
            name      = "shop"
            namespace = "NAMESPACE"
          }
          spec {
            default_backend {
              service {
                name = kubernetes_service_v1.shop.metadata[0].name
                port { number = 80 }
              }
            }
          }
        }
        data "kubernetes_service_v1" "shop" {
          metadata {
            name      = "shop"
            namespace = "NAMESPACE"
          }
          wait_for_annotations = ["cloud.google.com/neg-status"]
          depends_on           = [kubernetes_ingress_v1.shop]
        }
        output "group" { value = data.kubernetes_service_v1.shop.network_endpoint_groups["80"] }
    "#;
    let project = project_in(Tool::Tofu, &namespace, configuration);
    let mut applying = project.start(&["apply", "-auto-approve"]);
    applying.wait_for_output("data.kubernetes_service_v1.shop: Reading...");
    assert!(namespace.exists("Ingress", "shop"));
    answer(&namespace, json!({"81": "early"}));
    consistently(Duration::from_secs(1), "the read waits", || !applying.output().text().contains("Read complete"));
    answer(&namespace, json!({"80": "late", "81": "early"}));
    applying.wait().success();
    assert_eq!(project.output("group"), "late");
    project.plans_nothing();
}
