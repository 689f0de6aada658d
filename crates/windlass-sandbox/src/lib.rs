//! A local Kubernetes control plane with a simulated node.
//!
//! The caller (the *owner*) finds the programs and starts a *supervisor*: another process, which calls [`serve`].
//! The supervisor runs etcd, the API server, the controller manager and the scheduler as its children and plays the
//! node itself. Being a process apart lets it clean up after an owner that was killed.
//!
//! Every function here blocks, and none needs an async runtime.

mod conda;
mod error;
mod lasting;
mod layout;
mod node;
mod options;
mod owner;
mod programs;
mod protocol;
mod supervisor;
mod throwaway;
mod version;

pub use conda::{install_kubectl, install_package};
pub use error::Error;
pub use lasting::{down, up};
pub use options::{Options, Progress};
pub use programs::Programs;
pub use supervisor::serve;
pub use throwaway::Sandbox;
pub use version::{InvalidVersion, Version};
pub use windlass_tools::default_cache;
