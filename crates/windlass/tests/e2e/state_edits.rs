//! `windlass state`.

use serde_json::json;

use crate::rig::objects::config_map;
use crate::rig::{Cluster, Workspace};

#[test]
fn entries_are_protected_and_forgotten_without_touching_the_cluster() {
    let cluster = Cluster::shared();
    let (shop, workspace) = (cluster.namespace("edits"), Workspace::new(&cluster));
    let yes = |line: &str| (!line.starts_with("state ")).then_some("--yes");
    let run = |line: &str| workspace.run(line.split(' ').chain(["--app", "shop"]).chain(yes(line)));
    let urn = |name| format!("urn:pulumi:default::shop::kubernetes:core/v1:ConfigMap::{name}");
    workspace.write_manifests("app.yaml", &[config_map("kept", json!({})), config_map("gone", json!({}))]);
    run(&format!("up --manifests app.yaml --namespace {}", shop.name)).success();

    let mark = cluster.mark();
    run("state protect --all").success();
    run("destroy").failure().says("protected");
    run(&format!("state delete {}", urn("kept"))).failure().says("--force");
    run(&format!("state delete {}", urn("typo"))).failure().says("no resource");
    run("state delete --force urn:pulumi:default::shop::pulumi:providers:kubernetes::default")
        .failure()
        .says("--target-dependents");
    run(&format!("state delete --force {}", urn("kept"))).success();
    run("state unprotect --all").success();
    assert_eq!(cluster.writes_since(mark).len(), 0);

    run("destroy").success();
    assert_eq!((shop.exists("ConfigMap", "kept"), shop.exists("ConfigMap", "gone")), (true, false));
}
