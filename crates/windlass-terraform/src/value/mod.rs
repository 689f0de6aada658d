//! Terraform's values and types.

mod json;
mod msgpack;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;

use serde_json::Value as Json;

pub use types::Type;

/// Deeper than any object that Kubernetes stores in practice, and shallow enough to walk by recursion.
pub const MAX_DEPTH: usize = 250;

/// A value has no type of its own: the schema tells a list from a set or a tuple, and a map from an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    /// A list, a set or a tuple.
    List(Vec<Value>),
    /// A map or an object. An attribute that is left out is encoded as null.
    Map(BTreeMap<String, Value>),
    /// What stands where the schema says [`Type::Dynamic`]. The accessors see through it.
    Dynamic(Box<(Type, Value)>),
}

/// Decimal text, since Terraform's numbers are wider than any of ours and must come back unchanged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number(String);

/// A value that does not fit its type. It never quotes the value, which may be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodecError {
    #[error("expected a value of type {0}")]
    Mismatch(&'static str),
    #[error("the attribute {0:?} is not in the schema")]
    Undeclared(String),
    #[error("the value is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the value cannot be decoded: {0}")]
    Malformed(String),
    #[error("{0}: {1}")]
    Within(String, Box<CodecError>),
}

impl CodecError {
    fn within(self, key: &str) -> Self {
        match self {
            Self::TooDeep => self,
            Self::Within(path, cause) => Self::Within(format!("{key}.{path}"), cause),
            cause => Self::Within(key.to_owned(), Box::new(cause)),
        }
    }
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        text.parse::<f64>().is_ok_and(|number| !number.is_nan()).then(|| Self(text.to_owned()))
    }

    /// `None` for infinity. A fraction, or an integer beyond 64 bits, is rounded.
    fn to_json(&self) -> Option<serde_json::Number> {
        self.0.parse().ok().or_else(|| serde_json::Number::from_f64(self.0.parse().ok()?))
    }
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        // Rust writes a float without an exponent, and a whole one without a point, as Terraform does.
        Self(number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), |float| float.to_string()))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Value {
    pub fn object<'a>(attributes: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Map(attributes.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// Wraps the value for a dynamic attribute, with the type that its literal would have in a configuration.
    pub fn into_dynamic(self) -> Self {
        match self {
            Self::Null | Self::Unknown | Self::Dynamic(_) => self,
            _ => Self::Dynamic(Box::new((Type::of(&self), self))),
        }
    }

    /// The value inside any [`Value::Dynamic`].
    pub fn bare(&self) -> &Self {
        match self {
            Self::Dynamic(typed) => typed.1.bare(),
            _ => self,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.bare(), Self::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.bare(), Self::Unknown)
    }

    pub fn is_wholly_known(&self) -> bool {
        match self.bare() {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_wholly_known),
            Self::Map(entries) => entries.values().all(Self::is_wholly_known),
            _ => true,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self.bare() { Some(*flag) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Number(number) = self.bare() { number.0.parse().ok() } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.bare() { Some(text) } else { None }
    }

    /// A string that is not empty. State often has `""` for what was never set.
    pub fn as_text(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Self>> {
        if let Self::Map(entries) = self.bare() { Some(entries) } else { None }
    }

    /// Empty for anything but a list, a set or a tuple.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self.bare() { items } else { &[] }
    }

    /// Empty for anything but a map or an object.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.as_map().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    /// Sets an attribute. Anything but a map or an object first becomes an empty one.
    pub fn set(&mut self, name: &str, value: impl Into<Self>) {
        match self {
            Self::Map(entries) => drop(entries.insert(name.to_owned(), value.into())),
            _ => *self = Self::object([(name, value.into())]),
        }
    }

    /// Plain JSON, without types. `None` if any part is unknown, or is an infinite number.
    pub fn to_json(&self) -> Option<Json> {
        Some(match self {
            Self::Null => Json::Null,
            Self::Unknown => return None,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(number) => Json::Number(number.to_json()?),
            Self::String(text) => Json::String(text.clone()),
            Self::List(items) => items.iter().map(Self::to_json).collect::<Option<_>>()?,
            Self::Map(entries) => {
                entries.iter().map(|(key, value)| Some((key.as_str(), value.to_json()?))).collect::<Option<_>>()?
            }
            Self::Dynamic(typed) => typed.1.to_json()?,
        })
    }
}

/// Null for what is not there, and unknown for any part of what is unknown.
impl Index<&str> for Value {
    type Output = Self;

    fn index(&self, name: &str) -> &Self {
        match self.bare() {
            Self::Map(entries) => entries.get(name).unwrap_or(&Self::Null),
            Self::Unknown => &Self::Unknown,
            _ => &Self::Null,
        }
    }
}

impl Index<usize> for Value {
    type Output = Self;

    fn index(&self, position: usize) -> &Self {
        match self.bare() {
            Self::List(items) => items.get(position).unwrap_or(&Self::Null),
            Self::Unknown => &Self::Unknown,
            _ => &Self::Null,
        }
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Number(number.into()),
            Json::String(text) => Self::String(text.clone()),
            Json::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(members) => {
                Self::Map(members.iter().map(|(key, value)| (key.clone(), value.into())).collect())
            }
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(Number(number.to_string()))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
