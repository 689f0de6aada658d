//! What a program's `StackReference` reads: the outputs of another stack in the same backend.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use windlass_engine::{Reporter, StackReader};
use windlass_model::{Map, Value};
use windlass_pulumi::ORGANIZATION;
use windlass_state::{Backend, Error as StateError, Keyring, StackName};

use crate::error::Error;
use crate::passphrase;
use crate::stdio::Console;
use crate::workspace::Workspace;

/// Lasts for a whole command, so that a passphrase is asked for once.
pub struct OtherStacks {
    backend: Backend,
    /// For a name that gives none.
    project: String,
    new_keyring: Box<dyn Fn(&StackName) -> Keyring + Send + Sync>,
    keyrings: Mutex<HashMap<StackName, Keyring>>,
}

impl OtherStacks {
    pub fn new(workspace: &Workspace, own: &StackName, console: &Console) -> Result<Arc<Self>, Error> {
        let (folder, console) = (workspace.passphrase_folder(), console.clone());
        Ok(Arc::new(Self {
            backend: workspace.backend()?,
            project: own.project().to_owned(),
            new_keyring: Box::new(move |stack| {
                passphrase::keyring(folder.join(stack.project()).join(stack.stack()), console.clone())
            }),
            keyrings: Mutex::default(),
        }))
    }

    pub fn reader(self: &Arc<Self>, reporter: &Reporter) -> Arc<dyn StackReader> {
        Arc::new(Reader { stacks: self.clone(), reporter: reporter.clone() })
    }

    /// A backend has one organization, so a program that was written for a named one need not change.
    fn parse(&self, name: &str) -> Result<StackName, StateError> {
        match name.split('/').collect::<Vec<_>>()[..] {
            [_, project, stack] => StackName::new(project, stack),
            [_, stack] => StackName::new(&self.project, stack),
            _ => StackName::new(&self.project, name),
        }
    }

    fn keyring(&self, stack: &StackName) -> Keyring {
        let mut keyrings = self.keyrings.lock().unwrap_or_else(PoisonError::into_inner);
        keyrings.entry(stack.clone()).or_insert_with(|| (self.new_keyring)(stack)).clone()
    }

    fn outputs(&self, name: &str, reporter: &Reporter) -> Result<Map, StateError> {
        let stack = self.parse(name)?;
        let mut outputs = self.backend.read_sealed(&stack)?.outputs().cloned().unwrap_or_default();
        if !outputs.values().any(Value::contains_secret) {
            return Ok(outputs);
        }
        reporter.info(format!("opening the secret outputs of the stack '{name}'"));
        match self.backend.read(&stack, &self.keyring(&stack)) {
            Ok(snapshot) => outputs = snapshot.outputs().cloned().unwrap_or_default(),
            Err(StateError::Secret(cause)) => {
                reporter.warn(format!("the secret outputs of the stack '{name}' are left out: {cause}"));
                outputs.retain(|_, value| !value.contains_secret());
            }
            Err(error) => return Err(error),
        }
        reporter.conceal(outputs.values());
        Ok(outputs)
    }
}

#[derive(Clone)]
struct Reader {
    stacks: Arc<OtherStacks>,
    reporter: Reporter,
}

#[async_trait]
impl StackReader for Reader {
    async fn outputs(&self, name: &str) -> Result<Map, String> {
        let (Self { stacks, reporter }, text) = (self.clone(), name.to_owned());
        match tokio::task::spawn_blocking(move || stacks.outputs(&text, &reporter)).await {
            Ok(Ok(outputs)) => Ok(outputs),
            Ok(Err(StateError::NotFound(_))) => {
                Err(format!("unknown stack '{name}'; one of another project is named {ORGANIZATION}/PROJECT/STACK"))
            }
            Ok(Err(error)) => Err(format!("cannot read the stack '{name}': {error}")),
            Err(error) => Err(format!("cannot read the stack '{name}': {error}")),
        }
    }
}
