//! The command line without an SDK: stacks, configuration, passphrases, exit codes and refusals.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::rig::objects::{config_map, deployment};
use crate::rig::{Cluster, Namespace, Output, Workspace};

/// The salt of the passphrase `correct horse`, and `hunter2` under it, in Pulumi's format.
const PULUMI_STACK_FILE: &str = "\
encryptionsalt: v1:pRDDIM5Alk4=:v1:dHiyDSYwMQNNAYog:tMZg1Abs12qlRjSX2tZNbhikOJXxGg==
config:
  shop:password:
    secure: v1:3aFiqpsswAUbv9/O:fZY2Uq0pQ0SNp90psujZK6Dp+ouKf5Q=
";

#[track_caller]
fn run(workspace: &Workspace, line: &str) -> Output {
    workspace.run(line.split_whitespace())
}

fn project() -> Workspace {
    let workspace = Workspace::without_cluster();
    workspace.write_file("Pulumi.yaml", "name: shop\nruntime: nodejs\n");
    workspace
}

fn project_with_stack() -> Workspace {
    let workspace = project();
    run(&workspace, "stack init dev").success();
    workspace
}

#[test]
fn stacks_are_made_selected_listed_and_removed() {
    let workspace = project_with_stack();
    run(&workspace, "stack init dev").exits_with(1).stderr_has("stack 'dev' already exists");
    run(&workspace, "stack select --create organization/shop/prod").success();
    let stack =
        |name, current| json!({"name": name, "current": current, "resourceCount": 0, "updateInProgress": false});
    assert_eq!(run(&workspace, "stack ls --json").json(), json!([stack("dev", false), stack("prod", true)]));
    assert_eq!(run(&workspace, "stack output --json").json(), json!({}));
    assert_eq!(run(&workspace, "stack export").json()["version"], 3);

    run(&workspace, "config set size 3").success();
    run(&workspace, "stack rm prod").exits_with(2).stderr_has("--yes");
    run(&workspace, "stack rm prod --yes").success();
    assert!(!workspace.path("Pulumi.prod.yaml").exists());
    run(&workspace, "stack").exits_with(6).stderr_has("no stack selected");
    run(&workspace, "stack select prod").exits_with(6).stderr_has("no stack named 'prod' found");
}

#[test]
fn the_flag_wins_over_the_variable_and_the_variable_over_the_selection() {
    let mut workspace = project_with_stack();
    run(&workspace, "stack init prod --no-select").success();
    workspace.write_file("src/index.ts", "");
    assert_eq!(run(&workspace, "-C src stack --show-name").stdout, "dev\n");
    workspace.set_env("PULUMI_STACK", "prod");
    assert_eq!(run(&workspace, "stack --show-name").stdout, "prod\n");
    assert_eq!(run(&workspace, "--non-interactive stack --show-name -s organization/dev").stdout, "dev\n");
    run(&workspace, "stack -s acme/dev").exits_with(1).stderr_has("organization name must be");
    run(&workspace, "stack init ..").exits_with(1).stderr_has("not a valid stack name");
}

#[test]
fn a_stack_that_lives_elsewhere_is_never_taken_for_empty() {
    let mut workspace = project();
    workspace.write_file("Pulumi.dev.yaml", "config: {}\n");
    workspace.write_file("shared state/.pulumi/stacks/shop/prod.json", "{}");
    workspace.set_env("PULUMI_BACKEND_URL", "file://./shared%20state");
    for (stack, trace) in [("dev", "Pulumi.dev.yaml"), ("prod", "prod.json")] {
        for command in ["up --yes -s", "stack select --create"] {
            run(&workspace, &format!("{command} {stack}")).exits_with(6).stderr_has(trace).stderr_has("stack init");
        }
    }
    run(&workspace, "stack init prod").success().stderr_has("Pulumi has a stack of this name");
    assert!(workspace.path("shared state/.windlass").is_dir());

    workspace.set_env("PULUMI_BACKEND_URL", "postgres://key:hunter2@127.0.0.1");
    run(&workspace, "stack ls").exits_with(1).stderr_has("`postgres` backend is not supported").never_says("hunter2");
}

#[test]
fn an_app_does_not_see_the_stacks_of_a_project_with_its_name() {
    let workspace = project_with_stack();
    assert_eq!(run(&workspace, "stack ls --app shop --json").json(), json!([]));
    run(&workspace, "destroy --yes --app shop -s dev").exits_with(6);
    run(&workspace, "up --yes --manifests a.yaml").exits_with(2).stderr_has("--app");
    run(&workspace, "up --yes --app shop").exits_with(2).stderr_has("--manifests");
}

