//! The launchers' speed-ups change nothing that a user can see, and keep away from an SDK that they do not know.

use std::fs;

use serde_json::{Value, json};

use super::{outputs, project, up};
use crate::rig::Workspace;
use crate::sdk::Language::{JavaScript, Python, TypeScript};

const STOCK: &str = "WINDLASS_STOCK_SDK";

/// Which speed-ups are in place, judged by whose code the SDK now calls.
const NODE_PROBE: &str = r#"
const sdk = (name) => require(`@pulumi/pulumi/${name}`);
sdk("index");
exports.changed = Object.entries({
    logs: String(sdk("proto/engine_grpc_pb").EngineClient.prototype.log).includes("DEBUG"),
    stacks: String(sdk("runtime/debuggable").debuggablePromise).includes("stackTraceLimit"),
    debugger: String(sdk("runtime/closure/v8Hooks").getSessionAsync).includes("Debugger"),
    imports: !Object.keys(require.cache).some((file) => file.includes("arborist")),
    checks: String(process[Symbol.for("ts-node.register.instance")].compile).includes("cached"),
}).flatMap(([name, isChanged]) => (isChanged ? [name] : [])).join(" ");"#;

/// Makes the SDK look like a later one, which works the same.
const NODE_RESHAPE: &str = r#"
const fs = require("node:fs"), read = fs.readFileSync;
const edits = {
    "debuggable.js": (text) => text.replaceAll("_debugStackTrace", "_origin"),
    "v8Hooks.js": (text) => text.replaceAll("getSession()", "connection()"),
    "codePaths.js": (text) => `${text}\nObject.keys(arborist);`,
    "engine_grpc_pb.js": (text) => `${text}\nObject.defineProperty(exports.EngineClient.prototype, "log", { writable: false });`,
    "ts-node/package.json": (text) => text.replace('"version": "10.', '"version": "99.'),
};
fs.readFileSync = (file, ...rest) => {
    const edit = Object.entries(edits).find(([name]) => String(file).endsWith(`/${name}`))?.[1];
    return edit ? edit(read(file, "utf8")) : read(file, ...rest);
};"#;

const PYTHON_PROBE: &str = r#"
import gc, importlib, pulumi
log, resource, stack = (importlib.import_module(f"pulumi.{name}") for name in ("log", "runtime.resource", "runtime.stack"))
parts = {"logs": log._log, "stacks": resource._get_stack_trace, "waits": stack.asyncio.wait}
changed = [name for name, part in parts.items() if "windlass" in part.__module__]
pulumi.ComponentResource("shop:index:Panel", "panel")
pulumi.export("changed", " ".join(changed + ["collector"] * (gc.get_threshold()[0] > 10_000)))"#;

const PYTHON_RESHAPE: &str = r#"
import importlib
log, resource, stack = (importlib.import_module(f"pulumi.{name}") for name in ("log", "runtime.resource", "runtime.stack"))
send, describe, wait = log._log, resource._get_stack_trace, stack.wait_for_rpcs
log._log = lambda *parameters: send(*parameters)
resource._get_stack_trace = lambda skip=0: describe()
stack.wait_for_rpcs = lambda: wait()"#;

