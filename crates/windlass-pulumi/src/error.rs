//! Why a program could not be installed or started.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("the program's entry point {0} does not exist; check `main` in the project file")]
    NoEntry(PathBuf),
    #[error("cannot install the program's dependencies: there is no {name} in {folder}")]
    NoManifest { name: &'static str, folder: PathBuf },
    #[error("cannot read {path}: {problem}")]
    BadManifest { path: PathBuf, problem: String },
    #[error("`{tool}` was not found, and this program needs it; install it and put it on PATH")]
    NoTool { tool: String },
    #[error("the runtime option `binary` names `{0}`, which is no executable in the project, in GOPATH or on PATH")]
    NoBinary(String),
    #[error("the Go package in {0} is not a program: it must be `package main`")]
    NoMainPackage(PathBuf),
    #[error("cannot run `{tool}`: {cause}")]
    Spawn { tool: String, cause: io::Error },
    #[error("`{command}` failed ({status}); its output says why")]
    ToolFailed { command: String, status: ExitStatus },
    #[error("the virtualenv {0} is outside the project, where Windlass installs nothing; set it up yourself")]
    OutsideProject(PathBuf),
    #[error(
        "the stack's config is more than this system lets a process inherit; \
         have the program read its largest values from files"
    )]
    ConfigTooLarge,
    #[error("cannot listen on loopback for the program: {0}")]
    Listen(io::Error),
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("the program was stopped")]
    Stopped,
}

impl LaunchError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
