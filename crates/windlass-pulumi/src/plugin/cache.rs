//! The folder of installed plugins, which is Pulumi's own and laid out as Pulumi does it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use semver::Version;
use tempfile::TempDir;
use windlass_engine::Reporter;

use super::{Origin, PluginError, Release, launch, unpack, variable};
use crate::project::plugin_manifest;

const KIND: &str = "resource-";
/// Beside a plugin's folder, it says to us and to Pulumi that the install there has not finished.
const UNFINISHED: &str = ".partial";
const LOCK_POLL: Duration = Duration::from_millis(100);

pub struct Cache {
    folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Installed {
    pub name: String,
    pub version: Version,
    pub folder: PathBuf,
}

impl Cache {
    pub fn of_user() -> Result<Self, PluginError> {
        let home = variable("PULUMI_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".pulumi")));
        let home = home.ok_or(PluginError::NoHome)?;
        // Plugins run in another folder than we do.
        Ok(Self { folder: std::path::absolute(&home).map_err(PluginError::at(&home))?.join("plugins") })
    }

    /// By name, and then from old to new.
    pub fn list(&self) -> Result<Vec<Installed>, PluginError> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(PluginError::at(&self.folder))?,
        };
        let mut installed: Vec<_> = entries.flatten().filter_map(|entry| Installed::at(entry.path())).collect();
        installed.sort();
        Ok(installed)
    }

    /// That version, or the newest if any will do.
    pub fn find(&self, release: &Release) -> Result<Option<Installed>, PluginError> {
        let fits =
            |it: &Installed| it.name == release.name && release.version.as_ref().is_none_or(|v| *v == it.version);
        Ok(self.list()?.into_iter().rfind(fits))
    }

    /// The plugin counts as installed only once it is whole. One that is there already stays, unless told to `replace` it.
    pub async fn install(
        &self,
        release: &Release,
        origin: &Origin,
        replace: bool,
        reporter: &Reporter,
    ) -> Result<Installed, PluginError> {
        let version = match &release.version {
            Some(version) => version.clone(),
            None => origin.latest_version(release).await?,
        };
        let folder_name = format!("{KIND}{}-v{version}", release.name);
        let release = Release { name: release.name.clone(), version: Some(version.clone()) };
        let installed = Installed { name: release.name.clone(), version, folder: self.folder.join(&folder_name) };
        fs::create_dir_all(&self.folder).map_err(PluginError::at(&self.folder))?;
        let _lock = lock(&installed.folder).await?;
        if !replace && Installed::at(installed.folder.clone()).is_some() {
            return Ok(installed);
        }

        let staging = self.staging(&folder_name).map_err(PluginError::at(&self.folder))?;
        let archive = origin.fetch(&release, &installed.version, staging.path(), reporter).await?;
        let unpacked = staging.path().join("plugin");
        let destination = unpacked.clone();
        // The thread holds the staging folder, so that it is removed after the last write even if we are dropped.
        let unpacking = tokio::task::spawn_blocking(move || unpack::unpack(archive, &destination).map(|()| staging));
        let staging = unpacking.await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
        let staging = staging.map_err(|cause| PluginError::Unpack { release: release.clone(), cause })?;
        if !unpacked.join(release.executable()).is_file() && plugin_manifest(&unpacked).is_none() {
            let problem = format!("the archive holds neither `{}` nor a PulumiPlugin.yaml", release.executable());
            return Err(PluginError::Unpack { release, cause: io::Error::other(problem) });
        }
        // Dependencies are installed in place, since a virtual environment cannot be moved.
        let unfinished = beside(&installed.folder, UNFINISHED);
        fs::write(&unfinished, "")
            .and_then(|()| unless_missing(fs::rename(&installed.folder, staging.path().join("replaced"))))
            .and_then(|()| fs::rename(&unpacked, &installed.folder))
            .map_err(PluginError::at(&installed.folder))?;
        launch::install_dependencies(&installed.folder, reporter).await?;
        fs::remove_file(&unfinished).map_err(PluginError::at(&unfinished))?;
        reporter.info(format!("installed the plugin {release}"));
        Ok(installed)
    }

    pub async fn remove(&self, installed: &Installed) -> Result<(), PluginError> {
        let _lock = lock(&installed.folder).await?;
        let folder_name = installed.folder.file_name().unwrap_or_default().to_string_lossy();
        let remove = |staging: TempDir| {
            unless_missing(fs::rename(&installed.folder, staging.path().join("removed")))?;
            staging.close()
        };
        self.staging(&folder_name).and_then(remove).map_err(PluginError::at(&installed.folder))
    }

    /// Its name is fixed, so the next holder of the lock clears up after a process that was killed.
    fn staging(&self, folder_name: &str) -> io::Result<TempDir> {
        let name = format!(".{folder_name}.staging");
        unless_missing(fs::remove_dir_all(self.folder.join(&name)))?;
        tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(&self.folder)
    }
}

impl Installed {
    fn at(folder: PathBuf) -> Option<Self> {
        let (name, version) = name_and_version(folder.file_name()?.to_str()?)?;
        (folder.is_dir() && !beside(&folder, UNFINISHED).exists()).then_some(Self { name, version, folder })
    }
}

fn name_and_version(folder_name: &str) -> Option<(String, Version)> {
    let rest = folder_name.strip_prefix(KIND)?;
    rest.match_indices("-v").find_map(|(at, mark)| Some((rest[..at].to_owned(), rest[at + mark.len()..].parse().ok()?)))
}

fn beside(folder: &Path, suffix: &str) -> PathBuf {
    let mut path = folder.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

async fn lock(folder: &Path) -> Result<File, PluginError> {
    let path = beside(folder, ".lock");
    let file = File::options().create(true).append(true).open(&path).map_err(PluginError::at(&path))?;
    // A file system that has no locks is no reason to refuse.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        tokio::time::sleep(LOCK_POLL).await;
    }
    Ok(file)
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_whole_install_is_found_unless_a_version_is_named() {
        let home = tempfile::tempdir().unwrap();
        for name in ["vault-v1.9.0", "vault-v1.10.0", "vault-v2.0.0", "vault-v2-v3.0.0-rc.1"] {
            fs::create_dir(home.path().join(format!("resource-{name}"))).unwrap();
        }
        fs::write(home.path().join("resource-vault-v2.0.0.partial"), "").unwrap();
        let cache = Cache { folder: home.path().to_owned() };
        let found = |name, version: Option<&str>| {
            let release = Release::new(name, version.map(|version| version.parse().unwrap())).unwrap();
            cache.find(&release).unwrap().map(|installed| installed.version.to_string()).unwrap_or_default()
        };
        assert_eq!([None, Some("1.9.0"), Some("2.0.0")].map(|v| found("vault", v)), ["1.10.0", "1.9.0", ""]);
        assert_eq!(found("vault-v2", None), "3.0.0-rc.1");
    }
}
