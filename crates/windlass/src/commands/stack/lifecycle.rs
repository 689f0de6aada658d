//! `stack init`, `select`, `unselect` and `rm`.

use crate::args::Locking;
use crate::commands::config;
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;
use crate::{automation, display};

#[derive(clap::Args)]
pub struct Remove {
    /// The same as --stack
    pub name: Option<String>,
    /// Remove it even if it has resources, which are then abandoned
    #[arg(short, long)]
    force: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Keep the stack's configuration file
    #[arg(long)]
    preserve_config: bool,
    #[command(flatten)]
    locking: Locking,
}

pub fn init(workspace: &Workspace, select: bool) -> Result<(), Error> {
    let stack = workspace.stack()?;
    if workspace.project().is_ok() {
        workspace.require_project_of(&stack)?;
    }
    // The Automation API makes a stack whenever it finds none, and nobody would read a warning.
    if automation::is_named_pulumi()
        && !workspace.backend()?.exists(&stack)?
        && let Some(path) = workspace.pulumi_state(&stack)?
    {
        return Err(Error::Failed(format!(
            "Pulumi keeps this stack in {path}; take it over with `windlass stack migrate`, or start afresh with \
             `windlass stack init`"
        )));
    }
    workspace.backend()?.create(&stack)?;
    if let Some(path) = workspace.pulumi_state(&stack)? {
        display::print_warning(format!(
            "Pulumi has a stack of this name in {path}; the new one has none of its resources"
        ));
    }
    if select && workspace.project_of(&stack).is_some() {
        workspace.select(&stack)?;
    }
    stdio::write_line(&format!("Created stack '{}'", stack.stack()))
}

pub fn init_as_copy(workspace: &Workspace, source: &str, select: bool, console: &Console) -> Result<(), Error> {
    let source = workspace.parse_stack(source)?;
    workspace.require_project_of(&source)?;
    if !workspace.backend()?.exists(&source)? {
        return Err(workspace.no_stack(&source)?);
    }
    init(workspace, select)?;
    config::copy_all(workspace, source, workspace.stack()?, console)
}

pub fn select(workspace: &Workspace, create: bool) -> Result<(), Error> {
    if workspace.is_app() {
        return Err(Error::Usage("an app has no selected stack; pass --stack to each command".to_owned()));
    }
    match workspace.existing_stack() {
        Err(Error::NoStack { .. }) if create && workspace.trace_of(&workspace.stack()?)?.is_none() => {
            init(workspace, true)
        }
        stack => workspace.select(&stack?),
    }
}

pub fn unselect(workspace: &Workspace) -> Result<(), Error> {
    stdio::write_line(if workspace.unselect()?.is_some() { "Stack was unselected" } else { "No stack was selected" })
}

pub async fn rm(workspace: &Workspace, remove: &Remove, console: &Console) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    let name = stack.stack();
    if console.needs_confirmation(remove.yes)?
        && stdio::ask(&format!("This will permanently remove the '{name}' stack. Type its name to confirm:"))? != name
    {
        return Err(Error::Failed("confirmation declined".to_owned()));
    }
    let backend = workspace.backend()?;
    // Pulumi may still need the file for the stack that this one was copied from.
    let keep_config = remove.preserve_config || backend.origin(&stack).is_ok_and(|origin| origin.is_some());
    backend.remove(&stack, remove.force, remove.locking.wait()).await?;
    workspace.forget(&stack, keep_config)?;
    stdio::write_line(&format!("Stack '{name}' has been removed!"))
}
