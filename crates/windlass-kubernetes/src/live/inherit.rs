//! Objects that Pulumi wrote last. Its field managers own them, and it stored their inputs in a spelling of its own.

use serde_json::Value as Json;
use windlass_engine::{ProviderError, Transition};
use windlass_kube::fields::{self, Share};
use windlass_kube::{ApplyOptions, FieldConflict};
use windlass_model::{Map, PropertyPath, Resource, Value, diff, map_to_json};

use super::body::Body;
use super::dry_run::content;
use super::failure::read_failed;
use super::{Live, Session, uid_of};
use crate::annotations::Annotations;
use crate::inputs::{metadata_text, text};
use crate::outputs::{self, FIELD_MANAGER, INHERITED};
use crate::token::is_patch;

/// Pulumi creates with a plain request, under one of these names. `pulumi-kubernetes-<random>` may be any stack's Patch,
/// so only the one in the resource's own state counts.
const CREATORS: [&str; 4] =
    ["pulumi-kubernetes", "pulumi-kubernetes.exe", "pulumi-resource-kubernetes", "pulumi-resource-kubernetes.exe"];
/// Pulumi would have taken these managers' fields at its next update, as it does after importing an object.
const PREDECESSORS: [&str; 2] = ["kubectl", "before-first-apply"];

pub fn is_inherited(resource: &Resource) -> bool {
    resource.outputs.contains_key(INHERITED)
}

fn managers(object: &Json) -> impl Iterator<Item = &str> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten().filter_map(|entry| entry["manager"].as_str())
}

fn is_predecessor(manager: &str) -> bool {
    PREDECESSORS.iter().any(|start| manager.starts_with(start))
}

pub fn is_made_by_pulumi(object: &Json) -> bool {
    managers(object).any(|manager| CREATORS.contains(&manager))
}

/// `object` once `heir` has the fields that Pulumi held for `resource`. `None` if there are none to take. A Patch
/// resource keeps its manager, and so has none.
pub fn after_takeover(resource: &Resource, object: &Json, heir: &str) -> Option<Json> {
    if !is_inherited(resource) || is_patch(&resource.urn, &resource.inputs) {
        return None;
    }
    let (declared, recorded) = (map_to_json(&resource.inputs)?, outputs::to_live(&resource.outputs));
    // One that came after Pulumi's last look is an edit by hand, which is drift.
    let preceded = |manager: &str| is_predecessor(manager) && managers(&recorded).any(|it| it == manager);
    fields::inherited(object, heir, |manager, applied| match manager {
        _ if CREATORS.contains(&manager) && !applied => Share::All,
        _ if Some(manager) == text(&resource.outputs, FIELD_MANAGER) => Share::All,
        _ if preceded(manager) => Share::Within(&declared),
        _ => Share::Nothing,
    })
}

/// Whether the takeover that leads to `inherited` ends a conflict.
pub fn is_settled_in(inherited: &Json, FieldConflict { manager, field, .. }: &FieldConflict) -> bool {
    managers(inherited).all(|it| it != manager)
        || (is_predecessor(manager) && !fields::may_own(inherited, manager, field))
}

/// Whether a dry run cannot show that the write would remove a field, since we do not own it yet.
pub fn hides_removal(Transition { old, new, live, .. }: Transition<'_>, heir: &str) -> bool {
    is_inherited(old)
        && drops_member(&old.inputs, &new.inputs)
        && live.is_some_and(|live| after_takeover(old, &outputs::to_live(live), heir).is_some())
}

fn drops_member(old: &Map, new: &Map) -> bool {
    old.iter().any(|(key, old)| new.get(key).map_or_else(|| !is_hollow(old), |new| drops(old, new)))
}

/// An item's name or port may be its key, so to change one is to drop the item.
fn drops(old: &Value, new: &Value) -> bool {
    const KEYS: [&str; 5] = ["name", "port", "containerPort", "protocol", "mountPath"];
    let rekeyed = |old: &Value, new: &Value| {
        KEYS.iter().any(|key| old.get(key).zip(new.get(key)).is_some_and(|(old, new)| !old.same_as(new)))
    };
    match (old.reveal(), new.reveal()) {
        (Value::Object(old), Value::Object(new)) => drops_member(old, new),
        (Value::Array(old), Value::Array(new)) => {
            old.len() > new.len() || old.iter().zip(new).any(|(old, new)| rekeyed(old, new) || drops(old, new))
        }
        (old, Value::Null) => !is_hollow(old),
        _ => false,
    }
}

/// What Go's types make of a null or an empty list.
fn is_hollow(value: &Value) -> bool {
    *value.reveal() == Value::Null || value.as_array().is_some_and(<[_]>::is_empty)
}

impl Live {
    /// Whether the program declares what it declared to Pulumi, which stored `500m` for `0.5` and left out a `false`.
    /// The server knows: it makes the same object of both, whatever has become of the live one.
    pub(super) async fn is_respelled(&self, session: &Session, Transition { old, new, .. }: Transition<'_>) -> bool {
        if !is_inherited(old) || drops_member(&old.inputs, &new.inputs) || diff(&old.inputs, &new.inputs).is_empty() {
            return false;
        }
        let manager = self.manager_for(new, Some(old));
        let options = ApplyOptions { manager: &manager, force: true, dry_run: true };
        let outcome = async |resource: &Resource| {
            let uid = metadata_text(&old.outputs, "uid");
            let body = Body::of(resource).only_for(uid).unmarked()?;
            let target = session.address(&resource.inputs).await.ok()?;
            Some(content(&session.cluster.apply(&target, &body, options).await.ok()?))
        };
        matches!(futures::join!(outcome(old), outcome(new)), (Some(old), Some(new)) if old == new)
    }

    /// Takes over an object that needs no other write, and returns the outputs to record. They keep their old values,
    /// so that drift stays in sight.
    pub(super) async fn take_over_object(&self, resource: &Resource) -> Result<Option<Map>, ProviderError> {
        if !is_inherited(resource) {
            return Ok(None);
        }
        let mut outputs = resource.outputs.clone();
        outputs.remove(INHERITED);
        if is_patch(&resource.urn, &resource.inputs) {
            return Ok(Some(outputs));
        }
        let session = self.session_for(resource).await?;
        let heir = Annotations::of(&resource.inputs).field_manager().unwrap_or(&self.manager);
        let found = session.fetch(&resource.inputs).await.map_err(read_failed)?;
        let Some((target, live)) = found.filter(|(_, live)| uid_of(live) == resource.uid.as_deref()) else {
            return Ok(None);
        };
        let taken = session.cluster.inherit(&target, live, heir, |live| after_takeover(resource, live, heir)).await;
        taken.map_err(|error| self.write_failed(error, resource))?;
        if let Some(mut recorded) = after_takeover(resource, &outputs::to_live(&outputs), heir) {
            let path = PropertyPath::of_keys(["metadata", "managedFields"]);
            let (entries, was) = (Value::from(recorded["metadata"]["managedFields"].take()), path.get(&outputs));
            path.set(
                &mut outputs,
                Some(if was.is_some_and(|it| it.is_secret()) { entries.into_secret() } else { entries }),
            );
        }
        outputs.insert(FIELD_MANAGER.into(), heir.into());
        Ok(Some(outputs))
    }
}
