use serde_json::json;

use super::{calls, is_stored_in_clear, outputs};
use crate::rig::{Cluster, Workspace};
use crate::sdk::Language;

#[test]
fn a_cluster_from_a_dynamic_provider_goes_through_preview_up_rotation_replacement_and_destroy() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let old_home = north.namespace("typical");
    south.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": old_home.name}}));
    let new_home = south.within(&old_home.name);
    let rotated = north.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    let workspace = Workspace::without_cluster();
    workspace.init_project(Language::JavaScript);
    workspace.write_program(Language::JavaScript, include_str!("managed_cluster.js"));
    for (name, cluster) in [("north-first", &north), ("north-second", &rotated), ("south-second", &south)] {
        workspace.write_file(format!("{name}.kubeconfig"), cluster.kubeconfig().to_string());
    }
    let set = |key, value: &str| drop(workspace.run(["config", "set", key, value]).success());
    set("region", "north");
    set("login", "first");
    set("namespace", &old_home.name);

    let mark = north.mark();
    workspace.run(["preview"]).success().says("ConfigMap").says("uid: [unknown]").says("the cluster is not known yet");
    assert!(calls(&workspace).is_empty() && north.requests_since(mark).is_empty());

    workspace.run(["up", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["create north"]);
    let uid = old_home.uid("ConfigMap", "dials");
    assert_eq!(outputs(&workspace), json!({"uid": uid}));
    assert!(!is_stored_in_clear(&workspace, north.kubeconfig().user["token"].as_str().unwrap()));

    set("login", "second");
    let mark = rotated.mark();
    workspace.run(["up", "--yes"]).success().never_says("replace");
    assert_eq!(calls(&workspace), ["update north"]);
    assert!(!rotated.requests_since(mark).is_empty() && rotated.writes_since(mark).is_empty());
    assert_eq!(old_home.uid("ConfigMap", "dials"), uid);

    set("region", "south");
    workspace.run(["up", "--yes"]).success().says("everything under this provider is created there afresh");
    assert_eq!(workspace.read_file("calls"), "create south\ndelete north\n");
    assert_eq!(outputs(&workspace), json!({"uid": new_home.uid("ConfigMap", "dials")}));
    assert!(!old_home.exists("ConfigMap", "dials"));

    calls(&workspace);
    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["delete south"]);
    assert!(!new_home.exists("ConfigMap", "dials"));
}

#[test]
fn a_python_dynamic_provider_reads_config_and_secrets_and_sits_out_previews() {
    let workspace = Workspace::without_cluster();
    workspace.init_project(Language::Python);
    workspace.run(["config", "set", "greeting", "hello"]).success();
    let program = r#"
import pulumi
from pulumi import dynamic

class Notes(dynamic.ResourceProvider):
    def configure(self, request):
        self.greeting = request.config.require("greeting")

    def note(self, call, properties):
        with open("calls", "a") as calls:
            calls.write(f"{call} {self.greeting} {properties['key']}\n")

    def create(self, inputs):
        self.note("create", inputs)
        return dynamic.CreateResult("note", inputs)

    def delete(self, id, state):
        self.note("delete", state)

class Note(dynamic.Resource):
    pass

Note(Notes(), "note", {"key": pulumi.Output.secret("hunter2-key")})
"#;
    workspace.write_program(Language::Python, program);
    workspace.run(["up", "--yes"]).success().never_says("hunter2-key");
    assert!(!is_stored_in_clear(&workspace, "hunter2-key"));
    workspace.run(["preview", "--expect-no-changes"]).success();
    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["create hello hunter2-key", "delete hello hunter2-key"]);
}
