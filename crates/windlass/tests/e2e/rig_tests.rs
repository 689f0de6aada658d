//! Other tests conclude much from the rig seeing nothing, so these show that it sees and does what it should.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::rig::objects::{config_map, gadget, gadget_crd};
use crate::rig::{Action, Api, Cluster, Process, Relay, Tunnel, Workspace, consistently, unique};

#[test]
fn the_audit_log_shows_one_users_writes_with_the_options_of_deletes() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let space = cluster.namespace("audit");
        let user = Api::new(cluster.kubeconfig()).within(&space.name);
        user.create(config_map("before", json!({})));
        let mark = cluster.mark();
        space.create(config_map("by-another", json!({})));
        let uid = user.apply("someone", config_map("mine", json!({})))["metadata"]["uid"].take();
        let path = user.path("ConfigMap", "mine");
        user.request("PATCH", &format!("{path}?dryRun=All"), Some(&json!({}))).success();
        user.request("DELETE", &path, Some(&json!({ "dryRun": ["All"] }))).success();
        user.request("DELETE", &path, Some(&json!({ "preconditions": { "uid": uid } }))).success();
        user.request("GET", &format!("{}?watch=1&timeoutSeconds=1", user.path("Pod", "")), None).success();

        let writes = cluster.writes_since(mark);
        let seen: Vec<_> = writes.iter().map(|write| (write.verb.as_str(), write.name.as_str())).collect();
        assert_eq!(seen, [("patch", "mine"), ("delete", "mine")]);
        assert_eq!(writes[1].body["preconditions"]["uid"], uid);
        assert_eq!(cluster.requests_since(mark).iter().filter(|request| request.verb == "watch").count(), 1);
    }
}

#[test]
fn a_service_account_has_its_rules_and_no_more() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let space = cluster.namespace("rbac");
        let rules = json!([{ "apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"] }]);
        let (local, global) = (cluster.with_rules_in(&space.name, rules.clone()), cluster.with_rules(rules));
        let list = |user: &Cluster, api: &Api| {
            Api::new(user.kubeconfig()).request("GET", &api.path("ConfigMap", ""), None).status
        };
        let mark = cluster.mark();
        assert_eq!([list(&local, &space), list(&local, &cluster), list(&global, &cluster)], [200, 403, 200]);
        assert_eq!(local.requests_since(mark).len(), 2);
    }
}

#[test]
fn custom_objects_their_status_and_kubectl_work() {
    let cluster = Cluster::shared();
    let (space, group) = (cluster.namespace("gadgets"), format!("{}.demo.test", unique("rig")));
    let kind = format!("{group}/v1/Gadget");
    assert!(!space.exists(&kind, "one"));
    cluster.install_crd(gadget_crd(&group, &["v1"]));
    space.create(gadget(&format!("{group}/v1"), "one", json!({ "size": 1 })));
    assert_eq!(space.patch(&kind, "one/status", json!({ "status": { "ok": true } }))["status"]["ok"], true);

    let manifest = config_map("by-kubectl", json!({ "a": "1" })).to_string();
    cluster.kubectl_with_input(["apply", "-n", &space.name, "-f", "-"], &manifest).success();
    assert_eq!(space.get("ConfigMap", "by-kubectl")["data"]["a"], "1");
}

#[test]
fn the_relay_fakes_and_drops_before_or_after_the_server_acts() {
    let cluster = Cluster::shared();
    let (space, relay) = (cluster.namespace("relay"), Relay::new(&cluster));
    let (client, path) = (Api::new(relay.kubeconfig()), space.path("ConfigMap", ""));
    let create = |name: &str, action| {
        relay.intercept_once(|request| request.is_write(), action);
        let reply = client.send("POST", &path, "application/json", Some(&config_map(name, json!({}))));
        (reply.ok().map(|reply| reply.status), space.exists("ConfigMap", name))
    };
    assert_eq!(create("a", Action::Delay(Duration::from_millis(10))), (Some(201), true));
    assert_eq!(
        create("b", Action::error(429, "TooManyRequests", "wait").with_header("retry-after", "1")),
        (Some(429), false)
    );
    assert_eq!(create("c", Action::DropRequest), (None, false));
    assert_eq!(create("d", Action::DropReply), (None, true));
    let statuses: Vec<_> = relay.requests().iter().map(|request| request.status).collect();
    assert_eq!(statuses, [Some(201), Some(429), None, Some(201)]);

    let user = cluster.clone();
    relay.intercept(move |request| {
        request.authorize_as(&user);
        Action::Pass
    });
    Api::new(&relay.kubeconfig().with_user(json!({ "token": "made-up" }))).request("GET", &path, None).success();
    assert_eq!(relay.requests().last().unwrap().token(), Some("made-up"));
}

#[test]
fn the_relay_silences_and_cuts_a_watch() {
    let cluster = Cluster::shared();
    let (space, relay) = (cluster.namespace("watch"), Relay::new(&cluster));
    let (workspace, tunnel) = (Workspace::without_cluster(), Tunnel::new(&relay));
    workspace.use_cluster(&relay.kubeconfig().with_cluster_field("proxy-url", tunnel.url()));
    let kubectl = windlass_sandbox::install_kubectl(&windlass_sandbox::default_cache().unwrap(), &|_| {}).unwrap();
    let url = format!("{}?watch=1", space.path("ConfigMap", ""));
    let mut watch = Process::spawn(workspace.command(kubectl, ["get", "--raw", &url]), b"");

    space.create(config_map("heard", json!({})));
    watch.wait_for_output("heard");
    relay.silence_watches();
    space.create(config_map("silenced", json!({})));
    consistently(Duration::from_millis(500), "the watch stays open", || watch.is_running());
    relay.cut_watches();
    watch.wait().failure().never_says("silenced");
    assert!(tunnel.connections() > 0);
}

#[test]
fn a_withheld_reply_hangs_until_the_relay_goes() {
    let cluster = Cluster::shared();
    let (space, relay) = (cluster.namespace("withheld"), Relay::new(&cluster));
    relay.intercept(|_| Action::WithholdReply);
    let (client, path) = (Api::new(relay.kubeconfig()), space.path("ConfigMap", ""));
    let call =
        thread::spawn(move || client.send("POST", &path, "application/json", Some(&config_map("kept", json!({})))));
    relay.wait_for_request(|request| request.is_write());
    assert!(space.exists("ConfigMap", "kept") && !call.is_finished());
    drop(relay);
    assert!(call.join().unwrap().is_err());
}
