use serde_json::json;

use super::{DESTROY, Shop, UP, release};
use crate::charts::helm_3;
use crate::rig::{Cluster, unique};

#[test]
fn an_uninstall_that_takes_others_objects_needs_consent_and_the_releases_own_do_not() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let shop = Shop::new(&cluster, &space, &helm_3());
    std::fs::rename(shop.workspace.path("chart/crds/gadgets.yaml"), shop.workspace.path("chart/templates/crd.yaml"))
        .unwrap();
    let own = unique("own");
    let gadget = format!("kubernetes:{}/v1:Gadget", shop.group);
    shop.declare(json!({
        "own": {"type": "kubernetes:core/v1:Namespace", "properties": {"metadata": {"name": own}}},
        "web": release(json!({"namespace": "${own.metadata.name}"})),
        "gadget": {"type": gadget, "properties": {"metadata": {"name": "ours"}}, "options": {"dependsOn": ["${web}"]}},
    }));
    shop.run(["up", "--yes"]).success().never_says("must be installed first");

    let path = format!("/apis/{}/v1/namespaces/{space}/gadgets", shop.group);
    let theirs = json!({"apiVersion": format!("{}/v1", shop.group), "kind": "Gadget", "metadata": {"name": "theirs"}});
    cluster.request("POST", &path, Some(&theirs)).success();
    let mark = cluster.mark();
    std::fs::remove_file(shop.workspace.path("chart/templates/crd.yaml")).unwrap();
    shop.run(UP).failure().says("no longer has the CustomResourceDefinition").says("--allow-cascade");
    shop.run(DESTROY).failure().says("--allow-cascade").says("theirs").never_says("from Helm");
    assert!(cluster.writes_since(mark).is_empty());
    cluster.request("DELETE", &format!("{path}/theirs"), None).success();
    shop.run(DESTROY).success();
    assert!(!cluster.exists("Namespace", &own));
}

#[test]
fn helm_reaches_only_the_providers_cluster_and_a_missing_helm_is_named() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let mut shop = Shop::new(&cluster, &space, &helm_3());
    shop.declare(json!({"web": release(json!({"createNamespace": true}))}));
    let closed = crate::rig::Port::reserve();
    shop.workspace.set_env("HELM_KUBEAPISERVER", format!("https://{}", closed.address));
    let mark = cluster.mark();
    // From another folder, the chart is still found beside the project file.
    shop.run(["up", "--sandbox", "-C", "chart"]).success().says("rehearsal succeeded");
    assert!(cluster.requests_since(mark).is_empty());

    let empty = shop.workspace.home();
    shop.workspace.remove_env("WINDLASS_HELM").set_env("PATH", &empty).set_env("WINDLASS_CACHE", &empty);
    shop.run(UP).failure().says("helm is not on PATH").says("set WINDLASS_HELM");
}

#[test]
fn an_object_that_a_release_takes_over_from_the_stack_is_not_pruned() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let shop = Shop::new(&cluster, &space, &helm_3());
    let properties = json!({"metadata": {"name": "web-settings"}});
    shop.declare(json!({"settings": {"type": "kubernetes:core/v1:ConfigMap", "properties": properties}}));
    shop.run(UP).success();
    let uid = space.uid("ConfigMap", "web-settings");
    shop.declare(json!({"web": release(json!({"takeOwnership": true}))}));
    shop.run(UP).success();
    assert_eq!(space.uid("ConfigMap", "web-settings"), uid);
}

#[test]
fn a_secret_never_reaches_a_post_renderers_command_line() {
    let cluster = Cluster::shared();
    let shop = Shop::new(&cluster, &cluster.namespace("shop"), &helm_3());
    let renderer = json!({"command": "cat", "args": [{"fn::secret": "hunter2"}]});
    let properties = json!({"chart": "./chart", "postRenderer": renderer});
    shop.declare(json!({"web": {"type": "kubernetes:helm.sh/v4:Chart", "properties": properties}}));
    shop.run(["preview"]).failure().says("`postRenderer` cannot hold a secret").never_says("hunter2");
}
