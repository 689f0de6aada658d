//! Takes an object apart field by field, so that what is left shows what we did not understand.
//!
//! No message quotes a value, which may be a secret in clear.

use std::collections::BTreeMap;
use std::str::FromStr;

use windlass_model::{Map, Value};

use super::ImportError;

type Result<T> = std::result::Result<T, ImportError>;

pub(super) struct Fields {
    members: Map,
    /// What messages call the object.
    pub owner: String,
}

impl Fields {
    pub fn of(value: Value, owner: impl Into<String>) -> Result<Self> {
        match (value, owner.into()) {
            (Value::Object(members), owner) => Ok(Self { members, owner }),
            (_, owner) => Err(ImportError::Malformed(format!("{owner} is not an object"))),
        }
    }

    pub fn malformed(&self, key: &str, expected: &str) -> ImportError {
        ImportError::Malformed(format!("`{key}` of {} is not {expected}", self.owner))
    }

    /// Null counts as absent.
    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.members.remove(key).filter(|value| *value != Value::Null)
    }

    fn take_as<T>(&mut self, key: &str, expected: &str, read: impl FnOnce(Value) -> Option<T>) -> Result<Option<T>> {
        self.take(key).map(|value| read(value).ok_or_else(|| self.malformed(key, expected))).transpose()
    }

    pub fn flag(&mut self, key: &str) -> Result<bool> {
        let read = |value| if let Value::Bool(flag) = value { Some(flag) } else { None };
        Ok(self.take_as(key, "true or false", read)?.unwrap_or_default())
    }

    /// Empty text counts as absent.
    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.take_as(key, "a string", text)?.filter(|text| !text.is_empty()))
    }

    pub fn parsed<T: FromStr>(&mut self, key: &str, expected: &str) -> Result<Option<T>> {
        self.text(key)?.map(|text| text.parse().map_err(|_| self.malformed(key, expected))).transpose()
    }

    pub fn list(&mut self, key: &str) -> Result<Vec<Value>> {
        let read = |value| if let Value::Array(items) = value { Some(items) } else { None };
        Ok(self.take_as(key, "a list", read)?.unwrap_or_default())
    }

    pub fn map(&mut self, key: &str) -> Result<Map> {
        let read = |value| if let Value::Object(members) = value { Some(members) } else { None };
        Ok(self.take_as(key, "an object", read)?.unwrap_or_default())
    }

    pub fn texts(&mut self, key: &str) -> Result<Vec<String>> {
        Ok(self.take_as(key, "a list of strings", texts)?.unwrap_or_default())
    }

    pub fn texts_by_name(&mut self, key: &str) -> Result<BTreeMap<String, Vec<String>>> {
        let lists = self.map(key)?.into_iter().map(|(name, list)| Some((name, texts(list)?)));
        let mut lists: BTreeMap<_, _> =
            lists.collect::<Option<_>>().ok_or_else(|| self.malformed(key, "an object of lists of strings"))?;
        lists.retain(|_, list| !list.is_empty());
        Ok(lists)
    }

    /// A line for each field that is left, but for those that are `dispensable`.
    pub fn unread(&self, dispensable: &[&str]) -> impl Iterator<Item = String> {
        let left = self.members.keys().filter(|key| !dispensable.contains(&key.as_str()));
        left.map(|key| format!("{} has the field `{key}`, which Windlass does not keep", self.owner))
    }
}

fn text(value: Value) -> Option<String> {
    if let Value::String(text) = value { Some(text) } else { None }
}

fn texts(value: Value) -> Option<Vec<String>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => items.into_iter().map(text).collect(),
        _ => None,
    }
}
