//! `--target`, `--exclude`, `--replace` and `--continue-on-error`.

use serde_json::{Value, json};

use super::gist;
use crate::rig::objects::{config_map, deployment};
use crate::rig::{Cluster, Namespace, Output, Workspace};

struct App {
    cluster: Cluster,
    namespace: Namespace,
    workspace: Workspace,
}

impl App {
    fn new() -> Self {
        let cluster = Cluster::shared();
        Self { namespace: cluster.namespace("selection"), workspace: Workspace::new(&cluster), cluster }
    }

    /// `web` depends on `dials`, and `apart` on nothing. All are labelled with `version`.
    fn declare(&self, version: &str, more: &[Value]) {
        let mut web = deployment("web", "sim/ready", 0);
        web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "dials"}}]);
        let mut objects = vec![config_map("dials", json!({})), web, config_map("apart", json!({}))];
        objects.iter_mut().for_each(|object| object["metadata"]["labels"]["version"] = version.into());
        self.workspace.write_manifests("app.yaml", &[&objects, more].concat());
    }

    #[track_caller]
    fn watch(&self, command: &str) -> (Output, Vec<String>) {
        let app = ["--skip-preview", "--app", "shop", "--manifests", "app.yaml", "--namespace", &self.namespace.name];
        let mark = self.cluster.mark();
        (self.workspace.run(command.split(' ').chain(app)), gist(&self.cluster.writes_since(mark)))
    }

    #[track_caller]
    fn writes_of(&self, command: &str) -> Vec<String> {
        let (output, writes) = self.watch(command);
        output.success();
        writes
    }
}

const WEB: &str = "write deployments/web";

#[test]
fn an_update_changes_only_what_is_selected() {
    let app = App::new();
    app.declare("1", &[config_map("dropped", json!({}))]);
    app.watch("up --target **web").0.failure().says("dials").says("Target that too");
    assert_eq!(app.writes_of("up").len(), 4);

    app.declare("2", &[]);
    assert_eq!(app.writes_of("up --target **dials"), ["write dials"]);
    app.declare("3", &[]);
    assert_eq!(app.writes_of("up --target **dials --target-dependents"), [WEB, "write dials"]);
    app.declare("4", &[]);
    assert_eq!(app.writes_of("up --exclude **dials --exclude **dropped --exclude-dependents"), ["write apart"]);
    assert_eq!(app.writes_of("up --exclude **dials"), ["delete dropped", WEB]);
    assert_eq!(app.writes_of("up"), ["write dials"]);

    let uid = app.namespace.uid("ConfigMap", "apart");
    assert_eq!(app.writes_of("up --replace **apart"), ["delete apart", "write apart"]);
    assert_ne!(app.namespace.uid("ConfigMap", "apart"), uid);
    app.watch("up --target urn:pulumi:default::shop::a:b:C::absent").0.failure().says("a:b:C::absent");
}

#[test]
fn a_destroy_deletes_only_what_is_selected_and_nothing_that_is_still_needed() {
    let app = App::new();
    app.declare("1", &[]);
    app.writes_of("up");
    let (output, writes) = app.watch("destroy --target **dials");
    output.failure().says("--target-dependents");
    assert_eq!(writes, [""; 0]);
    assert_eq!(app.writes_of("destroy --exclude **web"), ["delete apart"]);
    let writes = app.writes_of("destroy --target **dials --target-dependents");
    assert_eq!(writes, ["delete deployments/web", "delete dials"]);
}

#[test]
fn a_run_that_continues_on_error_does_all_that_does_not_need_the_failure_and_prunes_nothing() {
    let app = App::new();
    app.workspace.write_manifests("app.yaml", &[config_map("dropped", json!({}))]);
    app.writes_of("up");
    app.namespace.create(config_map("dials", json!({})));
    app.declare("1", &[deployment("late", "sim/ready", 1)]);
    app.watch("up --continue-on-error --parallel 1").0.failure().says("dials");
    assert_eq!(app.namespace.names("Deployment"), ["late"]);
    assert!(["apart", "dropped"].iter().all(|name| app.namespace.exists("ConfigMap", name)));
}
