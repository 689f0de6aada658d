//! Resource options and special values through the official SDKs, and the flags that select resources.

mod hooks;
mod selection;
mod stack_references;
mod transforms;

use serde_json::{Value, json};

use crate::manifests::{assert_order, summarize};
use crate::rig::{Audited, Cluster, Namespace, Output, Workspace};
use crate::sdk::Language::{self, JavaScript, Python};

/// `named` and `auto` declare a ConfigMap, with a fixed and with a generated name.
const NODE_HEADER: &str = "const pulumi = require('@pulumi/pulumi'), k8s = require('@pulumi/kubernetes');
const named = (name, labels, opts) => new k8s.core.v1.ConfigMap(name, {metadata: {name, labels}}, opts);
const auto = (name, data, opts) => new k8s.core.v1.ConfigMap(name, {data}, opts);";
const PYTHON_HEADER: &str = "import asyncio, pulumi, pulumi_kubernetes as k8s
def named(name, labels, **opts):
    return k8s.core.v1.ConfigMap(name, metadata={'name': name, 'labels': labels}, opts=pulumi.ResourceOptions(**opts))
def auto(name, data, **opts):
    return k8s.core.v1.ConfigMap(name, data=data, opts=pulumi.ResourceOptions(**opts))";

/// A project whose default provider has a namespace of its own.
struct Stack {
    cluster: Cluster,
    namespace: Namespace,
    workspace: Workspace,
    language: Language,
}

impl Stack {
    fn new(language: Language) -> Self {
        let cluster = Cluster::shared();
        let (namespace, workspace) = (cluster.namespace("options"), Workspace::new(&cluster));
        workspace.init_project(language);
        workspace.run(["config", "set", "kubernetes:namespace", &namespace.name]).success();
        Self { cluster, namespace, workspace, language }
    }

    fn declare(&self, body: &str) -> &Self {
        let header = if self.language == Python { PYTHON_HEADER } else { NODE_HEADER };
        self.workspace.write_program(self.language, format!("{header}\n{body}\n"));
        self
    }

    #[track_caller]
    fn run(&self, command: &str) -> Output {
        self.workspace.run(command.split(' '))
    }

    /// What a command printed, and what it wrote to the cluster.
    #[track_caller]
    fn watch(&self, command: &str) -> (Output, Vec<Audited>) {
        let mark = self.cluster.mark();
        (self.run(command), self.cluster.writes_since(mark))
    }

    #[track_caller]
    fn up(&self) -> Vec<Audited> {
        let (output, writes) = self.watch("up --skip-preview");
        output.success();
        writes
    }

    fn export(&self) -> Value {
        self.run("stack export").success().json()
    }

    fn outputs(&self) -> Value {
        self.run("stack output --json --show-secrets").success().json()
    }
}

#[track_caller]
fn entry<'a>(export: &'a Value, name: &str) -> &'a Value {
    let mut resources = export["deployment"]["resources"].as_array().unwrap().iter();
    resources.find(|entry| entry["urn"].as_str().unwrap().ends_with(&format!("::{name}"))).unwrap()
}

/// Sorted, and without the generated part of each name.
fn gist(writes: &[Audited]) -> Vec<String> {
    let shorten = |line: String| line.split('-').next().unwrap().replace("configmaps/", "");
    let mut lines: Vec<_> = summarize(writes).into_iter().map(shorten).collect();
    lines.sort();
    lines
}

#[test]
fn options_decide_what_is_replaced_and_in_which_order() {
    let stack = Stack::new(JavaScript);
    let program = |version: u8| {
        format!(
            "const v = '{version}';
            const first = auto('first', {{v}}, {{deleteBeforeReplace: true}});
            auto('follower', {{}}, {{replaceWith: [first]}});
            auto('bystander', {{}}, {{dependsOn: [first], replacementTrigger: 'steady'}});
            auto('triggered', {{}}, {{replacementTrigger: pulumi.secret('canary' + v)}});
            auto('retained', {{v}}, {{retainOnDelete: true}});"
        )
    };
    assert_eq!(stack.declare(&program(1)).up().len(), 5);
    stack.run("preview --expect-no-changes").success();

    let writes = stack.declare(&program(2)).up();
    let deleted = ["delete first", "delete follower", "delete triggered"];
    let written = ["write first", "write follower", "write retained", "write triggered"];
    assert_eq!(gist(&writes), [&deleted[..], &written].concat());
    assert_order(&writes, &["delete configmaps/first", "write configmaps/first", "write configmaps/follower"]);
    assert_order(&writes, &["write configmaps/triggered", "delete configmaps/triggered"]);

    let export = stack.export();
    assert_eq!((&export["version"], &export["features"]), (&json!(4), &json!(["replaceWith"])));
    assert_eq!(entry(&export, "follower")["replaceWith"], json!([entry(&export, "first")["urn"]]));
    assert_eq!(entry(&export, "bystander")["replacementTrigger"], "steady");
    assert!(entry(&export, "triggered")["replacementTrigger"]["ciphertext"].is_string());
    assert!(stack.workspace.stored_files().values().all(|text| !text.contains("canary")));

    stack.run("destroy --skip-preview").success();
    let left = stack.namespace.names("ConfigMap").into_iter().filter(|name| name != "kube-root-ca.crt");
    assert_eq!(left.map(|name| name.starts_with("retained-")).collect::<Vec<_>>(), [true, true]);
}

