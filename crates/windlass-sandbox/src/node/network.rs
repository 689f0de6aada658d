//! What a cloud does for Services and Ingresses.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Map, Value, json};

use super::reaction::{HELD, Reaction, Write, annotation, is_set, items};

pub const ZONE: &str = "europe-west1-b";
const LOAD_BALANCER_ADDRESS: &str = "203.0.113.1";

const NEG: &str = "cloud.google.com/neg";
const NEG_STATUS: &str = "cloud.google.com/neg-status";
/// Long enough that a client which does not wait for the annotation misses it, as it would on the real thing.
const NEG_DELAY: Duration = Duration::from_secs(1);

pub fn react_to_ingress(ingress: &DynamicObject) -> Reaction {
    give_address(ingress).unwrap_or_default()
}

pub fn react_to_service(service: &DynamicObject) -> Reaction {
    let address = if service.data["spec"]["type"] == "LoadBalancer" { give_address(service) } else { None };
    address.or_else(|| report_endpoint_groups(service)).unwrap_or_default()
}

fn give_address(object: &DynamicObject) -> Option<Reaction> {
    let wanted = !is_set(object, HELD) && items(&object.data["status"]["loadBalancer"]["ingress"]).is_empty();
    wanted.then(|| Write::Status(json!({ "loadBalancer": { "ingress": [{ "ip": LOAD_BALANCER_ADDRESS }] } })).into())
}

/// Answers a request for network endpoint groups as Google's controller does.
fn report_endpoint_groups(service: &DynamicObject) -> Option<Reaction> {
    let request: Value = serde_json::from_str(annotation(service, NEG)?).ok()?;
    let groups: Map<_, _> = request["exposed_ports"]
        .as_object()?
        .iter()
        .map(|(port, group)| (port.clone(), group.get("name").cloned().unwrap_or_else(|| group_name(service, port))))
        .collect();
    let value = json!({ "network_endpoint_groups": groups, "zones": [ZONE] }).to_string();
    let wanted = !is_set(service, HELD) && annotation(service, NEG_STATUS) != Some(&value);
    wanted.then(|| Reaction { delay: Some(NEG_DELAY), ..Write::Annotation { key: NEG_STATUS, value }.into() })
}

fn group_name(service: &DynamicObject, port: &str) -> Value {
    let name = format!("{}-{}-{port}", service.namespace().unwrap_or_default(), service.name_any());
    let hash = hex::encode(&digest(&SHA256, name.as_bytes()).as_ref()[..4]);
    format!("k8s1-0a1b2c3d-{name}-{hash}").into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::reaction::object;

    fn service(kind: &str, annotations: Value) -> DynamicObject {
        object(json!({
            "metadata": { "name": "web", "namespace": "shop", "annotations": annotations },
            "spec": { "type": kind },
        }))
    }

    #[test]
    fn only_a_load_balancer_that_is_not_held_and_has_no_address_gets_one() {
        let mut balancer = service("LoadBalancer", json!({}));
        assert!(matches!(react_to_service(&balancer).writes[..], [Write::Status(_)]));
        balancer.data["status"] = json!({ "loadBalancer": { "ingress": [{ "ip": "192.0.2.7" }] } });
        for service in [balancer, service("ClusterIP", json!({})), service("LoadBalancer", json!({ HELD: "true" }))] {
            assert_eq!(react_to_service(&service), Reaction::default());
        }
    }

    #[test]
    fn each_exposed_port_gets_an_endpoint_group_once() {
        let request = r#"{"exposed_ports": {"80": {}, "443": {"name": "mine"}}}"#;
        let reaction = react_to_service(&service("ClusterIP", json!({ NEG: request })));
        let [Write::Annotation { key: NEG_STATUS, value }] = &reaction.writes[..] else { panic!("{reaction:?}") };
        let groups = serde_json::from_str::<Value>(value).unwrap()["network_endpoint_groups"].take();
        assert!(groups["80"].as_str().unwrap().starts_with("k8s1-0a1b2c3d-shop-web-80-"));
        assert_eq!(groups["443"], "mine");
        let answered = service("ClusterIP", json!({ NEG: request, NEG_STATUS: value }));
        assert_eq!(react_to_service(&answered), Reaction::default());
    }

    #[test]
    fn a_request_that_exposes_no_port_is_ignored() {
        for request in ["not json", "[]", r#"{"ingress": true}"#] {
            assert_eq!(react_to_service(&service("ClusterIP", json!({ NEG: request }))), Reaction::default());
        }
    }
}
