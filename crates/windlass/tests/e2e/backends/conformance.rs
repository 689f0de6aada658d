//! What every backend must do, from a stack's first update to its removal.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{App, Kind};
use crate::rig::Process;
use crate::rig::objects::config_map;

const SECRET: &str = "aHVudGVyMg==";

#[test]
fn a_folder_conforms() {
    let app = conform(Kind::File);
    assert_eq!(app.stored(), [""; 0]);
}

#[test]
fn a_namespace_conforms() {
    let app = conform(Kind::Kubernetes);
    assert_eq!(app.stored(), [""; 0]);
}

#[test]
fn an_s3_bucket_conforms() {
    let app = conform(Kind::S3);
    assert_eq!(app.stored(), ["head", "lock"].map(|file| format!("team/.windlass/apps/stacks/web/default/{file}")));
}

fn conform(kind: Kind) -> App {
    let mut app = App::new(kind);
    stacks_are_made_once_and_listed(&app);
    updates_are_stored_with_their_history(&app);
    damage_is_refused_until_it_is_restored(&app);
    the_passphrase_changes(&mut app);
    large_state_is_stored(&app, kind);
    app.run("stack rm --yes").exits_with(1).says("--force");
    app.run("destroy --skip-preview --remove").success();
    app.run("stack").exits_with(6);
    app.run("stack init default").success();
    assert_eq!(app.history("/version"), [0; 0]);
    app.run("stack rm --yes").success();
    assert_eq!(app.run("stack ls --json").json(), json!([]));
    app
}

fn objects(mode: &str) -> Vec<Value> {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "data": {"a": SECRET}});
    vec![config_map("dials", json!({"mode": mode})), secret]
}

fn stacks_are_made_once_and_listed(app: &App) {
    app.run("stack history").exits_with(6);
    let rivals = [(); 3].map(|()| app.workspace.spawn("stack init default --app web".split(' ')));
    let losers: Vec<_> = rivals.into_iter().map(Process::wait).filter(|run| run.code() != Some(0)).collect();
    assert_eq!(losers.len(), 2);
    for run in losers {
        assert!(["already exists", "currently locked"].iter().any(|cause| run.stderr.contains(cause)), "{run}");
    }
    let listed = json!([{"name": "default", "current": true, "resourceCount": 0, "updateInProgress": false}]);
    assert_eq!(app.run("stack ls --all --json").json(), listed);
    assert_eq!(app.workspace.run(["stack", "ls", "--all", "--json"]).json(), json!([]), "apps are not projects");
}

fn updates_are_stored_with_their_history(app: &App) {
    app.up(&objects("gentle"), "-m first").success();
    app.up(&objects("brisk"), "--message second").success();
    let stored = app.stored();
    app.up(&objects("brisk"), "").success();
    assert_eq!(app.stored(), stored, "an update with no change stores no file");
    app.run("refresh --skip-preview").success();

    assert_eq!(app.history("/kind"), ["refresh", "update", "update", "update"]);
    let page = app.run("stack history --json --page 2 --page-size 2").json();
    let facts = |at: usize| json!([page[at]["version"], page[at]["message"], page[at]["result"]]);
    assert_eq!([facts(0), facts(1)], [json!([2, "second", "succeeded"]), json!([1, "first", "succeeded"])]);
    assert_eq!(page[0]["resourceChanges"]["update"], 1);
    assert!(page[0]["endTime"].as_str() >= page[0]["startTime"].as_str());
    app.run("stack history").success().stdout_has("second");
    app.run("stack export --version 1").success().says("gentle").never_says("brisk").never_says(SECRET);
    app.run("stack export --version 3 --show-secrets").success().says("brisk").says(SECRET);
    app.run("stack export --version 9").exits_with(1).says("no version 9");
}

fn damage_is_refused_until_it_is_restored(app: &App) {
    let resources = || app.run("stack export --show-secrets").success().json()["deployment"]["resources"].take();
    let before = resources();
    app.damage(&app.newest("snapshot"));
    let mark = app.cluster.mark();
    app.up(&objects("brisk"), "").exits_with(1).says("the state is damaged").says("windlass stack restore");
    assert!(app.cluster.writes_since(mark).iter().all(|write| !format!("{write:?}").contains("configmaps")));
    app.run("stack restore --yes").success().says("Restored").never_says("is lost");
    assert_eq!(resources(), before);
}

fn the_passphrase_changes(app: &mut App) {
    let change = "stack change-secrets-provider passphrase --app web".split(' ');
    app.workspace.run_with_input(change, "battery staple\n").success().says("dropped from the history");
    app.run("stack export --version 1 --show-secrets").exits_with(1).says("incorrect passphrase");
    app.workspace.set_env("PULUMI_CONFIG_PASSPHRASE", "battery staple");
    app.run("stack export --version 1 --show-secrets").success().says("gentle").says(SECRET);
}

fn large_state_is_stored(app: &App, kind: Kind) {
    let noise = || (0..20_000).map(|_| Uuid::new_v4().simple().to_string()).collect::<String>();
    let large = ["a", "b"].map(|name| config_map(name, json!({"noise": noise()})));
    app.up(&large, "").success();
    let export = app.run("stack export").success().stdout;
    assert!(large.iter().all(|object| export.contains(object["data"]["noise"].as_str().unwrap())));
    assert_eq!(app.stored().iter().any(|name| name.ends_with(".part-1")), kind == Kind::Kubernetes);
}
