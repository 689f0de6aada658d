//! Compares a resource in the state with its live object.

use serde_json::Value as Json;
use windlass_engine::{Found, Observation, ProviderError};
use windlass_kube::ObjectRef;
use windlass_kube::fields::{self, FieldChange, FieldPath, Position};
use windlass_model::{FieldDrift, Map, PropertyPath, Resource, Role, Segment, Value, map_to_json};

use super::failure::read_failed;
use super::identity::home_of;
use super::inherit::after_takeover;
use super::prefetch::Listed;
use super::{Live, Session, entry_uid, is_terminating};
use crate::annotations::{AUTONAMED, Annotations};
use crate::inputs::{is_core, metadata_text, text};
use crate::outputs::{self, DRIFTED, FIELD_MANAGER};

impl Live {
    pub(super) async fn observe_object(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        if resource.role == Role::External {
            let found =
                self.read_by_id(&resource.urn, resource.id.as_deref().unwrap_or_default(), Some(&Map::new())).await?;
            let refreshed = |found| Some(Found { uid: None, inputs: resource.inputs.clone(), ..found });
            return Ok(found.map(|found| Observation { refreshed: refreshed(found), ..Observation::default() }));
        }
        if self.is_left_behind(resource).await? {
            // Its diff replaces it.
            return Ok(Some(Observation::default()));
        }
        let session = self.session_for(resource).await?;
        let (target, live) = match self.listed(session, resource).await {
            Some((_, Listed::Unchanged { terminating })) => {
                return Ok(Some(Observation { terminating, ..Observation::default() }));
            }
            Some((target, Listed::Whole(live))) => (target, live),
            None => match Box::pin(session.fetch(&resource.inputs)).await.map_err(read_failed)? {
                Some(found) => found,
                None => return Ok(None),
            },
        };

        let manager = text(&resource.outputs, FIELD_MANAGER).unwrap_or(&self.manager);
        let is_recorded = |key| live["metadata"][key].as_str() == metadata_text(&resource.outputs, key);
        // A restore from a backup changes the UID and keeps the field managers. Any other object of this name is not ours.
        if !is_recorded("uid") && fields::applied_by(&live, manager).is_none() {
            return Ok(None);
        }
        let unready = self.unready(session, &target, &live, &resource.inputs).await;
        let mut observation = Observation { unready, terminating: is_terminating(&live), ..Observation::default() };
        if !(is_recorded("uid") && is_recorded("resourceVersion")) {
            let (found, drift) = compare(resource, live, manager);
            (observation.refreshed, observation.drift) = (Some(found), drift);
        }
        Ok(Some(observation))
    }

    pub(super) async fn inspect_object(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        if self.is_left_behind(resource).await? {
            return Err(ProviderError::rejected("it patches an object on a cluster that its provider has left"));
        }
        let observation = self.observe_object(resource).await?;
        let live = observation.as_ref().and_then(|observation| observation.refreshed.as_ref());
        match (text(&resource.outputs, "apiVersion"), live.and_then(|live| text(&live.outputs, "apiVersion"))) {
            (Some(recorded), Some(served)) if recorded != served => Err(ProviderError::rejected(format!(
                "the state has it as {recorded} and the cluster serves it as {served}, so their fields cannot be \
                 compared; declare it as {served} and run `windlass up`"
            ))),
            _ => Ok(observation),
        }
    }

    /// Whether it is a Patch on a cluster that the provider has left.
    async fn is_left_behind(&self, resource: &Resource) -> Result<bool, ProviderError> {
        let session = self.session().await?;
        Ok(resource.key.is_none() && home_of(resource).is_some_and(|home| home != session.identity))
    }

    async fn listed(&self, session: &Session, resource: &Resource) -> Option<(ObjectRef, Listed)> {
        let target = session.address(&resource.inputs).await.ok()?;
        let listed = self.prefetch.take(&session.cluster, resource, &target).await?;
        Some((target, listed))
    }
}

pub fn drifted_paths(resource: &Resource) -> Vec<FieldPath> {
    resource
        .outputs
        .get(DRIFTED)
        .and_then(Value::to_json)
        .and_then(|paths| serde_json::from_value(paths).ok())
        .unwrap_or_default()
}

