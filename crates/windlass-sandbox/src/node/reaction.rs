//! The vocabulary that the node's pure functions share.

use std::time::Duration;

use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::Value;

/// Keeps the node away from a Service, Ingress or claim.
pub const HELD: &str = "sim/held";

/// What the node does about an object as it now is.
#[derive(Debug, Default, PartialEq)]
pub struct Reaction {
    /// How long to wait before the writes.
    pub delay: Option<Duration>,
    pub writes: Vec<Write>,
    /// When to decide again, even if the object has not changed.
    pub look_again: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub enum Write {
    /// Merge these fields into the object's status.
    Status(Value),
    Annotation {
        key: &'static str,
        value: String,
    },
    /// Delete the object with no grace period.
    Delete,
    /// Create an Event in the object's namespace.
    Event(Value),
    /// Create a PersistentVolume.
    Volume(Value),
}

impl From<Write> for Reaction {
    fn from(write: Write) -> Self {
        Self { writes: vec![write], ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub struct Kind {
    group: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub const CLAIM: Self = Self { group: "", name: "PersistentVolumeClaim" };
    pub const EVENT: Self = Self { group: "", name: "Event" };
    pub const INGRESS: Self = Self { group: "networking.k8s.io", name: "Ingress" };
    pub const NAMESPACE: Self = Self { group: "", name: "Namespace" };
    pub const NODE: Self = Self { group: "", name: "Node" };
    pub const POD: Self = Self { group: "", name: "Pod" };
    pub const SERVICE: Self = Self { group: "", name: "Service" };
    pub const STORAGE_CLASS: Self = Self { group: "storage.k8s.io", name: "StorageClass" };
    pub const VOLUME: Self = Self { group: "", name: "PersistentVolume" };

    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group, "v1", self.name))
    }
}

pub fn annotation<'a>(object: &'a DynamicObject, key: &str) -> Option<&'a str> {
    object.annotations().get(key).map(String::as_str)
}

pub fn is_set(object: &DynamicObject, key: &str) -> bool {
    annotation(object, key) == Some("true")
}

/// The items of a JSON list, or none if it is absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
pub fn object(json: Value) -> DynamicObject {
    serde_json::from_value(json).unwrap()
}
