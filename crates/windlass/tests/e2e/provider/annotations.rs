//! The `pulumi.com/*` annotations that steer an object's life, and generated names.

use serde_json::json;

use super::{Stack, annotated, verbs};
use crate::rig::Cluster;
use crate::rig::objects::{config_map, deployment, job};

#[test]
fn skip_await_and_timeout_seconds_bound_the_wait() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let held = |name, key: &str, value| annotated(deployment(name, "sim/held", 1), &format!("pulumi.com/{key}"), value);
    let skipped = annotated(held("skipped", "skipAwait", "true"), "pulumi.com/waitFor", "condition=Never");
    stack.declare(std::slice::from_ref(&skipped)).up();
    stack.assert_quiet();
    stack.declare(&[skipped, held("hasty", "timeoutSeconds", "1")]).try_up().failure().says("hasty").says("1s");
}

#[test]
fn annotations_that_ask_in_vain_are_named() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let dials = |key, value| [annotated(config_map("dials", json!({})), &format!("pulumi.com/{key}"), value)];
    for (key, value) in [("timeoutSeconds", "5m"), ("replaceUnready", "true"), ("autonamed", "true")] {
        stack.declare(&dials(key, value)).preview().says(&format!("pulumi.com/{key} is ignored"));
    }
    stack.declare(&dials("waitFor", "ready")).refused().says("pulumi.com/waitFor is not valid");
}

#[test]
fn replace_unready_runs_a_failed_job_again_and_leaves_a_complete_one() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let retried = |image| [annotated(job("seed", image), "pulumi.com/replaceUnready", "true")];
    stack.declare(&retried("sim/fail")).try_up().failure();
    let uid = stack.namespace.uid("Job", "seed");
    assert_eq!(stack.plan(), ["replace seed"]);
    stack.try_up().failure();
    assert_ne!(stack.namespace.uid("Job", "seed"), uid);
    stack.declare(&retried("sim/done")).up();
    stack.assert_quiet();
}

#[test]
fn deletion_is_in_the_foreground_for_owners_of_pods_unless_the_annotation_says_otherwise() {
    let stack = Stack::of_manifests(&Cluster::shared());
    let policy = |object, policy| annotated(object, "pulumi.com/deletionPropagationPolicy", policy);
    stack.declare(&[
        deployment("a-usual", "sim/ok:1", 1),
        policy(deployment("b-orphan", "sim/ok:1", 1), "Orphan"),
        policy(deployment("c-background", "sim/ok:1", 0), "background"),
        config_map("d-usual", json!({})),
        policy(config_map("e-foreground", json!({})), "foreground"),
    ]);
    stack.up();
    let mark = stack.cluster.mark();
    stack.run("destroy --yes").success();
    let mut deletes = stack.cluster.writes_since(mark);
    deletes.sort_by(|a, b| a.name.cmp(&b.name));
    let policies: Vec<_> = deletes.iter().map(|delete| &delete.body["propagationPolicy"]).collect();
    assert_eq!(policies, ["Foreground", "Orphan", "Background", "Background", "Foreground"]);
    let pods = stack.namespace.names("Pod");
    assert!(matches!(&pods[..], [pod] if pod.starts_with("b-orphan")), "{pods:?}");
}

#[test]
fn generated_names_are_kept_and_can_be_written_down_later() {
    let stack = Stack::of_python(&Cluster::shared());
    let declare = |metadata: &str| {
        stack.program(&format!(
            "
        prefixed = core.ServiceAccount('prefixed', metadata={metadata})
        pulumi.export('names', [prefixed.metadata.name, core.ServiceAccount('bare').metadata.name])"
        ))
    };
    declare("{'generate_name': 'run-'}").up();
    let names = stack.outputs()["names"].take();
    let [prefixed, bare] = [0, 1].map(|index| names[index].as_str().unwrap());
    assert_eq!([(&prefixed[..4], prefixed.len()), (&bare[..5], bare.len())], [("run-", 9), ("bare-", 13)]);
    assert_eq!(stack.namespace.get("ServiceAccount", bare)["metadata"]["annotations"]["pulumi.com/autonamed"], "true");
    assert!(stack.up_writes().is_empty());

    assert_eq!(verbs(&declare(&format!("{{'name': '{prefixed}'}}")).up_writes()), ["patch"]);
    assert_eq!(stack.outputs()["names"], names);
}
