//! Lenient access to the fields of a live object: what is absent or has the wrong type reads as empty.

use jiff::Timestamp;
use serde_json::Value;

/// The API group and kind, with kinds that left `extensions` under the group that they moved to.
pub(crate) fn group_kind(object: &Value) -> (&str, &str) {
    let group = text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    match (group, text(&object["kind"])) {
        ("extensions", kind @ ("Deployment" | "DaemonSet" | "ReplicaSet")) => ("apps", kind),
        ("extensions", "Ingress") => ("networking.k8s.io", "Ingress"),
        other => other,
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A counter, which the server leaves out when it is zero.
pub(crate) fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

pub(crate) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub(crate) fn conditions(object: &Value) -> &[Value] {
    items(&object["status"]["conditions"])
}

/// The condition of this type, if it has this status.
pub(crate) fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    conditions(object).iter().find(|condition| condition["type"] == kind && condition["status"] == status)
}

/// `headline`, then the reason and message of a condition, event or container state, where it has them.
pub(crate) fn with_reason(headline: &str, source: &Value) -> String {
    let parts = [headline, text(&source["reason"]), text(&source["message"]).trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// Whether `observed` names an earlier generation than the object's. An absent one does not.
pub(crate) fn lags(object: &Value, observed: &Value) -> bool {
    observed.as_i64().is_some_and(|observed| observed < count(&object["metadata"]["generation"]))
}

/// For kinds whose controller always reports the generation that it has acted on.
pub(crate) fn generation_observed(object: &Value) -> bool {
    count(&object["status"]["observedGeneration"]) >= count(&object["metadata"]["generation"])
}

/// When an owner of the field at `pointer` (in the notation of `managedFields`) last changed the object.
pub(crate) fn last_written(object: &Value, pointer: &str) -> Option<Timestamp> {
    let owners = items(&object["metadata"]["managedFields"]).iter();
    owners.filter(|owner| owner["fieldsV1"].pointer(pointer).is_some()).filter_map(|owner| time(&owner["time"])).max()
}
