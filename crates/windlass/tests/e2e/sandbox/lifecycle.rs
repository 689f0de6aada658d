//! `windlass sandbox up` and `down`, and where the programs come from.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use windlass_sandbox::Programs;

use crate::rig::objects::config_map;
use crate::rig::{Api, Cluster, Kubeconfig, Verdict, Webhook, Workspace, consistently, sandbox_options, unique};

/// A workspace that can neither find cached programs nor install any, with only its `bin` folder on PATH.
fn bare_workspace() -> Workspace {
    let mut workspace = Workspace::without_cluster();
    let (bin, cache) = (workspace.path("bin"), workspace.path("cache"));
    fs::create_dir(&bin).unwrap();
    workspace.set_env("PATH", bin).set_env("WINDLASS_CACHE", cache);
    workspace
}

/// Puts the real Kubernetes 1.34 programs in `bin`.
fn link_programs(workspace: &Workspace) -> PathBuf {
    let (bin, real) = (workspace.path("bin"), Programs::find(&sandbox_options("1.34"), &|_| {}).unwrap());
    for program in [real.etcd, real.api_server, real.controller_manager, real.scheduler] {
        symlink(&program, bin.join(program.file_name().unwrap())).unwrap();
    }
    bin
}

#[test]
fn up_starts_one_cluster_from_path_that_skips_webhooks_and_down_removes_it() {
    let workspace = bare_workspace();
    link_programs(&workspace);
    workspace.run(["sandbox", "down"]).success().stderr_has("No sandbox is running");

    let starts = [workspace.spawn(["sandbox", "up"]), workspace.spawn(["sandbox", "up", "--version", "v1.34"])];
    let [first, second] = starts.map(|start| start.wait().success());
    assert_eq!(first.stdout, second.stdout);
    assert_eq!(format!("{}{}", first.stderr, second.stderr).matches("Starting").count(), 1);
    let path = Path::new(first.stdout.strip_suffix('\n').unwrap());
    assert!(path.starts_with(workspace.windlass_home()));
    workspace.run(["sandbox", "up", "--version", "1.21"]).failure().says("1.34.3").says("windlass sandbox down");
    workspace.run(["sandbox", "up", "--webhooks"]).failure().says("webhooks off");

    let kubeconfig = Kubeconfig::read(path);
    let (api, mut webhook) = (Api::new(&kubeconfig).within("default"), Webhook::reserve());
    webhook.listen(|_| Verdict::Deny("no".to_owned()));
    api.create(webhook.configuration("Validating", "default", "configmaps"));
    api.create(webhook.configuration("Mutating", "default", "configmaps"));
    let create = || api.try_create(config_map(&unique("probe"), json!({}))).into_result();
    consistently(Duration::from_secs(1), "webhooks are skipped", create);
    assert_eq!(webhook.calls(), 0);

    workspace.run(["sandbox", "down"]).success().stderr_has("has ended");
    assert!(!path.parent().unwrap().exists());
    assert!(TcpStream::connect(kubeconfig.address()).is_err());
}

#[test]
fn the_api_server_demands_a_token_that_only_the_owner_can_read() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        for user in [json!({}), json!({ "token": "wrong" })] {
            let stranger = Api::new(&cluster.kubeconfig().with_user(user));
            assert_eq!(stranger.request("GET", "/version", None).status, 401);
        }
        for path in [cluster.sandbox().folder(), &cluster.sandbox().kubeconfig()] {
            assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
        }
    }
}

#[test]
fn with_no_programs_and_no_installer_the_error_names_both_remedies() {
    let output = bare_workspace().run(["sandbox", "up"]).failure();
    assert_eq!(output.stderr_has("micromamba, mamba or conda").stderr_has("WINDLASS_SANDBOX_BIN").stdout, "");
}

#[test]
fn programs_on_path_of_another_version_are_passed_over() {
    let workspace = bare_workspace();
    link_programs(&workspace);
    workspace.run(["sandbox", "up", "--version", "1.21"]).failure().says("needs Kubernetes 1.21.2");
}

#[test]
fn a_named_folder_that_does_not_fit_is_an_error_and_no_fall_back() {
    let mut workspace = bare_workspace();
    let bin = link_programs(&workspace);
    workspace.set_env("WINDLASS_SANDBOX_BIN", &bin);
    workspace.run(["sandbox", "up", "--version", "1.21"]).failure().says("1.21 was asked for").says("holds 1.34.3");
    workspace.set_env("WINDLASS_SANDBOX_BIN", "elsewhere");
    workspace.run(["sandbox", "up"]).failure().says("elsewhere has no executable etcd");
}

#[test]
fn a_program_that_fails_to_start_is_reported_with_its_log() {
    let workspace = bare_workspace();
    fs::remove_file(link_programs(&workspace).join("etcd")).unwrap();
    workspace.write_script("bin/etcd", "#!/bin/sh\necho 'no space left' >&2\nexit 3\n");
    workspace.run(["sandbox", "up"]).failure().says("etcd ended unexpectedly").says("no space left");
    workspace.run(["sandbox", "down"]).success().says("No sandbox is running");
}

#[test]
fn a_version_that_is_malformed_or_too_old_is_refused() {
    let workspace = bare_workspace();
    workspace.run(["sandbox", "up", "--version", "latest"]).failure().says("write it like 1.34");
    workspace.run(["sandbox", "up", "--version", "1.18"]).failure().says("1.21 or later");
}
