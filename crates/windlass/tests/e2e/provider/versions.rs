//! A new API version is an update of the same object.

use serde_json::{Value, json};

use super::{Stack, verbs, with};
use crate::rig::objects::{gadget, gadget_crd, ingress};
use crate::rig::{Cluster, eventually};

const OLD_INGRESS: &str = "networking.k8s.io/v1beta1";

#[test]
fn a_protected_auto_named_ingress_moves_to_v1_in_one_run() {
    let stack = Stack::of_example(&Cluster::shared_1_21(), "api-version-move");
    stack.up().says("unavailable in v1.22+; use networking.k8s.io/v1 Ingress");
    let before = stack.outputs();

    let mark = stack.cluster.mark();
    stack.configure("moved", "true").run("up --yes").success().says("1 to update");
    let writes = stack.cluster.writes_since(mark);
    assert!(matches!(&writes[..], [write] if write.uri.starts_with("/apis/networking.k8s.io/v1/")), "{writes:?}");
    assert_eq!(stack.outputs(), before);
    let live = stack.namespace.get("Ingress", before["name"].as_str().unwrap());
    assert_eq!((&live["metadata"]["uid"], &live["spec"]), (&before["uid"], &ingress("web")["spec"]));
    stack.assert_quiet();
}

#[test]
fn an_ingress_moves_to_v1_however_it_was_first_written() {
    let cluster = Cluster::shared_1_21();
    let old = |api_version: &str| {
        json!({"apiVersion": api_version, "kind": "Ingress", "metadata": {"name": "web"},
               "spec": {"backend": {"serviceName": "old", "servicePort": 80}, "tls": [{"secretName": "dropped"}]}})
    };
    let ways = ["ours", "create", "client-side", "server-side"];
    for (way, api_version) in ways.into_iter().flat_map(|way| [(way, OLD_INGRESS), (way, "extensions/v1beta1")]) {
        let stack = Stack::of_manifests(&cluster);
        let (namespace, old) = (&stack.namespace, old(api_version));
        match way {
            "create" => drop(namespace.create(old.clone())),
            "server-side" => drop(namespace.apply("theirs", old.clone())),
            "client-side" => {
                cluster.kubectl_with_input(["apply", "-n", &namespace.name, "-f", "-"], &old.to_string()).success();
            }
            _ => drop(stack.declare(&[old]).up()),
        }
        if way != "ours" {
            stack.run(&format!("import kubernetes:{api_version}:Ingress web {namespace}/web --yes")).success();
        }
        let uid = namespace.uid("Ingress", "web");
        stack.declare(&[ingress("web")]).run("up --yes").success();
        let live = namespace.get("Ingress", "web");
        assert_eq!((&live["metadata"]["uid"], &live["spec"]), (&json!(uid), &ingress("web")["spec"]), "{way}");
        stack.assert_quiet();
    }
}

fn autoscaler(api_version: &str, mut spec: Value) -> Value {
    spec["scaleTargetRef"] = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    spec["maxReplicas"] = 3.into();
    json!({"apiVersion": api_version, "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec})
}

#[test]
fn built_in_and_custom_kinds_move_with_no_alias_even_once_the_old_version_is_gone() {
    for fate in ["served", "not served", "removed"] {
        let stack = Stack::of_manifests(&Cluster::shared());
        let (cluster, namespace) = (&stack.cluster, &stack.namespace);
        let group = stack.install_gadgets(&["v1", "v1beta1"], |_| {});
        let kinds = ["HorizontalPodAutoscaler".to_owned(), format!("{group}/v1/Gadget")];
        stack.declare(&[
            autoscaler("autoscaling/v1", json!({"targetCPUUtilizationPercentage": 60})),
            gadget(&format!("{group}/v1beta1"), "web", json!({"size": 1, "dropped": true})),
        ]);
        stack.up();
        let uids = kinds.clone().map(|kind| namespace.uid(&kind, "web"));

        if fate != "served" {
            let unserved = with(gadget_crd(&group, &["v1", "v1beta1"]), "spec.versions.1.served", false);
            cluster.install_crd(if fate == "removed" { gadget_crd(&group, &["v1"]) } else { unserved });
            let path = format!("/apis/{group}/v1beta1");
            eventually("the old version to go", || cluster.request("GET", &path, None).status == 404);
            stack.run("refresh --yes --expect-no-changes").success();
            stack.preview().says(&format!("it is served in {group}/v1"));
        }
        let metric = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}});
        let metrics = json!([{"type": "Resource", "resource": metric}]);
        stack.declare(&[
            autoscaler("autoscaling/v2", json!({"metrics": metrics})),
            gadget(&format!("{group}/v1"), "web", json!({"size": 2})),
        ]);
        assert_eq!(stack.plan(), ["update web", "update web"]);
        let writes = stack.up_writes();
        // The server refuses an object with a field set of a removed version, until a patch has relabelled that.
        assert_eq!(verbs(&writes), vec!["patch"; if fate == "removed" { 4 } else { 2 }], "{fate}");
        let paths = ["/apis/autoscaling/v2/".to_owned(), format!("/apis/{group}/v1/")];
        assert!(paths.iter().all(|path| writes.iter().any(|write| write.uri.starts_with(path))), "{writes:?}");
        assert_eq!(kinds.clone().map(|kind| namespace.uid(&kind, "web")), uids);
        assert_eq!(namespace.get(&kinds[0], "web")["spec"]["metrics"], metrics);
        assert_eq!(namespace.get(&kinds[1], "web")["spec"], json!({"size": 2}), "{fate}");
        stack.assert_quiet();
    }
}

#[test]
fn a_version_that_the_cluster_has_removed_is_refused_with_its_successor() {
    let stack = Stack::of_manifests(&Cluster::shared());
    stack.declare(&[with(ingress("web"), "apiVersion", OLD_INGRESS)]);
    stack.run("preview").failure().says("it is served in networking.k8s.io/v1");
}

#[test]
fn unchanged_objects_that_are_checked_by_one_list_still_get_their_deprecation_warning() {
    let stack = Stack::of_manifests(&Cluster::shared_1_21());
    let role = |index| json!({"apiVersion": "rbac.authorization.k8s.io/v1beta1", "kind": "Role", "metadata": {"name": format!("r{index}")}});
    stack.declare(&(0..8).map(role).collect::<Vec<_>>());
    stack.up().success();
    stack.preview().says("v1beta1 Role is deprecated");
}

#[test]
fn deprecation_warnings_can_be_silenced() {
    let mut stack = Stack::of_manifests(&Cluster::shared_1_21());
    let spec = json!({"backend": {"serviceName": "web", "servicePort": 80}});
    stack.declare(&[with(with(ingress("web"), "apiVersion", OLD_INGRESS), "spec", spec)]);
    stack.preview().says("deprecated");
    stack.workspace.set_env("PULUMI_K8S_SUPPRESS_DEPRECATION_WARNINGS", "true");
    stack.preview().never_says("deprecated");
}
