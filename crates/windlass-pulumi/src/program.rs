//! Runs a program on its SDK.

use async_trait::async_trait;
use windlass_engine::{Monitor, Program, ProgramError, Reporter};

use crate::ProgramSpec;

pub struct SdkProgram(#[allow(dead_code)] ProgramSpec);

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("SDK programs cannot run yet")]
    Unavailable,
}

impl SdkProgram {
    pub fn new(spec: ProgramSpec) -> Self {
        Self(spec)
    }
}

#[async_trait]
impl Program for SdkProgram {
    async fn run(&self, _: Monitor) -> Result<(), ProgramError> {
        Err(ProgramError::Failed(LaunchError::Unavailable.to_string()))
    }
}

/// Installs the program's dependencies with its own package manager. Dropping the future ends the package manager.
pub async fn install(_: &ProgramSpec, _: &Reporter) -> Result<(), LaunchError> {
    Err(LaunchError::Unavailable)
}
