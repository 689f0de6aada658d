//! `windlass sandbox`, and the throwaway cluster behind `up --sandbox`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, process};

use clap::Subcommand;
use windlass_sandbox::{Options, Progress, Sandbox, Version};

use crate::display::print_note;
use crate::env_vars;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Start a local cluster that stays, and print the path of its kubeconfig
    #[command(disable_version_flag = true)]
    Up {
        /// The Kubernetes version, such as 1.21 or 1.34.3 [default: 1.34]
        #[arg(long)]
        version: Option<Version>,
        /// Call admission webhooks; only those with a URL on loopback can be reached
        #[arg(long)]
        webhooks: bool,
    },
    /// End the local cluster and discard everything in it
    Down,
    /// Supervise the cluster that another command prepared in a folder
    #[command(hide = true)]
    Serve { folder: PathBuf },
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sandbox(#[from] windlass_sandbox::Error),
    #[error("cannot find a home folder; set {0}")]
    NoHome(&'static str),
    #[error("cannot find the windlass executable, which supervises the sandbox: {0}")]
    NoExecutable(io::Error),
    #[error("cannot print the kubeconfig's path: {0}")]
    Print(io::Error),
}

/// Blocks until the command is done.
pub fn run(args: Args) -> Result<(), Error> {
    match args.command {
        Command::Up { version, webhooks } => {
            let options = Options { webhooks, ..options(version)? };
            let kubeconfig = windlass_sandbox::up(&root()?, &options, supervisor()?, &show)?;
            writeln!(io::stdout(), "{}", kubeconfig.display()).map_err(Error::Print)
        }
        Command::Down => {
            let was_running = windlass_sandbox::down(&root()?)?;
            print_note(if was_running { "The sandbox has ended" } else { "No sandbox is running" });
            Ok(())
        }
        Command::Serve { folder } => Ok(windlass_sandbox::serve(&folder)?),
    }
}

/// Blocks until a cluster is ready that ends when the result is dropped or this process dies.
pub fn start_throwaway(version: Option<Version>) -> Result<Sandbox, Error> {
    Ok(Sandbox::start(&options(version)?, supervisor()?, &show)?)
}

fn options(version: Option<Version>) -> Result<Options, Error> {
    let cache = windlass_sandbox::default_cache().ok_or(Error::NoHome("WINDLASS_CACHE"))?;
    Ok(Options { version, programs: env_vars::path(env_vars::SANDBOX_BIN), ..Options::new(cache) })
}

fn root() -> Result<PathBuf, Error> {
    Ok(env_vars::home().ok_or(Error::NoHome(env_vars::HOME))?.join("sandbox"))
}

fn supervisor() -> Result<process::Command, Error> {
    let mut command = process::Command::new(env::current_exe().map_err(Error::NoExecutable)?);
    command.args(["sandbox", "serve"]);
    Ok(command)
}

fn show(progress: Progress) {
    print_note(progress.to_string());
}
