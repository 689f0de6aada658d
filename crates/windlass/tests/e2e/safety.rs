//! Nothing is lost: not to a rename, the wrong cluster, a cascade, a configuration edit, a kill or a log.

mod cascade;
mod clusters;
mod config_edits;
mod moves;
mod recovery;
mod secrets;

use serde_json::{Value, json};

use crate::rig::{Action, Kubeconfig, Output, Process, Relay, Relayed, Workspace};
use crate::sdk::Language::Python;

const UP: &str = "up --yes --skip-preview";
/// Flags that make a command work on the manifests of [`declare`].
const APP: &str = "--app shop --manifests app.yaml";

#[track_caller]
fn run(workspace: &Workspace, line: &str) -> Output {
    workspace.run(line.split_whitespace())
}

fn spawn(workspace: &Workspace, line: &str) -> Process {
    workspace.spawn(line.split_whitespace())
}

fn python_project(cluster: &impl AsRef<Kubeconfig>) -> Workspace {
    let workspace = Workspace::new(cluster);
    workspace.init_project(Python);
    workspace
}

/// The program finds `values` in the dictionary `given`.
fn write_python(workspace: &Workspace, values: Value, body: &str) {
    workspace.write_file("given.json", values.to_string());
    let prelude = "import json, pulumi, pulumi_kubernetes as k8s
from pulumi import ResourceOptions
given = json.load(open('given.json'))";
    workspace.write_program(Python, format!("{prelude}\n{body}\n"));
}

fn declare(workspace: &Workspace, objects: &[Value]) {
    workspace.write_manifests("app.yaml", objects);
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn within(namespace: &impl ToString, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.to_string().into();
    object
}

/// The `deployment` of `stack export`. `flags` are empty, or name the app.
#[track_caller]
fn state(workspace: &Workspace, flags: &str) -> Value {
    run(workspace, &format!("stack export {flags}")).success().json()["deployment"].take()
}

/// The sorted ids of the Kubernetes objects in the state.
#[track_caller]
fn recorded_ids(state: &Value) -> Vec<&str> {
    let resources = state["resources"].as_array().unwrap().iter();
    let objects = resources.filter(|resource| resource["type"].as_str().unwrap().starts_with("kubernetes:"));
    let mut ids: Vec<_> = objects.filter_map(|resource| resource["id"].as_str()).collect();
    ids.sort_unstable();
    ids
}

#[track_caller]
pub fn assert_settled(state: &Value) {
    assert!(state["pending_operations"].as_array().is_none_or(Vec::is_empty), "{state:#}");
    for resource in state["resources"].as_array().unwrap() {
        assert!(["delete", "pendingReplacement", "initErrors"].iter().all(|it| resource[it].is_null()), "{resource:#}");
    }
}

/// Starts `line`, lets the server commit the `nth` request (from 1) that matches, and withholds the reply. Returns the
/// stuck command, or `None` if it succeeded with fewer such requests.
#[track_caller]
fn stall_at(
    workspace: &Workspace,
    relay: &Relay,
    line: &str,
    nth: usize,
    matches: fn(&Relayed) -> bool,
) -> Option<Process> {
    let (earlier, mut seen) = (relay.requests().len(), 0);
    let (sender, withheld) = std::sync::mpsc::channel();
    relay.intercept(move |request| {
        seen += usize::from(matches(request));
        match seen.cmp(&nth) {
            _ if !matches(request) => Action::Pass,
            std::cmp::Ordering::Less => Action::Pass,
            std::cmp::Ordering::Equal => sender.send(request.arrived).map_or(Action::Pass, |()| Action::WithholdReply),
            std::cmp::Ordering::Greater => Action::DropRequest,
        }
    });
    let (mut process, mut arrived) = (spawn(workspace, line), None);
    process.wait_until("the write or the end", |output| {
        arrived = arrived.or(withheld.try_recv().ok());
        let is_committed = |request: &Relayed| Some(request.arrived) == arrived && request.status.is_some();
        output.status.is_some() || relay.requests()[earlier..].iter().any(is_committed)
    });
    if process.is_running() {
        return Some(process);
    }
    process.wait().success();
    relay.pass_all();
    None
}

/// As [`stall_at`], and then kills the process group. Returns whether there was such a request.
#[track_caller]
pub fn kill_at(workspace: &Workspace, relay: &Relay, line: &str, nth: usize, matches: fn(&Relayed) -> bool) -> bool {
    let killed = stall_at(workspace, relay, line, nth, matches).map(Process::kill);
    relay.pass_all();
    killed.is_some()
}
