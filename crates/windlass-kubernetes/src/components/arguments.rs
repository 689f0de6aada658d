//! Reads the inputs of a component or a function. No message quotes a value, since any may be a secret.

use windlass_engine::ProviderError;
use windlass_model::{Map, Value};

use super::Result;

/// Null counts as unset. What is taken out of a secret map or list is secret itself.
pub struct Arguments {
    unread: Map,
    /// What stands before a key in messages.
    path: String,
}

impl Arguments {
    pub fn new(inputs: Map) -> Self {
        Self { unread: inputs, path: String::new() }
    }

    pub fn value(&mut self, key: &str) -> Option<Value> {
        self.unread.remove(key).filter(|value| *value.reveal() != Value::Null)
    }

    pub fn must_be(&self, key: &str, expected: &str) -> ProviderError {
        ProviderError::rejected(format!("`{}{key}` must be {expected}", self.path))
    }

    /// As it is written, even if it is empty.
    pub fn exact_text(&mut self, key: &str) -> Result<Option<String>> {
        self.value(key).map(|value| self.as_text(key, &value)).transpose()
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.exact_text(key)?.filter(|text| !text.is_empty()))
    }

    pub fn required_text(&mut self, key: &str) -> Result<String> {
        self.text(key)?.ok_or_else(|| self.must_be(key, "given, and not empty"))
    }

    pub fn as_text(&self, key: &str, value: &Value) -> Result<String> {
        value.as_str().map(str::to_owned).ok_or_else(|| self.must_be(key, "a string"))
    }

    pub fn flag(&mut self, key: &str) -> Result<bool> {
        match self.value(key).as_ref().map(Value::reveal) {
            None => Ok(false),
            Some(Value::Bool(flag)) => Ok(*flag),
            Some(_) => Err(self.must_be(key, "true or false")),
        }
    }

    pub fn list(&mut self, key: &str) -> Result<Vec<Value>> {
        let Some(list) = self.value(key) else { return Ok(Vec::new()) };
        let items = list.as_array().ok_or_else(|| self.must_be(key, "a list"))?;
        Ok(items.iter().map(|item| part_of(&list, item)).collect())
    }

    pub fn texts(&mut self, key: &str) -> Result<Vec<String>> {
        let texts: Option<_> = self.list(key)?.iter().map(|item| item.as_str().map(str::to_owned)).collect();
        texts.ok_or_else(|| self.must_be(key, "a list of strings"))
    }

    pub fn map(&mut self, key: &str) -> Result<Map> {
        let Some(map) = self.value(key) else { return Ok(Map::new()) };
        members(&map).ok_or_else(|| self.must_be(key, "a map"))
    }

    pub fn nested(&mut self, key: &str) -> Result<Self> {
        Ok(Self { unread: self.map(key)?, path: format!("{}{key}.", self.path) })
    }

    pub fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }

    pub fn holds_secret(&self) -> bool {
        self.unread.values().any(Value::contains_secret)
    }

    /// Refuses what has not been read. A misspelt input could otherwise prune the objects that it was to declare.
    pub fn finish(self) -> Result<()> {
        match self.unread.iter().find(|(_, value)| *value.reveal() != Value::Null) {
            Some((key, _)) => Err(ProviderError::rejected(format!("it has no input `{}{key}`", self.path))),
            None => Ok(()),
        }
    }
}

/// The members of a map, each of them secret if the map is.
pub fn members(map: &Value) -> Option<Map> {
    Some(map.as_object()?.iter().map(|(key, member)| (key.clone(), part_of(map, member))).collect())
}

fn part_of(whole: &Value, part: &Value) -> Value {
    if whole.is_secret() { part.clone().into_secret() } else { part.clone() }
}
