//! Where state is kept: what a backend's URL means, and which one the user has logged in to.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use percent_encoding::percent_decode_str;
use windlass_state::{Backend, PulumiBackend, RemoteOptions};

use crate::error::{Error, IoContext};
use crate::{display, env_vars};

/// Apps are kept apart from projects: run against a project's state, manifests would prune all of it.
pub const APPS: &str = "apps";
const DEFAULT_LEASE: Duration = Duration::from_secs(20);

pub enum Location {
    Home,
    /// The folder that holds `.windlass`, and perhaps `.pulumi`.
    Folder(PathBuf),
    Remote(String),
}

impl Location {
    /// A relative `file://` URL starts at `base`.
    pub fn parse(url: &str, base: &Path) -> Result<Self, Error> {
        let Some(rest) = url.strip_prefix("file://") else { return Ok(Self::Remote(url.to_owned())) };
        let path = percent_decode_str(rest.split('?').next().unwrap_or_default()).decode_utf8_lossy();
        let folder = match (Path::new(&*path).strip_prefix("~"), env::home_dir()) {
            (Ok(inside), Some(home)) => home.join(inside),
            _ => base.join(&*path),
        };
        // A mistyped or unmounted folder would otherwise pass for a backend with no stacks.
        fs::read_dir(&folder).cannot(format!("open the backend's folder {}", folder.display()))?;
        Ok(Self::Folder(folder.components().collect()))
    }

    pub fn backend(&self, home: &Path, section: Option<&'static str>) -> Result<Backend, Error> {
        let on_disk = |root: &Path| Backend::new(section.map_or(root.to_owned(), |section| root.join(section)));
        Ok(match self {
            Self::Home => on_disk(home),
            Self::Folder(folder) => on_disk(&folder.join(".windlass")),
            Self::Remote(url) => Backend::remote(url, remote_options(section)?)?,
        })
    }

    /// What Pulumi keeps in the same place. Its counterpart of our home is `pulumi login --local`.
    pub fn pulumi_backend(&self) -> Result<PulumiBackend, Error> {
        Ok(match self {
            Self::Home => PulumiBackend::in_folder(env::home_dir().unwrap_or_default()),
            Self::Folder(folder) => PulumiBackend::in_folder(folder),
            Self::Remote(url) => PulumiBackend::remote(url, &remote_options(None)?)?,
        })
    }
}

fn remote_options(section: Option<&'static str>) -> Result<RemoteOptions, Error> {
    Ok(RemoteOptions { section, lease: lease()?, notify: Arc::new(|text: &str| display::print_note(text)) })
}

fn lease() -> Result<Duration, Error> {
    let Some(text) = env_vars::text(env_vars::LEASE) else { return Ok(DEFAULT_LEASE) };
    let lease = humantime::parse_duration(&text).ok().filter(|lease| (1..=3600).contains(&lease.as_secs()));
    lease.ok_or_else(|| Error::Usage(format!("{} must be a duration from 1s to 1h", env_vars::LEASE)))
}

/// Holds the URL that `windlass login` was given.
pub fn login_file(home: &Path) -> PathBuf {
    home.join("login")
}

pub fn logged_in(home: &Path) -> Result<Option<String>, Error> {
    let file = login_file(home);
    match fs::read(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => {
            let bytes = bytes.cannot(format!("read {}", file.display()))?;
            Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned()))
        }
    }
}
