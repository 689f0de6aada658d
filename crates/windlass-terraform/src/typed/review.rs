//! What the cluster says of a planned write. A plan must work without a cluster, so what cannot be asked is left to the apply.

use super::kind::Kind;
use super::mapper::repeats_a_key;
use super::patch::json_patch;
use super::sharing::{self, Contest};
use super::write::{WRITER, bodies, new_object};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle;
use crate::resource::Change;
use crate::value::Value;

pub async fn create(cx: &Context, kind: &Kind, change: &Change) -> Result<()> {
    if cx.is_unknown() || !change.config.is_wholly_known() {
        return Ok(());
    }
    let (address, body) = new_object(kind, change)?;
    if let Err(unusable) = lifecycle::here(cx).await {
        cx.warn_of_skipped_validation(unusable.detail);
    } else if !repeats_a_key(&kind.fields, &body)
        && let Ok(address) = kind.served(cx, address).await
    {
        lifecycle::rehearse(cx, &address, &body, WRITER, None).await?;
    }
    Ok(())
}

/// Only a conflict fails the plan, and not if drift alone asks for the update: a destroy starts with an ordinary plan.
/// So does `-replace`, whose new object the cluster may well accept.
pub async fn update(cx: &Context, kind: &Kind, change: &Change) -> Result<()> {
    let Ok(address) = kind.served_address(cx, &change.prior).await else { return Ok(()) };
    let Ok(Some(live)) = lifecycle::fetch(cx, &address).await else { return Ok(()) };
    let is_known = change.config.is_wholly_known();
    let planned = if is_known { change.proposed.clone() } else { assumed_unchanged(&change.proposed, &change.prior) };
    let Ok((bodies, added)) = bodies(cx, kind, change, &planned, &live.object) else { return Ok(()) };
    let contest = Contest::new(cx, kind, change, &live.object, &bodies);
    match contest.refusal() {
        Some(refusal) if contest.is_edit() => {
            let detail = format!("{}\nIf this run is a destroy, `-refresh=false` lets it go on.", refusal.detail);
            return Err(Diagnostic { detail, ..refusal });
        }
        Some(refusal) => cx.warn(Diagnostic::warning(format!("The apply will not update {address}"), refusal.detail)),
        None => contest.warning(&address).into_iter().for_each(|warning| cx.warn(warning)),
    }
    if is_known && bodies[0] != bodies[1] {
        let patch = json_patch(&live.object, bodies, &added);
        if let Some(objection) = lifecycle::objection_to_patch(cx, &address, &live.target, &patch, WRITER).await {
            cx.warn(sharing::with_additions(objection, &added));
        }
    }
    Ok(())
}

/// What is not known yet conflicts with nothing yet.
fn assumed_unchanged(planned: &Value, prior: &Value) -> Value {
    match planned {
        Value::Unknown => prior.clone(),
        Value::List(items) => {
            Value::List(items.iter().enumerate().map(|(at, item)| assumed_unchanged(item, &prior[at])).collect())
        }
        Value::Map(_) => Value::object(planned.entries().map(|(key, it)| (key, assumed_unchanged(it, &prior[key])))),
        known => known.clone(),
    }
}
