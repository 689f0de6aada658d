//! Google Cloud's network endpoint groups. A Service asks for them in one annotation, and a controller answers in another.

use serde_json::{Map, Value as Json};
use windlass_kube::{Cluster, ListOptions};

use super::kind::WAIT_FOR_ANNOTATIONS;
use crate::value::Value;

pub const ATTRIBUTE: &str = "network_endpoint_groups";
pub const STATUS: &str = "cloud.google.com/neg-status";
const REQUEST: &str = "cloud.google.com/neg";
/// What [`former`] adds to a request.
const RELEASED: &str = "released_ports";

fn parse(annotation: Option<&str>) -> Json {
    annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

fn annotation(service: &Json, key: &str) -> Json {
    parse(service["metadata"]["annotations"][key].as_str())
}

/// The name that a request chooses for a port's group.
fn chosen<'a>(request: &'a Json, port: &str) -> Option<&'a str> {
    request["exposed_ports"][port]["name"].as_str().filter(|name| !name.is_empty())
}

/// The entry of `spec.ports` for a key of the annotations.
fn port_named<'a>(service: &'a Json, key: &str) -> Option<&'a Json> {
    service["spec"]["ports"].as_array()?.iter().find(|it| it["port"].as_u64() == key.parse().ok())
}

fn is_used(port: &Json, used: &[Json]) -> bool {
    used.iter().any(|it| it["number"] == port["port"] || (it["name"].is_string() && it["name"] == port["name"]))
}

/// The groups by port, without those that answer an earlier request.
fn groups(service: &Json) -> Map<String, Json> {
    let request = annotation(service, REQUEST);
    let mut groups = annotation(service, STATUS)["network_endpoint_groups"].as_object().cloned().unwrap_or_default();
    groups.retain(|port, name| {
        let is_wanted = (request["ingress"] == true && port_named(service, port).is_some())
            || request["exposed_ports"].get(port).is_some();
        is_wanted
            && name.as_str().is_some_and(|name| !name.is_empty() && chosen(&request, port).is_none_or(|it| it == name))
    });
    groups
}

pub fn show(service: &mut Json, _known: &Value) {
    service["networkEndpointGroups"] = groups(service).into();
}

/// The names stay known through an update that cannot change them, so that it leaves the load balancer's plan alone.
pub fn plan(planned: &mut Value, prior: &Value, config: &Value) {
    let request = |state: &Value| state["metadata"][0]["annotations"][REQUEST].clone();
    let inputs = |state: &Value| {
        let ports: Vec<_> = state["spec"][0]["port"].items().iter().map(|port| port["port"].clone()).collect();
        (state[WAIT_FOR_ANNOTATIONS].clone(), ports)
    };
    // Another key that is unknown can make all of the planned map so.
    let requested = Some(request(config)).filter(|it| !it.is_null()).unwrap_or_else(|| request(planned));
    if requested != request(prior) || inputs(planned) != inputs(prior) || prior[ATTRIBUTE].is_null() {
        planned.set(ATTRIBUTE, Value::Unknown);
    }
}

/// The request that `prior` made. While the Service takes Ingresses, only they tell whether a port that is no longer
/// exposed will lose its group, so the ports that will are noted in it.
pub async fn former(cluster: &Cluster, prior: &Value, service: &Json) -> Json {
    let (mut former, request) =
        (parse(prior["metadata"][0]["annotations"][REQUEST].as_str()), annotation(service, REQUEST));
    let exposed = former["exposed_ports"].as_object().into_iter().flat_map(Map::keys);
    let mut released: Vec<_> = exposed.filter(|port| request["exposed_ports"].get(port).is_none()).cloned().collect();
    if request["ingress"] == true && !released.is_empty() {
        let [namespace, name] = ["namespace", "name"].map(|key| service["metadata"][key].as_str());
        if let Some(used) = ingress_ports(cluster, namespace, name.unwrap_or_default()).await {
            released.retain(|key| port_named(service, key).is_none_or(|port| !is_used(port, &used)));
            former[RELEASED] = released.into();
        }
    }
    former
}

/// Why no controller will ever answer.
pub fn malformed(service: &Json) -> Option<String> {
    let error = serde_json::from_str::<Json>(service["metadata"]["annotations"][REQUEST].as_str()?).err()?;
    Some(format!("{REQUEST} is not JSON: {error}"))
}

/// Why the status does not answer the Service's request yet, which has taken the place of `former`.
pub fn unanswered(service: &Json, former: &Json) -> Option<String> {
    let (request, groups) = (annotation(service, REQUEST), groups(service));
    let mut released = former[RELEASED].as_array().into_iter().flatten().filter_map(Json::as_str);
    if let Some(port) = released.find(|port| groups.contains_key(*port) && request["exposed_ports"].get(port).is_none())
    {
        return Some(format!("{STATUS} still has a group for port {port}, which is no longer exposed"));
    }
    let is_answered = |port: &str| {
        let given_up = chosen(former, port).filter(|_| chosen(&request, port).is_none());
        groups.get(port).is_some_and(|name| name.as_str() != given_up)
    };
    let ports = request["exposed_ports"].as_object().into_iter().flat_map(Map::keys);
    match ports.map(String::as_str).filter(|port| !is_answered(port)).collect::<Vec<_>>().as_slice() {
        [] if groups.is_empty() => Some(format!("{STATUS} names no group that {REQUEST} asks for yet")),
        [] => None,
        missing => Some(format!("{STATUS} has no current group for port {} yet", missing.join(", "))),
    }
}

