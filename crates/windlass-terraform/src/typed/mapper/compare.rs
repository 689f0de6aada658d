//! Whether two values mean the same, and which blocks of two lists belong together.

use std::borrow::Cow;

use crate::schema::Presence;
use crate::typed::field::{Blocks, Field, Shape};
use crate::value::Value;

/// Leaves out what only the server can set.
pub fn same_block(fields: &[Field], a: &Value, b: &Value) -> bool {
    fields.iter().all(|field| field.presence == Presence::Computed || same(field, &a[field.name], &b[field.name]))
}

pub fn same(field: &Field, a: &Value, b: &Value) -> bool {
    if a.is_unknown() || b.is_unknown() {
        return false;
    }
    match &field.shape {
        Shape::Scalar(codec) => codec.same(a, b),
        Shape::List(codec) => in_order(a.items(), b.items(), |a, b| codec.same(a, b)),
        Shape::Set(codec) => in_any_order(a.items(), b.items(), |a, b| codec.same(a, b)),
        Shape::Map(codec) => {
            present(a).count() == present(b).count()
                && present(a).zip(present(b)).all(|(a, b)| a.0 == b.0 && codec.same_in_map(a.1, b.1))
        }
        Shape::Blocks(blocks) => {
            let (a, b) = (canonical(blocks, a), canonical(blocks, b));
            let same = |a: &Value, b: &Value| same_block(&blocks.fields, a, b);
            if blocks.is_set { in_any_order(&a, &b, same) } else { in_order(&a, &b, same) }
        }
    }
}

/// A key whose value is null is not in the map.
pub(super) fn present(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
    map.entries().filter(|(_, value)| !value.is_null())
}

/// The blocks as the API holds them.
pub(super) fn canonical<'a>(blocks: &Blocks, value: &'a Value) -> Cow<'a, [Value]> {
    let items = value.items();
    match blocks.canonical {
        Some(rewrite) if value.is_wholly_known() => rewrite(items).into(),
        _ if blocks.is_array => items.into(),
        _ => items[..items.len().min(1)].into(),
    }
}

/// The position in `others` of the block that stands for the same thing as `items[position]`: the one of its name, or
/// else the one in its place, unless that has moved. So a new container does not inherit from the one that it displaces.
pub(super) fn counterpart(items: &[Value], position: usize, others: &[Value]) -> Option<usize> {
    let name = items.get(position)?["name"].as_text();
    let name_in_place = others.get(position).map(|other| other["name"].as_text());
    if name_in_place == Some(name) {
        return Some(position);
    }
    let find = |list: &[Value], name: &str| list.iter().position(|item| item["name"].as_text() == Some(name));
    let has_moved = name_in_place.map(|other| other.is_some_and(|other| find(items, other).is_some()));
    name.and_then(|name| find(others, name)).or((has_moved == Some(false)).then_some(position))
}

fn in_order(a: &[Value], b: &[Value], same: impl Fn(&Value, &Value) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

fn in_any_order(a: &[Value], b: &[Value], same: impl Fn(&Value, &Value) -> bool) -> bool {
    let covers = |a: &[Value], b: &[Value]| b.iter().all(|b| a.iter().any(|a| same(a, b)));
    covers(a, b) && covers(b, a)
}
