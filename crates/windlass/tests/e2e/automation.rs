//! The SDKs' Automation API, with Windlass linked under the name `pulumi`. The scripts in `automation/` assert.

use std::os::unix::fs::symlink;
use std::{env, fs};

use crate::rig::{Cluster, Output, Process, Workspace};
use crate::sdk::Language;

impl Workspace {
    /// Puts a link named `pulumi` first on PATH.
    pub fn link_as_pulumi(&mut self) {
        let folder = self.home().join("bin");
        fs::create_dir(&folder).unwrap();
        symlink(env!("CARGO_BIN_EXE_windlass"), folder.join("pulumi")).unwrap();
        self.set_env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
    }

    /// Runs a script of the project's folder with its own interpreter.
    pub fn run_script(&self, language: Language, script: &str) -> Output {
        let interpreter = if language == Language::Python { self.path("venv/bin/python") } else { "node".into() };
        Process::spawn(self.command(interpreter, [script]), b"").wait()
    }
}

/// Runs these parts of the language's script. Returns whether the ConfigMaps `dials`, `kept` and `spare` are left.
fn tour(language: Language, parts: &str) -> [bool; 3] {
    let cluster = Cluster::shared();
    let (shop, mut workspace) = (cluster.namespace("automation"), Workspace::new(&cluster));
    let (program, name, script) = match language {
        Language::Python => {
            ("import pulumi\npulumi.export('answer', 42)", "tour.py", include_str!("automation/tour.py"))
        }
        _ => ("exports.answer = 42;", "tour.js", include_str!("automation/tour.js")),
    };
    workspace.init_project(language);
    workspace.write_program(language, program);
    workspace.write_file(name, script);
    workspace.link_as_pulumi();
    workspace.set_env("NAMESPACE", &shop.name).set_env("PARTS", parts);
    if language == Language::Python {
        workspace.write_script("../home/.pulumi/plugins/resource-acme-v1.0.0/pulumi-resource-acme", "");
    }
    workspace.run_script(language, name).success().stdout_has("toured");
    ["dials", "kept", "spare"].map(|name| shop.exists("ConfigMap", name))
}

#[test]
fn node_drives_local_and_inline_programs() {
    assert_eq!(tour(Language::JavaScript, "local inline"), [false; 3]);
}

#[test]
fn python_drives_local_and_inline_programs() {
    assert_eq!(tour(Language::Python, "local inline"), [false; 3]);
}

#[test]
fn an_inline_node_program_serves_its_delete_hooks_and_deletes_nothing_if_it_fails_or_is_cancelled() {
    assert_eq!(tour(Language::JavaScript, "hooks failures"), [false, true, true]);
}

#[test]
fn an_inline_python_program_deletes_nothing_if_it_fails_or_is_cancelled() {
    assert_eq!(tour(Language::Python, "failures"), [false, true, true]);
}

#[test]
fn under_pulumis_name_a_stack_that_pulumi_keeps_is_not_made_afresh() {
    let mut workspace = Workspace::without_cluster();
    workspace.write_project_file("nodejs");
    workspace.write_file("../home/.pulumi/stacks/shop/dev.json", "{}");
    workspace.link_as_pulumi();
    let pulumi = |line: &str| {
        Process::spawn(workspace.command(workspace.home().join("bin/pulumi"), line.split(' ')), b"").wait()
    };
    pulumi("stack init dev").exits_with(1).stderr_has("windlass stack migrate");
    pulumi("stack init other").success();
    assert_eq!(pulumi("version").stdout, "v3.260.0\n");
    assert_eq!(workspace.run(["version"]).stdout, concat!("v", env!("CARGO_PKG_VERSION"), "\n"));
}
