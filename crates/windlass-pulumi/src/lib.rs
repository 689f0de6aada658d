//! Pulumi's wire protocol, language launchers, and project and stack files.

mod program;
pub mod project;
mod spec;

pub use program::{LaunchError, SdkProgram, install};
pub use spec::{NodeOptions, ProgramSpec, PythonOptions, Runtime, RuntimeError};
