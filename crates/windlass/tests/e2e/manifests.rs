//! Plain manifests, from files to the cluster and back out of it.

mod charts;
mod differential;
mod render;
mod unknowns;
mod values;
mod waits;

use serde_json::{Value, json};

use crate::rig::objects::{config_map, deployment, gadget, gadget_crd, has_condition, ingress, service};
use crate::rig::{Audited, Cluster, Namespace, Output, Workspace, unique};

/// An app whose manifests are the folder `deploy`, with a namespace of its own.
struct App {
    cluster: Cluster,
    namespace: Namespace,
    workspace: Workspace,
}

impl App {
    fn new(cluster: Cluster) -> Self {
        Self { namespace: cluster.namespace("manifests"), workspace: Workspace::new(&cluster), cluster }
    }

    fn arguments(&self, command: &str, path: &str) -> Vec<String> {
        let app = ["--app", "shop", "--manifests", path, "--namespace", &self.namespace.name];
        command.split(' ').chain(app).map(str::to_owned).collect()
    }

    #[track_caller]
    fn run(&self, command: &str) -> Output {
        self.workspace.run(self.arguments(command, "deploy"))
    }

    fn write(&self, objects: &[Value]) {
        self.workspace.write_manifests("deploy/app.yaml", objects);
    }

    /// The writes of a command that succeeds, sorted, less any conflict that it went on to force.
    #[track_caller]
    fn writes_of(&self, command: &str) -> Vec<String> {
        let mark = self.cluster.mark();
        self.run(command).success();
        let mut writes = self.cluster.writes_since(mark);
        writes.retain(|write| write.status != 409);
        let mut writes = summarize(&writes);
        writes.sort();
        writes
    }
}

/// Each write as `write configmaps/dials` or `delete configmaps/dials`.
pub fn summarize(writes: &[Audited]) -> Vec<String> {
    let verb = |write: &Audited| if write.verb == "delete" { "delete" } else { "write" };
    writes.iter().map(|write| format!("{} {}/{}", verb(write), write.resource, write.name)).collect()
}

/// Asserts that the first write to begin with each of `expected` came in that order.
#[track_caller]
pub fn assert_order(writes: &[Audited], expected: &[&str]) {
    let writes = summarize(writes);
    let places: Vec<_> = expected.iter().map(|start| writes.iter().position(|line| line.starts_with(start))).collect();
    assert!(places[0].is_some() && places.is_sorted(), "expected the order {expected:?} in {writes:#?}");
}

/// Neither a preview, a refresh nor an update finds anything to do. `run` runs a command that must succeed.
#[track_caller]
pub fn assert_quiet(cluster: &Cluster, run: impl Fn(&str) -> Output) {
    let mark = cluster.mark();
    for command in ["preview --expect-no-changes", "refresh --skip-preview --expect-no-changes"] {
        run(command).never_says("Changed outside");
    }
    run("up --yes --expect-no-changes").never_says("Changed outside");
    assert_eq!(summarize(&cluster.writes_since(mark)), [""; 0]);
}

