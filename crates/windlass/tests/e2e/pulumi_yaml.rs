//! Pulumi YAML against a real cluster. The language itself is covered by its crate's tests.

use serde_json::json;

use crate::rig::objects::{config_map, gadget_crd};
use crate::rig::{Cluster, Namespace, Workspace, unique};

const UP: [&str; 3] = ["up", "--yes", "--skip-preview"];

fn project(cluster: &Cluster, namespace: &Namespace, program: &str) -> Workspace {
    let workspace = Workspace::new(cluster);
    write(&workspace, program);
    workspace.run(["stack", "init", "dev"]).success();
    workspace.run(["config", "set", "kubernetes:namespace", &namespace.name]).success();
    workspace
}

/// The program starts on line 3 of the project file.
fn write(workspace: &Workspace, program: &str) {
    workspace.write_project_file(&format!("yaml{program}"));
}

#[test]
fn a_program_goes_through_preview_update_and_destroy() {
    let program = "
config:
  replicas: {type: integer, default: 1}
  password: {type: string, secret: true}
variables:
  labels: {app: '${pulumi.project}'}
resources:
  web:
    type: kubernetes:apps/v1:Deployment
    properties:
      metadata: {name: web}
      spec:
        replicas: ${replicas}
        selector: {matchLabels: '${labels}'}
        template:
          metadata: {labels: '${labels}', annotations: {login: '${login.metadata.uid}'}}
          spec:
            containers: [{name: web, image: nginx, envFrom: [{secretRef: {name: '${login.metadata.name}'}}]}]
  login:
    type: kubernetes:core/v1:Secret
    properties:
      stringData: {url: 'db://admin:${password}@db'}
outputs:
  ready: ${web.status.readyReplicas}
  url: {fn::fromBase64: '${login.data.url}'}";
    let cluster = Cluster::shared();
    let shop = cluster.namespace("shop");
    let workspace = project(&cluster, &shop, program);
    workspace.run(["install"]).success();
    workspace.run(["config", "set", "--secret", "password", "hunter2"]).success();
    workspace.run(["config", "set", "replicas", "2"]).success();

    let mark = cluster.mark();
    workspace.run(["preview", "--diff"]).success().says("[unknown]").never_says("hunter2");
    assert!(cluster.writes_since(mark).is_empty());
    workspace.run(UP).success().never_says("hunter2");
    let pod = &shop.get("Deployment", "web")["spec"]["template"];
    let login = pod["spec"]["containers"][0]["envFrom"][0]["secretRef"]["name"].as_str().unwrap();
    assert_eq!(pod["metadata"]["annotations"]["login"], shop.uid("Secret", login));
    let outputs = workspace.run(["stack", "output", "--json", "--show-secrets"]).success().json();
    assert_eq!(outputs, json!({"ready": 2, "url": "db://admin:hunter2@db"}));
    assert!(workspace.stored_files().values().all(|content| !content.contains("hunter2")));
    workspace.run(["preview", "--expect-no-changes"]).success();

    let mark = cluster.mark();
    workspace.run(["destroy", "--yes", "--skip-preview"]).success();
    let deleted: Vec<_> = cluster.writes_since(mark).into_iter().map(|write| write.resource).collect();
    assert_eq!(deleted, ["deployments", "secrets"]);
}

