//! From an API object to state.

use serde_json::Value as Json;

use super::compare::{canonical, counterpart, same, same_block};
use crate::schema::Presence;
use crate::typed::field::{Blocks, Field, Shape, Zero};
use crate::value::Value;

/// Keeps the spelling of `known`, a prior or planned state, wherever it means the same. Nothing in the result is unknown.
pub fn flatten(fields: &[Field], object: &Json, known: &Value) -> Value {
    Value::object(fields.iter().map(|field| {
        let value = match &field.api {
            Some(api) => flatten_field(field, &object[api.as_ref()], known),
            None => kept(field, known),
        };
        (field.name, value)
    }))
}

/// The value of a field about which the object says nothing.
fn kept(field: &Field, enclosing: &Value) -> Value {
    let known = &enclosing[field.name];
    if enclosing.is_null() || !known.is_wholly_known() { field.default.clone() } else { known.clone() }
}

fn flatten_field(field: &Field, json: &Json, enclosing: &Value) -> Value {
    let known = &enclosing[field.name];
    let value = match &field.shape {
        // What was configured and not sent would otherwise be a change in every plan.
        Shape::Scalar(codec) if json.is_null() && !field.applies_to(enclosing) => {
            let kept = kept(field, enclosing);
            if kept.is_null() { codec.zero() } else { kept }
        }
        _ if json.is_null() && field.zero == Zero::Implied => field.default.clone(),
        Shape::Scalar(codec) => codec.decode(json),
        Shape::List(codec) => Value::List(elements(json).iter().map(|it| codec.decode(it)).collect()),
        Shape::Set(codec) => into_set(elements(json).iter().map(|it| codec.decode(it)).collect()),
        Shape::Map(codec) => Value::object(json.as_object().into_iter().flatten().map(|(key, it)| {
            let (value, known) = (codec.decode(it), &known[key.as_str()]);
            (key.as_str(), if !known.is_null() && codec.same_in_map(known, &value) { known.clone() } else { value })
        })),
        Shape::Blocks(_) if json.is_null() && !field.applies_to(enclosing) && known.is_wholly_known() => {
            return Value::List(known.items().to_vec());
        }
        Shape::Blocks(blocks) => return flatten_blocks(field, blocks, json, known),
    };
    // Only a collection that a configuration left out stays null.
    let stays_null =
        !enclosing.is_null() && field.presence == Presence::Optional && !matches!(field.shape, Shape::Scalar(_));
    if (stays_null || !known.is_null()) && same(field, known, &value) { known.clone() } else { value }
}

fn flatten_blocks(field: &Field, blocks: &Blocks, json: &Json, known: &Value) -> Value {
    let objects = match json {
        _ if blocks.is_array => elements(json),
        _ if field.zero == Zero::Unlisted && known.items().is_empty() => &[],
        Json::Null if field.presence != Presence::Required => &[],
        _ => std::slice::from_ref(json),
    };
    let names: Vec<_> = objects.iter().map(|object| Value::object([("name", (&object["name"]).into())])).collect();
    let known_items = canonical(blocks, known);
    let mut items: Vec<_> = (objects.iter().enumerate())
        .map(|(position, object)| {
            let known = counterpart(&names, position, &known_items).map_or(&Value::Null, |it| &known_items[it]);
            flatten(&blocks.fields, object, known)
        })
        .collect();
    if field.zero == Zero::Sparse && known.items().is_empty() {
        items.retain(|item| !same_block(&blocks.fields, item, &Value::Null));
    }
    let is_respelt = items.len() != known.items().len() || blocks.canonical.is_some();
    let value = if blocks.is_set { into_set(items) } else { Value::List(items) };
    if is_respelt && !known.is_null() && same(field, known, &value) { known.clone() } else { value }
}

pub(super) fn elements(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn into_set(mut items: Vec<Value>) -> Value {
    items.sort();
    items.dedup();
    Value::List(items)
}
