//! Why a plugin could not be found, installed or started.

use std::io;
use std::path::{Path, PathBuf};

use windlass_engine::ProviderError;

use super::Release;
use crate::LaunchError;
use crate::project::ProjectError;

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("`{0}` cannot name a plugin: use letters, digits, hyphens, underscores and periods")]
    BadName(String),
    #[error("`{0}` is not a version such as 1.2.3")]
    BadVersion(String),
    #[error("the provider's setting `{0}` is not valid")]
    BadSetting(&'static str),
    #[error("{variable} is not valid: {problem}")]
    BadVariable { variable: &'static str, problem: String },
    #[error("cannot find a home folder for plugins; set PULUMI_HOME")]
    NoHome,
    #[error(
        "the plugin {0} is not installed, and PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION is set; \
         run `windlass plugin install resource {0}`"
    )]
    NotInstalled(Release),
    #[error("{} holds neither `pulumi-resource-{name}` nor a PulumiPlugin.yaml", folder.display())]
    NoPlugin { folder: PathBuf, name: String },
    #[error("the dynamic provider `{0}` runs on the SDK of the program that declared it; run this in that project")]
    NoProgram(String),
    #[error("cannot find @pulumi/pulumi from {}; run `windlass install` there", .0.display())]
    NoNodeSdk(PathBuf),
    #[error("cannot download the plugin {release}: {problem}")]
    Download { release: Release, problem: String },
    #[error("cannot unpack the plugin {release}: {cause}")]
    Unpack { release: Release, cause: io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Manifest(#[from] ProjectError),
}

impl PluginError {
    pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

impl From<PluginError> for ProviderError {
    fn from(error: PluginError) -> Self {
        Self::rejected(error.to_string())
    }
}