#[test]
fn configuration_is_edited_in_place_and_read_back_exactly() {
    let workspace = project_with_stack();
    workspace.write_file("Pulumi.dev.yaml", "config:\n  # why\n  shop:old: x\n  shop:size: 1 # small\n");
    run(&workspace, "config set size 1.10").success();
    run(&workspace, "config set --path db.ports[0] 5432").success();
    run(&workspace, "config set kubernetes:context -- -x").success();
    workspace.run_with_input(["config", "set", "text"], "a: \u{1b}[1m\n# b\n").success();
    run(&workspace, "config rm old").success();

    assert!(workspace.read_file("Pulumi.dev.yaml").contains("shop:size: \"1.10\" # small\n"));
    assert_eq!(run(&workspace, "config get text").stdout, "a: \u{1b}[1m\n# b\n");
    assert_eq!(run(&workspace, "config get --path db.ports[0]").stdout, "5432\n");
    let listed = run(&workspace, "config --json").json();
    assert_eq!(listed["kubernetes:context"], json!({"value": "-x", "secret": false}));
    let db = json!({"value": r#"{"ports":[5432]}"#, "objectValue": {"ports": [5432]}, "secret": false});
    assert_eq!(listed["shop:db"], db);
    run(&workspace, "config get old").exits_with(1).stderr_has("'old' not found for stack 'dev'");
}

#[test]
fn a_passphrase_is_needed_only_to_write_or_show_a_secret() {
    let mut workspace = project_with_stack();
    run(&workspace, "config set --secret --path db.password hunter2").success();
    assert!(!workspace.read_file("Pulumi.dev.yaml").contains("hunter2"));
    assert_eq!(run(&workspace, "config get db").stdout, "{\"password\":\"hunter2\"}\n");

    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE");
    run(&workspace, "config set size 3").success();
    run(&workspace, "config").success().stdout_has(r#"{"password":"[secret]"}"#);
    assert_eq!(run(&workspace, "config --json").json()["shop:db"], json!({"secret": true}));
    for command in ["config --show-secrets", "config set --secret a b", "preview"] {
        run(&workspace, command).exits_with(1).stderr_has("PULUMI_CONFIG_PASSPHRASE");
    }
}

#[test]
fn pulumis_secrets_open_with_the_right_passphrase_only() {
    let mut workspace = project_with_stack();
    workspace.write_file("Pulumi.dev.yaml", PULUMI_STACK_FILE);
    workspace.set_env("PULUMI_CONFIG_PASSPHRASE", "wrong");
    run(&workspace, "config set --secret other x").exits_with(1).stderr_has("incorrect passphrase");
    assert_eq!(workspace.read_file("Pulumi.dev.yaml"), PULUMI_STACK_FILE);

    let file = workspace.write_file("passphrase", "\u{feff}correct horse\r\n");
    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE").set_env("PULUMI_CONFIG_PASSPHRASE_FILE", file);
    assert_eq!(run(&workspace, "config get password --json").json(), json!({"value": "hunter2", "secret": true}));
}

#[test]
fn without_a_terminal_a_write_needs_yes_before_any_work() {
    let workspace = Workspace::without_cluster();
    for command in ["up --manifests missing", "up --yes=false", "refresh", "destroy", "import a:b:c name id"] {
        run(&workspace, &format!("{command} --app shop")).exits_with(2).stderr_has("--yes must be passed");
    }
    assert!(!workspace.windlass_home().exists());
}

#[test]
fn what_windlass_lacks_is_refused_or_warned_about() {
    let mut workspace = project_with_stack();
    for (command, message) in [
        ("up -y --target urn:a", "neither a URN nor a pattern"),
        ("preview --policy-pack p", "policy packs"),
        ("up -y --plan plan.json", "saved plans"),
        ("login --default-org acme", "Pulumi Cloud"),
        ("up --no-such-flag", "--no-such-flag"),
    ] {
        run(&workspace, command).exits_with(2).stderr_has(message);
    }
    run(&workspace, "stack ls --logtostderr").success().stderr_has("--logtostderr has no effect");

    workspace.write_file("Pulumi.dev.yaml", "config: {}\nenvironment: [aws]\n");
    run(&workspace, "preview").exits_with(1).stderr_has("Pulumi.dev.yaml:2:1: `environment`");
    workspace.set_env("PULUMI_OPTION_POLICY_PACK", "p");
    run(&workspace, "destroy --yes").exits_with(2).stderr_has("policy packs");
}

#[test]
fn a_closed_pipe_is_not_a_failure() {
    let workspace = project_with_stack();
    workspace.write_file("Pulumi.dev.yaml", "config: {a: b}\n");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = workspace.command(env!("CARGO_BIN_EXE_windlass"), ["config"]).stdout(writer).status().unwrap();
    assert!(status.success(), "{status}");
}

/// A workspace, a namespace, and the arguments that deploy `app.yaml` into it.
fn app(cluster: &Cluster) -> (Workspace, Namespace, String) {
    let namespace = cluster.namespace("cli");
    let arguments = format!("--app web --manifests app.yaml --namespace {namespace}");
    (Workspace::new(cluster), namespace, arguments)
}

#[test]
fn an_app_is_previewed_without_a_trace_then_deployed_and_removed() {
    let (mut workspace, namespace, app) = app(&Cluster::shared());
    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE");
    workspace.write_manifests("app.yaml", &[config_map("conf", json!({"a": "1"}))]);
    let preview = run(&workspace, &format!("preview --json {app}")).success().json();
    assert_eq!(preview["changeSummary"], json!({"create": 2}));
    assert!(workspace.stored_files().is_empty());

    run(&workspace, &format!("up --yes --expect-no-changes {app}")).exits_with(7);
    assert!(!namespace.exists("ConfigMap", "conf"));
    let events = run(&workspace, &format!("up --skip-preview --json {app}")).success().stdout;
    assert!(events.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{events}");
    assert!(namespace.exists("ConfigMap", "conf"));
    run(&workspace, &format!("up --yes --expect-no-changes {app}")).success();

    run(&workspace, "stack rm --yes --app web").exits_with(1).stderr_has("--force");
    run(&workspace, "destroy --preview-only --remove --app web").success();
    assert!(namespace.exists("ConfigMap", "conf"));
    run(&workspace, "destroy --yes --remove --app web").success();
    assert!(!namespace.exists("ConfigMap", "conf"));
    run(&workspace, "stack --app web").exits_with(6);
}

#[test]
fn a_missing_passphrase_stops_an_update_before_its_first_write() {
    let cluster = Cluster::shared();
    let (mut workspace, _, app) = app(&cluster);
    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "b"}});
    workspace.write_manifests("app.yaml", &[config_map("conf", json!({})), secret]);
    let mark = cluster.mark();
    for flag in ["--yes", "--skip-preview"] {
        run(&workspace, &format!("up {flag} {app}")).exits_with(1).stderr_has("PULUMI_CONFIG_PASSPHRASE");
    }
    assert!(cluster.writes_since(mark).is_empty());
}

#[test]
fn an_update_holds_the_lock_until_a_signal_stops_it() {
    let (workspace, namespace, app) = app(&Cluster::shared());
    workspace.write_manifests("app.yaml", &[deployment("web", "sim/held", 1)]);
    let mut update = workspace.spawn(format!("up --yes {app}").split_whitespace());
    update.wait_until("the Deployment exists", |_| namespace.exists("Deployment", "web"));
    run(&workspace, "destroy --yes --app web").exits_with(1).stderr_has("the stack is currently locked by");
    run(&workspace, &format!("preview {app}")).success();

    let waiting = workspace.spawn("destroy --yes --app web --lock-wait 2m".split_whitespace());
    update.signal(Signal::SIGTERM);
    update.wait().exits_with(8).stderr_has("update cancelled");
    waiting.wait().success();
    assert!(!namespace.exists("Deployment", "web"));
}

#[test]
fn an_imported_object_and_its_printed_declaration_agree() {
    let (workspace, namespace, app) = app(&Cluster::shared());
    namespace.create(config_map("conf", json!({"on": "yes"})));
    let uid = namespace.uid("ConfigMap", "conf");
    let import = format!("import kubernetes:core/v1:ConfigMap conf {namespace}/conf --app web");
    run(&workspace, &format!("{import} --preview-only")).success().stdout_has("kind: ConfigMap");
    assert!(workspace.stored_files().is_empty());

    run(&workspace, &format!("{import} --yes --out app.yaml")).success();
    run(&workspace, "destroy --yes --app web").exits_with(1).says("protect");
    run(&workspace, &format!("up --yes --expect-no-changes {app}")).success();
    assert_eq!(namespace.uid("ConfigMap", "conf"), uid);
}
