//! `windlass login` and `logout`, which choose where state is kept. They store a URL, and never a credential.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use crate::args::Target;
use crate::error::{Error, IoContext};
use crate::location::{self, Location};
use crate::workspace::Workspace;
use crate::{display, env_vars, files, stdio};

const SPECIAL_IN_PATH: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b' ');

#[derive(clap::Args)]
pub struct Args {
    /// file://FOLDER, s3://BUCKET, gs://BUCKET, azblob://CONTAINER or kubernetes://NAMESPACE
    url: Option<String>,
    /// The same as URL
    #[arg(short, long, value_name = "URL", conflicts_with_all = ["url", "local"], hide = true)]
    cloud_url: Option<String>,
    /// Keep state on this machine, in WINDLASS_HOME
    #[arg(short, long, conflicts_with = "url")]
    local: bool,
}

#[derive(clap::Args)]
pub struct LogoutArgs {
    #[command(flatten)]
    backend: Args,
    /// The same as no argument: there is only ever one login
    #[arg(long)]
    all: bool,
}

pub fn login(args: Args) -> Result<(), Error> {
    let workspace = Workspace::new(&Target::default())?;
    let (home, imposed) = (workspace.home(), workspace.imposed_backend());
    let location = match (args.url.or(args.cloud_url), &imposed) {
        (Some(url), _) => Location::parse(&url, workspace.folder())?,
        _ if args.local => Location::Home,
        (None, Some((url, base))) => Location::parse(url, base)?,
        (None, None) => {
            return Err(Error::Usage("name a backend, as in `windlass login s3://BUCKET`, or pass --local".into()));
        }
    };
    location.backend(home, None)?.check()?;
    let url = url_of(&location);
    store(home, url.as_deref())?;
    if imposed.is_some_and(|(other, base)| Location::parse(&other, base).ok().and_then(|it| url_of(&it)) != url) {
        let variable = env_vars::BACKEND_URL;
        display::print_warning(format!(
            "{variable} or the project's `backend.url` names another backend, and wins here"
        ));
    }
    stdio::write_line(&format!("Logged in to {}", url.map_or_else(|| home.display().to_string(), without_parameters)))
}

pub fn logout(LogoutArgs { backend, .. }: LogoutArgs) -> Result<(), Error> {
    let workspace = Workspace::new(&Target::default())?;
    let home = workspace.home();
    let Some(current) = location::logged_in(home)? else { return stdio::write_line("Not logged in to any backend") };
    let is_another = |url: String| {
        url != current
            && Location::parse(&url, workspace.folder()).ok().and_then(|it| url_of(&it)).as_ref() != Some(&current)
    };
    if backend.local || backend.url.or(backend.cloud_url).is_some_and(is_another) {
        return Err(Error::Failed(format!("not logged in to that backend, but to {}", without_parameters(current))));
    }
    store(home, None)?;
    stdio::write_line(&format!(
        "Logged out of {}; state is now kept in {}",
        without_parameters(current),
        home.display()
    ))
}

/// A URL that means the same from any folder.
fn url_of(location: &Location) -> Option<String> {
    match location {
        Location::Home => None,
        Location::Folder(folder) => {
            Some(format!("file://{}", percent_encode(folder.as_os_str().as_bytes(), SPECIAL_IN_PATH)))
        }
        Location::Remote(url) => Some(url.clone()),
    }
}

fn without_parameters(mut url: String) -> String {
    url.truncate(url.find('?').unwrap_or(url.len()));
    url
}

fn store(home: &Path, url: Option<&str>) -> Result<(), Error> {
    let file = location::login_file(home);
    match url {
        Some(url) => files::replace(&file, &format!("{url}\n")).cannot(format!("write {}", file.display())),
        None if file.exists() => fs::remove_file(&file).cannot(format!("remove {}", file.display())),
        None => Ok(()),
    }
}
