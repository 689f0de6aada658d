//! Where state is kept, and what keeps it whole: locks, history, recovery and the passphrase.

mod administration;
mod choice;
mod conformance;
mod locks;
mod recovery;
mod rotation;
mod s3;

use serde_json::Value;

use crate::rig::{Cluster, Namespace, Output, Process, Workspace};
use s3::S3Server;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    Kubernetes,
    S3,
}

/// An app on the shared cluster, with a backend of its own.
struct App {
    cluster: Cluster,
    namespace: Namespace,
    workspace: Workspace,
    /// Where the Kubernetes backend keeps its state.
    vault: Namespace,
    s3: Option<S3Server>,
}

impl App {
    fn new(kind: Kind) -> Self {
        let cluster = Cluster::shared();
        let (namespace, vault) = (cluster.namespace("web"), cluster.namespace("state"));
        let mut workspace = Workspace::new(&cluster);
        let s3 = (kind == Kind::S3).then(S3Server::start);
        let url = match &s3 {
            Some(server) => server.use_in(&mut workspace),
            None if kind == Kind::Kubernetes => format!("kubernetes://{vault}"),
            None => format!("file://{}", workspace.project().display()),
        };
        workspace.set_env("PULUMI_BACKEND_URL", url);
        Self { cluster, namespace, workspace, vault, s3 }
    }

    #[track_caller]
    fn run(&self, line: &str) -> Output {
        self.workspace.run(line.split_whitespace().chain(["--app", "web"]))
    }

    /// Writes the objects to a file of their own, and returns the arguments that deploy them.
    fn up_arguments(&self, objects: &[Value], flags: &str) -> Vec<String> {
        let file = format!("{}.yaml", crate::rig::unique("app"));
        self.workspace.write_manifests(&file, objects);
        let line = format!("up --skip-preview --app web --manifests {file} --namespace {} {flags}", self.namespace);
        line.split_whitespace().map(str::to_owned).collect()
    }

    fn start_up(&self, objects: &[Value], flags: &str) -> Process {
        self.workspace.spawn(self.up_arguments(objects, flags))
    }

    #[track_caller]
    fn up(&self, objects: &[Value], flags: &str) -> Output {
        self.start_up(objects, flags).wait()
    }

    /// One field of each update, newest first.
    fn history(&self, pointer: &str) -> Vec<Value> {
        let updates = self.run("stack history --json").success().json();
        updates.as_array().unwrap().iter().map(|update| update.pointer(pointer).cloned().unwrap_or_default()).collect()
    }

    fn config_maps(&self) -> Vec<String> {
        self.namespace.names("ConfigMap").into_iter().filter(|name| name != "kube-root-ca.crt").collect()
    }

    /// The names of the files, objects or Secrets in the backend.
    fn stored(&self) -> Vec<String> {
        let files = walkdir::WalkDir::new(self.workspace.path(".windlass")).into_iter().flatten();
        let files = files.filter(|entry| entry.file_type().is_file()).map(|entry| entry.path().display().to_string());
        let objects = self.s3.iter().flat_map(S3Server::keys);
        let in_cluster = ["Secret", "Lease"].into_iter().flat_map(|kind| self.vault.names(kind));
        files.chain(objects).chain(in_cluster).collect()
    }

    /// The newest file of a kind, such as `snapshot`.
    fn newest(&self, kind: &str) -> String {
        let serial = |name: &String| name.split_once(&format!("{kind}-"))?.1.split('-').next()?.parse::<u64>().ok();
        self.stored().into_iter().filter(|name| serial(name).is_some()).max_by_key(serial).unwrap()
    }

    fn damage(&self, name: &str) {
        match &self.s3 {
            Some(server) => server.put(name, "rubbish"),
            None if name.starts_with('/') => std::fs::write(name, "rubbish").unwrap(),
            None => drop(self.vault.patch("Secret", name, serde_json::json!({"data": {"content": "AAAA"}}))),
        }
    }
}
