//! One field of an object, addressed as field sets do: list items by their key, not their position.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FieldPath(pub(super) Vec<String>);

/// A step through one particular object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    Member(String),
    Item(usize),
}

impl FieldPath {
    pub(super) fn child(&self, key: &str) -> Self {
        Self(self.0.iter().cloned().chain([key.to_owned()]).collect())
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, key| Some(step(value, key)?.1))
    }

    /// Where this field is in `object`, as far as the path leads there, and whether that is all the way.
    pub fn locate(&self, object: &Value) -> (Vec<Position>, bool) {
        let mut value = object;
        let steps = self.0.iter().map_while(|key| {
            let (position, next) = step(value, key)?;
            value = next;
            Some(position)
        });
        let positions: Vec<_> = steps.collect();
        let whole = positions.len() == self.0.len();
        (positions, whole)
    }

    /// Takes the field out of `object`, and with it a map or a list that this leaves empty.
    pub fn remove(&self, object: &mut Value) {
        if let (positions, true) = self.locate(object) {
            remove(object, &positions);
        }
    }

    /// The innermost list item that holds this field.
    pub fn enclosing_item(&self) -> Option<Self> {
        let end = self.0.split_last()?.1.iter().rposition(|key| is_keyed(key))?;
        Some(Self(self.0[..=end].to_vec()))
    }

    /// The name of the map or the list that holds this, and its own name unless it is an item.
    pub fn collection_and_key(&self) -> (&str, Option<&str>) {
        let mut names = self.0.iter().rev().map(|key| key.strip_prefix("f:"));
        let key = names.next().flatten();
        (names.next().flatten().unwrap_or_default(), key)
    }

    /// Whether `field`, as the server names it in a conflict, is this field or lies below it.
    pub fn contains_conflict(&self, field: &str) -> bool {
        let rest = field.trim_start_matches('.').strip_prefix(&self.to_string());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    pub(super) fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// The node for this field in a field set.
    pub(super) fn within<'a>(&self, fields: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(fields, |node, key| node.get(key))
    }
}

/// The server's own spelling, without its leading dot: `spec.ports[port=80,protocol="TCP"].name`.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, key) in self.0.iter().enumerate() {
            match (key.split_once(':'), key_fields(key)) {
                (_, Some(fields)) => {
                    let pairs: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
                    write!(f, "[{}]", pairs.join(","))?;
                }
                (Some(("f", name)), _) => write!(f, "{}{name}", if index == 0 { "" } else { "." })?,
                (Some(("v", value)), _) => write!(f, "[={value}]")?,
                (other, _) => write!(f, "[{}]", other.map_or(key.as_str(), |(_, text)| text))?,
            }
        }
        Ok(())
    }
}

/// The keys below a node of a field set, without the `.` that stands for the node itself.
pub(super) fn children(fields: &Value) -> impl Iterator<Item = (&str, &Value)> {
    fields.as_object().into_iter().flatten().map(|(key, below)| (key.as_str(), below)).filter(|(key, _)| *key != ".")
}

/// The fields of a set that have none below them, without those that name an item, which an apply cannot leave out.
pub(super) fn leaves(fields: &Value) -> Vec<FieldPath> {
    fn walk(path: &FieldPath, fields: &Value, found: &mut Vec<FieldPath>) {
        let naming = path.0.last().and_then(|key| key_fields(key)).unwrap_or_default();
        for (key, below) in children(fields) {
            if children(below).next().is_some() {
                walk(&path.child(key), below, found);
            } else if key.strip_prefix("f:").is_some_and(|name| !naming.contains_key(name)) {
                found.push(path.child(key));
            }
        }
    }
    let mut found = Vec::new();
    walk(&FieldPath::default(), fields, &mut found);
    found
}

fn remove(value: &mut Value, positions: &[Position]) {
    match (positions, value) {
        ([Position::Item(index)], Value::Array(items)) => drop(items.remove(*index)),
        ([Position::Item(index), rest @ ..], Value::Array(items)) => remove(&mut items[*index], rest),
        ([Position::Member(name), rest @ ..], Value::Object(members)) => {
            let Some(member) = members.get_mut(name) else { return };
            remove(member, rest);
            let is_emptied =
                member.as_object().is_some_and(Map::is_empty) || member.as_array().is_some_and(Vec::is_empty);
            if rest.is_empty() || is_emptied {
                members.remove(name);
            }
        }
        _ => {}
    }
}

pub(super) fn is_keyed(key: &str) -> bool {
    key.starts_with("k:")
}

pub(super) fn key_fields(key: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(key.strip_prefix("k:")?).ok()
}

/// Follows one key of a field set into `value`.
pub(super) fn step<'a>(value: &'a Value, key: &str) -> Option<(Position, &'a Value)> {
    let (form, text) = key.split_once(':')?;
    if form == "f" {
        return Some((Position::Member(text.to_owned()), value.get(text)?));
    }
    let items = value.as_array()?;
    let index = match form {
        "i" => text.parse().ok()?,
        "v" => {
            let wanted: Value = serde_json::from_str(text).ok()?;
            items.iter().position(|item| *item == wanted)?
        }
        _ => find_keyed(items, &key_fields(key)?)?,
    };
    Some((Position::Item(index), items.get(index)?))
}

/// A declared item may leave out a key field that the server defaults, as with a port's protocol.
fn find_keyed(items: &[Value], key: &Map<String, Value>) -> Option<usize> {
    let matches = |item: &Value| key.iter().filter(|(name, value)| item.get(name) == Some(value)).count();
    let fits =
        |item: &Value| matches(item) > 0 && key.iter().all(|(name, value)| item.get(name).is_none_or(|it| it == value));
    items.iter().position(|item| matches(item) == key.len()).or_else(|| items.iter().position(fits))
}
