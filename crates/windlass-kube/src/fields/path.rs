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
