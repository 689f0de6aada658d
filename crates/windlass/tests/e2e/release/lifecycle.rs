use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{DESTROY, QUIET, RELEASE, Shop, UP, release};
use crate::charts::{helm_3, helm_4};
use crate::rig::Cluster;

fn goes_through_its_life(helm: &Path) {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let shop = Shop::new(&cluster, &space, helm);
    shop.workspace.write_script("sign", "#!/bin/sh\nsed s/hello/signed/\n");
    shop.declare(json!({"web": release(json!({"values": {"replicas": 2}, "postrender": "./sign"}))}));
    shop.run(UP).success();
    assert_eq!(shop.listed(), ["web 1 deployed shop-1.0.0"]);
    assert_eq!(space.get("ConfigMap", "web-settings")["data"]["greeting"], "signed");
    assert_eq!(space.get("ConfigMap", "web-hook")["data"]["revision"], "1");

    // Another name in the program is a move.
    let mark = cluster.mark();
    shop.declare(json!({"front": release(json!({"values": {"replicas": 2}, "postrender": "./sign"}))}));
    shop.run(["up", "--yes", "--skip-preview", "--expect-no-changes"]).success().says("moved");
    assert!(cluster.writes_since(mark).is_empty());

    shop.edit("chart/templates/settings.yaml", "\ndata:", "\ndata:\n  edited: by-hand");
    shop.run(["up", "--yes", "--diff"])
        .success()
        .says("its chart has been edited")
        .says("ConfigMap web-settings")
        .says("by-hand");
    assert_eq!(space.get("ConfigMap", "web-settings")["data"]["edited"], "by-hand");

    // Helm alone would keep the last values when it is given none.
    shop.declare(json!({"front": release(json!({}))}));
    shop.run(UP).success();
    assert_eq!(space.get("Deployment", "web-web")["spec"]["replicas"], 1);

    shop.declare(json!({"front": release(json!({"name": "next"}))}));
    shop.run(UP).success().says("replaced");
    assert_eq!(shop.listed(), ["next 1 deployed shop-1.0.0"]);
    shop.run(DESTROY).success();
    assert!(space.names("Deployment").is_empty() && space.list_labelled("Secret", "owner=helm").is_empty());
}

#[test]
fn a_release_goes_through_its_life_on_helm_4() {
    goes_through_its_life(&helm_4());
}

#[test]
fn a_release_goes_through_its_life_on_helm_3() {
    goes_through_its_life(&helm_3());
}

#[test]
fn a_release_of_someone_elses_is_only_taken_by_import_and_then_its_drift_is_seen() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let shop = Shop::new(&cluster, &space, &helm_3());
    shop.helm(["install", "web", "./chart", "--skip-crds", "--set", "greeting=hi"]).success();
    let mut web = release(json!({"values": {"greeting": "hi"}}));
    shop.declare(json!({"web": web}));
    let mark = cluster.mark();
    shop.run(["preview"]).failure().says("already exists, and this stack does not own it");
    shop.run(UP).failure().says("already exists, and this stack does not own it");
    web["options"] = json!({"import": format!("{space}/web")});
    shop.declare(json!({"web": web}));
    shop.run(UP).success().says("imported");
    assert!(cluster.writes_since(mark).is_empty());

    shop.helm(["upgrade", "web", "./chart", "--set", "greeting=stray,db.pin=canary"]).success();
    shop.run(QUIET).success().says("values.greeting").says("stray").never_says("canary");
    let drift = shop.run(["drift"]).exits_with(7).says("values.greeting changed by helm, revision");
    drift.says("Its objects are not read").never_says("canary");
    shop.run(["up", "--yes", "--skip-preview", "--refresh"]).success();
    assert_eq!(space.get("ConfigMap", "web-settings")["data"]["greeting"], "hi");

    // Pulumi's provider spells out the unset inputs, and has none of our private outputs.
    let mut state = shop.run(["stack", "export", "--show-secrets"]).success().json();
    let resources = state["deployment"]["resources"].as_array_mut().unwrap();
    let stored = resources.iter_mut().find(|resource| resource["type"] == RELEASE).unwrap();
    stored["outputs"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("__"));
    stored["inputs"] = stored["outputs"].clone();
    stored["inputs"].as_object_mut().unwrap().retain(|key, _| key != "status" && key != "resourceNames");
    assert_eq!(stored["inputs"]["atomic"], false);
    shop.workspace.write_file("state.json", state.to_string());
    shop.run(["stack", "import", "--force", "--file", "state.json"]).success();
    shop.run(["up", "--yes", "--skip-preview", "--expect-no-changes"]).success();

    shop.helm(["uninstall", "web"]).success();
    shop.helm(["install", "web", "./chart", "--skip-crds"]).success();
    shop.run(["refresh", "--yes", "--skip-preview"]).success();
    shop.helm(["uninstall", "web"]).success();
    shop.helm(["install", "web", "./chart", "--skip-crds"]).success();
    shop.run(DESTROY).failure().says("another one than this stack deployed");
    assert!(space.exists("Deployment", "web-web"));
}

