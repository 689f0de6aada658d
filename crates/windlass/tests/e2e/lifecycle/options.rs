//! Resource options, and programs that fail.

use serde_json::Value;

use super::Project;
use crate::manifests::{assert_order, summarize};
use crate::rig::{Cluster, Namespace};
use crate::sdk::Language::JavaScript;

fn project() -> (Project, Namespace) {
    let project = Project::new(Cluster::shared(), JavaScript);
    let namespace = project.cluster.namespace("options");
    project.set(&format!("kubernetes:namespace {namespace}"));
    (project, namespace)
}

/// `map` declares an auto-named ConfigMap, which only its URN can match to the state.
fn declare(project: &Project, body: &str) {
    let prelude = "const pulumi = require('@pulumi/pulumi'), k8s = require('@pulumi/kubernetes');
        const map = (name, options) => new k8s.core.v1.ConfigMap(name, {data: {a: '1'}}, options);
        const group = (name, options) => new pulumi.ComponentResource('shop:index:Group', name, {}, options);";
    project.workspace.write_program(JavaScript, format!("{prelude}\n{body}"));
}

#[track_caller]
fn entry(exported: &[Value], urn_end: &str) -> Value {
    let found = exported.iter().find(|entry| entry["urn"].as_str().unwrap().ends_with(urn_end));
    found.unwrap_or_else(|| panic!("no {urn_end} in {exported:#?}")).clone()
}

fn maps(namespace: &Namespace) -> Vec<String> {
    let names = namespace.names("ConfigMap");
    names
        .iter()
        .filter(|name| *name != "kube-root-ca.crt")
        .map(|name| name.rsplit_once('-').unwrap().0.into())
        .collect()
}

#[test]
fn children_inherit_a_components_provider_and_follow_its_alias() {
    let (project, ambient) = project();
    let (other_user, elsewhere) = (Cluster::shared(), project.cluster.namespace("explicit"));
    project.workspace.write_file("other.json", other_user.kubeconfig().to_string());
    let provider = format!(
        "const kubeconfig = require('fs').readFileSync('other.json', 'utf8');
        const providers = [new k8s.Provider('other', {{kubeconfig, namespace: '{elsewhere}'}})];"
    );
    let nest = "map(`${name}-dials`, {parent: group('inner', {parent})});";
    declare(
        &project,
        &format!("{provider} const name = 'old', parent = group(name, {{providers}}); {nest} map('loose');"),
    );
    let mark = project.cluster.mark();
    assert_eq!(project.up().len(), 1);
    assert_eq!(other_user.writes_since(mark).len(), 1);
    assert_eq!((maps(&ambient), maps(&elsewhere)), (vec!["loose".to_owned()], vec!["old-dials".to_owned()]));
    let before = project.exported();
    let child = entry(&before, "::shop:index:Group$shop:index:Group$kubernetes:core/v1:ConfigMap::old-dials");
    assert_eq!(child["parent"], entry(&before, "::inner")["urn"]);
    assert!(child["provider"].as_str().unwrap().contains("pulumi:providers:kubernetes::other::"));

    // The component takes another type and name, and the loose ConfigMap another name and a parent.
    let renamed = "const name = 'old', aliases = [{name: 'old', type: 'shop:index:Group'}];
        const parent = new pulumi.ComponentResource('shop:index:Section', 'new', {}, {providers, aliases});
        map('tied', {parent: group('home'), aliases: [{name: 'loose', parent: pulumi.rootStackResource}]});";
    declare(&project, &format!("{provider} {renamed} {nest}"));
    let mark = project.cluster.mark();
    assert!(project.up().is_empty() && other_user.writes_since(mark).is_empty());
    let after = project.exported();
    let moved = entry(&after, "::shop:index:Section$shop:index:Group$kubernetes:core/v1:ConfigMap::old-dials");
    assert_eq!(moved["id"], child["id"]);
    assert_eq!(entry(&after, "Group$kubernetes:core/v1:ConfigMap::tied")["id"], entry(&before, "::loose")["id"]);
    assert_eq!(after.len(), before.len() + 1);

    project.run("destroy --skip-preview").success();
    assert!(maps(&ambient).is_empty() && maps(&elsewhere).is_empty());
    assert_eq!(other_user.writes_since(mark).len(), 1);
}

#[test]
fn a_child_named_after_its_parent_follows_the_parents_new_name() {
    let (project, _) = project();
    declare(&project, "map('old-dials', {parent: group('old')});");
    assert_eq!(project.up().len(), 1);
    declare(&project, "map('new-dials', {parent: group('new', {aliases: [{name: 'old'}]})});");
    assert_eq!(summarize(&project.up()), [""; 0]);
    assert!(entry(&project.exported(), "::new-dials")["id"].as_str().unwrap().contains("/old-dials-"));
}

#[test]
fn a_protected_object_outlives_removal_replacement_and_destroy_until_it_is_unprotected() {
    let (project, namespace) = project();
    declare(&project, "map('ledger', {parent: group('vault', {protect: true})});");
    project.up();

    let mark = project.cluster.mark();
    project.run("destroy --skip-preview").failure().says("protect");
    let replaced = "new k8s.core.v1.ConfigMap('ledger', {data: {a: '2'}}, {parent: group('vault', {protect: true})});";
    for body in ["", replaced] {
        declare(&project, body);
        project.run("up --skip-preview").failure().says("protect");
    }
    declare(&project, "map('ledger', {parent: group('vault')});");
    project.up();
    assert_eq!(summarize(&project.cluster.writes_since(mark)), [""; 0]);
    assert_eq!(maps(&namespace), ["ledger"]);

    project.run("destroy --skip-preview").success();
    assert!(maps(&namespace).is_empty());
}

#[test]
fn depends_on_waits_for_a_components_children_to_be_ready_and_is_reversed_on_destroy() {
    let (project, namespace) = project();
    declare(
        &project,
        "const parent = group('backend'), spec = {containers: [{name: 'app', image: 'sim/held'}]};
        new k8s.core.v1.Pod('db', {metadata: {name: 'db'}, spec}, {parent});
        map('third', {dependsOn: map('second', {dependsOn: parent})});
        map('free');",
    );
    let mark = project.cluster.mark();
    let mut update = project.workspace.spawn(["up", "--skip-preview", "--parallel", "1"]);
    update.wait_until("what depends on nothing", |_| {
        let runs = namespace.try_get("Pod", "db").is_some_and(|pod| pod["status"]["phase"] == "Running");
        runs && !maps(&namespace).is_empty()
    });
    assert_eq!(maps(&namespace), ["free"]);
    namespace.release_pods();
    update.wait().success();
    let writes = project.cluster.writes_since(mark);
    assert_order(&writes, &["write pods/db", "write configmaps/second-", "write configmaps/third-"]);

    let writes = project.writes_of("destroy --skip-preview");
    assert_order(&writes, &["delete configmaps/third-", "delete configmaps/second-", "delete pods/db"]);
}

#[test]
fn a_program_that_throws_after_dropping_a_resource_deletes_nothing() {
    let (project, namespace) = project();
    declare(&project, "map('kept'); map('dropped');");
    project.up();

    let mark = project.cluster.mark();
    declare(&project, "map('kept').id.apply(() => { throw new Error('out of rope'); });");
    project.run("up --skip-preview").failure().says("out of rope");
    assert!(project.cluster.writes_since(mark).is_empty());
    assert_eq!(maps(&namespace), ["dropped", "kept"]);

    // The state still knows of it.
    declare(&project, "map('kept');");
    project.up();
    assert_eq!(maps(&namespace), ["kept"]);
}
