//! The resources and data sources that have a schema of their own for one kind.

use crate::registry::Registry;

pub fn register(_registry: &mut Registry) {}
