use std::fs;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{CLOUD, CLOUD_FOLDER, calls, project_without_plugin, up};
use crate::rig::{Output, Port, Process, Tls, Workspace, whole};

/// Serves one archive as a mirror and as GitHub's API would. Both redirect to another host for the bytes.
struct Releases {
    port: Port,
    _storage: Port,
    /// Each request's path and authorization.
    requests: Arc<Mutex<Vec<(String, String)>>>,
}

impl Releases {
    /// All of the workspace's downloads go here, and it trusts no other server.
    fn serve(workspace: &mut Workspace, archive: Vec<u8>) -> Self {
        let (tls, mut port, mut storage) = (Tls::generate(), Port::reserve(), Port::reserve());
        let requests: Arc<Mutex<Vec<_>>> = Arc::default();
        let (log, blob) = (requests.clone(), format!("https://{}/blob", storage.address));
        let handler = move |request: http::Request<_>| {
            let authorization = request.headers().get("authorization").map_or("", |value| value.to_str().unwrap());
            let path = request.uri().path();
            log.lock().unwrap().push((path.to_owned(), authorization.to_owned()));
            let release = json!({"tag_name": "v1.2.3", "assets": [{"id": 7, "name": archive_name()}]}).to_string();
            let reply = http::Response::builder();
            let reply = match path.strip_prefix("/repos/acme/pulumi-cloud/releases/").unwrap_or(path) {
                "/blob" => reply.body(whole(archive.clone())),
                "latest" | "tags/v1.2.3" => reply.body(whole(release)),
                other if other == "assets/7" || other == format!("/mirror/{}", archive_name()) => {
                    reply.status(302).header("location", &blob).body(whole(""))
                }
                _ => reply.status(404).body(whole("")),
            };
            std::future::ready(Ok(reply.unwrap()))
        };
        port.serve_https(&tls, handler.clone());
        storage.serve_https(&tls, handler);
        let authority = workspace.write_file("authority.pem", &tls.authority_pem);
        workspace.set_env("SSL_CERT_FILE", authority).remove_env("SSL_CERT_DIR");
        let rules = format!(r"^\w+://{0}.*=$0,.*=https://{0}/mirror", port.address);
        workspace.set_env("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", rules);
        Self { port, _storage: storage, requests }
    }

