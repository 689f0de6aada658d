use std::fs;
use std::process::Command;
use std::time::Duration;

use super::{CLOUD, calls, cloud_project, declare, project_without_plugin, up};
use crate::rig::{Process, Workspace, eventually};

const URN: &str = "urn:pulumi:dev::shop::cloud:index:Bucket::b";

/// An orphan that has ended may wait a while for somebody to collect it.
fn plugin_is_running(workspace: &Workspace) -> bool {
    let mut ps = Command::new("ps");
    ps.args(["-o", "stat=", "-p", &workspace.read_file("plugin.pid")]);
    let state = Process::spawn(ps, b"").wait().stdout;
    !(state.trim().is_empty() || state.trim().starts_with('Z'))
}

fn start_creating(workspace: &Workspace, name: &str) -> Process {
    declare(workspace, &format!(r#"new Bucket("b", {{ name: "{name}", fault: "slow" }});"#));
    let mut run = workspace.spawn(["up", "--skip-preview"]);
    run.wait_until("the create is under way", |_| workspace.path(format!("id-{name}.bucket")).exists());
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
fn an_interrupt_waits_for_a_create_and_a_second_one_abandons_it() {
    let workspace = cloud_project();
    let mut run = start_creating(&workspace, "kept");
    run.interrupt();
    run.wait_for_output("waiting for its provider to finish creating it");
    run.wait_for_output("Interrupt again to abandon it");
    // Past the time in which any other run has stopped.
    let limit = run.output().elapsed + Duration::from_millis(5500);
    run.wait_until("it has waited long", |output| output.elapsed > limit);
    let finish = workspace.write_file("finish", "");
    run.wait().failure().says("created   cloud:index:Bucket b");
    fs::remove_file(finish).unwrap();

    let mut run = start_creating(&workspace, "abandoned");
    run.interrupt();
    run.wait_for_output("Interrupt again to abandon it");
    assert!(plugin_is_running(&workspace));
    run.interrupt();
    run.wait().failure();
    eventually("the plugin ends", || !plugin_is_running(&workspace));

    // That was a replacement, so the state has the old object under the same URN.
    workspace.run(["state", "delete", "--yes", URN]).success().says("only the interrupted create");
    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["create id-abandoned", "create id-kept", "delete id-kept"]);
}

#[test]
fn a_plugin_that_dies_fails_its_write_and_loses_no_state() {
    let workspace = cloud_project();
    let program = |first: &str| {
        format!(
            r#"const first = new Bucket("b", {{ name: "b", {first} }});
            new Bucket("user", {{ name: "user" }}, {{ dependsOn: first }});"#
        )
    };
    up(&workspace, &program("")).success();
    calls(&workspace);
    let crashed = up(&workspace, &program(r#"zone: "south", fault: "crash""#)).failure();
    let crashed = crashed.says("the plugin `cloud` died before it answered").says("exit status: 3");
    crashed.says("  panic: out of buckets").says("may have been carried out");
    assert_eq!(calls(&workspace), ["create id-b", "delete id-b"]);

    workspace
        .run(["refresh", "--skip-preview"])
        .failure()
        .says(&format!("windlass state delete '{URN}'"))
        .says("`import`");
    workspace.run(["state", "delete", "--yes", URN]).success();
    workspace
        .run(["import", "cloud:index:Bucket", "b", "b", "--skip-preview"])
        .success()
        .says("as YAML")
        .says("zone: south");
    assert_eq!(calls(&workspace), ["read id-b"]);
    workspace.run(["stack", "--show-urns"]).success().says("Bucket::user");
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
