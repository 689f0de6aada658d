//! Rollouts that go wrong, and what is said about them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{App, PROMPT, keeps_waiting, shared, with, with_timeout, within};
use crate::rig::objects::{deployment, gadget_crd, has_condition, job, pod};
use crate::rig::{Action, Namespace, Output, Process, Relay, eventually, unique};

fn pods_of(space: &Namespace, image: &str) -> Vec<Value> {
    space.list("Pod").into_iter().filter(|pod| pod["spec"]["containers"][0]["image"] == image).collect()
}

fn ready_pods(space: &Namespace, image: &str) -> usize {
    pods_of(space, image).iter().filter(|pod| has_condition(pod, "Ready")).count()
}

/// Checks that the run names the pod and its reason as it waits, and again as it fails.
#[track_caller]
fn fails_for(mut run: Process, space: &Namespace, image: &str, reason: &str) -> Output {
    let is_stuck = |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == reason;
    let pod = eventually("a pod in trouble", || pods_of(space, image).into_iter().find(is_stuck));
    let problem = format!("pod {}, container app: {reason}", pod["metadata"]["name"].as_str().unwrap());
    let is_told = |line: &str| line.contains("waiting:") && line.contains(&problem);
    within(PROMPT, "showing the pod's reason", || run.wait_until(&problem, |seen| seen.stderr.lines().any(is_told)));
    let output = run.wait().failure();
    assert!(output.stderr.split_once("was not ready after").is_some_and(|(_, why)| why.contains(&problem)), "{output}");
    output
}

#[test]
fn a_failed_rollout_stays_failed_and_is_checked_again_without_a_write() {
    let (cluster, space) = shared("kiosk");
    let app = App::new(&cluster, &space, &[deployment("kiosk", "sim/ok:1", 2)]);
    app.up().success();
    let uid = space.uid("Deployment", "kiosk");

    app.declare(&[with_timeout(deployment("kiosk", "sim/missing", 2), 14)]);
    fails_for(app.start_up(), &space, "sim/missing", "ImagePullBackOff").says("Failed to pull image");
    let mark = cluster.mark();
    fails_for(app.start_up(), &space, "sim/missing", "ImagePullBackOff");
    assert_eq!(cluster.writes_since(mark).len(), 0);

    app.declare(&[with_timeout(deployment("kiosk", "sim/crash", 2), 14)]);
    fails_for(app.start_up(), &space, "sim/crash", "CrashLoopBackOff").says("exit code 7").says("bad setting");
    assert_eq!(ready_pods(&space, "sim/ok:1"), 2);

    app.declare(&[deployment("kiosk", "sim/ok:2", 2)]);
    app.up().success();
    assert_eq!(ready_pods(&space, "sim/ok:2"), 2);
    assert_eq!(space.uid("Deployment", "kiosk"), uid);
}

#[test]
fn a_rollout_needs_every_new_pod_and_one_that_recovered_needs_no_write() {
    let (cluster, space) = shared("recover");
    let app = App::new(&cluster, &space, &[deployment("web", "sim/ok", 2)]);
    app.up().success();
    app.declare(&[deployment("web", "sim/held", 2)]);
    let mut run = app.start_up();
    let first = eventually("a new pod", || pods_of(&space, "sim/held").pop());
    space.annotate("Pod", first["metadata"]["name"].as_str().unwrap(), "sim/released", "true");
    eventually("the second new pod", || pods_of(&space, "sim/held").len() == 2);
    keeps_waiting(&mut run);
    run.interrupt();
    run.wait().failure();

    let mark = cluster.mark();
    let mut again = app.start_up();
    keeps_waiting(&mut again);
    space.release_pods();
    again.wait().success();
    assert_eq!(app.recorded()[0]["status"]["updatedReplicas"], 2);
    app.start("up --yes --expect-no-changes").wait().success();
    assert_eq!(cluster.writes_since(mark).len(), 0);
}

