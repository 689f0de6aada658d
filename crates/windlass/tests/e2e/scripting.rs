//! The commands and flags that CI scripts use: configuration in bulk and from flags, renames, tags and the event log.

use serde_json::{Value, json};

use crate::rig::{Cluster, Namespace, Output, Workspace};

#[track_caller]
fn run(workspace: &Workspace, line: &str) -> Output {
    workspace.run(line.split_whitespace())
}

fn project() -> Workspace {
    let workspace = Workspace::without_cluster();
    workspace.write_project_file("yaml");
    run(&workspace, "stack init dev").success();
    workspace
}

/// One auto-named ConfigMap, under the given resource name, that holds the setting `mode`.
fn declare(workspace: &Workspace, namespace: &Namespace, name: &str) {
    let properties = format!("{{metadata: {{namespace: {namespace}}}, data: {{mode: '${{mode}}'}}}}");
    workspace.write_project_file(&format!(
        "yaml\nconfig: {{mode: {{type: string}}}}\noutputs: {{name: '${{{name}.metadata.name}}', mode: '${{mode}}'}}\n\
         resources: {{{name}: {{type: 'kubernetes:core/v1:ConfigMap', properties: {properties}}}}}"
    ));
}

#[test]
fn many_values_change_in_one_step_or_not_at_all_and_comments_stay() {
    let workspace = project();
    let original =
        "# top\nconfig:\n  # why\n  shop:size: 1 # small\n  shop:old: x\n  shop:hosts:\n    - a # first\n    - b\n";
    workspace.write_file("Pulumi.dev.yaml", original);
    run(&workspace, "config set-all --plaintext size=2 --secret hunter2").exits_with(1).never_says("hunter2");
    run(&workspace, "config set --type int size many").exits_with(1).says("whole number");
    assert_eq!(workspace.read_file("Pulumi.dev.yaml"), original);

    run(&workspace, "config set-all --plaintext size=a=b --plaintext 'x=y'=z").success();
    run(&workspace, "config set-all --path --secret keys[0]=one --secret keys[1]=two --plaintext db.port=1").success();
    run(&workspace, "config set --path --type string db.user 7").success();
    run(&workspace, "config set --path --type float db.share 0.5").success();
    run(&workspace, "config set --type bool on true").success();
    run(&workspace, "config rm-all --path old hosts[1] db.port absent").success();
    let text = workspace.read_file("Pulumi.dev.yaml");
    for kept in ["# top\n", "  # why\n  shop:size: a=b # small\n", "- a # first\n", "shop:on: true\n"] {
        assert!(text.contains(kept), "{kept} in {text}");
    }
    let listed = |stack| run(&workspace, &format!("config --json --show-secrets -s {stack}")).success().json();
    let dev = listed("dev");
    let values: Value = dev.as_object().unwrap().iter().map(|(key, entry)| (key, entry["value"].clone())).collect();
    let expected = json!({
        "shop:db": r#"{"share":0.5,"user":"7"}"#, "shop:hosts": r#"["a"]"#, "shop:keys": r#"["one","two"]"#,
        "shop:on": "true", "shop:size": "a=b", "shop:x=y": "z",
    });
    assert_eq!(values, expected);

    run(&workspace, "stack init copy --copy-config-from dev").success();
    assert_eq!(listed("copy"), dev);
    run(&workspace, "stack init part").success();
    run(&workspace, "config cp size --dest part -s dev").success();
    assert_eq!(listed("part"), json!({"shop:size": dev["shop:size"]}));
    let hosts = json!({"shop:hosts": {"value": "[3,2,1]", "objectValue": [3, 2, 1], "secret": false}});
    workspace.run(["config", "set-all", "-s", "dev", "--json", &hosts.to_string()]).success();
    assert_eq!(run(&workspace, "config get hosts --json -s dev").json(), hosts["shop:hosts"]);
}

#[test]
fn a_secret_with_a_no_break_space_is_refused_and_not_taken_for_text() {
    let workspace = project();
    workspace.write_file("Pulumi.dev.yaml", "config:\n  shop:word:\n    secure:\u{a0}v1:3aFiqpsswAUbv9/O:fZY2\n");
    for command in ["config get word", "preview"] {
        run(&workspace, command).exits_with(1).stderr_has("Pulumi.dev.yaml:2:3").stderr_has("no-break");
    }
}

