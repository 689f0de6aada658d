//! Editing a ConfigMap or Secret rolls what consumes it, once, with no outage.

use serde_json::{Value, json};

use super::{APP, UP, declare, kill_at, python_project, run, spawn, within, write_python};
use crate::rig::objects::{config_map, deployment};
use crate::rig::{Cluster, Namespace, Relay, Relayed, Workspace};

const PROGRAM: &str = "
ns = given['ns']
dials = k8s.core.v1.ConfigMap('dials', metadata={'name': given['name'], 'namespace': ns}, data={'mode': given['mode']})
keys = k8s.core.v1.Secret('keys', metadata={'name': 'keys', 'namespace': ns}, string_data=given['keys'])
spec = given['spec']
spec['strategy'] = {'rollingUpdate': {'maxUnavailable': 0}}
spec['template']['spec']['containers'][0]['envFrom'] = [
    {'configMapRef': {'name': dials.metadata.name}}, {'secretRef': {'name': keys.metadata.name}}]
k8s.apps.v1.Deployment('web', metadata={'name': 'web', 'namespace': ns}, spec=spec)";

/// Every version of the Deployment after `since`, up to `until` at least.
fn history(ns: &Namespace, since: &Value, until: &Value) -> Vec<Value> {
    let version = since["metadata"]["resourceVersion"].as_str().unwrap();
    let path = format!("{}?watch=1&timeoutSeconds=1&resourceVersion={version}", ns.path("Deployment", ""));
    let mut versions = Vec::new();
    // The server ends the watch after its second, however far it has come.
    crate::rig::eventually("the whole history", || {
        let events = ns.request("GET", &path, None).success();
        let lines = events.as_str().unwrap_or_default().lines();
        versions = lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["object"].take()).collect();
        versions.iter().any(|it| it["metadata"]["resourceVersion"] == until["metadata"]["resourceVersion"])
    });
    versions
}

/// Edits both objects while new pods are held, and returns the ConfigMaps' names before, during and after the rollout.
fn edit_without_an_outage(name: Option<&str>) -> [Vec<String>; 3] {
    let cluster = Cluster::shared();
    let (ns, workspace) = (cluster.namespace("dials"), python_project(&cluster));
    let edit = |mode: &str, keys: Value| {
        let spec = deployment("web", "sim/held", 2)["spec"].take();
        write_python(&workspace, json!({"ns": ns, "name": name, "mode": mode, "keys": keys, "spec": spec}), PROGRAM);
    };
    let maps = || ns.names("ConfigMap").into_iter().filter(|name| name.starts_with("dials")).collect::<Vec<_>>();
    edit("slow", json!({"x": "first", "y": "second"}));
    ns.release_pods();
    run(&workspace, UP).success();
    let (before, maps_before, secret) = (ns.get("Deployment", "web"), maps(), ns.uid("Secret", "keys"));

    ns.hold_new_pods();
    edit("fast", json!({"x": "first"}));
    let mut up = spawn(&workspace, "up --yes");
    up.wait_until("a third pod", |_| ns.list("Pod").len() == 3);
    let maps_during = maps();
    assert!(up.is_running());
    ns.release_pods();
    up.wait().success().says("update   Deployment");

    let after = ns.get("Deployment", "web");
    assert_eq!((&after["metadata"]["uid"], &after["metadata"]["generation"]), (&before["metadata"]["uid"], &json!(2)));
    assert_eq!(ns.list("ReplicaSet").len(), 2);
    let available: Vec<_> =
        history(&ns, &before, &after).iter().map(|it| it["status"]["availableReplicas"].as_u64()).collect();
    assert!(available.len() > 2 && available.iter().all(|count| *count >= Some(2)), "{available:?}");
    assert_eq!((ns.get("Secret", "keys")["data"].take(), ns.uid("Secret", "keys")), (json!({"x": "Zmlyc3Q="}), secret));
    assert_eq!(ns.get("ConfigMap", &maps()[0])["data"]["mode"], "fast");
    run(&workspace, &format!("{UP} --expect-no-changes")).success();
    [maps_before, maps_during, maps()]
}

#[test]
fn fixed_names_are_edited_in_place_and_their_consumer_rolls_once() {
    assert_eq!(edit_without_an_outage(Some("dials")), [["dials"]; 3]);
}

#[test]
fn an_auto_named_config_map_is_replaced_and_outlives_the_rollout() {
    let [before, during, after] = edit_without_an_outage(None);
    assert_eq!((during.len(), after.len()), (2, 1));
    assert!(before != after && during.contains(&before[0]));
}

#[test]
fn a_kill_neither_loses_nor_repeats_the_rollout_even_for_a_sealed_config_map() {
    let cluster = Cluster::shared();
    // A sealed one is deleted and created, which is one write more.
    for (sealed, writes) in [(false, 2), (true, 3)] {
        let (ns, relay, up) = (cluster.namespace("dials"), Relay::new(&cluster), format!("{UP} {APP}"));
        let workspace = Workspace::new(&relay);
        let edit = |mode: usize| {
            let (mut dials, mut web) =
                (config_map("dials", json!({"mode": mode.to_string()})), deployment("web", "sim/ok", 1));
            dials["immutable"] = sealed.into();
            web["spec"]["template"]["spec"]["volumes"] = json!([{"name": "dials", "configMap": {"name": "dials"}}]);
            declare(&workspace, &[dials, web, deployment("apart", "sim/ok", 0)].map(|object| within(&ns, object)));
        };
        edit(0);
        run(&workspace, &up).success();
        for nth in 1..=writes {
            edit(nth);
            run(&workspace, &format!("preview {APP}")).success().says("update   Deployment");
            assert!(kill_at(&workspace, &relay, &up, nth, Relayed::is_write));
            run(&workspace, &up).success();
            assert_eq!(ns.get("Deployment", "web")["metadata"]["generation"], nth + 1, "sealed: {sealed}");
        }
        run(&workspace, &format!("up --yes --refresh --expect-no-changes {APP}")).success();
        assert_eq!(ns.get("Deployment", "apart")["metadata"]["generation"], 1);
    }
}
