//! Rolls a workload when configuration that it consumes is edited in place.
//!
//! Each edit gives the ConfigMap or Secret a new random revision, and a workload's pod template carries a digest of the
//! revisions that it consumes. Both are in the state, so a run that dies between the edit and the rollout loses neither,
//! and no digest of secret data reaches the cluster.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use windlass_model::{Map, PropertyPath, Resource, Urn, Value};

use crate::annotations::Annotations;
use crate::components::is_child;
use crate::immutable::{data_edits, is_edited_live};
use crate::inputs::{group_kind, metadata_text};
use crate::outputs::DATA_REVISION;
use crate::settings::Settings;

/// It is ours whoever last wrote it, as `kubectl rollout undo` does.
pub const ANNOTATION: &str = "windlass/config-revision";
/// The keys under which a pod template names configuration, with its kind and the key that holds the name.
const REFERENCES: [(&str, &str, &str); 7] = [
    ("configMap", "ConfigMap", "name"),
    ("configMapKeyRef", "ConfigMap", "name"),
    ("configMapRef", "ConfigMap", "name"),
    ("secret", "Secret", "name"),
    ("secret", "Secret", "secretName"),
    ("secretKeyRef", "Secret", "name"),
    ("secretRef", "Secret", "name"),
];

pub fn annotation_path() -> PropertyPath {
    PropertyPath::of_keys(["spec", "template", "metadata", "annotations", ANNOTATION])
}

/// The revision of a ConfigMap's or Secret's data after an update from `old`.
pub fn data_revision(old: &Resource, new: &Map, settings: &Settings) -> Option<Value> {
    if data_edits(&old.inputs, new).is_empty() || is_edited_live(new, settings) {
        return old.outputs.get(DATA_REVISION).cloned();
    }
    Some(uuid::Uuid::new_v4().simple().to_string().into())
}

pub fn is_sealed(config: &Map) -> bool {
    config.get("immutable").is_some_and(|it| *it.reveal() == Value::Bool(true))
}

/// A sealed object with a fixed name is edited by replacing it, so its UID is its revision. A preview has none for
/// the successor. An imported one is left out, or adopting a running workload would roll it. So is a migrated one,
/// whose revision is null.
fn revision(config: &Resource) -> Option<&str> {
    let is_adopted = config.options.import_id.is_some() || config.outputs.get(DATA_REVISION) == Some(&Value::Null);
    if is_sealed(&config.inputs) && !Annotations::of(&config.inputs).autonamed() && !is_adopted {
        return Some(config.uid.as_deref().unwrap_or_default());
    }
    config.outputs.get(DATA_REVISION)?.as_str()
}

/// A component's objects are ordered by what they consume, but were written for tools that roll nothing. Rolling them
/// would also make a write of a move from an older form, which has no such order.
pub fn follows_configuration(urn: &Urn) -> bool {
    !is_child(urn)
}

/// The configuration among a workload's dependencies that has a revision.
pub struct Consumed {
    pub digest: String,
    pub names: String,
}

impl Consumed {
    pub fn by(workload: &Map, dependencies: &[Arc<Resource>]) -> Option<Self> {
        let kind = group_kind(workload)?.canonical();
        if kind.group != "apps" || !matches!(kind.kind.as_str(), "DaemonSet" | "Deployment" | "StatefulSet") {
            return None;
        }
        let template = workload.get("spec")?.get("template")?;
        let edited = dependencies.iter().filter_map(|it| Some((it.key.as_ref()?, revision(it)?)));
        let mut consumed: Vec<_> = edited
            .filter(|(key, _)| key.namespace.as_deref() == metadata_text(workload, "namespace"))
            .filter(|(key, _)| refers_to(template, &key.kind, &key.name))
            .collect();
        consumed.sort();
        let revisions: String = consumed.iter().map(|(_, revision)| *revision).collect();
        let names: Vec<_> = consumed.iter().map(|(key, _)| key.to_string()).collect();
        let digest = hex::encode(&digest(&SHA256, revisions.as_bytes()).as_ref()[..8]);
        (!consumed.is_empty()).then(|| Self { digest, names: names.join(" or ") })
    }

    pub fn is_rolled_out_in(&self, outputs: &Map) -> bool {
        annotation_path().get(outputs).is_some_and(|digest| digest.as_str() == Some(&self.digest))
    }
}

fn refers_to(value: &Value, kind: &str, name: &str) -> bool {
    let names_it = |(key, referred, name_key): &(&str, &str, &str)| {
        *referred == kind
            && value.get(key).and_then(|reference| reference.get(name_key)).and_then(Value::as_str) == Some(name)
    };
    let mut below = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    REFERENCES.iter().any(names_it) || below.any(|part| refers_to(part, kind, name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_kube::GroupKind;
    use windlass_model::{Role, map_from_json};

    use super::*;
    use crate::inputs::object_key;

    fn config(kind: &str, name: &str, revision: Option<&str>) -> Arc<Resource> {
        Arc::new(Resource {
            key: Some(object_key("c", &GroupKind::new("", kind), Some("shop"), name)),
            outputs: revision.map(|revision| (DATA_REVISION.to_owned(), revision.into())).into_iter().collect(),
            ..Resource::new("urn:pulumi:s::p::t::n".parse().unwrap(), Role::Managed)
        })
    }

    #[test]
    fn only_edits_to_what_the_pods_use_change_the_digest() {
        let workload =
            map_from_json(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop"},
            "spec": {"template": {"spec": {"volumes": [{"secret": {"secretName": "keys"}}]}}}}));
        let digest = |dependency| Consumed::by(&workload, &[dependency]).map(|consumed| consumed.digest);
        assert_eq!(digest(config("Secret", "keys", None)), None);
        assert_eq!(digest(config("ConfigMap", "keys", Some("1"))), None);
        assert_ne!(
            digest(config("Secret", "keys", Some("1"))).unwrap(),
            digest(config("Secret", "keys", Some("2"))).unwrap()
        );
    }
}
