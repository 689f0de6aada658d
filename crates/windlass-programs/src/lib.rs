//! Programs that need no SDK.

mod manifests;
mod order;
mod submit;
mod yaml;

pub use manifests::{Destination, LoadError, Manifests};
pub use order::OrderError;
pub use submit::{Ordered, position_of, registration_of};
pub use yaml::{YamlError, YamlProgram};
