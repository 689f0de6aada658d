//! Moves fields from one manager to another.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{ApplyOptions, Cluster, Error, ObjectRef, Result, fields};

/// Rewriting the managers is a conditional patch, which loses to any controller that writes in between.
const ATTEMPTS: u64 = 20;
/// Grows with each attempt, so that a rollout's burst of writes has time to pass.
const PAUSE_MILLIS: u64 = 50;

impl Cluster {
    /// Makes `manager` the only owner of what it has applied. `object` is a recent state, and the result the new one.
    pub async fn take_over(&self, target: &ObjectRef, object: Value, manager: &str) -> Result<Value> {
        self.rewrite_managers(target, object, manager, |object| fields::takeover_patch(object, manager)).await
    }

    /// Gives `manager` what its predecessors own, so that its next apply removes what it leaves out. `inherited` is a
    /// call of [`fields::inherited`].
    pub async fn inherit(
        &self,
        target: &ObjectRef,
        object: Value,
        manager: &str,
        inherited: impl Fn(&Value) -> Option<Value>,
    ) -> Result<Value> {
        let patch = |object: &Value| inherited(object).as_ref().map(fields::inheriting_patch);
        self.rewrite_managers(target, object, manager, patch).await
    }

    /// Gives up every field of `manager`. Those that nobody else owns are removed, or go back to their defaults.
    pub async fn release(&self, target: &ObjectRef, uid: Option<&str>, manager: &str) -> Result<Value> {
        let nothing = json!({"metadata": {"uid": uid}});
        self.apply_repairing(target, &nothing, ApplyOptions { manager, force: false, dry_run: false }).await
    }

    async fn rewrite_managers(
        &self,
        target: &ObjectRef,
        mut object: Value,
        manager: &str,
        patch: impl Fn(&Value) -> Option<Value>,
    ) -> Result<Value> {
        let (uid, mut attempts) = (object["metadata"]["uid"].clone(), 1);
        loop {
            let Some(patch) = patch(&object) else { return Ok(object) };
            match self.json_patch(target, &patch, manager).await {
                Err(Error::Conflict { .. }) if attempts < ATTEMPTS => attempts += 1,
                result => return result,
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..PAUSE_MILLIS * attempts))).await;
            object = self.get(target).await?.ok_or_else(|| Error::NotFound { object: target.to_string() })?;
            if object["metadata"]["uid"] != uid {
                return Err(Error::UidMismatch { object: target.to_string() });
            }
        }
    }
}
