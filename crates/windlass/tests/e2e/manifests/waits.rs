//! An update ends only when every object is ready.

use serde_json::{Value, json};

use super::{App, assert_quiet};
use crate::rig::Cluster;
use crate::rig::objects::{deployment, gadget_crd, has_condition, ingress, job, service, workload};

const HELD: &str = "sim/held";

fn held(mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({ HELD: "true" });
    object
}

/// A ConfigMap that is written once `object` is ready, which shows from outside when Windlass thinks so.
fn witness(namespace: &str, object: &Value) -> Value {
    let group = object["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
    let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
    let annotations =
        json!({"config.kubernetes.io/depends-on": format!("{group}/namespaces/{namespace}/{kind}/{name}")});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("after-{name}"), "annotations": annotations}})
}

fn each_kind_is_awaited(cluster: Cluster) {
    let app = App::new(cluster);
    let shop = &app.namespace;
    let mut stateful = workload("StatefulSet", "db", HELD);
    stateful["spec"]["serviceName"] = "db".into();
    let awaited = [
        deployment("web", HELD, 2),
        stateful,
        workload("DaemonSet", "agent", HELD),
        job("seed", HELD),
        held(service("gate", "LoadBalancer")),
        held(ingress("door")),
    ];
    let witnesses = awaited.iter().map(|object| witness(&shop.name, object));
    app.write(&witnesses.chain(awaited.clone()).collect::<Vec<_>>());
    let seen = || shop.names("ConfigMap").into_iter().filter(|name| name.starts_with("after-")).collect::<Vec<_>>();

    // One slot is enough for all six, because a wait holds none.
    let mut update = app.workspace.spawn(app.arguments("up --skip-preview --parallel 1", "deploy"));
    update.wait_until("everything to be written", |_| {
        shop.list("Pod").len() == 5 && shop.exists("Service", "gate") && shop.exists("Ingress", "door")
    });
    assert_eq!(seen(), [""; 0]);
    shop.annotate("Service", "gate", HELD, Value::Null);
    update.wait_until("the Service to count as ready", |_| !seen().is_empty());
    assert_eq!(seen(), ["after-gate"]);
    shop.annotate("Ingress", "door", HELD, Value::Null);
    update.wait_until("the Ingress to count as ready", |_| seen().len() > 1);
    assert_eq!(seen(), ["after-door", "after-gate"]);
    shop.release_pods();
    update.wait().success();

    assert_eq!(seen().len(), awaited.len());
    assert_eq!(shop.get("Deployment", "web")["status"]["availableReplicas"], 2);
    assert_eq!(shop.get("StatefulSet", "db")["status"]["readyReplicas"], 1);
    assert_eq!(shop.get("DaemonSet", "agent")["status"]["numberAvailable"], 1);
    assert!(has_condition(&shop.get("Job", "seed"), "Complete"));
    assert_quiet(&app.cluster, |command| app.run(command).success());

    app.write(&[job("doomed", "sim/fail")]);
    app.run("up --skip-preview").failure().says("doomed").says("BackoffLimitExceeded");
    assert!(shop.exists("Deployment", "web"), "a failed update prunes nothing");
}

#[test]
fn workloads_jobs_services_and_ingresses_are_awaited() {
    each_kind_is_awaited(Cluster::shared());
}

#[test]
fn workloads_jobs_services_and_ingresses_are_awaited_on_1_21() {
    each_kind_is_awaited(Cluster::shared_1_21());
}

#[test]
fn a_crd_that_cannot_be_established_fails_the_update() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let app = App::new(cluster);
        let group = format!("{}.test", app.namespace);
        app.cluster.install_crd(gadget_crd(&group, &["v1"]));
        let mut rival = gadget_crd(&group, &["v1"]);
        rival["metadata"]["name"] = format!("rivals.{group}").into();
        rival["spec"]["names"]["plural"] = "rivals".into();
        app.write(&[rival]);
        app.run("up --skip-preview").failure().says("already in use");
        app.run("destroy --skip-preview").success();
        assert!(!app.cluster.exists("CustomResourceDefinition", &format!("rivals.{group}")));
    }
}
