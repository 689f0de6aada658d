//! Programs that need no SDK.

mod manifests;
mod order;
mod yaml;

pub use manifests::{LoadError, Manifests};
pub use order::OrderError;
pub use yaml::{YamlError, YamlProgram};
