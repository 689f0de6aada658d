//! What is tried again, for how long, and what is not.

use std::time::Duration;

use serde_json::json;

use super::{App, PROMPT, config_maps, shared, within};
use crate::rig::objects::config_map;
use crate::rig::{Action, Output, Relay, Relayed, Webhook};

fn writes(relay: &Relay) -> Vec<Relayed> {
    relay.requests().into_iter().filter(Relayed::is_write).collect()
}

/// Meets the next writes with these actions, and passes all else.
fn script(relay: &Relay, actions: impl IntoIterator<Item = Action, IntoIter: Send + 'static>) {
    let mut actions = actions.into_iter();
    relay.intercept(move |request| request.is_write().then(|| actions.next()).flatten().unwrap_or(Action::Pass));
}

fn unavailable() -> Action {
    Action::error(503, "ServiceUnavailable", "the server is shutting down")
}

#[track_caller]
pub(super) fn one_error(output: Output, text: &str) -> Output {
    let output = output.failure();
    assert_eq!(output.text().matches(text).count(), 1, "{output}");
    output
}

#[test]
fn passing_failures_are_retried_and_never_before_the_server_asks() {
    let (cluster, space) = shared("transient");
    let relay = Relay::new(&cluster);
    let failures = [
        Action::error(429, "TooManyRequests", "slow down").with_header("retry-after", "2"),
        unavailable(),
        Action::Fake { status: 502, headers: Vec::new(), body: "<h1>Bad Gateway</h1>".to_owned() },
        Action::error(500, "InternalError", "etcdserver: leader changed"),
        Action::DropRequest,
    ];
    script(&relay, failures);
    App::new(&relay, &space, &config_maps(1)).up().success();
    let writes = writes(&relay);
    let statuses: Vec<_> = writes.iter().map(|write| write.status).collect();
    assert_eq!(statuses, [Some(429), Some(503), Some(502), Some(500), None, Some(201)]);
    assert!(writes[1].arrived - writes[0].arrived >= Duration::from_secs(2));
}

#[test]
fn a_lost_reply_to_a_create_an_update_or_a_delete_has_the_effect_once() {
    let (cluster, space) = shared("lost");
    let relay = Relay::new(&cluster);
    let note = |value| super::with(config_map("note", json!({})), "metadata/labels/round", value);
    let app = App::new(&relay, &space, &[note("one")]);
    script(&relay, [Action::DropReply]);
    app.up().success();
    let uid = space.uid("ConfigMap", "note");
    assert_eq!(writes(&relay).iter().filter(|write| write.status == Some(201)).count(), 1);
    assert!(matches!(&app.recorded()[..], [only] if only["metadata"]["uid"] == uid.as_str()));

    app.declare(&[note("two")]);
    script(&relay, [Action::DropReply]);
    app.up().success();
    assert_eq!(space.uid("ConfigMap", "note"), uid);
    assert_eq!(app.recorded()[0]["metadata"]["labels"]["round"], "two");

    script(&relay, [Action::DropReply]);
    app.start_destroy().wait().success();
    assert!(!space.exists("ConfigMap", "note") && app.recorded().is_empty());
}

#[test]
fn a_lost_reply_does_not_make_someone_elses_object_ours() {
    let (cluster, space) = shared("theirs");
    let relay = Relay::new(&cluster);
    space.create(config_map("note-0", json!({ "a": "theirs" })));
    script(&relay, [Action::DropReply]);
    let app = App::new(&relay, &space, &config_maps(1));
    app.up().failure().says("already exists");
    app.start_destroy().wait().success();
    assert_eq!(space.get("ConfigMap", "note-0")["data"]["a"], "theirs");
}

#[test]
fn a_definite_answer_is_not_retried() {
    let (cluster, space) = shared("definite");
    for (code, reason) in [(400, "BadRequest"), (403, "Forbidden"), (413, "TooLarge"), (422, "Invalid"), (500, "")] {
        let relay = Relay::new(&cluster);
        script(&relay, std::iter::repeat(Action::error(code, reason, "not like that")));
        App::small(&relay, &space).up().failure().says("not like that");
        assert_eq!(writes(&relay).len(), 1, "{code}");
    }
}

#[test]
fn a_failure_that_lasts_is_announced_given_up_on_and_mended_by_the_next_run() {
    let (cluster, space) = shared("lasting");
    let relay = Relay::new(&cluster);
    script(&relay, std::iter::repeat(unavailable()));
    let app = App::new(&relay, &space, &config_maps(3));
    let output = within(Duration::from_secs(70), "giving up on a 503", || app.up());
    one_error(output, "trying again").says("the server is shutting down");
    assert!((3 * 2..=3 * 20).contains(&writes(&relay).len()), "{:#?}", writes(&relay));

    relay.pass_all();
    app.up().success();
    assert_eq!(app.recorded().len(), 3);
}

#[test]
fn a_cluster_that_cannot_be_used_fails_fast_with_one_error_and_keeps_the_state() {
    let (cluster, space) = shared("away");
    let (closed, stranger) = (Webhook::reserve(), Relay::new(&cluster));
    let (good, nowhere) = (cluster.kubeconfig(), format!("127.0.0.1:{}", closed.port()));
    let cases = [
        (
            good.with_cluster_field("server", format!("https://{nowhere}")),
            format!("cannot reach the cluster at https://{nowhere}"),
        ),
        (
            good.with_cluster_field("proxy-url", format!("http://me:hunter2@{nowhere}")),
            format!("through the proxy http://{nowhere}"),
        ),
        (
            good.with_cluster_field("server", stranger.kubeconfig().server()),
            "check the kubeconfig's `certificate-authority`".to_owned(),
        ),
        (good.with_user(json!({ "token": "stale" })), "rejected the credentials".to_owned()),
    ];
    let (deployed, fresh) =
        (App::new(&cluster, &space, &config_maps(30)), App::new(&cluster, &space, &config_maps(30)));
    deployed.up().success();
    for (kubeconfig, error) in cases {
        for (app, line) in
            [(&fresh, "preview"), (&fresh, "up --skip-preview"), (&deployed, "up --yes"), (&deployed, "destroy --yes")]
        {
            app.use_cluster(&kubeconfig);
            one_error(within(PROMPT, "failing to connect", || app.start(line).wait()), &error).never_says("hunter2");
        }
    }
    assert_eq!(deployed.recorded().len(), 30);
}

#[test]
fn a_server_that_never_answers_is_given_up_on_before_the_usual_two_minutes() {
    let (cluster, space) = shared("mute");
    let relay = Relay::new(&cluster);
    relay.intercept(|_| Action::WithholdReply);
    let app = App::new(&relay, &space, &config_maps(30));
    one_error(within(Duration::from_secs(60), "giving up on silence", || app.up()), "timed out after 30s");
    assert_eq!(relay.requests().len(), 1);
}
