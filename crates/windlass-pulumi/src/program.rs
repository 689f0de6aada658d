//! Runs a program on its SDK, and decides whether it really finished.

use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::OnceLock;

use async_trait::async_trait;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::OnceCell;
use windlass_engine::{Config, Monitor, Program, ProgramError, Reporter};

use crate::language::{self, CheckCache, Ready, Site, go};
use crate::monitor::Server;
use crate::process::MAX_VARIABLE_BYTES;
use crate::wire::ORGANIZATION;
use crate::{LaunchError, ProgramSpec, Runtime};

/// What a launcher writes to its outcome file once the program has run to its end. Other text says why it has not.
const FINISHED: &str = "finished";
/// A launcher makes it just before the SDK's shutdown signal, if nothing but a clean exit is left of the program.
const VOUCHER_FILE: &str = "voucher";
/// The SDKs' exit code for a failure that they have described already.
const EXIT_DESCRIBED: i32 = 32;
/// Turns off every speed-up of the launchers.
const STOCK_SDK: &str = "WINDLASS_STOCK_SDK";

/// A TypeScript, JavaScript, Python or Go program.
pub struct SdkProgram {
    spec: ProgramSpec,
    /// An update that follows its preview does not install or type-check again.
    ready: OnceCell<Ready>,
    check_cache: OnceLock<Option<CheckCache>>,
    debug: bool,
}

/// Installs the program's dependencies with its own package manager. Dropping the future ends the package manager.
pub async fn install(spec: &ProgramSpec, reporter: &Reporter) -> Result<(), LaunchError> {
    language::install(&Site::new(spec, reporter, None)?).await
}

#[async_trait]
impl Program for SdkProgram {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        match self.launch(&monitor).await {
            Ok(ending) => ending.verdict(),
            Err(LaunchError::Stopped) => Err(ProgramError::Reported),
            Err(error) => Err(ProgramError::Failed(error.to_string())),
        }
    }
}

impl SdkProgram {
    pub fn new(spec: ProgramSpec) -> Self {
        Self { spec, ready: OnceCell::new(), check_cache: OnceLock::new(), debug: false }
    }

    /// Whether anybody will see debug messages. Otherwise the launcher spares the SDK the cost of sending them.
    pub fn with_debug_messages(self, debug: bool) -> Self {
        Self { debug, ..self }
    }

    fn tuning(&self, site: &Site<'_>) -> Tuning<'_> {
        let stock = site.var(STOCK_SDK).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
        let wants_cache = !stock && matches!(site.runtime(), Runtime::Node(options) if options.typescript);
        let cache = wants_cache.then(|| self.check_cache.get_or_init(CheckCache::of_user).as_ref()).flatten();
        Tuning { stock, debug: self.debug, cache: cache.map(CheckCache::folder) }
    }

    async fn launch(&self, monitor: &Monitor) -> Result<Ending, LaunchError> {
        let site = Site::new(&self.spec, monitor.reporter(), Some(monitor))?;
        if !site.entry.exists() {
            return Err(LaunchError::NoEntry(site.entry));
        }
        let ready = self.ready.get_or_try_init(|| language::prepare(&site)).await?;
        let server = Server::start(monitor.clone(), &site.folder).map_err(LaunchError::Listen)?;
        let outcome_file = site.scratch().join("outcome");
        let voucher_file = site.scratch().join(VOUCHER_FILE);
        let signal_is_proof = matches!(ready, Ready::Go(_));
        server.vouch_with(move || std::future::ready(signal_is_proof || voucher_file.exists()));
        let mut command = ready.command(&site)?;
        instruct(&mut command, &site, monitor, &server, &outcome_file, &self.tuning(&site));
        let status = site.status(command).await.map_err(|error| match error {
            LaunchError::Spawn { cause, .. } if cause.kind() == ErrorKind::ArgumentListTooLong => {
                LaunchError::ConfigTooLarge
            }
            other => other,
        })?;
        let outcome = match ready {
            Ready::Go(_) if server.has_signalled() => FINISHED.to_owned(),
            Ready::Go(_) if status.success() => go::UNSIGNALLED.to_owned(),
            _ => std::fs::read_to_string(outcome_file).unwrap_or_default(),
        };
        Ok(Ending {
            status,
            outcome,
            reported_error: server.has_reported_error(),
            heard_everything: server.heard_everything(),
        })
    }
}

/// Which speed-ups a launcher may use.
struct Tuning<'a> {
    stock: bool,
    debug: bool,
    cache: Option<&'a Path>,
}

