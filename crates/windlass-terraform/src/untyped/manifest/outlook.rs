//! What a plan says of `object`: all that a write may change is unknown, and the rest stays known.

use serde_json::json;
use windlass_kube::Scope;

use super::compare::{changes, forget};
use super::declared::{Declared, content_of};
use super::veil::is_secret;
use crate::context::{Context, Session};
use crate::untyped::field::{Field, Segment};
use crate::untyped::shape::Shape;
use crate::untyped::waiting;
use crate::value::Value;

/// The object after a create. Its address stays known, or whatever names it would be replaced along with it. The
/// attributes must be those of the final object, so this is `None` until the cluster serves the kind.
pub async fn outlined(cx: &Context, manifest: &Value) -> Option<Value> {
    let Session { cluster, shapes, .. } = cx.session().ok()?;
    let (api_version, kind) = (manifest["apiVersion"].as_str()?, manifest["kind"].as_str()?);
    let served = cluster.resolve(api_version, kind).await.ok()?;
    let (name, namespace) = (&manifest["metadata"]["name"], &manifest["metadata"]["namespace"]);
    let namespace = if served.scope == Scope::Namespaced { namespace } else { &Value::Null };
    let metadata = json!({"name": name.as_str(), "namespace": namespace.as_str()});
    let shape = shapes.of(cluster, &served).await;
    let mut object = shape.typed(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));

    let mut top: Vec<_> = object.entries().chain(manifest.entries()).map(|(key, _)| key).collect();
    let mut within: Vec<_> = object["metadata"].entries().map(|(key, _)| key).collect();
    // No schema tells the attributes, so these are the ones that a server commonly adds.
    if *shape == Shape::Any {
        top.extend(["data", "secrets", "spec", "status"]);
        within.extend(["annotations", "finalizers", "labels", "ownerReferences"]);
    }
    top.retain(|key| !matches!(*key, "apiVersion" | "kind" | "metadata"));
    within.retain(|key| match *key {
        "name" => name.is_unknown(),
        "namespace" => namespace.is_unknown(),
        _ => true,
    });
    let within = within.iter().map(|key| Field::of_keys(&["metadata", key]));
    let open: Vec<_> = top.iter().map(|key| Field::of_keys(&[key])).chain(within).collect();
    open.iter().for_each(|field| forget(&mut object, field));
    Some(object)
}

/// What the server allocates, or gives up, when these fields of a Service change.
fn reallocated(service: &Value, changed: &[Field]) -> Vec<Field> {
    let in_spec = |key| Field::of_keys(&["spec", key]);
    let is_exposed_anew = ["type", "externalTrafficPolicy"].into_iter().any(|key| changed.contains(&in_spec(key)));
    if service["kind"].as_str() != Some("Service") || !is_exposed_anew {
        return Vec::new();
    }
    let node_port = |index| in_spec("ports").then(Segment::Index(index)).then(Segment::Key("nodePort".to_owned()));
    (0..service["spec"]["ports"].items().len()).map(node_port).chain([in_spec("healthCheckNodePort")]).collect()
}

/// The object after an update. What changes is unknown, and not the manifest's value: the server may respell it, and
/// here Terraform would show it even if it is sensitive.
pub fn foreseen(declared: &Declared, state: &Value, prior: &Value) -> Value {
    let mut object = prior["object"].clone();
    let mut fields = declared.departures(&object);
    if !prior["manifest"].is_null() {
        fields.extend(changes(&content_of(prior), &declared.content));
    }
    // A computed field that changes is unknown as a whole.
    let touched = declared
        .computed
        .iter()
        .filter(|it| fields.iter().any(|field| field.is_within(it)) || prior["manifest"].is_null());
    fields.extend(touched.cloned().collect::<Vec<_>>());
    let top_level = |key: &str| Field(vec![Segment::Key(key.to_owned())]);
    // An import veils every value, and its first apply uncovers those that are not declared.
    if prior["manifest"].is_null() && is_secret(&object) {
        fields.push(top_level("data"));
    }
    if fields.contains(&top_level("apiVersion")) {
        let body = object.entries().chain(declared.content.entries()).map(|(key, _)| key);
        fields.extend(body.filter(|key| !matches!(*key, "kind" | "metadata")).map(top_level));
    }
    if object.as_map().is_some_and(|it| it.contains_key("status")) || !state["wait"].items().is_empty() {
        fields.push(top_level("status"));
    }
    fields.extend(reallocated(&object, &fields));
    fields.extend(waiting::awaited_fields(state));
    fields.iter().for_each(|field| forget(&mut object, field));
    object
}
