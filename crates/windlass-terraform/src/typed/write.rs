//! Creates and updates.

use serde_json::{Value as Json, json};
use windlass_kube::fields;

use super::kind::{Kind, Write};
use super::mapper::{self, expand, flatten, rebase, repeats_a_key};
use super::metadata;
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle::{self, Live, Writer};
use crate::private::Private;
use crate::resource::Change;
use crate::value::Value;

/// The plan has shown what others changed, so to apply it is to overrule them.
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
    let address = kind.served(cx, kind.parse_id(change.prior["id"].as_str().unwrap_or_default())?).await?;
    let Some(Live { target, object: live }) = lifecycle::locate(cx, &address, private).await? else {
        let detail = format!("{address} no longer exists. Plan again, with a refresh.");
        return Err(Diagnostic::error("The object is gone", detail));
    };
    let [before, after] = bodies(cx, kind, change, &live)?;
    let cluster = &cx.session()?.cluster;
    if before == after {
        return Ok(Live { target, object: live });
    }
    if repeats_a_key(&kind.fields, &live) || repeats_a_key(&kind.fields, &after) {
        let mut patch = vec![json!({"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]})];
        differences("", &before, &after, &live, &mut patch);
        let object = cluster.json_patch(&target, &patch.into(), WRITER.manager).await?;
        return Ok(Live { target, object });
    }
    let (is_removal, mut bodies) = (removes(&before, &after), [before, after]);
    let is_ours = |manager: &str| manager == WRITER.manager || lifecycle::is_upstream_manager(manager);
    fields::leave_to_others(&live, is_ours, &mut bodies);
    let [before, after] = bodies;
    if is_removal {
        // An apply removes only what is ours alone, so first claim it. That changes no value.
        let claimed = lifecycle::update(cx, &address, &before, WRITER, private).await?;
        cluster.take_over(&claimed.target, claimed.object, WRITER.manager).await?;
    }
    lifecycle::update(cx, &address, &after, WRITER, private).await
}

/// Warns, in a plan, of the fields that the update would take from a controller, which may well take them back.
pub async fn review_update(cx: &Context, kind: &Kind, change: &Change) -> Result<()> {
    let address = kind.served(cx, kind.parse_id(change.prior["id"].as_str().unwrap_or_default())?).await?;
    let Some(Live { object: live, .. }) = lifecycle::fetch(cx, &address).await? else { return Ok(()) };
    let [before, after] = bodies(cx, kind, change, &live)?;
    let taken = fields::overruled(&live, &before, &after).into_iter();
    let lines: String = taken
        .filter(|(_, manager)| !lifecycle::is_terraform(manager) && !manager.starts_with(lifecycle::BY_HAND))
        .map(|(field, manager)| format!("  {field} is owned by {manager:?}\n"))
        .collect();
    if !lines.is_empty() {
        let detail = format!("{lines}To leave a field to them, stop declaring it or list it in `ignore_changes`.");
        cx.warn(Diagnostic::warning(format!("Updating {address} overrules other field managers"), detail));
    }
    Ok(())
}

/// Our part of the live object as it is, and with the planned changes.
fn bodies(cx: &Context, kind: &Kind, change: &Change, live: &Json) -> Result<[Json; 2]> {
    let Change { config, private, .. } = change;
    let [prior, planned] =
        [&change.prior, &change.proposed].map(|state| metadata::without_foreign(state, config, private));
    let shown = shown(cx, kind, live, &prior, &mut private.clone());
    let current = flatten(&kind.fields, &shown, &prior);
    let body = |state: &Value| {
        let mut body = expand(&kind.fields, state, Some(mapper::Live { json: &shown, state: &current }))?;
        (kind.sent)(&mut body, &Write { live, prior: &prior, planned: state, config });
        Ok::<_, Diagnostic>(body)
    };
    Ok([body(&current)?, body(&rebase(&kind.fields, &prior, &planned, &current))?])
}

/// The live object as the table sees it.
pub fn shown(cx: &Context, kind: &Kind, live: &Json, known: &Value, private: &mut Private) -> Json {
    let mut shown = live.clone();
    (kind.shown)(&mut shown, known);
    metadata::hide(&mut shown, known, &cx.provider, private);
    shown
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

/// The JSON patch that makes our changes to `live`, for an object that server-side apply would refuse.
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
