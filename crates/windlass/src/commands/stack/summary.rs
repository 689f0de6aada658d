//! `stack` with no subcommand.

use super::{format_time, output, short_name};
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

// clap names a group after its struct, and `stack` has an `Args` of its own.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Show each resource's id
    #[arg(short = 'i', long)]
    show_ids: bool,
    /// Show each resource's URN
    #[arg(short = 'u', long)]
    show_urns: bool,
    /// Show secret outputs in clear
    #[arg(long)]
    pub show_secrets: bool,
    /// Print only the stack's name
    #[arg(long)]
    show_name: bool,
}

pub fn run(workspace: &Workspace, show: &Args, console: &Console) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    if show.show_name {
        return stdio::write_line(&short_name(workspace, &stack));
    }
    let backend = workspace.backend()?;
    let outputs = output::read(workspace, show.show_secrets, console)?;
    let updated = backend.summary(&stack)?.last_update.map_or("never".to_owned(), format_time);
    stdio::write_line(&format!("Current stack is {}:\n    Last updated: {updated}", short_name(workspace, &stack)))?;

    let state = backend.read_sealed(&stack)?;
    stdio::write_line(&format!("\nCurrent stack resources ({}):", state.resources().len()))?;
    let rows = state.resources().map(|resource| {
        let urn = show.show_urns.then(|| format!("\n        URN: {}", resource.urn));
        let id = resource.id.as_ref().filter(|_| show.show_ids).map(|id| format!("\n        ID: {id}"));
        [
            resource.urn.type_token().to_owned(),
            [resource.urn.name().to_owned()].into_iter().chain(urn).chain(id).collect(),
        ]
    });
    match rows.collect::<Vec<_>>() {
        rows if rows.is_empty() => stdio::write_line("    No resources currently in this stack")?,
        rows => stdio::write_table("    ", ["TYPE", "NAME"], rows)?,
    }
    stdio::write_line("")?;
    output::print(&outputs, None, false)
}
