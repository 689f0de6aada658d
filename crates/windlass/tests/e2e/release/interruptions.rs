use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{DESTROY, QUIET, Shop, UP, release};
use crate::charts::{helm_3, helm_4};
use crate::rig::{Action, Cluster, Process, Relay, Relayed};

/// Lets the server commit the write, and kills the run that waits for the reply.
fn kill_at(
    shop: &Shop,
    relay: &Relay,
    arguments: [&str; 3],
    write: impl Fn(&Relayed) -> bool + Clone + Send + 'static,
) {
    let before = relay.requests().iter().filter(|it| write(it) && it.status.is_some()).count();
    relay.intercept_once(write.clone(), Action::WithholdReply);
    let mut run = shop.workspace.spawn(arguments);
    run.wait_until("the write", |_| {
        relay.requests().iter().filter(|it| write(it) && it.status.is_some()).count() > before
    });
    run.kill();
    relay.pass_all();
}

fn records_a_revision(request: &Relayed) -> bool {
    request.method == "POST" && request.path().ends_with("/secrets")
}

#[test]
fn an_install_that_is_killed_at_any_write_is_finished_by_the_next_run() {
    let cluster = Cluster::shared();
    let (space, relay) = (cluster.namespace("shop"), Relay::new(&cluster));
    let shop = Shop::new(&relay, &space, &helm_3());
    shop.declare(json!({"web": release(json!({}))}));
    shop.run(UP).success();
    let requests = relay.requests();
    let succeeded = requests.iter().filter(|it| it.is_write() && it.status.is_some_and(|status| status < 300));
    let writes: BTreeSet<_> = succeeded.map(|it| (it.method.to_string(), it.path().to_owned())).collect();
    assert!(writes.len() >= 4, "{writes:?}");

    let recoveries = ["--non-interactive", "--continue-on-error", "--target=**Release::web"];
    for ((method, path), flag) in writes.into_iter().zip(recoveries.into_iter().cycle()) {
        shop.run(DESTROY).success();
        kill_at(&shop, &relay, UP, move |it| it.method == method.as_str() && it.path() == path);
        let uid = || space.exists("ConfigMap", "web-settings").then(|| space.uid("ConfigMap", "web-settings"));
        let before = uid();
        shop.run(["up", "--yes", "--skip-preview", flag]).success();
        let listed = shop.listed();
        assert!(listed.len() == 1 && listed[0].contains(" deployed "), "{listed:?}");
        assert!(uid().is_some() && (before.is_none() || before == uid()));
    }
}

#[test]
fn a_release_that_a_killed_run_left_pending_is_recovered() {
    let cluster = Cluster::shared();
    let (space, relay) = (cluster.namespace("shop"), Relay::new(&cluster));
    let shop = Shop::new(&relay, &space, &helm_4());
    shop.declare(json!({"web": release(json!({"name": null}))}));
    kill_at(&shop, &relay, UP, |it| it.is_write() && it.path().ends_with("/deployments"));
    let deployment = space.list("Deployment").remove(0);
    assert_eq!(space.list_labelled("Secret", "status=pending-install").len(), 1);
    shop.run(UP).success();
    let name = deployment["metadata"]["name"].as_str().unwrap().strip_suffix("-web").unwrap();
    assert_eq!(shop.listed(), [format!("{name} 2 deployed shop-1.0.0")]);
    assert_eq!(space.uid("Deployment", &format!("{name}-web")), deployment["metadata"]["uid"]);

    shop.declare(json!({"web": release(json!({"name": null, "values": {"greeting": "again"}}))}));
    kill_at(&shop, &relay, UP, records_a_revision);
    shop.run(["up", "--yes"]).success();
    assert_eq!(shop.listed(), [format!("{name} 4 deployed shop-1.0.0")]);
    assert_eq!(space.get("ConfigMap", &format!("{name}-settings"))["data"]["greeting"], "again");
    shop.run(QUIET).success();

    kill_at(&shop, &relay, DESTROY, |it| it.method == "DELETE");
    shop.run(DESTROY).success();
    assert!(space.list_labelled("Secret", "owner=helm").is_empty());
}

#[test]
fn an_interrupted_wait_is_taken_up_again_but_another_helms_work_is_left_alone() {
    let cluster = Cluster::shared();
    let space = cluster.namespace("shop");
    let shop = Shop::new(&cluster, &space, &helm_3());
    shop.declare(json!({"web": release(json!({"values": {"image": "sim/held"}, "skipAwait": false}))}));
    let mut run = shop.workspace.spawn(UP);
    run.wait_until("the Deployment", |_| space.exists("Deployment", "web-web"));
    let sent = Instant::now();
    run.interrupt();
    run.wait().exits_with(8);
    assert!(sent.elapsed() < Duration::from_secs(5), "{:?}", sent.elapsed());
    assert_eq!(shop.run(["stack", "ls", "--json"]).success().json()[0]["updateInProgress"], false);
    shop.run(["stack", "export"]).success().says("helm.sh/v3:Release::web");
    space.release_pods();
    shop.run(UP).success();
    assert_eq!(space.get("Deployment", "web-web")["status"]["readyReplicas"], 1);

    space.hold_new_pods();
    let upgrade =
        ["upgrade", "web", "./chart", "--wait", "--reuse-values", "--set", "replicas=2", "--namespace", &space.name];
    let other = Process::spawn(shop.workspace.command(&shop.helm, upgrade), b"");
    space.wait_for("Deployment", "web-web", |it| it["spec"]["replicas"] == 2);
    shop.declare(json!({"web": release(json!({}))}));
    shop.run(UP).failure().says("is pending-upgrade, and this stack did not start it");
    space.release_pods();
    other.wait().success();
}