fn within(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

fn a_folder_in_the_worst_order_is_deployed_in_one_run_and_destroyed_in_reverse(cluster: &Cluster) {
    let (name, group) = (unique("worst"), format!("{}.test", unique("worst")));
    let mut web = deployment("web", "sim/ok:1", 2);
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "dials"}}]);
    let first = [gadget(&format!("{group}/v1"), "one", json!({"size": 3})), ingress("web"), web];
    let list = [service("web", "ClusterIP"), config_map("dials", json!({"mode": "fast"}))];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": list.map(|object| within(&name, object))});
    let workspace = Workspace::new(cluster);
    workspace.write_manifests("deploy/a.yaml", &first.map(|object| within(&name, object)));
    workspace.write_file("deploy/b.json", list.to_string());
    workspace.write_file("deploy/y/crd.json", gadget_crd(&group, &["v1"]).to_string());
    workspace.write_file("deploy/z.yml", format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {name}\n"));
    workspace.write_file("deploy/README.md", "Not: a: manifest");
    let run = |command: &str| workspace.run(format!("{command} --app shop --manifests deploy").split(' ')).success();

    assert!(!cluster.exists("Namespace", &name));
    let mark = cluster.mark();
    assert_eq!(run("preview --json").json()["changeSummary"], json!({"create": 8}));
    assert!(cluster.writes_since(mark).is_empty());

    run("up --skip-preview");
    let mut writes = cluster.writes_since(mark);
    // A server that has just started may fail a Service with a 500. Writing too early gives a 404.
    writes.retain(|write| write.status != 500);
    assert!(writes.len() == 7 && writes.iter().all(|write| write.status == 201), "{writes:#?}");
    assert_order(&writes, &["write namespaces", "write configmaps", "write deployments"]);
    assert_order(&writes, &["write services", "write ingresses"]);
    assert_order(&writes, &["write customresourcedefinitions", "write gadgets"]);
    let (shop, crd) = (cluster.within(&name), format!("gadgets.{group}"));
    assert!(has_condition(&cluster.get("CustomResourceDefinition", &crd), "Established"));
    assert_eq!(shop.get(&format!("{group}/v1/Gadget"), "one")["spec"]["size"], 3);
    assert_eq!(shop.get("Deployment", "web")["status"]["availableReplicas"], 2);
    assert_quiet(cluster, run);

    let mark = cluster.mark();
    run("destroy --skip-preview");
    let writes = cluster.writes_since(mark);
    // The audit log of 1.21 leaves out the options of a custom resource's delete.
    let is_old =
        cluster.request("GET", "/version", None).success()["gitVersion"].as_str().unwrap().starts_with("v1.21.");
    let mut logged = writes.iter().filter(|write| !(is_old && write.resource == "gadgets"));
    assert!(logged.all(|write| write.body["preconditions"]["uid"].is_string()), "{writes:#?}");
    assert_order(&writes, &["delete deployments", "delete configmaps", "delete namespaces"]);
    assert_order(&writes, &["delete gadgets", "delete customresourcedefinitions"]);
    assert!(!cluster.exists("Namespace", &name) && !cluster.exists("CustomResourceDefinition", &crd));
}

#[test]
fn the_order_of_files_does_not_matter() {
    a_folder_in_the_worst_order_is_deployed_in_one_run_and_destroyed_in_reverse(&Cluster::shared());
}

#[test]
fn the_order_of_files_does_not_matter_on_1_21() {
    a_folder_in_the_worst_order_is_deployed_in_one_run_and_destroyed_in_reverse(&Cluster::shared_1_21());
}

#[test]
fn only_what_left_the_files_is_pruned() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let app = App::new(cluster);
        let elsewhere = app.cluster.namespace("elsewhere");
        let map = |name| config_map(name, json!({"a": "1"}));
        app.namespace.create(map("foreign"));
        let edited = config_map("edited", json!({"a": "1", "b": "2"}));
        app.write(&[map("moved"), map("dropped"), edited, within(&elsewhere.name, map("away"))]);
        app.run("up --skip-preview").success();
        assert!(elsewhere.exists("ConfigMap", "away") && !app.namespace.exists("ConfigMap", "away"));
        let uid = app.namespace.uid("ConfigMap", "moved");

        // Another file and a spelt-out namespace make no other object.
        app.workspace.write_manifests("deploy/other.yaml", &[within(&app.namespace.name, map("moved"))]);
        app.write(&[map("edited")]);
        let expected = ["delete configmaps/away", "delete configmaps/dropped", "write configmaps/edited"];
        assert_eq!(app.writes_of("up --yes"), expected);
        assert_eq!(app.namespace.get("ConfigMap", "edited")["data"], json!({"a": "1"}));
        assert_eq!(app.namespace.uid("ConfigMap", "moved"), uid);
        assert!(!app.namespace.exists("ConfigMap", "dropped") && !elsewhere.exists("ConfigMap", "away"));

        assert_eq!(app.writes_of("destroy --yes"), ["delete configmaps/edited", "delete configmaps/moved"]);
        assert!(app.namespace.exists("ConfigMap", "foreign"));
    }
}

#[test]
fn a_bad_or_empty_source_prunes_nothing() {
    let app = App::new(Cluster::shared());
    let from_stdin = |text: &str| app.workspace.run_with_input(app.arguments("up --skip-preview", "-"), text);
    from_stdin(&config_map("dials", json!({"a": "1"})).to_string()).success();
    let uid = app.namespace.uid("ConfigMap", "dials");

    app.workspace.write_file("empty/notes.txt", "");
    app.workspace.write_file("blank.yaml", "# Nothing yet.\n---\n");
    app.workspace.write_manifests("broken/good.yaml", &[config_map("other", json!({}))]);
    app.workspace.write_file("broken/typo.yaml", "a: 1\nb: c: d\n");
    let mark = app.cluster.mark();
    from_stdin("").failure().says("standard input holds no Kubernetes objects");
    for (path, message) in [
        ("missing", "cannot read missing"),
        ("empty", "empty holds no Kubernetes objects"),
        ("blank.yaml", "blank.yaml holds no Kubernetes objects"),
        ("broken", "broken/typo.yaml:2:5"),
        ("", "--manifests"),
    ] {
        app.workspace.run(app.arguments("up --skip-preview", path)).failure().says(message);
    }
    assert!(app.cluster.requests_since(mark).is_empty());

    // Only the server can tell that this one is wrong.
    from_stdin(&config_map("Not_A_Name", json!({})).to_string()).failure().says("Not_A_Name");
    assert!(app.cluster.writes_since(mark).iter().all(|write| write.verb != "delete"));
    assert_eq!(app.namespace.uid("ConfigMap", "dials"), uid);
}

