//! What each language needs before its program can start: dependencies, and a command line.

mod check_cache;
pub(crate) mod go;
mod guard;
mod node;
mod node_packages;
mod python;
mod site;

use std::path::{Path, PathBuf};

use tokio::process::Command;

pub(crate) use check_cache::CheckCache;
pub(crate) use site::{LAUNCHER_FOLDER, Site};

use crate::{LaunchError, NodeOptions, Runtime};

/// Whether to install dependencies that seem to be there already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Install {
    Always,
    IfMissing,
}

/// A language whose dependencies are in place.
pub(crate) enum Ready {
    Node(NodeOptions),
    Python(python::Interpreter),
    Go(go::Executable),
}

pub(crate) async fn install(site: &Site<'_>) -> Result<(), LaunchError> {
    match site.runtime() {
        Runtime::Node(options) => node_packages::install(site, options, Install::Always).await,
        Runtime::Python(options) => python::install(site, options, Install::Always).await.map(drop),
        Runtime::Go(options) => go::install(site, options).await,
    }
}

pub(crate) async fn prepare(site: &Site<'_>) -> Result<Ready, LaunchError> {
    match site.runtime() {
        Runtime::Node(options) => {
            node_packages::install(site, options, Install::IfMissing).await?;
            Ok(Ready::Node(options.clone()))
        }
        Runtime::Python(options) => python::prepare(site, options).await.map(Ready::Python),
        Runtime::Go(options) => go::prepare(site, options).await.map(Ready::Go),
    }
}

impl Ready {
    /// The command that starts our launcher, or a Go program itself, which then reads its instructions from the environment.
    pub fn command(&self, site: &Site<'_>) -> Result<Command, LaunchError> {
        match self {
            Self::Node(options) => node::command(site, options),
            Self::Python(interpreter) => python::command(site, interpreter),
            Self::Go(executable) => Ok(go::command(site, executable)),
        }
    }
}

/// The first of `folders` that holds `name`.
fn holding<'a>(folders: impl IntoIterator<Item = &'a Path>, name: &str) -> Option<PathBuf> {
    folders.into_iter().find(|folder| folder.join(name).exists()).map(PathBuf::from)
}
