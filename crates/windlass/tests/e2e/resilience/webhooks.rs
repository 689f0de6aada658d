//! A CRD, its webhook, its controller and an instance, in one bundle and in the worst order.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{App, keeps_waiting, with, with_timeout};
use crate::rig::objects::{deployment, gadget, gadget_crd};
use crate::rig::{Action, Api, Cluster, Relay, Relayed, Verdict, Webhook, eventually, unique};

const FINALIZER: &str = "demo.test/keeper";

struct Bundle {
    cluster: Cluster,
    space: Api,
    kind: String,
    relay: Relay,
    webhook: Webhook,
    app: App,
}

impl Bundle {
    fn new(adapt: impl Fn(Value) -> Value) -> Self {
        let (cluster, name, webhook) = (Cluster::shared(), unique("bundle"), Webhook::reserve());
        let (group, space) = (format!("{name}.demo.test"), cluster.within(&name));
        let (version, kind) = (format!("{group}/v1"), format!("{group}/v1/Gadget"));
        let placed = |object| with(object, "metadata/namespace", name.as_str());
        let objects = [
            placed(adapt(gadget(&version, "one", json!({ "size": 1 })))),
            webhook.configuration("Validating", &name, "gadgets"),
            placed(deployment("keeper", "sim/ok", 1)),
            gadget_crd(&group, &["v1"]),
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }),
        ];

        // The server takes a moment to heed a new webhook, in which the Gadget could slip past it.
        let relay = Relay::new(&cluster);
        let (admin, probe) = (space.clone(), gadget(&version, "probe", json!({ "probe": true })));
        let path = format!("/apis/{version}/namespaces/{name}/gadgets?dryRun=All");
        relay.intercept(move |request| {
            if is_gadget_apply(request) {
                eventually("the webhook to be heeded", || {
                    admin.request("POST", &path, Some(&probe)).to_string().contains("judge.demo.test")
                });
            }
            Action::Pass
        });
        Self { app: App::new(&relay, &"default", &objects), cluster, space, kind, relay, webhook }
    }

    fn admit_gadgets(&mut self) {
        self.webhook.listen(|request| match request["name"].as_str() {
            Some("probe") => Verdict::Deny("only a probe".to_owned()),
            _ => Verdict::Allow,
        });
    }

    fn set_finalizers(&self, finalizers: Value) {
        self.space.patch(&self.kind, "one", json!({ "metadata": { "finalizers": finalizers } }));
    }
}

fn is_gadget_apply(request: &Relayed) -> bool {
    request.is_write() && request.method == "PATCH" && request.path().ends_with("/gadgets/one")
}

#[test]
fn one_run_outlasts_a_late_webhook_and_the_instance_goes_before_what_it_needs() {
    let mut bundle = Bundle::new(|gadget| gadget);
    let plan = bundle.app.start("preview").wait().success();
    assert_eq!(
        plan.stdout.lines().filter(|line| line.contains("+ create") && !line.contains("Stack")).count(),
        5,
        "{plan}"
    );

    let mut run = bundle.app.start("up --yes");
    assert_eq!(bundle.relay.wait_for_request(is_gadget_apply).status, Some(500));
    sleep(Duration::from_secs(8));
    run.wait_for_output("failed calling webhook");
    bundle.admit_gadgets();
    run.wait().success();

    bundle.set_finalizers(json!([FINALIZER]));
    let mark = bundle.cluster.mark();
    let mut destroy = bundle.app.start_destroy();
    bundle.space.wait_for(&bundle.kind, "one", |gadget| gadget["metadata"]["deletionTimestamp"].is_string());
    keeps_waiting(&mut destroy);
    let deleted = || bundle.cluster.writes_since(mark).into_iter().map(|write| write.resource).collect::<Vec<_>>();
    assert_eq!(deleted(), ["gadgets"]);
    bundle.set_finalizers(Value::Null);
    destroy.wait().success();
    assert_eq!(deleted().len(), 5);
    assert!(bundle.app.recorded().is_empty());
}

#[test]
fn a_denial_is_not_retried() {
    let mut bundle = Bundle::new(|gadget| gadget);
    bundle.webhook.listen(|_| Verdict::Deny("gadgets must be blue".to_owned()));
    bundle.app.up().failure().stderr_has("gadgets must be blue");
    assert_eq!(bundle.relay.requests().into_iter().filter(is_gadget_apply).count(), 1);
    assert!(bundle.app.recorded().iter().all(|object| object["kind"] != "Gadget"));
}

#[test]
fn a_stuck_delete_names_the_finalizer_strips_nothing_and_keeps_its_entry() {
    let mut bundle = Bundle::new(|gadget| with_timeout(gadget, 3));
    bundle.admit_gadgets();
    bundle.app.up().success();
    bundle.set_finalizers(json!([FINALIZER]));
    let mark = bundle.cluster.mark();
    bundle.app.start_destroy().wait().failure().says("/one was not gone after 3s").says(FINALIZER);
    assert_eq!(bundle.cluster.writes_since(mark).len(), 1);
    assert_eq!(bundle.space.get(&bundle.kind, "one")["metadata"]["finalizers"], json!([FINALIZER]));
    assert_eq!(bundle.app.recorded().len(), 5);
}
