//! `windlass plugin`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use semver::VersionReq;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use windlass_pulumi::plugin::{Cache, Installed, Origin, Release, parse_version};

use crate::display::{self, ColorChoice, Display};
use crate::error::Error;
use crate::interrupt;
use crate::providers::BUILT_IN;
use crate::stdio::{self, Console};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Download a provider's plugin ahead of its first use
    Install(InstallArgs),
    /// List the installed plugins
    #[command(alias = "list")]
    Ls {
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Remove installed plugins
    #[command(aliases = ["remove", "delete"])]
    Rm(RemoveArgs),
}

/// Pulumi has other kinds of plugin too.
#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Resource,
}

#[derive(clap::Args)]
struct InstallArgs {
    /// The kind of plugin
    #[arg(requires = "name")]
    kind: Option<Kind>,
    /// The provider, such as aws
    name: Option<String>,
    /// The version [default: the latest]
    version: Option<String>,
    /// Where to download it from: an https://, github:// or gitlab:// URL
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// The SHA-256 that the download must have
    #[arg(long, value_name = "HEX")]
    checksum: Option<String>,
    /// Install from this .tar.gz, and download nothing
    #[arg(short, long, value_name = "PATH", requires = "version", conflicts_with_all = ["server", "checksum"])]
    file: Option<PathBuf>,
    /// Install it even if it is there already
    #[arg(long)]
    reinstall: bool,
    /// A version always means exactly that one
    #[arg(long, hide = true)]
    exact: bool,
}

#[derive(clap::Args)]
struct RemoveArgs {
    /// The kind of plugin
    #[arg(required_unless_present = "all")]
    kind: Option<Kind>,
    /// The provider [default: all]
    name: Option<String>,
    /// A version, or a range such as ">=1.0.0 <2.0.0"
    version: Option<String>,
    /// Remove every plugin
    #[arg(short, long, conflicts_with = "kind")]
    all: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(args: Args, console: &Console) -> Result<(), Error> {
    match args.command {
        Command::Install(args) => install(args).await,
        Command::Ls { json } => list(json),
        Command::Rm(args) => remove(args, console).await,
    }
}

async fn install(args: InstallArgs) -> Result<(), Error> {
    let Some(name) = args.name else {
        display::print_note("Nothing was installed: a run downloads each plugin when it first needs it.");
        return Ok(());
    };
    if name == BUILT_IN {
        return Ok(());
    }
    let release = Release::new(&name, args.version.as_deref().map(parse_version).transpose()?)?;
    let origin = args.file.map_or_else(|| Origin::server(args.server, args.checksum), Origin::File);
    let cache = Cache::of_user()?;
    let (reporter, display) = Display::start(display::Options { color: ColorChoice::global(), ..Default::default() });
    let token = CancellationToken::new();
    let install = token.run_until_cancelled(cache.install(&release, &origin, args.reinstall, &reporter));
    let result = interrupt::stopping_with(&token, install).await;
    display.close();
    Ok(result.ok_or(Error::Cancelled("install"))?.map(drop)?)
}

fn list(json: bool) -> Result<(), Error> {
    let plugins = Cache::of_user()?.list()?;
    if json {
        return stdio::write_json(&plugins.iter().map(describe).collect());
    }
    let row = |it: &Installed| {
        [it.name.clone(), "resource".to_owned(), it.version.to_string(), format!("{:.1} MB", size(it) as f64 / 1e6)]
    };
    stdio::write_table("", ["NAME", "KIND", "VERSION", "SIZE"], plugins.iter().map(row).collect())
}

/// Use is not recorded, but the Python SDK cannot read a list without it.
fn describe(plugin: &Installed) -> serde_json::Value {
    let installed = plugin.folder.metadata().and_then(|folder| folder.modified()).ok();
    let time = format!("{:.3}", installed.and_then(|time| jiff::Timestamp::try_from(time).ok()).unwrap_or_default());
    json!({
        "name": plugin.name,
        "kind": "resource",
        "version": plugin.version.to_string(),
        "size": size(plugin),
        "installTime": time,
        "lastUsedTime": time,
    })
}

fn size(plugin: &Installed) -> u64 {
    let files = walkdir::WalkDir::new(&plugin.folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}

async fn remove(args: RemoveArgs, console: &Console) -> Result<(), Error> {
    let range = args.version.as_deref().map(parse_range).transpose()?;
    let cache = Cache::of_user()?;
    let mut doomed = cache.list()?;
    doomed.retain(|it| args.name.as_ref().is_none_or(|name| *name == it.name));
    doomed.retain(|it| range.as_ref().is_none_or(|range| range.matches(&it.version)));
    if doomed.is_empty() {
        display::print_note("No installed plugin matches.");
        return Ok(());
    }
    let names = doomed.iter().map(|it| format!("{} v{}", it.name, it.version)).collect::<Vec<_>>().join(", ");
    if console.needs_confirmation(args.yes)? && !stdio::confirm(&format!("Remove {names}?"))? {
        return Err(Error::Failed("confirmation declined, so nothing was removed".to_owned()));
    }
    for plugin in &doomed {
        cache.remove(plugin).await?;
    }
    display::print_note(format!("Removed {names}."));
    Ok(())
}

/// In Pulumi's ranges a bare version is exact, and a space means "and".
fn parse_range(text: &str) -> Result<VersionReq, Error> {
    let range = match parse_version(text) {
        Ok(version) => format!("={version}"),
        Err(_) => text.split_whitespace().collect::<Vec<_>>().join(","),
    };
    range.parse().map_err(|error| Error::Usage(format!("`{text}` is not a version or a range of them: {error}")))
}
