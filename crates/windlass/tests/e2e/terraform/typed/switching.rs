//! Every type, beside the real `hashicorp/kubernetes`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Project, Tool, set};
use crate::rig::{Api, Cluster, eventually, unique};

const EVERYTHING: &str = include_str!("everything.tf");
const VERSIONED: &str = include_str!("versioned.tf");
const BETA: &str = include_str!("beta.tf");
const POD: &str = include_str!("pod.hcl");

const WORKLOADS: [&str; 4] = ["Deployment", "DaemonSet", "StatefulSet", "CronJob"];

/// One configuration, deployed under a name of its own.
struct Deployed {
    project: Project,
    name: String,
    api: Api,
}

impl Deployed {
    fn new(tool: Tool, cluster: &Cluster, name: String, configuration: &str) -> Self {
        let mut project = Project::new(tool, cluster);
        project.write(configuration.replace("# POD\n", POD));
        set(&mut project, "name", &name);
        set(&mut project, "round", 1);
        Self { project, api: cluster.within(&name), name }
    }

    /// Every resource in the state, by address.
    fn instances(&self) -> BTreeMap<String, Value> {
        let state = self.project.state();
        let managed = state["resources"].as_array().unwrap().iter().filter(|it| it["mode"] == "managed");
        let address = |it: &Value| format!("{}.{}", it["type"].as_str().unwrap(), it["name"].as_str().unwrap());
        managed.map(|it| (address(it), it["instances"][0].clone())).collect()
    }

    /// Their live objects, without status and managers.
    fn objects(&self) -> BTreeMap<String, Value> {
        let live = |(address, instance): (String, Value)| {
            let address = address.replace("_v1", "").replace("daemonset", "daemon_set");
            let words = address.split('.').next().unwrap().split('_').skip(1);
            let kind: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
            let name = instance["attributes"]["id"].as_str().unwrap().rsplit('/').next().unwrap();
            let mut object = self.api.get(&kind, name);
            object["status"].take();
            object["metadata"]["managedFields"].take();
            (address, object)
        };
        self.instances().into_iter().map(live).collect()
    }

    fn templates(&self) -> Vec<Value> {
        let workloads = self.objects().into_values().filter(|it| WORKLOADS.iter().any(|kind| it["kind"] == *kind));
        workloads.map(|it| json!([it["spec"]["template"], it["spec"]["jobTemplate"]])).collect()
    }

    /// The objects that have the word which the configuration puts on all that a later round removes.
    fn doomed(&self) -> Vec<String> {
        let has_it = |(_, object): &(String, Value)| object.to_string().to_lowercase().contains("doomed");
        self.objects().into_iter().filter(has_it).map(|(address, _)| address).collect()
    }

    /// Takes over upstream's state, changes all but the pod templates, and gives the state back.
    fn switch_update_and_return(&mut self, cluster: &Cluster) {
        let pods = || self.api.list("Pod").iter().map(|pod| pod["metadata"]["uid"].clone()).collect::<Vec<_>>();
        let (templates, old_pods, mark) = (self.templates(), pods(), cluster.mark());
        self.project.use_ours().plans_nothing();
        assert!(cluster.writes_since(mark).is_empty());

        set(&mut self.project, "round", 2);
        self.project.apply().success().says("0 added").says("0 destroyed");
        assert_eq!(self.templates(), templates);
        let new_pods: Vec<_> = self.api.list("Pod").iter().map(|pod| pod["metadata"]["uid"].clone()).collect();
        assert!(old_pods.iter().all(|uid| new_pods.contains(uid)), "a pod was restarted");
        for (address, object) in self.objects().iter().filter(|(address, _)| *address != "kubernetes_job.bare") {
            assert_eq!(object["metadata"]["labels"]["kept"], "2", "{address}");
            let mut rest = object.clone();
            rest["spec"] = json!(rest["spec"].as_object().map(|spec| {
                spec.iter().filter(|(key, _)| !key.to_lowercase().ends_with("template")).collect::<BTreeMap<_, _>>()
            }));
            assert!(!rest.to_string().contains("doomed"), "{address}: {rest}");
        }
        self.project.plans_nothing();
        self.project.use_upstream().plans_nothing();
    }
}

fn unsuffixed(configuration: &str) -> String {
    configuration.replace("# POD\n", POD).replace("daemon_set_v1", "daemonset").replace("_v1", "")
}

/// What two deployments of one configuration must have in common.
fn comparable(value: &Value, key: &str, name: &str) -> Value {
    const ALLOCATED: [&str; 10] = [
        "uid",
        "resourceVersion",
        "creationTimestamp",
        "generation",
        "clusterIP",
        "clusterIPs",
        "nodePort",
        "healthCheckNodePort",
        "volumeName",
        "selfLink",
    ];
    match value {
        _ if ALLOCATED.contains(&key) || key.ends_with("controller-uid") => json!(value.is_null()),
        Value::String(text) => text.replace(name, "NAME").into(),
        Value::Object(members) => members.iter().map(|(key, it)| (key.clone(), comparable(it, key, name))).collect(),
        // Upstream sends a set in the order of its hashes.
        Value::Array(items) if !matches!(key, "args" | "command") && items.iter().all(|it| !it.is_object()) => {
            let mut items = items.clone();
            items.sort_by_key(Value::to_string);
            items.into()
        }
        Value::Array(items) => items.iter().map(|it| comparable(it, "", name)).collect(),
        _ => value.clone(),
    }
}

