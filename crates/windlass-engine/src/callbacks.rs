//! Code in the program that the engine calls back: transforms and hooks.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use windlass_model::{Resource, Urn};

use crate::run::{Halt, Run};
use crate::{Invocation, Registration, Verdict};

const MOST_RETRIES: usize = 100;

/// Rewrites a registration's inputs and options. Its type, name and parent stay as they were.
#[async_trait]
pub trait Transform: Debug + Send + Sync {
    async fn apply(&self, registration: Registration) -> Result<Registration, String>;
}

#[async_trait]
pub trait InvokeTransform: Send + Sync {
    async fn apply(&self, invocation: Invocation) -> Result<Invocation, String>;
}

#[async_trait]
pub trait Hook: Send + Sync {
    /// Only an error hook returns `true`, to have the operation tried again.
    async fn call(&self, call: HookCall<'_>) -> Result<bool, String>;
}

#[derive(Clone)]
pub struct NamedHook {
    pub hook: Arc<dyn Hook>,
    pub in_previews: bool,
    /// Its failure is only a warning.
    pub ignore_errors: bool,
}

#[derive(Clone, Copy)]
pub struct HookCall<'a> {
    pub operation: HookedOperation,
    pub old: Option<&'a Resource>,
    /// It has outputs only after the operation.
    pub new: Option<&'a Resource>,
    /// For an error hook, the failures so far, the newest first.
    pub errors: &'a [String],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookedOperation {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookPoint {
    Before(HookedOperation),
    After(HookedOperation),
    OnError,
}

impl HookPoint {
    /// Its key in [`windlass_model::ResourceOptions::hooks`], which is its name in Pulumi's state.
    pub fn name(self) -> &'static str {
        use HookedOperation::{Create, Delete, Update};
        match self {
            Self::Before(Create) => "BeforeCreate",
            Self::After(Create) => "AfterCreate",
            Self::Before(Update) => "BeforeUpdate",
            Self::After(Update) => "AfterUpdate",
            Self::Before(Delete) => "BeforeDelete",
            Self::After(Delete) => "AfterDelete",
            Self::OnError => "OnError",
        }
    }
}

impl<'a> HookCall<'a> {
    pub(crate) fn new(operation: HookedOperation, old: Option<&'a Resource>, new: Option<&'a Resource>) -> Self {
        Self { operation, old, new, errors: &[] }
    }

    /// The resource whose options bind the hooks.
    pub fn subject(&self) -> Option<&'a Resource> {
        self.new.or(self.old)
    }
}

#[derive(Default)]
pub(crate) struct Callbacks {
    pub stack_transforms: Vec<Arc<dyn Transform>>,
    pub invoke_transforms: Vec<Arc<dyn InvokeTransform>>,
    /// Those of a remote component, until its provider registers it.
    pub held_transforms: HashMap<Urn, Vec<Arc<dyn Transform>>>,
    pub hooks: HashMap<String, NamedHook>,
}

#[derive(Default)]
pub(crate) struct SharedCallbacks(Mutex<Callbacks>);

impl SharedCallbacks {
    pub fn lock(&self) -> MutexGuard<'_, Callbacks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Run {
    /// Applies the resource's own transforms, its ancestors' going upwards, and then the stack's. The result holds
    /// those that its children inherit.
    pub async fn transformed(&self, urn: &Urn, mut registration: Registration) -> Result<Registration, Halt> {
        let mut inherited = self.callbacks.lock().held_transforms.remove(urn).unwrap_or_default();
        inherited.append(&mut registration.transforms);
        if let Some(parent) = &registration.placement.parent {
            inherited.extend(self.ledger().placed(parent, "parent")?.transforms.iter().cloned());
        }
        let of_stack = self.callbacks.lock().stack_transforms.clone();
        for transform in inherited.iter().chain(&of_stack) {
            let result = self.unless_stopped(transform.apply(registration)).await?;
            registration = result.map_err(|error| Halt::Failed(format!("a transform failed: {error}")))?;
        }
        Ok(Registration { transforms: inherited, ..registration })
    }

    /// The hooks to call at `point`. It is an error if the program has not registered one of them.
    pub fn hooks_at(&self, point: HookPoint, resource: &Resource) -> Result<Vec<(String, NamedHook)>, Halt> {
        let names = resource.options.hooks.get(point.name()).filter(|_| !self.settings.rehearsal).into_iter().flatten();
        let find = |name: &String| match self.callbacks.lock().hooks.get(name) {
            Some(hook) => Ok((name.clone(), hook.clone())),
            None => Err(Halt::Failed(format!(
                "its hook `{name}` is not registered. The program must define it until the resource is deleted, and \
                 `destroy` needs --run-program"
            ))),
        };
        let mut hooks = names.map(find).collect::<Result<Vec<_>, _>>()?;
        hooks.retain(|(_, hook)| hook.in_previews || !self.preview);
        Ok(hooks)
    }

    /// Whether any of them asks for a retry.
    async fn call_hooks(&self, point: HookPoint, call: HookCall<'_>) -> Result<bool, Halt> {
        let Some(subject) = call.subject() else { return Ok(false) };
        let mut retry = false;
        for (name, NamedHook { hook, ignore_errors, .. }) in self.hooks_at(point, subject)? {
            match self.unless_stopped(hook.call(call)).await? {
                Ok(again) => retry |= again,
                Err(error) if ignore_errors => {
                    self.reporter_for(&subject.urn).warn(format!("its hook `{name}` failed: {error}"))
                }
                Err(error) => return Err(Halt::Failed(format!("its hook `{name}` failed: {error}"))),
            }
        }
        Ok(retry)
    }

    /// A failure stops the step.
    pub async fn before_hooks(&self, call: HookCall<'_>) -> Result<(), Halt> {
        self.call_hooks(HookPoint::Before(call.operation), call).await.map(drop)
    }

    /// A failure fails the run, but not the step: that has happened.
    pub async fn after_hooks(&self, call: HookCall<'_>) {
        if let Err(Halt::Failed(message)) = self.call_hooks(HookPoint::After(call.operation), call).await {
            self.fail(Verdict::ResourceFailed, call.subject().map(|subject| &subject.urn), &message);
        }
    }

    /// Tells the error hooks of one more failure, and returns whether to try again.
    pub async fn wants_retry(&self, call: HookCall<'_>, errors: &mut Vec<String>, error: &str) -> bool {
        errors.insert(0, error.to_owned());
        let Some(subject) = call.subject().filter(|_| errors.len() <= MOST_RETRIES) else { return false };
        let reporter = self.reporter_for(&subject.urn);
        match self.call_hooks(HookPoint::OnError, HookCall { errors, ..call }).await {
            Ok(true) => {
                reporter
                    .warn(format!("trying again, as its error hook asks ({}/{MOST_RETRIES}): {error}", errors.len()));
                return true;
            }
            Err(Halt::Failed(message)) => reporter.warn(message),
            _ => {}
        }
        false
    }
}
