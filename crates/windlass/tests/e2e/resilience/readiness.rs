//! The built-in rule of each kind, the exemptions, and what waiting costs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{App, annotated, keeps_waiting, shared, with};
use crate::rig::objects::{claim, deployment, gadget, gadget_crd, has_condition, ingress, job, pod, service, workload};
use crate::rig::{Cluster, Process, eventually, unique};

fn core(kind: &str, name: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name } })
}

fn kind_and_name(object: &Value) -> (&str, &str) {
    (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

#[test]
fn each_kind_is_awaited_until_it_is_ready_and_recorded_as_it_then_is() {
    let (cluster, space) = shared("kinds");
    let held = |object| annotated(object, "sim/held", "true");
    let controller = with(workload("ReplicationController", "rc", "sim/held"), "apiVersion", "v1");
    let address = || ("/status/loadBalancer/ingress/0/ip", json!("203.0.113.1"));
    let cases = [
        (deployment("web", "sim/held", 2), ("/status/availableReplicas", json!(2))),
        (with(workload("StatefulSet", "db", "sim/held"), "spec/replicas", 2), ("/status/readyReplicas", json!(2))),
        (workload("DaemonSet", "agent", "sim/held"), ("/status/numberAvailable", json!(1))),
        (workload("ReplicaSet", "set", "sim/held"), ("/status/availableReplicas", json!(1))),
        (with(controller, "spec/selector", json!({ "app": "rc" })), ("/status/availableReplicas", json!(1))),
        (pod("lone", "sim/held"), ("/status/containerStatuses/0/ready", json!(true))),
        (job("seed", "sim/held"), ("/status/succeeded", json!(1))),
        (held(service("gate", "LoadBalancer")), address()),
        (held(ingress("door")), address()),
        (held(claim("data")), ("/status/phase", json!("Bound"))),
    ];
    let apps: Vec<_> =
        cases.iter().map(|(object, _)| App::new(&cluster, &space, std::slice::from_ref(object))).collect();
    let mut runs: Vec<_> = apps.iter().map(App::start_up).collect();
    for (kind, name) in cases.iter().map(|(object, _)| kind_and_name(object)) {
        space.wait_for(kind, name, |_| true);
    }
    keeps_waiting(&mut runs[0]);
    for run in &mut runs {
        assert!(run.is_running(), "{}", run.output());
    }

    space.release_pods();
    for (kind, name) in [("Service", "gate"), ("Ingress", "door"), ("PersistentVolumeClaim", "data")] {
        space.annotate(kind, name, "sim/held", Value::Null);
    }
    for ((run, app), (_, (pointer, expected))) in runs.into_iter().zip(&apps).zip(&cases) {
        run.wait().success();
        let recorded = app.recorded().remove(0);
        assert_eq!(recorded.pointer(pointer), Some(expected), "{recorded:#}");
    }
}

/// The reply to a write has none of these fields, so only a wait can have recorded them.
#[test]
fn what_a_controller_fills_in_is_awaited() {
    for (cluster, makes_tokens) in [(Cluster::shared(), false), (Cluster::shared_1_21(), true)] {
        let space = cluster.namespace("filled");
        let volume = json!({
            "capacity": { "storage": "1Gi" }, "accessModes": ["ReadWriteOnce"], "storageClassName": space,
            "csi": { "driver": "demo.test", "volumeHandle": "one" },
        });
        let token = with(core("Secret", "token"), "type", "kubernetes.io/service-account-token");
        let objects = [
            with(core("PersistentVolume", &unique("volume")), "spec", volume),
            with(core("ResourceQuota", "quota"), "spec/hard/cpu", "0.5"),
            core("ServiceAccount", "robot"),
            annotated(token, "kubernetes.io/service-account.name", "robot"),
            gadget_crd(&format!("{space}.demo.test"), &["v1"]),
        ];
        let app = App::new(&cluster, &space, &objects);
        app.up().success();
        let recorded = app.recorded();
        let of = |kind: &str| recorded.iter().find(|object| object["kind"] == kind).unwrap();
        assert_eq!(of("PersistentVolume")["status"]["phase"], "Available");
        assert_eq!(of("ResourceQuota")["status"]["hard"]["cpu"], "500m");
        assert_eq!(of("ServiceAccount")["secrets"].is_array(), makes_tokens);
        assert!(has_condition(of("CustomResourceDefinition"), "Established"));
        let token = space.get("Secret", "token")["data"]["token"].take();
        assert!(of("Secret")["data"].to_string().contains(token.as_str().unwrap()));
    }
}

#[test]
fn what_is_not_meant_to_happen_or_needs_a_later_object_is_not_awaited() {
    let (cluster, space) = shared("exempt");
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": { "name": space },
        "provisioner": "demo.test/disks", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let objects = |image| {
        let on_delete = |kind, name| with(workload(kind, name, image), "spec/updateStrategy/type", "OnDelete");
        let partitioned =
            with(workload("StatefulSet", "canary", image), "spec/updateStrategy/rollingUpdate/partition", 1);
        [
            with(deployment("paused", "sim/held", 1), "spec/paused", true),
            deployment("idle", "sim/held", 0),
            annotated(deployment("skipped", "sim/held", 1), "pulumi.com/skipAwait", "true"),
            with(job("suspended", "sim/held"), "spec/suspend", true),
            with(job("parked", "sim/held"), "spec/parallelism", 0),
            class.clone(),
            with(claim("unused"), "spec/storageClassName", space.name.as_str()),
            service("skipped", "ClusterIP"),
            ingress("no-backend"),
            on_delete("StatefulSet", "db"),
            on_delete("DaemonSet", "agent"),
            partitioned,
        ]
    };
    let app = App::new(&cluster, &space, &objects("sim/ok"));
    app.up().success();
    assert_eq!(space.get("PersistentVolumeClaim", "unused")["status"]["phase"], "Pending");

    app.declare(&objects("sim/held"));
    app.up().success().says("3 updated");
    for name in ["db", "agent", "canary"] {
        assert_eq!(space.list_labelled("Pod", &format!("app={name}"))[0]["spec"]["containers"][0]["image"], "sim/ok");
    }
}

#[test]
fn a_custom_object_is_awaited_only_on_request() {
    let (cluster, space) = shared("custom");
    let group = format!("{space}.demo.test");
    cluster.install_crd(gadget_crd(&group, &["v1"]));
    let (version, kind) = (format!("{group}/v1"), format!("{group}/v1/Gadget"));
    let report = |condition: &str, status: &str| {
        let conditions = json!([{ "type": condition, "status": status, "message": "out of parts" }]);
        space.patch(&kind, "one/status", json!({ "status": { "conditions": conditions } }));
    };
    let mut app = App::new(&cluster, &space, &[gadget(&version, "one", json!({ "size": 1 }))]);
    app.up().success();
    report("Ready", "False");
    app.declare(&[gadget(&version, "one", json!({ "size": 2 }))]);
    app.up().success();

    app.set_env("PULUMI_K8S_AWAIT_ALL", "true");
    app.declare(&[gadget(&version, "one", json!({ "size": 3 }))]);
    let mut run = app.start_up();
    space.wait_for(&kind, "one", |gadget| gadget["spec"]["size"] == 3);
    keeps_waiting(&mut run);
    report("Stalled", "True");
    run.wait().failure().says("its controller has stalled").says("out of parts");
    report("Ready", "True");
    app.up().success();
}

#[test]
fn a_hundred_jobs_share_their_watches() {
    let (cluster, space) = shared("jobs");
    let jobs: Vec<_> = (0..100).map(|index| job(&format!("task-{index}"), "sim/held")).collect();
    let (app, mark) = (App::new(&cluster, &space, &jobs), cluster.mark());
    let timed = concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/timed.py");
    let up = format!("up --yes --skip-preview --app app --manifests app.yaml --namespace {space}");
    let words = [timed, "cost", env!("CARGO_BIN_EXE_windlass")].into_iter().chain(up.split(' '));
    let mut run = Process::spawn(app.command("python3", words), b"");
    eventually("every Job to be written", || space.list("Job").len() == 100);
    run.wait_until("a look at the pods", |_| cluster.requests_since(mark).iter().any(|it| it.resource == "pods"));
    keeps_waiting(&mut run);
    space.release_pods();
    let output = run.wait().success();
    assert!(space.list("Job").iter().all(|job| has_condition(job, "Complete")));

    let requests = cluster.requests_since(mark);
    let watches: Vec<_> = requests.iter().filter(|request| request.verb == "watch").collect();
    eprintln!("{} watches among {} requests in {:.1?}", watches.len(), requests.len(), output.elapsed);
    let watched: BTreeSet<_> = watches.iter().map(|watch| watch.resource.as_str()).collect();
    assert_eq!(watched, ["events", "jobs", "pods"].into());
    // Each is opened anew every 20 seconds, which only a slow run sees.
    let renewals = watched.len() as u64 * (output.elapsed.as_secs() / 20);
    assert!(watches.len() as u64 <= 5 + renewals, "{watches:#?}");
    assert!(requests.len() < 500, "waiting polls: {requests:#?}");
    let peak_bytes: u64 = app.read_file("cost").split_whitespace().last().unwrap().parse().unwrap();
    assert!(peak_bytes <= 150 << 20, "{} MiB", peak_bytes >> 20);
}
