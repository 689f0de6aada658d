//! Finds the programs, or installs them.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use tokio::sync::{Mutex, OnceCell, Semaphore};
use windlass_tools::{Environment, InstallError};

use crate::error::IoContext;
use crate::helm::Version;
use crate::{Error, Helm, HelmSettings, Result};

pub const HELM_VARIABLE: &str = "WINDLASS_HELM";
pub const KUSTOMIZE_VARIABLE: &str = "WINDLASS_KUSTOMIZE";
/// What is installed when there is none.
pub const HELM_VERSION: &str = "4.2.0";
pub const KUSTOMIZE_VERSION: &str = "5.8.1";
/// Each takes some 50 MB of memory, and a program may declare a hundred charts at once.
const MOST_RENDERS: usize = 8;

pub(crate) struct Program {
    name: &'static str,
    variable: &'static str,
    package: &'static str,
    version: &'static str,
}

pub(crate) const HELM: Program =
    Program { name: "helm", variable: HELM_VARIABLE, package: "kubernetes-helm", version: HELM_VERSION };
pub(crate) const KUSTOMIZE: Program =
    Program { name: "kustomize", variable: KUSTOMIZE_VARIABLE, package: "kustomize", version: KUSTOMIZE_VERSION };

/// Helm and Kustomize, each looked for when it is first needed. Clones share what was found.
#[derive(Clone)]
pub struct Tools(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub folder: PathBuf,
    pub notify: Arc<dyn Fn(&str) + Send + Sync>,
    pub renders: Semaphore,
    /// Held while a chart's folder is given its dependencies.
    pub dependencies: Mutex<()>,
    helm: OnceCell<(PathBuf, Version)>,
}

impl Tools {
    /// The programs run in `folder`, and relative paths start there. `notify` hears of an install.
    pub fn new(folder: impl Into<PathBuf>, notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        // An empty path stands for the current folder, though no program can be started in it.
        let folder = Path::new(".").join(folder.into());
        Self(Arc::new(Shared {
            folder: path::absolute(&folder).unwrap_or(folder),
            notify: Arc::new(notify),
            renders: Semaphore::new(MOST_RENDERS),
            dependencies: Mutex::default(),
            helm: OnceCell::new(),
        }))
    }

    /// Uses this Helm, and looks for no other.
    pub async fn use_helm(&self, program: &Path) -> Result<()> {
        self.0.helm.get_or_try_init(|| self.identify(program.to_owned())).await.map(drop)
    }

    pub async fn helm(&self, settings: HelmSettings) -> Result<Helm> {
        let find = async || self.identify(self.find(&HELM).await?).await;
        let (program, version) = self.0.helm.get_or_try_init(find).await?.clone();
        Ok(Helm { tools: self.clone(), program, version, settings })
    }

    async fn identify(&self, program: PathBuf) -> Result<(PathBuf, Version)> {
        let version = Version::of(&program, self.folder()).await?;
        Ok((program, version))
    }

    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub(crate) async fn find(&self, program: &'static Program) -> Result<PathBuf> {
        if let Some(found) = program.present()? {
            return Ok(found);
        }
        let notify = self.0.notify.clone();
        let install = move || {
            let cache = windlass_tools::default_cache().ok_or_else(|| InstallError::Io {
                verb: "find",
                path: "~/.cache".into(),
                cause: io::Error::other("set WINDLASS_CACHE"),
            })?;
            Environment::of_package(program.package, program.version).install(&cache, &|step| notify(&step.to_string()))
        };
        let installed = tokio::task::spawn_blocking(install).await.map_err(io::Error::other).doing("install")?;
        let Program { name, variable, .. } = *program;
        Ok(installed.map_err(|cause| Error::NotInstalled { program: name, variable, cause })?.join(name))
    }
}

impl Program {
    /// The one that the user chose or has on PATH.
    pub(crate) fn present(&self) -> Result<Option<PathBuf>> {
        let found = match env::var_os(self.variable).filter(|value| !value.is_empty()) {
            Some(chosen) => Some(which::which(&chosen).map_err(|_| Error::BadVariable {
                variable: self.variable,
                path: chosen.to_string_lossy().into_owned(),
            })?),
            None => which::which(self.name).ok(),
        };
        found.map(|found| path::absolute(&found).doing_to("resolve", &found)).transpose()
    }
}
