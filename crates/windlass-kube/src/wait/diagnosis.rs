//! Why an object is not ready, from its pods and events. No I/O.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::readiness::fields::{
    condition, conditions, count, generation_observed, group_kind, items, last_written, name, text, time, uid,
    with_reason,
};

/// The pods of a workload mostly fail alike.
const PODS_SHOWN: usize = 3;
const EVENTS_SHOWN: usize = 3;

/// Objects that may have to do with the awaited one.
#[derive(Debug, Default)]
pub(super) struct Related {
    pub replica_sets: Vec<Arc<Value>>,
    pub pods: Vec<Arc<Value>>,
    pub events: Vec<Arc<Value>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Problem {
    pub text: String,
    /// Only a change to the object can cure it.
    pub fatal: bool,
    pub log: Option<LogSource>,
}

/// One run of a container.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct LogSource {
    pub pod: String,
    pub container: String,
    /// The run has ended and the container is waiting for, or in, the next.
    pub previous: bool,
    pub restarts: i64,
}

impl Problem {
    fn passing(text: String) -> Self {
        Self { text, fatal: false, log: None }
    }
}

pub(super) fn diagnose(object: &Value, related: &Related) -> Vec<Problem> {
    let replica_set = current_replica_set(object, &related.replica_sets);
    let owner = uid(replica_set.unwrap_or(object));
    let owned = related.pods.iter().map(Arc::as_ref).filter(|pod| is_owned_by(pod, owner));
    let itself = (group_kind(object) == ("", "Pod")).then_some(object);
    let (mut current, outdated): (Vec<_>, Vec<_>) =
        owned.chain(itself).filter(|pod| is_unready(pod)).partition(|pod| is_current(pod, object));
    current.sort_by_key(|pod| name(pod));

    let mut problems = troubled_pods(&current);
    problems.extend(blocking_pod(object, &outdated));
    let subjects: Vec<_> = [uid(object), owner].into_iter().chain(current.iter().map(|pod| uid(pod))).collect();
    let warnings = warnings(&related.events, &subjects, last_written(object, "/f:spec"));
    // The condition repeats an event, but needs no further right to be read.
    let refusal = condition(object, "ReplicaFailure", "True").filter(|_| warnings.is_empty());
    problems.extend(refusal.map(|refusal| Problem::passing(with_reason("", refusal))));
    problems.extend(warnings);
    problems
}

pub(super) fn is_owned_by(object: &Value, owner_uid: &str) -> bool {
    items(&object["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == owner_uid)
}

/// Found by its template, as the controller does. The revision annotation lags while a `Recreate` stops old pods.
fn current_replica_set<'a>(deployment: &Value, sets: &'a [Arc<Value>]) -> Option<&'a Value> {
    let template = |workload: &Value| {
        let mut template = workload["spec"]["template"].clone();
        if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.remove("pod-template-hash");
        }
        template
    };
    let wanted = template(deployment);
    sets.iter().map(Arc::as_ref).find(|set| is_owned_by(set, uid(deployment)) && template(set) == wanted)
}

fn is_unready(pod: &Value) -> bool {
    let done = pod["status"]["phase"] == "Succeeded" || pod["metadata"]["deletionTimestamp"].is_string();
    !done && condition(pod, "Ready", "True").is_none()
}

fn is_current(pod: &Value, workload: &Value) -> bool {
    let labels = &pod["metadata"]["labels"];
    match group_kind(workload) {
        ("apps", "StatefulSet") => {
            generation_observed(workload) && labels["controller-revision-hash"] == workload["status"]["updateRevision"]
        }
        ("apps", "DaemonSet") => {
            labels["pod-template-generation"]
                == workload["metadata"]["annotations"]["deprecated.daemonset.template.generation"]
        }
        _ => true,
    }
}

