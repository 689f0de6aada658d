//! The sandbox itself.

mod lifecycle;
mod node;
#[cfg(target_os = "linux")]
mod processes;
mod webhooks;