#[test]
fn a_change_shows_as_a_diff_and_as_json_and_can_be_forbidden() {
    let app = App::new(Cluster::shared());
    let dials = |mode: &str| config_map("dials", json!({"mode": mode}));
    app.write(&[dials("slow"), config_map("same", json!({})), config_map("old", json!({}))]);
    app.run("up --skip-preview").success();
    app.write(&[dials("fast"), config_map("same", json!({})), config_map("new", json!({}))]);
    let summary = json!({"create": 1, "update": 1, "delete": 1, "same": 2});
    let urn = "urn:pulumi:default::shop::kubernetes:core/v1:ConfigMap::dials";

    let (mark, stored) = (app.cluster.mark(), app.workspace.stored_files());
    let diff = app.run("preview --diff").success().stdout;
    let lines: Vec<_> = diff.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(lines.windows(2).any(|pair| pair == ["- mode: slow", "+ mode: fast"]), "{diff}");
    let preview = app.run("preview --json").success().json();
    assert_eq!(preview["changeSummary"], summary);
    let step = preview["steps"].as_array().unwrap().iter().find(|step| step["urn"] == urn).unwrap();
    assert_eq!(step["op"], "update");
    assert_eq!(step["detailedDiff"]["data.mode"]["kind"], "update");
    assert_eq!(step["oldState"]["inputs"]["data"], json!({"mode": "slow"}));
    assert_eq!(step["newState"]["inputs"]["data"], json!({"mode": "fast"}));
    app.run("preview --expect-no-changes").exits_with(7);
    assert_eq!(app.workspace.stored_files(), stored);
    app.run("up --yes --expect-no-changes").exits_with(7);
    assert!(app.cluster.writes_since(mark).is_empty());

    let text = app.run("up --skip-preview --json").success().stdout;
    let events: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().enumerate().all(|(index, event)| event["sequence"] == index), "{text}");
    let place = |kind: &str| events.iter().position(|event| event[kind]["metadata"]["urn"] == urn).unwrap();
    assert!(events[0]["preludeEvent"].is_object() && place("resourcePreEvent") < place("resOutputsEvent"));
    assert_eq!(events[place("resOutputsEvent")]["resOutputsEvent"]["metadata"]["op"], "update");
    let end = &events.iter().find_map(|event| event.get("summaryEvent")).unwrap();
    assert_eq!((&end["resourceChanges"], &end["result"]), (&summary, &json!("succeeded")));
    assert_eq!(app.namespace.get("ConfigMap", "dials")["data"]["mode"], "fast");
}

#[test]
fn a_refresh_takes_up_what_others_did_and_the_next_update_undoes_it() {
    let app = App::new(Cluster::shared());
    app.write(&[config_map("edited", json!({"mode": "slow"})), config_map("removed", json!({}))]);
    app.run("up --skip-preview").success();
    app.namespace.patch("ConfigMap", "edited", json!({"data": {"mode": "fast"}}));
    app.namespace.delete("ConfigMap", "removed");

    app.run("refresh --preview-only --expect-no-changes").exits_with(7);
    assert_eq!(app.writes_of("refresh --yes"), [""; 0]);
    let export = app.run("stack export").success().json();
    let resources = export["deployment"]["resources"].as_array().unwrap();
    let maps: Vec<_> = resources.iter().filter(|entry| entry["type"] == "kubernetes:core/v1:ConfigMap").collect();
    assert_eq!(maps.len(), 1);
    assert_eq!(maps[0]["id"], format!("{}/edited", app.namespace));
    assert_eq!(maps[0]["outputs"]["data"]["mode"], "fast");

    assert_eq!(app.writes_of("up --yes --refresh"), ["write configmaps/edited", "write configmaps/removed"]);
    assert_eq!(app.namespace.get("ConfigMap", "edited")["data"]["mode"], "slow");
    assert_quiet(&app.cluster, |command| app.run(command).success());
}
