//! Creates and updates.

use serde_json::Value as Json;
use windlass_kube::fields::{self, Addition};

use super::kind::{Kind, Write};
use super::mapper::{self, expand, flatten, rebase, repeats_a_key};
use super::patch::json_patch;
use super::sharing::{self, Contest};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle::{self, Live, Writer};
use crate::private::Private;
use crate::resource::{Address, Change};
use crate::value::Value;

/// [`Contest`] judges conflicts, since the server knows nothing of predecessors or of removals.
pub const WRITER: Writer<'static> = Writer { force: true, ..Writer::TYPED };

/// The members by which server-side apply tells the items of some list apart.
const ITEM_KEYS: [&str; 9] =
    ["name", "port", "containerPort", "protocol", "mountPath", "devicePath", "ip", "topologyKey", "whenUnsatisfiable"];

pub async fn create(cx: &Context, kind: &Kind, change: &Change, private: &mut Private) -> Result<Live> {
    let (address, body) = new_object(kind, change)?;
    let address = kind.served(cx, address).await?;
    if repeats_a_key(&kind.fields, &body) {
        return lifecycle::post(cx, &address, &body, WRITER, private).await;
    }
    lifecycle::create(cx, &address, &body, WRITER, private).await
}

pub fn new_object(kind: &Kind, change: &Change) -> Result<(Address, Json)> {
    let Change { prior, proposed: planned, config, .. } = change;
    let metadata = &planned["metadata"][0];
    let name = match (metadata["name"].as_text(), metadata["generate_name"].as_text()) {
        (Some(name), _) => name.to_owned(),
        (None, Some(prefix)) => lifecycle::generated_name(prefix),
        (None, None) => {
            return Err(
                Diagnostic::error("Missing name", "`metadata` needs `name` or `generate_name`.").at(["metadata"])
            );
        }
    };
    let mut body = expand(&kind.fields, planned, None)?;
    (kind.sent)(&mut body, &Write { live: &Json::Null, prior, planned, config });
    Ok((kind.address(metadata["namespace"].as_text(), &name), body))
}

pub async fn update(cx: &Context, kind: &Kind, change: &Change, private: &mut Private) -> Result<Live> {
    let address = kind.served_address(cx, &change.prior).await?;
    let Some(live) = lifecycle::locate(cx, &address, private).await? else {
        let detail = format!("{address} no longer exists. Plan again, with a refresh.");
        return Err(Diagnostic::error("The object is gone", detail));
    };
    let (bodies, added) = bodies(cx, kind, change, &change.proposed, &live.object)?;
    if bodies[0] == bodies[1] {
        return Ok(live);
    }
    if let Some(refusal) = Contest::new(cx, kind, change, &live.object, &bodies).refusal() {
        return Err(refusal);
    }
    let written = if repeats_a_key(&kind.fields, &live.object) || repeats_a_key(&kind.fields, &bodies[1]) {
        let patch = json_patch(&live.object, bodies, &added);
        let object = cx.session()?.cluster.json_patch(&live.target, &patch, WRITER.manager).await;
        object.map(|object| Live { object, ..live }).map_err(Diagnostic::from)
    } else {
        apply(cx, &address, &live.object, bodies, private).await
    };
    written.map_err(|failure| sharing::with_additions(failure, &added))
}

async fn apply(
    cx: &Context,
    address: &Address,
    live: &Json,
    mut bodies: [Json; 2],
    private: &mut Private,
) -> Result<Live> {
    let is_removal = removes(&bodies[0], &bodies[1]);
    fields::leave_to_others(live, sharing::is_ours, &mut bodies);
    let [before, after] = bodies;
    if is_removal {
        // An apply removes only what is ours alone, so first claim it. That changes no value.
        let claimed = lifecycle::update(cx, address, &before, WRITER, private).await?;
        cx.session()?.cluster.take_over(&claimed.target, claimed.object, WRITER.manager).await?;
    }
    lifecycle::update(cx, address, &after, WRITER, private).await
}

/// Our part of the live object, as it is and as `planned`, and what others have added to it.
pub fn bodies(
    cx: &Context,
    kind: &Kind,
    change: &Change,
    planned: &Value,
    live: &Json,
) -> Result<([Json; 2], Vec<Addition>)> {
    let Change { config, private, .. } = change;
    let [prior, planned] = [&change.prior, planned].map(|state| sharing::without_foreign(state, config, private));
    let added = sharing::unplanned(cx, kind, live, [&prior, &planned], change);
    let live = &mut live.clone();
    added.iter().for_each(|addition| addition.path.remove(live));
    let shown = sharing::shown(cx, kind, live, &prior, &mut private.clone());
    let current = flatten(&kind.fields, &shown, &prior);
    let body = |state: &Value| {
        let mut body = expand(&kind.fields, state, Some(mapper::Live { json: &shown, state: &current }))?;
        (kind.sent)(&mut body, &Write { live, prior: &prior, planned: state, config });
        Ok::<_, Diagnostic>(body)
    };
    Ok(([body(&current)?, body(&rebase(&kind.fields, &prior, &planned, &current))?], added))
}

/// Whether some member or item of `before` may be missing from `after`.
fn removes(before: &Json, after: &Json) -> bool {
    match (before, after) {
        (Json::Object(members), _) => {
            members.iter().any(|(key, value)| after.get(key).is_none_or(|it| removes(value, it)))
        }
        (Json::Array(items), _) => items.iter().enumerate().any(|(position, item)| {
            let is_another = |other: &Json| ITEM_KEYS.iter().any(|key| item[key] != other[key]);
            after.get(position).is_none_or(|other| is_another(other) || removes(item, other))
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_renamed_item_is_a_removal_and_a_new_value_is_not() {
        let body = |name, value| json!({"env": [{"name": name, "value": value}]});
        assert!(removes(&body("A", "1"), &body("B", "1")));
        assert!(removes(&body("A", "1"), &json!({"env": [{"name": "A"}]})));
        assert!(!removes(&body("A", "1"), &body("A", "2")));
    }
}
