use serde_json::{Value, json};

use super::*;

fn object(api_version: &str, kind: &str, spec: Value, mut status: Value) -> Value {
    if status.get("observedGeneration").is_none() {
        status["observedGeneration"] = json!(2);
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status})
}

fn with_condition(kind: &str, status: &str, reason: &str) -> Value {
    json!({"conditions": [{"type": kind, "status": status, "reason": reason}]})
}

fn judge(object: &Value) -> Readiness {
    assess(object, &Criteria::default(), Facts::default())
}

#[track_caller]
fn assert_ready(object: &Value) {
    assert_eq!(judge(object), Readiness::Ready);
}

#[track_caller]
fn assert_waiting(object: &Value, why: &str) {
    let found = judge(object);
    assert!(matches!(&found, Readiness::Waiting(text) if text.contains(why)), "{found:?}");
}

#[track_caller]
fn assert_failed(object: &Value, why: &str) {
    let found = judge(object);
    assert!(matches!(&found, Readiness::Failed(text) if text.contains(why)), "{found:?}");
}

fn deployment(existing: i64, updated: i64, available: i64) -> Value {
    let status = json!({"replicas": existing, "updatedReplicas": updated, "availableReplicas": available});
    object("apps/v1", "Deployment", json!({"replicas": 2}), status)
}

#[test]
fn a_rollout_is_ready_only_when_the_new_pods_are_available_and_the_old_are_gone() {
    assert_waiting(&deployment(3, 1, 2), "1 of 2 pods are updated");
    assert_waiting(&deployment(3, 2, 2), "old pods remain: 3 counted, 2 wanted");
    assert_waiting(&deployment(2, 2, 1), "1 of 2 pods are available");
    assert_ready(&deployment(2, 2, 2));
}

#[test]
fn the_status_of_an_earlier_generation_counts_for_nothing() {
    let mut changed = deployment(2, 2, 2);
    changed["metadata"]["generation"] = json!(3);
    assert_waiting(&changed, UNOBSERVED);
    let fresh = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"generation": 1}, "status": {}});
    assert_waiting(&fresh, UNOBSERVED);
}

#[test]
fn a_missed_progress_deadline_fails_only_the_rollout_that_missed_it() {
    let written_at = |time| json!([{"time": time, "fieldsV1": {"f:spec": {"f:template": {}}}}]);
    let mut stalled = deployment(3, 1, 2);
    stalled["metadata"]["managedFields"] = written_at("2026-01-01T10:00:00Z");
    stalled["status"]["conditions"] = json!([{
        "type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded",
        "lastUpdateTime": "2026-01-01T10:10:00Z",
    }]);
    assert_failed(&stalled, "progress deadline");

    let mut rolled_back = stalled.clone();
    rolled_back["metadata"]["managedFields"] = written_at("2026-01-01T10:11:00Z");
    assert_waiting(&rolled_back, "1 of 2 pods are updated");

    stalled["metadata"]["generation"] = json!(3);
    assert_waiting(&stalled, UNOBSERVED);
}

#[test]
fn a_workload_scaled_to_zero_is_ready_once_its_pods_are_gone() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet"] {
        assert_ready(&object("apps/v1", kind, json!({"replicas": 0}), json!({})));
        assert_waiting(&object("apps/v1", kind, json!({"replicas": 0}), json!({"replicas": 1})), "1 counted, 0 wanted");
    }
}

#[test]
fn a_stateful_set_updates_only_the_pods_that_its_strategy_updates() {
    let set = |strategy: Value, updated: i64, ready: i64| {
        let status = json!({"replicas": 3, "updatedReplicas": updated, "readyReplicas": ready});
        object("apps/v1", "StatefulSet", json!({"replicas": 3, "updateStrategy": strategy}), status)
    };
    let partition = |at: i64| json!({"type": "RollingUpdate", "rollingUpdate": {"partition": at}});
    assert_waiting(&set(partition(0), 2, 3), "2 of 3 pods are updated");
    assert_waiting(&set(partition(2), 0, 3), "0 of 1 pods are updated");
    assert_ready(&set(partition(2), 1, 3));
    assert_ready(&set(partition(9), 0, 3));
    assert_ready(&set(json!({"type": "OnDelete"}), 0, 3));
    assert_waiting(&set(json!({"type": "OnDelete"}), 0, 2), "2 of 3 pods are available");

    let mut settling = set(partition(0), 3, 3);
    settling["spec"]["minReadySeconds"] = json!(5);
    assert_waiting(&settling, "0 of 3 pods are available");
}

