//! `helm.sh/v3:Release`. Pulumi YAML is the cheap way to declare one, so most tests use it.

mod guards;
mod interruptions;
mod lifecycle;
mod sdks;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::charts::{run_helm, use_tools, write_chart};
use crate::rig::{Kubeconfig, Namespace, Output, Workspace};

const UP: [&str; 3] = ["up", "--yes", "--skip-preview"];
const DESTROY: [&str; 3] = ["destroy", "--yes", "--skip-preview"];
const QUIET: [&str; 2] = ["preview", "--expect-no-changes"];
const RELEASE: &str = "kubernetes:helm.sh/v3:Release";

/// A stack in a namespace, with the chart `shop` in the folder `chart`.
struct Shop {
    workspace: Workspace,
    helm: PathBuf,
    namespace: String,
    /// Of the chart's CRD.
    group: String,
}

impl Shop {
    fn new(cluster: &impl AsRef<Kubeconfig>, namespace: &Namespace, helm: &Path) -> Self {
        let mut workspace = Workspace::new(cluster);
        use_tools(&mut workspace, helm);
        let group = write_chart(&workspace, "chart");
        workspace.write_project_file("yaml");
        workspace.run(["stack", "init", "dev"]).success();
        workspace.run(["config", "set", "kubernetes:namespace", &namespace.name]).success();
        Self { workspace, helm: helm.to_owned(), namespace: namespace.name.clone(), group }
    }

    fn declare(&self, resources: Value) {
        self.workspace.write_project_file(&format!("yaml\nresources: {resources}"));
    }

    #[track_caller]
    fn run<const N: usize>(&self, arguments: [&str; N]) -> Output {
        self.workspace.run(arguments)
    }

    fn helm<const N: usize>(&self, arguments: [&str; N]) -> Output {
        run_helm(&self.workspace, &self.helm, arguments.into_iter().chain(["--namespace", &self.namespace]))
    }

    /// What `helm list` says, as `name revision status chart`.
    fn listed(&self) -> Vec<String> {
        let list = self.helm(["list", "--deployed", "--failed", "--pending", "--output", "json"]).success().json();
        let line = |it: &Value| ["name", "revision", "status", "chart"].map(|key| it[key].as_str().unwrap()).join(" ");
        list.as_array().unwrap().iter().map(line).collect()
    }

    fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.workspace.read_file(file);
        assert!(text.contains(from), "{file} has no {from}");
        self.workspace.write_file(file, text.replace(from, to));
    }
}

/// The release `web` of the local chart, with these inputs besides.
fn release(inputs: Value) -> Value {
    let mut properties = json!({"name": "web", "chart": "./chart", "skipAwait": true, "skipCrds": true});
    properties.as_object_mut().unwrap().extend(inputs.as_object().unwrap().clone());
    json!({"type": RELEASE, "properties": properties})
}
