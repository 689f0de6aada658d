//! Other providers, as real plugins on the official SDKs' provider frameworks.

mod components;
mod downloads;
mod dynamic;
mod failures;
mod resources;

use std::fs;

use serde_json::Value;

use crate::rig::{Output, Workspace};
use crate::sdk::Language;

const CLOUD: &str = include_str!("plugins/cloud.js");
/// What a generated SDK for [`CLOUD`] would hold.
const CLOUD_SDK: &str = r#"
const pulumi = require("@pulumi/pulumi");
const version = "1.2.3";
class Bucket extends pulumi.CustomResource {
    constructor(name, args, opts) { super("cloud:index:Bucket", name, { url: undefined, ...args }, { version, ...opts }); }
}
"#;
const CLOUD_FOLDER: &str = ".pulumi/plugins/resource-cloud-v1.2.3";

/// A JavaScript project with the `cloud` plugin installed where Pulumi would put it.
pub fn cloud_project() -> Workspace {
    let workspace = project_without_plugin();
    workspace.write_script(workspace.home().join(CLOUD_FOLDER).join("pulumi-resource-cloud"), CLOUD);
    workspace
}

fn project_without_plugin() -> Workspace {
    let mut workspace = Workspace::without_cluster();
    workspace.init_project(Language::JavaScript);
    workspace.set_env("NODE_PATH", crate::sdk::node_modules());
    workspace
}

fn declare(workspace: &Workspace, program: &str) {
    workspace.write_program(Language::JavaScript, format!("{CLOUD_SDK}{program}"));
}

#[track_caller]
fn up(workspace: &Workspace, program: &str) -> Output {
    declare(workspace, program);
    workspace.run(["up", "--skip-preview"])
}

fn outputs(workspace: &Workspace) -> Value {
    workspace.run(["stack", "output", "--json", "--show-secrets"]).success().json()
}

/// What the plugins have noted since the last look, sorted.
pub fn calls(workspace: &Workspace) -> Vec<String> {
    let text = fs::read_to_string(workspace.path("calls")).unwrap_or_default();
    workspace.write_file("calls", "");
    let mut calls: Vec<_> = text.lines().map(str::to_owned).collect();
    calls.sort();
    calls
}

fn is_stored_in_clear(workspace: &Workspace, secret: &str) -> bool {
    workspace.stored_files().values().any(|text| text.contains(secret))
}
