//! A cache of conda-forge environments.

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use crate::error::{Error, IoContext};
use crate::layout::{log_tail, remove_folder};
use crate::process::background_command;
use crate::{Progress, Version};

const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
const ETCD: &str = "etcd=3.4.16";
/// Environments hold their own path, so they cannot be renamed into place. This file marks a finished one.
const COMPLETE: &str = ".complete";

/// Returns the folder that holds the control plane's programs, installing them if need be.
pub(crate) fn install_control_plane(
    cache: &Path,
    version: Version,
    progress: &dyn Fn(Progress),
) -> Result<PathBuf, Error> {
    let version = version.pinned();
    let environment = Environment {
        name: format!("kubernetes-{version}"),
        purpose: format!("Kubernetes {version}"),
        packages: vec![format!("kubernetes-server={version}"), ETCD.to_owned()],
    };
    environment.install(cache, find_installer(), progress)
}

/// Returns the path of conda-forge's kubectl for the default version, installing it if need be.
pub fn install_kubectl(cache: &Path, progress: &dyn Fn(Progress)) -> Result<PathBuf, Error> {
    let version = Version::DEFAULT.pinned().to_string();
    Ok(install_package(cache, "kubernetes-client", &version, progress)?.join("kubectl"))
}

/// Returns the folder that holds the programs of one conda-forge package, installing it if need be.
pub fn install_package(
    cache: &Path,
    package: &str,
    version: &str,
    progress: &dyn Fn(Progress),
) -> Result<PathBuf, Error> {
    let environment = Environment {
        name: format!("{package}-{version}"),
        purpose: format!("conda-forge's {package} {version}"),
        packages: vec![format!("{package}={version}")],
    };
    environment.install(cache, find_installer(), progress)
}

fn find_installer() -> Option<PathBuf> {
    INSTALLERS.iter().find_map(|name| which::which(name).ok())
}

struct Environment {
    name: String,
    purpose: String,
    packages: Vec<String>,
}

impl Environment {
    fn install(&self, cache: &Path, installer: Option<PathBuf>, progress: &dyn Fn(Progress)) -> Result<PathBuf, Error> {
        let root = path::absolute(cache.join("sandbox")).doing_to("resolve", cache)?;
        let prefix = root.join(&self.name);
        let marker = prefix.join(COMPLETE);
        if !marker.exists() {
            let installer = installer.ok_or_else(|| Error::NoInstaller { needed: self.purpose.clone() })?;
            let _lock = lock(&root, progress)?;
            if !marker.exists() {
                remove_folder(&prefix)?;
                self.run(installer, &prefix, &root.join("install.log"), progress)?;
                fs::write(&marker, "").doing_to("write", &marker)?;
            }
        }
        Ok(prefix.join("bin"))
    }

    fn run(&self, installer: PathBuf, prefix: &Path, log: &Path, progress: &dyn Fn(Progress)) -> Result<(), Error> {
        let packages = self.packages.join(" and ");
        progress(Progress::Installing { packages: packages.clone() });
        let status = background_command(&installer, log)?
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .args(&self.packages)
            .status()
            .doing_to("run", &installer)?;
        if status.success() {
            Ok(())
        } else {
            Err(Error::Install { installer, packages, status, output: log_tail(log) })
        }
    }
}

fn lock(root: &Path, progress: &dyn Fn(Progress)) -> Result<File, Error> {
    fs::create_dir_all(root).doing_to("create", root)?;
    let path = root.join("install.lock");
    let file = File::create(&path).doing_to("create", &path)?;
    match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => {
            progress(Progress::WaitingForInstall);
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
        let tool = Environment { name: "tool-1".into(), purpose: "Tool 1".into(), packages: vec!["tool=1".into()] };
        let install = |installer| tool.install(cache.path(), installer, &|_| {});

        let failing = installer("failing", "touch \"$prefix/bin/half\"; echo 'connection lost' >&2; exit 1");
        let message = install(failing).unwrap_err().to_string();
        assert!(message.contains("tool=1") && message.contains("connection lost"), "{message}");
        assert!(matches!(install(None), Err(Error::NoInstaller { .. })));

        let bin = install(installer("working", "touch \"$prefix/bin/tool\"")).unwrap();
        assert!(bin.join("tool").exists() && !bin.join("half").exists());
        assert_eq!(install(None).unwrap(), bin);
    }
}
