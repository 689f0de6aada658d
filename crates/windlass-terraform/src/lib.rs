//! The Kubernetes provider for Terraform and OpenTofu: a stand-in for `hashicorp/kubernetes`. See `docs/terraform.md`.

pub mod context;
pub mod diagnostic;
pub mod private;
pub mod registry;
pub mod resource;
pub mod schema;
mod typed;
pub mod value;
