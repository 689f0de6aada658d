//! Which changes need a new object.
//!
//! The server's answer to a dry run decides wherever one can be made. The table stands in when none can, and narrows
//! a vague answer down to a field.

use windlass_kube::immutable_fields;
use windlass_model::{Change, Map, PropertyPath, Reason, Value};

use crate::annotations::Annotations;
use crate::inputs::{group_kind, is_core};
use crate::settings::Settings;

const DATA_FIELDS: &str = "binaryData data";

/// Fields that differ between two sets of inputs.
#[derive(Debug, Default, PartialEq)]
pub struct Differing {
    pub surely: Vec<PropertyPath>,
    /// Their new value is not known yet.
    pub perhaps: Vec<PropertyPath>,
}

impl Differing {
    /// Which of the space-separated `fields` differ.
    pub fn among(fields: &str, old: &Map, new: &Map) -> Self {
        Self::at(&fields.split_whitespace().filter_map(|field| field.parse().ok()).collect::<Vec<_>>(), old, new)
    }

    pub fn at(patterns: &[PropertyPath], old: &Map, new: &Map) -> Self {
        let mut differing = Self::default();
        for pattern in patterns {
            let mut paths = [pattern.expand(old), pattern.expand(new)].concat();
            paths.sort();
            paths.dedup();
            for path in paths {
                match (path.get(old), path.get(new)) {
                    (None, None) => {}
                    (Some(old), Some(new)) if old.same_as(&new) => {}
                    (_, Some(new)) if new.contains_unknown() => differing.perhaps.push(path),
                    _ => differing.surely.push(path),
                }
            }
        }
        differing
    }

    pub fn is_empty(&self) -> bool {
        self.surely.is_empty() && self.perhaps.is_empty()
    }
}

pub fn holds_data(object: &Map) -> bool {
    is_core(object, "ConfigMap") || is_core(object, "Secret")
}

pub fn data_edits(old: &Map, new: &Map) -> Differing {
    if holds_data(new) { Differing::among(DATA_FIELDS, old, new) } else { Differing::default() }
}

/// Whether the provider's settings say that this kind's consumers pick up edits by themselves.
pub fn is_edited_live(object: &Map, settings: &Settings) -> bool {
    if is_core(object, "Secret") { settings.mutable_secrets } else { settings.mutable_config_maps }
}

/// An auto-named ConfigMap or Secret is replaced though it could be edited: the new name is what rolls its consumers.
pub fn by_convention(old: &Map, new: &Map, settings: &Settings) -> Differing {
    let applies = Annotations::of(new).autonamed() && !is_edited_live(new, settings);
    if applies { data_edits(old, new) } else { Differing::default() }
}

/// The immutable fields that differ. `live` tells whether the object has been sealed with `immutable: true`.
pub fn by_table(old: &Map, new: &Map, live: &Map) -> Differing {
    let Some(kind) = group_kind(new).map(|kind| kind.canonical()) else { return Differing::default() };
    let mut fields = immutable_fields(&kind).to_owned();
    if holds_data(new) && live.get("immutable").map(Value::reveal) == Some(&Value::Bool(true)) {
        fields = format!("{fields} {DATA_FIELDS} immutable");
    }
    let mut differing = Differing::among(&fields, old, new);
    // Spelling out the value that the server had chosen changes nothing.
    differing.surely.retain(|path| !path.get(new).zip(path.get(live)).is_some_and(|(new, live)| new.same_as(&live)));
    differing
}

/// The declared fields behind the server's complaint about `fields`, which may be as vague as `spec`.
pub fn by_server(fields: &[&str], table: &Differing, changes: &[Change]) -> Vec<Reason> {
    let mut paths = Vec::new();
    for field in fields.iter().map(|field| field.parse::<PropertyPath>().unwrap_or_default()) {
        let listed: Vec<_> = table.surely.iter().filter(|path| path.overlaps(&field)).cloned().collect();
        let changed: Vec<_> =
            changes.iter().map(|change| change.path.clone()).filter(|path| field.covers(path)).collect();
        let fallback = if table.surely.is_empty() { vec![field] } else { table.surely.clone() };
        paths.extend(
            [listed, changed, fallback].into_iter().find(|candidates| !candidates.is_empty()).unwrap_or_default(),
        );
    }
    paths.sort();
    paths.dedup();
    paths.into_iter().map(Reason::Field).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::{diff, map_from_json};

    use super::*;

    fn stateful_set(service: &str, replicas: u8) -> Map {
        map_from_json(
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": {"serviceName": service, "replicas": replicas}}),
        )
    }

    #[test]
    fn a_vague_answer_is_narrowed_to_the_immutable_field() {
        let (old, new) = (stateful_set("a", 1), stateful_set("b", 2));
        let reasons = by_server(&["spec"], &by_table(&old, &new, &old), &diff(&old, &new));
        assert_eq!(reasons, [Reason::Field("spec.serviceName".parse().unwrap())]);
    }

    #[test]
    fn an_unknown_value_only_perhaps_differs() {
        let (old, mut new) = (stateful_set("a", 1), stateful_set("a", 1));
        "spec.serviceName".parse::<PropertyPath>().unwrap().set(&mut new, Some(Value::Unknown));
        let perhaps = vec!["spec.serviceName".parse().unwrap()];
        assert_eq!(by_table(&old, &new, &old), Differing { surely: Vec::new(), perhaps });
    }

    #[test]
    fn data_is_immutable_only_once_sealed() {
        let map = |value, sealed| {
            map_from_json(json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"k": value}, "immutable": sealed}))
        };
        assert!(by_table(&map("a", false), &map("b", true), &map("a", false)).is_empty());
        assert_eq!(by_table(&map("a", true), &map("b", true), &map("a", true)).surely, ["data".parse().unwrap()]);
    }
}
