//! Programs that need no SDK.

mod manifests;
mod order;

pub use manifests::{LoadError, Manifests};
pub use order::OrderError;
