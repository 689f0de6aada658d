//! The files in a sandbox's folder that both the owner and the supervisor know, and helpers for such folders.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::error::{Error, IoContext};

/// The [`Plan`](crate::protocol::Plan). The supervisor locks it for as long as it lives, and ends if it is removed.
pub const PLAN: &str = "plan.json";
/// Written last, so it exists only if the sandbox became ready.
pub const KUBECONFIG: &str = "kubeconfig";
pub const AUDIT_LOG: &str = "audit.log";
pub const SUPERVISOR_LOG: &str = "supervisor.log";

pub fn create_private_folder(folder: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).doing_to("create", folder)
}

pub fn remove_folder(folder: &Path) -> Result<(), Error> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.doing_to("remove", folder),
    }
}
