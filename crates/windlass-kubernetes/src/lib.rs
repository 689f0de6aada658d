//! The engine's built-in Kubernetes provider.
//!
//! [`Host`] reads a provider's settings and picks one of three implementations, once: a live cluster, a cluster that
//! cannot be contacted, or a folder to render into.

mod annotations;
mod compare;
mod components;
mod detached;
mod host;
mod immutable;
mod inputs;
mod invoke;
mod live;
mod migration;
mod outputs;
mod predict;
mod printout;
mod release;
mod render;
mod rollout;
mod scopes;
mod settings;
mod token;

pub use host::{Host, HostOptions, pinned_namespace};
pub use migration::{from_pulumi, to_pulumi};
pub use printout::Printout;
