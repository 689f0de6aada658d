//! Reading a stack's past.

use std::collections::BTreeMap;

use windlass_model::{Role, Snapshot, Stage};

use crate::format::{Head, Stored};
use crate::stack::Stack;
use crate::{Ending, Error, Update};

/// Newest first.
pub(crate) fn updates(stack: &Stack) -> Result<Vec<Update>, Error> {
    let (mut head, version) = stack.head()?;
    let is_open = head.updates.last().is_some_and(|last| last.ending.is_none());
    // An update that ends as we look releases the lock too, but it changes the head first.
    if is_open && !stack.is_locked()? && stack.head()?.1 == version {
        // Damage is no reason to hide the history.
        let before = stack.current_snapshot(&head).unwrap_or_else(|_| Stored::empty(head.lineage.clone()));
        let mut after = before.clone();
        let _ = stack.replay(&head, &mut after);
        close_lost_update(&mut head, &before.snapshot, &after.snapshot);
    }
    Ok(head.updates.into_iter().rev().collect())
}

/// The state that an update left, or has reached so far.
pub(crate) fn state_of(stack: &Stack, head: &Head, version: u64) -> Result<Stored, Error> {
    let update = head.updates.iter().find(|update| update.version == version).ok_or(Error::NoSuchVersion(version))?;
    match update.serial {
        None => stack.state(head),
        Some(0) => Ok(Stored::empty(head.lineage.clone())),
        Some(serial) if serial == head.serial() => stack.current_snapshot(head),
        Some(serial) => {
            stack.snapshot(head.snapshots.get(&serial).ok_or(Error::VersionExpired(version))?).map_err(in_the_past)
        }
    }
}

/// Damage that does not touch the current state calls for no restoring.
pub(crate) fn in_the_past(error: Error) -> Error {
    match error {
        Error::Damaged { file, cause } => Error::DamagedHistory { file, cause },
        error => error,
    }
}

/// Ends the entry of an update that never ended it, with the changes that its journal shows. Says if there was one.
pub(crate) fn close_lost_update(head: &mut Head, before: &Snapshot, after: &Snapshot) -> bool {
    let Some(update) = head.updates.last_mut().filter(|update| update.ending.is_none()) else { return false };
    let written =
        after.entries().filter(|(_, new)| new.role == Role::Managed).filter_map(|(id, new)| match before.get(id) {
            _ if new.stage == Stage::Creating => None,
            None => Some("create"),
            Some(old) => (old.modified != new.modified).then_some("update"),
        });
    let deleted = before.entries().filter(|(id, old)| old.role == Role::Managed && after.get(*id).is_none());
    let mut changes = BTreeMap::new();
    for kind in written.chain(deleted.map(|_| "delete")) {
        *changes.entry(kind.to_owned()).or_default() += 1;
    }
    (update.ending, update.changes) = (Some(Ending::Lost), changes);
    true
}
