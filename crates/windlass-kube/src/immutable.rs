//! The fields that cannot change, for when no dry run can tell.

use crate::GroupKind;

/// Group, kind, and its fields that no Kubernetes release lets change.
const IMMUTABLE: &[(&str, &str, &str)] = &[
    (
        "",
        "PersistentVolume",
        "spec.awsElasticBlockStore spec.azureDisk spec.azureFile spec.cephfs spec.cinder spec.csi \
        spec.fc spec.flexVolume spec.gcePersistentDisk spec.glusterfs spec.hostPath spec.iscsi spec.local spec.nfs \
        spec.portworxVolume spec.rbd spec.volumeMode spec.vsphereVolume",
    ),
    (
        "",
        "PersistentVolumeClaim",
        "spec.accessModes spec.dataSource spec.dataSourceRef spec.selector \
        spec.storageClassName spec.volumeMode spec.volumeName",
    ),
    (
        "",
        "Pod",
        "spec.affinity spec.automountServiceAccountToken spec.containers[*].args spec.containers[*].command \
        spec.containers[*].env spec.containers[*].envFrom spec.containers[*].name spec.containers[*].ports \
        spec.containers[*].resources spec.containers[*].securityContext spec.containers[*].volumeMounts spec.dnsConfig \
        spec.dnsPolicy spec.hostAliases spec.hostNetwork spec.hostname spec.imagePullSecrets spec.initContainers[*].args \
        spec.initContainers[*].command spec.initContainers[*].env spec.nodeName spec.nodeSelector spec.priorityClassName \
        spec.restartPolicy spec.securityContext spec.serviceAccountName spec.volumes",
    ),
    ("", "ResourceQuota", "spec.scopes"),
    ("", "Secret", "type"),
    ("", "Service", "spec.clusterIP"),
    ("apiextensions.k8s.io", "CustomResourceDefinition", "spec.names.kind spec.scope"),
    ("apps", "DaemonSet", "spec.selector"),
    ("apps", "Deployment", "spec.selector"),
    ("apps", "ReplicaSet", "spec.selector"),
    ("apps", "StatefulSet", "spec.podManagementPolicy spec.selector spec.serviceName spec.volumeClaimTemplates"),
    ("batch", "Job", "spec.completionMode spec.completions spec.selector spec.template"),
    ("networking.k8s.io", "IngressClass", "spec.controller"),
    ("node.k8s.io", "RuntimeClass", "handler"),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding", "roleRef"),
    ("rbac.authorization.k8s.io", "RoleBinding", "roleRef"),
    ("scheduling.k8s.io", "PriorityClass", "preemptionPolicy value"),
    ("storage.k8s.io", "StorageClass", "parameters provisioner reclaimPolicy volumeBindingMode"),
];

/// Paths such as `spec.containers[*].args`, separated by spaces.
pub fn immutable_fields(kind: &GroupKind) -> &'static str {
    let listed = IMMUTABLE.iter().find(|(group, name, _)| *group == kind.group && *name == kind.kind);
    listed.map_or("", |(.., fields)| fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_field_is_a_path() {
        let fields = IMMUTABLE.iter().flat_map(|(.., fields)| fields.split_whitespace());
        for step in fields.flat_map(|field| field.split('.')) {
            let name = step.trim_end_matches("[*]");
            assert!(!name.is_empty() && name.chars().all(char::is_alphabetic), "{step}");
        }
    }
}