#[test]
fn a_run_takes_configuration_from_flags_and_logs_its_events() {
    let (cluster, workspace) = (Cluster::shared(), project());
    let shop = cluster.namespace("flags");
    workspace.use_cluster(&cluster);
    declare(&workspace, &shop, "dials");
    run(&workspace, "up -f --config-file typo.yaml").exits_with(1).says("typo.yaml, which does not exist");
    run(&workspace, "up -f -c mode=x --event-log no/such/folder").exits_with(1).says("cannot write the event log");
    assert_eq!(run(&workspace, "stack history --json").json(), json!([]));

    run(&workspace, "up -f -c mode=a=1 -c db.port=1 --config-path --event-log events").success();
    assert_eq!(run(&workspace, "config get db").stdout, "{\"port\":1}\n");
    assert_eq!(run(&workspace, "stack output --shell mode").stdout, "mode='a=1'\n");
    let kinds = || -> Vec<String> {
        let kind = |line: &str| line.split('"').nth(5).unwrap().to_owned();
        workspace.read_file("events").lines().map(kind).filter(|kind| kind != "diagnosticEvent").collect()
    };
    let (start, end) = ("resourcePreEvent", "resOutputsEvent");
    let expected = ["preludeEvent", start, start, end, end, "summaryEvent", "cancelEvent"];
    assert_eq!(kinds(), expected);

    let own_file = workspace.read_file("Pulumi.dev.yaml");
    run(&workspace, "config set mode other --config-file other.yaml").success();
    let preview = run(&workspace, "preview --json --config-file other.yaml --event-log events").success().json();
    assert_eq!(preview["config"], json!({"shop:mode": "other"}));
    assert_eq!(preview["changeSummary"], json!({"same": 1, "replace": 1}));
    assert_eq!(kinds().iter().filter(|kind| *kind == "summaryEvent").count(), 1);
    assert!(workspace.read_file("events").contains(r#""isPreview":true"#));
    assert_eq!(workspace.read_file("Pulumi.dev.yaml"), own_file);
}

#[test]
fn renaming_a_resource_and_its_stack_changes_nothing_in_the_cluster() {
    let (cluster, workspace) = (Cluster::shared(), project());
    let shop = cluster.namespace("renames");
    workspace.use_cluster(&cluster);
    declare(&workspace, &shop, "dials");
    run(&workspace, "up -f -c mode=gentle").success();
    let (mark, file) = (cluster.mark(), workspace.read_file("Pulumi.dev.yaml"));

    let urn = "urn:pulumi:dev::shop::kubernetes:core/v1:ConfigMap::dials";
    run(&workspace, &format!("state rename {urn} knobs --yes")).success();
    run(&workspace, &format!("state rename {urn} knobs --yes")).exits_with(1).says("no resource");
    declare(&workspace, &shop, "knobs");

    run(&workspace, "stack init taken --no-select").success();
    run(&workspace, "stack rename taken").exits_with(1).says("already exists");
    workspace.write_file("Pulumi.other.yaml", "config: {mode: theirs}\n");
    run(&workspace, "stack rename other").exits_with(1).says("Pulumi.other.yaml differs");
    run(&workspace, "stack rename prod").success().stdout_has("Renamed dev to prod");
    assert_eq!(workspace.read_file("Pulumi.prod.yaml"), file);
    assert!(!workspace.path("Pulumi.dev.yaml").exists() && !workspace.path("Pulumi.taken.yaml").exists());
    run(&workspace, "stack -s dev").exits_with(6);
    run(&workspace, "stack export --version 1").success().says("Stack::shop-prod").never_says("urn:pulumi:dev");
    run(&workspace, "up --yes --expect-no-changes").success();

    run(&workspace, "stack rename organization/store/prod").success().stderr_has("project's `name`");
    for name in ["Pulumi.yaml", "Pulumi.prod.yaml"] {
        workspace.write_file(name, workspace.read_file(name).replace("shop", "store"));
    }
    run(&workspace, "up --yes --expect-no-changes").success();
    assert_eq!(cluster.writes_since(mark).len(), 0);
}

#[test]
fn scripts_can_ask_who_and_where_they_are() {
    let workspace = project();
    let me = run(&workspace, "whoami --json").success().json();
    assert_eq!(me["url"], format!("file://{}", workspace.windlass_home().display()));
    assert_eq!(run(&workspace, "whoami").stdout.trim(), me["user"]);
    assert_eq!(run(&workspace, "whoami -v").success().stdout_has("Backend URL: file://").stderr, "");
    assert_eq!(run(&workspace, "about --json").json()["currentStack"]["fullyQualifiedName"], "organization/shop/dev");
    run(&workspace, "cancel").success().says("No update of 'dev' is running");

    run(&workspace, "stack unselect").success();
    run(&workspace, "about").success().stdout_has("yaml").stdout_has("no stack selected");
    run(&workspace, "cancel --yes").exits_with(6);
}