#[test]
fn providers_reads_patches_custom_resources_and_functions_work() {
    let cluster = Cluster::shared();
    let (shop, apart, group) = (cluster.namespace("shop"), cluster.namespace("apart"), unique("yaml") + ".test");
    cluster.install_crd(gadget_crd(&group, &["v1"]));
    apart.create(config_map("theirs", json!({"colour": "red"})));
    let program = format!(
        "
variables:
  decoded:
    fn::invoke:
      function: kubernetes:yaml:decode
      arguments: {{text: '{{apiVersion: v1, kind: Pod}}'}}
      return: result
resources:
  cluster:
    type: pulumi:providers:kubernetes
    defaultProvider: true
    properties: {{namespace: {apart}, enableServerSideApply: true}}
  theirs:
    type: kubernetes:core/v1:ConfigMap
    get: {{id: {apart}/theirs}}
  mark:
    type: kubernetes:core/v1:ConfigMapPatch
    properties: {{metadata: {{name: '${{theirs.metadata.name}}', labels: {{seen: yes}}}}}}
  gadget:
    type: kubernetes:apiextensions.k8s.io:CustomResource
    properties:
      apiVersion: {group}/v1
      kind: Gadget
      metadata: {{name: gadget}}
      spec: {{colour: '${{theirs.data.colour}}', of: '${{decoded[0].kind}}', source: '${{theirs}}'}}"
    );
    project(&cluster, &shop, &program).run(["up", "--yes"]).success();
    assert_eq!(apart.get("ConfigMap", "theirs")["metadata"]["labels"], json!({"seen": "yes"}));
    let gadget = apart.request("GET", &format!("/apis/{group}/v1/namespaces/{apart}/gadgets/gadget"), None).success();
    assert_eq!(gadget["spec"], json!({"colour": "red", "of": "Pod", "source": format!("{apart}/theirs")}));
}

#[test]
fn a_resource_does_not_wait_for_one_that_it_does_not_refer_to() {
    let program = "
resources:
  waiting:
    type: kubernetes:core/v1:ConfigMap
    properties:
      metadata: {name: waiting, annotations: {pulumi.com/waitFor: 'jsonpath={.metadata.annotations.go}'}}
  after:
    type: kubernetes:core/v1:ConfigMap
    properties: {metadata: {name: after}}
    options: {dependsOn: ['${waiting}']}
  free:
    type: kubernetes:core/v1:ConfigMap
    properties: {metadata: {name: free}}";
    let cluster = Cluster::shared();
    let shop = cluster.namespace("shop");
    let workspace = project(&cluster, &shop, program);
    let mut run = workspace.spawn(UP);
    run.wait_until("two objects", |_| shop.exists("ConfigMap", "waiting") && shop.exists("ConfigMap", "free"));
    assert!(!shop.exists("ConfigMap", "after"));
    shop.annotate("ConfigMap", "waiting", "go", "now");
    run.wait().success();
    assert!(shop.exists("ConfigMap", "after"));
}

#[test]
fn a_mistake_is_shown_on_its_line_and_deletes_nothing() {
    let map = |name: &str, value: &str| {
        format!(
            "\n  {name}:\n    type: kubernetes:core/v1:ConfigMap\n    properties:\n      \
             metadata: {{name: {name}}}\n      data: {{key: '{value}'}}"
        )
    };
    let cluster = Cluster::shared();
    let shop = cluster.namespace("shop");
    let workspace = project(&cluster, &shop, &format!("\nresources:{}", map("kept", "")));
    workspace.run(UP).success();

    let mark = cluster.mark();
    write(&workspace, &format!("\nresources:{}{}", map("first", ""), map("second", "${frist.id}")));
    let run = workspace.run(UP).failure().says("Pulumi.yaml:13:20: there is no").says("did you mean `first`?");
    run.says("data: {key: '${frist.id}'}");
    write(&workspace, &format!("\nresource:{}", map("kept", "")));
    workspace.run(UP).failure().says("Pulumi.yaml:3:1: there is no section `resource`");
    assert!(cluster.writes_since(mark).is_empty());

    // Only the cluster can say that an output is missing.
    write(&workspace, &format!("\nresources:{}{}", map("first", ""), map("second", "at ${first.data.absent}")));
    workspace.run(UP).failure().says("Pulumi.yaml:13:23: `${first.data.absent}` is null");
    assert!(shop.exists("ConfigMap", "kept") && !shop.exists("ConfigMap", "second"));
}
