//! The README's first command and its plan, on a copy of the example.

use std::fs;
use std::path::Path;

use crate::manual::repository;
use crate::rig::{Cluster, Workspace};
use crate::sdk::Language;

const ARGUMENTS: &str = "up --sandbox -C examples/shop";

#[test]
fn the_readmes_command_installs_deploys_and_prints_the_shop() {
    let repository = repository();
    let readme = fs::read_to_string(repository.join("README.md")).unwrap();
    assert!(readme.contains(&format!("\ncargo run --locked -- {ARGUMENTS}\n")));

    let mut workspace = Workspace::without_cluster();
    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE").remove_env("KUBECONFIG").remove_env("WINDLASS_HOME");
    let copy = Path::new("examples/shop");
    for file in ["Pulumi.yaml", "package.json", "package-lock.json", "tsconfig.json", "index.ts", "webService.ts"] {
        workspace.write_file(copy.join(file), fs::read(repository.join(copy).join(file)).unwrap());
    }
    let lock = workspace.read_file(copy.join("package-lock.json"));
    assert!(!lock.contains("\"resolved\""), "the lock file must suit any registry");

    let run = workspace.run(ARGUMENTS.split(' ')).success().says("npm ci").never_says("test-mode-key");
    // The address and the count come from statuses, which only the cluster writes.
    run.stdout_has("address: 203.0.113.1")
        .stdout_has("readyPods: 3")
        .stdout_has("url: http://shop.example.com")
        .stdout_has("paymentKey: [secret]");
    assert_eq!(workspace.read_file(copy.join("package-lock.json")), lock);
    assert!(!workspace.home().join(".windlass/stacks").exists());
}

#[test]
fn the_readmes_plan_is_what_a_preview_prints() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let shown = readme.split_once("$ windlass preview\n").unwrap().1.split_once("```").unwrap().0;

    let cluster = Cluster::shared();
    let workspace = Workspace::new(&cluster);
    workspace.link_sdk(Language::TypeScript);
    for file in ["Pulumi.yaml", "tsconfig.json", "index.ts", "webService.ts"] {
        workspace.write_file(file, fs::read(repository().join("examples/shop").join(file)).unwrap());
    }
    for line in ["stack init dev", "up --skip-preview", "config set replicas 4", "config set --secret paymentKey live"]
    {
        workspace.run(line.split(' ')).success();
    }
    assert_eq!(without_suffixes(&workspace.run(["preview"]).success().stdout), without_suffixes(shown));
}

/// Generated names end in a hyphen and eight random digits.
fn without_suffixes(plan: &str) -> Vec<&str> {
    let is_suffix = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit());
    plan.split('-').map(|part| if part.get(..8).is_some_and(is_suffix) { &part[8..] } else { part }).collect()
}
