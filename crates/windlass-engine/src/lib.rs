//! The planner, the executor and their events.
//!
//! A [`Program`] registers resources with a [`Monitor`]. The planner picks a step for each, the executor carries it out
//! through a [`Provider`], a [`Store`] journals it, and an [`Event`] tells the display. [`run`] ties them together.

mod aliases;
mod assets;
mod builtin;
mod callbacks;
mod calls;
mod children;
mod consent;
mod declare;
mod deploy;
mod event;
mod execute;
mod family;
mod findings;
mod goal;
mod journal;
mod ledger;
mod planner;
mod program;
mod provider;
mod prune;
mod records;
mod refresh;
mod registry;
mod rehearse;
mod run;
mod selection;
mod store;
mod survey;
#[cfg(test)]
mod tests;

pub use assets::hash_assets;
pub use builtin::StackReader;
pub use callbacks::{Hook, HookCall, HookPoint, HookedOperation, InvokeTransform, NamedHook, Transform};
pub use event::{Event, Reporter, Severity, Stream};
pub use findings::{Examination, Finding, FindingKind, Findings, Located, SourcePosition};
pub use program::{
    Alias, AliasParent, Called, Config, Import, Invocation, InvokeError, Monitor, Origins, Placement, Program,
    ProgramError, Reading, Refused, Registered, Registration, Submitted,
};
pub use provider::{
    Cascade, Checked, Deletion, Diff, Doomed, FailureKind, Found, Identity, NotReady, Observation, Provider,
    ProviderError, ProviderHost, Review, StartRequest, Started, Transition, Written,
};
pub use run::{Operation, Outcome, Settings, Verdict, run};
pub use selection::{PatternError, Selection, UrnPattern};
pub use store::{Store, StoreError};
pub use survey::{Condition, Sighting, UnknownResource, survey};
