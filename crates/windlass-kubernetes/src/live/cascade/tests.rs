use std::sync::Arc;

use serde_json::{Value as Json, json};
use windlass_kube::cascade::{Container, Contents, Gap, Lineage, Losses, losses, replaced_claim};
use windlass_kube::{GroupKind, Metadata};
use windlass_model::{Resource, Role, map_from_json};

use super::stack::Stack;
use crate::inputs::object_key;

const CLAIM: &str = "PersistentVolumeClaim";
const OWN: &str = "windlass-own";

fn kind(name: &str) -> GroupKind {
    let group = match name {
        "Deployment" | "ReplicaSet" | "StatefulSet" => "apps",
        "Gadget" => "demo.test",
        _ => "",
    };
    GroupKind::new(group, name)
}

/// An object in `meadow` whose UID is its name.
fn live(name: &str, manager: &str, owners: &[&str]) -> Metadata {
    let owners: Vec<Json> = owners.iter().map(|uid| json!({"uid": uid})).collect();
    let managers = json!([{"manager": manager}, {"manager": "kubectl-edit", "subresource": "status"}]);
    let metadata =
        json!({"name": name, "namespace": "meadow", "uid": name, "ownerReferences": owners, "managedFields": managers});
    serde_json::from_value(metadata).unwrap()
}

fn declared(kind_name: &str, namespace: &str, name: &str) -> Arc<Resource> {
    Arc::new(Resource {
        key: Some(object_key("here", &kind(kind_name), Some(namespace), name)),
        uid: Some(name.to_owned()),
        inputs: map_from_json(json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}})),
        ..Resource::new("urn:pulumi:s::p::t::n".parse().unwrap(), Role::Managed)
    })
}

fn holding(container: Container, objects: Vec<(&str, Metadata)>) -> Contents {
    let mut contents = Contents::new(container);
    objects.into_iter().for_each(|(name, object)| contents.add(kind(name), Ok(vec![object])));
    contents
}

fn meadow(objects: Vec<(&str, Metadata)>) -> Contents {
    holding(Container::Namespace("meadow".into()), objects)
}

fn judged(contents: &Contents, leaving: &[Arc<Resource>], staying: &[Arc<Resource>]) -> Losses {
    let all = [leaving, staying].concat();
    let lineage = Lineage::of(contents.objects.iter().map(|object| &object.metadata));
    losses(contents, &Stack::new("here", OWN, &all, leaving, true), &lineage)
}

#[test]
fn what_kubernetes_makes_and_what_goes_with_our_objects_is_not_mentioned() {
    let contents = meadow(vec![
        ("ServiceAccount", live("default", "kubectl-patch", &[])),
        ("Secret", live("default-token-x", "kube-controller-manager", &[])),
        ("Deployment", live("web", OWN, &[])),
        ("ReplicaSet", live("web-1", "kube-controller-manager", &["web"])),
        ("Pod", live("web-1-a", "kubectl-label", &["web-1"])),
        (CLAIM, live("web-1-a-scratch", "kube-controller-manager", &["web-1-a"])),
        (CLAIM, Metadata { deletion_timestamp: Some("now".into()), ..live("going", "kubectl", &[]) }),
    ]);
    assert_eq!(judged(&contents, &[declared("Deployment", "meadow", "web")], &[]), Losses::default());
}

#[test]
fn claims_and_what_deployers_wrote_need_consent_and_leftovers_get_a_warning() {
    let annotated =
        json!({"name": "restored", "namespace": "meadow", "annotations": {"meta.helm.sh/release-name": ""}});
    let contents = meadow(vec![
        ("Deployment", live("theirs", "argocd-controller", &[])),
        ("ReplicaSet", live("theirs-1", "kubectl-rollout", &["theirs"])),
        (CLAIM, live("disk", "kube-controller-manager", &["theirs-1"])),
        ("ConfigMap", live("other", "windlass-other", &[])),
        ("ConfigMap", live("retained", OWN, &[])),
        ("ConfigMap", serde_json::from_value(annotated).unwrap()),
        ("Secret", live("generated", "cert-manager", &[])),
        ("Secret", live("patched", "windlass-own-1a2b", &[])),
    ]);
    let found = judged(&contents, &[], &[]);
    let expected = [
        "PersistentVolumeClaim meadow/disk",
        "ConfigMap meadow/other (from another stack)",
        "ConfigMap meadow/restored (from Helm)",
        "ConfigMap meadow/retained (from this stack, which has let go of it)",
        "Deployment meadow/theirs (from Argo CD)",
    ];
    assert_eq!(found.needs_consent, expected);
    assert_eq!(found.incidental, ["Secret meadow/generated", "Secret meadow/patched"]);
}

