//! A cache of conda-forge environments.

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::process::ExitStatus;
use std::{env, fmt, io};

use crate::{background_command, log_tail};

const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// Environments hold their own path, so they cannot be renamed into place. This file marks a finished one.
const COMPLETE: &str = ".complete";

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("there is no micromamba, mamba or conda to install it with")]
    NoInstaller,

    #[error("{} could not install {packages} from conda-forge ({status}):\n{output}", installer.display())]
    Failed { installer: PathBuf, packages: String, status: ExitStatus, output: String },

    #[error("cannot {verb} {}: {cause}", path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
}

trait IoContext<T> {
    fn doing_to(self, verb: &'static str, path: &Path) -> Result<T, InstallError>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing_to(self, verb: &'static str, path: &Path) -> Result<T, InstallError> {
        self.map_err(|cause| InstallError::Io { verb, path: path.to_owned(), cause })
    }
}

#[derive(Clone, Debug)]
pub enum InstallProgress {
    Waiting,
    Installing { packages: String },
}

impl fmt::Display for InstallProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => write!(f, "Waiting for another process to install programs from conda-forge"),
            Self::Installing { packages } => write!(f, "Installing {packages} from conda-forge (first use only)"),
        }
    }
}

/// `WINDLASS_CACHE`, or else `$XDG_CACHE_HOME/windlass`, or else `~/.cache/windlass`.
pub fn default_cache() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    folder("WINDLASS_CACHE")
        .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("windlass")))
        .or_else(|| Some(env::home_dir()?.join(".cache/windlass")))
}

fn find_installer() -> Option<PathBuf> {
    INSTALLERS.iter().find_map(|name| which::which(name).ok())
}

/// Some packages that are installed together, in a folder of their own.
pub struct Environment {
    name: String,
    packages: Vec<String>,
}

impl Environment {
    /// Each package is written as `name=version`.
    pub fn new(name: String, packages: Vec<String>) -> Self {
        Self { name, packages }
    }

    pub fn of_package(package: &str, version: &str) -> Self {
        Self::new(format!("{package}-{version}"), vec![format!("{package}={version}")])
    }

    /// Returns the folder that holds the programs, installing them if need be.
    pub fn install(&self, cache: &Path, progress: &dyn Fn(InstallProgress)) -> Result<PathBuf, InstallError> {
        self.install_with(cache, find_installer(), progress)
    }

    fn install_with(
        &self,
        cache: &Path,
        installer: Option<PathBuf>,
        progress: &dyn Fn(InstallProgress),
    ) -> Result<PathBuf, InstallError> {
        let root = path::absolute(cache.join("sandbox")).doing_to("resolve", cache)?;
        let prefix = root.join(&self.name);
        let marker = prefix.join(COMPLETE);
        if !marker.exists() {
            let installer = installer.ok_or(InstallError::NoInstaller)?;
            let _lock = lock(&root, progress)?;
            if !marker.exists() {
                if prefix.exists() {
                    fs::remove_dir_all(&prefix).doing_to("remove", &prefix)?;
                }
                self.run(installer, &prefix, &root.join("install.log"), progress)?;
                fs::write(&marker, "").doing_to("write", &marker)?;
            }
        }
        Ok(prefix.join("bin"))
    }

    fn run(
        &self,
        installer: PathBuf,
        prefix: &Path,
        log: &Path,
        progress: &dyn Fn(InstallProgress),
    ) -> Result<(), InstallError> {
        let packages = self.packages.join(" and ");
        progress(InstallProgress::Installing { packages: packages.clone() });
        let status = background_command(&installer, log)
            .doing_to("create", log)?
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .args(&self.packages)
            .status()
            .doing_to("run", &installer)?;
        if status.success() {
            Ok(())
        } else {
            Err(InstallError::Failed { installer, packages, status, output: log_tail(log) })
        }
    }
}

fn lock(root: &Path, progress: &dyn Fn(InstallProgress)) -> Result<File, InstallError> {
    fs::create_dir_all(root).doing_to("create", root)?;
    let path = root.join("install.lock");
    let file = File::create(&path).doing_to("create", &path)?;
    match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => {
            progress(InstallProgress::Waiting);
            file.lock()
        }
        Err(TryLockError::Error(error)) => Err(error),
    }
    .doing_to("lock", &path)?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// One test, because a script cannot be run while a fork in another thread still holds it open for writing.
    #[test]
    fn a_failed_install_is_reported_and_redone_from_nothing_and_a_finished_one_is_reused() {
        let cache = tempfile::tempdir().unwrap();
        let installer = |name: &str, script: &str| {
            let path = cache.path().join(name);
            fs::write(&path, format!("#!/bin/sh\nprefix=$7\nmkdir -p \"$prefix/bin\"\n{script}\n")).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
            Some(path)
        };
        let tool = Environment::of_package("tool", "1");
        let install = |installer| tool.install_with(cache.path(), installer, &|_| {});

        let failing = installer("failing", "touch \"$prefix/bin/half\"; echo 'connection lost' >&2; exit 1");
        let message = install(failing).unwrap_err().to_string();
        assert!(message.contains("tool=1") && message.contains("connection lost"), "{message}");
        assert!(matches!(install(None), Err(InstallError::NoInstaller)));

        let bin = install(installer("working", "touch \"$prefix/bin/tool\"")).unwrap();
        assert!(bin.join("tool").exists() && !bin.join("half").exists());
        assert_eq!(install(None).unwrap(), bin);
    }
}
