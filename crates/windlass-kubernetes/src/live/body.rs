//! The body of an apply. It is plain JSON, so it can hold no unknown and no secret marker.

use std::sync::Arc;

use serde_json::Value as Json;
use windlass_kube::fields;
use windlass_model::{Map, PropertyPath, Resource, Segment, Value, map_from_json, map_to_json};

use crate::rollout::{Consumed, annotation_path, follows_configuration};
use crate::token::is_patch;

/// An object that is nothing but a name records no field manager, and then could not be told from someone else's.
const OWNER_ANNOTATION: &str = "windlass/manager";

pub struct Body<'a> {
    resource: &'a Resource,
    fields: Map,
}

impl<'a> Body<'a> {
    pub fn of(resource: &'a Resource) -> Self {
        Self { resource, fields: resource.inputs.clone() }
    }

    fn owns_object(&self) -> bool {
        !is_patch(&self.resource.urn, &self.resource.inputs)
    }

    /// Stamps a workload with the configuration that it consumes. A stamp that it has stays, or its pods would roll.
    pub fn consuming(mut self, dependencies: &[Arc<Resource>], live: Option<&Map>) -> Self {
        let consumed = Consumed::by(&self.fields, dependencies).filter(|_| follows_configuration(&self.resource.urn));
        let stamp = consumed.map(|consumed| consumed.digest.into());
        if let Some(stamp) = stamp.or_else(|| annotation_path().get(live?)).filter(|_| self.owns_object()) {
            annotation_path().set(&mut self.fields, Some(stamp));
        }
        self
    }

    /// At each ignored path, sends the live value of what `manager` owns and leaves out the rest.
    pub fn ignoring(mut self, live: &Json, manager: &str) -> Self {
        let owned = map_from_json(fields::owned_by(live, manager));
        let declared = &self.resource.inputs;
        let mut paths: Vec<_> =
            self.resource.options.ignore_changes.iter().flat_map(|path| path.expand(declared)).collect();
        // From the back, so that taking an item out of a list moves none that is still to come.
        paths.sort();
        paths.dedup();
        for path in paths.into_iter().rev() {
            path.set(&mut self.fields, counterpart(&path, declared, &owned));
        }
        self
    }

    /// Makes the apply touch this very object or fail.
    pub fn only_for(mut self, uid: Option<&str>) -> Self {
        if let Some(uid) = uid {
            PropertyPath::of_keys(["metadata", "uid"]).set(&mut self.fields, Some(uid.into()));
        }
        self
    }

    /// As [`finish`](Self::finish), for a dry run whose result is to show only what was declared.
    pub fn unmarked(self) -> Option<Json> {
        map_to_json(&self.fields)
    }

    /// `None` if any of it is unknown.
    pub fn finish(mut self, manager: &str) -> Option<Json> {
        if self.owns_object() && !declares_anything(&self.fields) {
            PropertyPath::of_keys(["metadata", "annotations", OWNER_ANNOTATION])
                .set(&mut self.fields, Some(manager.into()));
        }
        map_to_json(&self.fields)
    }
}

/// `inputs` with null for each unknown field, so that the server can still find a misspelt one, unknown or not.
pub fn without_unknowns(inputs: &Map) -> Json {
    fn known(value: &Value) -> Option<Json> {
        match value.reveal() {
            Value::Array(items) => {
                Some(items.iter().enumerate().filter_map(|(index, item)| known_item(index, item)).collect())
            }
            Value::Object(members) => Some(without_unknowns(members)),
            other => other.to_json(),
        }
    }
    // The server tells most items apart by their names.
    fn known_item(index: usize, item: &Value) -> Option<Json> {
        let mut known = known(item)?;
        if item.get("name").is_some_and(Value::is_unknown) {
            known["name"] = format!("unknown-{index}").into();
        }
        Some(known)
    }
    inputs.iter().map(|(key, value)| (key.as_str(), known(value).unwrap_or_default())).collect()
}

fn declares_anything(object: &Map) -> bool {
    fn has_content(value: &Value) -> bool {
        match value.reveal() {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(members) => members.values().any(has_content),
            _ => true,
        }
    }
    let metadata = object.get("metadata").and_then(Value::as_object).into_iter().flatten();
    let fields = object.iter().filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
    let mut fields = fields.chain(metadata.filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace" | "uid")));
    fields.any(|(_, value)| has_content(value))
}

/// The value in `live` for a path into `declared`. Others may have added list items, so items pair up by name.
fn counterpart(path: &PropertyPath, declared: &Map, live: &Map) -> Option<Value> {
    let (Segment::Key(first), rest) = path.segments().split_first()? else { return None };
    let (mut declared, mut live) = (declared.get(first), live.get(first)?);
    for segment in rest {
        (declared, live) = match segment {
            Segment::Key(key) => (declared.and_then(|it| it.get(key)), live.get(key)?),
            Segment::Index(index) => {
                let (item, items) = (declared.and_then(|it| it.as_array()?.get(*index)), live.as_array()?);
                let name_of = |item: &Value| item.get("name")?.as_str().map(str::to_owned);
                match item.and_then(name_of) {
                    Some(name) => (item, items.iter().find(|it| name_of(it).as_ref() == Some(&name))?),
                    None => (item, items.get(*index)?),
                }
            }
            Segment::Any => return None,
        };
    }
    Some(live.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::Role;

    use super::*;

    fn resource(inputs: Json) -> Resource {
        let urn = "urn:pulumi:s::p::kubernetes:core/v1:Pod::n".parse().unwrap();
        Resource { inputs: map_from_json(inputs), ..Resource::new(urn, Role::Managed) }
    }

    #[test]
    fn only_an_object_with_no_fields_gets_the_owner_annotation() {
        let body = |inputs| Body::of(&resource(inputs)).only_for(Some("u")).finish("us").unwrap();
        assert_eq!(
            body(json!({"metadata": {"name": "n"}, "spec": {}}))["metadata"]["annotations"],
            json!({OWNER_ANNOTATION: "us"})
        );
        assert_eq!(
            body(json!({"metadata": {"name": "n", "labels": {"a": ""}}}))["metadata"]["annotations"],
            Json::Null
        );
    }

    #[test]
    fn an_ignored_field_is_sent_live_if_ours_and_left_out_if_not() {
        let mut pod = resource(json!({"spec": {"priority": 1, "containers": [{"name": "web", "image": "declared"}]}}));
        pod.options.ignore_changes =
            ["spec.priority", "spec.containers[*].image"].map(|path| path.parse().unwrap()).into();
        let ours = json!({"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: {"f:image": {}}}}});
        let live = json!({"metadata": {"managedFields": [{"manager": "us", "operation": "Apply", "fieldsV1": ours}]},
            "spec": {"priority": 5, "containers": [{"name": "injected", "image": "x"}, {"name": "web", "image": "live"}]}});
        let body = Body::of(&pod).ignoring(&live, "us").finish("us").unwrap();
        assert_eq!(body, json!({"spec": {"containers": [{"name": "web", "image": "live"}]}}));
    }
}
