//! Plans a `kubernetes_manifest`. An object that still has what its manifest declares costs no request.

use serde_json::json;
use windlass_kube::{GroupKind, Scope};

use super::compare::{changes, forget};
use super::declared::{Declared, content_of, writer};
use super::veil::is_secret;
use super::{SETTLED, address_in, recorded_address, replacing};
use crate::context::{Context, Session};
use crate::diagnostic::{Diagnostic, Path, Result, Severity, Step};
use crate::lifecycle::{self, Rehearsal};
use crate::private::Private;
use crate::resource::{Address, Change, Instance, Plan};
use crate::untyped::field::{Field, Segment};
use crate::untyped::shape::Shape;
use crate::untyped::waiting;
use crate::value::Value;

pub async fn plan(cx: &Context, Change { prior, proposed: mut state, mut private, .. }: Change) -> Result<Plan> {
    let declared = Declared::of(&state, &private)?;
    if prior.is_null() {
        rehearse(cx, &declared, &state, &prior, None).await?;
        state.set("object", outlined(cx, &state["manifest"]).await.unwrap_or(Value::Unknown));
        // The delete of a tainted instance gets this plan's private data, and not its own.
        if private.home.is_none() {
            private.home = lifecycle::here(cx).await.ok();
        }
        return Ok(Plan { planned: Instance { state, private }, requires_replace: Vec::new() });
    }
    private.manager.get_or_insert_with(|| writer(&prior).manager.to_owned());
    let recorded = recorded_address(&prior)?;
    let mut requires_replace = renamings(&recorded, &state["manifest"]);
    if requires_replace.is_empty() {
        let is_edited = state.to_json() != prior.to_json();
        let departure = declared.departure(&prior["object"]);
        let is_settled =
            departure.is_none() || departure.as_deref() == private.notes.get(SETTLED).and_then(|it| it.as_str());
        let rehearsal = match is_edited || !is_settled {
            true => rehearse(cx, &declared, &state, &prior, Some(&private)).await,
            false => Ok(Rehearsal::Skipped),
        };
        // A destroy starts with an ordinary plan, which drift must not fail.
        let rehearsal = rehearsal.or_else(|error| {
            if is_edited {
                return Err(error);
            }
            cx.warn(Diagnostic { severity: Severity::Warning, ..error });
            Ok(Rehearsal::Skipped)
        })?;
        let is_normalised =
            matches!(&rehearsal, Rehearsal::Accepted(it) if declared.departure(&Value::from(it)) == departure);
        if !is_edited && !private.unready && (is_settled || is_normalised) {
            return Ok(Plan { planned: Instance { state, private }, requires_replace });
        }
        let fields = match rehearsal {
            Rehearsal::Immutable(fields) => fields,
            Rehearsal::Skipped if prior["manifest"].is_null() => Vec::new(),
            Rehearsal::Skipped => replacing::by_table(cx, &declared, &recorded, &prior),
            Rehearsal::Accepted(_) => Vec::new(),
        };
        if !fields.is_empty() {
            requires_replace.extend(replacing::replacement(
                cx,
                &recorded,
                &fields,
                state["manifest"] != prior["manifest"],
            )?);
        }
    }
    if !requires_replace.is_empty() {
        if private.imported {
            let detail =
                format!("It would replace {recorded}. Make the manifest match the object, and apply that first.");
            return Err(Diagnostic::error("The manifest does not fit the imported object", detail).at(["manifest"]));
        }
        lifecycle::review_delete(cx, &recorded, &private).await?;
    }
    state.set("object", foreseen(&declared, &state, &prior));
    Ok(Plan { planned: Instance { state, private }, requires_replace })
}

async fn rehearse(
    cx: &Context,
    declared: &Declared,
    state: &Value,
    prior: &Value,
    private: Option<&Private>,
) -> Result<Rehearsal> {
    let Some(address) = address_in(&state["manifest"]).filter(|_| state["field_manager"].is_wholly_known()) else {
        return Ok(Rehearsal::Skipped);
    };
    match declared.body(cx, &address, prior).await? {
        Some(body) => lifecycle::rehearse(cx, &address, &body, writer(state), private).await,
        None => Ok(Rehearsal::Skipped),
    }
}

/// The parts of the manifest that name another object, or may. An API version is no part of an object's name.
/// Where all of the manifest or its metadata is unknown we plan an update, which Terraform refuses to turn into more.
fn renamings(recorded: &Address, manifest: &Value) -> Vec<Path> {
    let metadata = &manifest["metadata"];
    let kind = manifest["apiVersion"].as_str().zip(manifest["kind"].as_str());
    let is_other_kind =
        kind.is_some_and(|(version, kind)| GroupKind::of(version, kind).canonical() != recorded.group_kind());
    let differs = |key: &str, recorded: Option<&str>| {
        !metadata.is_unknown() && recorded.is_some_and(|it| metadata[key].as_str() != Some(it))
    };
    let candidates: [(bool, &[&str]); 4] = [
        (is_other_kind, &["apiVersion"]),
        (is_other_kind, &["kind"]),
        (differs("name", Some(&recorded.name)), &["metadata", "name"]),
        (differs("namespace", recorded.namespace.as_deref()), &["metadata", "namespace"]),
    ];
    let path = |keys: &[&str]| ["manifest"].iter().chain(keys).map(|key| Step::from(*key)).collect();
    candidates.into_iter().filter(|(renames, _)| *renames).map(|(_, keys)| path(keys)).collect()
}

/// The object after a create. Its address stays known, or whatever names it would be replaced along with it. The
/// attributes must be those of the final object, so without a schema to tell them all of it is unknown.
async fn outlined(cx: &Context, manifest: &Value) -> Option<Value> {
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
fn foreseen(declared: &Declared, state: &Value, prior: &Value) -> Value {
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
