//! `stack history` and `stack restore`.

use serde_json::{Value as Json, json};
use windlass_engine::Config;
use windlass_state::{Ending, Error as StateError, Update};

use super::format_time;
use crate::args::Locking;
use crate::display;
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, which includes each update's configuration
    #[arg(short, long)]
    json: bool,
    /// Which page to show, newest first
    #[arg(long, value_name = "N", default_value_t = 1)]
    page: usize,
    /// How many updates a page has; 0 for all
    #[arg(long, value_name = "N", default_value_t = 10)]
    page_size: usize,
    /// Show secret configuration in clear
    #[arg(long)]
    show_secrets: bool,
    /// Dates are always shown in full
    #[arg(long, hide = true)]
    full_dates: bool,
}

pub fn list(workspace: &Workspace, args: &Args, console: &Console) -> Result<(), Error> {
    let (stack, backend) = (workspace.existing_stack()?, workspace.backend()?);
    let size = if args.page_size == 0 { usize::MAX } else { args.page_size };
    let history = backend.history(&stack)?;
    let page = history.chunks(size).nth(args.page.saturating_sub(1)).unwrap_or_default();
    if args.json {
        let keyring = args.show_secrets.then(|| workspace.keyring(&stack, console));
        let entry = |update| {
            let config = match backend.config_of(&stack, update, keyring.as_ref()) {
                Err(error @ StateError::DamagedHistory { .. }) => {
                    display::print_warning(error.to_string());
                    Config::new()
                }
                config => config?,
            };
            Ok(to_json(update, &config, args.show_secrets))
        };
        return stdio::write_json(&page.iter().map(entry).collect::<Result<_, Error>>()?);
    }
    match page {
        [] if history.is_empty() => stdio::write_line("Stack has never been updated"),
        [] => stdio::write_line(&format!("No stack updates found on page '{}'", args.page)),
        _ => {
            let header = ["VERSION", "KIND", "RESULT", "STARTED", "TOOK", "BY", "CHANGES", "MESSAGE"];
            stdio::write_table("", header, page.iter().map(row).collect())
        }
    }
}

fn ending_name(update: &Update) -> &'static str {
    match update.ending {
        None => "in-progress",
        Some(Ending::Succeeded) => "succeeded",
        Some(Ending::Failed) => "failed",
        Some(Ending::Cancelled) => "cancelled",
        Some(Ending::Lost) => "lost",
    }
}

fn row(update: &Update) -> [String; 8] {
    let took = update.ended.map(|ended| format!("{}s", ended.duration_since(update.started).as_secs().max(0)));
    let changes: Vec<_> = update.changes.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    [
        update.version.to_string(),
        update.kind.clone(),
        ending_name(update).to_owned(),
        format!("{:.0}", update.started),
        took.unwrap_or("n/a".to_owned()),
        update.author.clone(),
        changes.join(", "),
        update.message.lines().next().unwrap_or_default().to_owned(),
    ]
}

/// Pulumi's shape, which has one word for every way of not succeeding. Ours is in `environment`.
fn to_json(update: &Update, config: &Config, show_secrets: bool) -> Json {
    let value = |value: &windlass_model::Value| {
        let mut entry = json!({"secret": value.is_secret()});
        if let Some(text) = value.reveal().as_str().filter(|_| show_secrets || !value.is_secret()) {
            entry["value"] = text.into();
            if let Ok(structure @ (Json::Array(_) | Json::Object(_))) = serde_json::from_str(text) {
                entry["objectValue"] = structure;
            }
        }
        entry
    };
    let is_failure = update.ending.is_some_and(|ending| ending != Ending::Succeeded);
    let mut entry = json!({
        "version": update.version,
        "kind": update.kind,
        "startTime": format_time(update.started),
        "message": update.message,
        "environment": {"windlass.author": update.author, "windlass.result": ending_name(update)},
        "config": config.iter().map(|(key, item)| (key, value(item))).collect::<Json>(),
        "result": if is_failure { "failed" } else { ending_name(update) },
    });
    if let Some(ended) = update.ended {
        entry["endTime"] = format_time(ended).into();
    }
    if update.ending.is_some() {
        entry["resourceChanges"] = json!(update.changes);
    }
    entry
}

pub async fn restore(workspace: &Workspace, yes: bool, locking: Locking, console: &Console) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    if console.needs_confirmation(yes)? && !stdio::confirm("Replace damaged state with its last good version?")? {
        return Err(Error::Failed("confirmation declined".to_owned()));
    }
    let keyring = workspace.keyring(&stack, console);
    let Some(restored) = workspace.backend()?.restore(&stack, &keyring, locking.wait()).await? else {
        return stdio::write_line("The state is not damaged; nothing was changed");
    };
    if restored.incomplete {
        display::print_warning(
            "what was recorded after this version is lost, so objects made since are no longer tracked; \
             run `windlass refresh`, and read the next preview with care",
        );
    }
    let time = restored.updated.map_or("before the first update".to_owned(), format_time);
    stdio::write_line(&format!("Restored the state of {time}, with {} resources", restored.resources))
}
