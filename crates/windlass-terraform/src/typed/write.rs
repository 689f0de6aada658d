//! Creates and updates.

use serde_json::{Value as Json, json};
use windlass_kube::fields::{self, Addition};

use super::kind::{Kind, Write};
use super::mapper::{self, expand, flatten, rebase, repeats_a_key};
use super::sharing::{self, Contest};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle::{self, Live, Writer};
use crate::private::Private;
use crate::resource::{Address, Change};
use crate::value::Value;

/// [`Contest`] judges conflicts, since the server knows nothing of predecessors or of removals.
const WRITER: Writer<'static> = Writer { force: true, ..Writer::TYPED };

/// The members by which server-side apply tells the items of some list apart.
const ITEM_KEYS: [&str; 9] =
    ["name", "port", "containerPort", "protocol", "mountPath", "devicePath", "ip", "topologyKey", "whenUnsatisfiable"];

pub async fn create(cx: &Context, kind: &Kind, change: &Change, private: &mut Private) -> Result<Live> {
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
    let address = kind.served(cx, kind.address(metadata["namespace"].as_text(), &name)).await?;
    let mut body = expand(&kind.fields, planned, None)?;
    (kind.sent)(&mut body, &Write { live: &Json::Null, prior, planned, config });
    if repeats_a_key(&kind.fields, &body) {
        return lifecycle::post(cx, &address, &body, WRITER, private).await;
    }
    lifecycle::create(cx, &address, &body, WRITER, private).await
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
    let written = match repeats_a_key(&kind.fields, &live.object) || repeats_a_key(&kind.fields, &bodies[1]) {
        true => patch(cx, live, bodies, &added).await,
        false => apply(cx, &address, &live.object, bodies, private).await,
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

/// For an object that server-side apply would refuse. It replaces whole lists, so they must hold what others added.
async fn patch(
    cx: &Context,
    Live { target, object: live }: Live,
    mut bodies: [Json; 2],
    added: &[Addition],
) -> Result<Live> {
    for body in &mut bodies {
        added.iter().for_each(|addition| addition.put_back(&live, body, true));
    }
    let mut patch = vec![json!({"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]})];
    differences("", &bodies[0], &bodies[1], &live, &mut patch);
    let object = cx.session()?.cluster.json_patch(&target, &patch.into(), WRITER.manager).await?;
    Ok(Live { target, object })
}

/// Fails a plan whose update would be refused, unless only drift asks for it: a destroy starts with an ordinary plan.
pub async fn review_update(cx: &Context, kind: &Kind, change: &Change) -> Result<()> {
    // A plan must work without a cluster, and the apply asks again.
    let Ok(address) = kind.served_address(cx, &change.prior).await else { return Ok(()) };
    let Ok(Some(Live { object: live, .. })) = lifecycle::fetch(cx, &address).await else { return Ok(()) };
    let planned = assumed_unchanged(&change.proposed, &change.prior);
    let Ok((bodies, _)) = bodies(cx, kind, change, &planned, &live) else { return Ok(()) };
    let contest = Contest::new(cx, kind, change, &live, &bodies);
    match contest.refusal() {
        Some(refusal) if contest.is_edit() => {
            let detail = format!("{}\nIf this run is a destroy, `-refresh=false` lets it go on.", refusal.detail);
            return Err(Diagnostic { detail, ..refusal });
        }
        Some(refusal) => cx.warn(Diagnostic::warning(format!("The apply will not update {address}"), refusal.detail)),
        None => contest.warning(&address).into_iter().for_each(|warning| cx.warn(warning)),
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

/// Our part of the live object, as it is and as `planned`, and what others have added to it.
fn bodies(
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

/// The JSON patch that makes our changes to `live`.
fn differences(path: &str, before: &Json, after: &Json, live: &Json, patch: &mut Vec<Json>) {
    let keys: std::collections::BTreeSet<_> =
        [before, after].into_iter().filter_map(Json::as_object).flat_map(|it| it.keys()).collect();
    for key in keys.into_iter().filter(|key| before[key] != after[key]) {
        let path = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
        let is_shared = matches!(key.as_str(), "labels" | "annotations");
        match &after[key] {
            after if live[key].is_object() && (after.is_object() || is_shared) => {
                differences(&path, &before[key], after, &live[key], patch)
            }
            Json::Null => patch.push(json!({"op": "remove", "path": path})),
            value => patch.push(json!({"op": "add", "path": path, "value": value})),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renamed_item_is_a_removal_and_a_new_value_is_not() {
        let body = |name, value| json!({"env": [{"name": name, "value": value}]});
        assert!(removes(&body("A", "1"), &body("B", "1")));
        assert!(removes(&body("A", "1"), &json!({"env": [{"name": "A"}]})));
        assert!(!removes(&body("A", "1"), &body("A", "2")));
    }

    #[test]
    fn a_patch_spares_the_keys_of_others() {
        let live = json!({"labels": {"a/b": "1", "theirs": "2"}, "probe": {"port": 1}, "args": ["x"]});
        let before = json!({"labels": {"a/b": "1"}, "probe": {"port": 1}, "args": ["x"]});
        let mut patch = Vec::new();
        differences("", &before, &json!({"args": ["y"]}), &live, &mut patch);
        let expected = json!([
            {"op": "add", "path": "/args", "value": ["y"]},
            {"op": "remove", "path": "/labels/a~1b"},
            {"op": "remove", "path": "/probe"},
        ]);
        assert_eq!(json!(patch), expected);
    }
}
