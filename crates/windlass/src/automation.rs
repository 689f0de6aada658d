//! What changes when Windlass stands in for `pulumi`, and the flags that the Automation API passes.

use std::env;
use std::path::Path;

use clap::Args;
use windlass_pulumi::automation::{Address, EventTarget};

/// The release of Pulumi that Windlass follows. The SDKs refuse an old number, and choose their flags by it.
const PULUMI_VERSION: &str = "v3.260.0";
pub const OWN_VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[derive(Args, Clone)]
pub struct AutomationArgs {
    /// Write the run's events, as JSON lines, to this file or to tcp://127.0.0.1:PORT
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub event_log: Option<EventTarget>,
    /// Run the inline program that the Automation API serves at this address
    #[arg(long, value_name = "ADDRESS", hide = true, conflicts_with = "app")]
    pub client: Option<Address>,
    /// `auto.local` or `auto.inline` under the Automation API
    #[arg(long, value_name = "KIND", hide = true)]
    exec_kind: Option<String>,
    /// The name of the tool that uses the Automation API, which only Pulumi Cloud records
    #[arg(long, value_name = "NAME", hide = true)]
    exec_agent: Option<String>,
}

impl AutomationArgs {
    pub fn is_automated(&self) -> bool {
        self.exec_kind.as_ref().is_some_and(|kind| kind.starts_with("auto."))
    }
}

/// Whether we were started through a link named `pulumi`.
pub fn is_named_pulumi() -> bool {
    env::args_os().next().is_some_and(|program| Path::new(&program).file_name().is_some_and(|name| name == "pulumi"))
}

/// What the `version` command prints.
pub fn version() -> &'static str {
    if is_named_pulumi() { PULUMI_VERSION } else { OWN_VERSION }
}
