//! Waits: what they can be about, and what they outlast.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Project, Tool, manifest, unwrapped};
use crate::rig::{Action, Cluster, Process, Relay, Verdict, Webhook, consistently, eventually, objects, unique};

#[track_caller]
fn never_prints(run: &mut Process, text: &str) {
    consistently(Duration::from_secs(1), "the run waits", || run.is_running() && !run.output().text().contains(text));
}

#[test]
fn waits_outlast_watches_that_are_cut_expired_silent_or_forbidden() {
    const LIMIT: &str = "/spec/template/spec/containers/0/resources/limits/cpu";
    let cluster = Cluster::shared();
    let (space, mut webhook) = (cluster.namespace("watches"), Webhook::reserve());
    let held = |name: &str| {
        let mut web = objects::deployment(name, "sim/held", 1);
        web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "2"}});
        web
    };
    webhook.listen(|_| Verdict::Patch(json!([{"op": "replace", "path": LIMIT, "value": "100m"}])));
    cluster.create(webhook.configuration("Mutating", &space.name, "deployments"));
    let probe = format!("{}?dryRun=All", space.path("Deployment", ""));
    eventually("the webhook to be heeded", || {
        space.request("POST", &probe, Some(&held("probe"))).body.pointer(LIMIT) == Some(&json!("100m"))
    });

    let rules =
        json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "create", "patch", "delete"]}]);
    let blind = cluster.with_rules_in(&space.name, rules);
    let routes = [
        ("cut", &cluster, Action::Pass),
        ("expired", &cluster, Action::expired_watch()),
        ("blind", &blind, Action::Pass),
        ("silent", &cluster, Action::Silence),
    ];
    let project = Project::without_cluster(Tool::Terraform);
    let relays = routes.map(|(name, user, answer)| {
        let relay = Relay::new(user);
        relay.intercept(move |request| if request.is_watch() { answer.clone() } else { Action::Pass });
        project.write_file(name, relay.kubeconfig().to_string());
        let provider = format!("provider \"kubernetes\" {{\n alias = {name:?}\n config_path = {name:?}\n}}\n");
        let settings = format!("provider = kubernetes.{name}\n wait {{ rollout = true }}");
        project.write_file(format!("{name}.tf"), provider + &manifest(name, &space, held(name), &settings));
        relay
    });
    let mut run = project.start(&["apply", "-auto-approve"]);
    for relay in &relays {
        relay.wait_for_request(|request| request.is_watch() && request.path().ends_with("/deployments"));
    }
    never_prints(&mut run, "Creation complete");
    relays[0].silence_watches();
    space.release_pods();
    space.wait_for("Deployment", "cut", |it| it["status"]["availableReplicas"] == 1);
    relays[0].cut_watches();
    run.wait().success().says("4 added");
    for resource in project.state()["resources"].as_array().unwrap() {
        let object = &resource["instances"][0]["attributes"]["object"]["value"];
        assert_eq!((&object["status"]["availableReplicas"], object.pointer(LIMIT)), (&json!(1), Some(&json!("100m"))));
    }
    project.plans_nothing();

    space.patch("Deployment", "blind", json!({"metadata": {"finalizers": ["demo.test/hold"]}}));
    let mut run = project.start(&["destroy", "-auto-approve", "-target=kubernetes_manifest.blind"]);
    space.wait_for("Deployment", "blind", |it| it["metadata"]["deletionTimestamp"].is_string());
    never_prints(&mut run, "Destruction complete");
    space.patch("Deployment", "blind", json!({"metadata": {"finalizers": null}}));
    run.wait().success().says("1 destroyed");
}

