//! What a change to an immutable field replaces, and what it spares.

use serde_json::json;

use super::{Project, Tool, manifest};
use crate::rig::{Cluster, objects, unique};

#[test]
fn a_replaced_class_spares_its_claim_and_what_holds_data_is_never_replaced_unasked() {
    let cluster = Cluster::shared();
    let (space, mut project) = (cluster.namespace("replacing"), Project::new(Tool::Terraform, &cluster));
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": unique("class")},
        "provisioner": "demo.test/disks", "parameters": {"type": "${var.later ? 3 : 2}"},
    });
    let mut database = objects::workload("StatefulSet", "database", "sim/ok");
    database["spec"]["replicas"] = 0.into();
    database["spec"]["serviceName"] = "${var.service}".into();
    let door = objects::service("door", "${var.later ? local.exposed : local.inner}");
    let user = objects::config_map(
        "user",
        json!({"port": "${try(kubernetes_manifest.door.object.spec.ports[0].nodePort, 0)}"}),
    );
    let manifests = [("class", class), ("database", database), ("door", door), ("user", user)];
    project.write(format!(
        r#"variable "later" {{ default = false }}
        variable "service" {{ default = "first" }}
        locals {{
          inner = "ClusterIP"
          exposed = "NodePort"
        }}
        {}{}
        resource "terraform_data" "whole" {{ input = kubernetes_manifest.class.object }}
        resource "terraform_data" "image" {{ input = var.service }}
        resource "kubernetes_persistent_volume_claim_v1" "disk" {{
          metadata {{
            name = "disk"
            namespace = "{space}"
          }}
          spec {{
            access_modes = ["ReadWriteOnce"]
            storage_class_name = kubernetes_manifest.class.object.metadata.name
            resources {{ requests = {{ storage = "1Gi" }} }}
          }}
          wait_until_bound = false
        }}
        resource "kubernetes_stateful_set_v1" "typed" {{
          metadata {{
            name = "typed"
            namespace = "{space}"
          }}
          spec {{
            replicas = 0
            service_name = "typed"
            selector {{ match_labels = {{ app = "typed" }} }}
            template {{
              metadata {{ labels = {{ app = "typed" }} }}
              spec {{
                container {{
                  name = "main"
                  image = "sim/ok:${{var.later}}"
                }}
              }}
            }}
            volume_claim_template {{
              metadata {{ name = "data" }}
              spec {{
                access_modes = ["ReadWriteOnce"]
                resources {{ requests = {{ storage = var.later ? "1Gi" : "2Gi" }} }}
              }}
            }}
          }}
        }}"#,
        manifests.map(|(name, object)| manifest(name, &space, object, "")).concat(),
        manifest("job", &space, objects::job("job", "sim/ok:${terraform_data.image.output}"), ""),
    ));
    project.apply().success();
    let uids = || [space.uid("PersistentVolumeClaim", "disk"), space.uid("StatefulSet", "typed")];
    let before = uids();

    project.set_env("TF_VAR_later", "true");
    project.apply().success().says("1 added").says("1 destroyed").says("will leave `volume_claim_template`");
    assert_eq!(uids(), before);
    assert_eq!(space.get("StatefulSet", "typed")["spec"]["template"]["spec"]["containers"][0]["image"], "sim/ok:true");
    let port = space.get("Service", "door")["spec"]["ports"][0]["nodePort"].to_string();
    assert_eq!(space.get("ConfigMap", "user")["data"]["port"], port);

    project.set_env("TF_VAR_service", "second");
    let refused = project.plan().exits_with(1).says("database cannot be updated").says("terraform taint");
    refused.says("job may have to be replaced");
}
