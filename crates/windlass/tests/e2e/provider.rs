//! The Kubernetes provider, and the programs under `examples/`.

mod adoption;
mod annotations;
mod common_edits;
mod identity;
mod ownership;
mod patches;
mod previews;
mod reads;
mod rendering;
mod replacement;
mod scope;
mod settings;
mod unknowns;
mod versions;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{Audited, Cluster, Namespace, Output, Process, Workspace, objects, unique};
use crate::sdk::Language;

const PYTHON_PRELUDE: &str = "import pulumi\nimport pulumi_kubernetes as k8s\n\
    from pulumi import ResourceOptions as Options\nfrom pulumi_kubernetes.core import v1 as core\n";

/// A stack whose default provider puts objects in a namespace of its own.
struct Stack {
    cluster: Cluster,
    namespace: Namespace,
    workspace: Workspace,
    is_app: bool,
}

impl Stack {
    /// Deploys what [`Self::declare`] writes.
    fn of_manifests(cluster: &Cluster) -> Self {
        let (namespace, workspace) = (cluster.namespace("provider"), Workspace::new(cluster));
        Self { cluster: cluster.clone(), namespace, workspace, is_app: true }
    }

    /// Deploys what [`Self::program`] writes.
    fn of_python(cluster: &Cluster) -> Self {
        let stack = Self { is_app: false, ..Self::of_manifests(cluster) };
        stack.workspace.init_project(Language::Python);
        stack.configure("kubernetes:namespace", &stack.namespace.name);
        stack
    }

    fn of_example(cluster: &Cluster, name: &str) -> Self {
        let stack = Self { is_app: false, ..Self::of_manifests(cluster) };
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name);
        let is_python = example.join("__main__.py").exists();
        stack.workspace.link_sdk(if is_python { Language::Python } else { Language::TypeScript });
        for file in fs::read_dir(example).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
            stack.workspace.write_file(file.file_name(), fs::read(file.path()).unwrap());
        }
        stack.run("stack init dev").success();
        stack.configure("kubernetes:namespace", &stack.namespace.name);
        stack
    }

    /// Saves seconds on each run of a TypeScript program that has been checked once.
    fn skip_type_checks(&mut self) {
        self.workspace.set_env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    }

    fn declare(&self, objects: &[Value]) -> &Self {
        self.workspace.write_manifests("app.yaml", objects);
        self
    }

    /// `source` is Python, indented as a whole by any amount.
    fn program(&self, source: &str) -> &Self {
        self.workspace.write_program(Language::Python, format!("{PYTHON_PRELUDE}if True:\n{source}\n"));
        self
    }

    fn configure(&self, key: &str, value: &str) -> &Self {
        self.workspace.run(["config", "set", key, value]).success();
        self
    }

    fn spawn(&self, line: &str) -> Process {
        let mut words: Vec<_> = line.split_whitespace().collect();
        if self.is_app {
            words.extend(["--app", "shop", "--namespace", &self.namespace.name]);
            if matches!(words[0], "up" | "preview") {
                words.extend(["--manifests", "app.yaml"]);
            }
        }
        self.workspace.spawn(words)
    }

    #[track_caller]
    fn run(&self, line: &str) -> Output {
        self.spawn(line).wait()
    }

    #[track_caller]
    fn try_up(&self) -> Output {
        self.run("up --skip-preview")
    }

    #[track_caller]
    fn up(&self) -> Output {
        self.try_up().success()
    }

    /// An update, and the writes that it made.
    #[track_caller]
    fn up_writes(&self) -> Vec<Audited> {
        let mark = self.cluster.mark();
        self.up();
        self.cluster.writes_since(mark)
    }

    /// An update that must fail without a write.
    #[track_caller]
    fn refused(&self) -> Output {
        let mark = self.cluster.mark();
        let output = self.try_up().failure();
        let writes = self.cluster.writes_since(mark);
        assert!(writes.iter().all(|write| write.status >= 400), "{writes:?}\n{output}");
        output
    }

    #[track_caller]
    fn preview(&self) -> Output {
        self.run("preview").success()
    }

    /// The changes that a preview plans, each as `op name`, sorted.
    #[track_caller]
    fn plan(&self) -> Vec<String> {
        operations(&self.run("preview --json").success().json())
    }

    #[track_caller]
    fn outputs(&self) -> Value {
        self.run("stack output --json --show-secrets").success().json()
    }

    /// Neither a preview, a refresh nor an update after it finds anything to do.
    #[track_caller]
    fn assert_quiet(&self) {
        let mark = self.cluster.mark();
        for line in ["preview", "refresh --yes"] {
            self.run(&format!("{line} --expect-no-changes")).success().never_says("Changed outside");
        }
        self.up().never_says("Changed outside").never_says("updated");
        let writes = self.cluster.writes_since(mark);
        assert!(writes.is_empty(), "{writes:?}");
    }

    /// Installs a Gadget CRD in a new group, after `edit`, and returns the group.
    fn install_gadgets(&self, versions: &[&str], edit: impl FnOnce(&mut Value)) -> String {
        let group = new_group();
        let mut crd = objects::gadget_crd(&group, versions);
        edit(&mut crd);
        self.cluster.install_crd(crd);
        group
    }
}

fn new_group() -> String {
    format!("{}.test", unique("demo"))
}

fn operations(preview: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let steps = preview["steps"].as_array().into_iter().flatten();
    let changes = steps.filter(|step| step["op"] != "same" && !text(&step["urn"]).contains("::pulumi:pulumi:Stack::"));
    let describe = |step: &Value| format!("{} {}", text(&step["op"]), text(&step["urn"]).rsplit("::").next().unwrap());
    let mut operations: Vec<_> = changes.map(describe).collect();
    operations.sort();
    operations
}

/// `object` with `value` at a path of keys and indexes, separated by dots.
fn with(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('.').fold(&mut object, |parent, key| match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[key],
    }) = value.into();
    object
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

fn secret(name: &str, string_data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": string_data})
}

fn managers(object: &Value) -> Vec<&str> {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.map(|entry| entry["manager"].as_str().unwrap()).collect()
}

fn verbs(writes: &[Audited]) -> Vec<&str> {
    writes.iter().map(|write| write.verb.as_str()).collect()
}
