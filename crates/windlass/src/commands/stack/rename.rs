//! `stack rename`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::args::Locking;
use crate::error::{Error, IoContext};
use crate::stdio::{self, Console};
use crate::workspace::Workspace;
use crate::{display, files};

#[derive(clap::Args)]
pub struct Args {
    /// `organization/PROJECT/NAME` moves the stack to another project
    #[arg(value_name = "NEW_NAME")]
    new_name: String,
    #[command(flatten)]
    locking: Locking,
}

/// The new name gets its files before it has state, so that no update can meet the state without its configuration.
/// Every step can be repeated, so the same command finishes a renaming that was cut short.
pub async fn run(workspace: &Workspace, args: &Args, console: &Console) -> Result<(), Error> {
    let (old, new) = (workspace.existing_stack()?, workspace.parse_new_name(&args.new_name)?);
    let (backend, keyring) = (workspace.backend()?, workspace.keyring(&old, console));
    if let Some(path) = workspace.pulumi_state(&new)?.filter(|_| old != new) {
        return Err(Error::Failed(format!(
            "Pulumi has a stack named '{}' in {path}; choose another name",
            new.stack()
        )));
    }
    let mut renaming = backend.begin_rename(&old, &new, &keyring, args.locking.wait()).await?;

    let project = workspace.project_of(&old).filter(|_| old.stack() != new.stack());
    let stack_files = project.map(|project| {
        let (from, to) = (project.stack_file_path(old.stack()), project.stack_file_path(new.stack()));
        let to = if to.exists() { to } else { to.with_extension(from.extension().unwrap_or_default()) };
        (from, to)
    });
    // The old passphrase file stays: a stack of that name on another backend may need it.
    let passphrases = (workspace.generated_passphrase(&old), workspace.generated_passphrase(&new));
    let copies = stack_files.into_iter().chain([passphrases]).filter_map(|(from, to)| plan_copy(from, to).transpose());
    for (from, to) in copies.collect::<Result<Vec<_>, _>>()? {
        files::copy(&from, &to).cannot(format!("write {}", to.display()))?;
    }

    renaming.publish()?;
    if project.is_some() {
        workspace.forget(&old, false)?;
    }
    renaming.finish()?;
    if workspace.project_of(&new).is_some() {
        workspace.select(&new)?;
    } else if new.project() != old.project() && !workspace.is_app() {
        let name = new.project();
        display::print_note(format!("Change the project's `name`, and the namespace of its configuration, to {name}."));
    }
    stdio::write_line(&format!(
        "Renamed {} to {}",
        super::short_name(workspace, &old),
        super::short_name(workspace, &new)
    ))
}

/// `None` if there is nothing to copy, or the copy is there already. Another's file is never overwritten.
fn plan_copy(from: PathBuf, to: PathBuf) -> Result<Option<(PathBuf, PathBuf)>, Error> {
    let read = |path: &Path| match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).cannot(format!("read {}", path.display())),
    };
    match (read(&from)?, read(&to)?) {
        (Some(_), None) => Ok(Some((from, to))),
        (Some(ours), Some(other)) if ours != other => {
            Err(Error::Failed(format!("{} differs from {}; move one of them away", to.display(), from.display())))
        }
        _ => Ok(None),
    }
}
