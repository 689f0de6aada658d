//! What the state holds: that of early releases of upstream, the keys that the provider block hides, and what is read.

use serde_json::json;

use super::{Tool, project_in};
use crate::rig::{Cluster, objects};

const CONFIGURATION: &str = r#"
    provider "kubernetes" {
      ignore_labels      = ["^audit\\.test/"]
      ignore_annotations = ["/note$"]
    }
    resource "kubernetes_deployment" "web" {
      metadata {
        name      = "web"
        namespace = "NAMESPACE"
      }
      spec {
        replicas = 0
        selector { match_labels = { app = "web" } }
        template {
          metadata { labels = { app = "web" } }
          spec {
            container {
              name  = "main"
              image = "sim/ok"
              resources { limits = { cpu = 1 / 3 } }
            }
          }
        }
      }
    }
    resource "kubernetes_service" "web" {
      metadata {
        name      = "web"
        namespace = "NAMESPACE"
      }
      spec {
        port { port = 80 }
      }
    }
    resource "kubernetes_config_map" "tagged" {
      metadata {
        name      = "tagged"
        namespace = "NAMESPACE"
        labels    = { "audit.test/declared" = "1" }
      }
    }
    import {
      to = kubernetes_config_map.tagged
      id = "NAMESPACE/tagged"
    }
"#;

#[test]
fn ignored_keys_stay_out_of_the_state_and_state_of_version_zero_plans_nothing() {
    let (cluster, mut tagged) = (Cluster::shared(), objects::config_map("tagged", json!({})));
    let namespace = cluster.namespace("state");
    let labels = json!({"audit.test/declared": "1", "audit.test/owner": "finance"});
    tagged["metadata"] = json!({"name": "tagged", "labels": labels, "annotations": {"audit.test/note": "keep"}});
    namespace.create(tagged);
    let project = project_in(Tool::Terraform, &namespace, CONFIGURATION);
    project.apply().success().says("1 imported, 2 added");
    let live = namespace.get("ConfigMap", "tagged")["metadata"].take();
    assert_eq!([&live["labels"], &live["annotations"]], [&labels, &json!({"audit.test/note": "keep"})]);

    let mut state = project.state();
    let [tagged, deployment, service] = &mut state["resources"].as_array_mut().unwrap()[..] else {
        panic!("not three")
    };
    let recorded = &tagged["instances"][0]["attributes"]["metadata"][0];
    assert_eq!(recorded["labels"], json!({"audit.test/declared": "1"}));
    assert!(recorded["annotations"]["audit.test/note"].is_null());

    // As the releases before 2.0 wrote them.
    let resources = "/instances/0/attributes/spec/0/template/0/spec/0/container/0/resources";
    *deployment.pointer_mut(resources).unwrap() = json!([{"limits": [{"cpu": "334m", "memory": ""}], "requests": []}]);
    service["instances"][0]["attributes"]["load_balancer_ingress"] = json!([]);
    for resource in [deployment, service] {
        let instance = resource["instances"][0].as_object_mut().unwrap();
        instance.retain(|key, _| key == "attributes");
        instance.insert("schema_version".to_owned(), 0.into());
        let attributes = instance["attributes"].as_object_mut().unwrap();
        attributes.retain(|key, _| !matches!(key.as_str(), "live_annotations" | "network_endpoint_groups" | "status"));
    }
    project.write_file("terraform.tfstate", state.to_string());
    project.plans_nothing();
}

#[test]
fn data_sources_give_upstreams_values_for_bare_and_missing_objects() {
    let namespace = Cluster::shared().namespace("sources");
    namespace.create(objects::service("bare", "ClusterIP"));
    namespace.create(objects::config_map("bare", json!({})));
    namespace
        .create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bare"}, "data": {"k": "/w=="}}));
    let source = |kind: &str, arguments: &str| {
        format!(
            r#"data "kubernetes_{kind}_v1" "it" {{
              for_each = {{ bare = "NAMESPACE", missing = null }}
              metadata {{
                name      = each.key
                namespace = each.value
              }}
              {arguments}
            }}
            output "{kind}" {{
              value = [for it in data.kubernetes_{kind}_v1.it : [it.metadata, nonsensitive(sensitive(try(it.binary_data, 0)))]]
            }}
            "#
        )
    };
    let sources =
        [source("service", ""), source("config_map", ""), source("secret", r#"binary_data = { k = "", absent = "" }"#)];
    let project = project_in(Tool::Terraform, &namespace, &sources.concat());
    project.use_upstream().apply().success();
    assert_eq!(project.output("secret")[0][1], json!({"k": "/w==", "absent": ""}));
    project.use_ours().plans_nothing();
}
