//! Programs on the official SDKs: how they are installed, started and ended.

mod check_cache;
mod endings;
mod installs;
mod launches;
mod protocol;
mod shortcuts;

use serde_json::Value;

use crate::rig::{Output, Workspace};
use crate::sdk::Language;

/// A project that needs no cluster, as long as its program declares only components.
fn project(language: Language, source: &str) -> Workspace {
    let workspace = Workspace::without_cluster();
    workspace.init_project(language);
    workspace.write_program(language, source);
    workspace
}

#[track_caller]
fn up(workspace: &Workspace) -> Output {
    workspace.run(["up", "--yes", "--skip-preview"])
}

#[track_caller]
fn outputs(workspace: &Workspace) -> Value {
    workspace.run(["stack", "output", "--json"]).success().json()
}
