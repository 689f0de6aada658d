//! The README's first command, on a copy of the example.

use std::fs;
use std::path::Path;

use crate::rig::Workspace;

const ARGUMENTS: &str = "up --sandbox -C examples/shop";

#[test]
fn the_readmes_command_installs_deploys_and_prints_the_shop() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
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
