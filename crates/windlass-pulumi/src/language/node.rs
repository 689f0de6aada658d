//! The command that starts a Node program.

use tokio::process::Command;

use super::Site;
use crate::{LaunchError, NodeOptions};

const LAUNCHER_MODULES: [(&str, &str); 6] = [
    ("cache-file.cjs", include_str!("../../launchers/cache-file.cjs")),
    ("cached-compiler.cjs", include_str!("../../launchers/cached-compiler.cjs")),
    ("compiler-inputs.cjs", include_str!("../../launchers/compiler-inputs.cjs")),
    ("lazy-imports.cjs", include_str!("../../launchers/lazy-imports.cjs")),
    ("shortcuts.cjs", include_str!("../../launchers/shortcuts.cjs")),
    ("ts-node-cache.cjs", include_str!("../../launchers/ts-node-cache.cjs")),
];

pub(super) fn command(site: &Site<'_>, options: &NodeOptions) -> Result<Command, LaunchError> {
    for (name, text) in LAUNCHER_MODULES {
        site.write_script(name, text)?;
    }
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
