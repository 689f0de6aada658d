//! From state to the body of a request.

use serde_json::{Map, Value as Json};

use super::compare::{canonical, counterpart, present, same, same_block};
use super::flatten::elements;
use crate::diagnostic::{Diagnostic, Result};
use crate::schema::Presence;
use crate::typed::codec::Codec;
use crate::typed::field::{Blocks, Field, Shape};
use crate::value::Value;

/// A part of the live object, and the state that it reads as.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    pub json: &'a Json,
    pub state: &'a Value,
}

/// Whatever means the same as in `live` is spelt as it is there, be it the order of a set or a `false` left out, so
/// that the server sees no change but the planned one. Unknown values are the server's to choose.
pub fn expand(fields: &[Field], state: &Value, live: Option<Live<'_>>) -> Result<Json> {
    let mut object = Map::new();
    for field in fields.iter().filter(|field| field.presence != Presence::Computed && field.applies_to(state)) {
        let Some(api) = field.api.as_deref() else { continue };
        // The state of a field that did not apply is not what the object has.
        let live = live.filter(|live| field.applies_to(live.state));
        let live = live.map(|live| Live { json: &live.json[api], state: &live.state[field.name] });
        let json = expand_field(field, &state[field.name], live)?;
        if !json.is_null() {
            object.insert(api.to_owned(), json);
        }
    }
    Ok(object.into())
}

fn expand_field(field: &Field, value: &Value, live: Option<Live<'_>>) -> Result<Json> {
    let is_leaf = field.blocks().is_none_or(|blocks| blocks.is_set || value.items().is_empty());
    if let Some(live) = live.filter(|live| is_leaf && same(field, value, live.state)) {
        return Ok(live.json.clone());
    }
    let encode = |codec: Codec, value| {
        let invalid = |expected| Diagnostic::error("Invalid value", format!("`{}` must be {expected}.", field.name));
        codec.encode(value).map_err(invalid)
    };
    Ok(match &field.shape {
        Shape::Scalar(codec) if !field.sends_zero() && (value.is_unknown() || codec.is_zero(value)) => Json::Null,
        Shape::Scalar(codec) => encode(*codec, value)?,
        Shape::Map(_) if present(value).next().is_none() => Json::Null,
        Shape::Map(codec) => present(value).map(|(key, it)| Ok((key, encode(*codec, it)?))).collect::<Result<_>>()?,
        _ if value.items().is_empty() => Json::Null,
        Shape::List(codec) | Shape::Set(codec) => {
            value.items().iter().map(|it| encode(*codec, it)).collect::<Result<_>>()?
        }
        Shape::Blocks(blocks) if blocks.is_array => expand_array(blocks, &canonical(blocks, value), live)?,
        Shape::Blocks(blocks) => {
            let live = live.map(|live| Live { state: &live.state[0], ..live }).filter(|live| !live.state.is_null());
            expand_block(blocks, &value[0], live)?
        }
    })
}

fn expand_array(blocks: &Blocks, items: &[Value], live: Option<Live<'_>>) -> Result<Json> {
    let live = live.filter(|_| !blocks.is_set);
    let objects = live.map_or(&[][..], |live| elements(live.json));
    let states = live.map(|live| canonical(blocks, live.state)).unwrap_or_default();
    let has_names = blocks.fields.iter().any(|field| field.name == "name");
    let expanded = items.iter().enumerate().map(|(position, item)| {
        let live = counterpart(items, position, &states)
            .and_then(|it| Some(Live { json: objects.get(it)?, state: &states[it] }));
        match live {
            // Such an array is applied as a whole, so members that the table lacks would be lost.
            Some(live) if !has_names && same_block(&blocks.fields, item, live.state) => Ok(live.json.clone()),
            _ => expand_block(blocks, item, live),
        }
    });
    expanded.collect()
}

fn expand_block(blocks: &Blocks, item: &Value, live: Option<Live<'_>>) -> Result<Json> {
    let is_unset = |value: &Value| value.is_null() || *value == Value::List(Vec::new());
    if live.is_none() && item.entries().all(|(_, value)| is_unset(value)) {
        return Ok(Map::new().into());
    }
    expand(&blocks.fields, item, live)
}

/// Whether some list names a thing twice, such as a variable. The API allows that, and server-side apply does not.
pub fn repeats_a_key(fields: &[Field], object: &Json) -> bool {
    fields.iter().filter_map(|field| Some((field.blocks()?, object.get(field.api.as_deref()?)?))).any(
        |(blocks, json)| {
            let items = if blocks.is_array { elements(json) } else { std::slice::from_ref(json) };
            let collide = |a: &Json, b: &Json| {
                !blocks.apply_key.is_empty() && blocks.apply_key.iter().all(|key| a[key] == b[key])
            };
            items.iter().enumerate().any(|(position, item)| {
                items[..position].iter().any(|earlier| collide(earlier, item)) || repeats_a_key(&blocks.fields, item)
            })
        },
    )
}
