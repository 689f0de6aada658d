//! The forms that are code in the SDKs, and the move from them to the provider's.

use serde_json::json;

use super::{Stack, UP, config_map, write_kustomization};
use crate::charts::{ChartRepository, write_chart};
use crate::sdk::Language::{Python, TypeScript};

const PRELUDE: &str = r#"
import * as pulumi from "@pulumi/pulumi";
import * as k8s from "@pulumi/kubernetes";
const config = new pulumi.Config();
const [namespace, repo] = ["$NS", config.require("repo")];
const yaml = "{apiVersion: v1, kind: ConfigMap, metadata: {name: text}}";
const objs = [{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "object", namespace}}];
const values = {greeting: config.requireSecret("token"), replicas: 0, gadget: true};
"#;
const OLD_FORMS: &str = r#"
const file = new k8s.yaml.ConfigFile("file", {file: "sealed.yaml"});
new k8s.yaml.ConfigGroup("group", {files: "maps/*.yaml", yaml, objs});
new k8s.helm.v3.Chart("local", {path: "chart", namespace, values});
new k8s.helm.v3.Chart("remote", {chart: "shop", version: "1.1.0", fetchOpts: {repo}, skipCRDRendering: true, skipAwait: true});
new k8s.kustomize.Directory("built", {directory: "overlay"});
export const name = file.getResource("v1/ConfigMap", "sealed").metadata.name;
"#;
const NEW_FORMS: &str = r#"
const file = new k8s.yaml.v2.ConfigFile("file", {file: "sealed.yaml"});
new k8s.yaml.v2.ConfigGroup("group", {files: ["maps/*.yaml"], yaml, objs});
new k8s.helm.v4.Chart("local", {chart: "./chart", namespace, values});
new k8s.helm.v4.Chart("remote", {chart: "shop", version: "1.1.0", repositoryOpts: {repo}, skipCrds: true, skipAwait: true});
const seen = new Set<string>();
const built = new k8s.kustomize.v2.Directory("built", {directory: "overlay"}, {transforms: [({type}) => void seen.add(type)]});
export const name = file.resources.apply(([map]) => (map as k8s.core.v1.ConfigMap).metadata.name);
export const transformed = built.resources.apply(() => [...seen]);
"#;

/// A workload that gains a dependency on an immutable ConfigMap is apt to be rolled.
const SEALED: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: sealed}, immutable: true}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reader}
spec:
  replicas: 0
  selector: {matchLabels: {app: reader}}
  template:
    metadata: {labels: {app: reader}}
    spec: {containers: [{name: app, image: app, envFrom: [{configMapRef: {name: sealed}}]}]}";

const OLD_URNS: &str = "
helm.sh/v3:Chart$apiextensions.k8s.io/v1:CustomResourceDefinition::gadgets.GROUP
helm.sh/v3:Chart$apps/v1:Deployment::$NS/local-web
helm.sh/v3:Chart$apps/v1:Deployment::remote-web
helm.sh/v3:Chart$GROUP/v1:Gadget::$NS/local-gadget
helm.sh/v3:Chart$core/v1:ConfigMap::$NS/local-hook
helm.sh/v3:Chart$core/v1:ConfigMap::$NS/local-settings
helm.sh/v3:Chart$core/v1:ConfigMap::remote-hook
helm.sh/v3:Chart$core/v1:ConfigMap::remote-settings
helm.sh/v3:Chart$core/v1:Secret::$NS/local-login
helm.sh/v3:Chart$core/v1:Secret::remote-login
kustomize:Directory$core/v1:ConfigMap::built-map
yaml:ConfigFile$apps/v1:Deployment::reader
yaml:ConfigFile$core/v1:ConfigMap::sealed
yaml:ConfigGroup$core/v1:ConfigMap::$NS/object
yaml:ConfigGroup$core/v1:ConfigMap::text
yaml:ConfigGroup$yaml:ConfigFile$core/v1:ConfigMap::globbed";
const NEW_URNS: &str = "
helm.sh/v4:Chart$apiextensions.k8s.io/v1:CustomResourceDefinition::local:gadgets.GROUP
helm.sh/v4:Chart$apps/v1:Deployment::local:$NS/local-web
helm.sh/v4:Chart$apps/v1:Deployment::remote:$NS/remote-web
helm.sh/v4:Chart$GROUP/v1:Gadget::local:$NS/local-gadget
helm.sh/v4:Chart$core/v1:ConfigMap::local:$NS/local-settings
helm.sh/v4:Chart$core/v1:ConfigMap::remote:$NS/remote-settings
helm.sh/v4:Chart$core/v1:Secret::local:$NS/local-login
helm.sh/v4:Chart$core/v1:Secret::remote:$NS/remote-login
kustomize/v2:Directory$core/v1:ConfigMap::built:$NS/built-map
yaml/v2:ConfigFile$apps/v1:Deployment::file:$NS/reader
yaml/v2:ConfigFile$core/v1:ConfigMap::file:$NS/sealed
yaml/v2:ConfigGroup$core/v1:ConfigMap::group:$NS/globbed
yaml/v2:ConfigGroup$core/v1:ConfigMap::group:$NS/object
yaml/v2:ConfigGroup$core/v1:ConfigMap::group:$NS/text";

const TOKEN: &str = "canary-in-the-mine";

