//! A set of manifest files as a program.

mod load;
mod submit;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use async_trait::async_trait;
use windlass_engine::{Monitor, Program, ProgramError};
use windlass_kube::manifest::Object;
use windlass_model::Value;

use crate::order;
pub use load::LoadError;

#[derive(Debug)]
pub struct Manifests {
    objects: Vec<Object>,
}

impl Manifests {
    /// Reads and checks everything, so that a bad file applies nothing. Each path is a file, a folder, or `-` for
    /// `stdin`, and must hold an object.
    pub fn load(paths: &[impl AsRef<Path>], stdin: impl Read) -> Result<Self, LoadError> {
        let objects = load::objects(paths, stdin)?;
        order::check(&objects)?;
        Ok(Self { objects })
    }

    /// Whether the state will hold a secret, and so needs a passphrase.
    pub fn has_secrets(&self) -> bool {
        self.objects.iter().any(|object| object.group().is_empty() && object.kind() == "Secret")
    }
}

#[async_trait]
impl Program for Manifests {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        let namespace = monitor.settings().config.get("kubernetes:namespace").and_then(Value::as_str);
        let edges = order::order(&self.objects, namespace.filter(|namespace| !namespace.is_empty()))
            .map_err(|error| ProgramError::Failed(error.to_string()))?;
        tokio::select! {
            biased;
            () = monitor.stopping() => Err(ProgramError::Reported),
            result = submit::all(&monitor, &self.objects, &edges) => result,
        }
    }
}