/// The ports, by name or number, at which Google's Ingresses use a Service. `None` if we may not list them.
pub async fn ingress_ports(cluster: &Cluster, namespace: Option<&str>, service: &str) -> Option<Vec<Json>> {
    let kind = cluster.resolve("networking.k8s.io/v1", "Ingress").await.ok()?;
    let listed = cluster.list(&kind, namespace, &ListOptions::default()).await.ok()?;
    Some(listed.items.iter().flat_map(|ingress| ports_used_by(ingress, service)).collect())
}

fn ports_used_by(ingress: &Json, service: &str) -> Vec<Json> {
    let (spec, class) = (&ingress["spec"], &ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"]);
    if !class.as_str().map_or(spec["ingressClassName"].is_null(), |class| class.starts_with("gce")) {
        return Vec::new();
    }
    let paths = spec["rules"].as_array().into_iter().flatten().filter_map(|rule| rule["http"]["paths"].as_array());
    let backends = paths.flatten().map(|path| &path["backend"]).chain([&spec["defaultBackend"]]);
    backends.filter(|it| it["service"]["name"] == service).map(|it| it["service"]["port"].clone()).collect()
}

/// Why the status does not cover those ports yet.
pub fn uncovered(service: &Json, used: &[Json]) -> Option<String> {
    let (groups, ports) = (groups(service), service["spec"]["ports"].as_array()?);
    let missing = ports
        .iter()
        .filter(|port| is_used(port, used))
        .map(|it| it["port"].to_string())
        .find(|it| !groups.contains_key(it))?;
    (annotation(service, REQUEST)["ingress"] == true)
        .then(|| format!("{STATUS} has no group yet for port {missing}, which an Ingress uses"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn service(request: &Json, groups: Json) -> Json {
        let status = json!({"network_endpoint_groups": groups, "zones": ["a"]});
        let annotations = json!({REQUEST: request.to_string(), STATUS: status.to_string()});
        json!({"metadata": {"annotations": annotations}, "spec": {"ports": [{"port": 80}, {"port": 81}]}})
    }

    #[test]
    fn the_status_must_cover_every_exposed_port() {
        let request = json!({"exposed_ports": {"80": {}, "443": {}}});
        let why = unanswered(&service(&request, json!({"80": "a"})), &Json::Null).unwrap();
        assert!(why.contains("port 443 yet"), "{why}");
        assert_eq!(unanswered(&service(&request, json!({"80": "a", "443": "b"})), &Json::Null), None);
    }

    #[test]
    fn a_name_from_an_earlier_request_is_no_answer() {
        let (named, unnamed) =
            (json!({"exposed_ports": {"80": {"name": "mine"}}}), json!({"exposed_ports": {"80": {}}}));
        assert!(unanswered(&service(&named, json!({"80": "k8s1"})), &unnamed).is_some());
        assert!(unanswered(&service(&unnamed, json!({"80": "mine"})), &named).is_some());
        assert_eq!(unanswered(&service(&named, json!({"80": "mine"})), &named), None);
        assert_eq!(unanswered(&service(&unnamed, json!({"80": "k8s1"})), &named), None);
    }

    #[test]
    fn only_an_ingress_has_groups_for_ports_that_are_not_exposed() {
        let status = json!({"80": "a", "81": "b"});
        assert_eq!(json!(groups(&service(&json!({"exposed_ports": {"80": {}}}), status.clone()))), json!({"80": "a"}));
        assert_eq!(json!(groups(&service(&json!({"ingress": true}), status.clone()))), status);
        assert!(groups(&service(&json!({"ingress": true}), json!({"82": "of a port that is gone"}))).is_empty());
    }

    #[test]
    fn a_port_that_one_of_googles_ingresses_uses_needs_a_group() {
        let mut service = service(&json!({"ingress": true}), json!({"80": "a"}));
        service["spec"]["ports"] = json!([{"port": 80}, {"port": 81, "name": "admin"}]);
        let backend = json!({"service": {"name": "shop", "port": {"name": "admin"}}});
        let mut ingress = json!({"spec": {"rules": [{"http": {"paths": [{"backend": backend}]}}]}});
        assert!(uncovered(&service, &ports_used_by(&ingress, "shop")).unwrap().contains("port 81"));
        assert_eq!(uncovered(&service, &ports_used_by(&ingress, "other")), None);
        ingress["spec"]["ingressClassName"] = "nginx".into();
        assert_eq!(uncovered(&service, &ports_used_by(&ingress, "shop")), None);
    }

    #[test]
    fn a_request_that_is_no_json_is_named() {
        assert!(malformed(&json!({"metadata": {"annotations": {REQUEST: "{ingress: true}"}}})).is_some());
        assert_eq!(malformed(&service(&json!({"ingress": true}), json!({}))), None);
    }

    #[test]
    fn the_names_stay_known_beside_an_annotation_that_is_not() {
        let state = |annotations: Value| {
            let metadata = Value::List(vec![Value::object([("annotations", annotations)])]);
            Value::object([("metadata", metadata), (ATTRIBUTE, Value::object([("80", "a".into())]))])
        };
        let prior = state(Value::object([(REQUEST, "{}".into())]));
        for (request, is_known) in [("{}".into(), true), (Value::Unknown, false)] {
            let mut planned = state(Value::Unknown);
            plan(&mut planned, &prior, &state(Value::object([(REQUEST, request), ("note", Value::Unknown)])));
            assert_eq!(planned[ATTRIBUTE].is_wholly_known(), is_known);
        }
    }

    #[test]
    fn a_status_that_is_malformed_names_nothing() {
        for status in ["", "{", "[1]", r#"{"network_endpoint_groups": {"80": 7}}"#] {
            let service = json!({"metadata": {"annotations": {REQUEST: r#"{"ingress": true}"#, STATUS: status}}});
            assert!(groups(&service).is_empty() && unanswered(&service, &Json::Null).is_some(), "{status}");
        }
    }
}