#[test]
fn every_versioned_type_takes_over_upstreams_state_and_makes_the_same_objects() {
    let (cluster, configuration) = (Cluster::shared(), format!("{EVERYTHING}{VERSIONED}"));
    let mut theirs = Deployed::new(Tool::Terraform, &cluster, unique("theirs"), &configuration);
    theirs.project.use_upstream().apply().success();
    let mut ours = Deployed::new(Tool::Tofu, &cluster, unique("ours"), &configuration);
    ours.project.apply().success();
    ours.project.plans_nothing();
    let made = ours.objects();
    for (address, object) in theirs.objects().iter().filter(|(address, _)| *address != "kubernetes_job.bare") {
        let [made, expected] = [comparable(&made[address], "", &ours.name), comparable(object, "", &theirs.name)];
        assert!(made == expected, "{address}:\n{made}\nis not\n{expected}");
    }

    theirs.switch_update_and_return(&cluster);
    assert_eq!(theirs.api.get("Secret", "unseen")["data"], json!({"password": "dW5zZWVuLTI="}));
    assert!(!theirs.project.read_file("terraform.tfstate").contains("unseen-2"));

    set(&mut theirs.project, "round", 3);
    theirs.project.use_ours().apply().success().says("1 added, 5 changed, 1 destroyed");
    assert_eq!(theirs.doomed(), [""; 0]);
    let template = &theirs.api.get("Deployment", "it")["spec"]["template"];
    assert_eq!(template["spec"]["containers"][0]["livenessProbe"]["tcpSocket"]["port"], 8080);

    // The StatefulSet leaves its claims in the namespace.
    ours.project.set_env("WINDLASS_ALLOW_CASCADE", "true");
    ours.project.destroy().success();
    assert!(!cluster.exists("Namespace", &ours.name) && !cluster.exists("StorageClass", &ours.name));
}

#[test]
fn every_unsuffixed_type_takes_over_upstreams_state_moves_and_imports() {
    let cluster = Cluster::shared();
    let mut deployed = Deployed::new(Tool::Terraform, &cluster, unique("plain"), &unsuffixed(EVERYTHING));
    deployed.project.use_upstream().apply().success();
    deployed.switch_update_and_return(&cluster);

    let (instances, mark) = (deployed.instances(), cluster.mark());
    let versioned = |address: &str| address.replace("daemonset", "daemon_set").replace('.', "_v1.");
    let moves = instances.keys().map(|from| format!("moved {{\n from = {from}\n to = {}\n}}\n", versioned(from)));
    let project = deployed.project.use_ours();
    project.write(EVERYTHING.replace("# POD\n", POD)).write_file("changes.tf", moves.collect::<String>());
    project.apply().success().says("has moved to").says("0 added, 0 changed, 0 destroyed");
    assert!(deployed.instances().keys().all(|address| address.contains("_v1.")));

    let imports = deployed.instances().into_iter().enumerate().map(|(position, (to, instance))| {
        match (position % 2, &instance["identity"]) {
            (0, identity @ Value::Object(_)) => format!("import {{\n to = {to}\n identity = {identity}\n}}\n"),
            _ => format!("import {{\n to = {to}\n id = {}\n}}\n", instance["attributes"]["id"]),
        }
    });
    project.write_file("changes.tf", imports.collect::<String>());
    let before = deployed.objects();
    std::fs::remove_file(project.path("terraform.tfstate")).unwrap();
    // The object does not tell of timeouts, or which keys of a Secret are binary or write-only.
    let expected = format!("{} imported, 0 added, 3 changed, 0 destroyed", instances.len());
    project.apply().success().says(&expected);
    assert_eq!(deployed.objects()["kubernetes_secret.it"]["data"], before["kubernetes_secret.it"]["data"]);
    assert!(cluster.writes_since(mark).is_empty());
}

#[test]
fn the_beta_types_take_over_upstreams_state_and_move_to_v1() {
    let cluster = Cluster::shared_1_21();
    let namespace = cluster.namespace("beta");
    let mut deployed = Deployed::new(Tool::Tofu, &cluster, namespace.name.clone(), BETA);
    deployed.project.use_upstream().apply().success();
    deployed.switch_update_and_return(&cluster);
    let token = eventually("the token", || namespace.get("ServiceAccount", "it")["secrets"][0].get("name").cloned());
    assert_eq!(deployed.instances()["kubernetes_service_account_v1.it"]["attributes"]["default_secret_name"], token);

    let mut moved =
        BETA[..BETA.find("resource \"kubernetes_ingress\"").unwrap()].replace("cron_job\"", "cron_job_v1\"");
    moved.push_str(&VERSIONED[VERSIONED.find("resource \"kubernetes_ingress_v1\"").unwrap()..]);
    for name in ["kubernetes_cron_job", "kubernetes_ingress"] {
        moved.push_str(&format!("moved {{\n from = {name}.it\n to = {name}_v1.it\n}}\n"));
    }
    let uid = namespace.uid("Ingress", "it");
    // Only the Ingress's default backend differs between the two files.
    deployed
        .project
        .use_ours()
        .write(moved.replace("# POD\n", POD))
        .apply()
        .success()
        .says("0 added, 1 changed, 0 destroyed");
    let ingress = namespace.get("Ingress", "it");
    assert_eq!(ingress["metadata"]["uid"], uid);
    assert_eq!(
        ingress["spec"]["defaultBackend"],
        json!({"resource": {"apiGroup": "shop.test", "kind": "Bucket", "name": "b"}})
    );
}
