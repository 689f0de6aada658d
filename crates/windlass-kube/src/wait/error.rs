//! How a wait ends badly.

use std::fmt;
use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;

use crate::{Error, ObjectRef};

/// Its text is the whole explanation. It quotes the cluster's messages and logs: mask it.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct WaitError {
    pub kind: WaitErrorKind,
    /// The object as it was last seen. [`Waiter::until_ready`](super::Waiter::until_ready) always has one.
    pub last_seen: Option<Value>,
    message: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum WaitErrorKind {
    TimedOut,
    /// The object will not become ready unless it is changed.
    Failed,
    /// The object was deleted, or replaced by another of its name, before it was ready.
    Deleted,
    /// The object could not be read.
    Api(Box<Error>),
}

impl WaitError {
    pub(super) fn not_ready(target: &ObjectRef, after: Duration, why: &str) -> Self {
        Self::new(WaitErrorKind::TimedOut, format!("{target} was not ready after {}: {why}", spell(after)))
    }

    pub(super) fn not_gone(target: &ObjectRef, after: Duration, why: &str) -> Self {
        Self::new(WaitErrorKind::TimedOut, format!("{target} was not gone after {}: {why}", spell(after)))
    }

    pub(super) fn failed(target: &ObjectRef, why: &str) -> Self {
        Self::new(WaitErrorKind::Failed, format!("{target} will not become ready: {why}"))
    }

    pub(super) fn deleted(target: &ObjectRef, last_seen: &Value) -> Self {
        let hint = match last_seen["spec"]["ttlSecondsAfterFinished"] {
            Value::Null => "",
            _ => "; if it had finished, raise its `ttlSecondsAfterFinished` so that its outcome can be seen",
        };
        Self::new(WaitErrorKind::Deleted, format!("{target} was deleted before it became ready{hint}"))
    }

    pub(super) fn api(target: &ObjectRef, error: Error) -> Self {
        let message = format!("cannot wait for {target}: {error}");
        Self::new(WaitErrorKind::Api(Box::new(error)), message)
    }

    fn new(kind: WaitErrorKind, message: String) -> Self {
        Self { kind, last_seen: None, message }
    }

    pub(super) fn seen(self, object: &Value) -> Self {
        Self { last_seen: Some(object.clone()), ..self }
    }

    /// Adds each detail on indented lines of its own.
    pub(super) fn with_details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        for detail in details {
            self.message.push_str("\n  ");
            self.message.push_str(&detail.replace('\n', "\n  "));
        }
        self
    }
}

/// Leaves out the object, which may be a Secret.
impl fmt::Debug for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitError").field("kind", &self.kind).field("message", &self.message).finish_non_exhaustive()
    }
}

fn spell(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
}
