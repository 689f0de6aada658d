//! Which objects on one cluster are the stack's, and which of those it means to keep.

use std::collections::HashSet;
use std::sync::Arc;

use windlass_kube::cascade::{Container, Deleter};
use windlass_kube::{GroupKind, Metadata};
use windlass_model::{ObjectKey, Resource, Stage, Value};

use crate::inputs::object_key;

pub fn kind_of(key: &ObjectKey) -> GroupKind {
    GroupKind::new(&key.group, &key.kind)
}

pub struct Stack<'a> {
    cluster: &'a str,
    manager: &'a str,
    /// Still declared, or retained.
    staying: Vec<&'a ObjectKey>,
    keys: HashSet<&'a ObjectKey>,
    uids: HashSet<&'a str>,
    leaving_uids: HashSet<&'a str>,
    /// The namespace and the start of the name of claims that go with the whole stack.
    claim_prefixes: Vec<(Option<&'a str>, String)>,
}

impl<'a> Stack<'a> {
    /// `leaving` is the part of `all` that the run deletes.
    pub fn new(
        cluster: &'a str,
        manager: &'a str,
        all: &'a [Arc<Resource>],
        leaving: &'a [Arc<Resource>],
        destroying: bool,
    ) -> Self {
        let keys = |resources: &'a [Arc<Resource>]| -> HashSet<_> {
            resources.iter().filter(|it| it.stage != Stage::Deleted).filter_map(|it| it.key.as_ref()).collect()
        };
        let uids = |resources: &'a [Arc<Resource>]| resources.iter().filter_map(|it| it.uid.as_deref()).collect();
        let (all_keys, leaving_keys) = (keys(all), keys(leaving));
        let mut meant_to_go = all.iter().filter(|it| !it.options.retain_on_delete && it.stage != Stage::Deleted);
        let is_destroyed =
            destroying && meant_to_go.all(|it| it.key.as_ref().is_none_or(|key| leaving_keys.contains(key)));
        Self {
            cluster,
            manager,
            staying: all_keys.difference(&leaving_keys).copied().filter(|key| key.cluster == cluster).collect(),
            keys: all_keys,
            uids: uids(all),
            leaving_uids: uids(leaving),
            claim_prefixes: leaving.iter().filter(|_| is_destroyed).flat_map(|it| claim_prefixes(it)).collect(),
        }
    }
}

impl Deleter for Stack<'_> {
    fn manager(&self) -> &str {
        self.manager
    }

    fn keeps(&self, container: &Container) -> Vec<String> {
        let inside = self.staying.iter().filter(|key| container.holds(&kind_of(key), key.namespace.as_deref()));
        inside.map(ToString::to_string).collect()
    }

    fn has_uid(&self, uid: &str) -> bool {
        self.uids.contains(uid)
    }

    fn deletes_uid(&self, uid: &str) -> bool {
        self.leaving_uids.contains(uid)
    }

    /// An interrupted create, or a restore from a backup, leaves an object of ours whose UID the state lacks.
    fn owns(&self, kind: &GroupKind, object: &Metadata) -> bool {
        self.has_uid(&object.uid)
            || (object.managed_fields.iter().any(|fields| fields.manager == self.manager)
                && self.keys.contains(&object_key(self.cluster, kind, object.namespace.as_deref(), &object.name)))
    }

    /// Whether the whole stack is being destroyed, and one of its StatefulSets made this claim from a template.
    fn gives_up_claim(&self, claim: &Metadata) -> bool {
        self.claim_prefixes.iter().any(|(namespace, prefix)| {
            *namespace == claim.namespace.as_deref()
                && claim.name.strip_prefix(prefix).is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
        })
    }
}

/// A StatefulSet names its claims `<template>-<set>-<ordinal>`.
fn claim_prefixes(resource: &Resource) -> Vec<(Option<&str>, String)> {
    let Some(key) = resource.key.as_ref().filter(|key| key.group == "apps" && key.kind == "StatefulSet") else {
        return Vec::new();
    };
    let templates = resource.inputs.get("spec").and_then(|spec| spec.get("volumeClaimTemplates")?.as_array());
    let names =
        templates.into_iter().flatten().filter_map(|it| it.get("metadata")?.get("name").and_then(Value::as_str));
    names.map(|name| (key.namespace.as_deref(), format!("{name}-{}-", key.name))).collect()
}
