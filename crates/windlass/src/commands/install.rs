//! `windlass install`.

use tokio_util::sync::CancellationToken;

use crate::args::Target;
use crate::display::{self, ColorChoice, Display};
use crate::error::Error;
use crate::interrupt;
use crate::workspace::{Workspace, YAML_RUNTIME, program_spec};

#[derive(clap::Args)]
pub struct Args {
    /// Pulumi's way to install only plugins, which Windlass does when it first needs each
    #[arg(long, hide = true)]
    no_dependencies: bool,
}

pub async fn run(args: Args) -> Result<(), Error> {
    let workspace = Workspace::new(&Target::default())?;
    if workspace.project()?.runtime.as_deref() == Some(YAML_RUNTIME) {
        display::print_note("A YAML program has no dependencies to install.");
        return Ok(());
    }
    if args.no_dependencies {
        display::print_note("There is nothing else to install: a run downloads each plugin when it first needs it.");
        return Ok(());
    }
    dependencies().await
}

/// Those of the project in the current folder.
pub(super) async fn dependencies() -> Result<(), Error> {
    let spec = program_spec(Workspace::new(&Target::default())?.project()?)?;
    let (reporter, display) = Display::start(display::Options { color: ColorChoice::global(), ..Default::default() });
    let token = CancellationToken::new();
    let install = token.run_until_cancelled(windlass_pulumi::install(&spec, &reporter));
    let result = interrupt::stopping_with(&token, install).await;
    display.close();
    Ok(result.ok_or(Error::Cancelled("install"))??)
}