#[test]
fn deleted_with_spares_a_delete_only_when_the_other_goes_too() {
    let stack = Stack::new(Python);
    let program =
        |guests| format!("host = named('host', {{}})\nfor it in {guests}: named(it, {{}}, deleted_with=host)");
    stack.declare(&program("['early', 'late']")).up();
    let export = stack.export();
    assert_eq!((&export["version"], &export["features"]), (&json!(3), &Value::Null));
    assert_eq!(entry(&export, "late")["deletedWith"], entry(&export, "host")["urn"]);

    assert_eq!(gist(&stack.declare(&program("['late']")).up()), ["delete early"]);
    let (output, writes) = stack.watch("destroy --skip-preview");
    output.success();
    assert_eq!(gist(&writes), ["delete host"]);
    assert_eq!(stack.export()["deployment"]["resources"], Value::Null);
}

#[test]
fn a_custom_timeout_ends_a_wait_and_an_additional_secret_output_is_secret() {
    let stack = Stack::new(Python);
    let secretive = "pulumi.export('data', auto('map', {'k': 'v'}, additional_secret_outputs=['data']).data)";
    stack.declare(secretive).up();
    assert_eq!(stack.run("stack output --json").success().json(), json!({"data": "[secret]"}));
    assert_eq!(stack.outputs(), json!({"data": {"k": "v"}}));
    assert!(entry(&stack.export(), "map")["outputs"]["data"]["ciphertext"].is_string());

    stack.declare(&format!(
        "{secretive}\nk8s.core.v1.Pod('held', spec={{'containers': [{{'name': 'a', 'image': 'sim/held'}}]}},
            opts=pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(create='2s')))"
    ));
    stack.run("up --skip-preview").failure().says("held").says("2s");
    assert_eq!(entry(&stack.export(), "held")["customTimeouts"], json!({"create": 2.0}));
}

#[test]
fn a_stash_keeps_its_first_value_and_a_reference_in_one_comes_back_as_the_resource() {
    let node = "const stash = new pulumi.Stash('stash', {input: 'VALUE'});
        const held = new pulumi.Stash('held', {input: named('map', {of: 'VALUE'})});
        module.exports = {now: stash.input, first: stash.output, label: held.input.apply(map => map.metadata.labels.of)};";
    let python = "stash = pulumi.Stash('stash', input='VALUE')\n\
        held = pulumi.Stash('held', input=named('map', {'of': 'VALUE'}))\n\
        pulumi.export('now', stash.input), pulumi.export('first', stash.output)\n\
        pulumi.export('label', held.input.apply(lambda map: map.metadata.labels['of']))";
    for (language, program) in [(JavaScript, node), (Python, python)] {
        let stack = Stack::new(language);
        stack.declare(&program.replace("VALUE", "one")).run("up --yes").success();
        stack.declare(&program.replace("VALUE", "two")).up();
        assert_eq!(stack.outputs(), json!({"now": "two", "first": "one", "label": "two"}));
        let export = stack.export();
        let (reference, map) = (&entry(&export, "held")["inputs"]["input"], entry(&export, "map"));
        assert_eq!((&reference["urn"], &reference["id"]), (&map["urn"], &map["id"]));
    }
}

#[test]
fn a_change_inside_an_asset_or_archive_is_a_change_of_input() {
    let stack = Stack::new(JavaScript);
    stack.declare(
        "new pulumi.Stash('file', {input: new pulumi.asset.FileAsset('page.html')});
        new pulumi.Stash('folder', {input: new pulumi.asset.FileArchive('site')});",
    );
    stack.workspace.write_file("site/a.css", "a");
    stack.run("preview").failure().says("cannot read the asset").says("page.html");
    stack.workspace.write_file("page.html", "abc");
    stack.run("up --skip-preview --diff").success().says("[asset page.html ba7816b]");
    stack.workspace.write_file("site/a.css", "b");
    assert_eq!(stack.run("preview --json").success().json()["changeSummary"]["update"], 1);
}

#[test]
fn delete_before_replace_first_deletes_the_dependents_that_would_be_replaced() {
    let stack = Stack::new(Python);
    let program = "from pulumi import ResourceOptions as Options, dynamic
def note(line):
    with open('calls', 'a') as calls: print(line, file=calls)
class Things(dynamic.ResourceProvider):
    def create(self, props):
        note('create ' + props['name'])
        return dynamic.CreateResult(props['name'] + props['fixed'], props)
    def diff(self, _, old, new):
        moved = old['fixed'] != new['fixed']
        return dynamic.DiffResult(changes=moved, replaces=['fixed'] if moved else [])
    def delete(self, _, props): note('delete ' + props['name'])
class Thing(dynamic.Resource): pass
def thing(name, fixed, **opts): return Thing(Things(), name, {'name': name, 'fixed': fixed}, Options(**opts))
base = thing('base', 'VERSION', delete_before_replace=True)
thing('top', thing('middle', base.id).id)
thing('after', 'steady', depends_on=[base])";
    stack.declare(&program.replace("VERSION", "1")).up();
    stack.workspace.write_file("calls", "");
    stack.declare(&program.replace("VERSION", "2")).up();
    let expected = ["delete top", "delete middle", "delete base", "create base", "create middle", "create top"];
    assert_eq!(stack.workspace.read_file("calls").lines().collect::<Vec<_>>(), expected);
}
