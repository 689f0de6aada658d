//! Plans a `kubernetes_manifest`. An object that still has what its manifest declares costs no request.

use windlass_kube::GroupKind;

use super::declared::{Declared, writer};
use super::outlook::{foreseen, outlined};
use super::{SETTLED, address_in, recorded_address, replacing};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Path, Result, Severity, Step};
use crate::lifecycle::{self, Rehearsal};
use crate::private::Private;
use crate::resource::{Address, Change, Instance, Plan};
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
