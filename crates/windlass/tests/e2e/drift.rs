//! `windlass drift`.

use std::fs;

use serde_json::{Value, json};

use crate::rig::objects::{config_map, gadget, gadget_crd, pod};
use crate::rig::{Action, Cluster, Namespace, Output, Port, Relay, Workspace, eventually, unique};

const CANARY: &str = "canary-77d0e2";

fn arguments<'a>(words: &[&'a str], shop: &'a Namespace) -> Vec<&'a str> {
    [words, &["--app", "shop", "--manifests", "app.yaml", "--namespace", &shop.name]].concat()
}

fn deploy(workspace: &Workspace, shop: &Namespace, objects: &[Value]) {
    workspace.write_manifests("app.yaml", objects);
    workspace.run(arguments(&["up", "--skip-preview"], shop)).success();
}

fn drift(workspace: &Workspace, flags: &[&str]) -> Output {
    workspace.run([&["drift", "--app", "shop"], flags].concat())
}

#[test]
fn it_names_what_changed_by_whom_and_when_and_writes_nothing() {
    let cluster = Cluster::shared();
    let (workspace, shop) = (Workspace::new(&cluster), cluster.namespace("shop"));
    drift(&workspace, &[]).exits_with(6);
    let keys = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"a": CANARY}});
    let dials = config_map("dials", json!({"mode": "fast", "lost": "1", "pasted": "no"}));
    deploy(&workspace, &shop, &[dials, config_map("gone", json!({})), config_map("quiet", json!({})), keys]);
    shop.annotate("ConfigMap", "quiet", "controller", "at work");
    workspace.write_file("app.yaml", "{ is never read");
    workspace.run(arguments(&["drift"], &shop)).success().stdout_has("No drift in shop/default: 4 resources checked");

    let edit = json!({"data": {"mode": "slow\x1b[2J", "lost": null, "extra": "1", "pasted": format!("is {CANARY}")}});
    let edited = shop.patch_as("kubectl-edit", "ConfigMap", "dials", edit);
    let managers = edited["metadata"]["managedFields"].as_array().unwrap();
    let time = managers.iter().find(|entry| entry["manager"] == "kubectl-edit").unwrap()["time"].as_str().unwrap();
    shop.patch_as("rotator", "Secret", "keys", json!({"stringData": {"a": "rotated-by-hand"}}));
    shop.delete("ConfigMap", "gone");

    let (mark, stored) = (cluster.mark(), workspace.stored_files());
    let [text, as_json] = [&[][..], &["--json"]].map(|flags| {
        let output = drift(&workspace, flags).exits_with(7).never_says("\x1b").never_says(CANARY);
        output.never_says("rotated-by-hand").never_says("cm90YXRlZC1ieS1oYW5k").never_says("Y2FuYXJ5")
    });
    assert!(cluster.requests_since(mark).iter().all(|request| matches!(&*request.verb, "get" | "list")));
    assert_eq!(workspace.stored_files(), stored);
    let text = text.stdout_has(&format!("data.mode changed by kubectl-edit at {time}: recorded fast, live \"slow"));
    text.stdout_has("deleted from the cluster").stdout_has("Drift in shop/default: 3 drifted, 1 unchanged");

    let report = as_json.json();
    assert_eq!(report["result"], "drifted");
    assert_eq!(report["summary"], json!({"drifted": 3, "unchanged": 1, "unchecked": 0}));
    let by_hand = |path, change, recorded: Value, live| {
        let manager = "kubectl-edit";
        json!({"path": path, "change": change, "recorded": recorded, "live": live, "manager": manager, "time": time})
    };
    let fields = json!([
        by_hand("data.extra", "added", Value::Null, "1"),
        {"path": "data.lost", "change": "removed", "recorded": "1", "live": null, "manager": null, "time": null},
        by_hand("data.mode", "changed", "fast".into(), "slow\x1b[2J"),
        by_hand("data.pasted", "changed", "[secret]".into(), "[secret]"),
    ]);
    let [dials, gone, keys] = &report["drifted"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!((&dials["object"], &dials["fields"]), (&json!(format!("{shop}/dials")), &fields));
    assert_eq!((&gone["change"], &keys["fields"][0]["manager"]), (&json!("deleted"), &json!("rotator")));

    drift(&workspace, &["--target", "**quiet"]).success().says("1 resource checked");
    drift(&workspace, &["--exclude", "**:ConfigMap::**"]).exits_with(7).says("1 drifted, 0 unchanged");
    drift(&workspace, &["--target", "**typo"]).exits_with(1).says("nothing was checked");
    drift(&workspace, &["--exclude", "urn:pulumi:default::shop::a:b:C::typo"]).exits_with(1).says("no resource");
    workspace.run(["refresh", "--app", "shop", "--skip-preview"]).success();
    drift(&workspace, &[]).success().says("3 resources checked");
}

