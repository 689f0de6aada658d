use std::path::{self, Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::error::{Error, IoContext};
use crate::{Options, Progress, Version, conda};

/// The four programs of a control plane, by absolute path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Programs {
    pub version: Version,
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub scheduler: PathBuf,
}

impl Programs {
    /// Takes the programs from the folder in `options`, or else from PATH, or else from conda-forge.
    pub fn find(options: &Options, progress: &dyn Fn(Progress)) -> Result<Self, Error> {
        let wanted = supported(options.version.unwrap_or(Version::DEFAULT))?;
        if let Some(folder) = &options.programs {
            let programs = Self::in_folder(folder)?;
            if options.version.is_some() && !wanted.admits(programs.version) {
                return Err(Error::WrongVersion { folder: folder.clone(), wanted, found: programs.version });
            }
            supported(programs.version)?;
            return Ok(programs);
        }
        match Self::on_path() {
            Some(programs) if wanted.admits(programs.version) => Ok(programs),
            _ => Self::in_folder(&conda::install_control_plane(&options.cache, wanted, progress)?),
        }
    }

    fn in_folder(folder: &Path) -> Result<Self, Error> {
        let folder = path::absolute(folder).doing_to("resolve", folder)?;
        Self::locate(|name| {
            which::which(folder.join(name)).map_err(|_| Error::MissingProgram { folder: folder.clone(), name })
        })
    }

    fn on_path() -> Option<Self> {
        Self::locate(|name| which::which(name).map_err(std::io::Error::other).and_then(path::absolute).doing(name)).ok()
    }

    fn locate(find: impl Fn(&'static str) -> Result<PathBuf, Error>) -> Result<Self, Error> {
        let etcd = find("etcd")?;
        let api_server = find("kube-apiserver")?;
        let controller_manager = find("kube-controller-manager")?;
        let scheduler = find("kube-scheduler")?;
        Ok(Self { version: version_of(&api_server)?, etcd, api_server, controller_manager, scheduler })
    }
}

fn supported(version: Version) -> Result<Version, Error> {
    if version.minor() < Version::OLDEST.minor() { Err(Error::TooOld(version)) } else { Ok(version) }
}

fn version_of(program: &Path) -> Result<Version, Error> {
    let output = Command::new(program).arg("--version").output().doing_to("run", program)?;
    Version::from_banner(&String::from_utf8_lossy(&output.stdout)).ok_or_else(|| Error::UnknownVersion {
        program: program.to_owned(),
        output: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned(),
    })
}
