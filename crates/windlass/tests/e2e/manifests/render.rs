//! `windlass render`, for every kind of program.

use serde_json::{Value, json};

use super::differential::read_by_kubectl;
use crate::rig::objects::{config_map, deployment, gadget, gadget_crd, service};
use crate::rig::{Cluster, Output, Workspace};
use crate::sdk::Language;

/// The start of Pulumi's marker for an unknown value.
pub const MARKER: &str = "04da6b54";

/// The objects on standard output, as kubectl reads them.
pub fn rendered(workspace: &Workspace, output: &Output) -> Vec<Value> {
    workspace.write_file("rendered.out", &output.stdout);
    read_by_kubectl(workspace, "rendered.out")
}

pub fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn manifests_render_in_order_with_no_cluster_and_no_state_and_secrets_masked() {
    let workspace = Workspace::without_cluster();
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"x": "canary"}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    let mut dials = config_map("dials", json!({"mode": "yes"}));
    dials["metadata"]["annotations"] = json!({"config.kubernetes.io/depends-on": "/namespaces/shop/Service/gate"});
    dials["metadata"]["namespace"] = "shop".into();
    let mut gate = service("gate", "ClusterIP");
    gate["metadata"]["namespace"] = "shop".into();
    let (one, web) = (gadget("demo.test/v1", "one", json!({})), deployment("web", "sim/ok:1", 1));
    workspace
        .write_manifests("app.yaml", &[one, web, dials, gate, secret, gadget_crd("demo.test", &["v1"]), namespace]);
    let render = |flags: &str| workspace.run(format!("render --manifests app.yaml --namespace shop{flags}").split(' '));

    let masked = render("").success().never_says("canary").never_says("Y2FuYXJ5").stderr_has("--show-secrets");
    let objects = rendered(&workspace, &masked);
    assert_eq!(names(&objects), ["shop", "gadgets.demo.test", "keys", "gate", "dials", "web", "one"]);
    let namespaces: Vec<_> = objects.iter().map(|object| object["metadata"]["namespace"].as_str()).collect();
    assert_eq!(namespaces, [[None; 2].as_slice(), &[Some("shop"); 5]].concat());
    assert_eq!([&objects[2]["data"]["x"], &objects[4]["data"]["mode"]], ["[secret]", "yes"]);
    let clear = render(" --show-secrets").success();
    assert_eq!(clear.stdout, masked.stdout.replace("\"[secret]\"", "Y2FuYXJ5"));
    assert_eq!(clear.stderr, "");
    assert!(workspace.stored_files().is_empty());

    workspace.write_file("app.yaml", "a: 1\nb: c: d\n");
    assert_eq!(render("").failure().says("app.yaml:2:5").stdout, "");
}

#[test]
fn a_rendering_takes_names_and_outputs_from_the_state_and_asks_the_cluster_only_for_reads() {
    let cluster = Cluster::shared();
    let (shop, workspace) = (cluster.namespace("render"), Workspace::new(&cluster));
    shop.create(config_map("theirs", json!({"colour": "green"})));
    workspace.write_project_file(&format!(
        "yaml
config:
  kubernetes:namespace: {{value: {shop}}}
resources:
  gate:
    type: kubernetes:core/v1:Service
    properties: {{spec: {{ports: [{{port: 80}}]}}}}
  theirs:
    type: kubernetes:core/v1:ConfigMap
    get: {{id: {shop}/theirs}}
  address:
    type: kubernetes:core/v1:ConfigMap
    properties: {{metadata: {{name: address}}, data: {{ip: '${{gate.spec.clusterIP}}'}}}}
  copy:
    type: kubernetes:core/v1:ConfigMap
    properties: {{metadata: {{name: copy}}, data: {{colour: '${{theirs.data.colour}}'}}}}"
    ));
    let mark = cluster.mark();
    let first = workspace.run(["render"]).success().never_says(MARKER).never_says("[unknown]");
    let first = first.stderr_has("ConfigMap address").stderr_has("only an update can tell the value of `data.ip`");
    let objects = rendered(&workspace, &first);
    assert_eq!((objects.len(), &objects[1]["data"]["colour"]), (2, &json!("green")));
    assert!(cluster.requests_since(mark).iter().all(|request| request.verb == "get"));
    workspace.run(["render", "--stack", "typo"]).exits_with(6);

    workspace.run(["stack", "init", "dev"]).success();
    workspace.run(["up", "--skip-preview"]).success();
    let gate = shop.list("Service").remove(0);
    let stored = workspace.stored_files();
    std::fs::remove_file(workspace.kubeconfig_path()).unwrap();
    let later = workspace.run(["render"]).success().stderr_has("its fields are not known").stderr_has("ConfigMap copy");
    let objects = rendered(&workspace, &later);
    assert_eq!(names(&objects), [gate["metadata"]["name"].as_str().unwrap(), "address"]);
    assert_eq!(objects[1]["data"]["ip"], gate["spec"]["clusterIP"]);
    assert_eq!(workspace.stored_files(), stored);
}

#[test]
fn a_program_on_an_sdk_renders_only_its_objects_on_standard_output() {
    let workspace = Workspace::without_cluster();
    workspace.init_project(Language::JavaScript);
    let program = r#"
        const pulumi = require("@pulumi/pulumi"), k8s = require("@pulumi/kubernetes");
        console.log("chatter");
        const other = new pulumi.dynamic.Resource({create: async () => ({id: "1"})}, "other", {kubeconfig: undefined});
        const provider = new k8s.Provider("later", {kubeconfig: other.kubeconfig, namespace: "shop"});
        new k8s.core.v1.ConfigMap("a", {metadata: {name: "dials"}, data: {key: pulumi.secret("canary")}}, {provider});
        new k8s.core.v1.ConfigMap("b", {metadata: {name: "plain"}});
        new k8s.core.v1.NamespacePatch("label", {metadata: {name: "default", labels: {a: "b"}}});
    "#;
    workspace.write_program(Language::JavaScript, program);
    let output = workspace.run(["render"]).success().never_says("canary").never_says(MARKER).stderr_has("chatter");
    let output = output.stderr_has("other: left out: it is not a Kubernetes object").stderr_has("it is a patch");
    let objects = rendered(&workspace, &output);
    assert_eq!(names(&objects), ["plain", "dials"]);
    assert_eq!([&objects[0]["metadata"]["namespace"], &objects[1]["data"]["key"]], ["default", "[secret]"]);
}
