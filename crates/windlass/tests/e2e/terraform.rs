//! The provider under real Terraform and OpenTofu, beside the real `hashicorp/kubernetes`.
//!
//! ```ignore
//! let project = Project::new(Tool::Terraform, &cluster);
//! project.write(r#"resource "kubernetes_manifest" "it" { ... }"#);
//! project.use_upstream().apply().success();
//! project.use_ours().plans_nothing();
//! ```

pub mod crowded;
mod manifests;
mod provider;
mod replacing;
mod safety;
mod secrets;
mod sharing;
mod switching;
mod typed;
mod waits;

use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

use crate::rig::{Kubeconfig, Output, Process, Workspace};

const UPSTREAM_VERSION: &str = "3.1.0";
const REQUIREMENTS: &str = r#"terraform {
  required_providers { kubernetes = { source = "hashicorp/kubernetes" } }
}"#;

#[derive(Clone, Copy, Debug)]
pub enum Tool {
    Terraform,
    Tofu,
    OldestTerraform,
}

fn install(package: &str, version: &str) -> PathBuf {
    let cache = windlass_sandbox::default_cache().unwrap();
    windlass_sandbox::install_package(&cache, package, version, &|_| {}).unwrap_or_else(|error| panic!("{error}"))
}

impl Tool {
    fn program(self) -> PathBuf {
        match self {
            Self::Terraform => install("terraform", "1.15.5").join("terraform"),
            Self::OldestTerraform => install("terraform", "1.5.7").join("terraform"),
            Self::Tofu => install("opentofu", "1.11.5").join("tofu"),
        }
    }
}

/// What `windlass terraform install` tells the user to put in the CLI's configuration.
static OUR_SETTINGS: LazyLock<String> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("terraform provider");
    Workspace::without_cluster().run(["terraform", "install", folder.to_str().unwrap()]).success().stdout
});

static UPSTREAM_SETTINGS: LazyLock<String> = LazyLock::new(|| {
    let plugins = install("terraform-provider-kubernetes", UPSTREAM_VERSION).with_file_name("plugins");
    let program = walkdir::WalkDir::new(plugins).into_iter().flatten().find(|entry| entry.file_type().is_file());
    let folder = program.unwrap().path().parent().unwrap().to_owned();
    format!("provider_installation {{\n dev_overrides {{\n \"hashicorp/kubernetes\" = {folder:?}\n }}\n}}\n")
});

/// A root module with local state. An override needs no `init`, so nothing is ever downloaded.
pub struct Project {
    workspace: Workspace,
    program: PathBuf,
}

impl Project {
    /// It starts on our provider, which reaches `cluster` through `KUBE_CONFIG_PATH`.
    pub fn new(tool: Tool, cluster: &impl AsRef<Kubeconfig>) -> Self {
        let mut project = Self::without_cluster(tool);
        project.use_cluster(cluster);
        let kubeconfig = project.kubeconfig_path();
        project.set_env("KUBE_CONFIG_PATH", kubeconfig);
        project
    }

    pub fn without_cluster(tool: Tool) -> Self {
        let mut workspace = Workspace::without_cluster();
        let settings = workspace.path("cli.tfrc");
        workspace.set_env("TF_CLI_CONFIG_FILE", settings).set_env("CHECKPOINT_DISABLE", "1");
        workspace.set_env("TF_IN_AUTOMATION", "1").set_env("TF_INPUT", "0");
        workspace.write_file("requirements.tf", REQUIREMENTS);
        let project = Self { workspace, program: tool.program() };
        project.use_ours();
        project
    }

    pub fn use_ours(&self) -> &Self {
        self.write_file("cli.tfrc", &*OUR_SETTINGS);
        self
    }

    pub fn use_upstream(&self) -> &Self {
        self.write_file("cli.tfrc", &*UPSTREAM_SETTINGS);
        self
    }

    /// Replaces `main.tf`.
    pub fn write(&self, configuration: impl AsRef<[u8]>) -> &Self {
        self.write_file("main.tf", configuration);
        self
    }

    /// Starts the tool and returns while it runs.
    pub fn start(&self, arguments: &[&str]) -> Process {
        Process::spawn(self.command(&self.program, [arguments, &["-no-color"]].concat()), b"")
    }

    /// Runs the tool to its end. See [`unwrapped`].
    #[track_caller]
    pub fn tool(&self, arguments: &[&str]) -> Output {
        unwrapped(self.start(arguments).wait())
    }

    /// Exits with 0 if there is nothing to do, and with 2 if there is.
    #[track_caller]
    pub fn plan(&self) -> Output {
        self.tool(&["plan", "-detailed-exitcode"])
    }

    #[track_caller]
    pub fn plans_nothing(&self) -> Output {
        self.plan().success()
    }

    #[track_caller]
    pub fn apply(&self) -> Output {
        self.tool(&["apply", "-auto-approve"])
    }

    #[track_caller]
    pub fn destroy(&self) -> Output {
        self.tool(&["destroy", "-auto-approve"])
    }

    pub fn state(&self) -> Value {
        serde_json::from_str(&self.read_file("terraform.tfstate")).unwrap()
    }

    pub fn output(&self, name: &str) -> Value {
        self.state()["outputs"][name]["value"].take()
    }
}

/// A `kubernetes_manifest` for `object`, whose strings may interpolate. `settings` go in its block as they are.
fn manifest(name: &str, namespace: impl Display, mut object: Value, settings: &str) -> String {
    let cluster_scoped = ["CustomResourceDefinition", "Namespace", "StorageClass", "ValidatingWebhookConfiguration"];
    if !cluster_scoped.iter().any(|kind| object["kind"] == *kind) {
        object["metadata"]["namespace"] = namespace.to_string().into();
    }
    format!("resource \"kubernetes_manifest\" \"{name}\" {{\n  manifest = {object}\n  {settings}\n}}\n")
}

/// Diagnostics are wrapped at a fixed width, so each line that is not indented is joined to the one before it.
pub fn unwrapped(mut output: Output) -> Output {
    for stream in [&mut output.stdout, &mut output.stderr] {
        let mut joined = String::new();
        for line in stream.lines() {
            let goes_on = !(joined.is_empty() || joined.ends_with('\n') || line.is_empty() || line.starts_with(' '));
            joined.extend([if goes_on { " " } else { "\n" }, line]);
        }
        *stream = joined;
    }
    output
}

impl Deref for Project {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl DerefMut for Project {
    fn deref_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }
}