#[test]
fn a_daemon_set_needs_a_current_available_pod_on_each_node() {
    let set = |strategy: &str, updated: i64, available: i64| {
        let status =
            json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": updated, "numberAvailable": available});
        object("apps/v1", "DaemonSet", json!({"updateStrategy": {"type": strategy}}), status)
    };
    assert_waiting(&set("RollingUpdate", 1, 2), "1 of 2 pods are updated");
    assert_waiting(&set("RollingUpdate", 2, 1), "1 of 2 pods are available");
    assert_ready(&set("RollingUpdate", 2, 2));
    assert_ready(&set("OnDelete", 0, 2));
}

#[test]
fn rules_follow_the_group_and_not_the_name_of_the_kind() {
    for (api_version, kind) in [
        ("extensions/v1beta1", "Deployment"),
        ("extensions/v1beta1", "ReplicaSet"),
        ("extensions/v1beta1", "Ingress"),
        ("networking.k8s.io/v1beta1", "Ingress"),
        ("apps/v1beta2", "StatefulSet"),
        ("v1", "ReplicationController"),
    ] {
        assert_waiting(&object(api_version, kind, json!({}), json!({})), "");
        assert_ready(&object("demo.test/v1", kind, json!({}), json!({})));
    }
}

#[test]
fn a_job_must_complete_and_fails_for_any_reason() {
    let job = |status| object("batch/v1", "Job", json!({}), status);
    assert_waiting(&job(json!({"active": 1, "failed": 2})), "1 active, 0 succeeded, 2 failed");
    assert_ready(&job(with_condition("Complete", "True", "")));
    assert_failed(&job(with_condition("Failed", "True", "PodFailurePolicy")), "PodFailurePolicy");
    assert_failed(&job(with_condition("FailureTarget", "True", "DeadlineExceeded")), "DeadlineExceeded");
}

#[test]
fn a_pod_is_ready_when_it_serves_or_has_succeeded() {
    let pod = |status| object("v1", "Pod", json!({}), status);
    assert_waiting(&pod(json!({"phase": "Pending"})), "not running");
    assert_waiting(&pod(json!({"phase": "Running"})), "not ready");
    assert_ready(&pod(json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})));
    assert_ready(&pod(json!({"phase": "Succeeded"})));
    assert_failed(&pod(json!({"phase": "Failed", "reason": "Evicted"})), "Evicted");
}

#[test]
fn only_a_load_balancer_service_waits() {
    let service = |kind: &str, status| object("v1", "Service", json!({"type": kind, "selector": {"a": "b"}}), status);
    assert_ready(&service("ClusterIP", json!({})));
    assert_waiting(&service("LoadBalancer", json!({"loadBalancer": {}})), "address");
    assert_ready(&service("LoadBalancer", json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}})));
}

