//! Runs a program that is a function inside another process, and decides whether it really finished.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::sleep;
use tonic::transport::Channel;
use tonic::{Code, Status};
use windlass_engine::{Monitor, Program, ProgramError};

use super::Address;
use crate::LaunchError;
use crate::monitor::Server;
use crate::wire::ORGANIZATION;
use crate::wire::proto::language_runtime_client::LanguageRuntimeClient;
use crate::wire::proto::{Empty, RunRequest, RunResponse};

/// Python sizes its pool of threads by this, and blocks one on each resource that waits. The engine bounds the requests.
const SDK_PARALLEL: i32 = 1024;
/// We cannot end the process, and requests that find us gone can crash it. So a program that must stop gets time to.
const GRACE_AFTER_FAILURE: Duration = Duration::from_secs(15);
const GRACE_AFTER_INTERRUPT: Duration = Duration::from_secs(1);
/// For the log message of an exception that Node noticed just after it signalled its shutdown.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct InlineProgram {
    address: Address,
    /// Where the paths of its assets start.
    folder: PathBuf,
}

impl InlineProgram {
    pub fn new(address: Address, folder: PathBuf) -> Self {
        Self { address, folder }
    }

    fn request(&self, monitor: &Monitor, server: &Server) -> RunRequest {
        let (settings, address) = (monitor.settings(), server.address.to_string());
        let config = settings.config.iter();
        RunRequest {
            project: settings.project.clone(),
            stack: settings.stack.clone(),
            pwd: self.folder.to_string_lossy().into_owned(),
            args: vec![address.clone()],
            config: config
                .clone()
                .map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into()))
                .collect(),
            dry_run: monitor.is_dry_run(),
            parallel: SDK_PARALLEL,
            monitor_address: address,
            config_secret_keys: config
                .filter(|(_, value)| value.contains_secret())
                .map(|(key, _)| key.clone())
                .collect(),
            organization: ORGANIZATION.to_owned(),
        }
    }
}

#[async_trait]
impl Program for InlineProgram {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        let unreachable = |cause| format!("cannot reach the inline program at {}: {cause}", self.address);
        let channel = self.address.connect().await.map_err(|cause| ProgramError::Failed(unreachable(cause)))?;
        let server = Server::start(monitor.clone(), &self.folder)
            .map_err(|cause| ProgramError::Failed(LaunchError::Listen(cause).to_string()))?;
        let mut client = LanguageRuntimeClient::new(channel);
        let witness = client.clone();
        server.vouch_with(move || has_settled(witness.clone()));
        let reply = tokio::select! {
            reply = client.run(self.request(&monitor, &server)) => reply.map(tonic::Response::into_inner),
            () = out_of_grace(&monitor) => return Err(ProgramError::Reported),
        };
        let ending = Ending {
            reply,
            reported_error: server.has_reported_error(),
            heard_everything: server.heard_everything(),
            owes_signal: server.expects_signal() && !server.has_signalled(),
        };
        ending.verdict()
    }
}

/// A round trip takes the program's event loop through a turn, in which it reports what it has not caught.
async fn has_settled(mut client: LanguageRuntimeClient<Channel>) -> bool {
    // On a busy machine the program may get no turn in a given time, so its turns are counted too.
    const TURNS: u32 = 10;
    for _ in 0..TURNS {
        if client.get_plugin_info(Empty {}).await.is_err() {
            return false;
        }
        sleep(LAST_WORDS / TURNS).await;
    }
    true
}

async fn out_of_grace(monitor: &Monitor) {
    monitor.stopping().await;
    let interrupted = async {
        monitor.settings().interrupt.cancelled().await;
        sleep(GRACE_AFTER_INTERRUPT).await;
    };
    let _ = tokio::time::timeout(GRACE_AFTER_FAILURE, interrupted).await;
}

/// All that we know of how a program ended.
struct Ending {
    reply: Result<RunResponse, Status>,
    reported_error: bool,
    heard_everything: bool,
    /// Its SDK signals the end of every program that has not thrown, and it has not.
    owes_signal: bool,
}

impl Ending {
    /// Success lets the engine delete, and a reply without an error is no proof of it: the SDKs take a gRPC error of
    /// the program's own, such as a cloud client's UNAVAILABLE, for a sign that we have gone, and swallow it.
    fn verdict(self) -> Result<(), ProgramError> {
        let failed = |message: String| Err(ProgramError::Failed(message));
        match self.reply {
            _ if self.reported_error => Err(ProgramError::Reported),
            Err(status) if status.code() == Code::Unavailable || std::error::Error::source(&status).is_some() => {
                failed(format!("the connection to the inline program was lost: {}", status.message()))
            }
            Err(status) => failed(format!("the inline program failed: {}", status.message())),
            Ok(RunResponse { error, .. }) if !error.is_empty() => failed(format!("the inline program failed: {error}")),
            Ok(RunResponse { bail: true, .. }) => failed("the inline program failed".to_owned()),
            Ok(_) if self.owes_signal => failed(
                "the inline program did not run to its end: it threw a gRPC error, which its SDK does not report"
                    .into(),
            ),
            Ok(_) if !self.heard_everything => {
                failed("the inline program ended, but not all of its requests were answered".to_owned())
            }
            Ok(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clean_reply_from_a_fully_heard_program_that_owes_no_signal_is_success() {
        let reply = |error: &str, bail| Ok(RunResponse { error: error.into(), bail });
        let replies = [reply("", false), reply("thrown", false), reply("", true), Err(Status::unavailable("gone"))];
        let mut successes = Vec::new();
        for (index, reply) in replies.iter().enumerate() {
            for flags in 0..8 {
                let [reported_error, heard_everything, owes_signal] = [1, 2, 4].map(|bit| flags & bit != 0);
                if (Ending { reply: reply.clone(), reported_error, heard_everything, owes_signal }).verdict().is_ok() {
                    successes.push((index, reported_error, heard_everything, owes_signal));
                }
            }
        }
        assert_eq!(successes, [(0, false, true, false)]);
    }
}
