//! ConfigFile, ConfigGroup and Directory: their sources, names, order and options.

use std::convert::Infallible;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;

use super::{Stack, UP, config_map, write_kustomization};
use crate::manifests::assert_order;
use crate::rig::objects::{deployment, gadget, gadget_crd};
use crate::rig::{Port, unique, whole};

/// Serves the ConfigMap `remote` at `/map.yaml`, and nothing else.
fn serve_map() -> Port {
    let mut port = Port::reserve();
    port.serve(|stream| async {
        let service = service_fn(async |request: http::Request<Incoming>| {
            let status = if request.uri().path() == "/map.yaml" { 200 } else { 404 };
            Ok::<_, Infallible>(http::Response::builder().status(status).body(whole(config_map("remote"))).unwrap())
        });
        Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
    });
    port
}

#[test]
fn every_source_is_named_as_in_pulumi_and_deployed_and_deleted_in_order() {
    let (stack, server, group) = (Stack::new(None), serve_map(), format!("{}.test", unique("group")));
    let mut waiter = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "waiter"}});
    waiter["metadata"]["annotations"] =
        json!({"config.kubernetes.io/depends-on": format!("apps/namespaces/{}/Deployment/web", stack.ns)});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [waiter, deployment("web", "sim/held", 1)]});
    stack.workspace.write_manifests("deploy/a.yaml", &[gadget(&format!("{group}/v1"), "one", json!({})), list]);
    stack.workspace.write_manifests("deploy/z.yaml", &[json!({}), gadget_crd(&group, &["v1"])]);
    stack.write("one.yaml", &[config_map("twice").replace("a: b", "a: c"), config_map("twice")].join("\n---\n"));
    write_kustomization(&stack);
    stack.declare(&format!(
        "
  group:
    type: kubernetes:yaml/v2:ConfigGroup
    properties:
      files: [deploy/*.yaml, 'http://{}/map.yaml']
      yaml: '{}'
      objs: [{}]
  file:
    type: kubernetes:yaml/v2:ConfigFile
    properties: {{file: one.yaml, resourcePrefix: '', skipAwait: true}}
    options: {{dependsOn: ['${{group}}'], ignoreChanges: [data]}}
  built:
    type: kubernetes:kustomize/v2:Directory
    properties: {{directory: overlay, resourcePrefix: kit, namespace: $NS}}
    options: {{retainOnDelete: true}}
outputs:
  first: ${{file.resources[0].metadata.name}}",
        server.address,
        config_map("text"),
        config_map("object"),
    ));

    let mark = stack.cluster.mark();
    let running = stack.workspace.spawn(UP.split(' '));
    stack.ns.wait_for("Deployment", "web", |web| web["status"]["replicas"] == 1);
    assert!(!stack.ns.exists("ConfigMap", "waiter") && !stack.ns.exists("ConfigMap", "twice"));
    stack.ns.release_pods();
    running.wait().success().says("the last one counts").says("`ignoreChanges` does not reach");
    let writes = stack.cluster.writes_since(mark);
    assert_order(&writes, &["write customresourcedefinitions", "write gadgets/one", "write configmaps/twice"]);
    let expected = [
        "kustomize/v2:Directory$core/v1:ConfigMap::kit:$NS/built-map",
        "yaml/v2:ConfigFile$core/v1:ConfigMap::$NS/twice",
        "yaml/v2:ConfigGroup$apiextensions.k8s.io/v1:CustomResourceDefinition::group:gadgets.GROUP",
        "yaml/v2:ConfigGroup$apps/v1:Deployment::group:$NS/web",
        "yaml/v2:ConfigGroup$core/v1:ConfigMap::group:$NS/object",
        "yaml/v2:ConfigGroup$core/v1:ConfigMap::group:$NS/remote",
        "yaml/v2:ConfigGroup$core/v1:ConfigMap::group:$NS/text",
        "yaml/v2:ConfigGroup$core/v1:ConfigMap::group:$NS/waiter",
        "yaml/v2:ConfigGroup$GROUP/v1:Gadget::group:$NS/one",
    ];
    assert_eq!(stack.urns(), expected.map(|urn| urn.replace("GROUP", &group)));
    let twice = stack.ns.get("ConfigMap", "twice");
    assert_eq!([&twice["data"]["a"], &twice["metadata"]["annotations"]["pulumi.com/skipAwait"]], ["b", "true"]);
    stack.run("stack output first").success().stdout_has("twice");
    assert!(stack.writes_of("up --yes --expect-no-changes").1.is_empty());

    let mark = stack.cluster.mark();
    stack.run("destroy --yes --skip-preview").success();
    let writes = stack.cluster.writes_since(mark);
    assert_eq!(writes[0].name, "twice");
    assert_order(&writes, &["delete configmaps/waiter", "delete deployments/web"]);
    assert_order(&writes, &["delete gadgets/one", "delete customresourcedefinitions"]);
    assert!(stack.ns.exists("ConfigMap", "built-map"));
}

#[test]
fn a_source_that_is_mistyped_or_empty_fails_and_prunes_nothing() {
    let (stack, server) = (Stack::new(None), serve_map());
    stack.write("map.yaml", &config_map("kept"));
    stack.write("blank.yaml", "# Nothing yet.\n");
    stack.write("broken.yaml", "a: 1\nb: c: d");
    stack.write("hollow/kustomization.yaml", "resources: []");
    stack.write("stray.yaml", &config_map("a, annotations: {config.kubernetes.io/depends-on: /Namespace/x}"));
    let declare = |form: &str, properties: &str| {
        stack.declare(&format!("\n  app: {{type: 'kubernetes:{form}', properties: {{{properties}}}}}"))
    };
    let (group, file) = ("yaml/v2:ConfigGroup", "yaml/v2:ConfigFile");
    declare(group, "files: [map.yaml]").run(UP).success();

    let missing = format!("file: 'http://{}/typo.yaml'", server.address);
    let mark = stack.cluster.mark();
    for (form, properties, message) in [
        (group, "files: [mpa.yaml]", "mpa.yaml: No such file"),
        (group, "files: [map.yaml, '*.yml']", "the pattern `*.yml` matches no file"),
        (group, "files: [map.yaml, blank.yaml]", "blank.yaml holds no Kubernetes objects"),
        (group, "files: ['']", "one is empty"),
        (group, "files: map.yaml", "`files` must be a list"),
        (group, "file: map.yaml", "it has no input `file`"),
        (file, "file: ''", "`file` must be given"),
        (file, "file: '*.yaml'", "*.yaml: No such file"),
        (file, "file: broken.yaml", "broken.yaml:2:5: invalid YAML"),
        (file, "file: stray.yaml", "depends on `/Namespace/x`"),
        (file, &missing, "the server answered 404"),
        ("kustomize/v2:Directory", "directory: hollow", "hollow holds no Kubernetes objects"),
        ("kustomize/v2:Directory", "directory: ./typo", "kustomize build failed"),
        ("helm.sh/v4:Chart", "chart: ./typo", "there is no chart at `./typo`"),
    ] {
        declare(form, properties).run(UP).failure().says(message);
    }
    assert!(stack.cluster.writes_since(mark).is_empty());

    stack.declare(
        "\n  app: {type: 'kubernetes:yaml/v2:ConfigGroup', properties: {files: [map.yaml]}, options: {protect: true}}",
    );
    stack.run(UP).success();
    declare(group, "objs: []").run(UP).failure().says("it is protected");
}
