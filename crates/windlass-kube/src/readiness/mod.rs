//! Whether an object is ready, as a pure function of the object. See `docs/readiness.md`.

mod exemptions;
pub(crate) mod fields;
mod json_path;
mod kinds;
#[cfg(test)]
mod tests;
mod wait_for;
mod workloads;

use serde_json::Value;

use self::exemptions::{Exemption, exemption};
use self::fields::group_kind;
pub use self::wait_for::{WaitFor, WaitForError};

const UNOBSERVED: &str = "its controller has not seen the latest change yet";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// Not ready yet, and why.
    Waiting(String),
    /// It will not become ready unless it is changed, and why.
    Failed(String),
}

/// What the user asked to wait for. The default is the built-in rule of each kind.
#[derive(Debug, Clone, Default)]
pub struct Criteria {
    /// Replaces the built-in rule.
    pub wait_for: Option<WaitFor>,
    /// Judges kinds that have no built-in rule by their conventional conditions.
    pub await_all: bool,
}

/// What a rule needs to know from outside the object. Each default is the answer that waits longest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Facts {
    /// The server is 1.24 or later, so a ServiceAccount gets no token Secret.
    pub tokenless_accounts: bool,
    /// The claim's storage class binds it only once a pod uses it.
    pub binds_on_first_use: bool,
}

/// Judges `object` as it is now. It must carry its `apiVersion` and `kind`.
pub fn assess(object: &Value, criteria: &Criteria, facts: Facts) -> Readiness {
    let Some(wait_for) = &criteria.wait_for else {
        return built_in(object, criteria.await_all, facts);
    };
    let readiness = wait_for.evaluate(object);
    // A Job or Pod that failed never changes again, so what has not come true by now never will.
    if matches!(readiness, Readiness::Waiting(_))
        && runs_once(object)
        && let failed @ Readiness::Failed(_) = built_in(object, false, facts)
    {
        return failed;
    }
    readiness
}

/// Whether the object is a Job or a Pod, whose outcome is final.
pub(crate) fn runs_once(object: &Value) -> bool {
    matches!(group_kind(object), ("batch", "Job") | ("", "Pod"))
}

fn built_in(object: &Value, await_all: bool, facts: Facts) -> Readiness {
    let rolls_out = match exemption(object, facts) {
        Some(Exemption::Whole) => return Readiness::Ready,
        Some(Exemption::Rollout) => false,
        None => true,
    };
    match group_kind(object) {
        ("apps", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => workloads::stateful_set(object, rolls_out),
        ("apps", "DaemonSet") => workloads::daemon_set(object, rolls_out),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set(object),
        ("batch", "Job") => workloads::job(object),
        ("", "Pod") => workloads::pod(object),
        ("", "Service") => kinds::service(object),
        ("networking.k8s.io", "Ingress") => kinds::load_balancer(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => kinds::definition(object),
        ("", "PersistentVolume") => kinds::volume(object),
        ("", "PersistentVolumeClaim") => kinds::claim(object),
        ("", "ResourceQuota") => kinds::quota(object),
        ("", "Secret") => kinds::secret(object),
        ("", "ServiceAccount") => kinds::service_account(object),
        _ if await_all => kinds::conventional(object),
        _ => Readiness::Ready,
    }
}

fn ready_if(ready: bool, otherwise: impl Into<String>) -> Readiness {
    if ready { Readiness::Ready } else { Readiness::Waiting(otherwise.into()) }
}
