//! A cluster with many APIs, one of them broken, that also turns requests away.

use std::time::Duration;

use serde_json::{Value, json};

use super::App;
use crate::rig::objects::{gadget, gadget_crd};
use crate::rig::{Action, Cluster, Relay, Relayed, eventually};
use crate::terraform::crowded::deploy_beside_a_broken_api;

fn large_crd(group: &str) -> Value {
    let mut crd = gadget_crd(group, &["v1"]);
    let field = |index| (format!("field{index}"), json!({ "type": "string", "description": "word ".repeat(1230) }));
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] =
        Value::Object((0..100).map(field).collect());
    assert!(crd.to_string().len() > 600 * 1024);
    crd
}

fn throttling(cluster: &Cluster) -> Relay {
    let (relay, mut count) = (Relay::new(cluster), 0);
    relay.intercept(move |_| {
        count += 1;
        match count % 10 {
            0 => Action::error(429, "TooManyRequests", "slow down").with_header("retry-after", "1"),
            _ => Action::Pass,
        }
    });
    relay
}

fn assert_no_early_retry(requests: &[Relayed]) {
    let throttled: Vec<_> = requests.iter().enumerate().filter(|(_, request)| request.status == Some(429)).collect();
    assert!(throttled.len() >= 2, "{requests:#?}");
    for (index, refused) in throttled {
        let is_retry = |later: &&Relayed| (&later.method, &later.uri) == (&refused.method, &refused.uri);
        if let Some(retry) = requests[index + 1..].iter().find(is_retry) {
            assert!(retry.arrived - refused.arrived >= Duration::from_secs(1), "{refused:?} was sent again early");
        }
    }
}

#[test]
fn only_the_apis_in_use_are_asked_about_and_a_broken_one_fails_only_its_own_objects() {
    let cluster = Cluster::private();
    let space = cluster.namespace("crowded");
    cluster.install_crd(gadget_crd("demo.test", &["v1"]));
    for index in 0..300 {
        let crd = gadget_crd(&format!("unrelated-{index}.test"), &["v1"]);
        // On a busy machine, a server that falls behind with these lets the requests after them time out.
        if index % 20 == 19 {
            cluster.install_crd(crd);
        } else {
            cluster.create(crd);
        }
    }
    let broken = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": { "name": "v1.gone.demo.test" },
        "spec": {
            "group": "gone.demo.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "insecureSkipTLSVerify": true, "service": { "namespace": space, "name": "gone" },
        },
    });
    // An APIService is not awaited.
    App::new(&cluster, &space, &[broken]).up().success();
    eventually("the API to be unavailable", || cluster.request("GET", "/apis/gone.demo.test/v1", None).status == 503);

    let relay = throttling(&cluster);
    let mut objects: Vec<_> = (0..20).map(|index| gadget("demo.test/v1", &format!("g{index}"), json!({}))).collect();
    objects.push(large_crd("large.demo.test"));
    let app = App::new(&relay, &space, &objects);
    app.start("up --yes").wait().success();
    assert_eq!(space.list("demo.test/v1/Gadget").len(), 20);
    let stored = cluster.get("CustomResourceDefinition", "gadgets.large.demo.test");
    assert!(stored["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].is_null());

    let requests = relay.requests();
    assert_no_early_retry(&requests);
    for request in &requests {
        let is_narrow = request.is_watch() || request.parameter("limit") == Some("1");
        assert!(!request.path().ends_with("/customresourcedefinitions") || is_narrow, "{request:?}");
        assert!(!["/openapi", "unrelated", "gone."].iter().any(|part| request.path().contains(part)), "{request:?}");
    }

    objects.push(gadget("gone.demo.test/v1", "lost", json!({})));
    app.declare(&objects);
    let mark = cluster.mark();
    let output = app.up().failure().says("the API gone.demo.test/v1 is unavailable");
    let errors: Vec<_> = output.stderr.lines().filter(|line| line.starts_with("error: Gadget")).collect();
    assert!(matches!(errors[..], [only] if only.contains("lost")), "{output}");
    assert_eq!(cluster.writes_since(mark).len(), 0);
    assert_eq!(app.recorded().len(), 21);

    let relay = throttling(&cluster);
    deploy_beside_a_broken_api(&relay, &cluster.namespace("terraform"), large_crd("larger.demo.test"));
    let stored = cluster.get("CustomResourceDefinition", "gadgets.larger.demo.test");
    assert!(stored["metadata"]["annotations"].is_null());
    assert_no_early_retry(&relay.requests());
}
