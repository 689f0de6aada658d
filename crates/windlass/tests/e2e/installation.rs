//! The release archive.

use std::fs;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};

use crate::rig::{Cluster, Process, Workspace};
use crate::sdk::Language;

#[test]
fn the_binary_in_the_archive_deploys_a_program_by_itself() {
    let cluster = Cluster::shared();
    let shop = cluster.namespace("shop");
    let workspace = Workspace::new(&cluster);
    let run = |program: &Path, arguments: &[&str]| {
        Process::spawn(workspace.command(program, arguments), b"").wait().success()
    };
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/package");
    let printed = run(&script, &["--binary", env!("CARGO_BIN_EXE_windlass"), "--out", "my dist", "--fast"]).stdout;
    let archive = Path::new(printed.trim_end());
    let name = archive.file_name().unwrap().to_str().unwrap();
    assert!(name.starts_with(concat!("windlass-", env!("CARGO_PKG_VERSION"), "-")), "{name}");
    let sum = hex::encode(digest(&SHA256, &fs::read(archive).unwrap()));
    assert_eq!(workspace.read_file(format!("my dist/{name}.sha256")), format!("{sum}  {name}\n"));

    run(Path::new("tar"), &["-xzf", archive.to_str().unwrap()]);
    let unpacked = workspace.path(name.strip_suffix(".tar.gz").unwrap());
    for file in ["LICENSE", "README.md", "docs/install.md", "completions/windlass.bash", "completions/_windlass"] {
        assert!(unpacked.join(file).is_file(), "{file}");
    }

    let binary = workspace.home().join("windlass");
    fs::rename(unpacked.join("windlass"), &binary).unwrap();
    run(&binary, &["new", "python", "--generate-only", "--force"]);
    workspace.link_sdk(Language::Python);
    run(&binary, &["stack", "init", "dev"]);
    run(&binary, &["up", "--skip-preview", "--config", &format!("kubernetes:namespace={shop}")]);
    let name = run(&binary, &["stack", "output", "name"]).stdout;
    assert_eq!(shop.get("Deployment", name.trim())["status"]["readyReplicas"], 1);
}

/// A copy of the binary still has the checkout beside it here, so running it cannot show this.
#[test]
fn no_code_of_the_product_looks_for_the_checkout() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let sources = fs::read_dir(crates).unwrap().flat_map(|it| walkdir::WalkDir::new(it.unwrap().path().join("src")));
    let is_test = |path: &Path| path.ends_with("tests.rs") || path.parent().unwrap().ends_with("tests");
    for file in sources.flatten().filter(|it| it.file_type().is_file() && !is_test(it.path())) {
        let text = fs::read_to_string(file.path()).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert!(!product.contains("CARGO_MANIFEST_DIR"), "{}", file.path().display());
    }
}
