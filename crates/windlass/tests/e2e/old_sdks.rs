//! The oldest SDKs that we claim, which `old_sdks/` pins. Each is driven through its own Automation API, which gets its
//! events through a file: a local program creates two objects, and an inline one updates one and drops the other.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::rig::{Cluster, Workspace};
use crate::sdk::{Language, installed, run, virtualenv};

const NODE_PROGRAM: &str = r#"
const { ConfigMap } = require("@pulumi/kubernetes/core/v1");
const declare = (name, mode) => new ConfigMap(name, { metadata: { name, namespace: process.env.NAMESPACE }, data: { mode } });
"#;

const NODE_DRIVER: &str = r#"
const assert = require("node:assert/strict");
(async () => {
    const { LocalWorkspace } = require("@pulumi/pulumi/automation");
    const stack = await LocalWorkspace.createOrSelectStack({ stackName: "dev", workDir: "." });
    assert.equal((await stack.up()).outputs.mode.value, "gentle");
    const program = async () => void declare("dials", "brisk");
    assert.deepEqual((await stack.preview({ program })).changeSummary, { same: 1, update: 1, delete: 1 });
    assert.equal((await stack.up({ program })).summary.resourceChanges.delete, 1);
    // Last, because after one failure this SDK fails every program in its process.
    await assert.rejects(stack.up({ program: async () => assert.fail("thrown") }), /thrown/);
    console.log(require("@pulumi/pulumi/package.json").version);
})();
"#;

const PYTHON_PROGRAM: &str = r#"
import os, pulumi
from pulumi_kubernetes.core.v1 import ConfigMap
def declare(name, mode):
    return ConfigMap(name, metadata={"name": name, "namespace": os.environ["NAMESPACE"]}, data={"mode": mode})
"#;

const PYTHON_DRIVER: &str = r#"
from importlib.metadata import version
from pulumi import automation
stack = automation.create_or_select_stack("dev", work_dir=".")
assert stack.up().outputs["mode"].value == "gentle"
program = lambda: declare("dials", "brisk")
assert stack.preview(program=program).change_summary == {"same": 1, "update": 1, "delete": 1}
try:
    stack.up(program=lambda: 1 / 0)
except automation.InlineSourceRuntimeError:
    assert stack.up(program=program).summary.resource_changes["delete"] == 1
    print(version("pulumi"))
"#;

pub fn node_modules() -> PathBuf {
    let files = [
        ("package.json", include_str!("old_sdks/package.json")),
        ("package-lock.json", include_str!("old_sdks/package-lock.json")),
    ];
    let install = |folder: &_| run(folder, "npm", &["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
    installed("old-node", &files, install).join("node_modules")
}

/// Only the SDKs, to stand ahead of the current ones: the gRPC that they pin has no build for a recent Python.
pub fn python_packages() -> PathBuf {
    let install = |folder: &_| {
        let arguments = "-m pip install --no-compile --no-deps --upgrade --target packages -r requirements.txt";
        run(folder, virtualenv().join("bin/python"), &arguments.split(' ').collect::<Vec<_>>());
    };
    installed("old-python", &[("requirements.txt", include_str!("old_sdks/requirements.txt"))], install)
        .join("packages")
}

fn lifecycle(language: Language, prepare: impl FnOnce(&mut Workspace) -> &'static str) {
    let cluster = Cluster::shared();
    let (shop, mut workspace) = (cluster.namespace("old"), Workspace::new(&cluster));
    workspace.link_as_pulumi();
    workspace.set_env("NAMESPACE", &shop.name);
    let driver = prepare(&mut workspace);
    workspace.run_script(language, driver).success().stdout_has("3.76.0");
    assert_eq!(shop.get("ConfigMap", "dials")["data"]["mode"], "brisk");
    assert!(!shop.exists("ConfigMap", "spare"));
    workspace.run(["destroy", "--skip-preview"]).success();
    assert!(!shop.exists("ConfigMap", "dials"));
}

#[test]
fn the_oldest_node_sdk_creates_updates_and_deletes() {
    lifecycle(Language::JavaScript, |workspace| {
        symlink(node_modules(), workspace.path("node_modules")).unwrap();
        workspace.write_file("package.json", include_str!("old_sdks/package.json"));
        workspace.write_project_file("{name: nodejs, options: {typescript: false}}");
        let body = "declare('spare', 'idle'); exports.mode = declare('dials', 'gentle').data.mode;";
        workspace.write_file("index.js", [NODE_PROGRAM, body].concat());
        workspace.write_file("driver.js", [NODE_PROGRAM, NODE_DRIVER].concat());
        "driver.js"
    });
}

#[test]
fn the_oldest_python_sdk_creates_updates_and_deletes() {
    lifecycle(Language::Python, |workspace| {
        workspace.link_sdk(Language::Python);
        workspace.set_env("PYTHONPATH", python_packages());
        workspace.write_project_file("{name: python, options: {virtualenv: venv}}");
        let body = "assert '/packages/' in pulumi.__file__\ndeclare('spare', 'idle')\n\
                    pulumi.export('mode', declare('dials', 'gentle').data['mode'])";
        workspace.write_file("__main__.py", [PYTHON_PROGRAM, body].concat());
        workspace.write_file("driver.py", [PYTHON_PROGRAM, PYTHON_DRIVER].concat());
        "driver.py"
    });
}
