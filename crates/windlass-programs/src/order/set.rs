//! The objects, indexed by what others call them.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use windlass_kube::manifest::Object;

use super::OrderError;
use super::fields::text;

/// A group and a kind.
pub(super) type Kind<'a> = (&'a str, &'a str);

pub(super) const RBAC: &str = "rbac.authorization.k8s.io";
pub(super) const ADMISSION: &str = "admissionregistration.k8s.io";
pub(super) const API_SERVICE: Kind = ("apiregistration.k8s.io", "APIService");
pub(super) const CLAIM: Kind = ("", "PersistentVolumeClaim");
pub(super) const CONFIG_MAP: Kind = ("", "ConfigMap");
pub(super) const CRD: Kind = ("apiextensions.k8s.io", "CustomResourceDefinition");
pub(super) const NAMESPACE: Kind = ("", "Namespace");
pub(super) const SECRET: Kind = ("", "Secret");
pub(super) const SERVICE: Kind = ("", "Service");
pub(super) const SERVICE_ACCOUNT: Kind = ("", "ServiceAccount");
pub(super) const STORAGE_CLASS: Kind = ("storage.k8s.io", "StorageClass");

pub(super) struct Set<'a> {
    pub objects: &'a [Object],
    by_name: HashMap<(Kind<'a>, Option<&'a str>, &'a str), usize>,
    by_kind: BTreeMap<Kind<'a>, Vec<usize>>,
    definitions: HashMap<Kind<'a>, usize>,
    /// Where the objects that name no namespace go, or the best guess at it.
    default_namespace: &'a str,
}

impl<'a> Set<'a> {
    pub fn new(objects: &'a [Object], default_namespace: Option<&'a str>) -> Result<Self, OrderError> {
        let (by_name, by_kind, definitions) = Default::default();
        let mut set = Self { objects, by_name, by_kind, definitions, default_namespace: "default" };
        for (index, object) in objects.iter().enumerate() {
            set.by_kind.entry(set.kind(index)).or_default().push(index);
            if set.kind(index) == CRD {
                let spec = &object.body()["spec"];
                set.definitions.insert((text(&spec["group"]), text(&spec["names"]["kind"])), index);
            }
        }
        // The kubeconfig may name any namespace. A wrong guess costs only edges that were not needed.
        set.default_namespace = match (default_namespace, set.of_kind(NAMESPACE)) {
            (Some(namespace), _) => namespace,
            (None, &[only]) => objects[only].name(),
            (None, _) => "default",
        };
        for (index, object) in objects.iter().enumerate() {
            let namespace = object.namespace().or(default_namespace).filter(|_| !set.is_cluster_scoped(index));
            if let Some(first) = set.by_name.insert((set.kind(index), namespace, object.name()), index) {
                let (first, second) = (objects[first].source().clone(), object.source().clone());
                return Err(OrderError::Duplicate { object: object.to_string(), first, second });
            }
        }
        Ok(set)
    }

    pub fn body(&self, index: usize) -> &'a Value {
        self.objects[index].body()
    }

    pub fn kind(&self, index: usize) -> Kind<'a> {
        (self.objects[index].group(), self.objects[index].kind())
    }

    /// Meaningless for a cluster-scoped object.
    pub fn namespace(&self, index: usize) -> &'a str {
        self.objects[index].namespace().unwrap_or(self.default_namespace)
    }

    pub fn kinds(&self) -> impl Iterator<Item = (Kind<'a>, &[usize])> {
        self.by_kind.iter().map(|(kind, members)| (*kind, members.as_slice()))
    }

    pub fn of_kind(&self, kind: Kind<'a>) -> &[usize] {
        self.by_kind.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// The object that a name means in a namespace: one that is there, or one that is not known to be elsewhere.
    pub fn find(&self, kind: Kind, namespace: Option<&str>, name: &str) -> Option<usize> {
        let candidates = [namespace.or(Some(self.default_namespace)), None];
        candidates.into_iter().find_map(|namespace| self.by_name.get(&(kind, namespace, name)).copied())
    }

    /// The object that `from` means by a name.
    pub fn find_near(&self, from: usize, kind: Kind, name: &str) -> Option<usize> {
        let unplaced = self.objects[from].namespace().is_none().then(|| self.by_name.get(&(kind, None, name)));
        unplaced.flatten().copied().or_else(|| self.find(kind, Some(self.namespace(from)), name))
    }

    /// The CRD that defines a kind.
    pub fn definition(&self, kind: Kind) -> Option<usize> {
        self.definitions.get(&kind).copied()
    }

    /// Whether a name in an RBAC or admission rule can mean the kind. Without a CRD, the plural is the usual one.
    pub fn is_resource_name(&self, kind: Kind, name: &str) -> bool {
        if let Some(definition) = self.definition(kind) {
            return self.body(definition)["spec"]["names"]["plural"] == name;
        }
        let singular = kind.1.to_ascii_lowercase();
        matches!(name.strip_prefix(&singular), Some("" | "s" | "es"))
            || singular.strip_suffix('y').is_some_and(|stem| name.strip_suffix("ies") == Some(stem))
    }

    /// Kubernetes' own groups have no dot or end in `.k8s.io`. A few that end so are defined by CRDs.
    pub fn is_custom(&self, kind: Kind) -> bool {
        let group = kind.0;
        self.definition(kind).is_some()
            || (group.contains('.') && !group.ends_with(".k8s.io"))
            || matches!(group, "gateway.networking.k8s.io" | "snapshot.storage.k8s.io" | "autoscaling.k8s.io")
    }

    /// Only a hint, which saves needless edges. The cluster decides the scope when the object is written.
    pub fn is_cluster_scoped(&self, index: usize) -> bool {
        match self.kind(index) {
            NAMESPACE | CRD | API_SERVICE | STORAGE_CLASS | (ADMISSION, _) => true,
            (RBAC, "ClusterRole" | "ClusterRoleBinding") | ("", "PersistentVolume") => true,
            ("scheduling.k8s.io", "PriorityClass") | ("node.k8s.io", "RuntimeClass") => true,
            ("networking.k8s.io", "IngressClass") => true,
            kind => self.definition(kind).is_some_and(|crd| self.body(crd)["spec"]["scope"] == "Cluster"),
        }
    }
}
