//! The chart in `shop/`, and the programs.

use std::fs;
use std::path::{Path, PathBuf};

use windlass_charts::{HELM_VARIABLE, HELM_VERSION, KUSTOMIZE_VARIABLE, KUSTOMIZE_VERSION};

use crate::rig::{Output, Process, Workspace, unique};

const HELM_3_VERSION: &str = "3.19.0";

fn install(package: &str, version: &str, program: &str) -> PathBuf {
    let cache = windlass_sandbox::default_cache().unwrap();
    windlass_sandbox::install_package(&cache, package, version, &|_| {}).unwrap().join(program)
}

pub fn helm_4() -> PathBuf {
    install("kubernetes-helm", HELM_VERSION, "helm")
}

pub fn helm_3() -> PathBuf {
    install("kubernetes-helm", HELM_3_VERSION, "helm")
}

/// Makes `windlass` use this Helm and conda-forge's Kustomize, whatever the machine has.
pub fn use_tools(workspace: &mut Workspace, helm: &Path) {
    workspace.set_env(HELM_VARIABLE, helm);
    workspace.set_env(KUSTOMIZE_VARIABLE, install("kustomize", KUSTOMIZE_VERSION, "kustomize"));
}

/// Runs Helm in the workspace, against its cluster.
pub fn run_helm<'a>(workspace: &Workspace, helm: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Output {
    Process::spawn(workspace.command(helm, arguments), b"").wait()
}

/// Copies the chart `shop` into the project as `folder`, and returns the API group of its CRD, which is this copy's own.
///
/// A release `R` has the ConfigMap `R-settings`, the Secret `R-login`, the Deployment `R-web` and the hook `R-hook`.
pub fn write_chart(workspace: &Workspace, folder: &str) -> String {
    let group = format!("{}.example.com", unique("charts"));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/charts/shop");
    for file in walkdir::WalkDir::new(&source).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let text = fs::read_to_string(file.path()).unwrap().replace("GROUP", &group);
        workspace.write_file(Path::new(folder).join(file.path().strip_prefix(&source).unwrap()), text);
    }
    group
}
