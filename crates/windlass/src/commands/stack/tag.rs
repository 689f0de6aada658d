//! `stack tag`.

use clap::Subcommand;
use serde_json::json;

use crate::args::Locking;
use crate::error::Error;
use crate::stdio;
use crate::workspace::Workspace;

#[derive(Subcommand)]
pub enum Command {
    /// Print one tag's value
    Get {
        /// The tag
        name: String,
    },
    /// List the tags
    #[command(alias = "list")]
    Ls {
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Set a tag
    Set {
        /// The tag
        name: String,
        /// Its value
        value: String,
        #[command(flatten)]
        locking: Locking,
    },
    /// Remove a tag
    #[command(aliases = ["remove", "delete"])]
    Rm {
        /// The tag
        name: String,
        #[command(flatten)]
        locking: Locking,
    },
}

pub async fn run(workspace: &Workspace, command: Command) -> Result<(), Error> {
    let (stack, backend) = (workspace.existing_stack()?, workspace.backend()?);
    match command {
        Command::Get { name } => {
            let missing = || {
                Error::hinted(
                    format!("stack tag '{name}' not found for stack '{}'", stack.stack()),
                    "`windlass stack tag ls` lists the tags",
                )
            };
            stdio::write_line(backend.tags(&stack)?.get(&name).ok_or_else(missing)?)
        }
        Command::Ls { json: true } => stdio::write_json(&json!(backend.tags(&stack)?)),
        Command::Ls { json: false } => {
            stdio::write_table("", ["NAME", "VALUE"], backend.tags(&stack)?.into_iter().map(Into::into).collect())
        }
        Command::Set { name, value, locking } => Ok(backend.set_tag(&stack, name, Some(value), locking.wait()).await?),
        Command::Rm { name, locking } => Ok(backend.set_tag(&stack, name, None, locking.wait()).await?),
    }
}
