//! The `gcp` auth provider, which GKE's kubeconfigs used before exec plugins.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;
use tokio::process::Command;

use super::command::{self, Failure};
use super::source::Credential;
use crate::WarningHandler;

pub(super) struct GcpCommand {
    program: String,
    config: HashMap<String, String>,
}

impl GcpCommand {
    pub(super) fn new(mut config: HashMap<String, String>) -> Result<Self, String> {
        config.retain(|_, value| !value.trim().is_empty());
        let program = config.remove("cmd-path").ok_or(
            "its `gcp` auth provider has no `cmd-path`; \
             run `gcloud container clusters get-credentials` to write a current kubeconfig",
        )?;
        Ok(Self { program, config })
    }

    pub(super) async fn issue(
        &self,
        after_rejection: bool,
        on_prompt: Option<&WarningHandler>,
    ) -> Result<Credential, String> {
        let expiry = self.config.get("expiry").and_then(|expiry| expiry.parse::<Timestamp>().ok());
        if let Some(token) = self.config.get("access-token")
            && !after_rejection
            && expiry.is_some_and(|expiry| expiry > Timestamp::now())
        {
            return Credential::bearer(token, expiry);
        }
        let output = command::output(self.command(), on_prompt).await.map_err(|failure| match failure {
            Failure::NotInstalled => format!("`{}` is not installed", self.program),
            Failure::Other(problem) => format!("`{}`: {problem}", self.program),
        })?;
        let output: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&output).0)
            .map_err(|_| format!("`{}` did not print JSON", self.program))?;
        let token = self.field(&output, "token-key", "{.access_token}");
        let token = token.ok_or_else(|| format!("`{}` printed no token where `token-key` points", self.program))?;
        Credential::bearer(token, self.field(&output, "expiry-key", "{.token_expiry}").and_then(|at| at.parse().ok()))
    }

    /// Without `cmd-args`, `cmd-path` is the whole command line. Neither knows quoting.
    fn command(&self) -> Command {
        let (program, arguments) = match self.config.get("cmd-args") {
            Some(arguments) => (self.program.as_str(), arguments.as_str()),
            None => self.program.trim().split_once(' ').unwrap_or((&self.program, "")),
        };
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace());
        command
    }

    /// The string at a path such as `{.credential.access_token}`.
    fn field<'a>(&self, output: &'a Value, key: &str, default: &str) -> Option<&'a str> {
        let path = self.config.get(key).map_or(default, String::as_str).trim_matches(['{', '}', '$', '.', ' ']);
        path.split('.').try_fold(output, |value, name| value.get(name))?.as_str()
    }
}
