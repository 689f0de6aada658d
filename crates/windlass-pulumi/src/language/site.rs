//! Where a program lives, and how commands are run there.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use tempfile::TempDir;
use tokio::process::Command;
use windlass_engine::{Monitor, Reporter};

use crate::process::supervise;
use crate::{LaunchError, ProgramSpec, Runtime};

/// How the name of the folder with our own scripts starts.
pub(crate) const LAUNCHER_FOLDER: &str = "windlass-launcher-";

pub(crate) struct Site<'a> {
    /// The project's folder, with symbolic links resolved.
    pub root: PathBuf,
    /// The program's working directory.
    pub folder: PathBuf,
    /// `folder` itself, or a file in it.
    pub entry: PathBuf,
    pub reporter: &'a Reporter,
    spec: &'a ProgramSpec,
    /// Stops our commands, if they are part of a run.
    monitor: Option<&'a Monitor>,
    scratch: TempDir,
}

impl<'a> Site<'a> {
    pub fn new(
        spec: &'a ProgramSpec,
        reporter: &'a Reporter,
        monitor: Option<&'a Monitor>,
    ) -> Result<Self, LaunchError> {
        let root = spec.root.canonicalize().map_err(LaunchError::at(&spec.root))?;
        let main = spec.main.as_ref().map_or(root.clone(), |main| root.join(main));
        // The entry may be a build's output, which cannot exist before its dependencies are installed.
        let folder = main.ancestors().find(|path| path.is_dir()).unwrap_or(&root);
        let within = main.strip_prefix(folder).unwrap_or(&main);
        let folder = folder.canonicalize().map_err(LaunchError::at(folder))?;
        let entry = folder.iter().chain(within).collect();
        let scratch =
            tempfile::Builder::new().prefix(LAUNCHER_FOLDER).permissions(Permissions::from_mode(0o700)).tempdir();
        let scratch = scratch.map_err(LaunchError::at(&std::env::temp_dir()))?;
        Ok(Self { root, folder, entry, reporter, spec, monitor, scratch })
    }

    pub fn runtime(&self) -> &'a Runtime {
        &self.spec.runtime
    }

    /// The program's folder and those above it, as far as the project's.
    pub fn project_folders(&self) -> impl Iterator<Item = &Path> {
        let inside = self.folder.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root));
        [self.folder.as_path()].into_iter().chain(inside).chain([self.root.as_path()])
    }

    /// A variable as our commands will see it.
    pub fn var(&self, name: &str) -> Option<OsString> {
        let set = self.spec.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        set.or_else(|| std::env::var_os(name)).filter(|value| !value.is_empty())
    }

    /// PATH with `first` ahead of the rest.
    pub fn search_path(&self, first: &Path) -> OsString {
        let mut path = first.as_os_str().to_owned();
        path.push(":");
        path.push(self.var("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        path
    }

    /// A private folder outside the project, removed with this.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn write_script(&self, name: &str, text: &str) -> Result<PathBuf, LaunchError> {
        let path = self.scratch().join(name);
        let written = fs::write(&path, text).and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o700)));
        written.map_err(LaunchError::at(&path))?;
        Ok(path)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).envs(self.spec.env.iter().cloned());
        command
    }

    pub async fn stopping(&self) {
        match self.monitor {
            Some(monitor) => monitor.stopping().await,
            None => std::future::pending().await,
        }
    }

    pub async fn status(&self, command: Command) -> Result<ExitStatus, LaunchError> {
        let tool = command.as_std().get_program().to_string_lossy().into_owned();
        match supervise(command, self.reporter, self.stopping()).await {
            Ok(status) => status.ok_or(LaunchError::Stopped),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(LaunchError::NoTool { tool }),
            Err(cause) => Err(LaunchError::Spawn { tool, cause }),
        }
    }

    /// Runs a tool that must succeed.
    pub async fn run(&self, mut command: Command) -> Result<(), LaunchError> {
        let description = describe(command.as_std());
        self.reporter.info(format!("running `{description}`"));
        // Outside the terminal's process group, a prompt would suspend the tool for good.
        command.env("GIT_TERMINAL_PROMPT", "0");
        let status = self.status(command).await?;
        if status.success() { Ok(()) } else { Err(LaunchError::ToolFailed { command: description, status }) }
    }
}

fn describe(command: &std::process::Command) -> String {
    let tool = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words: Vec<_> = [tool].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    words.join(" ")
}
