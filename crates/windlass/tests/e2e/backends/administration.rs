//! Tags, `cancel` and `stack rename`, which each backend does in its own way.

use serde_json::json;

use super::{App, Kind};
use crate::rig::objects::deployment;

#[test]
fn a_stack_in_a_folder_is_tagged_cancelled_and_renamed() {
    administer(Kind::File);
}

#[test]
fn a_stack_in_a_namespace_is_tagged_cancelled_and_renamed() {
    administer(Kind::Kubernetes);
}

#[test]
fn a_stack_in_an_s3_bucket_is_tagged_cancelled_and_renamed() {
    administer(Kind::S3);
}

fn administer(kind: Kind) {
    let app = App::new(kind);
    app.namespace.hold_new_pods();
    let mut update = app.start_up(&[deployment("web", "sim/held", 1)], "");
    update.wait_until("the Deployment exists", |_| app.namespace.exists("Deployment", "web"));
    app.run("cancel --yes").success().says("has been canceled");
    update.wait().exits_with(8).says("`windlass cancel` has asked this run to stop");

    app.run("stack tag set team shop").success();
    app.run("stack tag set a/b c").exits_with(1).says("not a valid tag name");
    app.run("stack rename live").success();
    app.run("stack").exits_with(6);
    let names = |filter: &str| app.run(&format!("stack ls --json --tag {filter}")).success().json()[0]["name"].clone();
    assert_eq!([names("team=shop"), names("team=other")], [json!("live"), json!(null)]);

    app.run("stack rename default --stack live").success();
    assert_eq!(app.history("/kind"), ["rename", "rename", "update"]);
    app.run("destroy --skip-preview --remove").success();
    assert!(!app.namespace.exists("Deployment", "web"));
    assert!(app.stored().iter().all(|name| !name.contains("tags") && !name.contains("snapshot")));
}
