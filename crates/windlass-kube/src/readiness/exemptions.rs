//! What is never awaited, because it is not meant to happen or only a later resource can bring it about.

use serde_json::Value;

use super::Facts;
use super::fields::group_kind;

#[derive(Debug, Clone, Copy)]
pub(super) enum Exemption {
    /// The object is ready as it is.
    Whole,
    /// Its pods must be ready, but may be of an earlier revision.
    Rollout,
}

type Applies = fn(&Value, Facts) -> bool;

const TABLE: [(&str, &str, Applies, Exemption); 7] = [
    ("apps", "Deployment", |object, _| object["spec"]["paused"] == true, Exemption::Whole),
    ("apps", "StatefulSet", updates_on_delete, Exemption::Rollout),
    ("apps", "DaemonSet", updates_on_delete, Exemption::Rollout),
    ("batch", "Job", is_suspended, Exemption::Whole),
    // The pod that would bind it usually depends on the claim.
    ("", "PersistentVolumeClaim", |_, facts| facts.binds_on_first_use, Exemption::Whole),
    ("", "ServiceAccount", |_, facts| facts.tokenless_accounts, Exemption::Whole),
    // Its backend may be deployed later, or by someone else.
    ("apiregistration.k8s.io", "APIService", |_, _| true, Exemption::Whole),
];

pub(super) fn exemption(object: &Value, facts: Facts) -> Option<Exemption> {
    let of_object = group_kind(object);
    TABLE.iter().find_map(|&(group, kind, applies, exemption)| {
        ((group, kind) == of_object && applies(object, facts)).then_some(exemption)
    })
}

fn updates_on_delete(workload: &Value, _: Facts) -> bool {
    workload["spec"]["updateStrategy"]["type"] == "OnDelete"
}

fn is_suspended(job: &Value, _: Facts) -> bool {
    job["spec"]["suspend"] == true || job["spec"]["parallelism"] == 0
}
