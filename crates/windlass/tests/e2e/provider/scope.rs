//! Cluster-scoped objects under a provider that has a default namespace.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Stack, verbs, with};
use crate::rig::objects::gadget_crd;
use crate::rig::{Cluster, Namespace};

/// A cluster of its own, since a Node or an APIService with no backend would disturb every other test.
#[test]
fn cluster_scoped_objects_are_created_and_updated_under_a_default_namespace() {
    let cluster = Cluster::private();
    every_kind_that_can_be_created(&cluster);
    the_short_apiregistration_token(&cluster);
    the_example(&cluster);
}

fn the_example(cluster: &Cluster) {
    let stack = Stack::of_example(cluster, "cluster-scoped");
    let objects = [
        ("Namespace", "orchard"),
        ("ClusterRole", "picker"),
        ("CustomResourceDefinition", "regions.example.com"),
        ("example.com/v1/Region", "north"),
        ("APIService", "v1.metrics.example.com"),
        ("Service", "metrics"),
    ];
    let orchard = cluster.within("orchard");
    stack.run("up --yes").success();
    let uids = objects.map(|(kind, name)| orchard.uid(kind, name));

    stack.configure("tier", "gold");
    assert_eq!(verbs(&stack.up_writes()), ["patch"; 6]);
    for ((kind, name), uid) in objects.iter().zip(uids) {
        let metadata = orchard.get(kind, name)["metadata"].take();
        assert_eq!((&metadata["uid"], &metadata["labels"]["tier"]), (&json!(uid), &json!("gold")), "{kind}");
        assert_eq!(metadata["namespace"].is_string(), *kind == "Service", "{kind}");
    }
    stack.assert_quiet();
}

fn the_short_apiregistration_token(cluster: &Cluster) {
    let stack = Stack::of_python(cluster);
    let declare = |token: &str, priority: u32| {
        stack.program(&format!(
            "
        spec = {{'group': 'short.test', 'version': 'v1', 'groupPriorityMinimum': 100, 'versionPriority': {priority}}}
        inputs = {{'apiVersion': '{token}', 'kind': 'APIService', 'metadata': {{'name': 'v1.short.test'}}, 'spec': spec}}
        pulumi.CustomResource('kubernetes:{token}:APIService', 'short', inputs)"
        ))
    };
    declare("apiregistration/v1", 1).up();
    let uid = cluster.uid("APIService", "v1.short.test");
    assert_eq!(verbs(&declare("apiregistration/v1", 2).up_writes()), ["patch"]);
    assert!(declare("apiregistration.k8s.io/v1", 2).up_writes().is_empty());
    let live = cluster.get("APIService", "v1.short.test");
    assert_eq!((&live["metadata"]["uid"], &live["spec"]["versionPriority"]), (&json!(uid), &json!(2)));
}

fn every_kind_that_can_be_created(cluster: &Cluster) {
    let stack = Stack::of_manifests(cluster);
    let kinds = creatable_cluster_scoped_kinds(cluster);
    assert!(kinds.len() > 20, "{kinds:?}");
    let objects = |round: &str, namespace: Option<&Namespace>| -> Vec<Value> {
        let label = |object| with(with(object, "metadata.labels.round", round), "metadata.namespace", json!(namespace));
        kinds.iter().map(|(api_version, kind)| label(smallest(api_version, kind))).collect()
    };
    let live = |object: &Value| {
        let [api_version, kind, name] =
            ["/apiVersion", "/kind", "/metadata/name"].map(|at| object.pointer(at).unwrap());
        let kind = format!("{}/{}", api_version.as_str().unwrap(), kind.as_str().unwrap());
        cluster.get(&kind, name.as_str().unwrap())["metadata"].take()
    };
    stack.declare(&objects("1", None)).run("up --yes").success();
    let created: Vec<_> = objects("1", None).iter().map(live).collect();

    let named = objects("2", Some(&stack.namespace));
    assert_eq!(verbs(&stack.declare(&named).up_writes()), vec!["patch"; kinds.len()]);
    for (updated, created) in named.iter().map(live).zip(created) {
        assert_eq!((&updated["uid"], &updated["labels"]["round"]), (&created["uid"], &json!("2")));
        assert_eq!(updated.get("namespace"), None);
    }
    stack.assert_quiet();
}