/// Everything goes through the environment, which other users cannot read as they can a command line.
fn instruct(
    command: &mut Command,
    site: &Site<'_>,
    monitor: &Monitor,
    server: &Server,
    outcome_file: &Path,
    tuning: &Tuning<'_>,
) {
    let settings = monitor.settings();
    let config = config_text(&settings.config);
    let parts = split(&config, MAX_VARIABLE_BYTES);
    let secret_keys: Vec<_> = settings.config.iter().filter(|(_, v)| v.contains_secret()).map(|(key, _)| key).collect();
    let instructions = json!({
        "address": server.address.to_string(),
        "organization": ORGANIZATION,
        "project": settings.project,
        "stack": settings.stack,
        "preview": monitor.is_dry_run(),
        // The engine bounds the requests. Told 1, the Node SDK would sit out each resource's wait before the next.
        "parallel": settings.parallel.max(2),
        "root": site.root.to_string_lossy(),
        "entry": site.entry.to_string_lossy(),
        "outcomeFile": outcome_file.to_string_lossy(),
        "voucherFile": site.scratch().join(VOUCHER_FILE).to_string_lossy(),
        "configParts": parts.len(),
        "stock": tuning.stock,
        "debug": tuning.debug,
        "cache": tuning.cache.map(Path::to_string_lossy),
    });
    command.env("WINDLASS_LAUNCH", instructions.to_string());
    command.envs(parts.iter().enumerate().map(|(index, part)| (format!("WINDLASS_LAUNCH_CONFIG_{index}"), part)));
    command.env("PULUMI_CONFIG", if parts.len() == 1 { &config } else { "{}" });
    command.env("PULUMI_CONFIG_SECRET_KEYS", json!(secret_keys).to_string());
    if matches!(site.runtime(), Runtime::Go(_)) {
        go::instruct(command, monitor, server.address, &config);
    }

    // gRPC clients would send even loopback traffic, secrets and all, to the user's HTTP proxy.
    let mut unproxied = site.var("no_grpc_proxy").or_else(|| site.var("no_proxy")).unwrap_or_default();
    unproxied.push(format!("{}{}", if unproxied.is_empty() { "" } else { "," }, server.address.ip()));
    command.env("no_grpc_proxy", unproxied);
}

fn config_text(config: &Config) -> String {
    let values = config.iter().map(|(key, value)| (key.clone(), json!(value.as_str())));
    serde_json::Value::Object(values.collect()).to_string()
}

fn split(mut text: &str, max_bytes: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(max_bytes));
        parts.push(part);
        text = rest;
    }
    parts
}

/// All that we know of how a program ended.
struct Ending {
    status: ExitStatus,
    outcome: String,
    reported_error: bool,
    heard_everything: bool,
}

impl Ending {
    /// Success lets the engine delete, so it takes the word of the process, the launcher and the server together.
    /// Outside Go, the SDK's shutdown signal is no proof: Node sends it when a program is stuck on a promise, too.
    fn verdict(self) -> Result<(), ProgramError> {
        let failed = |message: &str| Err(ProgramError::Failed(message.to_owned()));
        match (self.status.code(), self.outcome.as_str()) {
            (Some(0 | EXIT_DESCRIBED), _) if self.reported_error => Err(ProgramError::Reported),
            (Some(0), FINISHED) if self.heard_everything => Ok(()),
            (Some(0), FINISHED) => failed("the program ended, but not all of its requests were answered"),
            (Some(0), "") => failed("the program exited before it had finished"),
            (Some(EXIT_DESCRIBED), "" | FINISHED) => failed("the program failed; its output says why"),
            (_, "" | FINISHED) => failed(&format!("the program failed ({})", self.status)),
            (_, reason) => failed(reason),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_a_clean_exit_of_a_finished_and_fully_heard_program_is_success() {
        let mut successes = Vec::new();
        for wait_status in [0, 1 << 8, EXIT_DESCRIBED << 8, 9] {
            for outcome in [FINISHED, "", "a reason"] {
                for (reported_error, heard_everything) in [(false, false), (false, true), (true, false), (true, true)] {
                    let status = ExitStatus::from_raw(wait_status);
                    if (Ending { status, outcome: outcome.into(), reported_error, heard_everything }).verdict().is_ok()
                    {
                        successes.push((wait_status, outcome, reported_error, heard_everything));
                    }
                }
            }
        }
        assert_eq!(successes, [(0, FINISHED, false, true)]);
    }

    #[test]
    fn config_is_split_between_characters() {
        assert_eq!(split("aéé€", 4), ["aé", "é", "€"]);
    }
}
