//! A real S3 server on loopback: conda-forge's MinIO, installed on first use.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tempfile::TempDir;
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;

use crate::rig::{Process, Workspace};

const MINIO_VERSION: &str = "2025.01.20.14.49.07";
const BUCKET: &str = "state";
pub const KEY_ID: &str = "windlass-test";
pub const SECRET_KEY: &str = "windlass-test-secret";

/// It ends, and its data goes, when this is dropped.
pub struct S3Server {
    endpoint: String,
    client: AmazonS3,
    runtime: Runtime,
    process: Process,
    _folder: TempDir,
}

impl S3Server {
    pub fn start() -> Self {
        let (program, folder) = (install(), TempDir::new().unwrap());
        fs::create_dir_all(folder.path().join("data").join(BUCKET)).unwrap();
        // Bound but not listening, this keeps others from being given the port while the server starts.
        let reserved = TcpSocket::new_v4().unwrap();
        reserved.set_reuseaddr(true).unwrap();
        reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = reserved.local_addr().unwrap().to_string();
        let mut command = Command::new(program);
        command.args(["server", "--quiet", "--address", &address, "data"]).current_dir(&folder);
        command.env_clear().env("HOME", folder.path());
        command.envs([("MINIO_ROOT_USER", KEY_ID), ("MINIO_ROOT_PASSWORD", SECRET_KEY), ("MINIO_CI_CD", "on")]);
        command.envs(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"].map(|name| (name, "off")));

        let endpoint = format!("http://{address}");
        let client = AmazonS3Builder::new()
            .with_endpoint(&endpoint)
            .with_allow_http(true)
            .with_bucket_name(BUCKET)
            .with_access_key_id(KEY_ID)
            .with_secret_access_key(SECRET_KEY)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let (client, runtime) = (client.build().unwrap(), Runtime::new().unwrap());
        let mut server = Self { endpoint, client, runtime, process: Process::spawn(command, b""), _folder: folder };
        let is_up = || server.runtime.block_on(server.client.list_with_delimiter(None)).is_ok();
        server.process.wait_until("the S3 server to answer", |_| is_up());
        server
    }

    /// Gives the workspace the keys, and returns the backend's URL.
    pub fn use_in(&self, workspace: &mut Workspace) -> String {
        give_keys(workspace);
        format!("s3://{BUCKET}/team?endpoint={}&s3ForcePathStyle=true&region=us-east-1", self.endpoint)
    }

    pub fn keys(&self) -> Vec<String> {
        let keys = self.client.list(None).map_ok(|object| object.location.to_string());
        self.runtime.block_on(keys.try_collect()).unwrap()
    }

    pub fn put(&self, key: &str, content: &'static str) {
        self.runtime.block_on(self.client.put(&key.into(), content.into())).unwrap();
    }
}

/// With these set, no test can end up asking the machine for credentials.
pub fn give_keys(workspace: &mut Workspace) {
    workspace.set_env("AWS_ACCESS_KEY_ID", KEY_ID).set_env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
    workspace.set_env("AWS_EC2_METADATA_DISABLED", "true");
}

fn install() -> PathBuf {
    let cache = windlass_sandbox::default_cache().unwrap();
    windlass_sandbox::install_package(&cache, "minio-server", MINIO_VERSION, &|_| {}).unwrap().join("minio")
}
