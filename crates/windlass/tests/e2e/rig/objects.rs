//! The smallest valid objects of common kinds, with no namespace. Pods are labelled `app: <name>`.

use serde_json::{Value, json};

fn object(api_version: &str, kind: &str, name: &str, field: &str, content: Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, field: content })
}

fn template(name: &str, image: &str) -> Value {
    json!({ "metadata": { "labels": { "app": name } }, "spec": { "containers": [{ "name": "app", "image": image }] } })
}

pub fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, "data", data)
}

pub fn pod(name: &str, image: &str) -> Value {
    let mut template = template(name, image);
    let mut pod = object("v1", "Pod", name, "spec", template["spec"].take());
    pod["metadata"]["labels"] = template["metadata"]["labels"].take();
    pod
}

/// A Deployment, StatefulSet or DaemonSet.
pub fn workload(kind: &str, name: &str, image: &str) -> Value {
    let spec = json!({ "selector": { "matchLabels": { "app": name } }, "template": template(name, image) });
    object("apps/v1", kind, name, "spec", spec)
}

pub fn deployment(name: &str, image: &str, replicas: u32) -> Value {
    let mut deployment = workload("Deployment", name, image);
    deployment["spec"]["replicas"] = replicas.into();
    deployment
}

/// A Job that is not retried.
pub fn job(name: &str, image: &str) -> Value {
    let mut template = template(name, image);
    template["spec"]["restartPolicy"] = "Never".into();
    object("batch/v1", "Job", name, "spec", json!({ "backoffLimit": 0, "template": template }))
}

/// A Service of the given type on port 80, for the pods of the same name.
pub fn service(name: &str, kind: &str) -> Value {
    object(
        "v1",
        "Service",
        name,
        "spec",
        json!({ "type": kind, "selector": { "app": name }, "ports": [{ "port": 80 }] }),
    )
}

/// An Ingress for the Service of the same name.
pub fn ingress(name: &str) -> Value {
    let backend = json!({ "service": { "name": name, "port": { "number": 80 } } });
    object("networking.k8s.io/v1", "Ingress", name, "spec", json!({ "defaultBackend": backend }))
}

pub fn claim(name: &str) -> Value {
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    object("v1", "PersistentVolumeClaim", name, "spec", spec)
}

/// The CRD of `Gadget`: namespaced, free-form, with a status subresource, stored at the first of `versions`.
pub fn gadget_crd(group: &str, versions: &[&str]) -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = |name: &&str| {
        json!({
            "name": name, "served": true, "storage": *name == versions[0], "schema": schema,
            "subresources": { "status": {} },
        })
    };
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": { "kind": "Gadget", "plural": "gadgets" },
        "versions": versions.iter().map(version).collect::<Value>(),
    });
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("gadgets.{group}"), "spec", spec)
}

pub fn gadget(api_version: &str, name: &str, spec: Value) -> Value {
    object(api_version, "Gadget", name, "spec", spec)
}

/// Whether the object has this condition, with the status `True`.
pub fn has_condition(object: &Value, kind: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == kind && condition["status"] == "True")
}
