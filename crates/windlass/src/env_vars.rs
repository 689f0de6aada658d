//! The environment variables that the command line reads.

use std::env;
use std::path::PathBuf;

/// Holds state, selected stacks and generated passphrases.
pub const HOME: &str = "WINDLASS_HOME";
/// How long a remote lock outlives a run that was killed.
pub const LEASE: &str = "WINDLASS_LEASE";
pub const LOCK_WAIT: &str = "WINDLASS_LOCK_WAIT";
pub const ALLOW_CASCADE: &str = "WINDLASS_ALLOW_CASCADE";
pub const CONTINUE_ON_ERROR: &str = "PULUMI_CONTINUE_ON_ERROR";
/// For the Terraform provider alone.
pub const OVERRULE: &str = "WINDLASS_OVERRULE";
/// A folder with etcd and the Kubernetes servers, for the sandbox to use instead of installing them.
pub const SANDBOX_BIN: &str = "WINDLASS_SANDBOX_BIN";
pub const SWITCH_CLUSTER: &str = "WINDLASS_SWITCH_CLUSTER";

pub const BACKEND_URL: &str = "PULUMI_BACKEND_URL";
pub const STACK: &str = "PULUMI_STACK";
pub const PASSPHRASE: &str = "PULUMI_CONFIG_PASSPHRASE";
pub const PASSPHRASE_FILE: &str = "PULUMI_CONFIG_PASSPHRASE_FILE";
pub const PARALLEL: &str = "PULUMI_PARALLEL";
pub const RUN_PROGRAM: &str = "PULUMI_RUN_PROGRAM";
pub const SKIP_CONFIRMATIONS: &str = "PULUMI_SKIP_CONFIRMATIONS";
/// `PULUMI_OPTION_SKIP_PREVIEW` stands for `--skip-preview`, and so on for every flag.
pub const OPTION_PREFIX: &str = "PULUMI_OPTION_";

/// Set for the program under `up --sandbox`.
pub const KUBECONFIG: &str = "KUBECONFIG";
pub const CI: &str = "CI";
pub const TERM: &str = "TERM";

/// An empty variable counts as unset.
pub fn text(name: &str) -> Option<String> {
    path(name).map(|value| value.to_string_lossy().into_owned())
}

pub fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn is_on(name: &str) -> bool {
    text(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
}

pub fn home() -> Option<PathBuf> {
    path(HOME).or_else(|| Some(env::home_dir()?.join(".windlass")))
}
