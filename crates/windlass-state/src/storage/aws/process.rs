//! AWS credentials that a command prints, as `credential_process` and the AWS CLI do.

use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::Mutex;

/// How long before they expire credentials are replaced.
const MARGIN: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug)]
pub(super) struct CredentialProcess {
    command: Vec<String>,
    cached: Mutex<Option<(Arc<AwsCredential>, Option<Timestamp>)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<Timestamp>,
}

impl CredentialProcess {
    pub fn new(command: Vec<String>) -> Self {
        Self { command, cached: Mutex::new(None) }
    }

    /// No message quotes the command's arguments or its standard output.
    async fn run(&self) -> Result<Printed, String> {
        let (program, arguments) = self.command.split_first().ok_or("the profile's `credential_process` is empty")?;
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(|error| format!("cannot run `{program}`, which the AWS profile needs: {error}"))?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            return Err(format!("`{program}` gave no AWS credentials ({}): {}", output.status, complaint.trim()));
        }
        serde_json::from_slice(&output.stdout)
            .map_err(|_| format!("`{program}` did not print JSON with an AccessKeyId and a SecretAccessKey"))
    }
}

#[async_trait]
impl CredentialProvider for CredentialProcess {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut cached = self.cached.lock().await;
        if let Some((credential, expiration)) = &*cached
            && expiration.is_none_or(|expiration| expiration.duration_since(Timestamp::now()) > MARGIN)
        {
            return Ok(Arc::clone(credential));
        }
        let failed = |problem: String| object_store::Error::Generic { store: "S3", source: problem.into() };
        let Printed { access_key_id, secret_access_key, session_token, expiration } =
            self.run().await.map_err(failed)?;
        let credential = AwsCredential { key_id: access_key_id, secret_key: secret_access_key, token: session_token };
        Ok(Arc::clone(&cached.insert((Arc::new(credential), expiration)).0))
    }
}
