//! Types, and the JSON in which Terraform writes them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value as Json;

use super::{CodecError, MAX_DEPTH, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Bool,
    Number,
    String,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Type>),
    /// Any type: each value says which.
    Dynamic,
}

impl Type {
    pub fn list(element: Self) -> Self {
        Self::List(Box::new(element))
    }

    pub fn set(element: Self) -> Self {
        Self::Set(Box::new(element))
    }

    pub fn map(element: Self) -> Self {
        Self::Map(Box::new(element))
    }

    pub fn object<'a>(attributes: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Object(attributes.into_iter().map(|(name, ty)| (name.to_owned(), ty)).collect())
    }

    /// The type of the value as a literal, made of tuples and objects.
    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::Null | Value::Unknown => Self::Dynamic,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::List(items) => Self::Tuple(items.iter().map(Self::of).collect()),
            Value::Map(entries) => Self::Object(entries.iter().map(|(key, it)| (key.clone(), Self::of(it))).collect()),
            Value::Dynamic(typed) => typed.0.clone(),
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Number => "number",
            Self::String => "string",
            Self::List(_) => "list",
            Self::Set(_) => "set",
            Self::Map(_) => "map",
            Self::Tuple(_) => "tuple",
            Self::Object(_) => "object",
            Self::Dynamic => "dynamic",
        }
    }

    /// The type of each item of a sequence of this length, if this type can hold one.
    pub(super) fn of_items(&self, length: usize) -> Result<impl Iterator<Item = &Self>, CodecError> {
        let types = match self {
            Self::List(element) | Self::Set(element) => std::slice::from_ref(&**element),
            Self::Tuple(types) if types.len() == length => types,
            _ => return Err(CodecError::Mismatch(self.name())),
        };
        Ok(types.iter().cycle())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        // Only a map with keys that are not strings can fail.
        serde_json::to_vec(self).unwrap_or_default()
    }

    pub(super) fn from_json(json: &Json, depth: usize) -> Result<Self, CodecError> {
        if depth > MAX_DEPTH {
            return Err(CodecError::TooDeep);
        }
        let inner = |json| Self::from_json(json, depth + 1);
        Ok(match (json.as_str().or(json[0].as_str()), &json[1]) {
            (Some("bool"), _) => Self::Bool,
            (Some("number"), _) => Self::Number,
            (Some("string"), _) => Self::String,
            (Some("dynamic"), _) => Self::Dynamic,
            (Some("list"), element) => Self::list(inner(element)?),
            (Some("set"), element) => Self::set(inner(element)?),
            (Some("map"), element) => Self::map(inner(element)?),
            (Some("tuple"), Json::Array(types)) => Self::Tuple(types.iter().map(inner).collect::<Result<_, _>>()?),
            (Some("object"), Json::Object(types)) => {
                Self::Object(types.iter().map(|(name, ty)| Ok((name.clone(), inner(ty)?))).collect::<Result<_, _>>()?)
            }
            _ => return Err(CodecError::Malformed("its type is not one of Terraform's".to_owned())),
        })
    }
}

impl Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Bool | Self::Number | Self::String | Self::Dynamic => self.name().serialize(serializer),
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                (self.name(), element).serialize(serializer)
            }
            Self::Tuple(types) => (self.name(), types).serialize(serializer),
            Self::Object(types) => (self.name(), types).serialize(serializer),
        }
    }
}
