//! What `kubernetes_manifest` and the untyped data sources do beyond upstream.

use serde_json::{Value, json};

use super::{Project, Tool, manifest, unwrapped};
use crate::rig::{Cluster, Relay, Verdict, Webhook, eventually, objects, unique};

/// The first stays served, the second ends in the run that leaves it, and the third before that run.
const OLD_VERSIONS: [&str; 3] = ["v1beta1", "v1beta2", "v1beta3"];

#[test]
fn a_definition_and_its_instance_take_one_run_and_a_new_api_version_is_an_update() {
    let cluster = Cluster::shared();
    let (space, group) = (cluster.namespace("versions"), format!("{}.test", unique("versions")));
    let relay = Relay::new(&cluster);
    let project = Project::new(Tool::Terraform, &relay);
    let configuration = |is_first: bool, scaler: &str, target: Value| {
        let mut scaler = json!({"apiVersion": scaler, "kind": "HorizontalPodAutoscaler", "metadata": {"name": "it"}, "spec": target});
        scaler["spec"]["maxReplicas"] = 3.into();
        scaler["spec"]["scaleTargetRef"] = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let mut crd = objects::gadget_crd(&group, &[&["v1"][..], &OLD_VERSIONS].concat());
        crd["spec"]["versions"][2]["served"] = is_first.into();
        crd["spec"]["versions"][3]["served"] = is_first.into();
        let gadget = |name| {
            let version = format!("{group}/{}", if is_first { name } else { "v1" });
            let gadget = objects::gadget(&version, name, json!({"size": 1}));
            manifest(name, &space, gadget, "depends_on = [kubernetes_manifest.crd]")
        };
        manifest("crd", &space, crd, "") + &OLD_VERSIONS.map(gadget).concat() + &manifest("scaler", &space, scaler, "")
    };
    project.write(configuration(true, "autoscaling/v1", json!({"targetCPUUtilizationPercentage": 60})));
    project.apply().success().says("5 added");
    for request in relay.requests() {
        let is_narrow = request.is_watch() || request.parameter("limit") == Some("1");
        let is_related = ["/autoscaling/", "/apiextensions."].iter().any(|group| request.path().contains(group));
        assert!(!request.path().ends_with("/customresourcedefinitions") || is_narrow, "{request:?}");
        assert!(!request.path().starts_with("/openapi") || is_related, "{request:?}");
    }

    let metrics = json!([{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}}]);
    let uids = || {
        let objects = [space.list(&format!("{group}/v1/Gadget")), space.list("autoscaling/v2/HorizontalPodAutoscaler")];
        objects.concat().iter().map(|it| it["metadata"]["uid"].clone()).collect::<Vec<_>>()
    };
    let mut spec = cluster.get("CustomResourceDefinition", &format!("gadgets.{group}"))["spec"].take();
    spec["versions"][3]["served"] = false.into();
    cluster.patch_as("kubectl-edit", "CustomResourceDefinition", &format!("gadgets.{group}"), json!({"spec": spec}));
    eventually("the version to end", || cluster.request("GET", &format!("/apis/{group}/v1beta3"), None).status == 404);
    let (before, mark) = (uids(), cluster.mark());
    project.write(configuration(false, "autoscaling/v2", json!({"metrics": metrics})));
    project.apply().success().says("0 added, 5 changed, 0 destroyed");
    assert_eq!((before.len(), uids()), (4, before));
    let writes = cluster.writes_since(mark);
    assert!(
        writes
            .iter()
            .all(|it| it.verb == "patch" && !it.uri.contains(".test/v1beta") && !it.uri.contains("autoscaling/v1")),
        "{writes:?}"
    );
    let path = format!("/apis/autoscaling/v2/namespaces/{space}/horizontalpodautoscalers/it");
    assert_eq!(cluster.request("GET", &path, None).success()["spec"]["metrics"], metrics);
    let mark = cluster.mark();
    project.apply().success().says("No changes");
    assert!(cluster.writes_since(mark).is_empty());
}

