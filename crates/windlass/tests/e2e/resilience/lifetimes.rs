//! Tokens from an exec plugin that expire, or are revoked, in the middle of a run.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::credentials::{exec_user, unauthorized};
use super::retries::one_error;
use super::{App, PROMPT, config_maps, shared, with, within};
use crate::rig::objects::deployment;
use crate::rig::{Action, Relay, consistently, eventually};

/// Issues `issued-<process>-<expiry>`, good for five seconds, and notes each in `calls`.
const PLUGIN: &str = r#"#!/bin/sh
expiry=$(( $(date +%s) + 5 ))
stamp=$(date -u -d "@$expiry" +%FT%TZ 2>/dev/null || date -u -r "$expiry" +%FT%TZ)
echo "issued-$$-$expiry" >> calls
echo "{\"status\": {\"token\": \"issued-$$-$expiry\", \"expirationTimestamp\": \"$stamp\"}}"
"#;

fn expiry(token: &str) -> u64 {
    token.rsplit('-').next().unwrap().parse().unwrap()
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// The tokens of the last run, each of which came only once the one before was of no use.
#[track_caller]
fn take_tokens(app: &App, revoked: Option<&str>) -> Vec<String> {
    let tokens: Vec<_> = app.read_file("calls").lines().map(str::to_owned).collect();
    app.write_file("calls", "");
    for pair in tokens.windows(2) {
        let issued = expiry(&pair[1]) - 5;
        assert!(issued >= expiry(&pair[0]) || revoked == Some(&pair[0]), "a needless call: {tokens:#?}");
    }
    assert!(app.stored_files().values().all(|content| !content.contains("issued-")));
    tokens
}

#[test]
fn the_plugin_runs_once_at_the_start_and_once_for_each_expiry_or_revocation() {
    let (cluster, space) = shared("expiry");
    let (relay, revoked) = (Relay::new(&cluster), Arc::new(Mutex::new(None::<String>)));
    let (user, revocation) = (cluster.clone(), revoked.clone());
    relay.intercept(move |request| {
        let (token, mut revoked) = (request.token().unwrap().to_owned(), revocation.lock().unwrap());
        if request.is_write() && request.json()["metadata"]["labels"]["revokes"] == "yes" {
            revoked.get_or_insert_with(|| token.clone());
        }
        request.authorize_as(&user);
        if now() >= expiry(&token) || *revoked == Some(token) { unauthorized() } else { Action::Pass }
    });
    let mut objects = config_maps(50);
    objects.push(deployment("web", "sim/held", 1));
    let app = App::new(&relay, &space, &objects);
    let plugin = app.write_script("login-helper", PLUGIN);
    app.use_cluster(&relay.kubeconfig().with_user(exec_user(&plugin)));

    let mut run = app.start("up --yes");
    run.wait_until("the Deployment", |_| space.exists("Deployment", "web"));
    consistently(Duration::from_secs(20), "the run goes on", || run.is_running());
    // An open watch needs no token, so the second may come only when a watch is opened anew.
    run.wait_until("a second token", |_| app.read_file("calls").lines().count() > 1);
    space.release_pods();
    run.wait().success().never_says("issued-");
    take_tokens(&app, None);

    let labelled: Vec<_> = objects.into_iter().map(|object| with(object, "metadata/labels/revokes", "yes")).collect();
    app.declare(&labelled);
    app.start("up --yes").wait().success();
    let revoked = revoked.lock().unwrap().clone().unwrap();
    let last = take_tokens(&app, Some(&revoked)).pop().unwrap();
    assert_ne!(last, revoked);

    app.write_script("login-helper", "#!/bin/sh\necho 'your session has ended' >&2\nexit 1\n");
    let before = app.recorded();
    for line in ["up --skip-preview", "refresh --yes", "destroy --yes"] {
        let output = within(PROMPT, "failing with the plugin", || app.start(line).wait());
        one_error(output, "your session has ended").says("login-helper");
    }
    assert_eq!((before.len(), app.recorded()), (51, before));

    app.write_script("login-helper", PLUGIN);
    eventually("the last token to expire", || now() >= expiry(&last));
    for line in ["refresh --yes", "destroy --yes"] {
        app.start(line).wait().success();
        take_tokens(&app, None);
    }
    assert!(app.recorded().is_empty() && !space.exists("ConfigMap", "note-0"));
}
