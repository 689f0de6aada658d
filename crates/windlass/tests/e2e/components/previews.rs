//! What a preview makes of a component whose inputs or cluster it does not know.

use super::{Stack, UP, config_map, write_kustomization};
use crate::charts::write_chart;

/// `${origin.metadata.uid}` is unknown whenever the origin has a new name, and so is whatever is picked beside it.
fn program(origin: &str, resources: &str) -> String {
    format!(
        "
  origin: {{type: 'kubernetes:core/v1:ConfigMap', properties: {{metadata: {{name: {origin}}}}}}}{resources}
variables:
  late: {{fn::select: [0, {{fn::split: [' ', 'overlay ${{origin.metadata.uid}}']}}]}}
  kubeconfig: {{fn::select: [0, {{fn::split: [' ', 'kubeconfig ${{origin.metadata.uid}}']}}]}}"
    )
}

#[test]
fn unknown_inputs_plan_no_delete_of_the_children() {
    let stack = Stack::new(None);
    write_chart(&stack.workspace, "chart");
    write_kustomization(&stack);
    let resources = "
  chart: {type: 'kubernetes:helm.sh/v4:Chart', properties: {chart: ./chart, skipCrds: true, values: {greeting: '${late}'}}}
  built: {type: 'kubernetes:kustomize/v2:Directory', properties: {directory: '${late}'}}
  group:
    type: kubernetes:yaml/v2:ConfigGroup
    properties: {objs: [{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {uid: '${origin.metadata.uid}'}}]}";
    let (plan, preview) = stack.declare(&program("one", resources)).plan();
    assert_eq!(plan, ["built", "chart", "group", "group:$NS/copy", "origin"].map(|name| format!("create {name}")));
    preview.says("some of its inputs are not known yet");
    stack.run(UP).success();
    assert_eq!(stack.ns.get("ConfigMap", "chart-settings")["data"]["greeting"], "overlay");

    let (plan, preview) = stack.declare(&program("two", resources)).plan();
    preview.says("chart-settings: undetermined").says("chart-web: undetermined");
    assert_eq!(plan, ["replace origin", "update group:$NS/copy"]);
    let (_, mut writes) = stack.writes_of("up --yes");
    writes.sort();
    assert_eq!(writes, ["delete configmaps/one", "write configmaps/copy", "write configmaps/two"]);
}

#[test]
fn an_unknown_cluster_shows_what_it_can_and_plans_no_delete() {
    let stack = Stack::new(None);
    write_chart(&stack.workspace, "chart");
    stack.write("map.yaml", &config_map("map"));
    stack.write("kubeconfig", &stack.cluster.kubeconfig().to_string());
    let resources = "
  remote: {type: 'pulumi:providers:kubernetes', properties: {kubeconfig: '${kubeconfig}', namespace: $NS}}
  file: {type: 'kubernetes:yaml/v2:ConfigFile', properties: {file: map.yaml}, options: {provider: '${remote}'}}
  chart:
    type: kubernetes:helm.sh/v4:Chart
    properties: {chart: ./chart, skipCrds: true, values: {lookup: map}}
    options: {providers: ['${remote}'], dependsOn: ['${file}']}";
    let (plan, _) = stack.declare(&program("one", resources)).plan();
    for child in ["create file:$NS/map", "create chart:$NS/chart-web"] {
        assert!(plan.iter().any(|step| step == child), "{plan:?}");
    }
    stack.run(UP).success();
    let children = stack.resources().into_iter().filter(|it| it["urn"].as_str().unwrap().contains('$'));
    let providers: Vec<_> = children.map(|child| child["provider"].as_str().unwrap().contains("::remote::")).collect();
    assert_eq!(providers, [true; 4]);

    let (plan, preview) = stack.declare(&program("two", resources)).plan();
    assert_eq!(plan, ["replace origin"]);
    preview.says("they depend on the cluster, which is not known yet");
}
