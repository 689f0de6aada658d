//! YAML, charts and kustomizations as components, in their old forms and their new ones.

mod charts;
mod previews;
mod sdks;
mod yaml;

use serde_json::Value;

use crate::charts::{helm_4, use_tools};
use crate::manifests::summarize;
use crate::rig::{Cluster, Namespace, Output, Workspace};
use crate::sdk::Language;

const UP: &str = "up --yes --skip-preview";

/// The stack `dev` of the project `shop`, whose default namespace is its own.
struct Stack {
    cluster: Cluster,
    ns: Namespace,
    workspace: Workspace,
}

impl Stack {
    /// In Pulumi YAML, if no language is given.
    fn new(language: Option<Language>) -> Self {
        let cluster = Cluster::shared();
        let mut workspace = Workspace::new(&cluster);
        use_tools(&mut workspace, &helm_4());
        match language {
            Some(language) => workspace.init_project(language),
            None => {
                workspace.write_project_file("yaml");
                workspace.run(["stack", "init", "dev"]).success();
            }
        }
        let stack = Self { ns: cluster.namespace("components"), cluster, workspace };
        stack.run(&format!("config set kubernetes:namespace {}", stack.ns)).success();
        stack
    }

    #[track_caller]
    fn run(&self, line: &str) -> Output {
        self.workspace.run(line.split(' '))
    }

    /// `$NS` stands for the namespace.
    fn write(&self, file: &str, text: &str) {
        self.workspace.write_file(file, text.replace("$NS", &self.ns.name));
    }

    /// A Pulumi YAML program, from just after `resources:`.
    fn declare(&self, resources: &str) -> &Self {
        self.write("Pulumi.yaml", &format!("name: shop\nruntime: yaml\nresources:{resources}\n"));
        self
    }

    /// A command that succeeds, and its writes in order.
    #[track_caller]
    fn writes_of(&self, line: &str) -> (Output, Vec<String>) {
        let mark = self.cluster.mark();
        let output = self.run(line).success();
        (output, summarize(&self.cluster.writes_since(mark)))
    }

    #[track_caller]
    fn resources(&self) -> Vec<Value> {
        let mut state = self.run("stack export").success().json();
        serde_json::from_value(state["deployment"]["resources"].take()).unwrap()
    }

    /// The URNs of the objects, sorted and shortened, with `$NS` for the namespace.
    #[track_caller]
    fn urns(&self) -> Vec<String> {
        let objects = self.resources().into_iter().filter(|resource| resource["inputs"]["kind"].is_string());
        let shorten = |urn: &str| urn.strip_prefix("urn:pulumi:dev::shop::").unwrap().replace("kubernetes:", "");
        let mut urns: Vec<_> =
            objects.map(|it| shorten(it["urn"].as_str().unwrap()).replace(&self.ns.name, "$NS")).collect();
        urns.sort();
        urns
    }

    /// What a preview would change, as `update name`, and the preview.
    #[track_caller]
    fn plan(&self) -> (Vec<String>, Output) {
        let preview = self.run("preview --json").success();
        let describe = |step: &Value| {
            let (op, urn) = (step["op"].as_str()?, step["urn"].as_str()?);
            let name = urn.rsplit("::").next()?.replace(&self.ns.name, "$NS");
            (op != "same" && !urn.contains("::pulumi:")).then(|| format!("{op} {name}"))
        };
        let mut steps: Vec<_> = preview.json()["steps"].as_array().into_iter().flatten().filter_map(describe).collect();
        steps.sort();
        (steps, preview)
    }
}

fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: b}}}}")
}

/// A kustomization in `overlay` that makes the ConfigMap `built-map`.
fn write_kustomization(stack: &Stack) {
    stack.write("overlay/kustomization.yaml", "namePrefix: built-\nresources: [map.yaml]");
    stack.write("overlay/map.yaml", &config_map("map"));
}
