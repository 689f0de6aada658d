//! Plans a `kubernetes_manifest`. An object that still has what its manifest declares costs no request.

use windlass_kube::{GroupKind, is_claim, is_definition, is_namespace};

use super::compare::{changes, forget};
use super::declared::{Declared, content_of, writer};
use super::{SETTLED, address_in, recorded_address};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Path, Result, Severity, Step};
use crate::lifecycle::{self, Rehearsal};
use crate::private::Private;
use crate::resource::{Address, Change, Instance, Plan};
use crate::untyped::field::{Field, Segment};
use crate::untyped::waiting;
use crate::value::Value;

pub async fn plan(cx: &Context, Change { prior, proposed: mut state, mut private, .. }: Change) -> Result<Plan> {
    let declared = Declared::of(&state)?;
    if prior.is_null() {
        rehearse(cx, &declared, &state, &prior, None).await?;
        state.set("object", Value::Unknown);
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
        if let Rehearsal::Immutable(fields) = rehearsal {
            requires_replace.push(replacement_for(cx, &recorded, &fields, state["manifest"] != prior["manifest"])?);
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

/// What holds data is never replaced unasked: upstream would have failed, and a pipeline may apply any plan.
fn replacement_for(cx: &Context, address: &Address, fields: &[String], is_edited: bool) -> Result<Path> {
    let (kind, cause) = (address.group_kind(), format!("The cluster does not let this change: {}.", fields.join(", ")));
    if is_claim(&kind) || is_definition(&kind) || is_namespace(&kind) || kind == GroupKind::new("", "PersistentVolume")
    {
        let detail = format!("{cause} To replace it and lose what it holds, run `terraform taint` on it.");
        return Err(Diagnostic::error(format!("{address} cannot be updated"), detail));
    }
    cx.warn(Diagnostic::warning(format!("{address} must be replaced"), cause));
    Ok(vec![if is_edited { "manifest" } else { "object" }.into()])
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
    if fields.contains(&top_level("apiVersion")) {
        let body = object.entries().chain(declared.content.entries()).map(|(key, _)| key);
        fields.extend(body.filter(|key| !matches!(*key, "kind" | "metadata")).map(top_level));
    }
    if object.as_map().is_some_and(|it| it.contains_key("status")) || !state["wait"].items().is_empty() {
        fields.push(top_level("status"));
    }
    fields.extend(waiting::awaited_fields(state));
    fields.iter().for_each(|field| forget(&mut object, field));
    object
}
