//! A Helm executable and its settings.

use std::path::{Path, PathBuf};

use crate::run::Run;
use crate::{Error, Result, Tools};

/// Whatever is unset is left to Helm's own variables and defaults, except the driver, which is then `secret`.
#[derive(Clone, Debug, Default)]
pub struct HelmSettings {
    pub driver: Option<String>,
    pub plugins: Option<PathBuf>,
    pub registry_config: Option<PathBuf>,
    pub repository_config: Option<PathBuf>,
    pub repository_cache: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Helm {
    pub(crate) tools: Tools,
    pub(crate) program: PathBuf,
    pub(crate) version: Version,
    pub(crate) settings: HelmSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    major: u32,
    minor: u32,
}

impl Version {
    /// The first with `--dry-run=server`.
    const OLDEST: Self = Self { major: 3, minor: 13 };

    pub async fn of(program: &Path, folder: &Path) -> Result<Self> {
        let output = Run::new("helm version", program, folder)?.words(["version", "--short"]).text().await?;
        Self::parse(&output).filter(|version| *version >= Self::OLDEST && version.major <= 4).ok_or_else(|| {
            Error::UnsupportedHelm { path: program.display().to_string(), output: output.trim().to_owned() }
        })
    }

    fn parse(output: &str) -> Option<Self> {
        let mut numbers = output.trim().trim_start_matches('v').split(['.', '+', '-']).map(str::parse);
        Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
    }
}

impl Helm {
    pub(crate) fn is_v4(&self) -> bool {
        self.version.major == 4
    }

    pub(crate) fn folder(&self) -> &Path {
        self.tools.folder()
    }

    /// `subcommand` is one or more words, such as `repo update`.
    pub(crate) fn run(&self, subcommand: &str) -> Result<Run> {
        let mut run = Run::new(format!("helm {subcommand}"), &self.program, self.folder())?;
        run.words(subcommand.split(' ')).env("HELM_DRIVER", self.settings.driver.as_deref().unwrap_or("secret"));
        let paths = [
            ("HELM_PLUGINS", &self.settings.plugins),
            ("HELM_REGISTRY_CONFIG", &self.settings.registry_config),
            ("HELM_REPOSITORY_CONFIG", &self.settings.repository_config),
            ("HELM_REPOSITORY_CACHE", &self.settings.repository_cache),
        ];
        for (name, path) in paths {
            if let Some(path) = path {
                run.env(name, self.folder().join(path));
            }
        }
        Ok(run)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_from_any_build() {
        for output in ["v3.19.0+g3d8990f\n", "v3.19+unreleased", "3.19.1"] {
            assert_eq!(Version::parse(output), Some(Version { major: 3, minor: 19 }));
        }
        assert_eq!(Version::parse("Client: v2.17.0+ga690bad"), None);
    }
}
