//! `windlass new`, and its templates.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::rig::{Cluster, Workspace};
use crate::{go, sdk};

#[track_caller]
fn assert_previews_two_pods(workspace: &Workspace, cluster: &Cluster) {
    let namespace = format!("kubernetes:namespace={}", cluster.namespace("new"));
    let plan = workspace.run(["preview", "--json", "-c", "replicas=2", "-c", &namespace]).success().json();
    let is_web = |step: &&Value| step["urn"].as_str().unwrap().ends_with("Deployment::web");
    let web = plan["steps"].as_array().unwrap().iter().find(is_web).unwrap_or_else(|| panic!("{plan:#}"));
    assert_eq!(web["newState"]["inputs"]["spec"]["replicas"], 2, "{web:#}");
}

fn generate(workspace: &Workspace, template: &str) {
    workspace.run(["new", template, "--generate-only"]).success();
    assert!(workspace.stored_files().is_empty());
    workspace.run(["stack", "init", "dev"]).success();
}

#[test]
fn the_typescript_template_previews() {
    let cluster = Cluster::shared();
    let workspace = Workspace::new(&cluster);
    generate(&workspace, "kubernetes-typescript");
    let [ours, pinned] =
        [&workspace.read_file("package.json"), sdk::PACKAGE_JSON].map(|it| serde_json::from_str::<Value>(it).unwrap());
    assert!(["dependencies", "devDependencies"].iter().all(|key| ours[key] == pinned[key]));
    symlink(sdk::node_modules(), workspace.path("node_modules")).unwrap();
    assert_previews_two_pods(&workspace, &cluster);
}

#[test]
fn the_python_template_previews() {
    let cluster = Cluster::shared();
    let workspace = Workspace::new(&cluster);
    generate(&workspace, "python");
    assert_eq!(workspace.read_file("requirements.txt"), sdk::REQUIREMENTS);
    symlink(sdk::virtualenv(), workspace.path("venv")).unwrap();
    assert_previews_two_pods(&workspace, &cluster);
}

#[test]
fn the_go_template_installs_and_previews() {
    let cluster = Cluster::shared();
    let mut workspace = Workspace::new(&cluster);
    go::use_caches(&mut workspace);
    // Outside the rig's deadlines, which a cold download or build may exceed.
    let patiently = |program: &str, arguments: &[&str]| {
        let output = workspace.command(program, arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(patiently(env!("CARGO_BIN_EXE_windlass"), &["new", "go"]).contains("go mod download"));
    patiently("go", &["list", "-export", "-buildvcs=false", "-trimpath"]);
    assert_previews_two_pods(&workspace, &cluster);
}

#[test]
fn a_new_project_has_a_selected_stack_and_its_names_stay_text() {
    let cluster = Cluster::shared();
    let workspace = Workspace::new(&cluster);
    let description = "a: \"b\" # ${c} $(d)\nruntime: go\n\u{1b}é";
    workspace.run(["new", "yaml", "--name", "1.10", "-d", description, "-s", "test", "-c", "zone=a"]).success();
    let project: Value = serde_saphyr::from_str(&workspace.read_file("Pulumi.yaml")).unwrap();
    assert_eq!([&project["name"], &project["description"], &project["runtime"]], ["1.10", description, "yaml"]);
    workspace.run(["stack", "--show-name"]).success().stdout_has("test");
    workspace.run(["config", "--json"]).success().stdout_has("1.10:zone");
    assert_previews_two_pods(&workspace, &cluster);
}

#[test]
fn new_overwrites_nothing_and_a_refusal_leaves_nothing() {
    let workspace = Workspace::without_cluster();
    let run = |line: &str| workspace.run(line.split(' '));
    let files = |folder| fs::read_dir(workspace.path(folder)).map_or(0, Iterator::count);
    run("new").exits_with(2).says("typescript, python, go, yaml");
    run("new aws-go").exits_with(2).says("there is no template 'aws-go'");
    run("new yaml --name ../up").failure().says("may hold only");
    run("new yaml --stack a/b/c/d").failure();
    assert_eq!(files("."), 0);

    workspace.write_file("mine/.gitignore", "mine");
    workspace.write_file("mine/index.ts", "mine");
    run("new python -g --dir mine").failure().says("--force");
    run("new typescript -g --dir mine --force").failure().says("already has index.ts");
    assert_eq!(files("mine"), 2);
    run("new python -g --dir mine --force").success().says("/venv/");
    assert_eq!([workspace.read_file("mine/.gitignore"), workspace.read_file("mine/index.ts")], ["mine"; 2]);

    run("new yaml --dir one/shop").success();
    run("new yaml --dir two/shop").failure().says("already has the stack 'dev'");
    assert_eq!(files("two/shop"), 0);
}
