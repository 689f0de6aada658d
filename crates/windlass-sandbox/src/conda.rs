//! The sandbox's programs, from conda-forge.

use std::path::{Path, PathBuf};

use windlass_tools::{Environment, InstallError};

use crate::{Error, Progress, Version};

const ETCD: &str = "etcd=3.4.16";

/// Returns the folder that holds the control plane's programs, installing them if need be.
pub(crate) fn install_control_plane(
    cache: &Path,
    version: Version,
    progress: &dyn Fn(Progress),
) -> Result<PathBuf, Error> {
    let version = version.pinned();
    let packages = vec![format!("kubernetes-server={version}"), ETCD.to_owned()];
    let environment = Environment::new(format!("kubernetes-{version}"), packages);
    environment.install(cache, &|step| progress(Progress::Install(step))).map_err(|cause| match cause {
        InstallError::NoInstaller => Error::NoInstaller { needed: format!("Kubernetes {version}") },
        cause => Error::Install { needed: format!("Kubernetes {version}"), cause },
    })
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
    Environment::of_package(package, version)
        .install(cache, &|step| progress(Progress::Install(step)))
        .map_err(|cause| Error::Install { needed: format!("{package} {version}"), cause })
}
