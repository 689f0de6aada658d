//! Runs Helm (3 and 4) and Kustomize.
//!
//! Start with [`Tools`]: [`Tools::helm`] gives a [`Helm`], which [fetches](Helm::fetch) a [`Chart`] and
//! [renders](Helm::render) it, and [`Tools::kustomize`] builds a kustomization.
//!
//! Passwords and values reach the programs in private files. Helm never sees a kubeconfig of the user's: it reaches a
//! cluster only through a gateway on loopback, which sends its requests over our own connection.

mod capabilities;
mod chart;
mod digest;
mod error;
mod gateway;
mod helm;
mod kustomize;
mod origin;
mod post_renderer;
mod record;
mod release;
mod render;
mod repository;
mod run;
mod tools;
mod values;

pub use capabilities::Capabilities;
pub use chart::{Chart, ChartSource, Metadata};
pub use error::{Error, Result};
pub use helm::{Helm, HelmSettings};
pub use kustomize::Kustomization;
pub use post_renderer::PostRenderer;
pub use record::{History, Record, Status};
pub use release::{Action, Deploy, Waiting};
pub use render::{Hook, Manifests, RESOURCE_POLICY, Render, Rendered, is_keep_policy};
pub use repository::Repository;
pub use run::Content;
pub use tools::{HELM_VARIABLE, HELM_VERSION, KUSTOMIZE_VARIABLE, KUSTOMIZE_VERSION, Tools};
pub use values::{SetForm, Values};
