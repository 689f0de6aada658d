//! What is known of Kubernetes' own kinds without asking a cluster.

use crate::{GroupKind, Scope};

/// They count as gone only once their pods are. For other kinds that would only add a round trip through the garbage
/// collector, which removes their dependents either way.
const POD_OWNERS: [(&str, &str); 7] = [
    ("", "ReplicationController"),
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "CronJob"),
    ("batch", "Job"),
];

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

pub fn is_definition(kind: &GroupKind) -> bool {
    kind.group == "apiextensions.k8s.io" && kind.kind == "CustomResourceDefinition"
}

pub fn is_namespace(kind: &GroupKind) -> bool {
    kind.group.is_empty() && kind.kind == "Namespace"
}

pub fn is_claim(kind: &GroupKind) -> bool {
    kind.group.is_empty() && kind.kind == "PersistentVolumeClaim"
}

/// Whether its objects are deleted in the foreground, so that they are gone only once their pods are.
pub fn owns_pods(kind: &GroupKind) -> bool {
    let kind = kind.canonical();
    POD_OWNERS.contains(&(&kind.group, &kind.kind))
}
