//! Who made an object that is not in the stack, as far as its metadata tells.

use crate::fields::LAST_APPLIED;
use crate::{GroupKind, Metadata};

/// How deployers' field managers start, in lower case.
const DEPLOYERS: [(&str, &str); 12] = [
    ("argocd", "Argo CD"),
    ("flux", "Flux"),
    ("hashicorp", "Terraform"),
    ("helm-controller", "Flux"),
    ("helm", "Helm"),
    ("kapp", "kapp"),
    ("kubectl", "kubectl"),
    ("kustomize-controller", "Flux"),
    ("opentofu", "OpenTofu"),
    ("pulumi", "Pulumi"),
    ("terraform", "Terraform"),
    ("windlass", "another stack"),
];
/// These outlast a restore that drops the field managers. Labels would mislead, since controllers copy them.
const ANNOTATIONS: [(&str, &str); 3] =
    [("argocd.argoproj.io/tracking-id", "Argo CD"), ("meta.helm.sh/release-name", "Helm"), (LAST_APPLIED, "kubectl")];
const CONTROL_PLANE: [&str; 5] = ["k3s", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"];
const IN_EVERY_NAMESPACE: [(&str, &str); 2] = [("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Kubernetes,
    Deployer(&'static str),
    Controller,
}

impl Origin {
    /// `own` is the stack's field manager.
    pub fn of(kind: &GroupKind, object: &Metadata, own: &str) -> Self {
        if kind.group.is_empty() && IN_EVERY_NAMESPACE.contains(&(&kind.kind, &object.name)) {
            return Self::Kubernetes;
        }
        // Whoever wrote a status did not make the object, and neither did one of our Patch resources.
        let is_our_patch = |manager: &str| manager.strip_prefix(own).is_some_and(|rest| rest.starts_with('-'));
        let entries = object.managed_fields.iter().filter(|fields| fields.subresource.is_empty());
        let writers: Vec<&str> = entries.map(|it| it.manager.as_str()).filter(|it| !is_our_patch(it)).collect();
        let by_manager = writers.iter().find_map(|&writer| match writer {
            _ if writer == own => Some("this stack, which has let go of it"),
            _ => DEPLOYERS.iter().find(|(start, _)| writer.to_lowercase().starts_with(start)).map(|(_, name)| *name),
        });
        let by_annotation = ANNOTATIONS.iter().find(|(key, _)| object.annotations.contains_key(*key));
        match by_manager.or(by_annotation.map(|(_, name)| *name)) {
            Some(deployer) => Self::Deployer(deployer),
            None if !writers.is_empty() && writers.iter().all(|writer| CONTROL_PLANE.contains(writer)) => {
                Self::Kubernetes
            }
            None => Self::Controller,
        }
    }
}