#[test]
fn late_values_reach_their_consumers_in_one_run() {
    let cluster = Cluster::shared();
    let (space, project) = (cluster.namespace("late"), Project::new(Tool::Tofu, &cluster));
    let wait = r#"wait { fields = { "metadata.annotations[\"demo.test/pool\"]" = "^pool-", "status.loadBalancer.ingress[0].ip" = "*" } }"#;
    let data = json!({
        "pool": "${kubernetes_manifest.gate.object.metadata.annotations[local.key]}",
        "address": "${kubernetes_manifest.gate.object.status.loadBalancer.ingress[0].ip}",
        "one": "${data.kubernetes_resource.late.object.data.value}",
        "many": "${length(data.kubernetes_resources.late.objects)}",
    });
    let mut gate = objects::service("gate", "LoadBalancer");
    gate["metadata"]["annotations"] = json!({"sim/held": "true"});
    let source = "api_version = \"v1\"\n kind = \"ConfigMap\"\n depends_on = [kubernetes_manifest.gate]";
    project.write(format!(
        r#"locals {{ key = "demo.test/pool" }}
        {}{}
        data "kubernetes_resource" "late" {{
          {source}
          metadata {{
            name = "late-1"
            namespace = "{space}"
          }}
          wait {{ fields = {{ "data.value" = "*" }} }}
        }}
        data "kubernetes_resources" "late" {{
          {source}
          namespace = "{space}"
          label_selector = "late"
          wait {{ min_objects = 2 }}
        }}"#,
        manifest("gate", &space, gate, wait),
        manifest("user", &space, objects::config_map("user", data), ""),
    ));
    let mark = cluster.mark();
    let mut run = project.start(&["apply", "-auto-approve"]);
    run.wait_until("the Service", |_| space.exists("Service", "gate"));
    space.annotate("Service", "gate", "demo.test/pool", "pool-7");
    space.patch("Service", "gate/status", json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}));
    run.wait_until("a look for the object", |_| cluster.requests_since(mark).iter().any(|it| it.name == "late-1"));
    for name in ["late-1", "late-2"] {
        space.create(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"late": ""}}}),
        );
    }
    space.patch("ConfigMap", "late-1", json!({"data": {"value": "here"}}));
    run.wait().success();
    assert_eq!(
        space.get("ConfigMap", "user")["data"],
        json!({"pool": "pool-7", "address": "192.0.2.7", "one": "here", "many": "2"})
    );
    project.plans_nothing();

    let (reader, mark) = (Project::new(Tool::Terraform, &cluster), cluster.mark());
    let metadata = format!("metadata {{\n name = \"gate\"\n namespace = \"{space}\"\n }}");
    reader.write(format!(
        r#"data "kubernetes_resource" "gate" {{
          api_version = "v1"
          kind = "Service"
          {metadata}
        }}
        data "kubernetes_service_v1" "gate" {{
          {metadata}
        }}
        locals {{
          any = data.kubernetes_resource.gate.object
          typed = data.kubernetes_service_v1.gate
        }}
        output "seen" {{ value = [
          [local.any.metadata.annotations["demo.test/pool"], local.any.spec.type, local.any.status.loadBalancer.ingress[0].ip],
          [local.typed.metadata[0].annotations["demo.test/pool"], local.typed.spec[0].type, local.typed.status[0].load_balancer[0].ingress[0].ip],
        ] }}"#
    ));
    reader.apply().success();
    assert_eq!(reader.output("seen"), json!(vec![["pool-7", "LoadBalancer", "192.0.2.7"]; 2]));
    reader.destroy().success();
    assert!(cluster.writes_since(mark).is_empty());
}

