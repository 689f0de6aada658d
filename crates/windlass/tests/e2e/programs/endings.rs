//! A program that does not run to its end never causes a delete, and leaves no process behind.

use std::fs::File;

use nix::sys::signal::Signal;

use super::{project, up};
use crate::rig::{Cluster, Process, Workspace, eventually};
use crate::sdk::Language::{self, JavaScript, Python};

/// Deploys a ConfigMap, then runs each of `cases` (source, message) in place of its declaration.
fn assert_none_deletes(language: Language, cases: &[(&str, &str)]) {
    let cluster = Cluster::shared();
    let shop = cluster.namespace("shop");
    let workspace = Workspace::new(&cluster);
    workspace.init_project(language);
    let inputs = format!(r#"{{"metadata": {{"name": "kept", "namespace": "{shop}"}}}}"#);
    let (header, constructor) = match language {
        Python => ("import asyncio, os, sys, pulumi, pulumi_kubernetes as k8s", "k8s.core.v1.ConfigMap('kept', **"),
        _ => (
            "const pulumi = require('@pulumi/pulumi'), k8s = require('@pulumi/kubernetes');",
            "new k8s.core.v1.ConfigMap('kept', ",
        ),
    };
    let run = |source: &str| {
        workspace.write_program(language, format!("{header}\n{source}\n"));
        up(&workspace)
    };
    run(&format!("{constructor}{inputs})")).success();
    let mark = cluster.mark();
    for (source, message) in cases {
        run(source).failure().says(message);
        assert!(cluster.writes_since(mark).is_empty(), "a write after: {source}");
    }
    // The control: a program that finishes without the ConfigMap does delete it.
    run("").success();
    assert_eq!(cluster.writes_since(mark).len(), 1);
}

#[test]
fn a_node_program_that_ends_early_deletes_nothing() {
    let stuck = "a promise that can never resolve";
    assert_none_deletes(
        JavaScript,
        &[
            ("throw new Error('top level')", "top level"),
            ("pulumi.output(1).apply(() => { throw new Error('in apply') })", "in apply"),
            ("Promise.reject(new Error('nobody listens'))", "nobody listens"),
            ("pulumi.log.error('only logged')", "only logged"),
            ("process.exit(0)", "process.exit(0)"),
            ("setTimeout(() => process.exit(), 500)", "process.exit(0)"),
            ("process.exitCode = 3", "exit status: 3"),
            ("process.kill(process.pid, 'SIGKILL')", "SIGKILL"),
            ("module.exports = async () => { await new Promise(() => {}) }", stuck),
            ("new k8s.core.v1.ConfigMap('kept', {data: new Promise(() => {})})", "the program failed"),
        ],
    );
}

#[test]
fn a_python_program_that_ends_early_deletes_nothing() {
    assert_none_deletes(
        Python,
        &[
            ("raise ValueError('top level')", "ValueError: top level"),
            ("pulumi.Output.from_input(1).apply(lambda _: 1 / 0)", "ZeroDivisionError"),
            ("sys.exit(0)", "sys.exit(0)"),
            ("pulumi.Output.from_input(1).apply(lambda _: sys.exit(0))", "sys.exit(0)"),
            ("os._exit(0)", "exited before it had finished"),
            ("async def later(): raise KeyError('nobody listens')\nasyncio.ensure_future(later())", "nobody listens"),
            (
                "async def later(): await asyncio.sleep(999)\nasyncio.ensure_future(later())",
                "later() was still running",
            ),
            ("pulumi.export('never', asyncio.Future())", "a future that can never resolve"),
        ],
    );
}

#[test]
fn a_request_that_we_refuse_fails_the_run_even_if_the_program_swallows_the_error() {
    let swallow = "process.removeAllListeners('unhandledRejection').on('unhandledRejection', () => {});";
    let garbled = "pulumi.runtime.getMonitor().makeUnaryRequest(
        '/pulumirpc.ResourceMonitor/RegisterResource', b => b, b => b, Buffer.from([255]), () => {})";
    let deep = "let a = 1; for (let i = 0; i < 200; i++) a = {a}; new pulumi.CustomResource('x:y:Z', 'deep', a)";
    let lacking = "new pulumi.ProviderResource('x', 'far', {}, {envVarMappings: {A: 'B'}})";
    assert_none_deletes(
        JavaScript,
        &[
            (&format!("{swallow} {lacking}"), "`far`: Windlass does not support the `envVarMappings` option"),
            (garbled, "RegisterResource failed"),
            (deep, "nested more than 120 levels"),
            ("new pulumi.CustomResource('x:y:Z', 'big', {size: 2 ** 60})", "`size` is an integer of 2^53 or more"),
        ],
    );
}

#[test]
fn a_failed_resource_is_reported_once_without_a_stack_trace() {
    let node = "const {CustomResource} = require('@pulumi/pulumi');
        const first = new CustomResource('absent:index:Thing', 'first', {});
        new CustomResource('absent:index:Thing', 'second', {after: first.id});";
    let python = "from pulumi import CustomResource\nfirst = CustomResource('absent:index:Thing', 'first', {})\n\
        CustomResource('absent:index:Thing', 'second', {'after': first.id})";
    for (language, source) in [(JavaScript, node), (Python, python)] {
        project(language, source).run(["preview"]).failure().says("absent").never_says("unhandled exception");
    }
}

/// Starts a program whose child ignores SIGINT and holds a lock, and waits for the lock to be free after `end`.
fn assert_ends_the_whole_program(end: impl FnOnce(Process)) {
    let workspace = project(Python, "import subprocess, sys\nsubprocess.run([sys.executable, '-u', 'child.py'])");
    workspace.write_file(
        "child.py",
        "import fcntl, signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n\
         held = open('held', 'w')\nfcntl.flock(held, fcntl.LOCK_EX)\nopen('ready', 'w')\ntime.sleep(600)",
    );
    let mut run = workspace.spawn(["up", "--yes", "--skip-preview"]);
    run.wait_until("the child to start", |_| workspace.path("ready").exists());
    let held = File::open(workspace.path("held")).unwrap();
    assert!(held.try_lock().is_err());
    end(run);
    eventually("the child to end", || held.try_lock());
}

#[test]
fn an_interrupt_ends_the_program_and_its_children() {
    assert_ends_the_whole_program(|mut run| {
        run.interrupt();
        run.wait().failure().never_says("Traceback");
    });
}

#[test]
fn the_program_and_its_children_do_not_outlive_a_killed_windlass() {
    assert_ends_the_whole_program(|mut run| run.signal(Signal::SIGKILL));
}
