//! Objects depend on their CRD, their Namespace, and the objects that their fields name.

use serde_json::Value;

use super::Wait;
use super::fields::{strings, text, values};
use super::graph::Graph;
use super::set::{ADMISSION, CLAIM, Kind, NAMESPACE, RBAC, SECRET, SERVICE, SERVICE_ACCOUNT, STORAGE_CLASS, Set};

/// The path of a field that holds a name, and the kind that it names.
pub(super) type NameField = (&'static str, Kind<'static>);

const INGRESS_FIELDS: &[NameField] = &[
    ("spec.ingressClassName", ("networking.k8s.io", "IngressClass")),
    ("spec.defaultBackend.service.name", SERVICE),
    ("spec.rules.http.paths.backend.service.name", SERVICE),
    ("spec.backend.serviceName", SERVICE),
    ("spec.rules.http.paths.backend.serviceName", SERVICE),
    ("spec.tls.secretName", SECRET),
];

pub(super) fn link(set: &Set, graph: &mut Graph) {
    for from in 0..set.objects.len() {
        if let Some(definition) = set.definition(set.kind(from)) {
            // If the annotations say the opposite, they win.
            let _ = graph.try_link(from, definition, Wait::Ready);
        }
        if !set.is_cluster_scoped(from) {
            graph.link(from, set.find(NAMESPACE, None, set.namespace(from)));
        }
    }
    for from in 0..set.objects.len() {
        graph.link(from, named(set, from, set.body(from), name_fields(set.kind(from))));
        graph.link(from, typed_references(set, from));
    }
}

/// The objects that `fields` name, under `root` in the object `from`.
pub(super) fn named(set: &Set, from: usize, root: &Value, fields: &[NameField]) -> Vec<usize> {
    let targets =
        |&(path, kind): &NameField| strings(root, path).filter_map(move |name| set.find_near(from, kind, name));
    fields.iter().flat_map(targets).collect()
}

fn name_fields(kind: Kind) -> &'static [NameField] {
    match kind {
        CLAIM => &[("spec.storageClassName", STORAGE_CLASS), ("spec.volumeName", ("", "PersistentVolume"))],
        SERVICE_ACCOUNT => &[("imagePullSecrets.name", SECRET)],
        ("apps", "StatefulSet") => {
            &[("spec.serviceName", SERVICE), ("spec.volumeClaimTemplates.spec.storageClassName", STORAGE_CLASS)]
        }
        ("networking.k8s.io" | "extensions", "Ingress") => INGRESS_FIELDS,
        (ADMISSION, "ValidatingAdmissionPolicyBinding") => {
            &[("spec.policyName", (ADMISSION, "ValidatingAdmissionPolicy"))]
        }
        (ADMISSION, "MutatingAdmissionPolicyBinding") => &[("spec.policyName", (ADMISSION, "MutatingAdmissionPolicy"))],
        _ => &[],
    }
}

/// References that take more than a path to follow.
fn typed_references(set: &Set, from: usize) -> Vec<usize> {
    let body = set.body(from);
    match set.kind(from) {
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
            let accounts = values(body, "subjects").into_iter().filter(|subject| subject["kind"] == "ServiceAccount");
            let accounts = accounts.filter_map(|subject| match subject["namespace"].as_str() {
                None | Some("") => set.find_near(from, SERVICE_ACCOUNT, text(&subject["name"])),
                namespace => set.find(SERVICE_ACCOUNT, namespace, text(&subject["name"])),
            });
            role_of(set, from).into_iter().chain(accounts).collect()
        }
        // The token controller deletes a token whose account does not exist.
        SECRET => {
            let account = text(&body["metadata"]["annotations"]["kubernetes.io/service-account.name"]);
            set.find_near(from, SERVICE_ACCOUNT, account).into_iter().collect()
        }
        ("cert-manager.io", "Certificate") => {
            let issuer = &body["spec"]["issuerRef"];
            let kind =
                (issuer["group"].as_str().unwrap_or("cert-manager.io"), issuer["kind"].as_str().unwrap_or("Issuer"));
            set.find_near(from, kind, text(&issuer["name"])).into_iter().collect()
        }
        ("autoscaling.k8s.io", _) => scale_target(set, from, &body["spec"]["targetRef"]).into_iter().collect(),
        _ => scale_target(set, from, &body["spec"]["scaleTargetRef"]).into_iter().collect(),
    }
}

pub(super) fn role_of(set: &Set, binding: usize) -> Option<usize> {
    let role = &set.body(binding)["roleRef"];
    set.find_near(binding, (RBAC, text(&role["kind"])), text(&role["name"]))
}

fn scale_target(set: &Set, from: usize, target: &Value) -> Option<usize> {
    let name = target["name"].as_str()?;
    let group = target["apiVersion"].as_str().unwrap_or("apps/v1").rsplit_once('/').map_or("", |(group, _)| group);
    set.find_near(from, (group, target["kind"].as_str().unwrap_or("Deployment")), name)
}
