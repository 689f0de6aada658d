//! Builds a Go program. It has no launcher of ours: its SDK reads Pulumi's own variables.

use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::process::Command;
use windlass_engine::Monitor;

use super::{Site, holding};
use crate::wire::ORGANIZATION;
use crate::{GoOptions, LaunchError};

/// Why a program that exited with 0 and no shutdown signal has failed. The SDK sends that signal only once the
/// program's function has returned no error and all that it started has ended.
pub(crate) const UNSIGNALLED: &str =
    "the program exited before it had finished, or its Go SDK is older than 3.182 and cannot say that it had";

pub(crate) struct Executable {
    path: PathBuf,
    /// Holds a build from the preview until the update is over.
    _folder: Option<TempDir>,
}

pub(super) async fn install(site: &Site<'_>, options: &GoOptions) -> Result<(), LaunchError> {
    match holding(site.folder.ancestors(), "go.mod") {
        Some(_) => site.run(go(site, &["mod", "download"])).await,
        None if matches!(options, GoOptions::Prebuilt(_)) => Ok(()),
        None => Err(LaunchError::NoManifest { name: "go.mod", folder: site.folder.clone() }),
    }
}

pub(super) async fn prepare(site: &Site<'_>, options: &GoOptions) -> Result<Executable, LaunchError> {
    let (path, folder) = match options {
        GoOptions::Prebuilt(name) => return Ok(Executable { path: find(site, name)?, _folder: None }),
        GoOptions::Built { target: Some(target) } => (site.folder.join(target), None),
        GoOptions::Built { target: None } => {
            let folder = tempfile::tempdir().map_err(LaunchError::at(&std::env::temp_dir()))?;
            (folder.path().join("program"), Some(folder))
        }
    };
    // Pulumi's flags, so that the two share Go's build cache.
    let mut build = go(site, &["build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o"]);
    build.arg(&path);
    site.run(build).await?;
    if !is_executable(&path) {
        return Err(LaunchError::NoMainPackage(site.folder.clone()));
    }
    Ok(Executable { path, _folder: folder })
}

fn go(site: &Site<'_>, arguments: &[&str]) -> Command {
    let mut command = site.command("go");
    command.args(arguments);
    command
}

fn find(site: &Site<'_>, name: &str) -> Result<PathBuf, LaunchError> {
    let listed = |variable| std::env::split_paths(&site.var(variable).unwrap_or_default()).collect::<Vec<_>>();
    let installed = listed("GOPATH").into_iter().map(|folder| folder.join("bin")).chain(listed("PATH"));
    let folders = [site.folder.clone(), site.root.clone()].into_iter().chain(installed);
    let found = folders.map(|folder| site.folder.join(folder).join(name)).find(|path| is_executable(path));
    found.ok_or_else(|| LaunchError::NoBinary(name.to_owned()))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub(super) fn command(site: &Site<'_>, executable: &Executable) -> Command {
    let mut command = site.command(&executable.path);
    // It would make the SDK list its plugins and run nothing.
    command.env("PULUMI_ROOT_DIRECTORY", &site.root).env_remove("PULUMI_PLUGINS");
    command
}

/// The whole of `config` goes into one variable, since nothing on the other side could join its parts.
pub(crate) fn instruct(command: &mut Command, monitor: &Monitor, address: SocketAddr, config: &str) {
    let settings = monitor.settings();
    command.envs([
        ("PULUMI_MONITOR", address.to_string()),
        ("PULUMI_ENGINE", address.to_string()),
        ("PULUMI_ORGANIZATION", ORGANIZATION.to_owned()),
        ("PULUMI_PROJECT", settings.project.clone()),
        ("PULUMI_STACK", settings.stack.clone()),
        ("PULUMI_DRY_RUN", monitor.is_dry_run().to_string()),
        ("PULUMI_PARALLEL", settings.parallel.to_string()),
        ("PULUMI_CONFIG", config.to_owned()),
    ]);
}
