//! `up --sandbox`. Each run starts a control plane, so one run covers all that it can.

use serde_json::{Value, json};

use crate::charts::{helm_3, helm_4, use_tools};
use crate::plugins::{calls, cloud_project};
use crate::rig::objects::deployment;
use crate::rig::{Cluster, Workspace};
use crate::sdk::Language;

const PROGRAM: &str = include_str!("rehearsal/program.js");

/// The CronJob is ordered after the class, whose version Kubernetes 1.22 removed.
const OLD: &str = "\
apiVersion: scheduling.k8s.io/v1beta1
kind: PriorityClass
metadata: {name: high}
value: 1000
---
apiVersion: batch/v1beta1
kind: CronJob
metadata: {name: behind}
spec:
  schedule: 0 3 * * *
  jobTemplate:
    spec:
      template:
        spec: {priorityClassName: high, restartPolicy: Never, containers: [{name: job, image: sim/done}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: legacy}
";

const POLICY: &str = "\
apiVersion: policy/v1beta1
kind: PodSecurityPolicy
metadata: {name: strict}
spec:
  {runAsUser: {rule: RunAsAny}, seLinux: {rule: RunAsAny}, fsGroup: {rule: RunAsAny}, supplementalGroups: {rule: RunAsAny}}
";

const INGRESS: &str = "\
{{- $name := .Release.Name }}
apiVersion: extensions/v1beta1
kind: Ingress
metadata:
  name: {{ $name }}
spec:
  backend: {serviceName: web, servicePort: 80}
";

const BUDGET: &str = "\
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
spec: {minAvailable: 1}
";

fn write_old_objects(workspace: &Workspace) {
    workspace.write_file("old.yaml", OLD);
    workspace.write_file("policy.yaml", POLICY);
    workspace.write_file("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    workspace.write_file("chart/templates/ingress.yaml", INGRESS);
    workspace.write_file("chart/templates/budget.yaml", BUDGET);
}

/// `kind name, places, successor`.
fn gist(finding: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let place = |it: &Value| format!("{}:{}", text(&it["file"]), it["line"]);
    let places: Vec<_> = finding["sources"].as_array().unwrap().iter().map(place).collect();
    let name = finding["urn"].as_str().unwrap().rsplit("::").next().unwrap();
    format!("{} {name}, {}, {}", text(&finding["kind"]), places.join(" "), text(&finding["successor"]))
}

#[test]
fn a_rehearsal_lists_all_that_a_release_rejects_in_a_program_and_changes_nothing_real() {
    let cluster = Cluster::shared();
    let mut workspace = cloud_project();
    workspace.use_cluster(&cluster);
    use_tools(&mut workspace, &helm_4());
    write_old_objects(&workspace);
    workspace.write_program(Language::JavaScript, PROGRAM);
    let (mark, state) = (cluster.mark(), workspace.stored_files());

    let run = workspace.run(["up", "--sandbox=1.34", "--json"]).exits_with(1).never_says("hunter2");
    let events: Vec<Value> = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let report = &events.last().unwrap()["rehearsalEvent"];
    let findings = report["findings"].as_array().unwrap();
    let expected = [
        "rejected rendered:default/rendered, chart/templates/budget.yaml:2 index.js:24, policy/v1",
        "rejected installed, chart/templates/budget.yaml:2 index.js:25, policy/v1",
        "rejected rendered:default/rendered, chart/templates/ingress.yaml:3 index.js:24, networking.k8s.io/v1",
        "rejected installed, chart/templates/ingress.yaml:3 index.js:25, networking.k8s.io/v1",
        "rejected first, index.js:11, batch/v1",
        "rejected in-apply, index.js:15, policy/v1",
        "rejected unknown-and-old, index.js:18, batch/v1",
        "rejected elsewhere, index.js:19, -",
        "rejected login, index.js:20, -",
        "rejected strict, index.js:23, Pod Security Admission",
        "rejected file:high, old.yaml:1 index.js:22, scheduling.k8s.io/v1",
        "rejected file:default/behind, old.yaml:6 index.js:22, batch/v1",
        "deprecated file:default/legacy, old.yaml:16 index.js:22, discovery.k8s.io/v1 EndpointSlice",
        "skipped absent, , -",
        "skipped default, , -",
        "skipped assets, , -",
        "skipped unknown, index.js:17, -",
        "skipped dynamic, index.js:28, -",
        "skipped copy, index.js:34, -",
    ];
    assert_eq!(findings.iter().map(gist).collect::<Vec<_>>(), expected, "{report:#}\n{}", run.stderr);
    assert_eq!((&report["complete"], &findings[1]["object"]), (&json!(true), &json!("PodDisruptionBudget installed")));
    run.stderr_has("12 rejected, 1 deprecated, 6 skipped").stderr_has("the program's own code");

    assert!(cluster.requests_since(mark).is_empty());
    assert_eq!(workspace.stored_files(), state);
    assert!(calls(&workspace).is_empty() && !workspace.path("called").exists());
}

#[test]
fn a_rehearsal_of_manifests_lists_each_deprecated_object_and_succeeds() {
    let cluster = Cluster::shared();
    let mut workspace = Workspace::new(&cluster);
    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE");
    use_tools(&mut workspace, &helm_3());
    write_old_objects(&workspace);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "b"}});
    let mut web = deployment("web", "nginx", 1);
    web["spec"]["template"]["spec"]["priorityClassName"] = json!("high");
    workspace.write_manifests("app.yaml", &[secret, web]);
    workspace.write_file("more.yaml", BUDGET.replace("{{ .Release.Name }}", "second"));
    let mark = cluster.mark();

    let paths = ["old.yaml", "policy.yaml", "app.yaml", "more.yaml", "chart"].map(|path| ["--manifests", path]);
    let run = workspace.run(["up", "--sandbox", "1.21", "--app", "web"].into_iter().chain(paths.into_iter().flatten()));
    let run = run.success().stderr_has("rehearsal succeeded on Kubernetes 1.21").stderr_has(": 6 deprecated.");
    let report = run.stdout.split_once("Deprecated in Kubernetes 1.21").unwrap().1;
    let lines = report.lines().skip(1).map(str::trim).filter(|line| !line.is_empty() && !line.contains("v1.2"));
    let expected = [
        ["PodDisruptionBudget web", "at chart/templates/budget.yaml:2", "use: policy/v1"],
        ["Ingress web", "at chart/templates/ingress.yaml:3", "use: networking.k8s.io/v1"],
        ["PodDisruptionBudget second", "at more.yaml:1", "use: policy/v1"],
        ["PriorityClass high", "at old.yaml:1", "use: scheduling.k8s.io/v1"],
        ["CronJob behind", "at old.yaml:6", "use: batch/v1"],
        ["PodSecurityPolicy strict", "at policy.yaml:1", "use: Pod Security Admission"],
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected.as_flattened(), "{report}");
    assert!(cluster.requests_since(mark).is_empty());
    assert!(workspace.stored_files().is_empty());
}
