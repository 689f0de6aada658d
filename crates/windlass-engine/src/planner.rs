//! Picks the step for a resource. Pure: all that it knows of the cluster is in its arguments.

use windlass_model::{Change, Map, Op, PropertyPath, Reason, ReplaceOrder, Resource, Stage, Value};

use crate::run::Halt;
use crate::{Diff, Identity};

/// What this run has seen of an old resource's object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Present,
    Terminating,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Write nothing.
    Keep,
    /// Write nothing, and wait until it is ready.
    Await,
    Update,
    Replace,
    /// Its object is gone, so there is nothing to update or delete.
    Recreate,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub action: Action,
    pub reasons: Vec<Reason>,
}

/// The plan for a declaration that stands for the same object as `old`.
pub(crate) fn plan(old: &Resource, new: &Resource, presence: Presence, diff: &Diff) -> Result<Plan, Halt> {
    let mut replace = diff.replace.clone();
    let mut update = diff.update.clone();
    replace.extend(watched_changes(old, new, &diff.changes));
    replace.dedup();
    if old.stage == Stage::Updating {
        update.push(Reason::Interrupted);
    }
    let changed = !(diff.changes.is_empty() && replace.is_empty() && update.is_empty());

    let (action, reasons) = match (presence, &old.stage) {
        // An object that someone else removed comes back only with a refresh, or with a change to its declaration.
        (Presence::Gone | Presence::Terminating, Stage::Ready) if !changed => (Action::Keep, Vec::new()),
        (Presence::Gone, _) => (Action::Recreate, Vec::new()),
        (Presence::Terminating, _) => (Action::Replace, vec![Reason::Terminating]),
        _ if !replace.is_empty() => {
            permit_replacement(old, new)?;
            (Action::Replace, replace)
        }
        _ if changed => (Action::Update, update),
        (_, Stage::Unready(_)) => (Action::Await, vec![Reason::Unready]),
        _ => (Action::Keep, Vec::new()),
    };
    Ok(Plan { action, reasons })
}

/// The changes that the `replaceOnChanges` option makes a replacement.
pub(crate) fn watched_changes(old: &Resource, new: &Resource, changes: &[Change]) -> Vec<Reason> {
    let is_watched =
        |change: &&Change| new.options.replace_on_changes.iter().any(|path| triggers(path, &change.path, old, new));
    changes.iter().filter(is_watched).map(|change| Reason::Field(change.path.clone())).collect()
}

/// A change above `path`, as to a whole secret, counts only if the value at `path` is part of it.
fn triggers(path: &PropertyPath, changed: &PropertyPath, old: &Resource, new: &Resource) -> bool {
    let differs = |path: PropertyPath| match (path.get(&old.inputs), path.get(&new.inputs)) {
        (Some(old), Some(new)) => !old.same_as(&new),
        (old, new) => old.is_some() || new.is_some(),
    };
    path.covers(changed)
        || (changed.overlaps(path) && path.expand(&old.inputs).into_iter().chain(path.expand(&new.inputs)).any(differs))
}

/// Setting a trigger, or removing it, replaces nothing.
pub(crate) fn is_triggered(old: &Resource, new: &Resource) -> bool {
    let [old, new] =
        [old, new].map(|it| it.options.replacement_trigger.values().find(|value| *value.reveal() != Value::Null));
    old.zip(new).is_some_and(|(old, new)| !old.same_as(new))
}

/// Protection can be lifted in the update that replaces, but not by a move, where it is easily lost by accident.
pub(crate) fn permit_replacement(old: &Resource, new: &Resource) -> Result<(), Halt> {
    if old.options.protect && (new.options.protect || old.urn != new.urn) {
        return Err(Halt::Failed(
            "this change would replace it, and it is protected. Undo the change, or remove its `protect` option".into(),
        ));
    }
    Ok(())
}

/// Two objects cannot share a name. Where the names differ, an old one that the program chose is always deleted last,
/// since a later registration may yet claim it.
pub(crate) fn replace_order(old: &Resource, identity: &Identity, asked_delete_first: bool) -> ReplaceOrder {
    let same_name = identity.key().is_some_and(|key| old.key.as_ref() == Some(key));
    match identity {
        _ if same_name => ReplaceOrder::DeleteFirst,
        Identity::Undetermined => ReplaceOrder::DeleteFirst,
        Identity::Generated(_) | Identity::None if asked_delete_first => ReplaceOrder::DeleteFirst,
        _ => ReplaceOrder::CreateFirst,
    }
}

