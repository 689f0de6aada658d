//! The command that starts a Node program.

use tokio::process::Command;

use super::Site;
use crate::{LaunchError, NodeOptions};

pub(super) fn command(site: &Site<'_>, options: &NodeOptions) -> Result<Command, LaunchError> {
    let launcher = site.write_script("launcher.cjs", include_str!("../../launchers/launcher.cjs"))?;
    let mut command = site.command("node");
    command.args(&options.arguments).arg(launcher);
    command.env("PULUMI_NODEJS_TYPESCRIPT", options.typescript.to_string());
    command.envs(options.tsconfig.iter().map(|path| ("PULUMI_NODEJS_TSCONFIG_PATH", path)));
    // The bundled ts-node's cache ignores imported files, so it lets type errors and stale constants through.
    command.env("TS_NODE_CACHE", "false");
    // Inherited from a program that runs us, these would outrank the absence of their flags.
    command.env_remove("PULUMI_NODEJS_DRY_RUN").env_remove("PULUMI_NODEJS_SYNC");
    Ok(command)
}