#[test]
fn a_failed_rollout_stays_failed_and_says_why() {
    let cluster = Cluster::shared();
    let (space, project) = (cluster.namespace("rollout"), Project::new(Tool::Terraform, &cluster));
    let deploy = |image: &str, timeout: &str| {
        let mut kiosk = objects::deployment("kiosk", image, 2);
        kiosk["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "0.5"}});
        project.write(manifest(
            "kiosk",
            &space,
            kiosk,
            &format!("wait {{ rollout = true }}\ntimeouts {{ update = \"{timeout}\" }}"),
        ))
    };
    deploy("sim/ok:1", "1m").apply().success();
    let uid = space.uid("Deployment", "kiosk");
    project.plans_nothing();

    let mut run = deploy("sim/crash", "10m").start(&["apply", "-auto-approve"]);
    let crashed = || space.list("Pod").iter().any(|pod| pod["status"].to_string().contains("CrashLoopBackOff"));
    run.wait_until("the crash", |_| crashed());
    run.interrupt();
    unwrapped(run.wait()).failure().says("Interrupted").says(&format!("{space}/kiosk: "));
    project.plan().exits_with(2);
    deploy("sim/crash", "3s")
        .apply()
        .failure()
        .says("kiosk-")
        .says("CrashLoopBackOff")
        .says("code 7")
        .says("bad setting");
    project.plan().exits_with(2);
    deploy("sim/ok:2", "5m").apply().success();
    let kiosk = space.get("Deployment", "kiosk");
    assert_eq!((&kiosk["status"]["updatedReplicas"], &kiosk["metadata"]["uid"]), (&json!(2), &json!(uid)));
}

#[test]
fn fields_are_shared_with_controllers_and_taken_back_from_hands() {
    let cluster = Cluster::shared();
    let (space, project) = (cluster.namespace("sharing"), Project::new(Tool::Terraform, &cluster));
    let deploy = |image: &str, replicas: Value, settings: &str| {
        let mut mill = objects::deployment("mill", image, 2);
        mill["spec"]["replicas"] = replicas;
        project.write(manifest("mill", &space, mill, settings))
    };
    let container = || space.get("Deployment", "mill")["spec"]["template"]["spec"]["containers"][0].take();
    deploy("sim/ok:1", 2.into(), "").apply().success();
    space.patch_as("scaler", "Deployment", "mill/scale", json!({"spec": {"replicas": 5}}));
    space.annotate("Deployment", "mill", "scaler.test/seen", "1");

    deploy("sim/ok:2", 2.into(), "")
        .plan()
        .exits_with(1)
        .says("spec.replicas is owned by \"scaler\"")
        .says("computed_fields");
    deploy("sim/ok:2", 2.into(), "computed_fields = [\"spec.replicas\"]").apply().success().never_says("scaler.test");
    deploy("sim/ok:2", Value::Null, "").apply().success();
    assert_eq!(
        (&space.get("Deployment", "mill")["spec"]["replicas"], &container()["image"]),
        (&json!(5), &json!("sim/ok:2"))
    );

    cluster.kubectl(["-n", &space.name, "set", "image", "deployment/mill", "app=sim/ok:9"]).success();
    cluster.kubectl(["-n", &space.name, "set", "env", "deployment/mill", "DEBUG=1"]).success();
    project.apply().success().says("1 changed").says("env[name=\"DEBUG\"], by kubectl");
    assert_eq!((&container()["image"], &container()["env"][0]["name"]), (&json!("sim/ok:2"), &json!("DEBUG")));
    project.plans_nothing();
}

#[test]
fn a_late_webhook_is_waited_for_and_its_denial_shows_no_secret() {
    const CANARY: &str = "canary-4417";
    let cluster = Cluster::shared();
    let (space, mut webhook) = (cluster.namespace("hooked"), Webhook::reserve());
    cluster.create(webhook.configuration("Validating", &space.name, "secrets"));
    let secret = |name: &str, value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"k": value}});
    eventually("the webhook to be heeded", || space.try_create(secret(&unique("probe"), "")).into_result().is_err());
    let project = Project::new(Tool::Terraform, &cluster);
    let deploy = |value: &str| {
        project.write_file("value.tf", format!("variable \"it\" {{\n sensitive = true\n default = \"{value}\"\n}}"));
        project.write(manifest("key", &space, secret("key", "${var.it}"), ""))
    };
    let mark = cluster.mark();
    let mut run = deploy("first").start(&["apply", "-auto-approve"]);
    run.wait_until("a refused write", |_| !cluster.writes_since(mark).is_empty());
    // The plan and the apply's own each try for a moment. Only the write waits for the webhook.
    let dry_runs: Vec<_> = cluster.requests_since(mark).into_iter().filter(|it| it.is_dry_run()).collect();
    assert!((2..=12).contains(&dry_runs.len()), "{dry_runs:#?}");
    webhook.listen(|request| match request["object"]["data"]["k"].as_str() {
        Some("Zmlyc3Q=") => Verdict::Allow,
        other => Verdict::Deny(format!("{} is {CANARY}, which is weak", other.unwrap_or_default())),
    });
    run.wait().success();
    deploy(CANARY).apply().failure().says("which is weak").never_says(CANARY).never_says("Y2FuYXJ5");
    assert!(!project.read_file("terraform.tfstate").contains(CANARY));
}
