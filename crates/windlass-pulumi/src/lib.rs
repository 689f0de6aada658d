//! Pulumi's wire protocol, language launchers, and project and stack files.

pub mod automation;
mod error;
mod language;
mod monitor;
mod own_user;
pub mod plugin;
mod process;
mod program;
pub mod project;
mod spec;
mod wire;

pub use error::LaunchError;
pub use program::{SdkProgram, install};
pub use spec::{GoOptions, NodeOptions, ProgramSpec, PythonOptions, Runtime, RuntimeError};
pub use wire::{ORGANIZATION, PROTOCOL_DESCRIPTORS};
