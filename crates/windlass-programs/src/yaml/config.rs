//! Declarations of config, and the typed values that the stack's strings become.

use std::fmt;

use windlass_model::Value;

use super::expression::Expression;
use super::scope::Scope;
use super::source::{Position, Result};
use super::template::Parser;
use super::tree::{Content, Key, Node};

const ATTRIBUTES: [&str; 7] = ["type", "items", "default", "value", "secret", "description", "name"];

#[derive(Default)]
pub struct Setting {
    key: String,
    kind: Option<Kind>,
    default: Option<Expression>,
    /// A fallback that says nothing of the type. It may be meant for a provider, so it is not interpolated.
    value: Option<Value>,
    secret: bool,
}

#[derive(Clone)]
enum Kind {
    String,
    Number,
    Integer,
    Boolean,
    Object,
    List(Option<Box<Kind>>),
}

impl Parser<'_> {
    pub fn setting(&mut self, key: &Key, node: &Node) -> Result<Setting> {
        if !matches!(node.content, Content::Map(_)) {
            let value = (!node.is_null()).then(|| node.verbatim());
            return Ok(Setting { key: key.text.clone(), value, ..Setting::default() });
        }
        let fields = node.fields("a config declaration", &ATTRIBUTES)?;
        Ok(Setting {
            key: fields.get("name").map_or(Ok(key.text.as_str()), |name| name.literal("name"))?.to_owned(),
            kind: Kind::declared(node)?,
            default: self.optional(fields.get("default").copied())?,
            value: fields.get("value").map(|value| value.verbatim()),
            secret: fields.get("secret").map_or(Ok(false), |secret| secret.flag("secret"))?,
        })
    }
}

impl Setting {
    pub fn evaluate(&self, scope: &mut Scope<'_>, at: Position) -> Result<Value> {
        let key = &self.key;
        let default = self.default.as_ref().map(|default| scope.evaluate(default)).transpose()?;
        let kind = self.kind.clone().or_else(|| default.as_ref().and_then(Kind::of));
        let given = scope.context.setting(key).map(|text| typed(text, kind.as_ref()));
        let missing =
            || at.problem(format!("the config `{key}` has no value; set it with `windlass config set {key}`"));
        let value = given.or(default).or_else(|| self.value.clone()).ok_or_else(missing)?;
        if let Some(kind) = kind.filter(|kind| !kind.admits(&value)) {
            return Err(at.problem(format!("the config `{key}` must be of type {kind}")));
        }
        Ok(if self.secret { value.into_secret() } else { value })
    }
}

/// The value of config that has no declaration.
pub fn inferred(text: &Value) -> Value {
    typed(text, None)
}

fn typed(given: &Value, kind: Option<&Kind>) -> Value {
    let text = given.as_str().unwrap_or_default();
    let value = match (kind, text) {
        (Some(Kind::String), _) => None,
        (Some(Kind::Boolean), "1") | (_, "True" | "TRUE") => Some(Value::Bool(true)),
        (Some(Kind::Boolean), "0") | (_, "False" | "FALSE") => Some(Value::Bool(false)),
        // JSON has no leading zeros, so `0123` stays text.
        _ => serde_json::from_str::<serde_json::Value>(text).ok().map(Value::from),
    };
    let value = value.unwrap_or_else(|| text.into());
    if given.is_secret() { value.into_secret() } else { value }
}

impl Kind {
    fn declared(declaration: &Node) -> Result<Option<Self>> {
        let Some(name) = declaration.get("type") else { return Ok(None) };
        let kind = match name.literal("type")?.to_ascii_lowercase().as_str() {
            "array" => {
                let items = declaration.get("items").map(Self::declared).transpose()?;
                Some(Self::List(items.flatten().map(Box::new)))
            }
            other => match other.strip_prefix("list<").and_then(|rest| rest.strip_suffix('>')) {
                Some(item) => Self::named(item.trim()).map(|item| Self::List(Some(Box::new(item)))),
                None => Self::named(other),
            },
        };
        let message = "`type` must be string, number, integer, boolean, object, array, or List<one of the first five>";
        kind.map(Some).ok_or_else(|| name.at.problem(message))
    }

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "string" => Self::String,
            "number" => Self::Number,
            "int" | "integer" => Self::Integer,
            "bool" | "boolean" => Self::Boolean,
            "object" => Self::Object,
            _ => return None,
        })
    }

    fn of(value: &Value) -> Option<Self> {
        Some(match value.reveal() {
            Value::String(_) => Self::String,
            Value::Number(_) => Self::Number,
            Value::Bool(_) => Self::Boolean,
            Value::Object(_) => Self::Object,
            Value::Array(_) => Self::List(None),
            _ => return None,
        })
    }

    fn admits(&self, value: &Value) -> bool {
        match (self, value.reveal()) {
            (Self::Integer, Value::Number(number)) => !number.is_f64(),
            (Self::List(kind), Value::Array(items)) => {
                kind.as_ref().is_none_or(|kind| items.iter().all(|item| kind.admits(item)))
            }
            (_, Value::Unknown)
            | (Self::String, Value::String(_))
            | (Self::Number, Value::Number(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Object, Value::Object(_)) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::String => "string",
            Self::Number => "number",
            Self::Integer => "integer",
            Self::Boolean => "boolean",
            Self::Object => "object",
            Self::List(None) => "list",
            Self::List(Some(item)) => return write!(f, "list<{item}>"),
        })
    }
}