#[test]
fn a_rollout_that_missed_its_deadline_and_then_recovered_is_judged_as_it_is_now() {
    let (cluster, space) = shared("belated");
    let app = App::new(&cluster, &space, &[with(deployment("web", "sim/held", 1), "spec/progressDeadlineSeconds", 2)]);
    app.up().failure().says("ProgressDeadlineExceeded");
    let mark = cluster.mark();
    app.up().failure().says("ProgressDeadlineExceeded");
    space.release_pods();
    space.wait_for("Deployment", "web", |web| web["status"]["availableReplicas"] == 1);
    app.up().success();
    assert_eq!(cluster.writes_since(mark).len(), 0);
}

#[test]
fn a_wait_shows_log_lines_warning_events_and_why_a_pod_has_no_node() {
    let (cluster, space) = shared("why");
    let relay = Relay::new(&cluster);
    relay.intercept(|request| match request.path().ends_with("/log") {
        true => Action::Fake { status: 200, headers: Vec::new(), body: "starting\nno such key: colour\n".to_owned() },
        false => Action::Pass,
    });
    let objects = [
        deployment("crashing", "sim/crash", 1),
        with(deployment("homeless", "sim/ok", 1), "spec/template/spec/nodeSelector/disk", "gold"),
        with(deployment("refused", "sim/ok", 1), "spec/template/spec/serviceAccountName", "nobody"),
    ];
    let app = App::new(&relay, &space, &objects);
    let mut run = app.start_up();
    for text in ["exit code 7", "bad setting", "no such key: colour", "Unschedulable", "\"nobody\" not found"] {
        run.wait_for_output(text);
    }
    run.wait_for_output("ReplicaSet refused-");
    let log = relay.wait_for_request(|request| request.path().ends_with("/log"));
    assert_eq!([log.parameter("previous"), log.parameter("tailLines")], [Some("true"), Some("10")]);

    // The crash goes on, and its restart count rises.
    keeps_waiting(&mut run);
    assert_eq!(run.output().stderr.matches("no such key: colour").count(), 1, "{}", run.output());
}

/// These have the default timeout of ten minutes.
#[test]
fn what_cannot_recover_fails_without_waiting_for_the_timeout() {
    let (cluster, space) = shared("hopeless");
    let group = format!("{}.demo.test", unique("taken"));
    cluster.install_crd(gadget_crd(&group, &["v1"]));
    let rival = with(gadget_crd(&group, &["v1"]), "metadata/name", format!("rivals.{group}"));
    let cases = [
        (job("migrate", "sim/crash"), vec!["BackoffLimitExceeded", "exit code 7", "bad setting"]),
        (with(job("slow", "sim/held"), "spec/activeDeadlineSeconds", 1), vec!["DeadlineExceeded"]),
        (with(pod("once", "sim/fail"), "spec/restartPolicy", "Never"), vec!["the Pod failed", "exit code 1"]),
        (with(rival, "spec/names/plural", "rivals"), vec!["its names were not accepted"]),
        (with(pod("misspelt", "Sim/OK"), "spec/schedulerName", "nobody"), vec!["InvalidImageName"]),
        (deployment("doomed", "sim/held", 1), vec!["was deleted before it became ready"]),
    ];
    let apps = cases.map(|(object, reasons)| (App::new(&cluster, &space, &[object]), reasons));
    let runs: Vec<_> = apps.iter().map(|(app, reasons)| (app.start_up(), reasons)).collect();

    space.wait_for("Pod", "misspelt", |_| true);
    let state = json!({ "waiting": { "reason": "InvalidImageName" } });
    let status =
        json!({ "name": "app", "image": "Sim/OK", "imageID": "", "ready": false, "restartCount": 0, "state": state });
    space.patch("Pod", "misspelt/status", json!({ "status": { "containerStatuses": [status] } }));
    space.wait_for("Deployment", "doomed", |_| true);
    space.delete("Deployment", "doomed");

    for (run, reasons) in runs {
        let output = run.wait().failure();
        assert!(output.elapsed < Duration::from_secs(120), "{output}");
        reasons.iter().fold(output, |output, reason| output.says(reason));
    }
}
