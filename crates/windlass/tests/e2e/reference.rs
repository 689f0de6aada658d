//! The command reference, its examples, `--help` and completions.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::rig::objects::config_map;
use crate::rig::{Cluster, Output, Process, Workspace};

/// Examples that start a control plane or reach the internet are only parsed. `rehearsal`, `sandbox` and `plugins` test
/// those commands.
const ONLY_PARSED: [&str; 3] = ["--sandbox", "sandbox up", "plugin install resource random"];
/// After these, the cluster is no longer as the next example expects it.
const WRITERS: [&str; 3] = ["windlass up", "windlass destroy", "windlass import"];

fn committed_reference() -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/commands.md")).unwrap()
}

/// With `windlass` on PATH, and a yes to every question.
fn shell_workspace(mut workspace: Workspace) -> Workspace {
    let bin = workspace.home().join("bin");
    fs::create_dir(&bin).unwrap();
    symlink(env!("CARGO_BIN_EXE_windlass"), bin.join("windlass")).unwrap();
    workspace.set_env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    workspace.set_env("PULUMI_SKIP_CONFIRMATIONS", "true");
    workspace
}

#[track_caller]
fn bash(workspace: &Workspace, script: &str) -> Output {
    Process::spawn(workspace.command("bash", ["-euxc", script]), b"").wait()
}

/// What the reference says that its examples assume, and a copy of its files to go back to.
/// The namespace `shop` has another name in each, which is in `$SHOP`.
fn stage(cluster: &Cluster) -> Workspace {
    let namespace = cluster.namespace("examples");
    let mut workspace = shell_workspace(Workspace::new(cluster));
    workspace.set_env("SHOP", &namespace.name);
    let mut kubeconfig: serde_json::Value = serde_json::from_str(&cluster.kubeconfig().to_string()).unwrap();
    kubeconfig["contexts"][0]["context"]["namespace"] = json!(namespace.name);
    fs::write(workspace.kubeconfig_path(), kubeconfig.to_string()).unwrap();
    for name in ["legacy-settings", "flags"] {
        namespace.create(config_map(name, json!({"a": "b"})));
    }
    workspace.write_manifests("k8s/app.yaml", &[config_map("settings", json!({"a": "b"}))]);
    workspace.write_file("key.pem", "key");
    workspace.write_file("new-passphrase.txt", "battery staple\n");
    workspace.write_script("plugin/pulumi-resource-cloud", "#!/bin/sh\n");
    let checkpoint = json!({"version": 3, "checkpoint": {"stack": "organization/shop/legacy"}});
    workspace.write_file("pulumi-state/.pulumi/stacks/shop/legacy.json", checkpoint.to_string());
    let script = r#"
        tar -czf cloud.tar.gz -C plugin pulumi-resource-cloud
        windlass new yaml --force --name shop --config replicas=1
        windlass stack init staging --no-select
        windlass stack tag set owner me
        windlass up --skip-preview
        windlass up --skip-preview --app web --manifests k8s
        tar -cf ~/staged.tar -C .. project windlass-home
    "#;
    bash(&workspace, script).success();
    workspace
}

#[test]
fn the_reference_is_current() {
    let generated = Workspace::without_cluster().run(["reference"]).success().stdout;
    assert!(generated == committed_reference(), "it is stale; run `cargo run -- reference > docs/commands.md`");
}

#[test]
fn every_example_in_the_reference_runs() {
    let reference = Workspace::without_cluster().run(["reference"]).success().stdout;
    let blocks: Vec<_> = reference.split("```sh\n").skip(1).map(|it| it.split_once("```").unwrap().0).collect();
    assert!(blocks.len() > 50);
    let cluster = Cluster::shared();
    let mut workspace = stage(&cluster);
    for block in blocks {
        let runnable = |line: &str| match line.split_once("windlass ") {
            Some((_, rest)) if ONLY_PARSED.iter().any(|part| line.contains(part)) => {
                format!("windlass {} --help\n", rest.trim_end_matches([')', '"']))
            }
            _ => format!("{}\n", line.replace(" shop/", " $SHOP/")),
        };
        // The shell would not notice a failure inside `eval "$(...)"`.
        let watched = "windlass() { command windlass \"$@\" || { touch ~/failed; return 1; }; }";
        let script: String = block.lines().map(runnable).collect();
        bash(&workspace, &format!("{watched}\n{script}test ! -e ~/failed")).success();
        if WRITERS.iter().any(|writer| block.contains(writer)) {
            workspace = stage(&cluster);
        } else {
            [workspace.project(), workspace.windlass_home()].iter().for_each(|it| fs::remove_dir_all(it).unwrap());
            fs::create_dir(workspace.project()).unwrap();
            bash(&workspace, "tar -xf ~/staged.tar -C ..").success();
        }
    }
}

#[test]
fn help_ends_with_examples() {
    let workspace = Workspace::without_cluster();
    for line in ["stack tag set --help", "stack tag set -h", "help stack tag set"] {
        let help = workspace.run(line.split(' ')).success().stdout;
        assert!(help.ends_with("Examples:\n  windlass stack tag set team payments\n"), "{help}");
    }
    let bare = workspace.run([""; 0]).exits_with(2).stderr;
    assert_eq!(bare, workspace.run(["-h"]).success().stdout);
}

#[test]
fn bash_completes_commands_flags_and_values_and_nothing_hidden() {
    let workspace = shell_workspace(Workspace::without_cluster());
    let complete = |words: &str| {
        let script = format!(
            r#"set +eu; eval "$(windlass completion bash)"
            COMP_WORDS=(windlass {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _windlass windlass "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
            echo "${{COMPREPLY[*]}}""#
        );
        bash(&workspace, &script).success().stdout.trim().to_owned()
    };
    let typed = ["ref", "up --sand", "stack tag g", "up --color n", "sandbox s"];
    assert_eq!(typed.map(complete), ["refresh", "--sandbox", "get", "never", ""]);
    workspace.run(["gen-completion", "zsh"]).success().stdout_has("#compdef windlass");
    workspace.run(["completion", "fish"]).success().stdout_has("complete -c windlass");
}
