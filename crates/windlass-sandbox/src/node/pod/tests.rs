use super::*;
use crate::node::reaction::object;

fn pod(restart_policy: &str, image: &str) -> DynamicObject {
    object(json!({
        "metadata": { "name": "web", "namespace": "shop" },
        "spec": { "restartPolicy": restart_policy, "containers": [{ "name": "app", "image": image }] },
        "status": { "phase": "Pending" },
    }))
}

fn react_at(pod: &DynamicObject, released: bool, second: i64) -> Reaction {
    react(pod, released, Timestamp::from_second(second).unwrap(), || Ipv4Addr::new(198, 18, 0, 9))
}

/// Stores the status that the node writes, and returns it.
fn step(pod: &mut DynamicObject, released: bool, second: i64) -> Value {
    if let Some(Write::Status(status)) = react_at(pod, released, second).writes.into_iter().next() {
        pod.data["status"] = status;
    }
    pod.data["status"].clone()
}

fn is_ready(status: &Value) -> bool {
    items(&status["conditions"]).iter().any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

#[test]
fn the_image_and_the_restart_policy_decide_phase_and_readiness() {
    for (policy, image, phase, ready) in [
        ("Always", "nginx:1.27", "Running", true),
        ("Always", "sim/ok:2", "Running", true),
        ("Always", "sim/held-back", "Running", true),
        ("Always", "sim/held:2", "Running", false),
        ("Always", "sim/missing@sha256:00", "Pending", false),
        ("Always", "sim/crash", "Running", false),
        ("Always", "sim/fail", "Running", false),
        ("Never", "sim/done", "Succeeded", false),
        ("OnFailure", "sim/done", "Succeeded", false),
        ("Never", "sim/held", "Running", false),
        ("Never", "sim/fail", "Failed", false),
        ("Never", "sim/crash", "Failed", false),
        ("OnFailure", "sim/fail", "Running", false),
    ] {
        let status = step(&mut pod(policy, image), false, 0);
        assert_eq!((status["phase"].as_str().unwrap(), is_ready(&status)), (phase, ready), "{policy} {image}");
    }
}

#[test]
fn a_settled_pod_is_not_written_again() {
    for image in ["sim/ok", "sim/held", "sim/missing", "sim/crash", "sim/fail"] {
        for policy in ["Always", "OnFailure", "Never"] {
            let mut pod = pod(policy, image);
            step(&mut pod, false, 0);
            step(&mut pod, false, 60);
            assert_eq!(react_at(&pod, false, 120).writes, [], "{policy} {image}");
        }
    }
}

#[test]
fn a_crash_shows_its_exit_code_and_message_and_restarts_up_to_a_limit() {
    let mut pod = pod("Always", "sim/crash");
    let container = step(&mut pod, false, 0)["containerStatuses"][0].take();
    assert_eq!(container["state"]["waiting"]["reason"], "CrashLoopBackOff");
    assert_eq!(container["lastState"]["terminated"]["exitCode"], 7);
    assert_eq!(container["lastState"]["terminated"]["message"], "bad setting");
    assert_eq!(step(&mut pod, false, 2)["containerStatuses"][0]["restartCount"], 3);
    assert_eq!(step(&mut pod, false, 500)["containerStatuses"][0]["restartCount"], MAX_RESTARTS);
    assert_eq!(react_at(&pod, false, 500).look_again, None);
}

#[test]
fn a_warning_is_given_once() {
    let warnings = |reaction: Reaction| reaction.writes.iter().filter(|write| matches!(write, Write::Event(_))).count();
    let mut pod = pod("Always", "sim/crash");
    assert_eq!(warnings(react_at(&pod, false, 0)), 1);
    step(&mut pod, false, 0);
    assert_eq!(warnings(react_at(&pod, false, 3)), 0);
}

#[test]
fn a_released_pod_stays_ready_until_its_image_changes() {
    let mut pod = pod("Always", "sim/held");
    assert!(react_at(&pod, false, 0).look_again.is_some());
    assert!(is_ready(&step(&mut pod, true, 1)));
    assert!(is_ready(&step(&mut pod, false, 2)));
    pod.data["spec"]["containers"][0]["image"] = "sim/held:2".into();
    assert!(!is_ready(&step(&mut pod, false, 3)));
}

#[test]
fn an_init_container_that_does_not_finish_keeps_the_rest_waiting() {
    let mut pod = pod("Always", "sim/ok");
    pod.data["spec"]["initContainers"] =
        json!([{ "name": "first", "image": "sim/held" }, { "name": "second", "image": "sim/ok" }]);
    let status = step(&mut pod, false, 0);
    assert_eq!(status["phase"], "Pending");
    assert_eq!(status["initContainerStatuses"][1]["state"]["waiting"]["reason"], "PodInitializing");
    assert_eq!(status["containerStatuses"][0]["state"]["waiting"]["reason"], "PodInitializing");
    assert!(is_ready(&step(&mut pod, true, 1)));
}

#[test]
fn a_failed_init_container_fails_a_pod_that_never_restarts() {
    let mut pod = pod("Never", "sim/ok");
    pod.data["spec"]["initContainers"] = json!([{ "name": "first", "image": "sim/fail" }]);
    assert_eq!(step(&mut pod, false, 0)["phase"], "Failed");
}

#[test]
fn a_sidecar_runs_until_the_job_is_done() {
    let mut pod = pod("Never", "sim/held");
    pod.data["spec"]["initContainers"] = json!([{ "name": "proxy", "image": "sim/ok", "restartPolicy": "Always" }]);
    assert!(step(&mut pod, false, 0)["initContainerStatuses"][0]["state"]["running"].is_object());
    let status = step(&mut pod, true, 1);
    assert_eq!(status["phase"], "Succeeded");
    assert!(status["initContainerStatuses"][0]["state"]["terminated"].is_object());
}

#[test]
fn a_pod_on_the_host_network_has_the_address_of_the_node() {
    let mut pod = pod("Always", "sim/ok");
    pod.data["spec"]["hostNetwork"] = true.into();
    assert_eq!(step(&mut pod, false, 0)["podIP"], ADDRESS.to_string());
}

#[test]
fn deletion_is_finished_once() {
    let deleted = |grace: i64| {
        object(json!({
            "metadata": { "deletionTimestamp": "2030-01-01T00:00:00Z", "deletionGracePeriodSeconds": grace },
        }))
    };
    assert_eq!(react_at(&deleted(30), false, 0), Write::Delete.into());
    assert_eq!(react_at(&deleted(0), false, 0), Reaction::default());
}
