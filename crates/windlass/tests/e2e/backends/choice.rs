//! Choosing a backend, getting into it, and refusing one that is not safe.

use std::convert::Infallible;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::s3::{KEY_ID, S3Server, SECRET_KEY, give_keys};
use crate::rig::{Cluster, Output, Workspace};

#[track_caller]
fn run(workspace: &Workspace, line: &str) -> Output {
    workspace.run(line.split_whitespace())
}

fn stacks(workspace: &Workspace) -> Vec<String> {
    let listed = run(workspace, "stack ls --json").success().json();
    listed.as_array().unwrap().iter().map(|stack| stack["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_variable_wins_over_the_project_file_and_that_over_a_login() {
    let mut workspace = Workspace::without_cluster();
    workspace.write_project_file("nodejs");
    run(&workspace, "stack init home").success();
    for folder in ["50% login", "project", "variable"] {
        workspace.write_file(format!("{folder}/.keep"), "");
    }
    run(&workspace, "login").exits_with(2);
    run(&workspace, "login file://missing").exits_with(1).says("cannot open the backend's folder");
    run(&workspace, "login https://127.0.0.1").exits_with(1).says("Pulumi Cloud backend is not supported");
    run(&workspace, "login file://./50%25%20login").success();
    run(&workspace, "-C project stack init login").success();
    assert_eq!(stacks(&workspace), ["login"]);
    assert!(workspace.path("50% login/.windlass").is_dir());
    assert_eq!(workspace.windlass_home().join("login").metadata().unwrap().permissions().mode() & 0o077, 0);

    workspace.write_project_file("nodejs\nbackend:\n  url: file://project");
    run(&workspace, "stack init project").success();
    workspace.set_env("PULUMI_BACKEND_URL", "file://variable");
    assert_eq!(stacks(&workspace), [""; 0]);
    workspace.remove_env("PULUMI_BACKEND_URL");
    assert_eq!(stacks(&workspace), ["project"]);
    run(&workspace, "login --local").success().says("wins here");

    workspace.write_project_file("nodejs");
    assert_eq!(stacks(&workspace), ["home"]);
    run(&workspace, "login file://project").success();
    run(&workspace, "logout file://variable").exits_with(1);
    run(&workspace, "logout").success();
    assert_eq!(stacks(&workspace), ["home"]);
}

#[test]
fn a_namespace_must_exist_and_the_documented_role_is_enough() {
    let cluster = Cluster::shared();
    let vault = cluster.namespace("state");
    run(&Workspace::new(&cluster), "login kubernetes://no-such-place").exits_with(1).says("does not exist");

    let verbs = json!(["get", "list", "create", "update", "delete"]);
    let rules = json!([{"apiGroups": ["", "coordination.k8s.io"], "resources": ["secrets", "leases"], "verbs": verbs}]);
    let workspace = Workspace::new(&cluster.with_rules_in(&vault.name, rules));
    workspace.write_project_file("nodejs");
    run(&workspace, "login kubernetes://default").exits_with(1).says("forbidden");
    for line in [&format!("login kubernetes://{vault}"), "stack init dev", "refresh --skip-preview", "stack rm --yes"] {
        run(&workspace, line).success();
    }
    assert_eq!(vault.names("Secret"), [""; 0]);
}

#[test]
fn a_shared_bucket_is_reached_by_profile_and_pulumis_stacks_in_it_are_not_taken_for_empty() {
    let (server, mut workspace) = (S3Server::start(), Workspace::without_cluster());
    let url = server.use_in(&mut workspace);
    workspace.write_project_file("nodejs");
    server.put("team/.pulumi/stacks/shop/prod.json", "{}");
    run(&workspace, &format!("login {}", url.replace("state", "no-such-bucket"))).exits_with(1).says("NoSuchBucket");
    run(&workspace, &format!("login {url}")).success();
    for command in ["up --yes -s prod", "stack select --create prod"] {
        run(&workspace, command).exits_with(6).says("s3://state/team/.pulumi/stacks/shop/prod.json");
    }
    run(&workspace, "stack select --create dev").success();
    assert_eq!(server.keys(), ["team/.pulumi/stacks/shop/prod.json", "team/.windlass/stacks/shop/dev/head"]);

    // A profile in the URL wins over these, so each listing below succeeds by its profile alone.
    workspace.set_env("AWS_SECRET_ACCESS_KEY", "hunter2");
    run(&workspace, "stack ls").exits_with(1).says("SignatureDoesNotMatch").never_says("hunter2");
    let printed = json!({"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY, "Expiration": "2999-01-01T00:00:00+00:00"});
    let script =
        format!("#!/bin/sh\ncase \"$*\" in *expired) echo 'run aws sso login' >&2; exit 1;; esac\necho '{printed}'\n");
    let tool = workspace.write_script("my tools/aws", script);
    workspace.set_env("PATH", tool.parent().unwrap());
    let config = format!(
        "[profile keys]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET_KEY}\n\
         [profile process]\ncredential_process = \"{}\"\n\
         [profile sso]\nsso_session = work\n[profile expired]\nsso_session = work\n",
        tool.display()
    );
    fs::create_dir(workspace.home().join(".aws")).unwrap();
    fs::write(workspace.home().join(".aws/config"), config).unwrap();
    for profile in ["keys", "process", "sso"] {
        workspace.set_env("PULUMI_BACKEND_URL", format!("{url}&profile={profile}"));
        assert_eq!(stacks(&workspace), ["dev"], "{profile}");
    }
    workspace.set_env("PULUMI_BACKEND_URL", format!("{url}&profile=expired"));
    run(&workspace, "stack ls").exits_with(1).says("run aws sso login");
}

#[test]
fn a_server_that_ignores_conditions_is_refused() {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let agree = |request: hyper::Request<Incoming>| async {
        request.into_body().collect().await.unwrap();
        let reply = hyper::Response::builder().header("etag", "\"1\"").header("content-length", "0");
        Ok::<_, Infallible>(reply.body(Empty::<Bytes>::new()).unwrap())
    };
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(agree)));
        }
    });
    let mut workspace = Workspace::without_cluster();
    give_keys(&mut workspace);
    let login = format!("login s3://state?endpoint=http://{address}");
    run(&workspace, &login).exits_with(1).says("does not honour conditional writes");
    assert!(workspace.stored_files().is_empty());
}

#[test]
fn a_stack_migrates_within_its_bucket_unless_pulumi_holds_it() {
    let (server, mut workspace) = (S3Server::start(), Workspace::without_cluster());
    let url = server.use_in(&mut workspace);
    workspace.set_env("PULUMI_BACKEND_URL", url).write_project_file("yaml");
    server.put("team/.pulumi/stacks/dev.json", &crate::switching::CHECKPOINT);
    run(&workspace, "stack migrate dev").success().says("s3://state/team/.pulumi/stacks/dev.json");
    run(&workspace, "stack output password --show-secrets").success().stdout_has("hunter2");
    server.put("team/.pulumi/stacks/dev.json", "{}");
    run(&workspace, "destroy --yes").failure().says("Pulumi has updated this stack");
    server.put("team/.pulumi/locks/dev/1.json", "{}");
    run(&workspace, "stack migrate --force").failure().says("Pulumi has locked the stack");
}
