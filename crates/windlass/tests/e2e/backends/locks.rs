//! Locks queue and lapse, on every backend.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{App, Kind};
use crate::rig::Process;
use crate::rig::objects::{config_map, deployment};

#[test]
fn locks_queue_and_lapse_in_a_folder() {
    queue_and_lapse(Kind::File);
}

#[test]
fn locks_queue_and_lapse_in_a_namespace() {
    queue_and_lapse(Kind::Kubernetes);
}

#[test]
fn locks_queue_and_lapse_in_an_s3_bucket() {
    queue_and_lapse(Kind::S3);
}

fn queue_and_lapse(kind: Kind) {
    let mut app = App::new(kind);
    app.workspace.set_env("WINDLASS_LEASE", "12s");
    a_second_run_is_refused_or_queues(&app, kind);
    the_lock_of_a_killed_run_lapses(&app);
    a_suspended_run_keeps_the_lock_or_writes_nothing(&app, kind);
}

fn held(name: &str) -> Value {
    deployment(name, "sim/held", 1)
}

/// An update that has written a Deployment, and waits for its pods.
fn start_waiting(app: &App, name: &str, others: &[Value]) -> Process {
    app.namespace.hold_new_pods();
    let mut run = app.start_up(&[others, &[held(name)]].concat(), "");
    run.wait_until("its pod exists", |_| !app.namespace.list_labelled("Pod", &format!("app={name}")).is_empty());
    run
}

fn a_second_run_is_refused_or_queues(app: &App, kind: Kind) {
    let first = start_waiting(app, "a", &[]);
    let objects = [held("a"), config_map("second", json!({}))];
    app.up(&objects, "").exits_with(1).says("the stack is currently locked by").says("who has held it for");
    assert_eq!(app.history("/result"), ["in-progress"]);

    let mut second = app.start_up(&objects, "--lock-wait 5m");
    if kind != Kind::File {
        second.wait_for_output("Waiting for the lock");
    }
    assert_eq!(app.config_maps(), [""; 0]);
    app.namespace.release_pods();
    first.wait().success();
    second.wait().success();
    assert_eq!(app.history("/resourceChanges/create")[0], 1, "the second run knew of the Deployment");
}

fn the_lock_of_a_killed_run_lapses(app: &App) {
    start_waiting(app, "b", &[]).kill();
    let uid = app.namespace.uid("Deployment", "b");
    app.namespace.release_pods();
    app.up(&[held("b"), config_map("kept", json!({}))], "").success();
    assert_eq!(app.namespace.uid("Deployment", "b"), uid);
    assert_eq!(app.history("/environment/windlass.result"), ["succeeded", "lost", "succeeded", "succeeded"]);
}

/// The suspended run would go on to delete `kept`, which the second run declares.
fn a_suspended_run_keeps_the_lock_or_writes_nothing(app: &App, kind: Kind) {
    let mut first = start_waiting(app, "c", &[]);
    first.signal(Signal::SIGSTOP);
    app.namespace.release_pods();
    let second = app.up(&[held("c"), config_map("kept", json!({}))], "");
    if kind == Kind::File {
        second.exits_with(1).says("the stack is currently locked by");
        first.signal(Signal::SIGCONT);
        first.wait().success();
        return;
    }
    second.success();
    let observe = || (app.run("stack export").success().stdout, app.history(""), app.stored(), app.config_maps());
    let before = observe();
    first.signal(Signal::SIGCONT);
    first.wait().exits_with(1).says("has lost the stack's lock");
    assert_eq!(observe(), before);
    assert_eq!(app.config_maps(), ["kept"]);
}