/// The resource as a refresh records it, and its drift. Declared fields that were changed get their live values in the
/// inputs, so that the next diff with the program shows them, and an update puts them right.
fn compare(resource: &Resource, live: Json, manager: &str) -> (Found, Vec<FieldDrift>) {
    let recorded = outputs::to_live(&resource.outputs);
    let mut drifted = drifted_paths(resource);
    let comparable = recorded["apiVersion"] == live["apiVersion"];
    let (was, is) = (after_takeover(resource, &recorded, manager), after_takeover(resource, &live, manager));
    let (was, is) = (was.as_ref().unwrap_or(&recorded), is.as_ref().unwrap_or(&live));
    let mut changes = if comparable { fields::drift(was, is, manager, &drifted) } else { Vec::new() };
    // Pulumi recorded objects without their null fields.
    changes.retain(|change| change.recorded.as_ref().map(without_nulls) != change.live.as_ref().map(without_nulls));

    let (mut inputs, mut drift) = (resource.inputs.clone(), Vec::new());
    for change in changes {
        // Found afresh each time, since a removal moves the later items of a list.
        let (path, declared) = locate(&change.path, &inputs);
        let is_ignored = resource.options.ignore_changes.iter().any(|ignored| ignored.covers(&path));
        // Without its mark, a generated name would be made up afresh, and the object replaced.
        let is_mark = PropertyPath::of_keys(["metadata", "annotations", AUTONAMED]);
        let holds_mark = declared && path.covers(&is_mark) && Annotations::of(&resource.inputs).autonamed();
        if is_ignored || (change.recorded.is_some() && !declared) {
            continue;
        }
        let secret = is_secret(resource, &change.path, &path, &inputs, declared);
        let shown =
            |value: Option<Json>| value.map(Value::from).map(|value| if secret { value.into_secret() } else { value });
        let FieldChange { path: field, recorded, live, manager, time } = change;
        let (recorded, live) = (shown(recorded), shown(live));
        drift.push(FieldDrift {
            field: field.to_string(),
            recorded: recorded.clone(),
            live: live.clone(),
            manager,
            time,
        });
        if recorded.is_some() {
            path.set(&mut inputs, live);
            if holds_mark {
                is_mark.set(&mut inputs, Some("true".into()));
            }
            drifted.push(field);
        }
    }

    let mut private = resource.outputs.clone();
    if !drifted.is_empty() {
        drifted.sort();
        drifted.dedup();
        let paths = Value::from(serde_json::json!(drifted));
        // A path names list items by their keys, and a key may be secret.
        let keyed_by_secret =
            PropertyPath::of_keys(["metadata", "managedFields"]).get(&private).is_some_and(|it| it.is_secret());
        private.insert(DRIFTED.into(), if keyed_by_secret { paths.into_secret() } else { paths });
    }
    let uid = entry_uid(resource, &live, manager);
    (
        Found {
            id: None,
            key: resource.key.clone(),
            uid,
            outputs: outputs::from_live(live, &resource.inputs, &private),
            inputs,
        },
        drift,
    )
}

fn without_nulls(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(without_nulls).collect(),
        Json::Object(members) => {
            members.iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.as_str(), without_nulls(it))).collect()
        }
        other => other.clone(),
    }
}

/// The path of `field` in `inputs`, as far as it leads there, and whether that is all the way.
pub fn locate(field: &FieldPath, inputs: &Map) -> (PropertyPath, bool) {
    let (positions, whole) = field.locate(&map_to_json(inputs).unwrap_or_default());
    let segments = positions.into_iter().map(|position| match position {
        Position::Member(key) => Segment::Key(key),
        Position::Item(index) => Segment::Index(index),
    });
    (segments.collect(), whole)
}

/// `nearest` is the field's own path into `inputs` if it is `declared`, and otherwise that of its closest ancestor there.
fn is_secret(resource: &Resource, field: &FieldPath, nearest: &PropertyPath, inputs: &Map, declared: bool) -> bool {
    let field = field.to_string();
    let top = field.split(['.', '[']).next().unwrap_or_default();
    (is_core(inputs, "Secret") && top == "data")
        || resource.options.additional_secret_outputs.iter().any(|name| name == top)
        || nearest.get(inputs).is_some_and(|value| if declared { value.contains_secret() } else { value.is_secret() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    use super::*;

    fn config_map(data: Json, owned: Json) -> Json {
        let ours = json!({"manager": "us", "operation": "Apply", "fieldsV1": {"f:data": owned}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data, "metadata": {"managedFields": [ours]}})
    }

    #[test]
    fn drift_keeps_secrets_and_passes_over_ignored_fields() {
        let data = json!({"open": "1", "secret": "1", "ignored": "1", "removed": "1"});
        let mut resource = Resource::new("urn:pulumi:s::p::t::n".parse().unwrap(), Role::Managed);
        resource.inputs = map_from_json(json!({"data": data}));
        PropertyPath::of_keys(["data", "secret"]).set(&mut resource.inputs, Some(Value::from("1").into_secret()));
        resource.outputs =
            map_from_json(config_map(data, json!({"f:open": {}, "f:secret": {}, "f:ignored": {}, "f:removed": {}})));
        resource.options.ignore_changes = vec!["data.ignored".parse().unwrap()];

        let (found, drift) =
            compare(&resource, config_map(json!({"open": "2", "secret": "2", "ignored": "2"}), json!({})), "us");
        let lines: Vec<_> = drift.iter().map(|it| format!("{} {:?}", it.field, it.live)).collect();
        assert_eq!(lines, [r#"data.open Some("2")"#, "data.removed None", "data.secret Some([secret])"]);
        assert_eq!(found.inputs["data"].to_string(), r#"{"ignored": "1", "open": "2", "secret": [secret]}"#);
        assert_eq!(drifted_paths(&Resource { outputs: found.outputs, ..resource }).len(), 3);
    }
}