#[test]
fn conditions_and_the_deprecated_attribute_wait_for_the_current_generation() {
    let cluster = Cluster::shared();
    let (space, group) = (cluster.namespace("conditions"), format!("{}.test", unique("conditions")));
    cluster.install_crd(objects::gadget_crd(&group, &["v1"]));
    let project = Project::new(Tool::Tofu, &cluster);
    let (version, kind) = (format!("{group}/v1"), format!("{group}/v1/Gadget"));
    let conditions =
        "wait {\n condition { type = \"Ready\" }\n condition {\n type = \"Busy\"\n status = \"False\"\n }\n }";
    let waits = [("block", conditions), ("attribute", r#"wait_for = { fields = { "status.phase" = "^Up$" } }"#)];
    let report = |generation: u8, busy: &str, phase: &str| {
        let conditions = json!([{"type": "Ready", "status": "True"}, {"type": "Busy", "status": busy}]);
        let status = json!({"status": {"observedGeneration": generation, "phase": phase, "conditions": conditions}});
        waits.iter().for_each(|(name, _)| drop(space.patch(&kind, &format!("{name}/status"), status.clone())));
    };
    for size in [1, 2] {
        let gadget =
            |(name, wait)| manifest(name, &space, objects::gadget(&version, name, json!({"size": size})), wait);
        let mut run = project.write(waits.map(gadget).concat()).start(&["apply", "-auto-approve"]);
        waits.iter().for_each(|(name, _)| drop(space.wait_for(&kind, name, |it| it["spec"]["size"] == size)));
        never_prints(&mut run, "complete after");
        report(size, "True", "Upgrading");
        never_prints(&mut run, "complete after");
        report(size, "False", "Up");
        run.wait().success();
    }
    project.plans_nothing();
}

#[test]
fn a_definition_its_webhook_and_an_instance_come_and_go_in_one_run_each() {
    let cluster = Cluster::shared();
    let (name, group) = (unique("bundle"), format!("{}.test", unique("bundle")));
    let (space, kind, mut webhook) = (cluster.within(&name), format!("{group}/v1/Gadget"), Webhook::reserve());
    let (project, hook) =
        (Project::new(Tool::Terraform, &cluster), webhook.configuration("Validating", &name, "gadgets"));
    let toy = |size: u8| objects::gadget(&format!("{group}/v1"), "toy", json!({"size": size}));
    let declare = |size: u8, patience: &str| {
        let needs = "depends_on = [kubernetes_manifest.hook, kubernetes_manifest.keeper, kubernetes_manifest.crd]";
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let keeper = objects::deployment("keeper", "sim/held", 1);
        let within = "${kubernetes_manifest.space.manifest.metadata.name}";
        project.write(
            manifest("toy", &name, toy(size), &format!("{needs}\n timeouts {{ delete = {patience:?} }}"))
                + &manifest("hook", &name, hook.clone(), "")
                + &manifest("keeper", within, keeper, "wait { rollout = true }")
                + &manifest("crd", "", objects::gadget_crd(&group, &["v1"]), "")
                + &manifest("space", "", namespace, ""),
        )
    };
    let mark = cluster.mark();
    let mut run = declare(1, "1s").start(&["apply", "-auto-approve"]);
    run.wait_until("the keeper", |_| space.exists("Deployment", "keeper"));
    let probe = format!("/apis/{group}/v1/namespaces/{name}/gadgets?dryRun=All");
    eventually("the webhook to be heeded", || space.request("POST", &probe, Some(&toy(1))).status == 500);
    cluster.annotate("Namespace", &name, "sim/released", "true");
    run.wait_until("a refused write", |_| cluster.writes_since(mark).iter().any(|it| it.resource == "gadgets"));
    webhook.listen(|request| match request["object"]["spec"]["size"].as_u64() {
        Some(1) => Verdict::Allow,
        _ => Verdict::Deny("it is too large".to_owned()),
    });
    run.wait().success().says("Plan: 5 to add");

    let mark = cluster.mark();
    declare(2, "1s").apply().failure().says("it is too large");
    assert_eq!(cluster.writes_since(mark).len(), 1, "a denial is not tried again");

    let finalizers = |names: Value| space.patch(&kind, "toy", json!({"metadata": {"finalizers": names}}));
    finalizers(json!(["demo.test/hold"]));
    let mark = cluster.mark();
    declare(1, "1s").destroy().failure().says("toy").says("demo.test/hold");
    let writes = cluster.writes_since(mark);
    assert!(matches!(&writes[..], [only] if only.verb == "delete" && only.name == "toy"), "{writes:?}");
    assert_eq!(project.state()["resources"].as_array().unwrap().len(), 5);
    finalizers(Value::Null);
    project.destroy().success();
    assert!(
        !cluster.exists("Namespace", &name) && !cluster.exists("CustomResourceDefinition", &format!("gadgets.{group}"))
    );
}

/// Issues `issued-<process>-<expiry>`, good for five seconds, and notes each with the provider that asked.
const PLUGIN: &str = r#"#!/bin/sh
expiry=$(( $(date +%s) + 5 ))
stamp=$(date -u -d "@$expiry" +%FT%TZ 2>/dev/null || date -u -r "$expiry" +%FT%TZ)
echo "$PPID $expiry" >> calls
echo "{\"status\": {\"token\": \"issued-$$-$expiry\", \"expirationTimestamp\": \"$stamp\"}}"
"#;

#[test]
fn tokens_that_expire_during_a_wait_are_renewed_once_each() {
    let cluster = Cluster::shared();
    let (space, relay, user) = (cluster.namespace("expiry"), Relay::new(&cluster), cluster.clone());
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    relay.intercept(move |request| {
        let expiry: u64 = request.token().unwrap().rsplit('-').next().unwrap().parse().unwrap();
        request.authorize_as(&user);
        if now() >= expiry { Action::error(401, "Unauthorized", "Unauthorized") } else { Action::Pass }
    });
    let project = Project::new(Tool::Terraform, &relay);
    let exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": project.write_script("login", PLUGIN)});
    project.use_cluster(&relay.kubeconfig().with_user(json!({"exec": exec})));
    let maps = objects::config_map("note-${count.index}", json!({}));
    project.write(
        manifest("web", &space, objects::deployment("web", "sim/held", 1), "wait { rollout = true }")
            + &manifest("maps", &space, maps, "count = 50\n depends_on = [kubernetes_manifest.web]"),
    );
    let calls = || -> Vec<Vec<u64>> {
        let numbers = |line: &str| line.split(' ').map(|number| number.parse().unwrap()).collect();
        project.read_file("calls").lines().map(numbers).collect()
    };
    let mut run = project.start(&["apply", "-auto-approve"]);
    run.wait_until("the Deployment", |_| space.exists("Deployment", "web"));
    let expiry = calls().pop().unwrap()[1];
    run.wait_until("the token to expire", |_| now() > expiry);
    space.release_pods();
    unwrapped(run.wait()).success().says("51 added").never_says("issued-");
    assert!(calls().pop().unwrap()[1] > expiry && !project.read_file("terraform.tfstate").contains("issued-"));

    project.destroy().success().says("51 destroyed");
    let calls = calls();
    let is_needless = |pair: &[Vec<u64>]| pair[0][0] == pair[1][0] && pair[1][1] - 5 < pair[0][1];
    assert!(!calls.windows(2).any(is_needless), "{calls:?}");
}
