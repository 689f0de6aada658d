//! Dependencies, installed by the real package managers.

use serde_json::json;

use super::{outputs, up};
use crate::rig::Workspace;
use crate::sdk::Language::{JavaScript, Python};
use crate::sdk::{self, PACKAGE_JSON, PACKAGE_LOCK};

const PYTHON_PROGRAM: &str = "import sys, pulumi\npulumi.export('prefix', sys.prefix)";

fn bare_project(runtime: &str) -> Workspace {
    let workspace = Workspace::without_cluster();
    workspace.write_project_file(runtime);
    workspace.run(["stack", "init", "dev"]).success();
    workspace
}

#[test]
fn a_run_installs_from_the_lock_file_and_a_failed_install_does_not_count() {
    let workspace = bare_project("nodejs");
    workspace.write_program(JavaScript, "exports.sdk = require('@pulumi/pulumi/package.json').version");
    // The script fails once node_modules is complete. It also does what provider packages do when installed.
    let script = r#"{"scripts": {"postinstall": "pulumi plugin install resource kubernetes 4 && test -e allowed"},"#;
    workspace.write_file("package.json", PACKAGE_JSON.replacen('{', script, 1).replace("\"3.248.0\"", "\"^3.0.0\""));
    workspace.write_file("package-lock.json", PACKAGE_LOCK);
    up(&workspace).failure().says("`npm ci");
    assert!(workspace.path("node_modules/@pulumi/pulumi").exists());

    workspace.write_file("allowed", "");
    up(&workspace).success().says("`npm ci").never_says("error installing");
    assert_eq!(outputs(&workspace), json!({"sdk": "3.248.0"}));
    assert_eq!(workspace.read_file("package-lock.json"), PACKAGE_LOCK);
    up(&workspace).success().never_says("npm");
}

#[test]
fn a_lock_file_that_disagrees_with_the_manifest_fails_the_install() {
    let workspace = bare_project("nodejs");
    workspace.write_file("local/package.json", r#"{"name": "local", "version": "1.0.0"}"#);
    workspace.write_file("package.json", "{}");
    workspace.run(["install"]).success();
    let lock = workspace.read_file("package-lock.json");
    workspace.write_file("package.json", r#"{"dependencies": {"local": "file:local"}}"#);
    workspace.run(["install"]).failure().says("in sync");
    assert_eq!(workspace.read_file("package-lock.json"), lock);
}

#[test]
fn python_without_the_sdk_gets_a_virtualenv_inside_the_project() {
    let mut workspace = bare_project("python");
    let arguments = ["-m", "venv", "--without-pip", "../bare"];
    assert!(workspace.command("python3", arguments).status().unwrap().success());
    workspace.set_env("PULUMI_PYTHON_CMD", workspace.path("../bare/bin/python"));
    workspace.write_program(Python, PYTHON_PROGRAM);
    up(&workspace).failure().says("there is no requirements.txt");
    workspace.write_file("requirements.txt", sdk::REQUIREMENTS.lines().next().unwrap());
    up(&workspace).success().says("pip install");
    assert_eq!(outputs(&workspace), json!({"prefix": workspace.path(".windlass-venv")}));
    up(&workspace).success().never_says("pip install");
}

#[test]
fn python_that_has_the_sdk_is_used_as_it_is() {
    let mut workspace = bare_project("python");
    workspace.set_env("PULUMI_PYTHON_CMD", sdk::virtualenv().join("bin/python"));
    workspace.write_program(Python, PYTHON_PROGRAM);
    up(&workspace).success();
    assert_eq!(outputs(&workspace), json!({"prefix": sdk::virtualenv()}));
    assert!(!workspace.path(".windlass-venv").exists());
}

#[test]
fn a_virtualenv_that_has_no_pip_is_given_one() {
    let workspace = bare_project("{name: python, options: {virtualenv: env}}");
    assert!(workspace.command("python3", ["-m", "venv", "--without-pip", "env"]).status().unwrap().success());
    workspace.write_file("requirements.txt", "");
    workspace.run(["install"]).success().says("ensurepip").says("pip install");
}

#[test]
fn nothing_is_installed_outside_the_project() {
    let workspace = bare_project("{name: python, options: {virtualenv: ../elsewhere}}");
    workspace.write_file("requirements.txt", "");
    workspace.run(["install"]).failure().says("outside the project");
    assert!(!workspace.path("../elsewhere").exists());
}
