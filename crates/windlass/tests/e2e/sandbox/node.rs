//! What the simulated node does, as Kubernetes' own controllers see it.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::objects::{claim, deployment, has_condition, ingress, job, pod, service, workload};
use crate::rig::{Cluster, Namespace, consistently, eventually, unique};

const A_MOMENT: Duration = Duration::from_millis(600);

fn on_both_versions(prefix: &str, test: impl Fn(&Namespace)) {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        test(&cluster.namespace(prefix));
    }
}

fn is_ready(pod: &Value) -> bool {
    has_condition(pod, "Ready")
}

#[test]
fn each_shared_cluster_is_of_its_pinned_version() {
    for (cluster, version) in [(Cluster::shared(), "v1.34.3"), (Cluster::shared_1_21(), "v1.21.2")] {
        assert_eq!(cluster.request("GET", "/version", None).success()["gitVersion"], version);
    }
}

#[test]
fn workloads_become_ready_get_endpoints_and_can_be_deleted() {
    on_both_versions("workloads", |space| {
        space.create(deployment("web", "sim/ok:1", 40));
        space.create(service("web", "ClusterIP"));
        let mut agent = workload("DaemonSet", "agent", "sim/ok:1");
        agent["spec"]["template"]["spec"]["hostNetwork"] = true.into();
        agent["spec"]["template"]["spec"]["containers"][0]["ports"] =
            json!([{ "containerPort": 19_100, "hostPort": 19_100 }]);
        space.create(agent);
        let mut store = workload("StatefulSet", "store", "sim/ok:1");
        store["spec"]["replicas"] = 2.into();
        store["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
        space.create(store);

        space.wait_for("Deployment", "web", |web| web["status"]["availableReplicas"] == 40);
        space.wait_for("DaemonSet", "agent", |agent| agent["status"]["numberAvailable"] == 1);
        space.wait_for("StatefulSet", "store", |store| store["status"]["readyReplicas"] == 2);
        space.wait_for("Endpoints", "web", |endpoints| {
            let addresses = endpoints["subsets"][0]["addresses"].as_array().into_iter().flatten();
            addresses.map(|address| address["ip"].as_str()).collect::<HashSet<_>>().len() == 40
        });

        for (kind, name) in [("Deployment", "web"), ("DaemonSet", "agent"), ("StatefulSet", "store")] {
            space.delete(kind, name);
        }
        eventually("the pods to go", || space.list("Pod").is_empty());
    });
}

#[test]
fn held_pods_wait_for_their_own_or_their_namespaces_release() {
    on_both_versions("held", |space| {
        for name in ["first", "second"] {
            space.create(pod(name, "sim/held"));
            assert!(!is_ready(&space.wait_for("Pod", name, |pod| pod["status"]["phase"] == "Running")));
        }
        space.annotate("Pod", "first", "sim/released", "true");
        space.wait_for("Pod", "first", is_ready);
        consistently(A_MOMENT, "the other pod is held", || !is_ready(&space.get("Pod", "second")));

        space.release_pods();
        space.create(pod("third", "sim/held"));
        space.wait_for("Pod", "second", is_ready);
        space.wait_for("Pod", "third", is_ready);
    });
}

#[test]
fn broken_images_say_why_in_status_and_events() {
    on_both_versions("broken", |space| {
        let waiting = |name: &str, image: &str, reason: &str| {
            space.create(pod(name, image));
            space.wait_for("Pod", name, |pod| {
                pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == reason
            })
        };
        assert_eq!(waiting("missing", "sim/missing", "ImagePullBackOff")["status"]["phase"], "Pending");
        let crashed = waiting("crash", "sim/crash", "CrashLoopBackOff");
        let exit = &crashed["status"]["containerStatuses"][0]["lastState"]["terminated"];
        assert_eq!((&exit["exitCode"], &exit["message"]), (&json!(7), &json!("bad setting")));
        for (name, reason) in [("missing", "Failed"), ("crash", "BackOff")] {
            let warns = |event: &Value| event["involvedObject"]["name"] == name && event["reason"] == reason;
            eventually("a warning event", || space.list("Event").iter().any(warns));
        }
    });
}

#[test]
fn jobs_complete_or_fail_by_image() {
    on_both_versions("jobs", |space| {
        space.create(job("done", "sim/done"));
        space.create(job("fails", "sim/fail"));
        let mut restarts = job("restarts", "sim/fail");
        restarts["spec"]["backoffLimit"] = 2.into();
        restarts["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure".into();
        space.create(restarts);
        for (name, condition) in [("done", "Complete"), ("fails", "Failed"), ("restarts", "Failed")] {
            space.wait_for("Job", name, |job| has_condition(job, condition));
        }
    });
}

#[test]
fn load_balancers_and_ingresses_get_an_address_unless_held() {
    on_both_versions("addresses", |space| {
        let has_address = |object: &Value| object["status"]["loadBalancer"]["ingress"][0]["ip"] == "203.0.113.1";
        for (kind, mut object) in [("Service", service("gate", "LoadBalancer")), ("Ingress", ingress("gate"))] {
            object["metadata"]["annotations"] = json!({ "sim/held": "true" });
            space.create(object);
            consistently(A_MOMENT, "it has no address", || !has_address(&space.get(kind, "gate")));
            space.annotate(kind, "gate", "sim/held", Value::Null);
            space.wait_for(kind, "gate", has_address);
        }
    });
}

#[test]
fn a_request_for_endpoint_groups_is_answered() {
    let space = Cluster::shared().namespace("neg");
    space.create(service("web", "ClusterIP"));
    space.annotate("Service", "web", "cloud.google.com/neg", r#"{"exposed_ports":{"80":{}}}"#);
    let group = format!(r#""80":"k8s1-0a1b2c3d-{space}-web-80-"#);
    space.wait_for("Service", "web", |web| {
        web["metadata"]["annotations"]["cloud.google.com/neg-status"].as_str().is_some_and(|text| text.contains(&group))
    });
}

#[test]
fn a_claim_is_bound_and_its_volume_reclaimed() {
    on_both_versions("claims", |space| {
        space.create(claim("data"));
        let bound = space.wait_for("PersistentVolumeClaim", "data", |claim| claim["status"]["phase"] == "Bound");
        assert_eq!(bound["status"]["capacity"]["storage"], "1Gi");
        space.delete("PersistentVolumeClaim", "data");
        space.wait_until_gone("PersistentVolume", bound["spec"]["volumeName"].as_str().unwrap());
    });
}

#[test]
fn a_late_binding_claim_waits_for_its_pod() {
    on_both_versions("late", |space| {
        let class = unique("late");
        space.create(json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": { "name": class },
            "provisioner": "disks.demo.test", "volumeBindingMode": "WaitForFirstConsumer",
        }));
        let mut data = claim("data");
        data["spec"]["storageClassName"] = class.into();
        space.create(data);
        consistently(A_MOMENT, "the claim waits", || {
            space.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Pending"
        });

        let mut user = pod("user", "sim/ok");
        user["spec"]["volumes"] = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }]);
        space.create(user);
        space.wait_for("Pod", "user", is_ready);
        space.wait_for("PersistentVolumeClaim", "data", |claim| claim["status"]["phase"] == "Bound");
    });
}

#[test]
fn reclaiming_a_host_path_volume_leaves_the_real_files() {
    // Kubernetes only ever deletes host paths under /tmp.
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let file = folder.path().join("precious");
    fs::write(&file, "").unwrap();
    on_both_versions("host-path", |space| {
        let name = unique("disk");
        space.create(json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name },
            "spec": {
                "storageClassName": name, "capacity": { "storage": "1Gi" }, "accessModes": ["ReadWriteOnce"],
                "persistentVolumeReclaimPolicy": "Delete", "hostPath": { "path": folder.path() },
            },
        }));
        space.wait_for("PersistentVolume", &name, |volume| volume["status"]["phase"] == "Available");
        let mut data = claim("data");
        data["spec"]["storageClassName"] = name.as_str().into();
        space.create(data);
        let bound = space.wait_for("PersistentVolumeClaim", "data", |claim| claim["status"]["phase"] == "Bound");
        assert_eq!(bound["spec"]["volumeName"], name);
        space.delete("PersistentVolumeClaim", "data");
        space.wait_until_gone("PersistentVolume", &name);
        assert!(file.exists());
    });
}