/// Writes what the programs deploy, and returns the group of the chart's CRD and its repository.
fn furnish(stack: &Stack) -> (String, ChartRepository) {
    let (group, repository) = (write_chart(&stack.workspace, "chart"), ChartRepository::start(None));
    // Without a namespace of its own, the old Chart tells its templates `default`, and the new one the provider's.
    let settings = "chart/templates/settings.yaml";
    stack.write(
        settings,
        &stack.workspace.read_file(settings).replace(".Release.Namespace |", ".Values.greeting | upper |"),
    );
    repository.publish(&stack.workspace, "chart", "1.1.0");
    write_kustomization(stack);
    stack.write("sealed.yaml", SEALED);
    stack.write("maps/one.yaml", &config_map("globbed"));
    stack.run(&format!("config set repo {}", repository.url)).success();
    stack.run(&format!("config set --secret token {TOKEN}")).success();
    (group, repository)
}

#[track_caller]
fn assert_token_is_hidden(stack: &Stack) {
    assert!(stack.workspace.stored_files().values().all(|content| !content.to_lowercase().contains(TOKEN)));
}

#[test]
fn every_form_runs_from_typescript_and_an_old_one_moves_to_the_new_without_a_write() {
    let stack = Stack::new(Some(TypeScript));
    let (group, _repository) = furnish(&stack);
    let lines = |urns: &str| urns.trim().lines().map(|urn| urn.replace("GROUP", &group)).collect::<Vec<_>>();

    stack.write("index.ts", &format!("{PRELUDE}{OLD_FORMS}"));
    let update = stack.run(&format!("{UP} --diff")).success().never_says(TOKEN).never_says(&TOKEN.to_uppercase());
    update.says("not run as hooks: ConfigMap local-hook (pre-install, pre-upgrade)");
    assert_eq!(stack.urns(), lines(OLD_URNS));
    assert_eq!(stack.ns.get("ConfigMap", "local-settings")["data"]["greeting"], TOKEN);
    assert_token_is_hidden(&stack);

    stack.write("index.ts", &format!("{PRELUDE}{NEW_FORMS}"));
    let (_, mut writes) = stack.writes_of(UP);
    writes.sort();
    assert_eq!(writes, ["delete configmaps/local-hook", "delete configmaps/remote-hook"]);
    assert_eq!(stack.urns(), lines(NEW_URNS));
    let transformed = ["kubernetes:kustomize/v2:Directory", "kubernetes:core/v1:ConfigMap"];
    assert_eq!(
        stack.run("stack output --json").success().json(),
        json!({"name": "sealed", "transformed": transformed})
    );
    assert_token_is_hidden(&stack);
}

const PYTHON: &str = r#"
import pulumi, pulumi_kubernetes as k8s
from pulumi_kubernetes.helm import v3, v4
config = pulumi.Config()
origin = k8s.core.v1.ConfigMap("origin", metadata={"name": "ORIGIN"})
values = {"greeting": config.require_secret("token"), "replicas": origin.metadata.uid.apply(lambda _: 0)}
k8s.yaml.ConfigGroup("old", files=["maps/*.yaml"])
file = k8s.yaml.v2.ConfigFile("file", file="sealed.yaml")
k8s.kustomize.Directory("built", directory="overlay")
k8s.kustomize.v2.Directory("rebuilt", directory="second")
v3.Chart("remote", v3.ChartOpts("shop", fetch_opts=v3.FetchOpts(repo=config.require("repo")), values=values))
v4.Chart("local", chart="./chart", skip_crds=True, values=values, value_yaml_files=[pulumi.StringAsset("image: web:2")])
pulumi.export("name", file.resources[0].metadata.name)
"#;

#[test]
fn each_family_runs_from_python_and_an_old_form_is_not_pruned_by_an_unknown_or_a_typo() {
    let stack = Stack::new(Some(Python));
    let _kept = furnish(&stack);
    stack.write("second/kustomization.yaml", "namePrefix: re\nresources: [../overlay]");
    stack.write("__main__.py", &PYTHON.replace("ORIGIN", "one"));
    stack.run(UP).success();
    let maps = "built-map globbed kube-root-ca.crt local-settings one rebuilt-map remote-hook remote-settings sealed";
    stack.ns.wait_for("ConfigMap", "kube-root-ca.crt", |_| true);
    assert_eq!(stack.ns.names("ConfigMap").join(" "), maps);
    assert_eq!(stack.ns.get("ConfigMap", "remote-settings")["data"]["chart"], "1.1.0");
    assert_eq!(stack.ns.get("Deployment", "local-web")["spec"]["template"]["spec"]["containers"][0]["image"], "web:2");
    stack.run("stack output name").success().stdout_has("sealed");
    assert_token_is_hidden(&stack);

    stack.write("__main__.py", &PYTHON.replace("ORIGIN", "two"));
    let (plan, preview) = stack.plan();
    assert_eq!(plan, ["replace origin"]);
    preview.says("what it holds is not known yet");

    stack.write("__main__.py", &PYTHON.replace("ORIGIN", "one").replace("*.yaml", "*.yml"));
    let mark = stack.cluster.mark();
    stack.run(UP).failure().says("it holds no objects any more");
    assert!(stack.cluster.writes_since(mark).is_empty());
}
