use serde_json::json;

use super::{QUIET, Shop, UP};
use crate::charts::{ChartRepository, helm_3, helm_4};
use crate::rig::Cluster;
use crate::sdk::Language;

const TYPESCRIPT: &str = r#"
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const seed = new k8s.core.v1.ConfigMap("seed", {});
const local = new k8s.helm.v3.Release("local", {
    chart: "./chart",
    valueYamlFiles: [new pulumi.asset.StringAsset("greeting: lost\nreplicas: 2")],
    values: { greeting: seed.metadata.uid, password: pulumi.secret("chart-canary"), gadget: true },
});
const remote = new k8s.helm.v3.Release("remote", {
    chart: "shop",
    version: "^1.0",
    skipCrds: true,
    skipAwait: true,
    repositoryOpts: { repo: "URL", username: "me", password: "repo-canary" },
});
const read = k8s.helm.v3.Release.get("read", pulumi.interpolate`${remote.status.namespace}/${remote.status.name}`);
export const [name, names, values, status] = [local.name, local.resourceNames, local.values, read.status];
"#;

const PYTHON: &str = r#"
import pulumi
from pulumi_kubernetes.helm.v3 import Release

local = Release("local", name="local", chart="./chart", skip_await=True, values={"replicas": 2})
remote = Release("remote", name="remote", chart="shop", skip_crds=True, skip_await=True, repository_opts={"repo": "URL"})
pulumi.export("version", remote.status.version)
pulumi.export("app", local.status.app_version)
"#;

#[test]
fn typescript_deploys_from_a_folder_and_from_a_repository_with_a_login() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let mut shop = Shop::new(&cluster, &space, &helm_4());
    let repository = ChartRepository::start(Some(("me", "repo-canary")));
    repository.publish(&shop.workspace, "chart", "1.2.0");
    let spy = format!("#!/bin/sh\necho \"$@\" >> \"$HOME/arguments\"\nexec '{}' \"$@\"\n", shop.helm.display());
    let spy = shop.workspace.write_script("spy", spy);
    shop.workspace.set_env("WINDLASS_HELM", spy).link_sdk(Language::TypeScript);
    shop.workspace.write_project_file("{name: nodejs, options: {typescript: true}}");
    shop.workspace.write_program(Language::TypeScript, TYPESCRIPT.replace("URL", &repository.url));
    let run = shop.run(["up", "--yes", "--diff"]).success();

    let outputs = shop.run(["stack", "output", "--json"]).success().json();
    let name = outputs["name"].as_str().unwrap();
    assert_eq!(name.strip_prefix("local-").unwrap().len(), 8);
    assert_eq!(outputs["names"]["Deployment.apps/apps/v1"], json!([format!("{name}-web")]));
    assert_eq!([&outputs["status"]["version"], &outputs["status"]["status"]], ["1.2.0", "deployed"]);
    assert_eq!(space.get("Deployment", &format!("{name}-web"))["status"]["readyReplicas"], 2);
    assert_ne!(space.get("ConfigMap", &format!("{name}-settings"))["data"]["greeting"], "lost");
    let arguments = std::fs::read_to_string(shop.workspace.home().join("arguments")).unwrap();
    assert!(arguments.contains("install"));
    for text in
        [arguments, run.text(), outputs.to_string()].into_iter().chain(shop.workspace.stored_files().into_values())
    {
        assert!(!text.contains("-canary"), "{text}");
    }
}

#[test]
fn python_follows_a_repository_when_no_version_is_pinned() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let shop = Shop::new(&cluster, &space, &helm_3());
    let repository = ChartRepository::start(None);
    repository.publish(&shop.workspace, "chart", "1.2.0");
    shop.workspace.link_sdk(Language::Python);
    shop.workspace.write_project_file("{name: python, options: {virtualenv: venv}}");
    shop.workspace.write_program(Language::Python, PYTHON.replace("URL", &repository.url));
    shop.run(UP).success();
    shop.run(QUIET).success();
    repository.publish(&shop.workspace, "chart", "1.3.0");
    shop.run(UP).success();
    assert_eq!(shop.listed(), ["local 1 deployed shop-1.0.0", "remote 2 deployed shop-1.3.0"]);
    assert_eq!(shop.run(["stack", "output", "--json"]).json(), json!({"version": "1.3.0", "app": "2.5"}));
}