#[test]
fn a_definition_must_be_established_under_its_own_names() {
    let definition = |status| object("apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({}), status);
    assert_waiting(&definition(json!({"conditions": null})), "not established");
    assert_ready(&definition(with_condition("Established", "True", "")));
    assert_failed(&definition(with_condition("NamesAccepted", "False", "KindConflict")), "KindConflict");
}

#[test]
fn a_conflict_over_a_name_that_the_definition_has_given_up_is_no_failure() {
    let named = |short: &str| {
        let refused = json!({"type": "NamesAccepted", "status": "False", "message": "\"gd\" is already in use"});
        let spec = json!({"names": {"kind": "Gadget", "shortNames": [short]}});
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", spec, json!({"conditions": [refused]}))
    };
    assert_failed(&named("gd"), "already in use");
    assert_waiting(&named("gdg"), UNOBSERVED);
}

#[test]
fn storage_quotas_and_tokens_wait_for_their_controllers() {
    let in_phase = |kind, phase: &str| object("v1", kind, json!({}), json!({"phase": phase}));
    assert_waiting(&in_phase("PersistentVolume", "Pending"), "not available");
    assert_ready(&in_phase("PersistentVolume", "Available"));
    assert_waiting(&in_phase("PersistentVolumeClaim", "Pending"), "not bound");
    assert_ready(&in_phase("PersistentVolumeClaim", "Bound"));
    assert_failed(&in_phase("PersistentVolumeClaim", "Lost"), "lost");

    let limits = |pods: &str| json!({"hard": {"pods": pods}});
    assert_waiting(&object("v1", "ResourceQuota", limits("2"), limits("1")), "not enforced");
    assert_ready(&object("v1", "ResourceQuota", limits("2"), limits("2")));

    let secret = |kind: &str, data| json!({"apiVersion": "v1", "kind": "Secret", "type": kind, "data": data});
    assert_ready(&secret("Opaque", json!({})));
    assert_waiting(&secret("kubernetes.io/service-account-token", json!({"extra": "eA=="})), "token");
    assert_ready(&secret("kubernetes.io/service-account-token", json!({"token": "eA=="})));

    assert_waiting(&json!({"apiVersion": "v1", "kind": "ServiceAccount"}), "token Secret");
    assert_ready(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "secrets": [{"name": "a-token-x"}]}));
}

#[test]
fn what_is_not_meant_to_happen_is_not_awaited() {
    let criteria = Criteria { await_all: true, ..Criteria::default() };
    let facts = Facts { tokenless_accounts: true, binds_on_first_use: true };
    for (api_version, kind, spec) in [
        ("apps/v1", "Deployment", json!({"paused": true})),
        ("batch/v1", "Job", json!({"suspend": true})),
        ("batch/v1", "Job", json!({"parallelism": 0})),
        ("v1", "PersistentVolumeClaim", json!({})),
        ("v1", "ServiceAccount", json!({})),
        ("apiregistration.k8s.io/v1", "APIService", json!({})),
    ] {
        let exempt = object(api_version, kind, spec, with_condition("Ready", "False", ""));
        assert_eq!(assess(&exempt, &criteria, facts), Readiness::Ready, "{kind}");
    }
}

#[test]
fn custom_kinds_are_judged_by_their_conditions_only_on_request() {
    let gadget = |status| object("demo.test/v1", "Gadget", json!({}), status);
    let all = |status| assess(&gadget(status), &Criteria { await_all: true, wait_for: None }, Facts::default());
    assert_ready(&gadget(with_condition("Ready", "False", "")));
    assert_eq!(all(json!({})), Readiness::Ready);
    assert_eq!(all(with_condition("Ready", "True", "")), Readiness::Ready);
    assert!(matches!(all(with_condition("Ready", "Unknown", "")), Readiness::Waiting(_)));
    assert!(matches!(all(with_condition("Reconciling", "True", "")), Readiness::Waiting(_)));
    assert!(matches!(all(with_condition("Stalled", "True", "")), Readiness::Failed(_)));
    let stalled_before = json!({"conditions": [{"type": "Stalled", "status": "True", "observedGeneration": 1}]});
    assert_eq!(all(stalled_before), Readiness::Waiting(UNOBSERVED.to_owned()));
}

#[test]
fn wait_for_replaces_the_rule_but_does_not_outlast_a_failed_job() {
    let with = |source: &str, object: &Value| {
        assess(object, &Criteria { wait_for: Some(source.parse().unwrap()), await_all: false }, Facts::default())
    };
    assert_eq!(with("jsonpath={.status.updatedReplicas}=1", &deployment(3, 1, 2)), Readiness::Ready);
    assert!(matches!(with("condition=Blessed", &deployment(2, 2, 2)), Readiness::Waiting(_)));

    let failed = object("batch/v1", "Job", json!({}), with_condition("Failed", "True", "BackoffLimitExceeded"));
    assert_eq!(with("condition=Failed", &failed), Readiness::Ready);
    assert!(matches!(with("condition=Complete", &failed), Readiness::Failed(_)));
}