#[test]
fn a_failed_install_is_recorded_and_a_failed_atomic_upgrade_is_not() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let mut shop = Shop::new(&cluster, &space, &helm_3());
    shop.workspace.set_env("PULUMI_K8S_HELM_DRIVER", "configmap").set_env("HELM_DRIVER", "configmap");
    shop.declare(json!({"web": release(json!({"values": {"image": "sim/held"}, "skipAwait": false, "timeout": 1}))}));
    shop.run(UP).failure().says("helm install failed");
    assert_eq!(shop.listed(), ["web 1 failed shop-1.0.0"]);
    space.release_pods();
    shop.declare(json!({"web": release(json!({}))}));
    shop.run(UP).success();
    assert_eq!(space.list_labelled("ConfigMap", "owner=helm,status=deployed").len(), 1);

    shop.declare(json!({"web": release(json!({"values": {"replicas": -1}, "atomic": true}))}));
    shop.run(UP).failure().says("rolled back");
    shop.declare(json!({"web": release(json!({}))}));
    shop.run(QUIET).success();
}

#[test]
fn a_preview_shows_each_objects_change_but_no_secret_and_writes_nothing() {
    const CANARIES: [&str; 3] = ["first-canary", "second-canary", "third-canary"];
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let shop = Shop::new(&cluster, &space, &helm_4());
    shop.edit("chart/templates/settings.yaml", "greeting | quote", "greeting | upper | quote");
    let declare = |greeting: &str, image: &str| {
        let values =
            json!({"greeting": {"fn::secret": greeting}, "password": {"fn::secret": CANARIES[2]}, "image": image});
        shop.declare(json!({"web": release(json!({"values": values}))}));
    };
    declare(CANARIES[0], "shop.test/web:1");
    let mut seen = vec![shop.run(UP).success().text()];

    declare(CANARIES[1], "shop.test/web:2");
    shop.edit("chart/templates/hook.yaml", "\ndata:", "\ndata:\n  step: migrate");
    let reader =
        cluster.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]));
    let (mark, stored) = (cluster.mark(), shop.workspace.stored_files());
    let preview = shop.run(["preview", "--diff"]).success().says("Deployment web-web").says("shop.test/web:2");
    seen.push(preview.says("ConfigMap web-settings").says("migrate").never_says("Secret web-login").text());
    shop.workspace.use_cluster(&reader);
    seen.push(shop.run(["preview", "--json"]).success().says("Deployment web-web").text());
    assert!(cluster.writes_since(mark).is_empty());
    assert!(reader.writes_since(mark).is_empty());
    assert_eq!(shop.workspace.stored_files(), stored);

    shop.workspace.use_cluster(&cluster);
    seen.push(shop.run(UP).success().text());
    assert_eq!(space.get("ConfigMap", "web-settings")["data"]["greeting"], CANARIES[1].to_uppercase());
    seen.push(shop.run(["refresh", "--yes", "--skip-preview", "--diff"]).success().text());
    seen.push(shop.run(["stack", "export"]).success().text());
    seen.extend(shop.workspace.stored_files().into_values());
    for spelling in CANARIES.iter().flat_map(|it| [it.to_string(), it.to_uppercase(), BASE64_STANDARD.encode(it)]) {
        assert!(!seen.iter().any(|text| text.contains(&spelling)), "{spelling} shows");
    }
}
