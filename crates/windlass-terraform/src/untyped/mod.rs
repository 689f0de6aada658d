//! The resources and data sources that work with any kind.

mod field;
mod manifest;
mod openapi;
mod overlay;
mod shape;
mod sources;
#[cfg(test)]
mod tests;
mod waiting;

pub use openapi::Shapes;

use crate::registry::Registry;

/// Upstream's default, so that what it applied is ours already.
const DEFAULT_MANAGER: &str = "Terraform";

pub fn register(registry: &mut Registry) {
    registry.add_resource("kubernetes_manifest", manifest::Manifest);
    registry.add_resource("kubernetes_labels", overlay::Overlay::Labels);
    registry.add_resource("kubernetes_annotations", overlay::Overlay::Annotations);
    registry.add_resource("kubernetes_config_map_v1_data", overlay::Overlay::ConfigMapData);
    registry.add_data_source("kubernetes_resource", sources::One);
    registry.add_data_source("kubernetes_resources", sources::Many);
}
