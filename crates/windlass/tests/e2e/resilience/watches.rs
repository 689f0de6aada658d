//! A wait ends when the pods are ready, whatever happens to its watch.

use std::time::Duration;

use serde_json::json;

use super::{App, PROMPT, keeps_waiting, shared, within};
use crate::rig::objects::{deployment, has_condition};
use crate::rig::{Action, Cluster, Namespace, Process, Relay, Relayed, Verdict, Webhook, eventually};

/// A held Deployment, which a webhook makes differ from what was sent.
struct Scene {
    space: Namespace,
    relay: Relay,
    app: App,
    _webhook: Webhook,
}

impl Scene {
    fn new(user: &Cluster, space: Namespace) -> Self {
        const LIMIT: &str = "/spec/template/spec/containers/0/resources/limits/cpu";
        let mut web = deployment("web", "sim/held", 2);
        web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({ "limits": { "cpu": "2" } });
        let mut webhook = Webhook::reserve();
        webhook.listen(|_| Verdict::Patch(json!([{ "op": "replace", "path": LIMIT, "value": "100m" }])));
        user.create(webhook.configuration("Mutating", &space.name, "deployments"));
        let probe = format!("{}?dryRun=All", space.path("Deployment", ""));
        eventually("the webhook to be heeded", || {
            space.request("POST", &probe, Some(&web)).body.pointer(LIMIT) == Some(&json!("100m"))
        });
        let relay = Relay::new(user);
        Self { app: App::new(&relay, &space, &[web]), space, relay, _webhook: webhook }
    }

    fn shared(prefix: &str) -> Self {
        let (cluster, space) = shared(prefix);
        Self::new(&cluster, space)
    }

    fn answer_watches_with(&self, action: Action) {
        self.relay.intercept(move |request| if request.is_watch() { action.clone() } else { Action::Pass });
    }

    /// Starts an update, and returns once it has tried to watch the Deployment.
    fn start(&self) -> Process {
        let mut run = self.app.start_up();
        self.relay.wait_for_request(is_deployment_watch);
        keeps_waiting(&mut run);
        run
    }

    fn release(&self) {
        self.space.release_pods();
        self.space.wait_for("Deployment", "web", |web| web["status"]["availableReplicas"] == 2);
    }

    #[track_caller]
    fn ends(&self, run: Process, bound: Duration, what: &str) {
        within(bound, what, || run.wait().success());
        assert_eq!(self.space.list("Pod").iter().filter(|pod| has_condition(pod, "Ready")).count(), 2);
        assert_eq!(self.app.recorded()[0]["status"]["availableReplicas"], 2);
        self.app.start("preview --expect-no-changes").wait().success();
    }
}

fn is_deployment_watch(request: &Relayed) -> bool {
    request.is_watch() && request.path().ends_with("/deployments")
}

#[test]
fn a_cut_watch_loses_nothing() {
    let scene = Scene::shared("cut");
    let run = scene.start();
    scene.relay.silence_watches();
    scene.release();
    scene.relay.cut_watches();
    scene.ends(run, PROMPT, "ending after a cut watch");
}

#[test]
fn a_watch_that_always_expires_loses_nothing_and_is_not_hammered() {
    let scene = Scene::shared("expired");
    scene.answer_watches_with(Action::expired_watch());
    let run = scene.start();
    scene.release();
    scene.ends(run, PROMPT, "ending with expired watches");
    let watches: Vec<_> = scene.relay.requests().into_iter().filter(is_deployment_watch).collect();
    let seconds = (watches.last().unwrap().arrived - watches[0].arrived).as_secs();
    assert!(watches.len() as u64 <= 6 + seconds, "{watches:#?}");
}

#[test]
fn a_silent_watch_is_noticed() {
    let scene = Scene::shared("silent");
    scene.answer_watches_with(Action::Silence);
    let run = scene.start();
    scene.release();
    scene.ends(run, Duration::from_secs(50), "ending with silent watches");
}

#[test]
fn a_user_who_may_neither_list_nor_watch_deploys_and_destroys() {
    let (cluster, space) = shared("blind");
    let verbs = ["get", "create", "patch", "delete"];
    let rules = json!([{ "apiGroups": ["apps"], "resources": ["deployments"], "verbs": verbs }]);
    let scene = Scene::new(&cluster.with_rules_in(&space.name, rules), space.clone());
    let run = scene.start();
    assert_eq!(scene.relay.wait_for_request(is_deployment_watch).status, Some(403));
    scene.release();
    scene.ends(run, PROMPT, "ending without the right to watch");

    space.patch("Deployment", "web", json!({ "metadata": { "finalizers": ["demo.test/hold"] } }));
    let mut destroy = scene.app.start_destroy();
    space.wait_for("Deployment", "web", |web| web["metadata"]["deletionTimestamp"].is_string());
    keeps_waiting(&mut destroy);
    space.patch("Deployment", "web", json!({ "metadata": { "finalizers": null } }));
    space.wait_until_gone("Deployment", "web");
    within(PROMPT, "ending a destroy without the right to watch", || destroy.wait().success());
}