#[test]
fn what_cannot_be_read_is_listed_and_is_never_taken_for_no_drift() {
    let cluster = Cluster::shared();
    let (relay, shop) = (Relay::new(&cluster), cluster.namespace("shop"));
    let mut workspace = Workspace::new(&relay);
    deploy(&workspace, &shop, &["hidden", "gone", "quiet"].map(|name| config_map(name, json!({}))));
    relay.intercept(|request| match request.path().ends_with("/hidden") {
        true => Action::error(403, "Forbidden", "not for you"),
        false => Action::Pass,
    });
    drift(&workspace, &[]).exits_with(1).stdout_has("Not checked:").stdout_has("not for you").never_says("No drift");
    shop.delete("ConfigMap", "gone");
    let report = drift(&workspace, &["--json"]).exits_with(1).json();
    assert_eq!(report["result"], "incomplete");
    assert_eq!(report["summary"], json!({"drifted": 1, "unchanged": 1, "unchecked": 1}));
    assert_eq!(report["unchecked"][0]["object"], format!("{shop}/hidden"));

    // These settings let a refresh take the objects of a cluster that does not answer for unchanged, or for gone.
    let closed = Port::reserve();
    workspace.use_cluster(&relay.kubeconfig().with_cluster_field("server", format!("https://{}", closed.address)));
    let runs = ["PULUMI_K8S_SKIP_UPDATE_UNREACHABLE", "PULUMI_K8S_DELETE_UNREACHABLE"].map(|setting| {
        let run = workspace.set_env(setting, "true").spawn(["drift", "--app", "shop"]);
        workspace.remove_env(setting);
        run
    });
    for run in runs {
        run.wait().exits_with(1).says("going on without it").says("3 not checked, 0 drifted, 0 unchanged");
    }
}

#[test]
fn an_object_that_changed_and_is_now_served_in_another_version_is_not_checked() {
    let (cluster, group) = (Cluster::shared(), format!("{}.test", unique("drift")));
    let (workspace, shop) = (Workspace::new(&cluster), cluster.namespace("shop"));
    let mut crd = gadget_crd(&group, &["v1", "v1beta1"]);
    cluster.install_crd(crd.clone());
    deploy(&workspace, &shop, &[gadget(&format!("{group}/v1beta1"), "one", json!({"size": 1}))]);
    shop.patch(&format!("{group}/v1/Gadget"), "one", json!({"spec": {"size": 2}}));
    crd["spec"]["versions"][1]["served"] = false.into();
    cluster.install_crd(crd);
    let path = format!("/apis/{group}/v1beta1/gadgets");
    eventually("the old version to go", || cluster.request("GET", &path, None).status == 404);
    eventually("discovery to know it", || {
        cluster.request("GET", &format!("/apis/{group}/v1beta1"), None).status == 404
    });
    drift(&workspace, &[]).exits_with(1).says(&format!("the cluster serves it as {group}/v1,"));
}

#[test]
fn it_needs_no_lock_and_blames_nobody_for_an_update_that_is_under_way() {
    let cluster = Cluster::shared();
    let (workspace, shop) = (Workspace::new(&cluster), cluster.namespace("shop"));
    deploy(&workspace, &shop, &[config_map("dials", json!({"mode": "fast"}))]);

    // The check has read the state, and waits for its credentials while an update changes the state and the object.
    let (mut user, script) =
        (cluster.kubeconfig().user.clone(), "touch asked; until [ -e go ]; do sleep 0.1; done; cat go");
    let credential = json!({"status": {"token": user.as_object_mut().unwrap().remove("token")}});
    let api = "client.authentication.k8s.io/v1";
    user["exec"] = json!({"apiVersion": api, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
    workspace.use_cluster(&cluster.kubeconfig().with_user(user));
    let mut check = workspace.spawn(["drift", "--app", "shop"]);
    check.wait_until("the check to ask for credentials", |_| workspace.path("asked").exists());

    workspace.use_cluster(&cluster);
    workspace.write_manifests("app.yaml", &[config_map("dials", json!({"mode": "slow"})), pod("held", "sim/held")]);
    let mut update = workspace.spawn(arguments(&["up", "--skip-preview"], &shop));
    shop.wait_for("ConfigMap", "dials", |dials| dials["data"]["mode"] == "slow");
    fs::rename(workspace.write_file("credential", credential.to_string()), workspace.path("go")).unwrap();
    check.wait().exits_with(1).says("another run changed it during the check").never_says("data.mode");
    eventually("the update to record its write", || drift(&workspace, &["--target", "**dials"]).code() == Some(0));
    assert!(update.is_running());
}