fn registrations(workspace: &Workspace) -> Vec<Value> {
    let steps = workspace.run(["preview", "--json"]).success().json();
    assert!(steps["steps"].to_string().contains(r#""stamp":"seen""#), "{steps}");
    let mut lines: Vec<_> = workspace.read_file("sent").lines().map(str::to_owned).collect();
    fs::remove_file(workspace.path("sent")).unwrap();
    lines.sort();
    // The stack's own may have left before the program began to listen.
    let sent = lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
    sent.filter(|request| request["type"] != "pulumi:pulumi:Stack").collect()
}

#[test]
fn registrations_and_their_source_positions_are_those_of_the_stock_runner() {
    let typescript = (TypeScript, include_str!("shortcuts/recorded.ts"), "sourceposition", 6);
    let python = (Python, include_str!("shortcuts/recorded.py"), "sourcePosition", 7);
    for (language, source, position, count) in [typescript, python] {
        let mut workspace = project(language, source);
        let stock = registrations(workspace.set_env(STOCK, "1"));
        assert_eq!(stock.len(), count);
        for name in ["panel"].into_iter().chain((language == TypeScript).then_some("called-back")) {
            let line = source.lines().position(|line| line.contains(&format!(r#"Panel("{name}""#))).unwrap() + 1;
            let panel = stock.iter().find(|request| request["name"] == name).unwrap();
            assert_eq!(panel[position]["line"], line, "{panel}");
        }
        // TypeScript's second run comes from the cache.
        for _ in 0..if language == TypeScript { 2 } else { 1 } {
            assert_eq!(registrations(workspace.remove_env(STOCK)), stock);
        }
    }
}

fn changed(workspace: &Workspace) -> Value {
    up(workspace).success();
    outputs(workspace)["changed"].clone()
}

#[test]
fn the_switch_or_an_unknown_shape_leaves_the_node_sdk_alone() {
    let mut workspace = project(JavaScript, NODE_PROBE);
    workspace.write_project_file("nodejs");
    assert_eq!(changed(&workspace), "logs stacks debugger imports checks");
    assert_eq!(changed(workspace.set_env(STOCK, "1")), "");
    workspace.write_file("reshape.cjs", NODE_RESHAPE);
    workspace.write_project_file("{name: nodejs, options: {nodeargs: -r ./reshape.cjs}}");
    assert_eq!(changed(workspace.remove_env(STOCK)), "");
}

#[test]
fn the_switch_or_an_unknown_shape_leaves_the_python_sdk_alone() {
    let mut workspace = project(Python, PYTHON_PROBE);
    assert_eq!(changed(&workspace), "logs stacks waits collector");
    assert_eq!(changed(workspace.set_env(STOCK, "1")), "");
    workspace.write_file("reshape/sitecustomize.py", PYTHON_RESHAPE);
    let folder = workspace.path("reshape");
    assert_eq!(changed(workspace.remove_env(STOCK).set_env("PYTHONPATH", folder)), "collector");
}

#[test]
fn debug_messages_are_sent_when_they_are_wanted() {
    let node = (JavaScript, "require('@pulumi/pulumi').log.debug('a quiet word')");
    for (language, source) in [node, (Python, "import pulumi\npulumi.log.debug('a quiet word')")] {
        project(language, source).run(["preview", "--debug"]).success().says("a quiet word");
    }
}

#[test]
fn a_leaked_promise_and_a_closure_that_cannot_be_serialised_name_their_place() {
    let leak = "const pulumi = require('@pulumi/pulumi');
        Error.stackTraceLimit = 30;
        new pulumi.CustomResource('shop:index:Knob', 'knob', { turns: new Promise(() => {}) });";
    let mut workspace = project(JavaScript, leak);
    up(&workspace).failure().says("still active");
    up(workspace.set_env("PULUMI_DEBUG_PROMISE_LEAKS", "1")).failure().says("Promise leak detected").says("index.js:3");

    let closure = "const native = Math.max.bind(Math);
        function turn() { return native(1); }
        module.exports = () => require('@pulumi/pulumi').runtime.serializeFunction(turn);";
    workspace.write_program(JavaScript, closure);
    up(workspace.remove_env("PULUMI_DEBUG_PROMISE_LEAKS")).failure().says("'turn': index.js(2,");
}

#[test]
fn a_python_output_that_fails_late_ends_the_wait_for_one_that_never_resolves() {
    let source = "import asyncio, pulumi
pulumi.Output.from_input(asyncio.Future())
pulumi.Output.from_input(1).apply(lambda _: [pulumi.Output.from_input(0).apply(lambda zero: 1 / zero)])";
    let workspace = project(Python, source);
    up(&workspace).failure().says("ZeroDivisionError");
    assert_eq!(outputs(&workspace), json!({}));
}
