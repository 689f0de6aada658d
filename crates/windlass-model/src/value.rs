//! The values that programs, providers and state exchange.

use std::fmt;

use serde_json::Number;

use crate::Map;

/// JSON, plus the two things that JSON cannot say.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Value>),
    Object(Map),
    /// Encrypted at rest and masked on display. Build it with [`Value::into_secret`].
    Secret(Box<Value>),
    /// Not known until the update runs. It exists only in previews.
    Unknown,
}

impl Value {
    /// A whole double becomes an integer, so that `3` and `3.0` are one value. `None` for NaN and the infinities.
    pub fn from_f64(number: f64) -> Option<Self> {
        const EXACT: f64 = (1u64 << 53) as f64;
        if number.fract() == 0.0 && number.abs() <= EXACT {
            return Some(Self::Number((number as i64).into()));
        }
        Number::from_f64(number).map(Self::Number)
    }

    #[must_use]
    pub fn into_secret(self) -> Self {
        match self {
            Self::Secret(_) => self,
            plain => Self::Secret(Box::new(plain)),
        }
    }

    /// The value inside any secret wrapper at the top. Secrets further in stay wrapped.
    pub fn reveal(&self) -> &Self {
        match self {
            Self::Secret(inner) => inner.reveal(),
            plain => plain,
        }
    }

    pub fn reveal_mut(&mut self) -> &mut Self {
        match self {
            Self::Secret(inner) => inner.reveal_mut(),
            plain => plain,
        }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.reveal(), Self::Unknown)
    }

    pub fn contains_secret(&self) -> bool {
        self.any(&Self::is_secret)
    }

    pub fn contains_unknown(&self) -> bool {
        self.any(&|value| matches!(value, Self::Unknown))
    }

    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(items) => items.iter().any(|item| item.any(test)),
                Self::Object(members) => members.values().any(|member| member.any(test)),
                Self::Secret(inner) => inner.any(test),
                _ => false,
            }
    }

    /// Calls `visit` with every string that lies inside a secret.
    pub fn for_each_secret_string<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        self.visit_strings(false, visit);
    }

    fn visit_strings<'a>(&'a self, in_secret: bool, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::String(text) if in_secret => visit(text),
            Self::Array(items) => items.iter().for_each(|item| item.visit_strings(in_secret, visit)),
            Self::Object(members) => members.values().for_each(|member| member.visit_strings(in_secret, visit)),
            Self::Secret(inner) => inner.visit_strings(true, visit),
            _ => {}
        }
    }

    /// Sees through a secret, as do the other accessors.
    pub fn as_str(&self) -> Option<&str> {
        match self.reveal() {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&Map> {
        match self.reveal() {
            Self::Object(members) => Some(members),
            _ => None,
        }
    }

    pub fn as_object_mut(&mut self) -> Option<&mut Map> {
        match self.reveal_mut() {
            Self::Object(members) => Some(members),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        match self.reveal() {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(key)
    }

    /// Plain JSON with the secrets in clear, or `None` if any part is unknown.
    pub fn to_json(&self) -> Option<serde_json::Value> {
        Some(match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Number(number) => number.clone().into(),
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => items.iter().map(Self::to_json).collect::<Option<Vec<_>>>()?.into(),
            Self::Object(members) => map_to_json(members)?,
            Self::Secret(inner) => inner.to_json()?,
            Self::Unknown => return None,
        })
    }

    /// Equal apart from what is marked secret. An unknown equals nothing, since it may turn out to be anything.
    pub fn same_as(&self, other: &Self) -> bool {
        match (self.reveal(), other.reveal()) {
            (Self::Unknown, _) | (_, Self::Unknown) => false,
            (Self::Array(a), Self::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same_as(b)),
            (Self::Object(a), Self::Object(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|((ka, a), (kb, b))| ka == kb && a.same_as(b))
            }
            (a, b) => a == b,
        }
    }
}

/// See [`Value::to_json`].
pub fn map_to_json(members: &Map) -> Option<serde_json::Value> {
    let members = members.iter().map(|(key, value)| Some((key.clone(), value.to_json()?)));
    members.collect::<Option<_>>().map(serde_json::Value::Object)
}

/// The members of a JSON object. Anything else has none.
pub fn map_from_json(json: serde_json::Value) -> Map {
    match json.into() {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}

/// Marks as secret each part of `to` whose place in `from` is secret. A list with a secret in it becomes secret whole,
/// because a server may reorder a list or add to it.
pub fn carry_secrets(from: &Map, to: &mut Map) {
    for (key, source) in from.iter().filter(|(_, source)| source.contains_secret()) {
        match (source, to.get_mut(key)) {
            (Value::Object(source), Some(Value::Object(target))) => carry_secrets(source, target),
            (_, Some(target)) => *target = std::mem::take(target).into_secret(),
            (_, None) => {}
        }
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) if number.is_f64() => number.as_f64().and_then(Self::from_f64).unwrap_or_default(),
            Json::Number(number) => Self::Number(number),
            Json::String(text) => Self::String(text),
            Json::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Json::Object(members) => {
                Self::Object(members.into_iter().map(|(key, value)| (key, value.into())).collect())
            }
        }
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

/// One line in JSON's shape, with `[secret]` and `[unknown]` in place of what cannot be shown.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::String(text) => write!(f, "{}", serde_json::Value::from(text.as_str())),
            Self::Array(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", separator(index)))?;
                f.write_str("]")
            }
            Self::Object(members) => {
                f.write_str("{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}{}: {value}", separator(index), Self::from(key.as_str()))?;
                }
                f.write_str("}")
            }
            Self::Unknown => f.write_str("[unknown]"),
            Self::Secret(inner) if inner.is_unknown() => f.write_str("[unknown]"),
            Self::Secret(_) => f.write_str("[secret]"),
        }
    }
}

/// Masks secrets too, so that no debug print or failed assertion can leak one.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whole_doubles_equal_integers_and_large_integers_stay_exact() {
        assert_eq!(Value::from(json!(3.0)), Value::from(json!(3)));
        assert_eq!(Value::from(json!(9_007_199_254_740_993_i64)).to_string(), "9007199254740993");
        assert_eq!(Value::from_f64(f64::NAN), None);
    }

    #[test]
    fn secrets_never_print() {
        let value = Value::Array(vec!["open".into(), Value::from("hunter2").into_secret(), Value::Unknown]);
        assert_eq!(format!("{value:?}"), r#"["open", [secret], [unknown]]"#);
    }

    #[test]
    fn an_unknown_anywhere_cannot_become_json() {
        assert_eq!(Value::Array(vec![Value::Unknown.into_secret()]).to_json(), None);
        assert_eq!(Value::Array(vec![Value::from("a").into_secret()]).to_json(), Some(json!(["a"])));
    }

    #[test]
    fn secrecy_carries_over_by_path_and_to_whole_lists() {
        let secret = || Value::from("s").into_secret();
        let nested = Value::Object(Map::from([("a".into(), secret())]));
        let from = Map::from([("map".into(), nested), ("list".into(), Value::Array(vec![secret()]))]);
        let mut to = map_from_json(json!({"map": {"a": "s", "b": "open"}, "list": ["added", "s"]}));
        carry_secrets(&from, &mut to);
        assert_eq!(Value::Object(to).to_string(), r#"{"list": [secret], "map": {"a": [secret], "b": "open"}}"#);
    }

    #[test]
    fn sameness_ignores_secrecy_and_distrusts_unknowns() {
        assert!(Value::from("a").same_as(&Value::from("a").into_secret()));
        assert!(!Value::Unknown.same_as(&Value::Unknown));
    }
}
