//! `stack export`.

use std::path::Path;

use windlass_kubernetes::to_pulumi;

use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

pub fn run(
    workspace: &Workspace,
    file: Option<&Path>,
    version: Option<u64>,
    show_secrets: bool,
    console: &Console,
) -> Result<(), Error> {
    let stack = workspace.existing_stack()?;
    let keyring = show_secrets.then(|| workspace.keyring(&stack, console));
    let deployment = match version {
        Some(version) => workspace.backend()?.export_version(&stack, version, keyring.as_ref(), to_pulumi)?,
        None => workspace.backend()?.export(&stack, keyring.as_ref(), to_pulumi)?,
    };
    match file {
        Some(file) => stdio::write_file(file, deployment.trim_end()),
        None => stdio::write_line(deployment.trim_end()),
    }
}
