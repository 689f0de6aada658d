//! The rules for kinds that run pods.

use serde_json::Value;

use super::fields::{condition, count, generation_observed, lags, last_written, text, time, with_reason};
use super::{Readiness, UNOBSERVED, ready_if};

/// A workload's pods as its controller counts them.
struct Pods {
    desired: i64,
    /// Of every revision.
    existing: i64,
    updated: i64,
    /// How many have to be of the current revision.
    to_update: i64,
    /// Of every revision, so it says nothing about new pods until the old ones are gone.
    available: i64,
}

impl Pods {
    /// The counts of a workload with `spec.replicas`, leaving revisions aside.
    fn replicas(workload: &Value) -> Self {
        Self {
            desired: workload["spec"]["replicas"].as_i64().unwrap_or(1),
            existing: count(&workload["status"]["replicas"]),
            updated: count(&workload["status"]["updatedReplicas"]),
            to_update: 0,
            available: count(&workload["status"]["availableReplicas"]),
        }
    }

    fn assess(self, workload: &Value) -> Readiness {
        let Self { desired, existing, updated, to_update, available } = self;
        Readiness::Waiting(if !generation_observed(workload) {
            UNOBSERVED.to_owned()
        } else if updated < to_update {
            format!("{updated} of {to_update} pods are updated")
        } else if existing > desired {
            format!("old pods remain: {existing} counted, {desired} wanted, {available} available")
        } else if available < desired {
            format!("{available} of {desired} pods are available")
        } else {
            return Readiness::Ready;
        })
    }
}

pub(super) fn deployment(deployment: &Value) -> Readiness {
    let pods = Pods::replicas(deployment);
    let pods = Pods { to_update: pods.desired, ..pods };
    match pods.assess(deployment) {
        Readiness::Waiting(counts) if missed_its_deadline(deployment) => Readiness::Failed(format!(
            "the rollout exceeded its progress deadline (ProgressDeadlineExceeded): {counts}"
        )),
        other => other,
    }
}

/// After a rollback the controller reports the new generation with the old verdict still in place, until a pod
/// changes. So a verdict counts only if it is later than the last change to the template.
fn missed_its_deadline(deployment: &Value) -> bool {
    let Some(stalled) = condition(deployment, "Progressing", "False") else { return false };
    let predates_template = time(&stalled["lastUpdateTime"])
        .zip(last_written(deployment, "/f:spec/f:template"))
        .is_some_and(|(verdict, written)| verdict <= written);
    stalled["reason"] == "ProgressDeadlineExceeded" && generation_observed(deployment) && !predates_template
}

pub(super) fn stateful_set(set: &Value, rolls_out: bool) -> Readiness {
    let pods = Pods::replicas(set);
    let partition = count(&set["spec"]["updateStrategy"]["rollingUpdate"]["partition"]);
    // Servers that lack `minReadySeconds` lack `availableReplicas` too.
    let waits_to_settle = count(&set["spec"]["minReadySeconds"]) > 0;
    Pods {
        to_update: if rolls_out { pods.desired.saturating_sub(partition) } else { 0 },
        available: if waits_to_settle { pods.available } else { count(&set["status"]["readyReplicas"]) },
        ..pods
    }
    .assess(set)
}

pub(super) fn daemon_set(set: &Value, rolls_out: bool) -> Readiness {
    let status = &set["status"];
    let desired = count(&status["desiredNumberScheduled"]);
    Pods {
        desired,
        existing: count(&status["currentNumberScheduled"]),
        updated: count(&status["updatedNumberScheduled"]),
        to_update: if rolls_out { desired } else { 0 },
        available: count(&status["numberAvailable"]),
    }
    .assess(set)
}

pub(super) fn replica_set(set: &Value) -> Readiness {
    Pods::replicas(set).assess(set)
}

pub(super) fn job(job: &Value) -> Readiness {
    // `FailureTarget` is the same verdict, given before the remaining pods have stopped.
    if let Some(failed) = condition(job, "Failed", "True").or_else(|| condition(job, "FailureTarget", "True")) {
        return Readiness::Failed(with_reason("the Job failed", failed));
    }
    let [active, succeeded, failed] = ["active", "succeeded", "failed"].map(|field| count(&job["status"][field]));
    ready_if(
        condition(job, "Complete", "True").is_some(),
        format!("the Job is not complete: {active} active, {succeeded} succeeded, {failed} failed"),
    )
}

pub(super) fn pod(pod: &Value) -> Readiness {
    let status = &pod["status"];
    match text(&status["phase"]) {
        "Succeeded" => Readiness::Ready,
        "Failed" => Readiness::Failed(with_reason("the Pod failed", status)),
        _ if lags(pod, &status["observedGeneration"]) => Readiness::Waiting(UNOBSERVED.to_owned()),
        "Running" => ready_if(condition(pod, "Ready", "True").is_some(), "the Pod is running but not ready"),
        _ => Readiness::Waiting("the Pod is not running yet".to_owned()),
    }
}