/// A StatefulSet that starts its pods in order does not replace a broken one, even once its template is mended.
fn blocking_pod(workload: &Value, outdated: &[&Value]) -> Option<Problem> {
    let in_order = workload["spec"]["podManagementPolicy"] == "OrderedReady" && generation_observed(workload);
    let pod = outdated.iter().find(|pod| in_order && !pod_problems(pod).is_empty())?;
    Some(Problem::passing(format!(
        "pod {} is of an earlier revision and not ready, which holds up the rollout; delete it to have it replaced",
        name(pod)
    )))
}

fn troubled_pods(pods: &[&Value]) -> Vec<Problem> {
    let mut troubled: Vec<_> = pods.iter().map(|pod| pod_problems(pod)).filter(|found| !found.is_empty()).collect();
    troubled.sort_by_key(|found| !found.iter().any(|problem| problem.fatal));
    let more = (troubled.len() > PODS_SHOWN).then(|| Problem::passing("more pods are in trouble".to_owned()));
    troubled.into_iter().take(PODS_SHOWN).flatten().chain(more).collect()
}

fn pod_problems(pod: &Value) -> Vec<Problem> {
    let status = &pod["status"];
    let headline = format!("pod {}", name(pod));
    let unscheduled = condition(pod, "PodScheduled", "False");
    let evicted = (status["phase"] == "Failed" && status["reason"].is_string()).then_some(status);
    let whole = unscheduled.into_iter().chain(evicted).map(|cause| Problem::passing(with_reason(&headline, cause)));
    let containers = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    whole.chain(containers.filter_map(|container| container_problem(pod, container))).collect()
}

fn container_problem(pod: &Value, container: &Value) -> Option<Problem> {
    let state = &container["state"];
    let reason = text(&state["waiting"]["reason"]);
    let stuck = !matches!(reason, "" | "ContainerCreating" | "PodInitializing");
    let previous = state["terminated"].is_null();
    let exit = if previous { &container["lastState"]["terminated"] } else { &state["terminated"] };
    let exit_code = count(&exit["exitCode"]);
    if container["ready"] == true || !(stuck || exit_code != 0) {
        return None;
    }

    let mut description = format!("pod {}, container {}", name(pod), text(&container["name"]));
    if reason == "CrashLoopBackOff" {
        // Its message only repeats the names, with a delay that changes every time.
        description.push_str(": CrashLoopBackOff");
    } else if stuck {
        description = with_reason(&description, &state["waiting"]);
    }
    let log = exit.is_object().then(|| LogSource {
        pod: name(pod).to_owned(),
        container: text(&container["name"]).to_owned(),
        previous,
        restarts: count(&container["restartCount"]),
    });
    if log.is_some() {
        description = with_reason(&format!("{description}: exit code {exit_code}"), exit);
    }
    Some(Problem { text: description, fatal: reason == "InvalidImageName" && !has_new_image(pod, container), log })
}

/// A pod's image can be changed in place, and its status follows only later.
fn has_new_image(pod: &Value, status: &Value) -> bool {
    let mut containers = items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]));
    containers.any(|container| container["name"] == status["name"] && container["image"] != status["image"])
}

/// The latest warning of each reason about any of `subjects`, leaving out those from before the last change.
fn warnings(events: &[Arc<Value>], subjects: &[&str], since: Option<Timestamp>) -> Vec<Problem> {
    let relevant = |event: &&Arc<Value>| {
        subjects.contains(&text(&event["involvedObject"]["uid"]))
            && last_seen(event).is_none_or(|seen| Some(seen) >= since)
            // The pod's own status says these.
            && !matches!(text(&event["reason"]), "BackOff" | "FailedScheduling")
    };
    let mut events: Vec<_> = events.iter().filter(relevant).collect();
    events.sort_by_key(|event| (text(&event["reason"]), std::cmp::Reverse(last_seen(event)), name(event)));
    events.dedup_by_key(|event| text(&event["reason"]).to_owned());
    events.sort_by_key(|event| std::cmp::Reverse(last_seen(event)));
    let describe = |event: &Arc<Value>| {
        let subject = &event["involvedObject"];
        Problem::passing(with_reason(&format!("{} {}", text(&subject["kind"]), text(&subject["name"])), event))
    };
    events.into_iter().take(EVENTS_SHOWN).map(describe).collect()
}

