//! Compares manifests and objects, with no cluster and no schema: Terraform plans twice, and the two must agree even if
//! the cluster or the CRD came about in between.

use std::collections::BTreeSet;

use crate::untyped::field::{Field, Segment};
use crate::value::{Type, Value};

/// A scalar as text, in which `2` and `"2"` are the same.
pub fn text_of(value: &Value) -> Option<String> {
    match value.bare() {
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.clone()),
        _ => None,
    }
}

/// The fields in which two manifests differ, or may.
pub fn changes(old: &Value, new: &Value) -> Vec<Field> {
    let mut found = Vec::new();
    walk(&Field::default(), old, new, Compared::Changes, &mut found);
    found
}

/// The fields in which an object lacks what a manifest declares, or may.
pub fn departures(declared: &Value, object: &Value) -> Vec<Field> {
    let mut found = Vec::new();
    walk(&Field::default(), object, declared, Compared::Departures, &mut found);
    found
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Compared {
    Changes,
    Departures,
}

fn walk(field: &Field, old: &Value, new: &Value, compared: Compared, found: &mut Vec<Field>) {
    let is_departure = compared == Compared::Departures;
    match (old.bare(), new.bare()) {
        (Value::Null, Value::Null) => {}
        (Value::Map(_) | Value::Null, Value::Map(_)) if is_departure || !old.is_null() => {
            let dropped = old.entries().filter(|_| !is_departure);
            for key in new.entries().chain(dropped).map(|(key, _)| key).collect::<BTreeSet<_>>() {
                walk(&field.then(Segment::Key(key.to_owned())), &old[key], &new[key], compared, found);
            }
        }
        (Value::List(olds), Value::List(news)) if olds.len() == news.len() => {
            for (index, (old, new)) in olds.iter().zip(news).enumerate() {
                walk(&field.then(Segment::Index(index)), old, new, compared, found);
            }
        }
        // The server leaves out what is empty.
        (Value::Null, Value::List(items)) if is_departure && items.is_empty() => {}
        (Value::Null, _) if is_departure && is_zero(new) && !is_in_plain_map(field) => {}
        _ if text_of(new).is_some_and(|text| text_of(old) == Some(text)) => {}
        _ => found.push(field.clone()),
    }
}

fn is_zero(value: &Value) -> bool {
    value.as_bool() == Some(false) || value.as_i64() == Some(0) || value.as_str() == Some("")
}

/// There, an empty value is kept.
fn is_in_plain_map(field: &Field) -> bool {
    matches!(&field.0[..], [.., Segment::Key(map), _] if ["annotations", "data", "labels"].contains(&map.as_str()))
}

/// Makes one field of a typed object unknown. All else keeps its type and value, so that what uses it does not change.
pub fn forget(object: &mut Value, field: &Field) {
    match object {
        Value::Dynamic(typed) => forget_within(&mut typed.0, &mut typed.1, &field.0, true),
        _ => *object = Value::Unknown,
    }
}

/// The elements of a list or a map share one type, so below one no type is `free` to change.
fn forget_within(ty: &mut Type, value: &mut Value, path: &[Segment], free: bool) {
    match (path, &mut *ty, &mut *value) {
        ([Segment::Key(key), rest @ ..], Type::Object(types), Value::Map(members))
            if free || types.contains_key(key) =>
        {
            let ty = types.entry(key.clone()).or_insert(Type::Dynamic);
            return forget_within(ty, members.entry(key.clone()).or_default(), rest, free);
        }
        ([Segment::Key(key), rest @ ..], Type::Map(element), Value::Map(members)) => {
            if let Some(member) = members.get_mut(key) {
                return forget_within(element, member, rest, false);
            }
        }
        ([Segment::Index(index), rest @ ..], Type::List(element), Value::List(items)) if *index < items.len() => {
            return forget_within(element, &mut items[*index], rest, false);
        }
        ([Segment::Index(index), rest @ ..], Type::Tuple(types), Value::List(items)) if *index < items.len() => {
            return forget_within(&mut types[*index], &mut items[*index], rest, free);
        }
        _ => {}
    }
    *value = Value::Unknown;
    if free {
        *ty = Type::Dynamic;
    }
}