/// Those that can be read back, which leaves out the reviews.
fn creatable_cluster_scoped_kinds(cluster: &Cluster) -> BTreeSet<(String, String)> {
    let groups = cluster.request("GET", "/apis", None).success();
    let versions = groups["groups"].as_array().unwrap().iter().map(|group| &group["preferredVersion"]["groupVersion"]);
    let paths = versions.map(|version| format!("/apis/{}", version.as_str().unwrap())).chain(["/api/v1".to_owned()]);
    let mut kinds = BTreeSet::new();
    for list in paths.map(|path| cluster.request("GET", &path, None).success()) {
        for resource in list["resources"].as_array().unwrap() {
            let allows = |verb| resource["verbs"].as_array().unwrap().contains(&json!(verb));
            let is_subresource = resource["name"].as_str().unwrap().contains('/');
            if resource["namespaced"] == false && !is_subresource && allows("create") && allows("get") {
                let [api_version, kind] = [&list["groupVersion"], &resource["kind"]].map(|it| it.as_str().unwrap());
                kinds.insert((api_version.to_owned(), kind.to_owned()));
            }
        }
    }
    kinds
}

fn smallest(api_version: &str, kind: &str) -> Value {
    let spec = |spec| json!({"spec": spec});
    let mut object = match kind {
        "APIService" => json!({"metadata": {"name": "v1.local.test"},
            "spec": {"group": "local.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}}),
        "CertificateSigningRequest" => {
            spec(json!({"request": signing_request(), "signerName": "demo.test/nobody", "usages": ["client auth"]}))
        }
        "ClusterRoleBinding" => {
            json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}})
        }
        "CSIDriver" | "DeviceClass" => spec(json!({})),
        "CSINode" => spec(json!({"drivers": []})),
        "CustomResourceDefinition" => gadget_crd("demo.test", &["v1"]),
        "FlowSchema" => spec(json!({"priorityLevelConfiguration": {"name": "catch-all"}})),
        "IngressClass" => spec(json!({"controller": "demo.test/nobody"})),
        "IPAddress" => json!({"metadata": {"name": "192.0.2.9"},
            "spec": {"parentRef": {"group": "demo.test", "resource": "gadgets", "name": "none"}}}),
        "PersistentVolume" => spec(
            json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/none"}}),
        ),
        "PriorityClass" => json!({"value": 7}),
        "PriorityLevelConfiguration" => {
            spec(json!({"type": "Limited", "limited": {"limitResponse": {"type": "Reject"}}}))
        }
        "ResourceSlice" => spec(
            json!({"driver": "demo.test", "allNodes": true, "pool": {"name": "a", "generation": 1, "resourceSliceCount": 1}}),
        ),
        "RuntimeClass" => json!({"handler": "none"}),
        "ServiceCIDR" => spec(json!({"cidrs": ["198.51.100.0/24"]})),
        "StorageClass" => json!({"provisioner": "demo.test/nobody"}),
        "ValidatingAdmissionPolicy" => {
            let rule =
                json!({"apiGroups": ["none.test"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]});
            spec(json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]}))
        }
        "ValidatingAdmissionPolicyBinding" => spec(json!({"policyName": "sample", "validationActions": ["Warn"]})),
        "VolumeAttachment" => {
            spec(json!({"attacher": "demo.test", "nodeName": "sample", "source": {"persistentVolumeName": "sample"}}))
        }
        "VolumeAttributesClass" => json!({"driverName": "demo.test", "parameters": {"speed": "low"}}),
        _ => json!({}),
    };
    if object["metadata"].is_null() {
        object["metadata"] = json!({"name": "sample"});
    }
    with(with(object, "apiVersion", api_version), "kind", kind)
}

fn signing_request() -> String {
    let request = rcgen::CertificateParams::default().serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap();
    BASE64_STANDARD.encode(request.pem().unwrap())
}
