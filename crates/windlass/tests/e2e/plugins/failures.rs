use std::process::Command;

use super::{CLOUD, calls, cloud_project, declare, project_without_plugin, up};
use crate::rig::{Process, Workspace, eventually};

/// An orphan that has ended may wait a while for somebody to collect it.
fn plugin_is_running(workspace: &Workspace) -> bool {
    let mut ps = Command::new("ps");
    ps.args(["-o", "stat=", "-p", &workspace.read_file("plugin.pid")]);
    let state = Process::spawn(ps, b"").wait().stdout;
    !(state.trim().is_empty() || state.trim().starts_with('Z'))
}

fn start_creating(workspace: &Workspace, fault: &str) -> Process {
    declare(workspace, &format!(r#"new Bucket("b", {{ name: "b", fault: "{fault}" }});"#));
    let mut run = workspace.spawn(["up", "--skip-preview"]);
    run.wait_until("the create is under way", |_| workspace.path("id-b.bucket").exists());
    run
}

#[test]
fn what_failed_to_initialise_is_kept_and_updated_by_the_next_run() {
    let workspace = cloud_project();
    let program = r#"new Bucket("b", { name: "b", fault: "unready" });"#;
    up(&workspace, program).failure().says("the bucket never warmed up");
    assert!(!plugin_is_running(&workspace));
    up(&workspace, program).success().says("1 updated");
    assert_eq!(calls(&workspace), ["create id-b", "read id-b", "update id-b"]);
}

#[test]
fn an_interrupt_cancels_the_plugins_work_and_keeps_what_it_made() {
    let workspace = cloud_project();
    let mut run = start_creating(&workspace, "slow");
    run.interrupt();
    run.wait().failure();
    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["create id-b", "delete id-b"]);
}

#[test]
fn a_plugin_does_not_outlive_a_killed_run() {
    let workspace = cloud_project();
    let run = start_creating(&workspace, "hang");
    assert!(plugin_is_running(&workspace));
    run.kill();
    eventually("the plugin ends", || !plugin_is_running(&workspace));
}

#[test]
fn a_plugin_that_dies_fails_its_write_and_loses_no_state() {
    let workspace = cloud_project();
    let program = r#"
        const first = new Bucket("first", { name: "first" });
        new Bucket("second", { name: "second", fault: "crash" }, { dependsOn: first });"#;
    let crashed = up(&workspace, program).failure().says("the plugin `cloud` died before it answered");
    crashed.says("exit status: 3").says("  panic: out of buckets").says("may have been carried out");
    assert_eq!(calls(&workspace), ["create id-first", "create id-second"]);

    let urn = "urn:pulumi:dev::shop::cloud:index:Bucket::second";
    up(&workspace, program).failure().says(&format!("windlass state delete '{urn}'")).says("`import`");
    assert!(calls(&workspace).is_empty());
}

#[test]
fn a_plugin_that_is_missing_or_cannot_start_is_named() {
    let mut workspace = project_without_plugin();
    let program = r#"new Bucket("b", { name: "b" });"#;
    workspace.set_env("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true");
    let broken = workspace.write_script("bin/pulumi-resource-cloud", "#!/bin/sh\necho no licence >&2\nexit 9\n");
    let path = format!("{}:{}", broken.parent().unwrap().display(), std::env::var("PATH").unwrap());
    workspace.set_env("PATH", path);
    up(&workspace, program).failure().says("from PATH").says("did not start").says("  no licence");

    workspace.set_env("PULUMI_IGNORE_AMBIENT_PLUGINS", "1");
    up(&workspace, program).failure().says("windlass plugin install resource cloud v1.2.3");
}

#[test]
fn a_plugin_under_a_debugger_is_used_and_left_running() {
    let mut workspace = project_without_plugin();
    let script = workspace.write_script("cloud.js", CLOUD);
    let mut plugin = Process::spawn(workspace.command("node", [script]), b"");
    plugin.wait_for_output("\n");
    workspace.set_env("PULUMI_DEBUG_PROVIDERS", format!("cloud:{}", plugin.output().stdout.trim()));
    up(&workspace, r#"new Bucket("b", { name: "b" });"#).success();
    assert_eq!(calls(&workspace), ["create id-b"]);
    assert!(plugin.is_running());
}
