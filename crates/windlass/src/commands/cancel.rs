//! `windlass cancel`: asks the run that holds a stack's lock to stop, wherever it runs.

use std::time::Duration;

use crate::args::Target;
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

/// A run stops within five seconds of hearing of it, so one that takes this long is suspended or stuck.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The same as --stack
    #[arg(conflicts_with = "stack")]
    name: Option<String>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(Args { name, yes, target }: Args, console: &Console) -> Result<(), Error> {
    let workspace = Workspace::new(&Target { stack: name.or(target.stack), ..target })?;
    let stack = workspace.existing_stack()?;
    let name = stack.stack();
    // As in Pulumi, a script needs no --yes for this.
    let asks = console.is_interactive() && console.needs_confirmation(yes)?;
    if asks && !stdio::confirm(&format!("Stop the run that holds the stack '{name}'?"))? {
        return Err(Error::Failed("confirmation declined".to_owned()));
    }
    stdio::write_line(&match workspace.backend()?.cancel(&stack, PATIENCE).await? {
        Some(holder) => format!("The currently running update for '{name}' has been canceled! It was run by {holder}."),
        None => format!("No update of '{name}' is running."),
    })
}
