//! A run may end at any moment, and the next one needs no help.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    APP, UP, assert_settled, declare, kill_at, python_project, recorded_ids, run, spawn, stall_at, state, within,
    write_python,
};
use crate::rig::objects::{config_map, deployment, job};
use crate::rig::{Cluster, Namespace, Relay, Relayed, Workspace};

const WRITES: usize = 6;
const PROGRAM: &str = "
for index in range(5):
    k8s.core.v1.ConfigMap(f'map{index}', metadata={'namespace': given['ns']}, data={'index': str(index)})
k8s.apps.v1.Deployment('web', metadata={'namespace': given['ns']}, spec=given['spec'])";

/// The ids and UIDs of the objects that a test may have declared.
fn live(ns: &Namespace) -> Vec<(String, Value)> {
    let objects = ["ConfigMap", "Deployment", "Job"].into_iter().flat_map(|kind| ns.list(kind));
    let identify =
        |it: Value| (format!("{ns}/{}", it["metadata"]["name"].as_str().unwrap()), it["metadata"]["uid"].clone());
    let mut found: Vec<_> = objects.map(identify).filter(|(id, _)| !id.ends_with("/kube-root-ca.crt")).collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found
}

#[track_caller]
fn assert_state_is_what_lives(state: &Value, ns: &Namespace) {
    assert_settled(state);
    assert_eq!(recorded_ids(state), live(ns).iter().map(|(id, _)| id).collect::<Vec<_>>());
}

/// Kills a first deployment at each of `kills` in turn, which count a run's writes, and then lets a run finish.
fn survives(flags: &str, kills: &[usize]) {
    let cluster = Cluster::shared();
    let (ns, relay, up) = (cluster.namespace("killed"), Relay::new(&cluster), format!("{UP} {flags}"));
    let workspace = python_project(&relay);
    write_python(&workspace, json!({"ns": ns, "spec": deployment("web", "sim/held", 1)["spec"]}), PROGRAM);
    let (mut made, mut writes) = (Vec::new(), 0);
    for nth in kills {
        assert!(kill_at(&workspace, &relay, &format!("{up} --parallel 1"), *nth, Relayed::is_write));
        assert!(!state(&workspace, "")["pending_operations"].as_array().unwrap().is_empty());
        made.extend(live(&ns));
        writes += nth;
        assert_eq!(live(&ns).len(), writes);
    }
    ns.release_pods();
    run(&workspace, &up).success();
    assert_state_is_what_lives(&state(&workspace, ""), &ns);
    let finished = live(&ns);
    assert_eq!((finished.len(), ns.names("Deployment").len()), (WRITES, 1));
    assert!(made.iter().all(|object| finished.contains(object)), "{made:?} became {finished:?}");
}

#[test]
fn a_kill_after_any_committed_create_leaves_no_orphan_and_no_duplicate() {
    (1..=WRITES).for_each(|nth| survives("", &[nth]));
}

#[test]
fn a_targeted_run_survives_a_kill_after_each_write() {
    survives("--target **ConfigMap** --target **Deployment**", &[1; WRITES]);
}

#[test]
fn a_run_that_continues_on_error_survives_a_kill_after_each_write() {
    survives("--continue-on-error", &[1; WRITES]);
}

#[test]
fn after_a_kill_at_any_write_of_an_edit_the_next_run_may_finish_it_or_take_it_back() {
    let cluster = Cluster::shared();
    let (ns, relay, up) = (cluster.namespace("edited"), Relay::new(&cluster), format!("{UP} {APP} --parallel 1"));
    let workspace = Workspace::new(&relay);
    let version = |it: &str| {
        let maps = ["edited", &format!("only-{it}")].map(|name| config_map(name, json!({"version": it})));
        let objects = maps.into_iter().chain([job("replaced", &format!("sim/done:{it}"))]);
        declare(&workspace, &objects.map(|object| within(&ns, object)).collect::<Vec<_>>());
    };
    version("a");
    run(&workspace, &up).success();
    let (uid, mut now) = (ns.uid("ConfigMap", "edited"), "a");
    // An update, a create, a delete, and the two halves of a replacement.
    for (nth, goes_on) in (1..=5).flat_map(|nth| [(nth, false), (nth, true)]) {
        let next = if now == "a" { "b" } else { "a" };
        version(next);
        assert!(kill_at(&workspace, &relay, &up, nth, Relayed::is_write));
        now = if goes_on { next } else { now };
        version(now);
        run(&workspace, &up).success();

        assert_state_is_what_lives(&state(&workspace, "--app shop"), &ns);
        ns.wait_for("ConfigMap", "kube-root-ca.crt", |_| true);
        assert_eq!(ns.names("ConfigMap"), ["edited", "kube-root-ca.crt", &format!("only-{now}")]);
        let (edited, job) = (ns.get("ConfigMap", "edited"), ns.get("Job", "replaced"));
        assert_eq!((&edited["data"]["version"], &edited["metadata"]["uid"]), (&json!(now), &json!(uid)));
        assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["image"], format!("sim/done:{now}"), "write {nth}");
    }
}

#[test]
fn one_interrupt_ends_a_wait_with_the_object_recorded_and_the_lock_free() {
    let cluster = Cluster::shared();
    let (ns, workspace, up) = (cluster.namespace("held"), Workspace::new(&cluster), format!("{UP} {APP}"));
    declare(&workspace, &[within(&ns, deployment("web", "sim/held", 1))]);
    let mut waiting = spawn(&workspace, &up);
    waiting.wait_until("a pod", |_| !ns.list("Pod").is_empty());
    let sent = Instant::now();
    waiting.interrupt();
    waiting.wait().exits_with(8);
    assert!(sent.elapsed() < Duration::from_secs(5), "{:?}", sent.elapsed());
    assert_eq!(recorded_ids(&state(&workspace, "--app shop")), [format!("{ns}/web")]);
    assert_eq!(run(&workspace, "stack ls --json --app shop").json()[0]["updateInProgress"], false);

    ns.release_pods();
    let mark = cluster.mark();
    run(&workspace, &up).success();
    assert!(cluster.writes_since(mark).is_empty());
    assert_state_is_what_lives(&state(&workspace, "--app shop"), &ns);
}

#[test]
fn an_unanswered_write_delays_the_first_interrupt_a_little_and_the_second_not_at_all() {
    let cluster = Cluster::shared();
    for twice in [false, true] {
        let (ns, relay, up) = (cluster.namespace("stuck"), Relay::new(&cluster), format!("{UP} {APP}"));
        let workspace = Workspace::new(&relay);
        declare(&workspace, &[within(&ns, config_map("dials", json!({"a": "b"})))]);
        let mut stuck = stall_at(&workspace, &relay, &up, 1, Relayed::is_write).unwrap();
        stuck.interrupt();
        stuck.wait_for_output("Interrupt again");
        if twice {
            stuck.interrupt();
        }
        let ended = stuck.wait().exits_with(8);
        // Only an orderly end gets as far as its verdict.
        assert_eq!(ended.stderr.contains("update cancel"), !twice, "{ended}");

        relay.pass_all();
        let made = live(&ns);
        run(&workspace, &up).success();
        assert_eq!((live(&ns), made.len()), (made.clone(), 1));
        assert_state_is_what_lives(&state(&workspace, "--app shop"), &ns);
    }
}
