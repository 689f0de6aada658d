//! Whom the API server may call when webhooks are on. Every route here leads to the test's own server.

use serde_json::{Value, json};

use crate::rig::objects::config_map;
use crate::rig::{Cluster, Namespace, Verdict, Webhook, eventually, unique};

#[track_caller]
fn wait_for_refusal(space: &Namespace, reason: &str) {
    eventually(&format!("a refusal with {reason:?}"), || {
        let reply = space.try_create(config_map(&unique("probe"), json!({}))).to_string();
        if reply.contains(reason) { Ok(()) } else { Err(reply) }
    });
}

#[test]
fn a_webhook_on_loopback_is_called_once_it_listens() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let (space, mut webhook) = (cluster.namespace("hooked"), Webhook::reserve());
        cluster.create(webhook.configuration("Mutating", &space.name, "configmaps"));
        wait_for_refusal(&space, "connection refused");

        webhook.listen(|request| match request["name"].as_str() {
            Some("welcome") => Verdict::Patch(json!([{ "op": "add", "path": "/data/seen", "value": "yes" }])),
            _ => Verdict::Deny("not on the list".to_owned()),
        });
        wait_for_refusal(&space, "not on the list");
        assert_eq!(space.create(config_map("welcome", json!({ "a": "1" })))["data"]["seen"], "yes");
    }
}

#[test]
fn a_webhook_behind_another_address_or_a_service_is_not_dialled() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let mut webhook = Webhook::reserve();
        webhook.listen(|_| Verdict::Allow);
        let register = |space: &Namespace, url: Value, service: Value| {
            let mut configuration = webhook.configuration("Validating", &space.name, "configmaps");
            configuration["webhooks"][0]["clientConfig"]["url"] = url;
            configuration["webhooks"][0]["clientConfig"]["service"] = service;
            cluster.create(configuration);
        };

        // Not a loopback address, yet dialling it would reach the webhook.
        let by_url = cluster.namespace("by-url");
        register(&by_url, format!("https://0.0.0.0:{}/", webhook.port()).into(), Value::Null);
        wait_for_refusal(&by_url, "only calls webhooks on loopback");

        let by_service = cluster.namespace("by-service");
        by_service.create(json!({
            "apiVersion": "v1", "kind": "Service", "metadata": { "name": "hook" },
            "spec": { "type": "ExternalName", "externalName": "localhost" },
        }));
        register(&by_service, Value::Null, json!({ "namespace": by_service, "name": "hook", "port": webhook.port() }));
        wait_for_refusal(&by_service, "sandbox-has-no-cluster-network");
    }
}
