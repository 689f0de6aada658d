//! The scope of kinds that discovery cannot tell us about: there is no cluster to ask, or their CRD is not there yet.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use windlass_kube::{GroupKind, Scope};
use windlass_model::{Map, ObjectKey, PropertyPath};

/// How long an API server may go on validating against a CRD's previous schema.
const SCHEMA_LAG: Duration = Duration::from_secs(5);

/// The groups that Kubernetes itself serves, each with its cluster-scoped kinds.
const BUILT_IN: &[(&str, &[&str])] = &[
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("apps", &[]),
    ("autoscaling", &[]),
    ("batch", &[]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("coordination.k8s.io", &[]),
    ("discovery.k8s.io", &[]),
    ("extensions", &[]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("policy", &["PodSecurityPolicy"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"]),
];

/// `None` for a kind whose group is not Kubernetes' own.
pub fn built_in_scope(kind: &GroupKind) -> Option<Scope> {
    let kind = kind.canonical();
    let (_, cluster_scoped) = BUILT_IN.iter().find(|(group, _)| *group == kind.group)?;
    Some(if cluster_scoped.contains(&kind.kind.as_str()) { Scope::Cluster } else { Scope::Namespaced })
}

/// The scope that an object's kind had when its key was made.
pub fn scope_of(key: &ObjectKey) -> Scope {
    if key.namespace.is_some() { Scope::Namespaced } else { Scope::Cluster }
}

pub fn is_definition(kind: &GroupKind) -> bool {
    kind.group == "apiextensions.k8s.io" && kind.kind == "CustomResourceDefinition"
}

/// The CRDs and Namespaces that this run has declared, under any provider.
#[derive(Default)]
pub struct Definitions {
    kinds: Mutex<HashMap<GroupKind, Definition>>,
    /// Those that a preview would create, or has found missing.
    namespaces: Mutex<HashSet<String>>,
}

#[derive(Clone, Copy)]
struct Definition {
    scope: Scope,
    changed: Option<Instant>,
}

impl Definitions {
    fn known(&self) -> MutexGuard<'_, HashMap<GroupKind, Definition>> {
        self.kinds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// True the first time.
    pub fn note_namespace(&self, name: &str) -> bool {
        self.namespaces.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned())
    }

    /// Notes a CRD's inputs. It has `changed` if this run has written it, or in a preview would write it.
    pub fn note(&self, crd: &Map, changed: bool) {
        let text = |keys: &[&str]| Some(PropertyPath::of_keys(keys.iter().copied()).get(crd)?.as_str()?.to_owned());
        if let (Some(group), Some(kind)) = (text(&["spec", "group"]), text(&["spec", "names", "kind"])) {
            let scope =
                if text(&["spec", "scope"]).as_deref() == Some("Cluster") { Scope::Cluster } else { Scope::Namespaced };
            let mut known = self.known();
            let definition = known.entry(GroupKind::new(group, kind)).or_insert(Definition { scope, changed: None });
            *definition = Definition { scope, changed: changed.then(Instant::now).or(definition.changed) };
        }
    }

    pub fn scope(&self, kind: &GroupKind) -> Option<Scope> {
        self.known().get(kind).map(|definition| definition.scope)
    }

    pub fn has_changed(&self, kind: &GroupKind) -> bool {
        self.known().get(kind).is_some_and(|definition| definition.changed.is_some())
    }

    pub fn has_just_changed(&self, kind: &GroupKind) -> bool {
        self.known().get(kind).and_then(|definition| definition.changed).is_some_and(|at| at.elapsed() < SCHEMA_LAG)
    }

    /// The best that can be said with no cluster.
    pub fn offline_scope(&self, kind: &GroupKind) -> Option<Scope> {
        built_in_scope(kind).or_else(|| self.scope(kind))
    }
}