/// Why the URN of `old` now stands for another object.
pub(crate) fn outgrown_reasons(old: &Resource, new: &Resource) -> Vec<Reason> {
    let Some((old, new)) = old.key.as_ref().zip(new.key.as_ref()) else { return Vec::new() };
    let field = |keys: &[&str]| Reason::Field(PropertyPath::of_keys(keys.iter().copied()));
    let differences = [
        (old.cluster != new.cluster, Reason::OtherCluster),
        (old.group != new.group, field(&["apiVersion"])),
        (old.kind != new.kind, field(&["kind"])),
        (old.namespace != new.namespace, field(&["metadata", "namespace"])),
        (old.name != new.name, field(&["metadata", "name"])),
    ];
    differences.into_iter().filter_map(|(differs, reason)| differs.then_some(reason)).collect()
}

/// The name of a step that writes nothing.
pub(crate) fn quiet_op(old: &Resource, new: &Resource) -> Op {
    if old.urn == new.urn { Op::Same } else { Op::Move }
}

/// Puts the old value back at each ignored path, and returns the paths that do not fit the new inputs.
pub(crate) fn ignore_changes(paths: &[PropertyPath], old: &Map, new: &mut Map) -> Vec<PropertyPath> {
    let mut misfits = Vec::new();
    for pattern in paths {
        for path in pattern.expand(old).into_iter().chain(pattern.expand(new)) {
            let inside_unknown = path.get(new).as_ref().is_some_and(Value::is_unknown);
            if !path.set(new, path.get(old)) && !inside_unknown && !misfits.contains(pattern) {
                misfits.push(pattern.clone());
            }
        }
    }
    misfits
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::{Role, diff, map_from_json};

    use super::*;

    fn resource(inputs: serde_json::Value) -> Resource {
        let urn = "urn:pulumi:s::p::k:K::n".parse().unwrap();
        Resource { inputs: map_from_json(inputs), ..Resource::new(urn, Role::Managed) }
    }

    fn action(old: &Resource, new: &Resource, presence: Presence) -> Action {
        plan(old, new, presence, &Diff { changes: diff(&old.inputs, &new.inputs), ..Diff::default() }).unwrap().action
    }

    #[test]
    fn the_stage_that_the_last_run_left_decides_when_nothing_changed() {
        use {Action::*, Presence::*};
        let new = resource(json!({}));
        for (stage, present, terminating, gone) in [
            (Stage::Ready, Keep, Keep, Keep),
            (Stage::Unready(String::new()), Await, Replace, Recreate),
            (Stage::Updating, Update, Replace, Recreate),
            (Stage::Deleting, Keep, Replace, Recreate),
        ] {
            let old = Resource { stage, ..new.clone() };
            assert_eq!([Present, Terminating, Gone].map(|seen| action(&old, &new, seen)), [present, terminating, gone]);
        }
    }

    #[test]
    fn replace_on_changes_looks_inside_a_secret() {
        let secret = |tier: u8, size: u8| {
            let mut resource = resource(json!({}));
            resource.inputs.insert("spec".into(), Value::from(json!({"tier": tier, "size": size})).into_secret());
            resource.options.replace_on_changes = vec!["spec.tier".parse().unwrap()];
            resource
        };
        assert_eq!(action(&secret(1, 1), &secret(1, 2), Presence::Present), Action::Update);
        assert_eq!(action(&secret(1, 1), &secret(2, 1), Presence::Present), Action::Replace);
    }

    #[test]
    fn ignored_paths_keep_their_old_values() {
        let old = map_from_json(json!({"a": [{"n": 1}, {"n": 2}], "b": 1}));
        let mut new = map_from_json(json!({"a": [{"n": 8, "m": 8}], "b": 2, "c": 3}));
        let paths = ["a[*].n", "c"].map(|path| path.parse().unwrap());
        assert_eq!(ignore_changes(&paths, &old, &mut new), paths[..1]);
        assert_eq!(new, map_from_json(json!({"a": [{"n": 1, "m": 8}], "b": 2})));
    }
}