fn last_seen(event: &Value) -> Option<Timestamp> {
    [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]].into_iter().find_map(time)
}

/// What a deleted object is still waiting for.
pub(super) fn deletion_status(object: &Value) -> String {
    let is_namespace = group_kind(object) == ("", "Namespace");
    let of_namespace = if is_namespace { items(&object["spec"]["finalizers"]) } else { &[] };
    let finalizers: Vec<_> = items(&object["metadata"]["finalizers"]).iter().chain(of_namespace).map(text).collect();
    match finalizers.as_slice() {
        _ if object["metadata"]["deletionTimestamp"].is_null() => "it is not marked for deletion".to_owned(),
        [] => "it is shutting down".to_owned(),
        ["foregroundDeletion"] => "what it owns is still being deleted (finalizer foregroundDeletion)".to_owned(),
        [only] => format!("it is held by the finalizer {only}"),
        several => format!("it is held by the finalizers {}", several.join(", ")),
    }
}

/// What keeps a Namespace from going: its conditions are all named for trouble.
pub(super) fn deletion_obstacles(object: &Value) -> Vec<String> {
    let conditions = if group_kind(object) == ("", "Namespace") { conditions(object) } else { &[] };
    let blocking = conditions.iter().filter(|condition| condition["status"] == "True");
    blocking.map(|condition| with_reason(text(&condition["type"]), condition)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(image: &str, hash: Option<&str>) -> Value {
        let mut labels = json!({"app": "kiosk"});
        if let Some(hash) = hash {
            labels["pod-template-hash"] = json!(hash);
        }
        json!({"template": {"metadata": {"labels": labels}, "spec": {"containers": [{"image": image}]}}})
    }

    fn deployment() -> Value {
        let written = json!([{"time": "2026-01-01T10:00:00Z", "fieldsV1": {"f:spec": {}}}]);
        let metadata = json!({"uid": "kiosk", "managedFields": written});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": template("new", None)})
    }

    fn related(pods: impl IntoIterator<Item = Value>, events: Vec<Value>) -> Related {
        let set = |image| {
            let metadata = json!({"uid": image, "ownerReferences": [{"uid": "kiosk"}]});
            Arc::new(json!({"metadata": metadata, "spec": template(image, Some(image))}))
        };
        Related {
            replica_sets: vec![set("old"), set("new")],
            pods: pods.into_iter().map(Arc::new).collect(),
            events: events.into_iter().map(Arc::new).collect(),
        }
    }

    fn pod(name: &str, owner: &str, reason: &str) -> Value {
        json!({
            "metadata": {"name": name, "uid": name, "ownerReferences": [{"uid": owner}]},
            "status": {"containerStatuses": [{"name": "app", "state": {"waiting": {"reason": reason}}}]},
        })
    }

    fn texts(problems: &[Problem]) -> Vec<&str> {
        problems.iter().map(|problem| problem.text.as_str()).collect()
    }

    #[test]
    fn only_pods_of_the_current_revision_are_blamed() {
        let pods = [
            pod("a", "old", "InvalidImageName"),
            pod("b", "new", "ImagePullBackOff"),
            pod("c", "new", "ContainerCreating"),
        ];
        let problems = diagnose(&deployment(), &related(pods, vec![]));
        assert_eq!(problems, [Problem::passing("pod b, container app: ImagePullBackOff".to_owned())]);
    }

    #[test]
    fn a_crash_shows_its_exit_code_and_message_and_may_recover() {
        let mut crashed = pod("a", "new", "CrashLoopBackOff");
        crashed["status"]["containerStatuses"][0]["lastState"] =
            json!({"terminated": {"exitCode": 7, "reason": "Error", "message": "bad setting\n"}});
        let problems = diagnose(&deployment(), &related([crashed], vec![]));
        assert_eq!(texts(&problems), ["pod a, container app: CrashLoopBackOff: exit code 7: Error: bad setting"]);
        assert!(!problems[0].fatal && problems[0].log.as_ref().is_some_and(|log| log.previous));
    }

    #[test]
    fn a_fatal_problem_is_never_crowded_out() {
        let pods = ["a", "b", "c", "d"].map(|name| pod(name, "new", "CreateContainerConfigError"));
        let pods = pods.into_iter().chain([pod("e", "new", "InvalidImageName")]);
        let problems = diagnose(&deployment(), &related(pods, vec![]));
        assert_eq!(problems.iter().map(|problem| problem.fatal).collect::<Vec<_>>(), [true, false, false, false]);
        assert_eq!(problems[3].text, "more pods are in trouble");
    }

    #[test]
    fn an_invalid_image_that_was_just_corrected_is_not_fatal() {
        let is_fatal = |image: &str| {
            let mut pod = pod("a", "new", "InvalidImageName");
            pod["status"]["containerStatuses"][0]["image"] = json!("BAD");
            pod["spec"] = json!({"containers": [{"name": "app", "image": image}]});
            pod_problems(&pod)[0].fatal
        };
        assert_eq!([is_fatal("BAD"), is_fatal("good")], [true, false]);
    }

    #[test]
    fn a_bare_pod_explains_itself() {
        let refusal =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "status": {"conditions": [refusal]}});
        assert_eq!(texts(&diagnose(&pod, &Related::default())), ["pod a: Unschedulable: no room"]);
    }

    #[test]
    fn a_broken_pod_of_an_earlier_revision_is_named_as_blocking_a_stateful_set() {
        let set = json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"uid": "db"},
            "spec": {"podManagementPolicy": "OrderedReady"}, "status": {"updateRevision": "db-2"},
        });
        let mut broken = pod("db-0", "db", "InvalidImageName");
        broken["metadata"]["labels"] = json!({"controller-revision-hash": "db-1"});
        let problems = diagnose(&set, &related([broken], vec![]));
        assert!(
            matches!(&problems[..], [Problem { text, fatal: false, .. }] if text.contains("db-0 is of an earlier"))
        );
    }

    #[test]
    fn warnings_are_the_latest_of_each_reason_about_the_current_rollout() {
        let event = |about: &str, reason: &str, at: &str| {
            json!({
                "involvedObject": {"kind": "ReplicaSet", "name": about, "uid": about},
                "reason": reason, "message": at, "lastTimestamp": format!("2026-01-01T{at}:00Z"),
            })
        };
        let events = vec![
            event("new", "FailedCreate", "10:01"),
            event("new", "FailedCreate", "10:02"),
            event("old", "FailedDelete", "10:03"),
            event("kiosk", "BeforeTheChange", "09:59"),
        ];
        assert_eq!(texts(&diagnose(&deployment(), &related([], events))), ["ReplicaSet new: FailedCreate: 10:02"]);
    }

    #[test]
    fn a_stuck_deletion_names_finalizers_and_blocking_conditions() {
        let namespace = json!({
            "apiVersion": "v1", "kind": "Namespace",
            "metadata": {"deletionTimestamp": "2026-01-01T10:00:00Z", "finalizers": ["demo.test/hold"]},
            "spec": {"finalizers": ["kubernetes"]},
            "status": {"conditions": [
                {"type": "NamespaceDeletionContentFailure", "status": "False"},
                {"type": "NamespaceContentRemaining", "status": "True", "message": "1 gadget"},
            ]},
        });
        assert_eq!(deletion_status(&namespace), "it is held by the finalizers demo.test/hold, kubernetes");
        assert_eq!(deletion_obstacles(&namespace), ["NamespaceContentRemaining: 1 gadget"]);
    }
}
