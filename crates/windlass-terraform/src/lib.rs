//! The Kubernetes provider for Terraform and OpenTofu: a stand-in for `hashicorp/kubernetes`. See `docs/terraform.md`.

mod config;
pub mod context;
pub mod diagnostic;
mod functions;
pub mod lifecycle;
pub mod pattern;
mod private;
pub mod registry;
pub mod resource;
pub mod schema;
mod server;
mod typed;
mod untyped;
pub mod value;

pub use context::Consent;
pub use server::{Plugin, ServeError, is_plugin_process};
