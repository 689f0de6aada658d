//! Changing a project's passphrase.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::rig::objects::config_map;
use crate::rig::{Cluster, Output, Workspace};

const CHANGE: [&str; 3] = ["stack", "change-secrets-provider", "passphrase"];
const STACK_FILE: &str = "Pulumi.dev.yaml";

#[track_caller]
fn run(workspace: &Workspace, line: &str) -> Output {
    workspace.run(line.split_whitespace())
}

/// A stack with secrets in its file and its history. An import needs no program.
fn project() -> Workspace {
    let cluster = Cluster::shared();
    let (workspace, namespace) = (Workspace::new(&cluster), cluster.namespace("shop"));
    namespace.create(config_map("conf", json!({})));
    workspace.write_project_file("nodejs");
    run(&workspace, "stack init dev").success();
    workspace.write_file(STACK_FILE, "# Ask Ada first.\nconfig:\n  shop:size: \"3\"\n");
    run(&workspace, "config set --secret --path db.password hunter2").success();
    run(&workspace, &format!("import kubernetes:core/v1:ConfigMap conf {namespace}/conf --skip-preview")).success();
    workspace
}

#[test]
fn a_new_passphrase_replaces_the_old_everywhere_and_a_change_that_was_cut_short_can_be_finished() {
    let mut workspace = project();
    let (old_file, old_state) = (workspace.read_file(STACK_FILE), workspace.stored_files());
    let old_salt = old_file.lines().find_map(|line| line.strip_prefix("encryptionsalt: ")).unwrap().trim_matches('"');
    assert!(old_state.values().any(|text| text.contains(old_salt)));

    run(&workspace, "stack change-secrets-provider awskms://alias/a").exits_with(2).says("keep the passphrase in it");
    workspace.run(CHANGE).exits_with(2).says("standard input");
    workspace.set_env("PULUMI_CONFIG_PASSPHRASE", "wrong");
    workspace.run_with_input(CHANGE, "new\n").exits_with(1).says("incorrect passphrase");
    assert_eq!((&workspace.read_file(STACK_FILE), workspace.stored_files()), (&old_file, old_state));

    workspace.set_env("PULUMI_CONFIG_PASSPHRASE", Workspace::PASSPHRASE);
    workspace.run_with_input(CHANGE, "new\n").success();
    // A crash before the last step leaves the stack file as it was.
    workspace.write_file(STACK_FILE, &old_file);
    workspace.run_with_input(CHANGE, "another\n").exits_with(1).says("incorrect passphrase");
    workspace.run_with_input(CHANGE, "\u{feff}new\r\n").success();

    run(&workspace, "config get db").exits_with(1).says("incorrect passphrase");
    workspace.set_env("PULUMI_CONFIG_PASSPHRASE", "new");
    run(&workspace, "config get db").success().says("hunter2");
    let update = run(&workspace, "stack history --json").json()[0].take();
    assert_eq!(update["kind"], "resource-import");
    assert_eq!(update["config"], json!({"shop:db": {"secret": true}, "shop:size": {"value": "3", "secret": false}}));
    let update = run(&workspace, "stack history --json --show-secrets").json()[0].take();
    assert_eq!(update["config"]["shop:db"]["objectValue"], json!({"password": "hunter2"}));

    let (file, state) = (workspace.read_file(STACK_FILE), workspace.stored_files());
    assert!(file.contains("# Ask Ada first."), "{file}");
    assert!(state.values().chain([&file]).all(|text| !text.contains(old_salt) && !text.contains("hunter2")));
    for entry in walkdir::WalkDir::new(workspace.windlass_home().join("stacks")) {
        let entry = entry.unwrap();
        assert_eq!(entry.path().metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[test]
fn a_generated_passphrase_is_set_aside_once_it_is_replaced() {
    let mut workspace = Workspace::without_cluster();
    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE").write_project_file("nodejs");
    run(&workspace, "stack init dev").success();
    let generated = workspace.windlass_home().join("passphrases/shop/dev");
    fs::create_dir_all(generated.parent().unwrap()).unwrap();
    fs::write(&generated, "generated\n").unwrap();
    run(&workspace, "config set --secret password hunter2").success();

    workspace.run_with_input(CHANGE, "new").success().says("has been moved to");
    run(&workspace, "config get password").exits_with(1).says("must be set with PULUMI_CONFIG_PASSPHRASE");
    workspace.set_env("PULUMI_CONFIG_PASSPHRASE", "new");
    assert_eq!(run(&workspace, "config get password").stdout, "hunter2\n");
}
