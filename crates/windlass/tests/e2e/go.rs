//! Go programs, on the SDK that the Go template pins.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::json;

use crate::rig::{Cluster, Workspace};

const UP: [&str; 3] = ["up", "--yes", "--skip-preview"];

/// Gives the workspace the user's own Go caches and settings, since a cold build of the SDK takes minutes.
pub fn use_caches(workspace: &mut Workspace) {
    let names = ["GOCACHE", "GOMODCACHE", "GOENV", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN", "CGO_ENABLED"];
    let settings = Command::new("go").args(["env", "-json"]).args(names).output().expect("the tests need Go");
    for (name, value) in serde_json::from_slice::<BTreeMap<String, String>>(&settings.stdout).unwrap() {
        workspace.set_env(&name, value);
    }
    // The SDK builds sooner with no optimisation or debug information.
    workspace.set_env("GOFLAGS", "'-gcflags=all=-N -l -dwarf=false'");
    // The compiler's heap is gigabytes already.
    workspace.set_env("GOGC", "200");
}

fn init(workspace: &mut Workspace) {
    use_caches(workspace);
    workspace.write_project_file("go");
    workspace.run(["stack", "init", "dev"]).success();
}

fn write_program(workspace: &Workspace) {
    workspace.write_file("go.mod", include_str!("../../templates/go/go.mod"));
    workspace.write_file("go.sum", include_str!("../../templates/go/go.sum"));
    workspace.write_file("main.go", include_str!("go/main.go"));
}

/// `scripts/test` runs this first, so that minutes of compiling do not starve the clusters of other tests. The
/// Kubernetes SDK is left to the template's test, since it compiles on one core.
#[test]
fn the_pinned_sdk_builds() {
    let mut workspace = Workspace::without_cluster();
    use_caches(&mut workspace);
    write_program(&workspace);
    let built = workspace.command("go", ["list", "-export", "-buildvcs=false", "-trimpath"]).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
}

#[test]
fn a_go_program_deploys_and_causes_a_delete_only_by_running_to_its_end() {
    let cluster = Cluster::shared();
    let shop = cluster.namespace("shop");
    let mut workspace = Workspace::new(&cluster);
    init(&mut workspace);
    write_program(&workspace);
    // Outside the rig's deadlines, which a cold build may exceed.
    let built = workspace.command("go", ["build", "-buildvcs=false", "-trimpath", "-o", "bin/shop"]).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    workspace.run(["config", "set", "kubernetes:namespace", &shop.name]).success();
    workspace.run(["config", "set", "--secret", "token", "hunter2"]).success();

    let files = || std::fs::read_dir(workspace.project()).unwrap().count();
    let before = files();
    let run = workspace.run(["up", "--yes"]).success().never_says("hunter2");
    assert_eq!((run.text().matches("running `go build").count(), files()), (1, before));
    let uid = shop.uid("ConfigMap", "first");
    assert_eq!(shop.get("ConfigMap", "first")["data"]["stack"], "shop/dev");
    assert_eq!(shop.get("ConfigMap", "second")["data"], json!({"after": uid, "token": "hunter2"}));
    let outputs = workspace.run(["stack", "output", "--json"]).success().json();
    assert_eq!(outputs, json!({"uid": uid, "tokenIsSecret": true}));

    workspace.write_project_file("{name: go, options: {binary: bin/shop}}");
    let mark = cluster.mark();
    let early = "exited before it had finished";
    for (ending, message) in [
        ("error", "no capacity"),
        ("ignored error", early),
        ("panic", "panic: out of range"),
        ("exit", early),
        ("exit in apply", early),
    ] {
        workspace.set_env("ENDING", ending).run(UP).failure().says(message);
        assert!(cluster.writes_since(mark).is_empty(), "a write after: {ending}");
    }
    workspace.set_env("ENDING", "without second").run(UP).success().never_says("go build");
    assert!(shop.exists("ConfigMap", "first") && !shop.exists("ConfigMap", "second"));
}

#[test]
fn a_go_program_that_cannot_start_says_why() {
    let mut workspace = Workspace::without_cluster();
    init(&mut workspace);
    workspace.run(["install"]).failure().says("there is no go.mod");
    workspace.write_file("go.mod", "module example.com/shop\n\ngo 1.21\n");
    workspace.run(["install"]).success().says("go mod download");

    workspace.write_file("main.go", "package main\n\nfunc main() { absent() }\n");
    workspace.run(["preview"]).failure().says("main.go:3:15: undefined: absent");
    workspace.write_file("main.go", "package shop\n");
    workspace.run(["preview"]).failure().says("must be `package main`");

    workspace.write_project_file("{name: go, options: {buildTarget: out/shop}}");
    workspace.write_file("main.go", "package main\n\nfunc main() {}\n");
    workspace.run(["preview"]).failure().says("exited before it had finished");
    assert!(workspace.path("out/shop").is_file());

    let nowhere = workspace.home();
    workspace.set_env("PATH", nowhere).run(["preview"]).failure().says("`go` was not found");
    workspace.write_project_file("{name: go, options: {binary: absent}}");
    workspace.run(["preview"]).failure().says("`binary` names `absent`");
    workspace.write_project_file("dotnet");
    workspace.run(["preview"]).failure().says("the runtime `dotnet` is not supported");
}
