//! The planner, the executor and their events.
//!
//! A [`Program`] registers resources with a [`Monitor`]. The planner picks a step for each, the executor carries it out
//! through a [`Provider`], a [`Store`] journals it, and an [`Event`] tells the display. [`run`] ties them together.

mod aliases;
mod declare;
mod deploy;
mod event;
mod execute;
mod journal;
mod ledger;
mod planner;
mod program;
mod provider;
mod prune;
mod redact;
mod refresh;
mod registry;
mod run;
mod store;
#[cfg(test)]
mod tests;

pub use event::{Event, Reporter, Severity, Stream};
pub use program::{
    Alias, AliasParent, Config, Import, Invocation, InvokeError, Monitor, Placement, Program, ProgramError, Reading,
    Refused, Registered, Registration, Submitted,
};
pub use provider::{
    Checked, Deletion, Diff, FailureKind, Found, Identity, NotReady, Observation, Provider, ProviderError,
    ProviderHost, StartRequest, Started, Transition, Written,
};
pub use run::{Operation, Outcome, Settings, Verdict, run};
pub use store::{Store, StoreError};
