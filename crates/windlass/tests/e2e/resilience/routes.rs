//! Finding the kubeconfig, and the way from it to the server.

use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::retries::one_error;
use super::{App, shared};
use crate::rig::objects::{config_map, deployment};
use crate::rig::{Cluster, Tunnel, Workspace};

fn set_proxy(workspace: &mut Workspace, url: &str) {
    workspace.remove_env("NO_PROXY").remove_env("no_proxy");
    for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        workspace.set_env(name, url);
    }
}

#[test]
fn the_files_of_kubeconfig_are_merged_and_the_first_to_define_a_name_wins() {
    let (cluster, space) = shared("merged");
    let mut workspace = Workspace::without_cluster();
    let good = cluster.kubeconfig();
    let authority = BASE64_STANDARD.decode(good.cluster["certificate-authority-data"].as_str().unwrap()).unwrap();
    workspace.write_file("clusters/ca.crt", authority);
    let context = json!({ "cluster": "prod", "user": "me", "namespace": space });
    let files: [(&str, Value); 3] = [
        ("contexts", json!({ "current-context": "work", "contexts": [{ "name": "work", "context": context }] })),
        (
            "clusters/config",
            json!({
                "clusters": [{ "name": "prod", "cluster": { "server": good.server(), "certificate-authority": "ca.crt" } }],
                "users": [{ "name": "me", "user": good.user }],
            }),
        ),
        ("stale", json!({ "current-context": "other", "users": [{ "name": "me", "user": { "token": "stale" } }] })),
    ];
    let mut paths = vec![workspace.path("missing"), workspace.write_file("empty", "")];
    paths.extend(files.map(|(name, content)| workspace.write_file(name, content.to_string())));
    workspace.set_env("KUBECONFIG", env::join_paths(paths).unwrap());
    workspace.write_manifests("app.yaml", &[config_map("note", json!({}))]);
    workspace.run(["up", "--skip-preview", "--app", "app", "--manifests", "app.yaml"]).success();
    assert!(space.exists("ConfigMap", "note"));
}

#[test]
fn a_kubeconfig_works_however_it_was_saved_and_a_broken_one_is_not_passed_over() {
    let (cluster, space) = shared("saved");
    let mut app = App::small(&cluster, &space);
    let good = cluster.kubeconfig();
    let yaml = format!(
        "current-context: c\r\ncontexts:\r\n- name: c\r\n  context:\r\n    cluster: c\r\n    user: u\r\n\
         clusters:\r\n- name: c\r\n  cluster: {}\r\nusers:\r\n- name: u\r\n  user: {}",
        good.cluster, good.user
    );
    for text in [yaml, good.to_string()] {
        let marked = format!("\u{feff}{text}");
        let utf_16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for bytes in
            [text.into_bytes(), marked.clone().into_bytes(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes)]
        {
            fs::write(app.kubeconfig_path(), bytes).unwrap();
            app.up().success();
        }
    }

    fs::create_dir(app.home().join(".kube")).unwrap();
    fs::write(app.home().join(".kube/config"), good.to_string()).unwrap();
    let mark = cluster.mark();
    fs::write(app.kubeconfig_path(), "users:\n- name: u\n  user: {token: hunter2\n").unwrap();
    one_error(app.up(), "it is not a kubeconfig in YAML or JSON")
        .says(app.kubeconfig_path().to_str().unwrap())
        .never_says("hunter2");
    fs::write(app.kubeconfig_path(), "").unwrap();
    one_error(app.up(), "it is empty");
    fs::remove_file(app.kubeconfig_path()).unwrap();
    one_error(app.up(), "the KUBECONFIG variable: it names no file that exists");
    assert!(cluster.requests_since(mark).is_empty());
    app.remove_env("KUBECONFIG");
    app.up().success();
}

#[test]
fn a_proxy_comes_from_the_kubeconfig_or_the_environment_with_its_login() {
    let (cluster, space) = shared("proxy");
    let (named, ambient) = (Tunnel::new(&cluster), Tunnel::new(&cluster));
    let mut app = App::small(&cluster, &space);
    set_proxy(&mut app, &ambient.url());
    app.up().success();
    assert_eq!(ambient.connections(), 0, "loopback went through the proxy");

    // Only the proxy knows this name.
    let remote = cluster.kubeconfig().with_cluster_field("server", "https://cluster.invalid:6443");
    let remote = remote.with_cluster_field("tls-server-name", "localhost");
    let logins = [("http", BASE64_STANDARD.encode("me:p@ss")), ("socks5", "p@ss".to_owned())];
    for (scheme, login) in logins {
        let url = named.url().replace("http://", &format!("{scheme}://me:p%40ss@"));
        app.use_cluster(&remote.with_cluster_field("proxy-url", url));
        app.up().success();
        let greeting = named.greetings().pop().unwrap();
        assert!(greeting.contains("cluster.invalid") && greeting.contains(&login), "{greeting:?}");
    }
    assert_eq!(ambient.connections(), 0);

    app.use_cluster(&remote);
    app.up().success();
    assert!(ambient.greetings()[0].starts_with("CONNECT cluster.invalid:6443 "));
}

#[test]
fn no_credentials_go_over_plain_http_beyond_this_machine() {
    let (cluster, space) = shared("plain");
    let tunnel = Tunnel::new(&cluster);
    let kubeconfig = cluster.kubeconfig().with_cluster_field("proxy-url", tunnel.url());
    let app = App::small(&cluster, &space);
    let plugin = app.write_script("login", "#!/bin/sh\necho >> calls\n");
    // Behind a proxy, even `localhost` is somewhere else.
    for server in ["http://cluster.invalid", "http://localhost"] {
        app.use_cluster(
            &kubeconfig.with_cluster_field("server", server).with_user(super::credentials::exec_user(&plugin)),
        );
        app.up().failure().says("credentials are not sent over plain HTTP");
    }
    assert!(!app.path("calls").exists());
}

#[test]
fn a_rehearsal_sends_nothing_to_a_proxy() {
    // This also sees to it that the sandbox's programs are installed.
    let tunnel = Tunnel::new(&Cluster::shared());
    let mut workspace = Workspace::without_cluster();
    set_proxy(&mut workspace, &tunnel.url());
    workspace.write_manifests("app.yaml", &[deployment("web", "nginx", 1)]);
    workspace.run(["up", "--sandbox", "--app", "app", "--manifests", "app.yaml"]).success();
    assert_eq!(tunnel.connections(), 0);
}
