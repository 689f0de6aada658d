//! `stack import`: replaces a stack's state with a Pulumi deployment.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use windlass_model::{Resource, Role, Snapshot};
use windlass_state::{Deployment, Keyring, StackName, StackStore};

use crate::args::Locking;
use crate::display;
use crate::error::{Error, IoContext};
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// Read this file instead of standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Import it even if it is from another stack, is inconsistent, or holds what Windlass does not keep
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    locking: Locking,
}

pub async fn import(workspace: &Workspace, args: &Args, console: &Console) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    let keyring = workspace.keyring(&stack, console);
    let deployment = match &args.file {
        Some(path) => Deployment::read(File::open(path).cannot(format!("read {}", path.display()))?, &stack, &keyring)?,
        None if io::stdin().is_terminal() => {
            return Err(Error::Usage("name the deployment with --file, or pipe it to standard input".to_owned()));
        }
        None => Deployment::read(io::stdin(), &stack, &keyring)?,
    };
    let deployment = accept(deployment, args.force)?;
    let (present, store) = open(workspace, &stack, &keyring, &deployment, args.locking).await?;
    let forgotten = forgotten(&present, &deployment);
    store.import(deployment, "", None).await?;
    forgotten.into_iter().for_each(display::print_warning);
    stdio::write_line("Import complete.")
}

/// Reports what is wrong with the deployment, and completes what Pulumi does not record of Kubernetes objects.
pub fn accept(mut deployment: Deployment, force: bool) -> Result<Deployment, Error> {
    if !force && !deployment.problems.is_empty() {
        return Err(Error::Failed(format!(
            "importing this deployment could be dangerous; rerun with --force to proceed anyway:\n  {}",
            deployment.problems.join("\n  ")
        )));
    }
    deployment.problems.iter().chain(&deployment.remarks).for_each(display::print_warning);
    deployment.adapt(windlass_kubernetes::from_pulumi);
    Ok(deployment)
}

/// State that has no key yet takes that of the stack's file, or else the deployment's.
pub async fn open(
    workspace: &Workspace,
    stack: &StackName,
    keyring: &Keyring,
    deployment: &Deployment,
    locking: Locking,
) -> Result<(Snapshot, StackStore), Error> {
    let file = workspace.project_of(stack).map(|project| project.stack_file(stack.stack())).transpose()?;
    let salt = file.as_ref().and_then(|file| file.salt()).or(deployment.salt.as_deref());
    Ok(workspace.backend()?.open(stack, keyring, salt, locking.wait()).await?)
}

/// A warning for each object that the state has and the deployment lacks.
pub fn forgotten(present: &Snapshot, deployment: &Deployment) -> Vec<String> {
    let object =
        |it: &Resource| it.uid.clone().or_else(|| Some(format!("{} {}", it.urn.type_token(), it.id.as_ref()?)));
    let kept: HashSet<_> = deployment.resources().iter().filter_map(object).collect();
    let managed = present.entries().map(|(_, resource)| resource).filter(|it| it.role == Role::Managed);
    let lost = managed.filter(|it| object(it).is_some_and(|object| !kept.contains(&object)));
    lost.map(|it| format!("the object of {} is no longer tracked; `stack history` keeps the earlier state", it.urn))
        .collect()
}
