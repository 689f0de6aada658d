//! A set of manifest files as a program.

mod load;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use async_trait::async_trait;
use windlass_engine::{Monitor, Program, ProgramError, Registration};
use windlass_kube::manifest::Object;
use windlass_model::{STACK_TYPE, Value, map_from_json};

use crate::{Ordered, order, registration_of};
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
        let ordered = Ordered::new(&self.objects, namespace.filter(|namespace| !namespace.is_empty()))
            .map_err(|error| ProgramError::Failed(error.to_string()))?;
        let submit = async {
            let root = monitor.register(root(&monitor)).await?.urn;
            let registration = |index: usize| {
                let object = &self.objects[index];
                let inputs = map_from_json(object.body().clone());
                Registration { inputs, ..registration_of(object, object.namespace(), &root) }
            };
            ordered.submit(&monitor, registration).await
        };
        tokio::select! {
            biased;
            () = monitor.stopping() => Err(ProgramError::Reported),
            result = submit => result.map(drop).map_err(|_| ProgramError::Reported),
        }
    }
}

fn root(monitor: &Monitor) -> Registration {
    let settings = monitor.settings();
    let name = format!("{}-{}", settings.project, settings.stack);
    Registration { type_token: STACK_TYPE.to_owned(), name, ..Registration::default() }
}