    fn take_requests(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn archive_name() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    format!("pulumi-resource-cloud-v1.2.3-{system}-{processor}.tar.gz")
}

/// Packs the folder `packed`, to which the plugin is added, as `cloud.tar.gz`.
fn pack(workspace: &Workspace) -> Vec<u8> {
    workspace.write_script("packed/pulumi-resource-cloud", CLOUD);
    Process::spawn(workspace.command("tar", ["-czf", "cloud.tar.gz", "-C", "packed", "."]), b"").wait().success();
    fs::read(workspace.path("cloud.tar.gz")).unwrap()
}

fn plugin(workspace: &Workspace, line: &str) -> Output {
    workspace.run(["plugin"].into_iter().chain(line.split(' ')))
}

fn installed(workspace: &Workspace) -> Vec<String> {
    let listed = plugin(workspace, "ls --json").success().json();
    let describe = |it: &Value| format!("{} {}", it["name"].as_str().unwrap(), it["version"].as_str().unwrap());
    listed.as_array().unwrap().iter().map(describe).collect()
}

fn has_plugin_folders(workspace: &Workspace) -> bool {
    fs::read_dir(workspace.home().join(".pulumi/plugins")).unwrap().any(|entry| entry.unwrap().path().is_dir())
}

#[test]
fn a_missing_plugin_is_downloaded_once_however_many_providers_want_it() {
    let mut workspace = project_without_plugin();
    let archive = pack(&workspace);
    let releases = Releases::serve(&mut workspace, archive);
    let program = r#"
        new Bucket("a", { name: "a" });
        new Bucket("b", { name: "b" }, { provider: new pulumi.ProviderResource("cloud", "other", {}, { version }) });"#;
    up(&workspace, program).success().says("downloading the plugin cloud v1.2.3");
    assert_eq!(calls(&workspace), ["create id-a", "create id-b"]);
    assert_eq!(releases.take_requests().iter().filter(|(path, _)| path == "/blob").count(), 1);
    assert!(workspace.home().join(CLOUD_FOLDER).is_dir());
}

#[test]
fn plugins_are_installed_from_github_or_a_file_and_listed_and_removed() {
    let mut workspace = Workspace::without_cluster();
    let archive = pack(&workspace);
    let checksum = hex::encode(digest(&SHA256, &archive));
    let releases = Releases::serve(&mut workspace, archive);
    workspace.set_env("GITHUB_TOKEN", "made-up");
    assert_eq!(plugin(&workspace, "install resource kubernetes v4.34.2").success().text().trim(), "");
    assert!(releases.take_requests().is_empty());

    let from_github = format!("--server github://{}/acme --checksum {checksum}", releases.port.address);
    plugin(&workspace, &format!("install resource cloud {from_github}")).success();
    let tokens: Vec<_> = releases.take_requests().into_iter().map(|(_, authorization)| authorization).collect();
    assert_eq!(tokens, ["token made-up", "token made-up", "token made-up", ""]);
    plugin(&workspace, "install resource cloud 1.2.3").success();
    assert!(releases.take_requests().is_empty());
    plugin(&workspace, "install resource cloud 1.2.3 --reinstall").success();
    assert_eq!(releases.take_requests().len(), 2);

    plugin(&workspace, "install resource cloud 2.0.0 --file cloud.tar.gz").success();
    assert_eq!(installed(&workspace), ["cloud 1.2.3", "cloud 2.0.0"]);
    plugin(&workspace, "rm resource cloud").failure().says("--yes");
    plugin(&workspace, "rm resource cloud <2.0.0 --yes").success();
    assert_eq!(installed(&workspace), ["cloud 2.0.0"]);

    // A script beside a manifest needs its dependencies, and is not installed until it has them.
    workspace.write_file("packed/PulumiPlugin.yaml", "runtime: nodejs");
    workspace.write_file("packed/package.json", r#"{"dependencies": {"made-up": "1"}}"#);
    pack(&workspace);
    workspace.set_env("PATH", format!("{}:{}", workspace.path("bin").display(), std::env::var("PATH").unwrap()));
    workspace.write_script("bin/npm", "#!/bin/sh\nexit 1\n");
    plugin(&workspace, "install resource cloud 3.0.0 --file cloud.tar.gz").failure().says("npm");
    assert_eq!(installed(&workspace), ["cloud 2.0.0"]);
    workspace.write_script("bin/npm", "#!/bin/sh\nmkdir node_modules\n");
    plugin(&workspace, "install resource cloud 3.0.0 --file cloud.tar.gz").success();
    assert!(workspace.home().join(".pulumi/plugins/resource-cloud-v3.0.0/node_modules").is_dir());
    plugin(&workspace, "rm --all --yes").success();
    assert!(!has_plugin_folders(&workspace));
}

#[test]
fn a_bad_download_installs_nothing() {
    let mut workspace = Workspace::without_cluster();
    let whole_archive = pack(&workspace);
    workspace.write_file("cut.tar.gz", &whole_archive[..whole_archive.len() / 2]);
    workspace.write_file("whole.tar.gz", whole_archive);
    std::os::unix::fs::symlink("../../..", workspace.path("packed/up")).unwrap();
    let archive = pack(&workspace);
    let _releases = Releases::serve(&mut workspace, archive);
    for (arguments, complaint) in [
        ("cloud 1.2.3", "links outside the plugin's folder"),
        ("cloud 1.2.3 --checksum 00ff", "and should be 00ff"),
        ("cloud 9.9.9", "404 Not Found"),
        ("cloud", "name a version"),
        ("cloud 1.2.3 --file cut.tar.gz", "cannot unpack the plugin cloud v1.2.3"),
        ("other 1.2.3 --file whole.tar.gz", "holds neither `pulumi-resource-other`"),
        ("../cloud 1.2.3", "cannot name a plugin"),
    ] {
        plugin(&workspace, &format!("install resource {arguments}")).failure().says(complaint);
        assert!(!has_plugin_folders(&workspace), "{arguments}");
    }
}
