//! Hooks, which the engine calls back in the program, even after its last registration.

use std::fs;

use serde_json::json;

use super::{Stack, entry, gist};
use crate::rig::objects::config_map;
use crate::sdk::Language::{self, JavaScript, Python};

/// `hooked(name, version)` has every hook. Each notes the label `v` as the old and the new outputs have it, and fails
/// if a file has its name. `retry` asks for one more try.
const NODE: &str = "
const fs = require('fs'), note = line => fs.appendFileSync('calls', line + '\\n'), hooks = {};
for (const when of ['before', 'after']) for (const what of ['Create', 'Update', 'Delete']) {
    const name = `${when}_${what.toLowerCase()}`, v = outputs => outputs?.metadata.labels.v ?? '-';
    hooks[when + what] = [new pulumi.ResourceHook(name, args => {
        if (fs.existsSync(name)) throw new Error('not today');
        note(`${name} ${args.name} ${v(args.oldOutputs)} ${v(args.newOutputs)}`);
    })];
}
hooks.onError = [new pulumi.ErrorHook('retry', ({failedOperation, errors}) => {
    note(`retry ${failedOperation} ${errors.length}`);
    return errors.length < 2;
})];
const hooked = (name, v) => named(name, {v}, {hooks});";

const PYTHON: &str = "
import os
def note(line):
    with open('calls', 'a') as calls: print(line, file=calls)
def hook(name):
    def call(args):
        if os.path.exists(name): raise ValueError('not today')
        old, new = (it['metadata']['labels']['v'] if it else '-' for it in (args.old_outputs, args.new_outputs))
        note(f'{name} {args.name} {old} {new}')
    return [pulumi.ResourceHook(name, call)]
def retry(args):
    note(f'retry {args.failed_operation} {len(args.errors)}')
    return len(args.errors) < 2
names = [f'{when}_{what}' for when in ('before', 'after') for what in ('create', 'update', 'delete')]
hooks = pulumi.ResourceHookBinding(on_error=[pulumi.ErrorHook('retry', retry)], **{it: hook(it) for it in names})
def hooked(name, v): return named(name, {'v': v}, hooks=hooks)";

impl Stack {
    fn declare_with_hooks(&self, body: &str) -> &Self {
        self.declare(&format!("{}\n{body}", if self.language == Python { PYTHON } else { NODE }))
    }

    /// The hooks' notes since it was last asked.
    fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.workspace.path("calls")).unwrap_or_default();
        self.workspace.write_file("calls", "");
        calls.lines().map(str::to_owned).collect()
    }
}

fn hooks_surround_every_write(language: Language) {
    let stack = Stack::new(language);
    stack.declare_with_hooks("hooked('a', '1')").run("up --yes").success();
    assert_eq!(stack.calls(), ["before_create a - -", "after_create a - 1"]);
    let export = stack.export();
    assert_eq!((&export["version"], &export["features"]), (&json!(4), &json!(["hooks"])));
    assert_eq!(entry(&export, "a")["resourceHooks"]["BeforeDelete"], json!(["before_delete"]));

    stack.declare_with_hooks("hooked('a', '2')").up();
    assert_eq!(stack.calls(), ["before_update a 1 -", "after_update a 1 2"]);

    assert_eq!(gist(&stack.declare_with_hooks("hooked('b', '3')").up()), ["delete a", "write b"]);
    assert_eq!(stack.calls()[2..], ["before_delete a 2 -", "after_delete a 2 -"]);

    stack.run("destroy --skip-preview").failure().says("--run-program");
    let veto = stack.workspace.write_file("before_delete", "");
    stack.run("destroy --skip-preview --run-program").failure().says("before_delete").says("not today");
    assert!(stack.namespace.exists("ConfigMap", "b"));
    fs::remove_file(veto).unwrap();

    // What the program now declares besides is not created on the way.
    let (output, writes) = stack.declare_with_hooks("hooked('c', '4')").watch("destroy --skip-preview --run-program");
    output.success();
    assert_eq!(gist(&writes), ["delete b"]);
    assert_eq!(stack.calls(), ["before_delete b 3 -", "after_delete b 3 -"]);

    stack.namespace.create(config_map("c", json!({})));
    stack.run("up --skip-preview").failure().says("already exists");
    let retries: Vec<_> = stack.calls().into_iter().filter(|call| call.starts_with("retry")).collect();
    assert_eq!(retries, ["retry create 1", "retry create 2"]);
}

#[test]
fn node_hooks_surround_every_write() {
    hooks_surround_every_write(JavaScript);
}

#[test]
fn python_hooks_surround_every_write() {
    hooks_surround_every_write(Python);
}

/// With each of these the SDK still signals a shutdown, which for a program with hooks is when the deletes start.
#[test]
fn a_program_with_hooks_that_has_not_finished_deletes_nothing() {
    let node = [
        "module.exports = async () => { await new Promise(() => {}) }",
        "auto('never', new Promise(() => {}))",
        "process.once('beforeExit', () => setTimeout(() => { throw new Error('late') }, 500))",
    ];
    let python = [
        "async def later(): raise KeyError('nobody listens')\nasyncio.ensure_future(later())",
        "pulumi.log.error('only logged')",
    ];
    for (language, endings) in [(JavaScript, &node[..]), (Python, &python)] {
        let stack = Stack::new(language);
        stack.declare_with_hooks("hooked('kept', '1'); named('plain', {})").up();
        for ending in endings {
            let (output, writes) = stack.declare_with_hooks(ending).watch("up --skip-preview");
            output.failure();
            assert_eq!(gist(&writes), [""; 0], "{ending}");
        }
    }
}

#[test]
fn a_refresh_that_runs_the_program_uses_its_present_credentials() {
    let stack = Stack::new(Python);
    let program = format!(
        "provider = k8s.Provider('p', kubeconfig=open('kubeconfig').read(), namespace='{}')\n\
         named('map', {{}}, provider=provider)",
        stack.namespace.name
    );
    stack.workspace.write_file("kubeconfig", stack.cluster.kubeconfig().to_string());
    stack.declare(&program).up();

    let successor = crate::rig::Cluster::shared();
    stack.workspace.write_file("kubeconfig", successor.kubeconfig().to_string());
    let mark = stack.cluster.mark();
    stack.run("refresh --skip-preview --run-program").success();
    assert!(stack.cluster.requests_since(mark).is_empty());
    assert!(successor.requests_since(mark).iter().any(|request| request.resource == "configmaps"));
    assert_eq!(gist(&successor.writes_since(mark)), [""; 0]);
}