#[test]
fn what_the_stack_keeps_needs_consent_even_if_it_was_not_listed() {
    let mut elsewhere = Resource::clone(&declared("Gadget", "meadow", "far"));
    elsewhere.key.as_mut().unwrap().cluster = "there".into();
    let staying = [declared("Gadget", "meadow", "kept"), declared("Secret", "orchard", "apart"), elsewhere.into()];
    for contents in [meadow(Vec::new()), holding(Container::Definition(kind("Gadget")), Vec::new())] {
        let found = judged(&contents, &[declared("Gadget", "meadow", "dropped")], &staying);
        assert_eq!(found.needs_consent, ["Gadget meadow/kept (this stack declares or retains it)"]);
    }
}

#[test]
fn a_name_of_ours_does_not_make_an_object_ours() {
    let leaving = [declared(CLAIM, "meadow", "disk")];
    let successor = |manager| meadow(vec![(CLAIM, Metadata { uid: "new".into(), ..live("disk", manager, &[]) })]);
    assert_eq!(judged(&successor(OWN), &leaving, &[]), Losses::default());
    assert_eq!(judged(&successor("operator"), &leaving, &[]).needs_consent, ["PersistentVolumeClaim meadow/disk"]);
}

#[test]
fn claims_from_our_templates_go_without_consent_only_with_the_whole_stack() {
    let made = |name| (CLAIM, live(name, "kube-controller-manager", &[]));
    let (contents, set) =
        (meadow(vec![made("data-db-0"), made("data-db-old-0")]), [declared("StatefulSet", "meadow", "db")]);
    let destroyed = judged(&contents, &set, &[]);
    assert_eq!(destroyed.incidental, ["PersistentVolumeClaim meadow/data-db-0"]);
    assert_eq!(destroyed.needs_consent, ["PersistentVolumeClaim meadow/data-db-old-0"]);
    assert_eq!(judged(&contents, &set, &[declared("StatefulSet", "orchard", "moved")]).needs_consent.len(), 2);
}

#[test]
fn an_instance_needs_consent_unless_its_owners_lead_to_ours() {
    let gadget = |name, owners| ("Gadget", live(name, "operator", owners));
    let objects = vec![gadget("free", &[]), gadget("child", &["dropped"]), gadget("needed", &["kept"])];
    let contents = holding(Container::Definition(kind("Gadget")), objects);
    let found = judged(&contents, &[declared("Secret", "meadow", "dropped")], &[declared("Secret", "meadow", "kept")]);
    assert_eq!(found.needs_consent, ["Gadget meadow/free"]);
    assert_eq!(found.incidental, ["Gadget meadow/needed"]);
}

#[test]
fn objects_that_own_each_other_do_not_hide_each_other() {
    let contents = meadow(vec![("Secret", live("a", "helm", &["b"])), ("Secret", live("b", "helm", &["a"]))]);
    assert_eq!(judged(&contents, &[], &[]).needs_consent.len(), 2);
}

#[test]
fn a_closed_kind_is_a_warning_and_a_failed_list_of_claims_is_not() {
    let with_claims = |gap| {
        let mut contents = meadow(Vec::new());
        contents.unanswered_apis.push("gone.test/v1".into());
        contents.add(kind("Gadget"), Err(Gap::Failed("no webhook".into())));
        contents.add(kind(CLAIM), Err(gap));
        judged(&contents, &[], &[])
    };
    let unlisted = "any objects of what could not be listed: PersistentVolumeClaim, gone.test/v1, Gadget.demo.test";
    assert_eq!(with_claims(Gap::Closed), Losses { needs_consent: Vec::new(), incidental: vec![unlisted.into()] });
    let failed = with_claims(Gap::Failed("500".into()));
    assert_eq!(failed.needs_consent, ["any PersistentVolumeClaim, since listing them failed: 500"]);
}

#[test]
fn only_a_bound_claim_has_data_to_lose() {
    let in_phase = |phase| replaced_claim(&json!({"spec": {"volumeName": "pv-1"}, "status": {"phase": phase}}));
    assert_eq!(in_phase("Bound").needs_consent, ["its data, on PersistentVolume pv-1"]);
    assert_eq!(in_phase("Pending"), Losses::default());
}
