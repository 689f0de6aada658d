//! Plans, progress and errors as people read them: in a log here, and on a terminal in [`live`].

mod live;
mod terminal;

use serde_json::{Value, json};

use crate::rig::objects::{config_map, deployment, job, service};
use crate::rig::{Cluster, Namespace, Output, Workspace};

/// Would set a terminal's title, clear its screen and reverse the text after it.
const HOSTILE: &str = "x\x1b]0;owned\x07\u{9b}2J\u{202e}";
const SPELT_OUT: &str = r"x\u001b]0;owned\u0007\u009b2J\u202e";

struct App {
    namespace: Namespace,
    workspace: Workspace,
}

impl App {
    fn new(cluster: &Cluster) -> Self {
        Self { namespace: cluster.namespace("output"), workspace: Workspace::new(cluster) }
    }

    fn arguments(&self, command: &str) -> Vec<String> {
        let app = ["--app", "shop", "--manifests", "app.json", "--namespace", &self.namespace.name];
        command.split(' ').chain(app).map(str::to_owned).collect()
    }

    #[track_caller]
    fn run(&self, command: &str) -> Output {
        self.workspace.run(self.arguments(command))
    }

    fn write(&self, objects: &[Value]) {
        self.workspace
            .write_file("app.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    }

    /// With `ns` for the name of the namespace.
    fn portable(&self, text: &str) -> String {
        text.replace(&self.namespace.name, "ns")
    }
}

#[track_caller]
fn assert_plain(output: &Output) {
    assert!(output.text().chars().all(|character| character == '\n' || (' '..='~').contains(&character)), "{output:?}");
}

fn shop(version: u8, variables: &[&str]) -> Vec<Value> {
    let text: String = (1..=12).map(|n| format!("line {}\n", if n == 6 { version + 60 } else { n })).collect();
    let mut web = deployment("web", "sim/ok:1", 0);
    let variables = variables.iter().map(|name| json!({"name": name, "value": "on-call"}));
    web["spec"]["template"]["spec"]["containers"][0]["env"] = variables.collect();
    let token = json!({"token": format!("hunter2-{version}")});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": token});
    vec![config_map("conf", json!({"text": text})), web, secret, job("seed", &format!("sim/ok:{version}"))]
}

const PLAN: &str = r#" + create   ConfigMap   new (ns/new)
     + apiVersion: v1
     + kind: ConfigMap
     + metadata:
     +   name: new
     +   namespace: ns
     + data:
     +   odd: "ODD"
-> move     ConfigMap   ns/moved
     was moved
 ~ update   ConfigMap   conf (ns/conf)
       data:
         text: |
           ... 3 unchanged lines
           line 4
           line 5
     -     line 61
     +     line 62
           line 7
           line 8
           ... 4 unchanged lines
 ~ update   Deployment  web (ns/web)
       spec:
         template:
           spec:
             containers:
               - name: app
                 env:
     +             - name: A
     +               value: on-call
     -             - name: D
     -               value: on-call
 ~ update   Secret      keys (ns/keys)
     ~ data: [secret]

Destructive steps:
+- replace  Job         seed (ns/seed)
     spec.template cannot change in place
     the old one is deleted first, then the new one is created
       spec:
         template:
           spec:
             containers:
               - name: app
     -           image: sim/ok:1
     +           image: sim/ok:2
 - delete   ConfigMap   old (ns/old)

Plan: 1 to create, 1 to move, 3 to update, 1 to replace, 1 to delete, 1 unchanged
"#;

#[test]
fn a_plan_of_every_kind_of_change_is_plain_data_on_stdout() {
    let app = App::new(&Cluster::shared());
    let mut moved = config_map("moved", json!({}));
    app.write(&[shop(1, &["B", "C", "D"]), vec![config_map("old", json!({})), moved.clone()]].concat());
    let update = app.run("up --skip-preview").success().stderr_has(" + created   Job seed");
    assert_eq!(update.stdout, "Resources: 7 created\n");
    assert_plain(&update);

    moved["metadata"]["namespace"] = app.namespace.name.as_str().into();
    app.write(&[shop(2, &["A", "B", "C"]), vec![config_map("new", json!({"odd": HOSTILE})), moved]].concat());
    let preview = app.run("preview --diff").success();
    assert_eq!(app.portable(&preview.stdout), PLAN.replace("ODD", SPELT_OUT));
    assert_eq!(preview.stderr, "Previewing an update of shop/default\n\n");
    app.run("preview --color always").success().stdout_has("\x1b[31m - delete").stdout_has("changes data.text");
}

#[test]
fn an_error_names_its_resource_once_and_says_what_to_do_next() {
    let cluster = Cluster::shared();
    let app = App::new(&cluster);
    app.namespace.create(config_map("taken", json!({})));
    let [mut typo, mut port] = [config_map("typo", json!({})), service("port", "ClusterIP")];
    typo[HOSTILE] = true.into();
    port["spec"]["ports"][0]["port"] = 99999.into();
    let mut slow = config_map("slow", json!({}));
    slow["metadata"]["annotations"] =
        json!({"pulumi.com/waitFor": "condition=Never", "pulumi.com/timeoutSeconds": "1"});
    app.write(&[config_map("taken", json!({})), typo, port, slow]);

    let update = app.run("up --skip-preview --continue-on-error").exits_with(1);
    assert_plain(&update);
    let text = app.portable(&update.stderr);
    for (start, remedy) in [
        ("ConfigMap ns/taken already exists", "To adopt it, run `windlass import"),
        ("ConfigMap typo: unknown field", "Check the spelling"),
        ("Service ns/port is invalid", "Correct its declaration"),
        ("ConfigMap ns/slow was not ready after 1s", "raise the annotation `pulumi.com/timeoutSeconds`"),
    ] {
        assert!(text.split("\nerror: ").any(|error| error.starts_with(start) && error.contains(remedy)), "{update}");
    }
    assert_eq!(text.matches("\n    at app.json:1\n").count(), 4, "{update}");
    let ending: Vec<_> = text.lines().skip_while(|line| !line.to_lowercase().contains("update failed")).collect();
    assert!(
        matches!(ending[..], [verdict, hint] if verdict.starts_with("error: update failed after") && hint.starts_with("hint: ")),
        "{update}"
    );

    app.run("stack output nothing").exits_with(1).stderr_has("hint: `windlass stack output` lists");
    app.write(&[config_map("other", json!({}))]);
    app.workspace.use_cluster(&cluster.with_rules(json!([])));
    app.run("up --skip-preview").exits_with(1).stderr_has("these credentials may read");
    let app = App { workspace: Workspace::new(&cluster.with_rules(json!([]))), ..app };
    app.write(&[config_map("other", json!({}))]);
    app.run("up --skip-preview").exits_with(1).stderr_has("administrator");
}

#[test]
fn a_table_spells_out_control_characters_in_a_pipe_too() {
    let workspace = Workspace::without_cluster();
    workspace.run(["new", "yaml"]).success();
    workspace.run(["stack", "tag", "set", "owner", HOSTILE]).success();
    assert_plain(&workspace.run(["stack", "tag", "ls"]).success().stdout_has(SPELT_OUT));
}
