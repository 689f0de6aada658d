//! Exec credential plugins, such as `aws eks get-token` and `gke-gcloud-auth-plugin`.

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::command::{self, Failure};
use super::source::{Credential, authorization};
use crate::WarningHandler;

pub(super) struct ExecPlugin {
    program: String,
    config: ExecConfig,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl ExecPlugin {
    pub(super) fn new(mut config: ExecConfig) -> Result<Self, String> {
        if config.interactive_mode == Some(ExecInteractiveMode::Always) {
            return Err("its exec plugin has `interactiveMode: Always`, and plugins are run without a terminal; \
                        log in with kubectl first, and set `interactiveMode: IfAvailable`"
                .to_owned());
        }
        let program = config.command.take().filter(|program| !program.is_empty());
        Ok(Self { program: program.ok_or("its exec plugin has no `command`")?, config })
    }

    pub(super) fn program(&self) -> &str {
        &self.program
    }

    pub(super) async fn issue(&self, on_prompt: Option<&WarningHandler>) -> Result<Credential, String> {
        match (command::output(self.command(), on_prompt).await, &self.config.install_hint) {
            (Ok(output), _) => parse(&output),
            (Err(Failure::NotInstalled), Some(hint)) => Err(format!("it is not installed. {}", hint.trim())),
            (Err(Failure::NotInstalled), None) => Err("it is not installed, or not on PATH".to_owned()),
            (Err(Failure::Other(problem)), _) => Err(problem),
        }
    }

    fn command(&self) -> Command {
        let api_version = self.config.api_version.as_deref().unwrap_or("client.authentication.k8s.io/v1beta1");
        let mut info = json!({ "apiVersion": api_version, "kind": "ExecCredential", "spec": { "interactive": false } });
        if let Some(cluster) = &self.config.cluster {
            info["spec"]["cluster"] = json!(cluster);
        }
        let variables = self.config.env.iter().flatten().filter_map(|pair| pair.get("name").zip(pair.get("value")));
        let mut command = Command::new(&self.program);
        command.args(self.config.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
        command
    }
}

fn parse(output: &[u8]) -> Result<Credential, String> {
    let text = encoding_rs::UTF_8.decode(output).0;
    // A parser's message could quote the token.
    let ExecCredential { status } = serde_json::from_str(&text)
        .or_else(|_| serde_saphyr::from_str(&text))
        .map_err(|_| "what it printed is not an ExecCredential with a `status`")?;
    let present = |field: Option<String>| field.filter(|text| !text.is_empty());
    let certificate = present(status.client_certificate_data).zip(present(status.client_key_data));
    let authorization = present(status.token).map(|token| authorization("Bearer", &token)).transpose()?;
    if authorization.is_none() && certificate.is_none() {
        return Err("it gave neither a token nor a certificate with its key".to_owned());
    }
    Ok(Credential { authorization, certificate, expires: status.expiration_timestamp })
}
